"""What AutoForest's components gave. The model that they make is an `Additive`."""

from dataclasses import dataclass
from typing import Self

from ...checks import State, array, require, within
from ...data.arrays import Floats
from ...data.schema import Schema
from ..learners import Members
from .part import Part


@dataclass(frozen=True, eq=False, repr=False)
class Blend(Part):
    key = "blend"

    names: list[str]  # by component
    shares: Floats
    losses: Floats
    importances: Floats  # by feature

    @classmethod
    def unpack(cls, state: State, schema: Schema, members: Members) -> Self:
        names = state["names"]
        require(type(names) is list and all(type(x) is str for x in names), "a name is no text")
        shares = array(state["shares"], "shares", float, len(names))
        importances = array(state["importances"], "importances", float, len(schema.features))
        return cls(
            names,
            within(shares, "shares", 0, 1),
            array(state["losses"], "losses", float, len(names)),
            within(importances, "importances", 0, 1),
        )
