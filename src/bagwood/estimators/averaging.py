"""Ensembles that average independent members: what forests and Bagging share.

`fitting/bagging.py` has the algorithm.
"""

from collections.abc import Mapping
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from ..fitting.bagging import fit_bagging
from ..fitting.plan import Make, plan_fit
from ..fitting.scoring import check_oob_score
from ..fitting.spec import BaggingSpec
from ..model.fitted import Fitted
from ..model.parts import Draws
from ..model.training import Reader, Training
from .base import adopt, fitted_of, read_rows, threads_of
from .docstrings import extended
from .ensemble import Ensemble
from .parameters import check_parameters, draw_seed

ATTRIBUTES = """
    estimator_ : estimator
        The base estimator, of which copies are fitted.
    estimators_ : list of estimators
        The fitted estimators. Trees are views of the model, which are created on first use.
        Changing the list changes the model.
    estimators_samples_ : list of ndarray
        The row indices of each estimator's bootstrap sample, including repeats.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the impurity that the trees removed.
    n_estimators_ : int
        The number of fitted estimators.
    oob_score_ : float
        With `oob_score`, the score of the out-of-bag predictions.
    oob_decision_function_, oob_prediction_ : ndarray
        With `oob_score`, a classifier's probabilities or a regressor's values for the training
        rows; NaN for a row that no estimator left out.
"""
AUTO = extended("n_estimators", "auto", "adds more until the out-of-bag loss stops improving.")


class AveragingEnsemble(Ensemble):
    # Routed groups are for the splitter, as in scikit-learn, unless set_fit_request asks for them.
    __metadata_request__fit = {"groups": False}  # noqa: RUF012

    _parts = (Draws,)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow each tree on its own sample of the rows.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
            Text, categories, dates and missing values need no preprocessing.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        sample_weight : array-like of shape (n_rows,), optional
            Relative weights. A bootstrap draws the rows by them; otherwise they act in the splits
            and leaves. They weight the out-of-bag score too. Rows of weight zero are ignored.
        groups : array-like of shape (n_rows,), optional
            Bootstrap samples draw whole groups, so that related rows do not inflate out-of-bag
            scores.
        """
        fit_averaging(self, X, y, sample_weight, groups, {})
        return self

    @property
    def estimators_samples_(self) -> list[NDArray[np.intp]]:
        fitted = fitted_of(self)
        bags = [fitted[Draws].rows(t) for t in range(len(fitted.members))]
        if any(rows is None for rows in bags):
            raise AttributeError("This model's estimators were not all drawn from the same rows.")
        return cast(list[NDArray[np.intp]], bags)

    @property
    def n_estimators_(self) -> int:
        return len(self)

    def _spec(self) -> BaggingSpec:
        return BaggingSpec(
            self._reader(),
            self._learner(),
            self.n_estimators,
            bootstrap=bool(self.bootstrap),
            max_samples=self.max_samples,
            sampling=getattr(self, "sampling", "uniform"),
            oob_score=self.oob_score,
            hard=getattr(self, "voting", "soft") == "hard",
            oob_leaves=getattr(self, "leaf_estimate", "in_bag") == "oob",
        )


def spec_of(model: AveragingEnsemble) -> BaggingSpec:
    """What the parameters ask for, once they are checked."""
    check_parameters(model, model._rules)
    check_oob_score(model.oob_score)
    return model._spec()


def continues(model: Ensemble) -> bool:
    """Whether a fit would add to the members that are there."""
    return bool(model.warm_start) and model.__sklearn_is_fitted__()


def start_fit(
    model: Ensemble, reader: Reader, X: Any, y: Any, sample_weight: Any
) -> tuple[Training, int, Fitted | None]:
    """The data and the seed of a fit, and the model that a warm start adds to."""
    if not continues(model):
        return reader.read(X, y, sample_weight), draw_seed(model.random_state), None
    kept, rows = read_rows(model, X)
    return reader.read_again(kept.schema, kept.task, rows, y, sample_weight), kept[Draws].seed, kept


def fit_averaging(
    model: AveragingEnsemble,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    fit_params: Mapping[str, Any],
    make: Make | None = None,
) -> None:
    """Read the data, plan the members, make them, and adopt the result."""
    spec = spec_of(model)
    data, seed, kept = start_fit(model, spec.reader, X, y, sample_weight)
    threads = threads_of(model)
    plan = plan_fit(spec, data, groups, fit_params, seed, None if make else threads)
    adopt(model, *fit_bagging(spec, plan, kept, threads, bool(model.verbose), make))
