"""What an estimator's pickle holds: its attributes, and its `Fitted` as checked plain arrays."""

from ..checks import State, integer
from ..model.fitted import Fitted
from .state import pack, unpack
from .versions import refuse_newer, refuse_unknown, reporting_damage, requirements, stamp


def to_pickle(attributes: State, fitted: Fitted | None) -> State:
    state = pack(fitted) if fitted else None
    version, added = stamp(requirements(state, {}))
    return {"format": version, "attributes": attributes, "state": state} | added


def from_pickle(pickled: State, subject: str) -> tuple[State, Fitted | None]:
    with reporting_damage(subject):
        version = integer(pickled["format"], "its format", 1, 2**32)
    refuse_newer(version, subject)
    refuse_unknown(pickled, subject)
    with reporting_damage(subject):
        state = pickled["state"]
        return dict(pickled["attributes"]), None if state is None else unpack(state)
