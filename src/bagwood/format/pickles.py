"""What an estimator's pickle holds: its attributes, and its `Fitted` as checked plain arrays.

An imputer has no `Fitted`, and brings its own `pack` and `unpack`.
"""

from collections.abc import Callable
from typing import Any

from ..checks import State, integer
from .state import pack, unpack
from .versions import FORMAT, refuse_newer, reporting_damage


def to_pickle(attributes: State, fitted: Any, pack: Callable[[Any], State] = pack) -> State:
    state = pack(fitted) if fitted else None
    return {"format": FORMAT, "attributes": attributes, "state": state}


def from_pickle(
    pickled: State, subject: str, unpack: Callable[[State], Any] = unpack
) -> tuple[State, Any]:
    with reporting_damage(subject):
        version = integer(pickled["format"], "its format", 1, 2**32)
    refuse_newer(version, subject)
    with reporting_damage(subject):
        state = pickled["state"]
        return dict(pickled["attributes"]), None if state is None else unpack(state)
