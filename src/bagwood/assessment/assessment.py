"""What was found out about a model from one table. Each kind of model has a subclass."""

import logging
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self, cast

import numpy as np
import polars as pl

from ..model.parts import Calibration
from ..tables.dataset import Dataset
from ..tables.messages import Note
from ..tasks import Metric
from .predictor import Facts, Predictor
from .validation import Fit, Validation, fit_here


@dataclass(frozen=True)
class Request:
    """What the user asked for, beyond a model and a table."""

    metric: str | None = None
    miss_cost: float | None = None  # in false alarms
    groups: pl.Series | None = None  # to hold out whole, though the fit did not
    note: Note = logging.getLogger("bagwood").info
    fit: Fit = fit_here  # for any further model that is needed
    verbose: bool = False  # whether slow steps show a progress bar


@dataclass
class Assessment(ABC):
    template: ClassVar[str]  # of its report
    private_facts: ClassVar[tuple[str, ...]] = ()  # they quote rows, so no model file holds them

    model: Predictor
    data: Dataset
    trained: bool  # whether the model was fitted on these rows
    request: Request = field(default_factory=Request, kw_only=True)
    warnings: list[str] = field(default_factory=list, init=False)
    is_flattered: bool = field(default=False, init=False)  # by a leak, or by groups not held out
    test: "Assessment | None" = field(default=None, init=False)  # of other rows
    calibration: Calibration | None = field(default=None, init=False)  # better than the model's

    @classmethod
    @abstractmethod
    def of_training_rows(cls, model: Predictor, data: Dataset, request: Request) -> Self: ...

    @classmethod
    @abstractmethod
    def of_new_rows(cls, model: Predictor, data: Dataset, request: Request) -> Self: ...

    @property
    @abstractmethod
    def score(self) -> float: ...

    @property
    @abstractmethod
    def baseline_score(self) -> float | None: ...

    @abstractmethod
    def findings(self) -> Facts:
        """The facts of this kind of model."""

    @property
    def n_rows(self) -> int:
        return len(self.data.y)

    def facts(self) -> Facts:
        data = self.data
        facts: Facts = {
            "target": data.labels.get("target"),
            "rows": self.n_rows,
            "unlabelled_rows": data.unlabelled,
        }
        if self.trained:
            roles = {"time": data.time, "group": data.groups, "weight": data.weights}
            facts |= {role: None if x is None else x.name for role, x in roles.items()}
            facts |= {"labels": data.labels, "left_out": data.left_out}
            facts["test_score"] = self.test.score if self.test else None
            facts["test_baseline_score"] = self.test.baseline_score if self.test else None
            facts["test_rows"] = self.test.n_rows if self.test else None
        else:
            facts |= {"score": self.score, "baseline_score": self.baseline_score}
        return facts | self.findings() | {"warnings": self.warnings}


@dataclass
class SupervisedAssessment(Assessment):
    """Of a model whose task has a `Metric`."""

    validation: Validation  # of the model itself
    future: Validation | None = None  # of a second model, on the latest rows
    subjects: Validation | None = None  # of a second model, on groups that it had not seen

    @property
    def metric(self) -> Metric:
        return self.model.metric

    @property
    def validations(self) -> dict[str, Validation]:
        """By the names of their scores among the facts."""
        others = {"future_score": self.future, "group_score": self.subjects}
        return {self.validation.key: self.validation} | {k: x for k, x in others.items() if x}

    @cached_property
    def lead(self) -> str:
        """The one to go by. That of a second model, if it was asked for or is clearly worse."""
        asked = {"future_score": self.data.time, "group_score": self.request.groups}
        scores = {
            key: other.score
            for key, other in self.validations.items()
            if key in asked
            and (asked[key] is not None or self.is_worse(other))
            and not math.isnan(other.score)
        }
        return min(scores, key=scores.__getitem__, default=self.validation.key)

    def is_worse(self, other: Validation) -> bool:
        return other.held_out.is_far_below(self.validation.score, self.validation.std_error)

    @property
    def headline(self) -> Validation:
        return self.validations[self.lead]

    @property
    def score(self) -> float:
        return self.headline.score

    @property
    def baseline_score(self) -> float:
        return self.headline.baseline_score

    @property
    def scores(self) -> dict[str, float]:
        return self.headline.scores

    def findings(self) -> Facts:
        """Programs read these, so their metric changes only on request. "headline" has the same
        scores by the metric that leads."""
        facts = self._scores_by(self.request.metric or self.model.task.metric.name)
        headline = {"key": self.lead, "std_error": self.headline.std_error}
        facts |= {"headline": self._scores_by(self.metric.name) | headline, "scores": self.scores}
        if not self.trained:
            return facts
        future, subjects = self.future, self.subjects
        facts |= {
            "future_column": cast(pl.Series, future.data.time).name if future else None,
            "future_rows": len(future.data.y) if future else None,
            "group_column": cast(pl.Series, subjects.data.groups).name if subjects else None,
            "group_rows": len(subjects.data.y) if subjects else None,
        }
        for trial in ("future", "group"):
            facts = dict.fromkeys((f"{trial}_score", f"{trial}_baseline_score")) | facts
        found = self.validation.importance
        columns = zip(found.names, found.mean, found.std_error, found.p_values, strict=True)
        facts["importance_metric"] = found.metric
        facts["importance"] = [
            {"name": name, "mean": float(mean), "std_error": float(error), "p_value": float(p)}
            for name, mean, error, p in columns
        ]
        return facts

    def _scores_by(self, scoring: str) -> Facts:
        facts: Facts = {"metric": scoring}
        validations = self.validations
        if self.trained:
            facts |= dict.fromkeys(("oob_score", "cv_score"))
        if isinstance(self.test, SupervisedAssessment):
            validations["test_score"] = self.test.validation
        for key, validation in validations.items():
            prefix = "" if validation is self.validation else key.removesuffix("score")
            facts[key] = validation.score_by(scoring)
            facts[f"{prefix}baseline_score"] = validation.baseline_by(scoring)
        return facts

    def compare_with_training(self) -> None:
        """Warn if new rows score far below what training led the user to expect."""
        training, name = self.model.training, self.metric.name
        expected = training.get("scores", {}).get(name)
        if expected is None and training.get("metric") == name:  # from before `scores` was saved
            keys = ["future_score"] if training.get("time") else ["oob_score", "cv_score"]
            expected = next((training[key] for key in keys if training.get(key) is not None), None)
        headline = training.get("headline", {})
        error = np.nan_to_num(headline["std_error"]) if headline.get("metric") == name else 0
        if expected is not None and self.validation.held_out.is_far_below(expected, error):
            self.warnings.append(
                f"{self.metric.heading} here is {self.score:.3f}, far below the {expected:.3f} in "
                "training, so these rows differ from those that were learnt from."
            )
