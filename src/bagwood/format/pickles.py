"""What an estimator's pickle holds: its attributes, and its `Fitted` as checked plain arrays.

`pack` and `unpack` are those of `state.py`, or of `imputation.py` for an imputer.
"""

from collections.abc import Callable
from typing import TypeVar

from ..checks import State, integer
from .versions import FORMAT, refuse_newer, reporting_damage

T = TypeVar("T")


def to_pickle(attributes: State, fitted: T | None, pack: Callable[[T], State]) -> State:
    state = pack(fitted) if fitted else None
    return {"format": FORMAT, "attributes": attributes, "state": state}


def from_pickle(
    pickled: State, subject: str, unpack: Callable[[State], T]
) -> tuple[State, T | None]:
    with reporting_damage(subject):
        version = integer(pickled["format"], "its format", 1, 2**32)
    refuse_newer(version, subject)
    with reporting_damage(subject):
        state = pickled["state"]
        return dict(pickled["attributes"]), None if state is None else unpack(state)
