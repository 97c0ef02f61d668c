"""The assessment of a survival forest: Harrell's C, and what happened to each quarter by risk."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..data.arrays import Floats
from ..engine.curves import Curves
from ..tables.dataset import Dataset
from ..tables.messages import Note, option
from ..tasks.survival import kaplan_meier
from .assessment import SupervisedAssessment
from .held_out import best_guess
from .predictor import Facts, Predictor
from .survival_curves import curve_times, median_times, predict_curves
from .validation import Fit, Validation, leaves_rows_out, validate

GROUPS = ("Lowest", "Low", "High", "Highest")
MOST_CURVES = 2000  # that are averaged for a chart
SUSPICIOUS_C = 0.9

Steps = tuple[Floats, Floats]  # times, and the share of the rows with no event by each


@dataclass
class SurvivalAssessment(SupervisedAssessment):
    template = "survival"

    def __post_init__(self) -> None:
        if np.isnan(self.score):
            raise ValueError(
                f"No row of {self.data.name} is known to outlive another's event, so there is no "
                "score."
            )

    @classmethod
    def of_training_rows(cls, model: Predictor, data: Dataset, fit: Fit, note: Note) -> Self:
        if not leaves_rows_out(model.estimator):
            raise ValueError("A survival forest is scored out of bag, so it needs bootstrap=True.")
        found = cls(model, data, trained=True, validation=validate(model, data))
        if found.score > SUSPICIOUS_C:
            found.warnings.append(
                f"A C of {found.score:.3f} is rare. If {found.validation.importance.names[0]!r} is "
                "not known at the start, when the model is to predict, leave it out with "
                f"{option('drop')}."
            )
        return found

    @classmethod
    def of_new_rows(cls, model: Predictor, data: Dataset, note: Note) -> Self:
        validation = Validation(model, data, best_guess(model, data))
        found = cls(model, data, trained=False, validation=validation)
        found.compare_with_training()
        return found

    def findings(self) -> Facts:
        groups = []
        for name, group in self.groups.items():
            median = float(median_times(*self.observed[name]))
            sizes = {"name": name, "rows": len(group.y), "events": self._count_events(group)}
            groups.append(sizes | {"median_time": None if np.isnan(median) else median})
        return super().findings() | {
            "std_error": self.validation.held_out.std_error,
            "events": self._count_events(self.data),
            "risk_groups": groups,
        }

    @cached_property
    def groups(self) -> dict[str, Dataset]:
        """Quarters of the rows, by their risks. Equal risks stay together."""
        held_out = self.validation.held_out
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
