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

# A row's *balance* is its chance of the rarer treatment for it, as a share of that treatment's
# overall chance. In a trial that treats half, a balance of 0.1 is a propensity of 0.05 or 0.95.
POOR, NONE = 0.1, 0.04
MOST_POOR, MOST_NONE = 0.12, 0.03  # of the rows in an average
LEAST_FREE = 0.04  # the share of the treatment's variance that the columns must leave unexplained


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
        return np.maximum(self.study.variance, self.study.variance.mean() * NONE / 2)

    @cached_property
    def rows(self) -> NDArray[np.bool_]:
        """Those that have overlap."""
        return (self.balance("all") >= POOR) & (self.study.free_share >= LEAST_FREE)

    def balance(self, among: str) -> Floats:
        """The treated need only untreated rows like them, and the untreated only treated ones."""
        study = self.study
        if not self.is_binary:
            return study.variance / study.variance.mean()
        treated, untreated = study.propensity / self.mean, (1 - study.propensity) / (1 - self.mean)
        either = np.minimum(treated, untreated)
        return {"treated": untreated, "untreated": treated}.get(among, either)

    def obstacle(self, counts: Floats, among: str) -> str | None:
        """Why no average can be given in which the rows count for so much."""
        if self.study.free_share < LEAST_FREE or len(np.unique(self.study.units[self.rows])) < 5:
            return (
                "No effect can be estimated: the columns all but decide the treatment, so there "
                f"is no overlap between rows that were treated differently.{self._hint()}"
            )
        balance, weights = self.balance(among), counts * self.study.weights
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
        """Name the column on which the trees of the treatment's variance most often split first."""
        trees = self.study.variance_trees
        roots = trees.nodes[trees.node_start[:-1]]
        if len(features := roots["test"][roots["left"] > 0] >> FLAG_BITS) == 0:
            return ""
        column = int(self.schema.features.columns[np.bincount(features).argmax()])
        return f" Overlap depends most on column {self.schema.label(column)}."
