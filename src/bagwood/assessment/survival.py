"""The assessment of a survival forest: Harrell's C, and what happened to each quarter by risk."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..data.arrays import Floats
from ..engine.curves import Curves
from ..tables.dataset import Dataset
from ..tasks.survival import kaplan_meier
from .assessment import Request, SupervisedAssessment
from .future import try_on_later_rows, try_on_new_groups
from .held_out import best_guess
from .pitfalls import advise_dropping, worse_scores
from .predictor import Facts, Predictor
from .survival_curves import curve_times, median_times, predict_curves
from .validation import Validation, validate

GROUPS = ("Lowest", "Low", "High", "Highest")
MOST_CURVES = 2000  # that are averaged for a chart
SUSPICIOUS_C = 0.9

Steps = tuple[Floats, Floats]  # times, and the share of the rows with no event by each


@dataclass
class SurvivalAssessment(SupervisedAssessment):
    template = "survival"

    def __post_init__(self) -> None:
        if np.isnan(self.validation.score):
            raise ValueError(
                f"No row of {self.data.name} is known to outlive another's event, so there is no "
                "score."
            )

    @classmethod
    def of_training_rows(cls, model: Predictor, data: Dataset, request: Request) -> Self:
        future = try_on_later_rows(model, data, request)
        found = cls(model, data, True, validate(model, data), future, request=request)
        if request.groups is not None:
            found.subjects = try_on_new_groups(model, data, request.groups, request.fit)
        found.warnings += worse_scores(found)
        if found.validation.score > SUSPICIOUS_C:
            score, name = found.validation.score, found.validation.importance.names[0]
            found.warnings.append(
                f"A C of {score:.3f} is rare. If {name!r} is not known at the start, when the "
                f"model is to predict, {advise_dropping(name)}."
            )
        return found

    @classmethod
    def of_new_rows(cls, model: Predictor, data: Dataset, request: Request) -> Self:
        validation = Validation(model, data, best_guess(model, data))
        found = cls(model, data, trained=False, validation=validation, request=request)
        found.compare_with_training()
        return found

    def findings(self) -> Facts:
        groups = []
        for name, group in self.groups.items():
            median = float(median_times(*self.observed[name]))
            sizes = {"name": name, "rows": len(group.y), "events": self._count_events(group)}
            groups.append(sizes | {"median_time": None if np.isnan(median) else median})
        return super().findings() | {
            "std_error": self.headline.std_error,
            "events": self._count_events(self.data),
            "risk_groups": groups,
        }

    @cached_property
    def groups(self) -> dict[str, Dataset]:
        """Quarters of the rows behind the score, by their risks. Equal risks stay together."""
        held_out = self.headline.held_out
        risks = held_out.scores[:, 0]
        quarters = np.quantile(risks, [0.25, 0.5, 0.75]).searchsorted(risks)
        rows = {GROUPS[k]: np.flatnonzero(quarters == k) for k in np.unique(quarters)}
        return {name: held_out.data.take(own) for name, own in rows.items()}

    @cached_property
    def observed(self) -> dict[str, Steps]:
        groups = self.groups.items()
        return {name: kaplan_meier(self.model.encode(x.y), x.row_weights) for name, x in groups}

    @cached_property
    def predicted(self) -> dict[str, Steps]:
        """Each group's mean curve. There are none for training rows, whose curves would flatter."""
        if self.trained or not self.model.fitted.trees.find(Curves):
            return {}
        times, means = curve_times(self.model), {}
        for name, group in self.groups.items():
            sample = group.sample(MOST_CURVES)
            curves = predict_curves(self.model, self.model.read(sample.X), times)
            means[name] = (times, np.average(curves, axis=0, weights=sample.row_weights))
        return means

    def _count_events(self, data: Dataset) -> int:
        return int(self.model.task.decode(self.model.encode(data.y))["event"].sum())
