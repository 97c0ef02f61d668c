"""The ways to get predictions for rows that a model has not seen, and its columns' importance."""

import warnings
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
import polars as pl
from sklearn.base import clone

from ..analysis.diversity import Diversity
from ..analysis.importance import Importance, held_out_importance
from ..analysis.out_of_bag import OutOfBag
from ..data.arrays import Floats, Indices
from ..engine.bags import Bags
from ..engine.trees import Trees
from ..estimators.base import Model, fitted_of
from ..model.parts import Blend, Draws
from ..progress import progress_bar
from ..tables.dataset import Dataset
from ..tables.given import native
from ..tasks import Metric
from .folds import random_folds
from .held_out import HeldOut, best_guess, score_of_guess
from .metrics import USUAL, metrics_of
from .predictor import Label, Predictor

FOLDS = 5
SLOW_FROM_ROWS = 20_000
# With more rows than this, a few trees are enough to measure importance and diversity by.
LARGE_ROWS, FIRST_TREES = 100_000, 16
HUGE_ROWS = 500_000  # with more, half as many are enough
LEAST_TREES = 25  # for a score
# Shuffling a column costs a prediction, so wide tables get just their best columns tried.
MAX_SHUFFLED, MAX_FOREIGN = 50, 200
SHUFFLED_ROWS, SHUFFLES = 6_000, 3

Fit = Callable[..., Model]  # as `fit_here`
"""Fits an estimator: `fit_here`, or the same on a cluster."""


@dataclass
class Validation:
    """By rows that are new to the model. The subclasses make do with its training rows.

    Each result is computed when it is first asked for, since only the report needs them all.
    """

    key = "score"  # the name of its score among the facts

    model: Predictor
    data: Dataset
    guess: Floats  # the baseline's scores, from `best_guess`

    @cached_property
    def held_out(self) -> HeldOut:
        return HeldOut.predicted(self.model, self.data, self.guess)

    @property
    def score(self) -> float:
        return self.score_by(self.model.metric.name)

    @cached_property
    def baseline_score(self) -> float:
        return self.baseline_by(self.model.metric.name)

    @property
    def std_error(self) -> float:
        return self.held_out.std_error

    @cached_property
    def scores(self) -> dict[str, float]:
        """By the usual metrics, and the chosen one."""
        wanted = (*USUAL, *self.held_out.deviances, self.model.metric.name)
        return {name: self.score_by(name) for name in metrics_of(self.model.task) if name in wanted}

    def score_by(self, scoring: str) -> float:
        held_out = self.held_out
        if scoring == self.model.metric.name:
            return held_out.score
        metric = self.model.judged_by(scoring).metric
        return metric.value(held_out.scores, held_out.targets, held_out.data.row_weights)

    def baseline_by(self, scoring: str) -> float:
        model, data = self.model.judged_by(scoring), self.data
        return score_of_guess(model, self.guess, model.encode(data.y), data.row_weights)

    @property
    def baseline_answer(self) -> Label:
        return cast(Label, self.model.fitted.task.decide(self.guess).tolist()[0])

    def follow(self, threshold: float) -> None:
        """Judge the same probabilities by the decisions that this threshold gives."""
        if len(self.model.classes) == 2:  # a second model may have seen only one
            held_out = self.held_out
            self.model = self.model.with_threshold(threshold)
            self.held_out = replace(held_out, model=self.model)

    @cached_property
    def importance(self) -> Importance:
        """The most important column comes first."""
        held_out, names = self.held_out, most_used(self.model)
        rows, weights = _rows_to_shuffle(held_out)
        X, rng = held_out.data.X[rows], np.random.default_rng(0)
        # Values move only among the rows that one model predicts.
        folds = self._fold_of(rows)
        orders = []
        for _ in range(min(SHUFFLED_ROWS // len(rows), SHUFFLES)):
            orders.append(np.empty_like(rows))
            orders[-1][np.argsort(folds, kind="stable")] = np.lexsort(
                (rng.random(len(rows)), folds)
            )

        def shuffled(name: str) -> list[tuple[Indices, Floats]]:
            return [(x, self._predict(X.with_columns(X[name].gather(x)), rows)) for x in orders]

        judged = held_out.targets[rows], weights, held_out.units[rows], held_out.scores[rows]
        how = isinstance(self, CrossValidation), self._importance_metric
        task = self.model.fitted.task
        return _ranked(held_out_importance(names, task, *judged, map(shuffled, names), *how))

    def curve(self, scoring: str | None = None) -> Floats | None:
        """The score after each tree."""
        return None

    def diversity(self) -> Diversity | None:
        return None

    def _predict(self, X: pl.DataFrame, rows: Indices) -> Floats:
        """New scores for these of the held-out rows, whose columns are now X."""
        return self.model.scores(self.model.read(X))

    def _fold_of(self, rows: Indices) -> Indices:
        return np.zeros_like(rows)

    def _shows_bar(self, slow_from_rows: int) -> bool:
        return self.model.verbose and len(self.data.y) > slow_from_rows

    @property
    def _importance_metric(self) -> Metric:
        """The task's own, unless one class is so common that it says little and nobody asked."""
        model, data, task = self.model, self.data, self.model.fitted.task
        is_lopsided = task.is_lopsided(model.encode(data.y), data.row_weights)
        is_asked = model.scoring == task.metric.name
        return task.proper_metric if is_lopsided and not is_asked else task.metric

    def _no_importance(self) -> Importance:
        nothing = np.empty(0)
        return Importance([], nothing, nothing, self.model.task.metric.name, nothing)


def _rows_to_shuffle(held_out: HeldOut) -> tuple[Indices, Floats]:
    """A sample with as many rows of a rare class as it can, and weights that undo that."""
    strata = held_out.model.task.strata(held_out.targets)
    sizes = np.bincount(strata)
    order = np.random.default_rng(0).random(len(strata)) * sizes[strata]
    rows = np.sort(np.argsort(order)[:SHUFFLED_ROWS])
    taken = np.bincount(strata[rows], minlength=len(sizes))
    return rows, held_out.data.row_weights[rows] * sizes[strata[rows]] / taken[strata[rows]]


def _ranked(found: Importance) -> Importance:
    return found.take(np.argsort(-found.mean, kind="stable"))


class OutOfBagValidation(Validation):
    """Each row is predicted by the trees that left it out."""

    key = "oob_score"

    @cached_property
    def held_out(self) -> HeldOut:
        scores = getattr(self.model.estimator, self.model.task.oob_attribute, None)  # from the fit
        scores = self._all_trees.prediction if scores is None else scores
        return HeldOut.of(self.model, self.data, scores, self.guess)

    @cached_property
    def importance(self) -> Importance:
        if not most_used(self.model):
            return self._no_importance()
        with progress_bar("Judging", 1, self._shows_bar(SLOW_FROM_ROWS)) as update:
            found = self._few_trees.importance(self._importance_metric.name)
            update(1)
        return _ranked(replace(found, names=self.model.columns))

    def curve(self, scoring: str | None = None) -> Floats:
        is_huge = len(self.data.y) > HUGE_ROWS
        with warnings.catch_warnings(action="ignore"):  # of rows that no tree left out
            return (self._first_trees(LEAST_TREES) if is_huge else self._all_trees).curve(scoring)

    def diversity(self) -> Diversity | None:
        if len(self.model.fitted.members) == 1:
            return None
        with warnings.catch_warnings(action="ignore"):  # of rows that none of these trees left out
            diversity = self._few_trees.diversity()
        return replace(diversity, ensemble_error=self.held_out.mean(self.held_out.errors**2))

    @cached_property
    def _all_trees(self) -> OutOfBag:
        return self._out_of_bag(self.model.estimator)

    @cached_property
    def _few_trees(self) -> OutOfBag:
        """In a large table, shuffling for every tree would take as long as the fit."""
        if (n_rows := len(self.data.y)) <= LARGE_ROWS:
            return self._all_trees
        return self._first_trees(FIRST_TREES if n_rows <= HUGE_ROWS else FIRST_TREES // 2)

    def _first_trees(self, size: int) -> OutOfBag:
        if len(self.model.fitted.members) <= size:
            return self._all_trees
        first = copy(self.model.estimator)
        first.estimators_ = first.estimators_[:size]
        return self._out_of_bag(first)

    def _out_of_bag(self, estimator: Model) -> OutOfBag:
        weights = self.data.fit_arguments(estimator).get("sample_weight")
        return OutOfBag(estimator, self.model.table(self.data.X), self.data.y, weights)


class RecordedValidation(Validation):
    """Only the out-of-bag score that the fit recorded, as when the rows are not all at hand."""

    key = "oob_score"

    def score_by(self, scoring: str) -> float:
        return float(self.model.estimator.oob_score_)

    @property
    def std_error(self) -> float:
        return np.nan

    @cached_property
    def scores(self) -> dict[str, float]:
        return {self.model.metric.name: self.score}

    @cached_property
    def importance(self) -> Importance:
        return self._no_importance()


@dataclass
class BlendValidation(Validation):
    """AutoForest keeps its own out-of-bag predictions. To shuffle columns takes rows that a whole
    model has not seen, so that needs a `second` model, which is fitted unless one will do."""

    key = "oob_score"

    second: Validation | None

    @cached_property
    def held_out(self) -> HeldOut:
        scores = getattr(self.model.estimator, self.model.task.oob_attribute)
        return HeldOut.of(self.model, self.data, scores, self.guess)

    @cached_property
    def importance(self) -> Importance:
        if self.second and len(self.second.data.y) >= SHUFFLED_ROWS // 2:
            return self.second.importance
        sample = self.data.take(np.flatnonzero(self.data.row_weights)).sample(SLOW_FROM_ROWS)
        # On fewer rows than half, real effects would too often pass for chance.
        fitting, tested = random_folds(sample, 2, 1, 2)[0]
        with progress_bar("Judging", 1, self._shows_bar(SHUFFLED_ROWS)) as update:
            second = refit(self.model, sample.take(fitting), sample.take(tested))
            update(1)
        return second.importance


class CrossValidation(Validation):
    """For a model that leaves no rows out. Its score is the mean over the folds."""

    key = "cv_score"

    def __init__(self, model: Predictor, data: Dataset, guess: Floats) -> None:
        super().__init__(model, data, guess)
        weighed = data.take(np.flatnonzero(data.row_weights))
        self._folds: list[Validation] = []
        self._fold_of_row = np.zeros(len(weighed.y), np.intp)
        folds = random_folds(weighed, None, 1, FOLDS)
        with progress_bar("Cross-validating", len(folds), self._shows_bar(SHUFFLED_ROWS)) as update:
            for k, (fitting, tested) in enumerate(folds):
                self._folds.append(refit(model, weighed.take(fitting), weighed.take(tested)))
                self._fold_of_row[tested] = k
                update(k + 1)
        scores = self._predict(weighed.X, np.arange(len(weighed.y)))
        self.held_out = HeldOut(model, weighed, scores, guess)

    def score_by(self, scoring: str) -> float:
        held_out, metric = self.held_out, self.model.judged_by(scoring).metric
        parts = (held_out.scores, held_out.targets, held_out.data.row_weights)
        folds = [[x[self._fold_of_row == k] for x in parts] for k in range(len(self._folds))]
        mean = float(np.mean([metric.value(*fold) for fold in folds]))
        # A fold of equal values has no R² or AUC of its own, so then all rows are scored together.
        is_undefined = np.isnan(mean) or any(fold.held_out.is_constant for fold in self._folds)
        return super().score_by(scoring) if is_undefined else mean

    def curve(self, scoring: str | None = None) -> Floats | None:
        """Only by the task's own metric."""
        is_own = scoring in (None, self.model.task.metric.name)
        if not (is_own and hasattr(self.model.estimator, "staged_score")):
            return None
        curves = []
        for fold in self._folds:
            booster, data = fold.model.estimator, fold.data
            stages = list(booster.staged_score(native(data.X), data.y, data.row_weights))
            # Boosting that stops early keeps its last score from then on.
            curves.append(np.pad(stages, (0, booster.n_estimators - len(stages)), "edge"))
        return np.asarray(np.mean(curves, axis=0))

    def _fold_of(self, rows: Indices) -> Indices:
        return self._fold_of_row[rows]

    def _predict(self, X: pl.DataFrame, rows: Indices) -> Floats:
        scores = np.zeros((len(rows), self.model.task.width))
        for k, fold in enumerate(self._folds):
            if len(own := np.flatnonzero(self._fold_of_row[rows] == k)):
                # The rows that it was fitted on may lack a class.
                columns = [self.model.classes.index(label) for label in fold.model.classes] or [0]
                scores[np.ix_(own, np.array(columns))] = fold._predict(X[own], own)
        return scores


def validate(model: Predictor, data: Dataset, second: Validation | None = None) -> Validation:
    """The best way to judge a model by its training rows. `second` is any refit of it at hand."""
    guess = best_guess(model, data)
    if model.fitted.find(Blend):
        return BlendValidation(model, data, guess, second)
    if bags_of(model):
        return OutOfBagValidation(model, data, guess)
    return CrossValidation(model, data, guess)


def bags_of(model: Predictor) -> Bags | None:
    """If it knows them, and they leave rows out."""
    draws = model.fitted.find(Draws)
    return draws.bags if draws and draws.bags and draws.bags.random else None


def fit_here(estimator: Model, data: Dataset, **more: object) -> Model:
    return cast(Model, estimator.fit(data.to_fit, data.y, **data.fit_arguments(estimator), **more))


def refit(
    model: Predictor, fitting: Dataset, tested: Dataset, fit: Fit = fit_here, **changes: object
) -> Validation:
    """Fit a copy of a model on some rows, with any of these parameters that it has, and judge it
    by other rows."""
    known = model.estimator.get_params()
    # The tested rows may bring new levels.
    lenient = {name: "ignore" for name in known if name.endswith("handle_unknown")}
    wanted = {"verbose": 0, **lenient, **changes}
    unfitted = clone(model.estimator).set_params(**{x: wanted[x] for x in wanted if x in known})
    estimator = fit(unfitted, fitting)
    second = replace(model, fitted=fitted_of(estimator), _estimator=estimator)
    if len(second.classes) == 2:
        second = second.with_threshold(model.fitted.threshold)
    return Validation(second, tested, best_guess(second, fitting))


def leaves_rows_out(estimator: Model) -> bool:
    """Whether each tree is fitted without some of the rows."""
    parameters = estimator.get_params()
    if "bootstrap" not in parameters:
        return False
    size = parameters["max_samples"]
    takes_all = size is None or (isinstance(size, float) and size == 1)
    return bool(parameters["bootstrap"]) or not takes_all


def most_used(model: Predictor) -> list[str]:
    """The columns that its splits gain most by, or all of them if it does not say."""
    if (use := getattr(model.fitted, "importances", None)) is not None:
        return [model.columns[j] for j in np.argsort(-use)[:MAX_SHUFFLED]]
    # Other libraries' learners predict every row again for each column, so too many get no trial.
    is_foreign = not isinstance(model.fitted.members, Trees)
    return [] if is_foreign and len(model.columns) > MAX_FOREIGN else model.columns
