"""`assess` and `evaluate`: from Python's arguments to the code that the commands run."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..assessment import assessing
from ..assessment.assessment import Request
from ..assessment.predictor import Predictor
from ..assessment.training_rows import difference_from_training
from ..assessment.validation import bags_of
from ..model.parts import Blend
from ..tasks import Effect
from .arguments import dataset_of, read_groups, read_time
from .causal import EffectAssessment, assess_effects
from .result import Assessment


def assess(
    model: Any,
    X: Any,
    y: Any,
    *,
    time: str | None = None,
    groups: Any = None,
    sample_weight: Any = None,
    metric: str | None = None,
) -> Assessment | EffectAssessment:
    """Find out from its training rows how a fitted model will do in use, as `bagwood train` does.

    A model whose samples leave rows out is scored out of bag, and any other by cross-validation. A
    second model checks later rows if there is a date, and new subjects if an identifier holds some.
    The model itself is never changed.

    Parameters
    ----------
    model : estimator
        Any of bagwood's that has one target, fitted or loaded.
    X, y, sample_weight
        What was passed to its `fit`. Other data is refused. A frame may have further columns, such
        as dates and identifiers. Those in a pandas index count too.
    time : str, optional
        The column of X, of dates or numbers, that orders the rows. The score is then that on the
        latest fifth.
    groups : array-like of shape (n_rows,) or str, optional
        Or the name of a column of X. The score is then that on new groups.
    metric : str, optional
        The name of a scikit-learn scorer. By default R², Harrell's C or accuracy, or ``"roc_auc"``
        where one of two classes has under a fifth of the rows.

    Returns
    -------
    Assessment
        For a `CausalForest`, which keeps its treatment, an `EffectAssessment`.
    """
    predictor = _with_one_target(model, "assess")
    data = dataset_of(predictor, X, y, sample_weight)
    if difference := difference_from_training(predictor, data):
        raise ValueError(
            f"This is not the data that the model was fitted on: {difference}. assess needs the X, "
            "y and sample_weight that were passed to fit. For new rows, use evaluate."
        )
    if isinstance(predictor.task, Effect):
        return assess_effects(predictor, data, time, groups, metric)
    if time is not None:
        data = replace(data, time=read_time(data, time))
    request = Request(metric)
    if groups is not None:
        numbered = read_groups(data, groups)
        if _holds_out(predictor, numbered.to_numpy()):
            data = replace(data, groups=numbered)
        else:
            request = Request(metric, groups=numbered)
    return Assessment(assessing.assess(model, data, request))


def evaluate(
    model: Any, X: Any, y: Any, *, sample_weight: Any = None, metric: str | None = None
) -> Assessment:
    """Judge a fitted model by rows that it has not seen, as `bagwood evaluate` does.

    Parameters
    ----------
    model : estimator
        Any of bagwood's that has one target, fitted or loaded.
    X, y, sample_weight
        New rows, their truth and their weights.
    metric : str, optional
        As in `assess`.

    Returns
    -------
    Assessment
    """
    data = dataset_of(_with_one_target(model, "evaluate"), X, y, sample_weight)
    return Assessment(assessing.evaluate(model, data, Request(metric)))


def _with_one_target(model: Any, caller: str) -> Predictor:
    predictor = Predictor.of(model)
    if predictor.task.name not in ("classification", "regression", "survival", "causal"):
        raise ValueError(f"{caller} needs a model with a target, and {predictor.name} has none.")
    if (n_outputs := predictor.task.count) > 1:
        raise ValueError(
            f"{caller} judges a model of one output, and this one has {n_outputs} outputs. Fit a "
            "model for each, or use OutOfBag."
        )
    return predictor


def _holds_out(model: Predictor, groups: Any) -> bool:
    """Whether the model's own validation keeps each of these groups whole. Folds always can."""
    if (bags := bags_of(model)) is None:
        return not model.fitted.find(Blend)
    if bags.unit_of_row is None:
        return False
    first_rows = np.unique(groups, return_index=True)[1]
    return bool((bags.unit_of_row == bags.unit_of_row[first_rows][groups]).all())
