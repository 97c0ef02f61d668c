"""Predictions for rows that a model had not seen, and their score beside a baseline's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..analysis.folds import find_units
from ..data.arrays import Floats
from ..tables.dataset import Dataset
from .predictor import Predictor

LEAST_ROWS = 10  # for a standard error to go by


def best_guess(model: Predictor, data: Dataset) -> Floats:
    """The scores that the baseline gives every row, once it has learnt from these."""
    return model.task.metric.guess(model.encode(data.y), data.row_weights)


@dataclass(frozen=True)
class HeldOut:
    """`scores` and `targets` are as the model's task has them. `guess` is from `best_guess`."""

    model: Predictor
    data: Dataset
    scores: Floats
    guess: Floats

    @classmethod
    def of(cls, model: Predictor, data: Dataset, scores: Floats, guess: Floats) -> Self:
        """Rows without a prediction or a weight are left out."""
        scores = scores.reshape(len(scores), -1)
        known = ~np.isnan(scores[:, 0]) & (data.row_weights > 0)
        if known.all():
            return cls(model, data, scores, guess)
        return cls(model, data.take(np.flatnonzero(known)), scores[known], guess)

    @classmethod
    def predicted(cls, model: Predictor, data: Dataset, guess: Floats) -> Self:
        return cls.of(model, data, model.scores(model.read(data.X)), guess)

    @cached_property
    def targets(self) -> Floats:
        return self.model.encode(self.data.y)

    @cached_property
    def score(self) -> float:
        return self.model.task.metric.value(self.scores, self.targets, self.data.row_weights)

    @cached_property
    def baseline_score(self) -> float:
        return self.model.task.metric.baseline(self.guess, self.targets, self.data.row_weights)

    @cached_property
    def std_error(self) -> float:
        task, data = self.model.task, self.data
        units = find_units(data.X, task, self.targets, data.groups)  # a copy is no more evidence
        return task.metric.standard_error(self.scores, self.targets, data.row_weights, units)

    def is_far_below(self, score: float) -> bool:
        """Whether the gap matters, and is three standard errors wide."""
        if len(self.targets) < LEAST_ROWS or self.is_constant:
            return False
        gap = score - self.score
        return gap > self.model.task.metric.large_gap and gap > 3 * self.std_error

    def mean(self, values: ArrayLike) -> float:
        return float(np.average(np.asarray(values), weights=self.data.row_weights))

    # For classes and quantities only

    @property
    def is_constant(self) -> bool:
        """Whether a quantity is the same in every row, so that R² says nothing."""
        return not (self.model.classes or np.ptp(self.targets))

    @property
    def truth(self) -> Floats:
        """Values, or class codes."""
        return self.targets[:, 0]

    @property
    def chance_of_truth(self) -> Floats:
        """The probability that each row's own class was given."""
        own = self.scores[np.arange(len(self.scores)), self.truth.astype(np.intp)]
        return np.where(self.truth < 0, 0, own)

    @cached_property
    def errors(self) -> Floats:
        """How far off each prediction is. For classes, 1 if it is wrong and else 0."""
        return self._errors(self.scores)

    @cached_property
    def baseline_errors(self) -> Floats:
        return self._errors(self.guess)

    def _errors(self, scores: Floats) -> Floats:
        task = self.model.task
        return np.sqrt(task.loss(task.choose(scores), self.targets)[:, 0])
