"""What a causal forest keeps beside its sum of trees, for intervals and averages."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...checks import State, array, integer, require, within
from ...data.arrays import Floats
from ...data.schema import Schema
from ...engine.trees import Trees
from ..learners import Members
from ..packing import pack_trees, unpack_steps
from .part import Part

_BY_ROW = ("weights", "treatment", "propensity", "balance", "outcome", "effects")
_FORESTS = ("trees", "balance_trees")


@dataclass(frozen=True, eq=False, repr=False)
class Study(Part):
    """The arrays are by training row of positive weight, and all predictions are out of bag."""

    key = "study"

    present: NDArray[np.bool_]  # by row of the user's
    units: NDArray[np.uint32]  # a row's group, or a number that only its copies share
    weights: Floats
    treatment: Floats
    propensity: Floats  # the expected treatment
    balance: Floats  # how much overlap the row has: see model/overlap.py
    outcome: Floats  # less the expected outcome
    effects: Floats

    trees: Trees  # the honest forest, whose leaves hold effects
    team_size: int  # so many consecutive trees share one half of the rows
    usual_variance: float  # of one row's predicted effect
    balance_trees: Trees  # a small forest that predicts the balance
    least_balance: float  # that a row needs for a bounded interval

    def by_user_row(self, values: Floats) -> Floats:
        """NaN for a row of weight zero."""
        spread = np.full(len(self.present), np.nan)
        spread[self.present] = values
        return spread

    def pack(self) -> State:
        return super().pack() | {x: pack_trees(getattr(self, x)) for x in _FORESTS}

    @classmethod
    def unpack(cls, state: State, schema: Schema, members: Members) -> Self:
        present = array(state["present"], "present", bool, None)
        n_rows = integer(int(present.sum()), "the number of rows", 2, len(present))
        units = within(array(state["units"], "units", np.uint32, n_rows), "units", 0, n_rows - 1)
        by_row = {x: within(array(state[x], x, float, n_rows), x, -1e300, 1e300) for x in _BY_ROW}
        require(by_row["weights"].min() > 0, "a weight is 0")
        trees, balance_trees = (unpack_steps(state[x], schema.n_levels) for x in _FORESTS)
        require(trees.scalar and balance_trees.scalar, "a leaf has several values")
        size = integer(state["team_size"], "team_size", 2, len(trees) // 2)
        require(len(trees) % size == 0, "a team lacks trees")
        numbers = {x: state[x] for x in ("usual_variance", "least_balance")}
        require(all(type(x) is float and x >= 0 for x in numbers.values()), "a limit is negative")
        forests = {"trees": trees, "balance_trees": balance_trees}
        checked: State = {**by_row, **forests, **numbers}
        return cls(present, units, team_size=size, **checked)
