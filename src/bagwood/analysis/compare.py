"""Cross-validate several models on the same folds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from time import perf_counter
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn import metrics
from sklearn.base import is_classifier, is_regressor
from sklearn.model_selection import check_cv, cross_val_score
from sklearn.utils.validation import has_fit_parameter

from .. import exports
from ..data.arrays import Floats, Indices
from ..data.frames import collect
from ..data.labels import MOST_CLASS_CODES, as_table
from ..data.learning import learn_schema
from ..data.tables import as_values, count_rows
from ..estimators.auto import AutoForest
from ..estimators.base import Model
from ..fitting.sampling import number_groups
from ..progress import progress_bar
from ..tasks import Classification, Regression, Task
from .folds import Fold, find_units, forward_folds, shuffled_folds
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
_RANKINGS = ("roc_auc", "average_precision")  # which a fold of one class does not have
# scikit-learn's scorers of these names know only the label 1.
_OF_ONE_CLASS = {
    "precision": ("precision_score", "predict"),
    "recall": ("recall_score", "predict"),
    "f1": ("f1_score", "predict"),
    "average_precision": ("average_precision_score", ("decision_function", "predict_proba")),
    "neg_brier_score": ("brier_score_loss", "predict_proba"),
    "d2_brier_score": ("d2_brier_score", "predict_proba"),
}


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
    metric : str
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
        lines = [f"{'model':{width}}  estimators  {self.metric:>14}  seconds"]
        lines += [
            f"{r.name:{width}}  {r.n_estimators:>10}  {r.mean:6.3f} ± {r.std:.3f}  {r.seconds:7.2f}"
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
    groups: Any = None,
    time: Any = None,
    scoring: Any = None,
    verbose: int = 0,
) -> Comparison:
    """Cross-validate models on the same folds.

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
    groups : str or array-like of shape (rows,), optional
        The rows of one group stay in one fold, and models that take ``groups`` get them. A name is
        that of a column of X, which is then not used as a feature.
    time : str or array-like of shape (rows,), optional
        Dates or numbers. Each of `cv` stretches of time, 5 by default, is scored by a model of all
        that came before. A name is that of a column of X, which stays a feature.
    scoring : str or callable, optional
        A scikit-learn scorer, or its name. The default is R², accuracy, or "roc_auc" where one of
        two classes has under a fifth of the rows. Recall and similar metrics refer to the second
        class.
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
    times = None if time is None else _as_times(_column(X, "time", time), len(y))
    if groups is not None:
        name, groups = groups, number_groups(_column(X, "groups", groups), len(y))
        X = _without(X, name) if isinstance(name, str) else X
    if models is None:
        named = line_up(LINE_UP, _holds_classes(y), calendar=times is not None)
    if len({is_classifier(model) for _, model in named}) != 1:
        raise ValueError("models must hold one or more classifiers, or regressors, but not both.")
    classify = is_classifier(named[0][1])
    task, targets = (Classification if classify else Regression).learn(y[:, None])
    if cv is None or isinstance(cv, Integral):
        n_folds = None if cv is None else int(cv)
        if times is None:
            repeats = 3 if cv is None else 1
            folds = shuffled_folds(X, task, targets, groups, n_folds=n_folds, n_repeats=repeats)
        else:
            folds = forward_folds(times, find_units(X, task, targets), groups, n_folds, "time")
    elif times is not None:
        raise ValueError("With time, cv must be a number of forward folds, or None.")
    else:
        folds = list(check_cv(cv, y, classifier=classify).split(X, y, groups))
        if groups is not None and any(np.isin(groups[b], groups[a]).any() for a, b in folds):
            raise ValueError("cv splits some of the groups. Give a number, or GroupKFold.")
    return compare_on_folds(named, X, y, folds, scoring, groups, verbose)


def compare_on_folds(
    named: Sequence[tuple[str, Any]],
    X: Any,
    y: NDArray[Any],
    folds: Sequence[Fold],
    scoring: Any,
    groups: Indices | None = None,
    verbose: int = 0,
) -> Comparison:
    """A model that takes `groups` gets them, to keep each whole in its own bags or folds."""
    models = [model for _, model in named]
    task, targets = (Classification if is_classifier(models[0]) else Regression).learn(y[:, None])
    if scoring is None:
        scoring = _default_scoring(models, task, targets, folds)
    scorer = _scorer(scoring, task)
    if scoring in _RANKINGS and not (folds := _with_both_classes(folds, targets)):
        raise ValueError(f"{scoring!r} needs a fold with both classes to learn from and to score.")
    results: list[ModelScores] = []
    with progress_bar("Cross-validating", len(named) * len(folds), bool(verbose)) as update:
        for name, model in named:
            start = perf_counter()
            scores: list[float] = []
            for fold in folds:
                scores.append(_score(name, model, X, y, fold, scorer, groups))
                update(len(results) * len(folds) + len(scores))
            default = "auto" if isinstance(model, AutoForest) else 1
            size = getattr(model, "n_estimators", None) or default
            results.append(ModelScores(name, size, np.array(scores), perf_counter() - start))
    metric = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "score")
    return Comparison(metric, tuple(results))


def _default_scoring(
    models: Sequence[Any], task: Task, targets: Floats, folds: Sequence[Fold]
) -> str:
    is_rare = task.class_counts == (2,) and task.is_lopsided(targets, None)
    if not (is_rare and _with_both_classes(folds, targets)):
        return task.metric.name
    rank = all(hasattr(x, "predict_proba") or hasattr(x, "decision_function") for x in models)
    return "roc_auc" if rank else "balanced_accuracy"


def _with_both_classes(folds: Sequence[Fold], targets: Floats) -> list[Fold]:
    return [fold for fold in folds if all(np.ptp(targets[rows]) > 0 for rows in fold)]


def _scorer(scoring: Any, task: Task) -> Any:
    if callable(scoring):
        return scoring
    if not isinstance(scoring, str) or scoring not in metrics.get_scorer_names():
        raise ValueError(
            f"scoring={scoring!r} is neither a scorer nor among sklearn.metrics.get_scorer_names()."
        )
    if scoring not in _OF_ONE_CLASS or task.class_counts != (2,):
        return scoring
    function, method = _OF_ONE_CLASS[scoring]
    return metrics.make_scorer(
        getattr(metrics, function),
        response_method=method,
        greater_is_better=not scoring.startswith("neg_"),
        pos_label=task.classes[0].tolist()[1],
    )


def _column(X: Any, parameter: str, given: Any) -> Any:
    """The values that were given, or those of the column that was named."""
    if not isinstance(given, str):
        return given
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame) or given not in frame.columns:
        raise ValueError(f"{parameter}={given!r} is not the name of a column of X.")
    return frame[given].to_native()


def _without(X: Any, name: str) -> Any:
    return nw.from_native(X, eager_only=True).drop(name).to_native()


def _as_times(values: Any, n_rows: int) -> Floats:
    """Read as a model reads a column, so dates may be text."""
    values = as_values(values)
    if values.shape != (n_rows,):
        raise ValueError(f"time has shape {values.shape}, but X has {n_rows} rows.")
    schema, matrix = learn_schema(values[:, None])
    if schema.levels:
        raise ValueError("time must hold dates or numbers.")
    return np.asarray(matrix, float)[:, 0]


def make_model(name: str, classify: bool, **parameters: Any) -> Any:
    """The estimator that one of the short names in `FAMILIES` stands for."""
    kind = "Classifier" if classify else "Regressor"
    return exports.find(FAMILIES[name] + kind)(**parameters)


def line_up(
    entries: Sequence[tuple[str, int | str]], classify: bool, seed: int = 0, calendar: bool = False
) -> list[tuple[str, Any]]:
    """Named estimators for pairs of a short name and a number of trees."""
    named = []
    for name, n_trees in entries:
        size = {} if name in ("tree", "auto") else {"n_estimators": n_trees}
        dates = {"date_features": "calendar"} if calendar else {}
        named.append((name, make_model(name, classify, random_state=seed, **size, **dates)))
    return named


def _score(
    name: str, model: Any, X: Any, y: Any, fold: Fold, scorer: Any, groups: Indices | None
) -> float:
    takes_groups = groups is not None and has_fit_parameter(model, "groups")
    params = {"groups": groups} if takes_groups else None
    try:
        score = cross_val_score(
            model, X, y, cv=[fold], scoring=scorer, params=params, error_score="raise"
        )[0]
    except ValueError as error:
        raise ValueError(f"Model {name!r} failed: {error}") from error
    # scikit-learn gives an R² of 1 for getting a fold of equal values right, which takes no skill.
    return 0.0 if scorer == "r2" and np.ptp(y[fold[1]].astype(float)) == 0 else float(score)


def _holds_classes(y: NDArray[Any]) -> bool:
    if y.dtype.kind not in "iuf":
        return True
    values = np.unique(y)
    return len(values) <= MOST_CLASS_CODES and bool((values == np.round(values)).all())


def _with_names(models: Mapping[str, Any] | Sequence[Any]) -> list[tuple[str, Any]]:
    if isinstance(models, Mapping):
        return list(models.items())
    return [m if isinstance(m, tuple) else (type(m).__name__, m) for m in models]
