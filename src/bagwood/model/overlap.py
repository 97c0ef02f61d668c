"""Overlap: whether rows like a given one were seen with different treatments.

Without it the data says nothing of that row's effect, however many rows there are.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats
from ..data.schema import Schema
from ..engine.trees import FLAG_BITS
from .parts import Study

# A row's *balance* is the lesser of its `balances`: where half are treated, 0.1 is a propensity of
# 0.05 or 0.95. For an amount it is the treatment's variance there, as a share of the usual one.
POOR, NONE = 0.1, 0.04
MOST_POOR, MOST_NONE = 0.12, 0.03  # of the rows in an average
LEAST_FREE = 0.04  # the share of the treatment's variance that the columns must leave unexplained


def balances(propensity: Floats, mean: float) -> Floats:
    """(2, rows): the chances of being treated and untreated, as shares of the overall ones."""
    return np.stack([propensity / mean, (1 - propensity) / (1 - mean)])


@dataclass(frozen=True, eq=False, repr=False)
class Overlap:
    study: Study
    schema: Schema
    is_binary: bool

    @cached_property
    def mean(self) -> float:
        return float(np.average(self.study.treatment, weights=self.study.weights))

    @cached_property
    def chance(self) -> Floats:
        """The propensity, kept from 0 and 1 so that no one row decides an average."""
        return self.study.propensity.clip(self.mean * NONE / 2, 1 - (1 - self.mean) * NONE / 2)

    @cached_property
    def variance(self) -> Floats:
        """Of the treatment, given each row's columns."""
        if self.is_binary:
            return self.chance * (1 - self.chance)
        study = self.study
        usual = np.average((study.treatment - study.propensity) ** 2, weights=study.weights)
        return np.maximum(study.balance, NONE / 2) * (usual or 1)

    @cached_property
    def rows(self) -> NDArray[np.bool_]:
        """Those that have overlap."""
        return (self.study.balance >= POOR) & (self._free_share >= LEAST_FREE)

    @cached_property
    def _free_share(self) -> float:
        study = self.study
        left, whole = ((study.treatment - x) ** 2 for x in (study.propensity, self.mean))
        return float((study.weights * left).sum() / (study.weights * whole).sum())

    @property
    def least_balance(self) -> float:
        """That which a row needs for a bounded interval. In a study that has overlap, a low one is
        only the end of a range, and no sign of a rule that decides the treatment."""
        if self.obstacle(np.ones(len(self.rows)), "overlap"):
            return np.inf
        return 2 * POOR if self.obstacle(np.ones(len(self.rows)), "all") else 0.0

    def obstacle(self, counts: Floats, among: str) -> str | None:
        """Why no average can be given in which the rows count for so much."""
        if self._free_share < LEAST_FREE or len(np.unique(self.study.units[self.rows])) < 5:
            return (
                "No effect can be estimated: the columns all but decide the treatment, so there "
                f"is no overlap between rows that were treated differently.{self._hint()}"
            )
        balance, weights = self.study.balance, counts * self.study.weights
        if among in ("treated", "untreated"):  # who need only rows of the other kind
            balance = balances(self.study.propensity, self.mean)[int(among == "treated")]
        poor, none = (np.average(balance < x, weights=weights) for x in (POOR, NONE))
        if among == "overlap" or (poor <= MOST_POOR and none <= MOST_NONE):
            return None
        return (
            f"No average effect can be given for these rows: {poor:.0%} of them lack overlap, "
            "since hardly any row like them was treated differently. One can be given for the "
            f"{self.rows.mean():.0%} of all rows that have it, with among=model.overlap_, or for "
            f'rows weighted by their overlap, with among="overlap".{self._hint()}'
        )

    def _hint(self) -> str:
        """Name the column on which the trees of the balance most often split first."""
        trees = self.study.balance_trees
        roots = trees.nodes[trees.node_start[:-1]]
        if len(features := roots["test"][roots["left"] > 0] >> FLAG_BITS) == 0:
            return ""
        column = int(self.schema.features.columns[np.bincount(features).argmax()])
        return f" Overlap depends most on column {self.schema.label(column)}."
