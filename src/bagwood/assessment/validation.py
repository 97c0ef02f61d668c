"""The ways to get predictions for rows that a model has not seen, and its columns' importance."""

import warnings
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
from sklearn.base import clone

from ..analysis.diversity import Diversity
from ..analysis.importance import Importance
from ..analysis.out_of_bag import OutOfBag
from ..data.arrays import Floats
from ..estimators.base import Model
from ..model.parts import Blend
from ..progress import progress_bar
from ..tables.dataset import Dataset
from .folds import random_folds
from .held_out import HeldOut, best_guess
from .predictor import Label, Predictor

FOLDS = 5
SLOW_FROM_ROWS = 20_000
# With more rows than this, a few trees are enough to measure importance and diversity by.
LARGE_ROWS, FIRST_TREES = 100_000, 16
# Shuffling a column costs a prediction, so wide tables get just their best columns tried.
MAX_SHUFFLED = 50
SHUFFLED_ROWS, SHUFFLES = 2_000, 3

Fit = Callable[[Model, Dataset], Model]
"""Fits an estimator: `fit_here`, or the same on a cluster."""


@dataclass
class Validation:
    """By rows that are new to the model. The subclasses make do with its training rows.

    Each result is computed when it is first asked for, since only the report needs them all.
    """

    key = "score"  # the name of its score among the facts
    importance_is_per_tree = False  # or else it is the fall in the whole model's score

    model: Predictor
    data: Dataset
    guess: Floats  # the baseline's scores, from `best_guess`

    @cached_property
    def held_out(self) -> HeldOut:
        return HeldOut.predicted(self.model, self.data, self.guess)

    @property
    def score(self) -> float:
        return self.held_out.score

    @cached_property
    def baseline_score(self) -> float:
        targets = self.model.encode(self.data.y)
        return self.model.task.metric.baseline(self.guess, targets, self.data.row_weights)

    @property
    def baseline_answer(self) -> Label:
        return cast(Label, self.model.task.decide(self.guess).tolist()[0])

    @cached_property
    def importance(self) -> Importance:
        """The most important column comes first."""
        names = _most_used(self.model)
        sample = Validation(self.model, self.held_out.data.sample(SHUFFLED_ROWS), self.guess)
        return self._mean_fall(names, [sample.falls(names, seed) for seed in range(SHUFFLES)])

    def curve(self) -> Floats | None:
        """The score after each tree."""
        return None

    def diversity(self) -> Diversity | None:
        return None

    def falls(self, names: Sequence[str], seed: int) -> list[float]:
        """How far the score falls when each of these columns is shuffled."""
        X = self.data.X
        tables = (replace(self.data, X=X.with_columns(X[name].shuffle(seed))) for name in names)
        return [self.score - HeldOut.predicted(self.model, x, self.guess).score for x in tables]

    def _mean_fall(self, names: Sequence[str], falls: list[list[float]]) -> Importance:
        errors = np.std(falls, axis=0, ddof=1) / np.sqrt(len(falls))
        return self._ranked(names, np.mean(falls, axis=0), errors)

    def _ranked(self, names: Sequence[str], means: Floats, errors: Floats) -> Importance:
        order = np.argsort(-means, kind="stable")
        metric = self.model.task.metric.name
        return Importance([names[j] for j in order], means[order], errors[order], metric)


class OutOfBagValidation(Validation):
    """Each row is predicted by the trees that left it out."""

    key = "oob_score"
    importance_is_per_tree = True

    @cached_property
    def held_out(self) -> HeldOut:
        return HeldOut.of(self.model, self.data, self._all_trees.prediction, self.guess)

    @cached_property
    def importance(self) -> Importance:
        with progress_bar("Judging", 1, len(self.data.y) > SLOW_FROM_ROWS) as update:
            found = self._first_trees().importance()
            update(1)
        return self._ranked(self.model.columns, found.mean, found.std_error)

    def curve(self) -> Floats:
        return self._all_trees.curve()

    def diversity(self) -> Diversity | None:
        if len(self.model.fitted.members) == 1:
            return None
        with warnings.catch_warnings(action="ignore"):  # of rows that none of these trees left out
            diversity = self._first_trees().diversity()
        return replace(diversity, ensemble_error=self.held_out.mean(self.held_out.errors**2))

    @cached_property
    def _all_trees(self) -> OutOfBag:
        return self._out_of_bag(self.model.estimator)

    def _first_trees(self) -> OutOfBag:
        """Only a few in a large table, where shuffling for every tree takes as long as the fit."""
        if len(self.data.y) <= LARGE_ROWS or len(self.model.fitted.members) <= FIRST_TREES:
            return self._all_trees
        first = copy(self.model.estimator)
        first.estimators_ = first.estimators_[:FIRST_TREES]
        return self._out_of_bag(first)

    def _out_of_bag(self, estimator: Model) -> OutOfBag:
        weights = self.data.fit_arguments(estimator).get("sample_weight")
        return OutOfBag(estimator, self.model.table(self.data.X), self.data.y, weights)


class RecordedValidation(Validation):
    """Only the out-of-bag score that the fit recorded, as when the rows are not all at hand."""

    key = "oob_score"

    @property
    def score(self) -> float:
        return float(self.model.estimator.oob_score_)

    @cached_property
    def importance(self) -> Importance:
        return self._ranked([], np.empty(0), np.empty(0))


@dataclass
class BlendValidation(RecordedValidation):
    """AutoForest keeps its own out-of-bag predictions. To shuffle columns takes rows that a whole
    model has not seen, so that needs a `second` model, which is fitted unless one is at hand."""

    second: Validation | None

    @cached_property
    def held_out(self) -> HeldOut:
        scores = getattr(self.model.estimator, self.model.task.oob_attribute)
        return HeldOut.of(self.model, self.data, scores, self.guess)

    @cached_property
    def importance(self) -> Importance:
        if self.second:
            return self.second.importance
        sample = self.data.take(np.flatnonzero(self.data.row_weights)).sample(SLOW_FROM_ROWS)
        fitting, tested = random_folds(sample, None, 1, FOLDS)[0]
        with progress_bar("Judging", 1, len(self.data.y) > SHUFFLED_ROWS) as update:
            second = refit(self.model, sample.take(fitting), sample.take(tested))
            update(1)
        return second.importance


class CrossValidation(Validation):
    """For a model that leaves no rows out. Its score is the mean over the folds."""

    key = "cv_score"

    def __init__(self, model: Predictor, data: Dataset, guess: Floats) -> None:
        super().__init__(model, data, guess)
        self._names = _most_used(model, unused=False)
        self._scores = np.zeros((len(data.y), model.task.width))
        self._fold_scores: list[float] = []
        self._falls: list[list[float]] = []
        self._staged: list[Validation] = []
        weighed = np.flatnonzero(data.row_weights)
        folds = random_folds(data.take(weighed), None, 1, FOLDS)
        with progress_bar("Cross-validating", len(folds), True) as update:
            for fitting, tested in ((weighed[a], weighed[b]) for a, b in folds):
                fold = refit(model, data.take(fitting), data.take(tested))
                # The rows that it was fitted on may lack a class.
                columns = [model.classes.index(label) for label in fold.model.classes] or [0]
                self._scores[np.ix_(tested, np.array(columns))] = fold.held_out.scores
                self._fold_scores.append(np.nan if fold.held_out.is_constant else fold.score)
                self._falls.append(fold.falls(self._names, seed=0))
                if hasattr(model.estimator, "staged_score"):
                    self._staged.append(fold)
                update(len(self._falls))

    @cached_property
    def held_out(self) -> HeldOut:
        return HeldOut.of(self.model, self.data, self._scores, self.guess)

    @property
    def score(self) -> float:
        # A fold of equal values has no R² of its own, so then all the rows are scored together.
        mean = float(np.mean(self._fold_scores))
        return self.held_out.score if np.isnan(mean) else mean

    @cached_property
    def importance(self) -> Importance:
        return self._mean_fall(self._names, self._falls)

    def curve(self) -> Floats | None:
        curves = []
        for fold in self._staged:
            booster, data = fold.model.estimator, fold.data
            stages = list(booster.staged_score(data.X, data.y, data.row_weights))
            # Boosting that stops early keeps its last score from then on.
            curves.append(np.pad(stages, (0, booster.n_estimators - len(stages)), "edge"))
        return np.mean(curves, axis=0) if curves else None


def validate(model: Predictor, data: Dataset, second: Validation | None = None) -> Validation:
    """The best way to judge a model by its training rows. `second` is any refit of it at hand."""
    guess = best_guess(model, data)
    if model.fitted.find(Blend):
        return BlendValidation(model, data, guess, second)
    if leaves_rows_out(model.estimator):
        return OutOfBagValidation(model, data, guess)
    return CrossValidation(model, data, guess)


def fit_here(estimator: Model, data: Dataset) -> Model:
    return cast(Model, estimator.fit(data.to_fit, data.y, **data.fit_arguments(estimator)))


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
    second = Predictor.of(fit(unfitted, fitting))
    return Validation(second, tested, best_guess(second, fitting))


def leaves_rows_out(estimator: Model) -> bool:
    """Whether each tree is fitted without some of the rows."""
    parameters = estimator.get_params()
    if "bootstrap" not in parameters:
        return False
    size = parameters["max_samples"]
    takes_all = size is None or (isinstance(size, float) and size == 1)
    return bool(parameters["bootstrap"]) or not takes_all


def _most_used(model: Predictor, unused: bool = True) -> list[str]:
    """The columns that its splits gain most by. Bagging does not say, so it gets them all."""
    if (use := getattr(model.estimator, "feature_importances_", None)) is None:
        return model.columns
    return [model.columns[j] for j in np.argsort(-use)[:MAX_SHUFFLED] if unused or use[j] > 0]
