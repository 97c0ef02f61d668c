"""Numbers. Targets and scores both hold one for each output."""

import sys
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats
from ..data.labels import as_numbers
from ..engine.oob_leaves import OobLeaves
from ..engine.quantiles import LeafTargets
from .metric import MeanLoss, Measure, mean_and_influences
from .task import Task


class R2(MeanLoss):
    """The mean over the outputs. As in scikit-learn, one that does not vary scores 1 or 0."""

    name = "r2"
    title = "R²"
    large_gap = 0.1
    least_rows = 2

    def measure(self, targets: Floats, weights: Floats | None) -> Measure:
        column = 1.0 if weights is None else weights[:, None]
        deviations = self._squared_deviations(targets, weights)
        total = (column * deviations).sum(axis=0)
        scale = self.loss_scale(targets, weights)

        def of(scores: Floats) -> tuple[float, Floats]:
            losses = (targets - scores) ** 2
            residual = (column * losses).sum(axis=0)
            unexplained = np.divide(residual, total, out=np.sign(residual), where=total > 0)
            # The denominator varies with the rows too.
            by_row = (unexplained * deviations - losses) @ scale
            return float(np.mean(1 - unexplained)), mean_and_influences(by_row, weights)[1]

        return of

    def guess(self, targets: Floats, weights: Floats | None) -> Floats:
        return np.average(targets, axis=0, weights=weights, keepdims=True)

    def loss_scale(self, targets: Floats, weights: Floats | None) -> Floats:
        variance = np.average(self._squared_deviations(targets, weights), axis=0, weights=weights)
        return 1 / np.where(variance > 0, variance, np.inf) / targets.shape[1]

    def _squared_deviations(self, targets: Floats, weights: Floats | None) -> Floats:
        """Zero where the targets are all equal, though their mean may be rounded."""
        return (targets - self.guess(targets, weights)) ** 2 * (np.ptp(targets, axis=0) > 0)


class Regression(Task):
    name = "regression"
    criteria = ("squared_error", "absolute_error", "poisson")
    metric = R2()
    score_range = (-sys.float_info.max, sys.float_info.max)
    leaf_data = (OobLeaves, LeafTargets)

    @classmethod
    def learn(cls, table: NDArray[Any]) -> tuple[Self, Floats]:
        return cls(table.shape[1]), as_numbers(table)

    def encode(self, table: NDArray[Any]) -> Floats:
        self._check_outputs(table)
        return as_numbers(table)

    def loss(self, decisions: Floats, targets: Floats) -> Floats:
        return (decisions - targets) ** 2
