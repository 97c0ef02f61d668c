"""Saving and pickling. Both need every kind of model, so they import what they use late."""

import os
from functools import cache
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from sklearn.base import BaseEstimator

from ..storage import container
from ..storage.checks import FORMAT, integer, refuse_newer, reporting_damage

if TYPE_CHECKING:
    from .base import Model


class Persistent(BaseEstimator):
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file that `bagwood.load` opens, in any later release.

        If saving fails, a file that was already there is left whole.

        Parameters
        ----------
        path : str or path
            By custom it ends in ``.bagwood``.

        Raises
        ------
        ValueError
            If the model needs code to be loaded: an ensemble of learners other than trees, a
            subclass, or labels of your own class. Use pickle or joblib for those.
        """
        from .saving import describe

        path = Path(path)
        try:
            container.write(path, describe(cast("Model", self)))
        except TypeError as error:
            if isinstance(error, ValueError):  # a bad parameter, which says so itself
                raise
            raise ValueError(
                f"This {type(self).__name__} cannot be saved as a model file: {error}. "
                "Use pickle or joblib."
            ) from None

    def __getstate__(self) -> dict[str, Any]:
        from .state import COVERED, capture

        state = capture(cast("Model", self)) if "_members" in vars(self) else None
        others = {k: v for k, v in vars(self).items() if state is None or k not in COVERED}
        return {"format": FORMAT, "attributes": others, "state": state}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        from .state import COVERED, restore

        subject = f"The pickle of this {type(self).__name__}"
        with reporting_damage(subject):
            version = integer(pickled["format"], "its format", 1, 2**32)
        refuse_newer(version, subject)
        with reporting_damage(subject):
            if pickled["state"] is not None:
                restore(cast("Model", self), pickled["state"])
            restored = {name: value for name, value in vars(self).items() if name in COVERED}
            self.__dict__.update(
                _defaults(cast(type, type(self))) | pickled["attributes"] | restored
            )

    def __copy__(self) -> Self:
        """The trees are immutable, so a shallow copy shares them."""
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self), **({"_cache": {}} if "_cache" in vars(self) else {}))
        return twin


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    """For parameters that were added after a pickle was made."""
    public = [base for base in kind.__mro__ if base.__module__ == "bagwood"][:1]
    return {name: x.default for base in public for name, x in signature(base).parameters.items()}
