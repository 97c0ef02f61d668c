"""A `Schema` as plain values, and back."""

from itertools import pairwise
from typing import Any

from .. import limits
from ..checks import State, integer, require
from ..data.columns import Kind, sort_levels
from ..data.features import EXPANDERS
from ..data.schema import Schema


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
    for expander in schema.expanders:
        state.setdefault(expander.key, []).append(expander.pack())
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
    levels = {column(j, "category"): tuple(values) for j, values in state["levels"]}
    require(all(x == sort_levels(x) for x in levels.values()), "levels are out of order")
    integer(sum(map(len, levels.values())), "the number of levels", 0, limits.LEVELS)
    for j in state["dates"]:
        column(j, "date")
    for j in state["durations"]:
        column(j, "duration")
    require(state["dtype"] in ("float32", "float64"), "the columns have an unknown type")
    expanders = [kind.unpack(*x) for kind in EXPANDERS for x in state.get(kind.key, ())]
    for expander in expanders:
        if expander.takes == "text":  # which no column is without its words
            column(expander.column, "text")
        kind = kinds[integer(expander.column, "a column", 0, count - 1)]
        require(kind == expander.takes, f"one of the {expander.key} has no {expander.takes}")
    expanders.sort(key=lambda expander: expander.column)
    require(all(a.column < b.column for a, b in pairwise(expanders)), "a column is expanded twice")
    spellings = {integer(j, "a column", 0, count - 1): tuple(x) for j, x in state["spellings"]}
    are_text = all(isinstance(text, str) for values in spellings.values() for text in values)
    require(are_text and spellings.keys() <= levels.keys(), "spellings do not suit the levels")
    return Schema(names, tuple(kinds), levels, origins, state["dtype"], tuple(expanders), spellings)
