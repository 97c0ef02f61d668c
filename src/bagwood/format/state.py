"""A `Fitted` as plain values and arrays, and back. Files and pickles both carry this state."""

from itertools import pairwise
from typing import Any

from .. import limits
from ..checks import State, integer, require
from ..data.calendar import DAY, Calendar
from ..data.calendar import PARTS as CALENDAR_PARTS
from ..data.columns import Kind, sort_levels
from ..data.schema import Schema
from ..engine.trees import Trees
from ..model.fitted import Fitted
from ..model.learners import Learners, Members
from ..model.parts import PARTS, Blend, Calibration, Linear
from ..tasks import TASKS, Regression
from .packing import pack_trees, unpack_trees


def pack(fitted: Fitted) -> State:
    members = fitted.members
    state: State = {
        "columns": pack_schema(fitted.schema),
        "outputs": fitted.task.pack(),
        "notes": dict(fitted.notes),
    }
    if isinstance(members, Trees):
        state["trees"] = pack_trees(members)
    else:
        state["learners"] = {"fitted": list(members.fitted), "columns": members.columns}
        if members.task is not fitted.task:  # classes_ was assigned, and they know the old labels
            state["learners"]["classes"] = members.task.pack()["classes"]
    return state | {kind.key: part.pack() for kind in PARTS if (part := fitted.find(kind))}


def unpack(state: State) -> Fitted:
    """The model that the state describes, if that is sound."""
    schema, outputs = unpack_schema(state["columns"]), state["outputs"]
    # Format 1 has two tasks, and names neither.
    name = outputs.get("task", "classification" if len(outputs["classes"]) else "regression")
    task = TASKS[name].unpack(outputs)
    members: Members
    if "trees" in state:
        require(schema.kinds, "the trees have no columns")
        # A blend's leaves hold plain numbers: one for each class, or one for both of two.
        leaves = Regression(task.width if task.width > 2 else 1) if Blend.key in state else task
        members = unpack_trees(state["trees"], leaves, schema.n_levels)
    else:
        learners = state["learners"]
        columns = learners["columns"]
        own = task.unpack(outputs | learners) if "classes" in learners else task
        members = Learners(
            own, tuple(learners["fitted"]), None if columns is None else list(columns)
        )
    require(isinstance(state["notes"], dict), "the notes have the wrong type")
    require(task.count == 1 or Calibration.key not in state, "a calibrated model has one output")
    require((Blend.key in state) == (Linear.key in state), "a blend has a linear term")
    parts = {x.key: x.unpack(state[x.key], schema, members) for x in PARTS if x.key in state}
    return Fitted(schema, task, members, parts, state["notes"])


def pack_schema(schema: Schema) -> State:
    kinds = schema.kinds
    state: State = {
        "count": len(kinds),
        "names": list(schema.names) if schema.names else None,
        "levels": [[j, list(levels)] for j, levels in schema.levels.items()],
        "dates": [j for j, kind in enumerate(kinds) if kind == "date"],
        "durations": [j for j, kind in enumerate(kinds) if kind == "duration"],
        "origins": [list(pair) for pair in schema.origins.items()],
        "dtype": schema.dtype,
        "spellings": [[j, list(others)] for j, others in schema.spellings.items()],
    }
    if schema.calendars:
        state["calendars"] = [
            [own.column, list(own.parts), list(own.offsets), list(own.changes), own.takes_zones]
            for own in schema.calendars
        ]
    return state


def unpack_schema(state: State) -> Schema:
    count = integer(state["count"], "the number of columns", 0, limits.COLUMNS)
    names = None if state["names"] is None else tuple(state["names"])
    require(
        names is None or (len(names) == count and all(isinstance(x, str) for x in names)),
        "the names do not suit the columns",
    )
    kinds: list[Kind] = ["number"] * count

    def column(j: Any, kind: Kind) -> int:
        require(kinds[integer(j, "a column", 0, count - 1)] == "number", "a column has two kinds")
        kinds[j] = kind
        return int(j)

    origins = {
        column(j, "number"): integer(origin, "an origin", -(2**63), 2**64)
        for j, origin in state["origins"]
    }
    levels = {column(j, "category"): tuple(own) for j, own in state["levels"]}
    require(all(own == sort_levels(own) for own in levels.values()), "levels are out of order")
    integer(sum(map(len, levels.values())), "the number of levels", 0, limits.LEVELS)
    for j in state["dates"]:
        column(j, "date")
    for j in state["durations"]:
        column(j, "duration")
    require(state["dtype"] in ("float32", "float64"), "the columns have an unknown type")
    calendars = tuple(_unpack_calendar(kinds, *own) for own in state.get("calendars", ()))
    require(all(a.column < b.column for a, b in pairwise(calendars)), "calendars are out of order")
    spellings = {
        integer(j, "a column", 0, count - 1): tuple(own) for j, own in state.get("spellings", ())
    }
    are_text = all(isinstance(text, str) for own in spellings.values() for text in own)
    require(are_text and spellings.keys() <= levels.keys(), "spellings do not suit the levels")
    return Schema(names, tuple(kinds), levels, origins, state["dtype"], calendars, spellings)


def _unpack_calendar(
    kinds: list[Kind], j: Any, parts: Any, offsets: Any, changes: Any, takes_zones: Any = None
) -> Calendar:
    require(kinds[integer(j, "a column", 0, len(kinds) - 1)] == "date", "a calendar has no date")
    require(parts == [x for x in CALENDAR_PARTS if x in parts], "calendar parts are unknown")
    offsets = tuple(integer(x, "a time zone's offset", -DAY, DAY) for x in offsets)
    changes = tuple(integer(x, "a time zone's change", -(2**62), 2**62) for x in changes)
    ascending = all(a < b for a, b in pairwise(changes))
    require(ascending and len(offsets) == len(changes) + 1, "a time zone is out of order")
    require(isinstance(takes_zones, bool | None), "a time zone has the wrong type")
    return Calendar(j, tuple(parts), offsets, changes, takes_zones)
