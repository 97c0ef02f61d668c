"""What a causal forest keeps beside its sum of trees, for intervals and averages."""

from dataclasses import dataclass
from functools import cached_property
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

_BY_ROW = ("weights", "treatment", "propensity", "variance", "outcome", "effects")
_FORESTS = ("trees", "variance_trees")


@dataclass(frozen=True, eq=False, repr=False)
class Study(Part):
    """The arrays are by training row of positive weight, and all predictions are out of bag."""

    key = "study"

    present: NDArray[np.bool_]  # by row of the user's
    units: NDArray[np.uint32]  # a row's group, or a number that only its copies share
    weights: Floats
    treatment: Floats
    propensity: Floats  # the expected treatment
    variance: Floats  # of the treatment, about that
    outcome: Floats  # less the expected outcome
    effects: Floats

    trees: Trees  # the honest forest, whose leaves hold effects
    team_size: int  # so many consecutive trees share one half of the rows
    usual_variance: float  # of one row's predicted effect
    variance_trees: Trees  # a small forest of the treatment's variance, as a share of its mean

    @cached_property
    def free_share(self) -> float:
        """Of the treatment's variance, that the columns leave unexplained."""
        mean = np.average(self.treatment, weights=self.weights)
        left, whole = ((self.treatment - x) ** 2 * self.weights for x in (self.propensity, mean))
        return float(left.sum() / whole.sum())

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
        require(min(by_row["weights"].min(), by_row["variance"].min()) > 0, "a weight is 0")
        trees, variance_trees = (unpack_steps(state[x], schema.n_levels) for x in _FORESTS)
        require(trees.scalar and variance_trees.scalar, "a leaf has several values")
        size = integer(state["team_size"], "team_size", 2, len(trees) // 2)
        require(len(trees) % size == 0, "a team lacks trees")
        usual = state["usual_variance"]
        require(type(usual) is float and 0 <= usual < np.inf, "usual_variance is out of range")
        rest = {"team_size": size, "usual_variance": usual, "variance_trees": variance_trees}
        return cls(present, units, **by_row, trees=trees, **rest)
