"""What the rows that each member left out can tell about a forest or a Bagging model."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import get_scorer_names

from ..checks import State
from ..data.arrays import Floats
from ..engine.oob import OobPass
from ..estimators.base import fitted_of
from ..format.migrations import upgrade_out_of_bag
from ..model.training import Training
from . import curves
from .column_sets import Together
from .disjoint import between_over_within
from .diversity import Diversity, measure_diversity
from .importance import Importance, permutation_importance
from .neighbors import Neighbors, nearest_rows, outlier_scores
from .oob_data import OobData, read_training, scoring_few_rows
from .standard_errors import standard_errors
from .tabular import Columns, Tabular

Scoring = str | Callable[..., float] | None


class OutOfBag(Tabular):
    """Assess a fitted forest or Bagging model on its out-of-bag training rows.

    Only `standard_error` fits anything, and every result is the same each time.

    Parameters
    ----------
    model : forest or Bagging estimator
        A fitted or loaded model whose samples leave rows out. It need not have had
        ``oob_score=True``.
    X, y, sample_weight
        What was passed to its `fit`. Other data is refused. X may be kept without a copy, so
        leave it unchanged while this object is in use.

    Attributes
    ----------
    metric : {"accuracy", "r2", "concordance"}
        The score that ``scoring=None`` stands for.
    curve_metric : str
        The default score of `curve` and `importance`. It is "d2_brier_score" where one class has
        over four fifths of the weight, since accuracy then hardly moves.
    """

    def __init__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> None:
        self._oob = OobData(model, read_training(model, X, y, sample_weight))
        task = self._oob.task
        self.metric = self.curve_metric = task.metric.name
        if task.is_lopsided(self._oob.targets, self._oob.data.weights):
            self.curve_metric = task.proper_metric.name

    def __getstate__(self) -> State:
        data = self._oob.data
        arrays = {name: getattr(data, name) for name in ("X", "targets", "weights", "encoded")}
        return {name: x for name, x in vars(self).items() if name not in ("_oob", "_pass")} | {
            "_model": self._oob.model,
            "_data": arrays,
        }

    def __setstate__(self, pickled: State) -> None:
        pickled = upgrade_out_of_bag(pickled)
        pickled.setdefault("curve_metric", pickled["metric"])
        model, data = pickled.pop("_model"), pickled.pop("_data")
        fitted = fitted_of(model)
        arrays = (data[name] for name in ("X", "targets", "weights", "encoded"))
        vars(self).update(
            pickled, _oob=OobData(model, Training(fitted.schema, fitted.task, *arrays))
        )

    def __repr__(self) -> str:
        oob = self._oob
        return f"<OutOfBag: {type(oob.model).__name__}, {len(oob)} estimators, {oob.n_rows:,} rows>"

    def _title(self) -> str:
        return f"Out-of-bag predictions of {type(self._oob.model).__name__}"

    def _columns(self) -> Columns:
        scores, names = self._pass.scores, self._oob.task.score_names
        names = [f"prediction {name}" for name in names] if len(names) > 1 else ["prediction"]
        rows = [("row", np.arange(len(scores))), ("members", self._pass.counts)]
        return [*rows, *zip(names, scores.T, strict=True)]

    @property
    def prediction(self) -> Floats:
        """Each row's out-of-bag class probabilities or value, or NaN if it was never left out.

        The same as a model's ``oob_decision_function_`` or ``oob_prediction_``.
        """
        return self._oob.task.as_oob(self._pass.scores.copy())

    @property
    def counts(self) -> NDArray[np.int64]:
        """For each row, the number of estimators that contribute to its `prediction`."""
        return self._pass.counts.copy()

    def score(self, scoring: Scoring = None) -> float:
        """Estimate how well the model does on new rows.

        Parameters
        ----------
        scoring : str or callable, optional
            A scikit-learn scorer's name, or a ``metric(y_true, y_pred)``. The default is accuracy,
            R² or Harrell's C.

        Returns
        -------
        float
            The score of `prediction`, over the rows that have one.
        """
        own = self.metric, self._oob.task.proper_metric.name
        named = isinstance(scoring, str) and scoring in (*own, *get_scorer_names())
        if not (scoring is None or named or callable(scoring)):
            raise ValueError(
                f"scoring={scoring!r} is neither among sklearn.metrics.get_scorer_names() nor a "
                "metric(y_true, y_pred)."
            )
        return self._oob.score(scoring, self._pass.scores)

    def curve(self, scoring: Scoring = None) -> Floats:
        """Score the first estimator alone, the first two together, and so on.

        Parameters
        ----------
        scoring : str or callable, optional
            As in `score`, but the default is `curve_metric`.

        Returns
        -------
        ndarray of shape (n_estimators,)
            Each score uses the rows that have a prediction so far, and is NaN if they are too few.
        """
        oob, scoring = self._oob, self.curve_metric if scoring is None else scoring
        by_vote = fitted_of(oob.model).threshold is None
        if by_vote and oob.is_default(scoring) and self.metric in curves.CURVES:
            return curves.CURVES[self.metric](oob, self._pass)
        if scoring == oob.task.proper_metric.name and curves.suits_kernel(oob):
            return curves.brier_curve(oob)
        return curves.scored_curve(oob, self._tried(scoring))

    def member_scores(self, scoring: Scoring = None) -> Floats:
        """Score each estimator alone, on its own out-of-bag rows.

        Parameters
        ----------
        scoring : str or callable, optional
            As in `score`.

        Returns
        -------
        ndarray of shape (n_estimators,)
            NaN for an estimator whose rows are too few for the score.
        """
        oob, scoring = self._oob, self._tried(scoring)
        with scoring_few_rows():
            scores = [
                oob.score_if_defined(scoring, got, rows) for rows, got in oob.scored_predictions()
            ]
        return np.array(scores)

    def importance(
        self,
        scoring: Scoring = None,
        *,
        conditional: bool = False,
        together: Together | None = None,
    ) -> Importance:
        """Measure how far an estimator's out-of-bag score falls when one column is shuffled.

        Trees answer from their in-bag leaves here, whatever the model's ``leaf_estimate``.

        Parameters
        ----------
        scoring : str or callable, optional
            As in `score`, but the default is `curve_metric`. A scorer other than `metric` and
            "d2_brier_score" is called once for each estimator and column.
        conditional : bool, default=False
            Measure what a column adds beyond the others, by shuffling it among rows that are alike
            in the columns related to it (Strobl et al., 2008). The estimators must be trees.
            ``p_values`` still test against no use at all.
        together : dict, optional
            Names for lists of columns, by name or position, that are shuffled as one. The lists
            may overlap. They come first in the result, and then the columns that are in none.

        Returns
        -------
        Importance
            ``names``, ``mean``, ``std_error`` and ``p_values``, in the order of the columns.
        """
        scoring = self.curve_metric if scoring is None else scoring
        return permutation_importance(self._oob, self._tried(scoring), conditional, together)

    def diversity(self) -> Diversity:
        """Measure how accurate the estimators are, and how similar their mistakes are.

        Returns
        -------
        Diversity
            ``member_error`` and ``ensemble_error``; Breiman's ``strength``, ``correlation`` and
            ``bound``; and for two classes the ``independent_error`` and ``hoeffding_bound`` of
            independent estimators, which are an ideal and not a guarantee.
        """
        return measure_diversity(self._oob, curves.error_curve(self._oob, self._pass))

    def neighbors(self, k: int = 5) -> Neighbors:
        """Find the training rows that most often share a leaf with each row, over all trees.

        Parameters
        ----------
        k : int, default=5
            How many to find. A row is not its own neighbour.

        Returns
        -------
        Neighbors
            ``indices`` and ``proximity``, each of shape (n_rows, k), nearest first.
        """
        return nearest_rows(self._oob, k)

    def outliers(self) -> Floats:
        """Give Breiman's outlier score, which is high for a row that seldom meets its own class.

        Returns
        -------
        ndarray of shape (n_rows,)
            One over the sum of a row's squared proximities to the rows of its class (in
            regression, to all rows), in median absolute deviations above that class's median.
            NaN for a row of weight zero.
        """
        return outlier_scores(self._oob)

    def standard_error(self, X: Any, method: str = "disjoint") -> Floats:
        """Estimate how much each prediction would vary if the model were fitted on fresh samples.

        It leaves out the model's bias and the noise in the target; `predict_interval` covers those.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
            Any rows, as for `predict`.
        method : {"disjoint", "infinitesimal", "averaged"}, default="disjoint"
            "disjoint" scales the spread of the estimators' predictions by a factor that the first
            call measures, by fitting more estimators on disjoint parts of the data. The others fit
            nothing, but need about as many estimators as training rows and run low for deep trees:
            the infinitesimal jackknife of Wager, Hastie and Efron (2014), and its average with the
            ordinary jackknife.

        Returns
        -------
        ndarray of shape (n_rows,), (n_rows, n_outputs) or (n_rows, n_classes)
            Of each value, or of each class's probability, laid out as `prediction` is.

        Raises
        ------
        ValueError
            For ``leaf_estimate="oob"``, fewer than 20 estimators or 9 rows, and merged models whose
            bootstrap samples repeat or were drawn in different ways.
        """
        return self._oob.task.as_oob(standard_errors(self._oob, X, method, lambda: self._ratio))

    @cached_property
    def _ratio(self) -> Floats:
        return between_over_within(self._oob)

    @cached_property
    def _pass(self) -> OobPass:
        run = curves.run_pass(self._oob)
        if gaps := np.count_nonzero(run.counts == 0):
            warnings.warn(
                f"{gaps:,} of {len(run.counts):,} rows have no out-of-bag prediction. They get "
                "NaN and stay out of the scores; more estimators would predict them.",
                stacklevel=4,
            )
        return run

    def _tried(self, scoring: Scoring) -> Scoring:
        """Let a scorer that does not suit the model raise its error, before NaN can hide it."""
        if scoring not in (None, self.metric, self._oob.task.proper_metric.name):
            self.score(scoring)
        return scoring
