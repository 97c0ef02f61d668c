"""Isolation forests (Liu, Ting and Zhou, 2008)."""

import math
import warnings
from dataclasses import replace
from numbers import Real
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble
from sklearn.base import OutlierMixin

from ..checks import State, is_whole, require
from ..data.arrays import Floats
from ..engine.kernel import naming_infinity
from ..engine.random_trees import Subsamples
from ..fitting.plan import RandomPlan
from ..fitting.settings import count_features
from ..model.fitted import Fitted
from ..model.parts import Additive, Draws
from ..model.parts.draws import ColumnDraw
from ..model.rarity import as_new_rows, count_levels, measure_rarity
from ..model.training import Training
from ..tasks import Isolation
from .bagging import Bagging
from .base import threads_of
from .docstrings import documented
from .parameters import FRACTION, RULES, number, one_of, whole
from .random_trees import ATTRIBUTES, RandomTrees
from .tree import DecisionTree

_FENCE_ROWS = 512  # enough to find the quartiles of the scores
_FAR = 0.1  # a score so far below the median is odd, however widely the scores spread

_OWN_ATTRIBUTES = """\
    estimators_features_ : list of ndarray
        The columns of each tree.
    max_samples_ : int
        The number of rows in each tree's sample.
    offset_ : float
        Rows whose `score_samples` is below it are outliers. It can be assigned.
"""


@documented(
    ATTRIBUTES + _OWN_ATTRIBUTES,
    bootstrap=(
        "bool",
        "Whether rows are drawn with replacement. A row that is drawn twice counts once.",
    ),
    contamination=(
        '"auto" or float',
        'The share of the training rows to call outliers, up to 0.5. With "auto", outliers are '
        "the rows whose scores are below the paper's -0.5 and stand apart from the other rows'.",
    ),
    handle_unknown=(
        '"ignore", "warn" or "error"',
        "What to do when predicting for a category that was not seen in training. Unless an "
        "error is raised, it makes its row more anomalous than a rare category would.",
    ),
    max_features=("int or float", "The number, or fraction, of columns that each tree draws."),
    max_samples=(
        '"auto", int or float',
        'The number, or fraction, of rows for each tree. "auto" means 256, or all if fewer.',
    ),
)
class IsolationForest(OutlierMixin, RandomTrees):
    """Find outliers: the rows that a few random cuts set apart from the others.

    Each tree cuts a small sample at random. A row's score follows from its mean depth in the
    trees, which `bagwood.shap_values` splits among the columns.
    """

    _task = Isolation
    _rules = RULES | {
        "contamination": one_of("auto") | number("in (0, 0.5]", lambda x: 0 < x <= 0.5),
        "max_features": whole(1) | FRACTION,
        "max_samples": one_of("auto") | whole(1) | FRACTION,
    }

    estimators_features_ = Bagging.estimators_features_

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        max_samples: float | str = "auto",
        contamination: float | str = "auto",
        max_features: float = 1.0,
        bootstrap: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        categorical_features: Any = "from_dtype",
        date_features: str = "ordered",
        handle_unknown: str = "ignore",
    ) -> None:
        self._keep(locals())

    def predict(self, X: Any) -> NDArray[Any]:
        """Say whether each row is an outlier.

        Returns
        -------
        ndarray of shape (n_rows,)
            -1 where `decision_function` is below 0, and 1 elsewhere.
        """
        return super().predict(X)

    def score_samples(self, X: Any) -> Floats:
        """Score how normal each row is.

        Returns
        -------
        ndarray of shape (n_rows,)
            Minus the paper's anomaly score: from -1 for the most anomalous rows, up to 0.
        """
        fitted, scores = self._scores(X)
        return _task_of(fitted).normality(scores)

    def decision_function(self, X: Any) -> Floats:
        """Return `score_samples` minus `offset_`.

        Returns
        -------
        ndarray of shape (n_rows,)
            Below 0 for outliers.
        """
        fitted, scores = self._scores(X)
        return _task_of(fitted).normality(scores) - _task_of(fitted).offset

    @property
    def feature_importances_(self) -> Floats:
        """Not available, as in scikit-learn, since the splits are random."""
        raise AttributeError("IsolationForest has no feature_importances_. Use shap_values.")

    def _learner(self) -> DecisionTree:
        tree = super()._learner()
        if self.__sklearn_is_fitted__():
            tree.set_params(max_depth=_depth_for(self.max_samples_))
        return tree

    def _plan(self, data: Training, seed: int, kept: Fitted | None) -> RandomPlan:
        task = Isolation(1, self._bag_size(data.n_present))
        if kept:
            kept.task.merge(task)
        n_columns, columns = len(data.schema.kinds), None
        if is_whole(self.max_features) and self.max_features > n_columns:
            raise ValueError(f"max_features={self.max_features}, but X has {n_columns} columns.")
        if (count := count_features(self.max_features, n_columns)) < n_columns:
            columns = ColumnDraw(seed, n_columns, count, False)
        tree = self._tree(splitter="random", max_features=1, max_depth=_depth_for(task.max_samples))
        data = replace(data, task=task)
        return RandomPlan.of(tree, data, seed, task.max_samples, bool(self.bootstrap), columns)

    def _bag_size(self, n_rows: int) -> int:
        if (wanted := self.max_samples) == "auto":
            return min(256, n_rows)
        if not is_whole(wanted):
            return max(int(wanted * n_rows), 1)
        if wanted > n_rows:
            warnings.warn(
                # It begins as scikit-learn's does, for the filters that users have written.
                f"max_samples ({wanted}) is greater than the total number of samples ({n_rows}). "
                "Each tree draws as many as there are.",
                stacklevel=6,
            )
        return min(int(wanted), n_rows)

    def _finish(self, fitted: Fitted, data: Training) -> Fitted:
        counts = count_levels(data)
        task = replace(_task_of(fitted), rarity=measure_rarity(fitted.trees, counts))
        fitted = replace(fitted, task=task)
        if self.contamination == "auto":
            size = min(data.n_present, _FENCE_ROWS)
            sample = Subsamples(fitted[Draws].seed, len(data.targets), size, False, data.weights)
            rows = sample.rows(len(fitted.members))  # drawn apart from every tree's bag
            X, model = as_new_rows(data, rows, counts), cast(Additive, fitted.combine)
            with naming_infinity(data.schema, X):
                offset = _fence(task.normality(model.scores(X, threads_of(self), once=True)))
        else:
            scores = task.normality(fitted.scores(data.X, threads_of(self)))
            present = scores if data.weights is None else scores[data.weights > 0]
            offset = float(np.quantile(present, self.contamination))
        return replace(fitted, task=replace(task, offset=offset))

    def _check_loaded(self, fitted: Fitted) -> None:
        super()._check_loaded(fitted)
        n_categories = np.count_nonzero(fitted.schema.n_levels)
        require(len(_task_of(fitted).rarity) in (0, n_categories), "each category has one rarity")

    def _attributes(self, fitted: Fitted) -> State:
        task = _task_of(fitted)
        added = {"max_samples_": task.max_samples, "offset_": task.offset}
        return super()._attributes(fitted) | added

    def _apply_assigned(self, fitted: Fitted, attributes: State) -> Fitted:
        task = _task_of(fitted)
        if (offset := attributes.get("offset_", task.offset)) != task.offset:
            require(isinstance(offset, Real) and math.isfinite(offset), "offset_ must be a number.")
            fitted = replace(fitted, task=replace(task, offset=float(offset)))
        return super()._apply_assigned(fitted, attributes)


def _task_of(fitted: Fitted) -> Isolation:
    return cast(Isolation, fitted.task)


def _fence(scores: Floats) -> float:
    """The paper's -0.5 suits a table with a dense centre. Where rows are spread evenly, most score
    below it, so an outlier must also be past Tukey's fence, far from the median, or among the
    oddest twentieth. A row beyond all the others scores as a corner does, and so stays odd."""
    oddest, lower, median, upper = np.sort(scores)[len(scores) * np.array([1, 5, 10, 15]) // 20]
    apart = max(lower - 1.5 * (upper - lower), median - _FAR, oddest)
    return float(min(-0.5, lower, apart))


def _depth_for(max_samples: int) -> int:
    """That of a balanced tree. Deeper rows are not odd, so their exact depth does not matter."""
    return max(max_samples - 1, 1).bit_length()


# Other packages then take ours as it is: see `readers.py`.
ensemble.IsolationForest.register(IsolationForest)
