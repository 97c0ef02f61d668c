"""Each row's part of the fall in a score, when some predictions change."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..data.arrays import Floats, Indices
from ..tasks import BrierSkill, MeanLoss, Metric, Task


class Answers(NamedTuple):
    """Some rows' scores, as places in a table, since many rows share a leaf."""

    table: Floats
    at: Indices

    @classmethod
    def of(cls, scores: Floats) -> "Answers":
        return cls(scores, np.arange(len(scores)))

    @property
    def scores(self) -> Floats:
        return self.table.take(self.at, axis=0)


Cost = Callable[[Indices, Answers], tuple[Indices | slice, Floats]]
"""From some rows' new answers to the rows that are charged, and their parts of the fall."""

Losses = Callable[[Indices, Floats], Floats]
"""From rows' places in a table, and their targets, to their losses."""


class Judge:
    """`metric` is the task's own or its proper one. The targets are those of all rows."""

    def __init__(self, task: Task, metric: Metric, targets: Floats, weights: Floats) -> None:
        self.task, self.metric = task, metric
        if isinstance(metric, MeanLoss):
            self.scale = metric.loss_scale(targets, weights)

    def cost(self, answers: Answers, targets: Floats, weights: Floats) -> Cost | None:
        """For rows whose weights add up to 1. None if they are too few to have a score."""
        if not isinstance(self.metric, MeanLoss):
            return self._cost_by_influence(answers.scores, targets, weights)
        losses = self._losses(answers.table)
        before = losses(answers.at, targets)

        def cost(moved: Indices, new: Answers) -> tuple[Indices, Floats]:
            after = losses if new.table is answers.table else self._losses(new.table)
            rise = after(new.at, targets.take(moved, axis=0)) - before.take(moved)
            return moved, rise * weights.take(moved)

        return cost

    def _losses(self, table: Floats) -> Losses:
        """Whatever runs over all classes is done once for a leaf, not for each of its rows."""
        if isinstance(self.metric, BrierSkill):
            squares = np.einsum("ik,ik->i", table, table)

            def brier(at: Indices, targets: Floats) -> Floats:
                right = table.take(at[:, None] * table.shape[1] + targets.astype(np.intp))
                right = np.einsum("ik,ik->i", right, targets >= 0)  # -1 is an unknown class
                return (squares.take(at) - 2 * right) * self.scale

            return brier
        decisions = self.task.choose(table)
        return lambda at, targets: np.einsum(
            "ik,k->i", self.task.loss(decisions.take(at, axis=0), targets), self.scale
        )

    def _cost_by_influence(self, scores: Floats, targets: Floats, weights: Floats) -> Cost | None:
        """Where rows have no losses, each is charged by its influence on the metric."""
        measure = self.metric.measure(targets, weights)
        value, influences = measure(scores)

        def cost(moved: Indices, new: Answers) -> tuple[slice, Floats]:
            shuffled = scores.copy()
            shuffled[moved] = new.scores
            new_value, new_influences = measure(shuffled)
            return slice(None), (value - new_value) * weights + influences - new_influences

        return None if np.isnan(value) else cost
