"""How the members' scores become the ensemble's."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data.arrays import Floats, Matrix
from ..engine.kernel import weighted_medians
from ..engine.links import IDENTITY, Link
from ..engine.oob_leaves import voters
from ..engine.trees import Trees
from .learners import Members, Rows


class Combine:
    """Most models are `Additive`. The two rules in this file are the exceptions."""

    link: Link = IDENTITY
    obstacle = ""  # why its trees cannot be explained as a sum

    def scores(self, rows: Rows, threads: int) -> Floats:
        """(rows, width)."""
        raise NotImplementedError

    def stages(self, rows: Rows, threads: int) -> Iterator[Floats]:
        """AdaBoost's scores after each member."""
        raise NotImplementedError

    def try_scores(self, X: Floats) -> Floats | None:
        """The scores of a small array that nothing has checked. None if it must be read first."""
        return None


@dataclass(frozen=True, eq=False, repr=False)
class WeightedMedian(Combine):
    """AdaBoost.R2's rule."""

    obstacle = (
        "AdaBoostRegressor predicts their weighted median. "
        "shap.PermutationExplainer(model.predict, X) can estimate its values"
    )

    members: Members
    weights: Floats

    def scores(self, rows: Rows, threads: int) -> Floats:
        return self.members.medians(rows, threads, self.weights)[:, None]

    def stages(self, rows: Rows, threads: int) -> Iterator[Floats]:
        values = self.members.predictions(rows, threads)
        for t in range(1, len(values) + 1):
            yield weighted_medians(values[:t], self.weights[:t], threads)[:, None]


@dataclass(frozen=True, eq=False, repr=False)
class MeanOfCounted(Combine):
    """`leaf_estimate="oob"`: the mean of the trees whose leaf has an estimate. Where none has,
    each gives that of the nearest ancestor that does."""

    obstacle = (
        "with leaf_estimate='oob' the trees that answer vary from row to row. Fit the model with "
        "leaf_estimate='in_bag'"
    )

    trees: Trees
    hard: bool

    @cached_property
    def counted(self) -> Trees:
        return voters(self.trees, climb=False, hard=self.hard)

    @cached_property
    def nearest(self) -> Trees:
        return voters(self.trees, climb=True, hard=self.hard)

    def scores(self, rows: Rows, threads: int) -> Floats:
        scores = _mean_without_abstentions(self.counted, rows, threads)
        if len(gaps := np.flatnonzero(np.isnan(scores[:, 0]))):
            scores[gaps] = _mean_without_abstentions(self.nearest, rows[gaps], threads)
        return scores


def _mean_without_abstentions(trees: Trees, rows: Matrix, threads: int) -> Floats:
    """The last score counts the trees that abstain. NaN where all do."""
    sums = trees.sums(rows, threads)
    with np.errstate(invalid="ignore"):
        return sums[:, :-1] / (len(trees) - sums[:, -1:])
