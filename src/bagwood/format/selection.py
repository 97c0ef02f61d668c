"""All that a `ForestSelector`'s fit leaves, as plain values and back."""

from typing import NamedTuple

from ..checks import State, array, integer, require, within
from ..data.arrays import Floats
from ..data.schema import Schema
from .schema import pack_schema, unpack_schema


class Selection(NamedTuple):
    columns: Schema  # just their names and number
    p_values: Floats
    n_trees: int

    def pack(self) -> State:
        found = {"p_values": self.p_values, "n_trees": self.n_trees}
        return {"columns": pack_schema(self.columns), "selection": found}

    @classmethod
    def unpack(cls, state: State) -> "Selection":
        columns, found = unpack_schema(state["columns"]), state["selection"]
        require(columns.kinds, "there are no columns")
        p_values = array(found["p_values"], "the p-values", float, len(columns.kinds))
        within(p_values, "the p-values", 0, 1)
        return cls(columns, p_values, integer(found["n_trees"], "the number of trees", 1, 2**63))
