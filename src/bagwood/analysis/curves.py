"""The out-of-bag prediction as members join one by one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..data.arrays import Floats
from ..engine.oob import OobPass, oob_pass
from ..engine.trees import Trees
from ..model.learners import trees_of
from ..model.oob import OobSums
from ..tasks import MeanLoss
from .oob_data import OobData, scoring_few_rows


def suits_kernel(oob: OobData) -> bool:
    simple = oob.task.count == 1 and isinstance(oob.task.metric, MeanLoss)
    return simple and isinstance(oob.members, Trees) and not oob.has_oob_leaves


def _kernel_pass(oob: OobData, brier: bool = False) -> OobPass:
    trees = trees_of(oob.members)
    return oob_pass(trees, oob.data.X, oob.masks, oob.targets, oob.weights, oob.threads, brier)


def run_pass(oob: OobData) -> OobPass:
    if suits_kernel(oob):  # it does the same as the loop below
        return _kernel_pass(oob)
    task, targets, weights = oob.task, oob.targets, oob.weights
    sums, first = OobSums.of([], oob.n_rows, task.width), np.full(oob.n_rows, len(oob), np.int64)
    losses, totals = task.loss(targets, targets), []
    for t, rows in enumerate(map(sums.add, oob.predictions())):
        first[rows] = np.minimum(first[rows], t)
        losses[rows] = weights[rows, None] * task.loss(task.choose(sums.mean(rows)), targets[rows])
        totals.append(losses.sum(axis=0))
    return OobPass(sums.mean(), sums.counts, first, np.array(totals))


def error_curve(oob: OobData, run: OobPass) -> Floats:
    """The share of wrong classes, or the mean squared error, after each member."""
    with np.errstate(invalid="ignore"):
        return run.losses.mean(axis=1) / _so_far(run, oob.weights)


def scored_curve(oob: OobData, scoring: Any) -> Floats:
    sums = OobSums.of([], oob.n_rows, oob.task.width)
    with scoring_few_rows():
        steps = map(sums.add, oob.predictions())
        return np.array([oob.score_if_defined(scoring, sums.mean()) for _ in steps])


def brier_curve(oob: OobData) -> Floats:
    """The Brier skill after each member."""
    run = _kernel_pass(oob, brier=True)
    by_class = np.zeros((len(oob) + 1, oob.task.width))
    np.add.at(by_class, (run.first, oob.targets[:, 0].astype(np.intp)), oob.weights)
    by_class = by_class[:-1].cumsum(axis=0)
    total = by_class.sum(axis=1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        blind = (by_class * (total - by_class) / total).sum(axis=1)
        return np.where(blind > 0, 1 - run.losses[:, 0] / blind, np.nan)


def _accuracy_curve(oob: OobData, run: OobPass) -> Floats:
    total = _so_far(run, oob.weights)
    with np.errstate(invalid="ignore"):
        return (total - run.losses[:, 0]) / total


def _r2_curve(oob: OobData, run: OobPass) -> Floats:
    weights = oob.weights
    total, scores = _so_far(run, weights), np.zeros(len(oob))
    # Measured from a row that is predicted from the start, equal targets have no spread at all.
    origin = oob.targets[np.where(weights > 0, run.first, len(oob)).argmin()]
    with np.errstate(invalid="ignore", divide="ignore"):
        for y, loss in zip((oob.targets - origin).T, run.losses.T, strict=True):
            sums = _so_far(run, weights * y)
            spread = _so_far(run, weights * y * y) - sums * (sums / total)
            scores += np.where(spread > 0, 1 - loss / spread, loss == 0)
    return np.where(_so_far(run, np.sign(weights)) > 1, scores / oob.task.count, np.nan)


# The metrics whose curve follows from the losses alone.
CURVES: dict[str, Callable[[OobData, OobPass], Floats]] = {
    "accuracy": _accuracy_curve,
    "r2": _r2_curve,
}


def _so_far(run: OobPass, by_row: Floats) -> Floats:
    """After each member, the sum over the rows that have a prediction."""
    return np.cumsum(np.bincount(run.first, by_row, len(run.losses) + 1)[:-1], dtype=float)
