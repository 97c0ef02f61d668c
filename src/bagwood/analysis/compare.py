"""Cross-validate several models on the same folds."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor
from sklearn.model_selection import check_cv, cross_val_score
from sklearn.utils.validation import has_fit_parameter

from .. import exports
from ..data.arrays import Indices
from ..data.frames import collect
from ..data.labels import MOST_CLASS_CODES, as_table
from ..data.tables import count_rows
from ..estimators.auto import AutoForest
from ..estimators.base import Model
from ..progress import progress_bar
from ..tasks import Classification, Regression
from .folds import Fold, shuffled_folds
from .tabular import Columns, Tabular

FAMILIES = {
    "tree": "DecisionTree",
    "bagging": "Bagging",
    "random-forest": "RandomForest",
    "extra-trees": "ExtraTrees",
    "adaboost": "AdaBoost",
    "auto": "AutoForest",
}
# Bagging and the forest stand at two sizes, to tell random features from more trees.
LINE_UP = (
    ("tree", 1),
    ("bagging", 10),
    ("bagging", 100),
    ("random-forest", 10),
    ("random-forest", 100),
    ("extra-trees", 100),
    ("adaboost", 50),
)


@dataclass(frozen=True, eq=False)
class ModelScores(Tabular):
    """How one model did on every fold.

    Attributes
    ----------
    name : str
        The model's name.
    n_estimators : int or str
        Its ``n_estimators`` parameter; "auto" for AutoForest, and 1 for any other that has none.
    scores : ndarray of shape (folds,)
        Its score on the held-out rows of each fold.
    seconds : float
        The time taken to fit and score it on all folds.
    """

    name: str
    n_estimators: int | str
    scores: NDArray[np.float64]
    seconds: float

    @property
    def mean(self) -> float:
        """The mean of the fold scores."""
        return float(self.scores.mean())

    @property
    def std(self) -> float:
        """The standard deviation of the fold scores."""
        return float(self.scores.std())

    def _title(self) -> str:
        return str(self.name)

    def _columns(self) -> Columns:
        return [("fold", np.arange(len(self.scores))), ("score", self.scores)]


@dataclass(frozen=True, eq=False)
class Comparison(Tabular):
    """The outcome of `compare`. Iterating over it gives its results.

    Attributes
    ----------
    metric : {"accuracy", "r2"}
        What the scores measure. Higher is better.
    results : tuple of ModelScores
        One for each model, in the order given.
    """

    metric: str
    results: tuple[ModelScores, ...]

    @property
    def best(self) -> ModelScores:
        """The result with the highest mean score."""
        return max(self.results, key=lambda result: result.mean)

    def __iter__(self) -> Iterator[ModelScores]:
        return iter(self.results)

    def __repr__(self) -> str:
        width = max(len("model"), *(len(result.name) for result in self))
        lines = [f"{'model':{width}}  members  {self.metric:>14}  seconds"]
        lines += [
            f"{r.name:{width}}  {r.n_estimators:>7}  {r.mean:6.3f} ± {r.std:.3f}  {r.seconds:7.2f}"
            for r in self
        ]
        return "\n".join(lines)

    def _title(self) -> str:
        return f"Cross-validated {self.metric}"

    def _columns(self) -> Columns:
        names = "name", "n_estimators", "mean", "std", "seconds"
        return [(name, [getattr(result, name) for result in self]) for name in names]


def compare(
    X: Any,
    y: Any,
    models: Mapping[str, Any] | Sequence[Any] | None = None,
    cv: Any = None,
    *,
    verbose: int = 0,
) -> Comparison:
    """Cross-validate models on the same folds, by accuracy or R².

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (rows, columns)
        The features.
    y : array-like of shape (rows,)
        The target.
    models : dict of name to estimator, or list of estimators or (name, estimator), optional
        All classifiers or all regressors, from any library. The default is one tree, Bagging
        and a random forest of 10 and of 100 trees, extra trees and AdaBoost, with fixed seeds.
        These are classifiers if `y` holds text, booleans or at most 20 distinct whole numbers.
    cv : int, splitter or iterable of (train, test), optional
        The folds, as in scikit-learn; a number gives that many shuffled folds. The default is
        10 folds (fewer in a tiny table) repeated 3 times, stratified for classes. Unless you give
        a splitter or the folds themselves, a row and its copies stay in one fold.
    verbose : int, default=0
        1 shows a progress bar.

    Returns
    -------
    Comparison
        ``metric``, ``best`` and ``results``: for each model its ``name``, ``n_estimators``,
        fold ``scores``, ``mean``, ``std`` and ``seconds``.
    """
    named = [] if models is None else _with_names(models)
    for _, model in named:
        if isinstance(model, Model) and not (is_classifier(model) or is_regressor(model)):
            hint = " Use cross_val_score." if hasattr(model, "score") else ""
            raise ValueError(
                f"compare scores predicted classes or values, and {type(model).__name__} has "
                f"none.{hint}"
            )
    X = collect(X)
    y = as_table(y, count_rows(X), multiple=False, warn=False)[:, 0]
    if models is None:
        named = line_up(LINE_UP, _holds_classes(y))
    if len({is_classifier(model) for _, model in named}) != 1:
        raise ValueError("models must hold one or more classifiers, or regressors, but not both.")
    classify = is_classifier(named[0][1])
    task, targets = (Classification if classify else Regression).learn(y[:, None])
    if cv is None:
        folds = shuffled_folds(X, task, targets, n_repeats=3)
    elif isinstance(cv, Integral):
        folds = shuffled_folds(X, task, targets, n_folds=int(cv))
    else:
        folds = list(check_cv(cv, y, classifier=classify).split(X, y))
    return compare_on_folds(named, X, y, folds, task.metric.name, verbose=verbose)


def compare_on_folds(
    named: Sequence[tuple[str, Any]],
    X: Any,
    y: NDArray[Any],
    folds: Sequence[Fold],
    metric: str,
    groups: Indices | None = None,
    verbose: int = 0,
) -> Comparison:
    """A model that takes `groups` gets them, to keep each whole in its own bags or folds."""
    results: list[ModelScores] = []
    with progress_bar("Cross-validating", len(named) * len(folds), bool(verbose)) as update:
        for name, model in named:
            start = time.perf_counter()
            scores: list[float] = []
            for fold in folds:
                scores.append(_score(name, model, X, y, fold, metric, groups))
                update(len(results) * len(folds) + len(scores))
            default = "auto" if isinstance(model, AutoForest) else 1
            size = getattr(model, "n_estimators", None) or default
            results.append(ModelScores(name, size, np.array(scores), time.perf_counter() - start))
    return Comparison(metric, tuple(results))


def make_model(name: str, classify: bool, **parameters: Any) -> Any:
    """The estimator that one of the short names in `FAMILIES` stands for."""
    kind = "Classifier" if classify else "Regressor"
    return exports.find(FAMILIES[name] + kind)(**parameters)


def line_up(
    entries: Sequence[tuple[str, int | str]], classify: bool, seed: int = 0
) -> list[tuple[str, Any]]:
    """Named estimators for pairs of a short name and a number of trees."""
    named = []
    for name, n_trees in entries:
        size = {} if name in ("tree", "auto") else {"n_estimators": n_trees}
        named.append((name, make_model(name, classify, random_state=seed, **size)))
    return named


def _score(
    name: str, model: Any, X: Any, y: Any, fold: Fold, metric: str, groups: Indices | None
) -> float:
    takes_groups = groups is not None and has_fit_parameter(model, "groups")
    params = {"groups": groups} if takes_groups else None
    try:
        score = cross_val_score(
            model, X, y, cv=[fold], scoring=metric, params=params, error_score="raise"
        )[0]
    except ValueError as error:
        raise ValueError(f"Model {name!r} failed: {error}") from error
    # scikit-learn gives an R² of 1 for getting a fold of equal values right, which takes no skill.
    return 0.0 if metric == "r2" and np.ptp(y[fold[1]].astype(float)) == 0 else float(score)


def _holds_classes(y: NDArray[Any]) -> bool:
    if y.dtype.kind not in "iuf":
        return True
    values = np.unique(y)
    return len(values) <= MOST_CLASS_CODES and bool((values == np.round(values)).all())


def _with_names(models: Mapping[str, Any] | Sequence[Any]) -> list[tuple[str, Any]]:
    if isinstance(models, Mapping):
        return list(models.items())
    return [m if isinstance(m, tuple) else (type(m).__name__, m) for m in models]
