"""The metrics that a model can be judged by, under the names of scikit-learn's scorers."""

import warnings
from dataclasses import dataclass
from typing import cast

import numpy as np

from ..data.arrays import Floats, Indices
from ..fitting.scoring import score
from ..tables.messages import option
from ..tasks import Classification, Metric, Task
from ..tasks.metric import Measure

RARE = 0.2  # With less of the rows in one of two classes, accuracy says little.
_BLOCKS = 20  # of a jackknife

POISSON, GAMMA = "neg_mean_poisson_deviance", "neg_mean_gamma_deviance"
_OF_VALUES = {
    "neg_mean_absolute_error": "negative mean absolute error",
    "neg_root_mean_squared_error": "negative root mean squared error",
    "neg_mean_squared_error": "negative mean squared error",
    "neg_median_absolute_error": "negative median absolute error",
    "neg_mean_absolute_percentage_error": "negative mean relative error",
    POISSON: "negative Poisson deviance",
    GAMMA: "negative gamma deviance",
}
_OF_CLASSES = {
    "balanced_accuracy": "balanced accuracy",
    "f1_macro": "mean F1 of the classes",
    "f1_weighted": "weighted F1",
    "matthews_corrcoef": "Matthews' correlation",
    "neg_log_loss": "negative log loss",
    "neg_brier_score": "negative Brier score",
}
_OF_ONE_CLASS = {
    "average_precision": "average precision",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
}
_OF_CHANCES = ("neg_log_loss", "neg_brier_score", "average_precision")
# Those that every assessment gives, where they suit the task.
USUAL = (
    *("r2", "neg_mean_absolute_error", "neg_root_mean_squared_error", "neg_mean_squared_error"),
    *("accuracy", "balanced_accuracy", "roc_auc", *_OF_ONE_CLASS, "f1_macro"),
    *("neg_log_loss", "neg_brier_score", "concordance"),
)


def metrics_of(task: Task, positive: int = 1) -> dict[str, Metric]:
    """All that suit a task. `positive` is the one of two classes that recall is of."""
    found = [task.metric, task.proper_metric]
    titles = _OF_VALUES if task.name == "regression" else {}
    if task.classifies:
        titles = _OF_CLASSES | _OF_ONE_CLASS if task.width <= 2 else _OF_CLASSES
        found += [RocAuc(task, "roc_auc")] * (task.width <= 2) + [RocAuc(task, "roc_auc_ovr")]
    found += [Scorer(task, name, title, positive) for name, title in titles.items()]
    return {metric.name: metric for metric in found}


def find_metric(name: str, task: Task, positive: int = 1) -> Metric:
    metrics = metrics_of(task, positive)
    if not isinstance(name, str) or name not in metrics:
        raise ValueError(
            f"{option('metric')} cannot be {name!r} for this target. Choose from "
            f"{', '.join(metrics)}."
        )
    return metrics[name]


@dataclass(frozen=True)
class _Borrowed(Metric):
    """Not the task's own, but with the same blind guess. Rows of unknown classes are left out."""

    task: Task

    def guess(self, targets: Floats, weights: Floats | None) -> Floats:
        return self.task.metric.guess(targets, weights)

    def _weights(self, targets: Floats, weights: Floats | None) -> Floats:
        weights = np.ones(len(targets)) if weights is None else weights
        return weights * (targets[:, 0] >= 0) if self.task.classifies else weights


@dataclass(frozen=True)
class RocAuc(_Borrowed):
    """Of several classes, the mean of each against the rest. The influences are DeLong's."""

    name: str
    title = "AUC"

    def measure(self, targets: Floats, weights: Floats | None) -> Measure:
        known, codes = self._weights(targets, weights), targets[:, 0]
        present = np.unique(codes[known > 0]).astype(np.intp)
        sought = present[-1:] if self.task.width == 2 else present

        def of(scores: Floats) -> tuple[float, Floats]:
            if len(present) < 2:
                return np.nan, np.zeros(len(codes))
            area, influences = 0.0, np.zeros(len(codes))
            for k in sought:
                own, own_influences = _area(scores[:, k], codes == k, known)
                area += own / len(sought)
                influences += own_influences / len(sought)
            return area, influences

        return of


def _area(risks: Floats, happened: Floats, weights: Floats) -> tuple[float, Floats]:
    ranks = np.unique(risks, return_inverse=True)[1]
    shares = weights / np.bincount(happened, weights)[happened.astype(np.intp)]
    others, events = (np.bincount(ranks, shares * (happened == side)) for side in (0, 1))
    others_below = others.cumsum() - others / 2
    events_above = 1 - events.cumsum() + events / 2
    area = float(events @ others_below) if len(events) > 1 else 0.5
    return area, shares * (np.where(happened, others_below[ranks], events_above[ranks]) - area)


@dataclass(frozen=True)
class Scorer(_Borrowed):
    """Computed by scikit-learn. Its error comes from a jackknife over blocks of rows."""

    name: str
    title: str
    positive: int

    @property
    def best(self) -> float:
        return 0 if self.name.startswith("neg_") else 1

    def value(self, scores: Floats, targets: Floats, weights: Floats | None) -> float:
        task, weights = self.task, self._weights(targets, weights)
        if task.classifies:
            if task.width < 2:
                return np.nan
            if self.name not in _OF_CHANCES:  # one row can stand for each cell of the confusions
                cells = (targets[:, 0] * task.width + task.choose(scores)[:, 0]).astype(np.intp)
                _, rows, places = np.unique(cells, return_index=True, return_inverse=True)
                scores, targets = scores[rows], targets[rows]
                weights = np.bincount(places, weights).astype(float)
            labels = np.arange(task.width)
            swaps = self.name in _OF_ONE_CLASS and self.positive == 0
            task = cast(Classification, task).renamed([labels[::-1] if swaps else labels])
        try:
            with warnings.catch_warnings(action="ignore"):  # of a class that is never predicted
                return score(self.name, task, targets, scores, weights)
        except ValueError as error:  # such as a deviance, where a forest predicts 0
            raise ValueError(f"{option('metric')} cannot be {self.name!r} here. {error}") from None

    def measure(self, targets: Floats, weights: Floats | None) -> Measure:
        def of(scores: Floats) -> tuple[float, Floats]:
            influences = np.zeros(len(targets))  # one row stands for each block
            by_block = self._influences(scores, targets, weights, np.arange(len(targets)))
            influences[: len(by_block)] = by_block
            return self.value(scores, targets, weights), influences

        return of

    def standard_error(
        self, scores: Floats, targets: Floats, weights: Floats | None, groups: Indices | None = None
    ) -> float:
        units = np.arange(len(targets)) if groups is None else groups
        return float(np.linalg.norm(self._influences(scores, targets, weights, units)))

    def _influences(
        self, scores: Floats, targets: Floats, weights: Floats | None, units: Indices
    ) -> Floats:
        blocks = np.random.default_rng(0).permutation(units.max() + 1)[units] % _BLOCKS
        weights = self._weights(targets, weights)
        without = [self.value(scores, targets, weights * (blocks != k)) for k in np.unique(blocks)]
        return (np.mean(without) - np.array(without)) * np.sqrt(1 - 1 / len(without))
