"""How the members' scores become the ensemble's."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..data.arrays import Floats
from ..engine.kernel import raise_two, weighted_medians
from ..engine.trees import Trees
from .learners import Members
from .parts import Linear, Posteriors


class Combine:
    def scores(self, rows: Any, threads: int) -> Floats:
        """(rows, width)."""
        raise NotImplementedError

    def try_scores(self, X: Any) -> Floats | None:
        """The same for a small array that nothing has checked, or None if it must be read first."""
        return None

    def link(self, scores: Floats) -> Floats:
        """A classifier's probabilities."""
        return scores


@dataclass(frozen=True, eq=False, repr=False)
class Additive(Combine):
    """The weighted mean of the members. SHAP and ONNX read its terms."""

    members: Members
    weights: Floats | None = None

    @property
    def divisor(self) -> float:
        """The sum is divided once. Weights of 1 / n would change its last bit."""
        return float(len(self.members) if self.weights is None else self.weights.cumsum()[-1])

    def scores(self, rows: Any, threads: int) -> Floats:
        sums = self.members.sums(rows, threads, None, self.weights)
        if (divisor := self.divisor) != 1:
            sums /= divisor
        return sums

    def try_scores(self, X: Any) -> Floats | None:
        trees: Any = self.members
        means = np.zeros((len(X), trees.values.shape[1]))
        return means if trees.view.find_means(X, means, self.weights) else None


@dataclass(frozen=True, eq=False, repr=False)
class WeightedVote(Additive):
    """AdaBoost's SAMME rule. The scores are each class's share of the vote."""

    weights: Floats

    def stages(self, rows: Any, threads: int) -> Iterator[Floats]:
        """The scores after each member."""
        votes: Any = 0
        for t, total in enumerate(self.weights.cumsum()):
            votes += self.members[t : t + 1].sums(rows, threads, None, self.weights[t : t + 1])
            yield votes / total

    def decision(self, scores: Floats) -> Floats:
        return 2 * (scores[:, 1] - scores[:, 0]) if scores.shape[1] == 2 else _margins(scores)

    def link(self, scores: Floats) -> Floats:
        return softmax(_margins(scores) / max(scores.shape[1] - 1, 1))


@dataclass(frozen=True, eq=False, repr=False)
class Blended(Combine):
    """An intercept, a linear term, and each tree times its weight, kept within bounds.

    It is the rule of AutoForest, and of an isolation forest with categories. For classes the sums
    are logits. Two classes need one sum, the second's; the first's is 0.
    """

    trees: Trees
    weights: Floats
    linear: Linear
    intercept: Floats
    width: int  # of the task
    bounds: Floats

    def scores(self, rows: Any, threads: int) -> Floats:
        sums = self.trees.sums(rows, threads, None, self.weights)
        return self.finish(sums + self.linear.scores(rows) + self.intercept)

    def finish(self, sums: Floats) -> Floats:
        if self.width == 2:
            return np.column_stack([np.zeros(len(sums)), sums])
        return np.minimum(np.maximum(sums, self.bounds[0]), self.bounds[1])

    def link(self, scores: Floats) -> Floats:
        return softmax(scores)


@dataclass(frozen=True, eq=False, repr=False)
class WeightedMedian(Combine):
    """AdaBoost.R2's rule."""

    members: Members
    weights: Floats

    def scores(self, rows: Any, threads: int) -> Floats:
        if isinstance(self.members, Trees):
            return self.members.medians(rows, threads, self.weights)[:, None]
        values = self.members.predictions(rows, threads)
        return weighted_medians(values, self.weights, threads)[:, None]

    def stages(self, rows: Any, threads: int) -> Iterator[Floats]:
        """The scores after each member."""
        values = self.members.predictions(rows, threads)
        for t in range(1, len(values) + 1):
            yield weighted_medians(values[:t], self.weights[:t], threads)[:, None]


@dataclass(frozen=True, eq=False, repr=False)
class MeanOfCounted(Combine):
    """`leaf_estimate="oob"`: the mean of the trees whose leaf has an estimate. Where none has,
    each gives that of the nearest ancestor that does."""

    trees: Trees
    posteriors: Posteriors
    hard: bool

    @cached_property
    def counted(self) -> Trees:
        return self.posteriors.voters(self.trees, climb=False, hard=self.hard)

    @cached_property
    def nearest(self) -> Trees:
        return self.posteriors.voters(self.trees, climb=True, hard=self.hard)

    def scores(self, rows: Any, threads: int) -> Floats:
        scores = _mean_without_abstentions(self.counted, rows, threads)
        if len(gaps := np.flatnonzero(np.isnan(scores[:, 0]))):
            scores[gaps] = _mean_without_abstentions(self.nearest, rows[gaps], threads)
        return scores


def softmax(logits: Floats) -> Floats:
    # NumPy finds the maximum of short rows far sooner if they are stored by column.
    odds: Floats = logits - np.asfortranarray(logits).max(axis=1, keepdims=True)
    odds /= math.log(2)
    raise_two(odds)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def _margins(votes: Floats) -> Floats:
    n_classes = votes.shape[1]
    return (n_classes * votes - 1) / max(n_classes - 1, 1)


def _mean_without_abstentions(voters: Trees, rows: Any, threads: int) -> Floats:
    """The last score counts the trees that abstain. NaN where all do."""
    sums = voters.sums(rows, threads)
    with np.errstate(invalid="ignore"):
        return sums[:, :-1] / (len(voters) - sums[:, -1:])
