"""Which columns tell something about the target: the p-values behind `ForestSelector`.

1. Each column is tested alone, so that none hides behind a stronger one: for a trend, for a bend,
   and by stumps for any other shape.
2. The same is done on what the columns found so far leave unexplained, for weak columns beside
   strong ones.
3. Greedy trees are grown on what is then still unexplained, for columns that work only with others.
4. For values, the size of what is unexplained is tested, for columns that move only the spread.

A useless column has nothing to do with any of these targets, since they are made of useful ones.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri
from scipy.stats import false_discovery_control, rankdata

from ..data.arrays import Floats, Matrix
from ..engine.bags import Bags, Masks
from ..engine.batches import batches
from ..engine.growing import Settings
from ..engine.trees import Trees
from ..model.oob import OobSums
from ..model.training import Training
from ..tasks import Classification, Regression, Survival
from .evidence import SplitTest, Witness
from .plan import TreePlan
from .sampling import join_copies, number_groups
from .trends import trend_p_values

Mask = NDArray[np.bool_]

STUMPS, GREEDY, EXPLAINING = 1, 5, 12  # the depths of the three kinds of tree
MOST_CANDIDATES = 32  # at a split, but a stump has one
SHARES = (0.55, 0.3, 0.1, 0.05)  # of the error rate, for each of the four steps
TREND, BEND = 0.7, 0.1  # of a step's share. Stumps have the rest, and all for unordered levels.
STUMPS_BY_FEATURE, GREEDY_TREES, EXPLAINING_TREES = (32, 128, 512, 2048), (512, 2048), 100
DOUBT = 0.02  # the share of the chosen columns that more trees may be expected to change


def choose(p_values: Floats, fdr: float) -> Mask:
    """By Benjamini, Krieger and Yekutieli's rule (2006), whose first pass counts the columns that
    may be useless. Where few are, it would let any through, so none may have a p-value over `fdr`.
    """
    adjusted, level = false_discovery_control(p_values), fdr / (1 + fdr)
    return (adjusted * np.mean(adjusted > level) <= level) & (p_values <= fdr)


class Search:
    """Member numbers run on from one forest to the next, so `n_trees` counts them all."""

    def __init__(self, data: Training, groups: Any, fdr: float, seed: int, threads: int) -> None:
        n_rows = len(data.targets)
        given = None if groups is None else number_groups(groups, n_rows)
        if given is not None and given.max() == 0:
            raise ValueError("groups has just one group, so no rows are left to test a column on.")
        # Copied rows are found once, from all columns: in a few, rows are equal by chance.
        units = join_copies(data, np.arange(n_rows), given)
        self.units = np.arange(n_rows) if units is None else units.astype(np.intp)
        # A large group tells more than a small one, but not in proportion.
        self.weights: Floats = np.bincount(self.units)[self.units].astype(float) ** -0.5
        # Each tree learns from half of the rows or groups, and is tested on the other half.
        n_units = int(self.units.max()) + 1
        self.bags = Bags(seed, n_rows, False, (n_units,), ((n_units + 1) // 2,), None, units)
        self.data, self.fdr, self.threads, self.n_trees = _ranked(data), fdr, threads, 0
        self.ordered = data.schema.n_levels[: len(data.schema.kinds)] <= 2
        self.has_spread = isinstance(data.task, Regression)

    def p_values(self) -> Floats:
        """Each column's least, once each test's are divided by its share (Bonferroni)."""
        data, found = self.data, np.ones(len(self.data.schema.kinds))
        found = self._test_alone(data, found, SHARES[0])
        left = self._unexplained(data, clear := choose(found, self.fdr))
        if clear.any():
            found = self._test_alone(left, found, SHARES[1])
        if (choose(found, self.fdr) != clear).any():
            left = self._unexplained(data, choose(found, self.fdr))
        for n_trees in GREEDY_TREES:
            own, noise = self._test(left, GREEDY, n_trees)
            if not self._in_doubt(found, own, noise, SHARES[2]).any():
                break
        found = np.minimum(found, own / SHARES[2])
        if self.has_spread:
            spread = replace(left, targets=_normal_scores(abs(left.targets)))
            found = np.minimum(found, self._test_trends(spread) / SHARES[3])
        return found

    def _test_trends(self, data: Training) -> Floats:
        ranks = data.X[:, : len(self.ordered)]  # without the parts of dates
        trend, bend = trend_p_values(ranks, _numbers(data), self.weights, self.units)
        return np.where(self.ordered, np.minimum(trend / TREND, bend / BEND), np.inf)

    def _test_alone(self, data: Training, earlier: Floats, share: float) -> Floats:
        """A stump's evidence is its column's alone, so just those in doubt need more stumps."""
        earlier = np.minimum(earlier, self._test_trends(data) / share)
        shares = share * np.where(self.ordered, 1 - TREND - BEND, 1)
        own, noise = np.ones(len(earlier)), np.zeros(len(earlier))
        wanted = ~choose(earlier, self.fdr)
        for count in STUMPS_BY_FEATURE:
            if wanted.any():
                some = _on_columns(data, wanted)
                own[wanted], noise[wanted] = self._test(some, STUMPS, count * some.X.shape[1])
                wanted = self._in_doubt(earlier, own, noise, shares)
        return np.minimum(earlier, own / shares)

    def _in_doubt(self, earlier: Floats, own: Floats, noise: Floats, share: float | Floats) -> Mask:
        """The columns that other trees might put across the line; none, if few would cross."""
        n_chosen = int(choose(np.minimum(earlier, own / share), self.fdr).sum())
        line = share * self.fdr * max(n_chosen, 1) / max(len(own) - n_chosen, n_chosen)
        scores = ndtri(own.clip(1e-300, 0.999))
        # Part of the noise is in how often a column is drawn, which the test itself cancels.
        errors = np.sqrt(noise / (1 + scores**2 / 2)) + 1e-9
        chances = ndtr(-abs(scores - ndtri(line)) / errors) * ~choose(earlier, self.fdr)
        return (chances > 0.002) & (chances.sum() > DOUBT * (n_chosen + 1))

    def _test(self, data: Training, depth: int, n_trees: int) -> tuple[Floats, Floats]:
        plan, weights = self._plan(data, depth), self.weights
        witness = Witness(data.task, data.targets, weights, self.units)
        test = SplitTest(witness, data.X, weights, data.schema.features.columns)
        for batch in batches(n_trees, 2**8 + len(weights) + int(data.schema.n_levels.sum())):
            test.add(*self._grow(plan, batch.stop - batch.start), self.threads)
        return test.outcome()

    def _unexplained(self, data: Training, columns: Mask) -> Training:
        """With targets less their out-of-bag predictions from just these columns."""
        if not columns.any():
            return data
        known, left = _on_columns(data, columns), _numbers(data)
        left, task = left - left.mean(axis=0), Regression(left.shape[1])
        for _ in range(2):  # a forest is too timid to explain all at once
            plan = self._plan(replace(known, task=task, targets=left), EXPLAINING)
            trees, masks = self._grow(plan, EXPLAINING_TREES)
            predicted = np.nan_to_num(OobSums.masked(trees, known.X, masks, self.threads).mean())
            slope = (left * predicted).sum() / max((predicted**2).sum(), 1e-300)
            left = left - max(slope, 0) * predicted
        return replace(data, task=task, targets=left)

    def _plan(self, data: Training, depth: int) -> TreePlan:
        candidates = min(math.ceil(0.6 * data.X.shape[1]), MOST_CANDIDATES)
        settings = Settings(
            "gini" if data.task.classifies else "squared_error",
            max_features=1 if depth == STUMPS else candidates,
            max_depth=depth,
            min_leaf_rows=3,
            random_cuts=True,
            shuffle_levels=True,
        )
        return TreePlan(data, self.bags, None, None, settings)

    def _grow(self, plan: TreePlan, count: int) -> tuple[Trees, Masks]:
        members = range(self.n_trees, self.n_trees + count)
        self.n_trees += count
        return plan.make(members, self.threads), plan.bags.masks(members, self.threads)


def _on_columns(data: Training, columns: Mask) -> Training:
    places = np.flatnonzero(columns).tolist()
    X = data.X[:, data.schema.features.of(places)]
    return replace(data, schema=data.schema.select(places), X=X)


def _numbers(data: Training) -> Floats:
    """The targets, with a column of 0 and 1 for each class. Of two classes, one says it all."""
    if not isinstance(data.task, Classification):
        return data.targets
    flags = [
        target[:, None] == np.arange(span.stop)[span][span.stop - span.start == 2 :]
        for target, span in zip(data.targets.T, data.task.spans, strict=True)
    ]
    return np.hstack(flags, dtype=float)


def _normal_scores(values: Floats) -> Floats:
    return np.ascontiguousarray(ndtri(rankdata(values, axis=0) / (len(values) + 1)))


def _ranked(data: Training) -> Training:
    """With ranks for numbers, so that outliers draw neither the cuts nor the evidence.

    Survival times become their log-rank scores, whose mean does not depend on the censoring.
    """
    task, targets = data.task, data.targets
    if isinstance(task, Survival):
        task, targets = Regression(1), task.as_numbers(targets, None).copy()
    elif not task.classifies:
        targets = _normal_scores(targets)
    return replace(data, task=task, targets=targets, X=_ranks(data))


def _ranks(data: Training) -> Matrix:
    X = data.X
    if np.isinf(X if isinstance(X, np.ndarray) else X.data).any():
        raise data.schema.infinity_error(X)
    if not isinstance(X, np.ndarray):  # zeros stay zeros
        X = X.copy()
        X.data = np.sign(X.data) * rankdata(np.nan_to_num(abs(X.data)), "dense")
        return X
    ranks, numbers = X.astype(np.float32), np.flatnonzero(data.schema.n_levels == 0)
    for batch in batches(len(numbers), 8 * len(X)):
        values = X[:, numbers[batch]]
        gaps = np.isnan(values)
        ranks[:, numbers[batch]] = np.where(
            gaps, np.nan, rankdata(np.where(gaps, np.inf, values), axis=0)
        )
    return ranks
