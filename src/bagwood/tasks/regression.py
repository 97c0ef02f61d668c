"""Numbers. Targets and scores both hold one for each output."""

import sys
from typing import Any, Self

from numpy.typing import NDArray

from ..data.arrays import Floats
from ..data.labels import as_numbers
from .task import Task


class Regression(Task):
    name = "regression"
    criteria = ("squared_error", "absolute_error", "poisson")
    default_metric = "r2"
    score_range = (-sys.float_info.max, sys.float_info.max)

    @classmethod
    def learn(cls, table: NDArray[Any]) -> tuple[Self, Floats]:
        return cls(table.shape[1]), as_numbers(table)

    def encode(self, table: NDArray[Any]) -> Floats:
        self._check_outputs(table)
        return as_numbers(table)

    def metric(self, scores: Floats, targets: Floats, weights: Floats | None) -> float:
        from sklearn.metrics import r2_score  # predicting needs no scikit-learn

        return float(r2_score(targets, scores, sample_weight=weights))

    def loss(self, decisions: Floats, targets: Floats) -> Floats:
        return (decisions - targets) ** 2
