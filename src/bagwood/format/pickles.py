"""What an estimator's pickle holds: its attributes, and its `Fitted` as checked plain arrays."""

from ..checks import State, integer
from ..model.fitted import Fitted
from .state import pack, unpack
from .versions import FORMAT, refuse_newer, reporting_damage


def to_pickle(attributes: State, fitted: Fitted | None) -> State:
    return {"format": FORMAT, "attributes": attributes, "state": fitted and pack(fitted)}


def from_pickle(pickled: State, subject: str) -> tuple[State, Fitted | None]:
    with reporting_damage(subject):
        version = integer(pickled["format"], "its format", 1, 2**32)
    refuse_newer(version, subject)
    with reporting_damage(subject):
        state = pickled["state"]
        return dict(pickled["attributes"]), None if state is None else unpack(state)
