"""The out-of-bag prediction as members join one by one."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..data.targets import Floats
from ..engine.judging import Tally, keep_tally
from ..engine.nodes import Indices
from ..engine.trees import Trees
from .jury import Jury, scoring_few_rows


class RunningMean:
    """Each row's mean of its counted answers so far or, while it has none, of the others."""

    def __init__(self, jury: Jury) -> None:
        self.jury = jury
        self.predictions = np.full((jury.n_rows, jury.outputs.width), np.nan)
        self.counts = np.zeros(jury.n_rows, np.int64)

    def __iter__(self) -> Iterator[Indices]:
        """Add each member in turn, and yield the rows that it changed."""
        sums, settled = np.zeros_like(self.predictions), np.zeros(len(self.counts), bool)
        for rows, answers, counted in self.jury.verdicts():
            fresh = rows[counted & ~settled[rows]]
            sums[fresh], self.counts[fresh], settled[fresh] = 0, 0, True
            heard = counted == settled[rows]
            rows = rows[heard]
            sums[rows] += answers[heard]
            self.counts[rows] += 1
            self.predictions[rows] = sums[rows] / self.counts[rows, None]
            yield rows


def tally(jury: Jury) -> Tally:
    members, targets, weights = jury.members, jury.targets, jury.weights
    if isinstance(members, Trees) and jury.outputs.count == 1 and not jury.has_oob_leaves:
        return keep_tally(members, jury.data.X, jury.masks, targets, weights, jury.threads)
    running, first, totals = RunningMean(jury), np.full(jury.n_rows, len(jury), np.int64), []
    losses = jury.losses(targets, targets)
    for t, rows in enumerate(running):
        first[rows] = np.minimum(first[rows], t)
        decisions = jury.decide(running.predictions[rows])
        losses[rows] = weights[rows, None] * jury.losses(decisions, targets[rows])
        totals.append(losses.sum(axis=0))
    return Tally(running.predictions, running.counts, first, np.array(totals))


def error_curve(jury: Jury, tally: Tally) -> Floats:
    """The share of wrong classes, or the mean squared error, after each member."""
    with np.errstate(invalid="ignore"):
        return tally.losses.mean(axis=1) / _so_far(tally, jury.weights)


def default_curve(jury: Jury, tally: Tally) -> Floats:
    """Accuracy or R² after each member, from the losses alone."""
    weights = jury.weights
    total = _so_far(tally, weights)
    with np.errstate(invalid="ignore", divide="ignore"):
        if jury.classifies:
            return (total - tally.losses[:, 0]) / total
        # Measured from a row that is judged from the start, equal targets have no spread at all.
        origin = jury.targets[np.where(weights > 0, tally.first, len(jury)).argmin()]
        scores = np.zeros(len(jury))
        for y, loss in zip((jury.targets - origin).T, tally.losses.T, strict=True):
            sums = _so_far(tally, weights * y)
            spread = _so_far(tally, weights * y * y) - sums * (sums / total)
            scores += np.where(spread > 0, 1 - loss / spread, loss == 0)
    return np.where(_so_far(tally, np.sign(weights)) > 1, scores / jury.outputs.count, np.nan)


def scored_curve(jury: Jury, scoring: Any) -> Floats:
    running = RunningMean(jury)
    with scoring_few_rows():
        return np.array([jury.score_if_defined(scoring, running.predictions) for _ in running])


def _so_far(tally: Tally, by_row: Floats) -> Floats:
    """After each member, the sum over the rows that have been judged."""
    return np.cumsum(np.bincount(tally.first, by_row, len(tally.losses) + 1)[:-1], dtype=float)
