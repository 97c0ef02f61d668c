"""What an estimator's pickle holds: its attributes, and its `Fitted` as checked plain arrays.

`pack` and `unpack` are those of `state.py`, or of `imputation.py` for an imputer.
"""

from collections.abc import Callable
from typing import TypeVar

from ..checks import State, integer
from ..engine.threads import passes_on
from .versions import FORMAT, refuse_newer, reporting_damage

T = TypeVar("T")


def to_pickle(attributes: State, fitted: T | None, pack: Callable[[T], State]) -> State:
    with passes_on(attributes.get("n_jobs")):
        state = pack(fitted) if fitted else None
    return {"format": FORMAT, "attributes": attributes, "state": state}


def from_pickle(
    pickled: State, subject: str, unpack: Callable[[State], T]
) -> tuple[State, T | None]:
    with reporting_damage(subject):
        version = integer(pickled["format"], "its format", 1, 2**32)
    refuse_newer(version, subject)
    with reporting_damage(subject):
        attributes, state = dict(pickled["attributes"]), pickled["state"]
        with passes_on(attributes.get("n_jobs")):
            return attributes, None if state is None else unpack(state)
