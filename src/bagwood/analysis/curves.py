"""The out-of-bag prediction as members join one by one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..data.arrays import Floats
from ..engine.oob import OobPass, oob_pass
from ..engine.trees import Trees
from ..model.oob import OobSums
from ..tasks import MeanLoss
from .oob_data import OobData, scoring_few_rows


def run_pass(oob: OobData) -> OobPass:
    members, task, targets, weights = oob.members, oob.task, oob.targets, oob.weights
    simple = task.count == 1 and isinstance(task.metric, MeanLoss) and not oob.has_oob_leaves
    if simple and isinstance(members, Trees):  # the kernel does the same as the loop below
        return oob_pass(members, oob.data.X, oob.masks, targets, weights, oob.threads)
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
