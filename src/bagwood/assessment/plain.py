"""The assessment of a classifier or a regressor."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..data.arrays import Floats
from ..model.parts import Calibration
from ..tables.dataset import Dataset
from . import pitfalls
from .assessment import Request, SupervisedAssessment
from .future import calibrate, try_on_later_rows
from .held_out import best_guess
from .predictor import Facts, Predictor
from .thresholds import Reliability, check_miss_cost, costs
from .validation import Validation, validate

COVERAGE = 0.9


@dataclass
class PlainAssessment(SupervisedAssessment):
    template = "plain"

    @classmethod
    def of_training_rows(cls, model: Predictor, data: Dataset, request: Request) -> Self:
        future = try_on_later_rows(model, data, request)
        validation = validate(model, data, second=future)
        found = cls(model, data, True, validation, future, request=request)
        found.subjects = pitfalls.try_on_new_subjects(found)
        if request.miss_cost is not None:
            found._follow(found.best_threshold(request.miss_cost))
        if found.headline is not validation and model.is_calibrated:
            found.calibration = calibrate(validation, found.headline)
        if not future and (hint := pitfalls.unused_date(validation)):
            request.note(hint)
        found.warnings += pitfalls.worse_scores(found)
        if bias := pitfalls.find_later_bias(found):
            found.warnings.append(bias)
        if flattery := pitfalls.find_flattery(found):
            found.warnings += flattery
            found.is_flattered = True
        return found

    @classmethod
    def of_new_rows(cls, model: Predictor, data: Dataset, request: Request) -> Self:
        validation = Validation(model, data, _training_guess(model, data))
        found = cls(model, data, trained=False, validation=validation, request=request)
        if validation.held_out.is_constant:
            request.note(
                "The target is the same in every row, so R² says nothing. Go by the mean error."
            )
        found.compare_with_training()
        if bias := pitfalls.find_bias(validation.held_out, "On these rows"):
            found.warnings.append(bias)
        return found

    @cached_property
    def reliability(self) -> Reliability:
        return Reliability.of(self.deciding.held_out)

    @property
    def deciding(self) -> Validation:
        """What thresholds are chosen and costed by: the model's own rows, unless they flatter. A
        second model's probabilities may lie on another level."""
        is_worse = self.trained and self.is_worse(self.headline)
        is_whole = self.headline.model.classes == self.model.classes
        return self.headline if is_worse and is_whole else self.validation

    def best_threshold(self, miss_cost: float) -> float:
        """The second class's probability from which to act. A miss is of the positive class."""
        check_miss_cost(miss_cost, len(self.model.classes))
        return self.reliability.threshold(miss_cost)

    def _follow(self, threshold: float) -> None:
        self.model = self.model.with_threshold(threshold)
        for validation in self.validations.values():
            validation.follow(threshold)
        del self.lead  # which may change with the scores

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
        facts: Facts = {"baseline_answer": self.validation.baseline_answer}
        if (miss_cost := self.request.miss_cost) is not None:
            best = self.model.fitted.threshold if self.trained else self.best_threshold(miss_cost)
            assert best is not None
            key = self.validation.key if self.deciding is self.validation else self.lead
            facts["decision"] = costs(self.deciding.held_out, best, miss_cost) | {"key": key}
        if not self.trained:
            held_out = self.validation.held_out
            facts["mean_absolute_error"] = (
                None if self.model.classes else held_out.mean(held_out.errors)
            )
            return facts | super().findings() | {"interval_coverage": self.coverage}
        if self.model.classes:
            facts["class_shares"] = self.validation.guess[0].tolist()
            facts["positive"] = self.model.positive  # so that new rows are judged by the same class
        return facts | super().findings()


def _training_guess(model: Predictor, data: Dataset) -> Floats:
    """What the baseline learnt in training. With no record of that, it learns from these rows."""
    training = model.training
    if "class_shares" in training:
        return np.array([training["class_shares"]], float)
    if (answer := training.get("baseline_answer")) is None:
        return best_guess(model, data)
    if model.classes:
        return np.array([[label == answer for label in model.classes]], float)
    return np.array([[answer]], float)
