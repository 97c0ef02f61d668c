"""Metrics of predictions that are already made, such as out-of-bag ones."""

import inspect
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from ..data.arrays import Floats
from ..tasks import Classification, MeanLoss, Task

_Scorer: Any = type(get_scorer("r2"))  # what `make_scorer` returns
_NEED_EVERY_CLASS = ("neg_log_loss", "d2_log_loss_score")


def score(
    scoring: Any, task: Task, targets: Floats, scores: Floats, weights: Floats | None
) -> float:
    """Score the rows that have a prediction and a weight; NaN if there are none.

    `scoring` is None or True for the task's own metric, a scorer or its name, or a function
    metric(y_true, y_pred).
    """
    scored = ~np.isnan(scores[:, 0])
    if weights is not None:
        scored &= weights > 0
    if not scored.all():
        targets, scores = targets[scored], scores[scored]
        weights = None if weights is None else weights[scored]
    if len(targets) == 0:
        return np.nan
    metric = task.proper_metric if scoring == task.proper_metric.name else task.metric
    if scoring in (None, True, metric.name):
        enough = len(targets) >= metric.least_rows
        return metric.value(scores, targets, weights) if enough else np.nan
    if scoring == "roc_auc" and task.class_counts == (2,) and np.ptp(targets) > 0:
        return _auc(scores[:, 1], targets[:, 0] == 1, weights)
    if scoring == "neg_brier_score" and isinstance(task, Classification) and task.count == 1:
        return -_brier(task, scores, targets, weights)
    if isinstance(scoring, str | _Scorer):
        return _by_scorer(scoring, task, targets, scores, weights)
    takes_weights = weights is not None and "sample_weight" in inspect.signature(scoring).parameters
    extra = {"sample_weight": weights} if takes_weights else {}
    return float(scoring(task.decode(targets), task.decide(scores), **extra))


def _auc(risks: Floats, happened: NDArray[np.bool_], weights: Floats | None) -> float:
    """As scikit-learn's, but quick enough to follow a forest tree by tree."""
    events = np.flatnonzero(happened)
    others = np.flatnonzero(~happened)
    if weights is None:
        ranked, weight_below = np.sort(risks[others]), np.arange(len(others) + 1.0)
    else:
        others = others[np.argsort(risks[others])]
        ranked, weight_below = risks[others], np.append(0, weights[others].cumsum())
    events = events[np.argsort(risks[events])]  # searches in order stay in the cache
    below = weight_below[ranked.searchsorted(risks[events], "left")]
    with_ties = weight_below[ranked.searchsorted(risks[events], "right")]
    beaten = np.average(below + with_ties, weights=None if weights is None else weights[events])
    return float(beaten / 2 / weight_below[-1])


def _brier(task: Classification, shares: Floats, targets: Floats, weights: Floats | None) -> float:
    """As scikit-learn's, which in 1.6 takes only two classes. For two, it counts one's errors."""
    errors = task.proper_metric.errors(shares, targets)
    return float(np.average(errors, weights=weights)) / (2 if task.width == 2 else 1)


def _by_scorer(
    scoring: Any, task: Task, targets: Floats, scores: Floats, weights: Floats | None
) -> float:
    if not isinstance(task.metric, MeanLoss):  # which is all that scikit-learn's scorers know
        raise ValueError(
            f"{scoring!r} cannot score a {task.name} forest. Pass a metric(y_true, y_pred)."
        )
    if scoring in _NEED_EVERY_CLASS and task.count == 1:
        targets, scores, weights = _with_every_class(task, targets, scores, weights)
    answers = _Votes(task) if task.classifies else _Values(task)
    extra = {} if weights is None else {"sample_weight": weights}
    return float(get_scorer(scoring)(answers, scores, task.decode(targets), **extra))


def check_oob_score(scoring: Any) -> None:
    if isinstance(scoring, str) and scoring not in get_scorer_names():
        raise ValueError(f"oob_score={scoring!r} is not among sklearn.metrics.get_scorer_names().")


def _with_every_class(
    task: Task, targets: Floats, scores: Floats, weights: Floats | None
) -> tuple[Floats, Floats, Floats | None]:
    """Add a row of weight zero for each class that no scored row has."""
    absent = np.setdiff1d(np.arange(sum(task.class_counts)), targets)
    if len(absent) == 0:
        return targets, scores, weights
    weights = np.ones(len(targets)) if weights is None else weights
    return (
        np.vstack([targets, absent[:, None]]),
        np.vstack([scores, scores[[0] * len(absent)]]),
        np.pad(weights, (0, len(absent))),
    )


class _Answers(BaseEstimator):
    """Scorers want an estimator. This one is handed its own scores in place of X."""

    def __init__(self, task: Task) -> None:
        self.task = task

    def predict(self, scores: Floats) -> Any:
        return self.task.decide(scores)


class _Values(RegressorMixin, _Answers):
    pass


class _Votes(ClassifierMixin, _Answers):
    task: Classification

    @property
    def classes_(self) -> Any:
        return self.task.labels

    def predict_proba(self, scores: Floats) -> Any:
        return self.task.probabilities(scores)
