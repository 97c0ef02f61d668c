"""Saving and pickling."""

from typing import Any

from sklearn.base import BaseEstimator


class Persistent(BaseEstimator):
    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        return state | {"_cache": {}} if "_cache" in state else state
