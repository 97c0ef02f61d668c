"""How AutoForest's trees are weighed, and what its components gave."""

from dataclasses import dataclass
from typing import Self

from ...checks import State, array, within
from ...data.arrays import Floats
from ...data.schema import Schema
from ...engine.trees import Trees
from ..bounds import check_bounds, unbounded
from ..learners import Members
from .part import Part, require

_LARGEST = 1e300


@dataclass(frozen=True, eq=False, repr=False)
class Blend(Part):
    """The scores are the intercept, the linear term, and each tree's value times its weight.

    A regressor has more trees than weights. The mean of the others predicts the size of the error.
    """

    key = "blend"

    tree_weights: Floats
    intercept: Floats  # by score: one for a number or for two classes, else one for each class
    importances: Floats  # by feature

    names: list[str]  # by component
    shares: Floats
    losses: Floats

    bounds: Floats  # to which the scores are clipped

    @classmethod
    def unpack(cls, state: State, schema: Schema, members: Members) -> Self:
        if not isinstance(members, Trees):
            raise ValueError("only trees are blended")

        def numbers(name: str, size: int | None, least: float, most: float) -> Floats:
            return within(array(state[name], name, float, size), name, least, most)

        names, weights = state["names"], numbers("tree_weights", None, 0, _LARGEST)
        require(type(names) is list and all(type(x) is str for x in names), "components have names")
        require(0 < len(weights) <= len(members), "each weight has a tree")
        return cls(
            weights,
            numbers("intercept", members.width, -_LARGEST, _LARGEST),
            numbers("importances", len(members.n_levels), 0, 1),
            names,
            numbers("shares", len(names), 0, 1),
            array(state["losses"], "losses", float, len(names)),
            check_bounds(array(state.get("bounds", unbounded()), "bounds", float, 2)),
        )
