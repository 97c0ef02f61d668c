"""Predictions for rows that a model had not seen, and their score beside a baseline's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..analysis.folds import find_units
from ..data.arrays import Floats, Indices
from ..tables.dataset import Dataset
from ..tables.given import native
from ..tasks import Task
from .metrics import GAMMA, POISSON
from .predictor import Predictor

LEAST_ROWS = 10  # for a standard error to go by


def best_guess(model: Predictor, data: Dataset) -> Floats:
    """The scores that the baseline gives every row, once it has learnt from these."""
    return model.task.metric.guess(model.encode(data.y), data.row_weights)


def score_of_guess(model: Predictor, guess: Floats, targets: Floats, weights: Floats) -> float:
    """The baseline answers with the commonest class, whatever the model's threshold."""
    return model.with_threshold(None).metric.baseline(guess, targets, weights)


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
        return self.model.metric.value(self.scores, self.targets, self.data.row_weights)

    @cached_property
    def baseline_score(self) -> float:
        return score_of_guess(self.model, self.guess, self.targets, self.data.row_weights)

    @cached_property
    def units(self) -> Indices:
        """Rows share a number with their group and their copies, which are no more evidence."""
        return find_units(native(self.data.X), self.model.task, self.targets, self.data.groups)

    @cached_property
    def std_error(self) -> float:
        weights = self.data.row_weights
        return self.model.metric.standard_error(self.scores, self.targets, weights, self.units)

    def is_far_below(self, score: float, std_error: float = 0) -> bool:
        """Whether the gap to another score matters, and is three standard errors wide."""
        if len(self.targets) < LEAST_ROWS or self.is_constant:
            return False
        matters = self.model.metric.is_far_apart(score, self.score)
        return matters and bool(score - self.score > 3 * np.hypot(self.std_error, std_error))

    def mean(self, values: ArrayLike) -> float:
        return float(np.average(np.asarray(values), weights=self.data.row_weights))

    # For classes and quantities only

    @property
    def is_constant(self) -> bool:
        """Whether a quantity is the same in every row, so that R² says nothing."""
        return not (self.model.classes or np.ptp(self.targets))

    @property
    def deviances(self) -> list[str]:
        """The metrics that suit a model of counts or amounts, as far as these rows allow."""
        if not self.model.has_log_link or self.truth.min() < 0 or self.guess[0, 0] <= 0:
            return []
        return [POISSON, GAMMA] if self.truth.all() else [POISSON]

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
        return self._errors(self.model.task, self.scores)

    @cached_property
    def baseline_errors(self) -> Floats:
        return self._errors(self.model.fitted.task, self.guess)

    def _errors(self, task: Task, scores: Floats) -> Floats:
        return np.sqrt(task.loss(task.choose(scores), self.targets)[:, 0])
