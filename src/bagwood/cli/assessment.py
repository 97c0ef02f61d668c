"""How good a fitted model is: out of bag where it can be, and by cross-validation otherwise."""

import warnings
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import bagwood

from ..estimators.auto import AutoForest
from ..progress import progress_bar
from ..tables.dataset import Dataset
from .folds import shuffled_folds
from .held_out import HeldOut, baseline
from .model_spec import leaves_rows_out, trial_copy
from .predictor import Predictor

FOLDS = 5
SLOW_FROM_ROWS = 20_000
# With more rows than this, a few trees are enough to measure importance and diversity by.
LARGE_ROWS, FIRST_TREES = 100_000, 16
# Shuffling a column costs a prediction for each fold, so wide tables get just their best tried.
MAX_SHUFFLED = 50
SHUFFLED_ROWS, SHUFFLES = 2_000, 3

Trial = tuple[Predictor, Dataset]
"""A second model that is at hand, and rows that it has not seen."""


@dataclass(frozen=True)
class Importance:
    """How far the score falls when a column is shuffled."""

    name: str
    mean: float
    std_error: float


@dataclass(frozen=True)
class Assessment:
    """Results on held-out rows: from members, or models, that were fitted without them.

    `prediction` holds class probabilities or values, NaN for a row that was never held out.
    `curve` is the score after each member and `diversity` that of `OutOfBag`, where wanted.
    """

    out_of_bag: bool
    score: float
    prediction: NDArray[np.float64]
    importance: list[Importance]
    curve: NDArray[np.float64] | None = None
    diversity: Any = None


def assess(model: Any, data: Dataset, in_full: bool, trial: Trial | None) -> Assessment:
    """Score a model that was fitted on `data`. `in_full` adds what only the report shows."""
    if isinstance(model, AutoForest):
        return _assess_blend(model, data, trial)
    if not leaves_rows_out(model):
        return _cross_validate(model, data, in_full)
    with progress_bar("Judging", 3, len(data.y) > SLOW_FROM_ROWS) as update:
        oob = _out_of_bag(model, data)
        score = float(oob.score())
        update(1)
        first = _of_first_trees(model, data)
        found = (first or oob).importance()
        update(2)
        curve = oob.curve() if in_full else None
        diversity = _diversity(oob, first, data) if in_full and len(model) > 1 else None
        update(3)
    importance = _ranked(found.names, found.mean, found.std_error)
    return Assessment(True, score, oob.prediction, importance, curve, diversity)


def _assess_blend(model: Any, data: Dataset, trial: Trial | None) -> Assessment:
    """AutoForest has its own out-of-bag predictions. Shuffling columns needs rows that a whole
    model has not seen, so unless there is a second one, it is fitted on a part of a sample."""
    prediction = model.oob_decision_function_ if data.classify else model.oob_prediction_
    if trial:
        return Assessment(True, model.oob_score_, prediction, shuffled_importance(*trial))
    sample = data.take(np.flatnonzero(data.row_weights)).sample(SLOW_FROM_ROWS)
    fitting, held_out = map(sample.take, shuffled_folds(sample, None, 1, FOLDS)[0])
    with progress_bar("Judging", 2, len(data.y) > SHUFFLED_ROWS) as update:
        twin = trial_copy(model).fit(fitting.to_fit, fitting.y, **fitting.fit_arguments(model))
        update(1)
        importance = shuffled_importance(Predictor.of(twin), held_out)
        update(2)
    return Assessment(True, model.oob_score_, prediction, importance)


def _out_of_bag(model: Any, data: Dataset) -> Any:
    return bagwood.OutOfBag(model, data.X, data.y, data.fit_arguments(model).get("sample_weight"))


def _of_first_trees(model: Any, data: Dataset) -> Any:
    """None unless the table is large, where shuffling for every tree takes as long as the fit."""
    if len(data.y) <= LARGE_ROWS or len(model) <= FIRST_TREES:
        return None
    first = copy(model)
    first.estimators_ = model.estimators_[:FIRST_TREES]
    return _out_of_bag(first, data)


def _diversity(oob: Any, first: Any, data: Dataset) -> Any:
    if first is None:
        return oob.diversity()
    with warnings.catch_warnings(action="ignore"):  # of rows that none of these trees left out
        diversity = first.diversity()
    error = 1 - oob.score()
    if not data.classify:
        error *= np.cov(data.y.to_numpy(), aweights=data.row_weights, ddof=0)
    return replace(diversity, ensemble_error=float(error))


def _cross_validate(model: Any, data: Dataset, in_full: bool) -> Assessment:
    y = data.y.to_numpy()
    weighed = np.flatnonzero(data.row_weights)
    folds = shuffled_folds(data.take(weighed), None, 1, FOLDS)
    n_folds = len(folds)
    names = data.X.columns
    if hasattr(model, "feature_importances_"):
        use = model.feature_importances_
        names = [names[at] for at in np.argsort(-use)[:MAX_SHUFFLED] if use[at] > 0]

    prediction = np.zeros((len(y), len(model.classes_)) if data.classify else len(y))
    scores, falls, curves = [], [], []
    with progress_bar("Cross-validating", n_folds, True) as update:
        for fitting, held_out in ((weighed[a], weighed[b]) for a, b in folds):
            part, member = data.take(fitting), trial_copy(model)
            member.fit(part.to_fit, part.y, **part.fit_arguments(member))
            X, truth, weights = data.X[held_out], y[held_out], data.row_weights[held_out]
            if data.classify:
                seen = np.searchsorted(model.classes_, member.classes_)
                prediction[np.ix_(held_out, seen)] = member.predict_proba(X)
            else:
                prediction[held_out] = member.predict(X)
            scores.append(member.score(X, truth, weights))
            shuffled = (X.with_columns(X[name].shuffle(0)) for name in names)
            falls.append([scores[-1] - member.score(frame, truth, weights) for frame in shuffled])
            if in_full and hasattr(member, "staged_score"):
                stages = list(member.staged_score(X, truth, weights))
                # Boosting that stops early keeps its last score from then on.
                curves.append(np.pad(stages, (0, model.n_estimators - len(stages)), "edge"))
            update(len(scores))
    errors = np.std(falls, axis=0, ddof=1) / np.sqrt(n_folds)
    importance = _ranked(names, np.mean(falls, axis=0), errors)
    curve = np.mean(curves, axis=0) if curves else None
    return Assessment(False, float(np.mean(scores)), prediction, importance, curve)


def shuffled_importance(model: Predictor, data: Dataset) -> list[Importance]:
    """On a sample of rows that the model has not seen."""
    data, use = data.sample(SHUFFLED_ROWS), model.fitted.importances
    names = [model.columns[at] for at in np.argsort(-use)[:MAX_SHUFFLED]]
    guess = baseline(data)[1]

    def score(*shuffled: Any) -> float:
        return HeldOut.by(model, replace(data, X=data.X.with_columns(shuffled)), guess).score

    after = [[score(data.X[name].shuffle(seed)) for name in names] for seed in range(SHUFFLES)]
    falls = score() - np.array(after)
    return _ranked(names, falls.mean(axis=0), falls.std(axis=0, ddof=1) / np.sqrt(SHUFFLES))


def _ranked(names: Any, means: Any, errors: Any) -> list[Importance]:
    order = np.argsort(-np.asarray(means), kind="stable")
    return [Importance(str(names[at]), float(means[at]), float(errors[at])) for at in order]
