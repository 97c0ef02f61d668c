"""Random survival forests (Ishwaran et al., 2008), with scikit-survival's parameters."""

from dataclasses import replace
from typing import Any, NoReturn, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from .. import limits
from ..checks import State
from ..data.arrays import Floats
from ..data.weights import as_weights
from ..engine.curves import Curves, mean_curves
from ..engine.kernel import naming_infinity
from ..fitting.spec import BaggingSpec
from ..model.fitted import Fitted
from ..model.step_function import StepFunction
from ..tasks import Survival
from .base import Model, read_rows, threads_of
from .docstrings import documented
from .forest_base import Forest
from .parameters import BOOLEAN, RULES, Rule
from .structure import read_only
from .tree import DecisionTree


class SurvivalModel(Model):
    """What a survival forest shares with its members."""

    _task = Survival
    _multiple_outputs = False
    _rules = RULES | {"low_memory": BOOLEAN, "oob_score": BOOLEAN | Rule("a metric", callable)}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def predict_survival_function(
        self, X: Any, return_array: bool = False, *, times: Any = None
    ) -> NDArray[Any]:
        """Predict each row's chance of no event by each time: its leaves' mean Kaplan-Meier curve.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
        return_array : bool, default=False
            Return the values at `unique_times_`, in place of functions.
        times : float or list of float, optional
            Return the values at just these times. A curve is flat after the last time in the
            training data.

        Returns
        -------
        ndarray of shape (n_rows, n_times), or of a StepFunction for each row
        """
        return self._curves(X, return_array, times, survival=True)

    def predict_cumulative_hazard_function(
        self, X: Any, return_array: bool = False, *, times: Any = None
    ) -> NDArray[Any]:
        """Predict each row's cumulative hazard: its leaves' mean Nelson-Aalen curve.

        Parameters
        ----------
        X, return_array, times
            As in `predict_survival_function`.

        Returns
        -------
        ndarray of shape (n_rows, n_times), or of a StepFunction for each row
        """
        return self._curves(X, return_array, times, survival=False)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give Harrell's C: the share of comparable pairs of rows that the risks put in order.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
        y : structured array of shape (n_rows,), or table of shape (n_rows, 2)
            Each row's (event, time).
        sample_weight : array-like of shape (n_rows,), optional
            A pair counts by the product of its rows' weights.

        Returns
        -------
        float
            1 is perfect, and 0.5 is chance.
        """
        fitted, scores = self._scores(X)
        task, n_rows = fitted.task, len(scores)
        c = task.metric.value(
            scores, task.encode(task.as_table(y, n_rows)), as_weights(sample_weight, n_rows)
        )
        if np.isnan(c):
            raise ValueError(
                "y has no comparable pair: no row is known to outlive another's event."
            )
        return float(c)

    def _curves(self, X: Any, return_array: bool, times: Any, *, survival: bool) -> NDArray[Any]:
        fitted, rows = read_rows(self, X)
        if not fitted.trees.find(Curves):
            raise ValueError("Curves need every tree to have been fitted with low_memory=False.")
        wanted = cast(Survival, fitted.task).times if times is None else _as_times(times)
        what = "Rows times the times of their curves (pass fewer rows, or times=)"
        limits.check(rows.shape[0] * len(wanted), limits.CURVE_POINTS, what)
        grid, places = np.unique(wanted, return_inverse=True)
        with naming_infinity(fitted.schema, rows):
            values = mean_curves(fitted.trees, rows, grid, threads_of(self), survival=survival)
        if times is not None:
            return values[:, places]
        if return_array:
            return values
        return np.array([StepFunction(grid, y, float(survival)) for y in values])

    def _attributes(self, fitted: Fitted) -> State:
        task = cast(Survival, fitted.task)
        arrays = {"unique_times_": task.times, "is_event_time_": task.is_event}
        return super()._attributes(fitted) | {name: read_only(x) for name, x in arrays.items()}


def _as_times(times: Any) -> Floats:
    values = np.atleast_1d(times)
    numeric = values.ndim == 1 and len(values) and values.dtype.kind in "fiu"
    if not numeric or not (values >= 0).all():
        raise ValueError(f"times must be one or more numbers of at least 0. Got {times!r}.")
    return values.astype(float)


class SurvivalTree(SurvivalModel, DecisionTree):
    """One member of a survival forest."""

    criterion, min_impurity_decrease, ccp_alpha, monotonic_cst = "logrank", 0.0, 0.0, None

    def __init__(
        self,
        *,
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 6,
        min_samples_leaf: float = 3,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        categorical_features: Any = "from_dtype",
        date_features: str = "ordered",
        handle_unknown: str = "ignore",
    ) -> None:
        self._keep(locals())

    def fit(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(
            "A survival tree is grown only by its forest. For one tree on all the rows, fit "
            "RandomSurvivalForest(1, bootstrap=False, max_features=None)."
        )


class SurvivalForest(SurvivalModel, Forest):
    _tree = SurvivalTree

    low_memory: bool

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = None,
        min_samples_split: float = 6,
        min_samples_leaf: float = 3,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        max_samples: float | None = None,
        low_memory: bool = False,
        categorical_features: Any = "from_dtype",
        date_features: str = "ordered",
        handle_unknown: str = "ignore",
    ) -> None:
        self._keep(locals())

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict each row's risk. The higher it is, the sooner the event is expected.

        Returns
        -------
        ndarray of shape (n_rows,)
            The row's cumulative hazard, summed over the distinct event times of training.
        """
        return super().predict(X)

    def _spec(self) -> BaggingSpec:
        return replace(super()._spec(), low_memory=bool(self.low_memory))


_documented = documented(
    """
    unique_times_ : ndarray of shape (n_times,)
        The distinct times of training, of events and of censoring, ascending.
    is_event_time_ : ndarray of bool of shape (n_times,)
        Whether an event was seen at each of them.
    estimator_, estimators_, estimators_samples_, n_estimators_
        As in `RandomForestRegressor`.
    oob_score_ : float
        With `oob_score`, Harrell's C of the out-of-bag risks.
    oob_prediction_ : ndarray of shape (n_rows,)
        With `oob_score`, those risks; NaN for a row that no tree left out.
    feature_importances_, max_features_, min_samples_leaf_, tuning_results_
        Not available: the log-rank test has no impurity, and nothing is tuned. Use
        `OutOfBag.importance`.
    """,
    max_features=(
        'int, float, "sqrt", "log2" or None',
        "The number of columns to consider at each split, including constant ones. A float is a "
        "fraction of all columns, and None means all of them.",
    ),
    low_memory=("bool", "Whether to discard the curves, so that the model predicts only risks."),
    oob_score=(
        "bool or callable",
        "Whether to compute the out-of-bag score, by Harrell's C or by ``metric(y, risk)``.",
    ),
)


@_documented
class RandomSurvivalForest(SurvivalForest):
    """A random forest for the time to an event, where some times are censored.

    Each node takes the split with the greatest log-rank statistic among a few columns drawn at
    random. `y` is a structured array, or a table of two columns, of (event, time).
    """


@_documented
class ExtraSurvivalTrees(SurvivalForest):
    """A survival forest in which each candidate column is cut at a random point.

    `y` is a structured array, or a table of two columns, of (event, time).
    """

    _splitter = "random"
