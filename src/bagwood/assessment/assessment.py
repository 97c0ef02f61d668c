"""What was found out about a model from one table. Each kind of model has a subclass."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, Self

from ..model.parts import Calibration
from ..tables.dataset import Dataset
from ..tables.messages import Note
from .predictor import Facts, Predictor
from .validation import Fit, Validation


@dataclass
class Assessment(ABC):
    template: ClassVar[str]  # of its report
    private_facts: ClassVar[tuple[str, ...]] = ()  # they quote rows, so no model file holds them

    model: Predictor
    data: Dataset
    trained: bool  # whether the model was fitted on these rows
    warnings: list[str] = field(default_factory=list, init=False)
    test: "Assessment | None" = field(default=None, init=False)  # of other rows
    calibration: Calibration | None = field(default=None, init=False)  # better than the model's

    @classmethod
    @abstractmethod
    def of_training_rows(cls, model: Predictor, data: Dataset, fit: Fit, note: Note) -> Self:
        """`fit` is for any further model that this takes."""

    @classmethod
    @abstractmethod
    def of_new_rows(cls, model: Predictor, data: Dataset, note: Note) -> Self: ...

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

    validation: Validation

    @property
    def score(self) -> float:
        return self.validation.score

    @property
    def baseline_score(self) -> float:
        return self.validation.baseline_score

    def findings(self) -> Facts:
        facts: Facts = {"metric": self.model.task.metric.name}
        if not self.trained:
            return facts
        found = self.validation.importance
        columns = zip(found.names, found.mean.tolist(), found.std_error.tolist(), strict=True)
        facts |= {"oob_score": None, "cv_score": None, self.validation.key: self.score}
        facts["baseline_score"] = self.baseline_score
        facts["importance"] = [{"name": x, "mean": y, "std_error": z} for x, y, z in columns]
        return facts

    def compare_with_training(self) -> None:
        """Warn if new rows score far below what training led the user to expect."""
        training = self.model.training
        for key in ["future_score"] if training.get("time") else ["oob_score", "cv_score"]:
            expected = training.get(key)
            if expected is not None and self.validation.held_out.is_far_below(expected):
                self.warnings.append(
                    f"{self.model.task.metric.heading} here is {self.score:.3f}, far below the "
                    f"{expected:.3f} in training, so these rows differ from those that were "
                    "learnt from."
                )
