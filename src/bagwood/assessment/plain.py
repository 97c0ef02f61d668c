"""The assessment of a classifier or a regressor."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, cast

import numpy as np
import polars as pl

from ..data.arrays import Floats
from ..model.parts import Calibration
from ..tables.dataset import Dataset
from ..tables.messages import Note
from . import pitfalls
from .assessment import SupervisedAssessment
from .future import calibrate, try_on_later_rows
from .held_out import best_guess
from .predictor import Facts, Predictor
from .validation import Fit, Validation, validate

COVERAGE = 0.9


@dataclass
class PlainAssessment(SupervisedAssessment):
    template = "plain"

    future: Validation | None = None  # of a second model, on the latest rows

    @classmethod
    def of_training_rows(cls, model: Predictor, data: Dataset, fit: Fit, note: Note) -> Self:
        future = try_on_later_rows(model, data, fit, note)
        validation = validate(model, data, second=future)
        found = cls(model, data, trained=True, validation=validation, future=future)
        if future and data.time is not None and future.model.is_calibrated:
            found.calibration = calibrate(model, future.held_out)
        if not future and (hint := pitfalls.unused_date(validation)):
            note(hint)
        found.warnings += pitfalls.find_pitfalls(validation, future)
        return found

    @classmethod
    def of_new_rows(cls, model: Predictor, data: Dataset, note: Note) -> Self:
        validation = Validation(model, data, _training_guess(model, data))
        found = cls(model, data, trained=False, validation=validation)
        if validation.held_out.is_constant:
            note("The target is the same in every row, so R² says nothing. Go by the mean error.")
        found.compare_with_training()
        return found

    @property
    def headline(self) -> Validation:
        """The one to go by: that on the latest rows, if the rows were given a time."""
        return self.future if self.future and self.data.time is not None else self.validation

    @cached_property
    def coverage(self) -> float | None:
        """How often the intervals, or the sets of classes, hold the truth of new rows."""
        model, held_out = self.model, self.validation.held_out
        # A forest with no out-of-bag rows has a calibration, but nothing in it.
        if not (model.is_calibrated and len(model.fitted[Calibration].scores)):
            return None
        rows, truth = model.read(held_out.data.X), held_out.truth
        if model.classes:
            is_true_class = truth[:, None] == np.arange(len(model.classes))
            return held_out.mean((model.sets(rows, COVERAGE) & is_true_class).any(axis=1))
        lower, upper = model.intervals(rows, COVERAGE).T
        return held_out.mean((lower <= truth) & (truth <= upper))

    def findings(self) -> Facts:
        facts = super().findings() | {"baseline_answer": self.validation.baseline_answer}
        if not self.trained:
            held_out = self.validation.held_out
            error = None if self.model.classes else held_out.mean(held_out.errors)
            return facts | {"mean_absolute_error": error, "interval_coverage": self.coverage}
        future = self.future
        return facts | {
            "future_column": cast(pl.Series, future.data.time).name if future else None,
            "future_score": future.score if future else None,
            "future_baseline_score": future.baseline_score if future else None,
            "future_rows": len(future.data.y) if future else None,
        }


def _training_guess(model: Predictor, data: Dataset) -> Floats:
    """What the baseline learnt in training. With no record of that, it learns from these rows."""
    if (answer := model.training.get("baseline_answer")) is None:
        return best_guess(model, data)
    if model.classes:
        return np.array([[label == answer for label in model.classes]], float)
    return np.array([[answer]], float)
