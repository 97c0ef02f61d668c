"""Predictions for rows that a model had not seen, and their score beside a baseline's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..data.arrays import Floats
from ..tables.dataset import Dataset
from .predictor import Predictor

FAR = {"accuracy": 0.05, "r2": 0.1}
LEAST_ROWS = 10  # for a standard error to go by


def baseline(data: Dataset) -> tuple[float, Any]:
    """The score of always giving one answer, and that answer: the commonest class, or the mean."""
    if not data.classify:
        plain = data.weights is None
        return 0.0, data.y.mean() if plain else float(np.average(data.y, weights=data.row_weights))
    labels = data.y.unique().sort()
    totals = np.bincount(class_codes(data.y, labels.to_list()), data.row_weights)
    return float(totals.max() / totals.sum()), labels[int(totals.argmax())]


def class_codes(y: pl.Series, classes: list[Any]) -> NDArray[np.int64]:
    """Each label's place among the classes, or -1."""
    names = pl.Series(classes).cast(pl.String)
    places = pl.int_range(len(classes), eager=True)
    return y.cast(pl.String).replace_strict(names, places, default=-1).to_numpy()


@dataclass(frozen=True)
class HeldOut:
    """`prediction` holds values, or the probabilities of `classes`. `guess` is the baseline's one
    answer, which it learnt from the same rows as the model."""

    data: Dataset
    prediction: Floats
    classes: list[Any]
    guess: Any

    @classmethod
    def of(cls, data: Dataset, prediction: Floats, classes: list[Any], guess: Any) -> "HeldOut":
        """Rows without a prediction or a weight are left out."""
        known = ~np.isnan(prediction.reshape(len(prediction), -1)[:, 0]) & (data.row_weights > 0)
        if not known.all():
            data, prediction = data.take(np.flatnonzero(known)), prediction[known]
        return cls(data, prediction, classes, guess)

    @classmethod
    def by(cls, model: Predictor, data: Dataset, guess: Any) -> "HeldOut":
        return cls.of(data, model.predict(model.read(data.X)), model.classes, guess)

    @cached_property
    def truth(self) -> NDArray[Any]:
        """Values, or class codes: -1 for a class that the model does not know."""
        y = self.data.y
        return class_codes(y, self.classes) if self.classes else y.cast(pl.Float64).to_numpy()

    @cached_property
    def errors(self) -> Floats:
        """How far off each prediction is. For classes, 1 if it is wrong and else 0."""
        if self.classes:
            return np.asarray(self.prediction.argmax(axis=1) != self.truth, float)
        return np.abs(self.prediction - self.truth)

    @cached_property
    def guess_errors(self) -> Floats:
        if self.classes:
            return np.asarray(class_codes(self.data.y, [self.guess]) < 0, float)
        return np.abs(self.guess - self.truth)

    @property
    def score(self) -> float:
        """Accuracy or R²."""
        return self._score(self.errors)

    @property
    def baseline_score(self) -> float:
        return self._score(self.guess_errors)

    @property
    def margin(self) -> float:
        """Twice the standard error of the score."""
        losses = self.errors**2
        if not self.classes:  # the denominator of R² varies with the rows too
            losses = losses - (1 - self.score) * (self.truth - self.mean(self.truth)) ** 2
        shares = self.data.row_weights / self.data.row_weights.sum()
        parts = shares * (losses - self.mean(losses))
        if self.data.groups is not None:  # a group's rows err together
            parts = np.bincount(self.data.groups.to_numpy(), parts)
        return float(2 * np.sqrt((parts**2).sum()) / (self._scale or 1))

    def is_far_below(self, score: float) -> bool:
        """Whether the gap matters, and is three standard errors wide."""
        if len(self.truth) < LEAST_ROWS or not self._scale:
            return False
        return score - self.score > max(FAR[self.data.metric], 1.5 * self.margin)

    def mean(self, values: NDArray[Any]) -> float:
        return float(np.average(values, weights=self.data.row_weights))

    @cached_property
    def _scale(self) -> float:
        if self.classes:
            return 1.0
        return self.mean((self.truth - self.mean(self.truth)) ** 2) if np.ptp(self.truth) else 0.0

    def _score(self, errors: Floats) -> float:
        # Where the truth does not vary, R² is 1 or 0, as in scikit-learn.
        return 1 - self.mean(errors**2) / self._scale if self._scale else float(not errors.any())
