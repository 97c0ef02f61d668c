"""Bagging of any learner. Trees run on the forest's engine, and others through joblib."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.metaestimators import available_if

from ..checks import is_whole
from ..data.arrays import Floats
from ..fitting.spec import BaggingSpec
from ..model.fitted import Fitted
from ..model.learners import Learners
from ..model.parts import Draws
from .averaging import ATTRIBUTES, AUTO, AveragingEnsemble, fit_averaging
from .base import Classifier, Regressor, fitted_of, read_rows, threads_of
from .docstrings import documented
from .ensemble import WrapsLearner
from .parameters import AVERAGING_RULES, CLASSIFIER_RULES, FRACTION, REGRESSOR_RULES, whole
from .tree import DecisionTreeClassifier, DecisionTreeRegressor

_RULES = AVERAGING_RULES | {"max_features": whole(1) | FRACTION}
_METHODS = ("fit", "predict", "predict_proba", "predict_log_proba", "decision_function")

_documented = documented(
    ATTRIBUTES + "    estimators_features_ : list of ndarray\n        Each estimator's columns.",
    max_features=("int or float", "The number, or fraction, of columns that each estimator gets."),
    n_estimators=AUTO,
)


class Bagging(WrapsLearner, AveragingEnsemble):
    max_features: float
    bootstrap_features: bool

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **fit_params: Any
    ) -> Self:
        """Fit each estimator on its own sample of the rows.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
            An estimator that is not a tree gets it in the same form.
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            Relative weights. A bootstrap draws the rows by them; otherwise the estimator gets them.
        groups : array-like of shape (n_rows,), optional
            Bootstrap samples draw whole groups, so that related rows do not inflate out-of-bag
            scores.
        **fit_params
            Passed to the estimator's `fit`. Those with an entry for each row are sampled with X.
        """
        fit_averaging(self, X, y, sample_weight, groups, routed(self, "fit", fit_params))
        return self

    def predict(self, X: Any, **params: Any) -> NDArray[Any]:
        """Predict a class or a value for each row.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
        """
        fitted, scores = self._average(X, "predict", params)
        return fitted.decide(scores)

    @property
    def estimators_features_(self) -> list[NDArray[np.intp]]:
        fitted = fitted_of(self)
        members, every = fitted.members, np.arange(len(fitted.schema.kinds))
        drawn = members.columns if isinstance(members, Learners) else None
        drawn = drawn or [fitted[Draws].columns(t) for t in range(len(members))]
        return [every.copy() if columns is None else columns.astype(np.intp) for columns in drawn]

    @estimators_features_.setter
    def estimators_features_(self, columns: list[Any]) -> None:
        # scikit-learn's users extend or cut this list along with estimators_.
        if not all(map(np.array_equal, self.estimators_features_, columns)):
            raise ValueError("Each estimator keeps its own columns. Assign estimators_ alone.")

    def get_metadata_routing(self) -> MetadataRouter:
        """Return how scikit-learn's metadata routing reaches the base estimator."""
        mapping = MethodMapping()
        for method in _METHODS:
            mapping.add(caller=method, callee=self._callee(method))
        request = self._get_metadata_request()
        wanted = get_routing_for_object(self.estimator).consumes("fit", ["sample_weight"])
        if wanted and request.fit.requests.get("sample_weight") is None:  # they reach it through us
            request.fit.add_request(param="sample_weight", alias=True)
        router = MetadataRouter(owner=self).add_self_request(request)
        if self._uses_our_trees():
            return router
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def _callee(self, method: str) -> str:
        if not method.startswith("predict"):
            return method
        soft = hasattr(self.estimator, "predict_proba") and getattr(self, "voting", "") == "soft"
        return "predict_proba" if soft else "predict"

    def _spec(self) -> BaggingSpec:
        repeats, wanted = bool(self.bootstrap_features), self.max_features
        every_column = wanted == 1 and not is_whole(wanted) and not repeats
        return replace(
            super()._spec(),
            member_features=None if every_column else wanted,
            bootstrap_features=repeats,
        )

    def _average(self, X: Any, method: str, params: dict[str, Any]) -> tuple[Fitted, Floats]:
        """`_scores`, with parameters for the members' own method."""
        if not (params := routed(self, method, params)):
            return self._scores(X)
        fitted, rows = read_rows(self, X)
        assert isinstance(fitted.members, Learners)
        fitted = replace(fitted, members=replace(fitted.members, params=params))
        return fitted, fitted.scores(rows, threads_of(self))


def routed(model: AveragingEnsemble, method: str, params: dict[str, Any]) -> dict[str, Any]:
    """Of a method's keyword arguments, those for the members."""
    if not params:
        return params
    if not isinstance(model, Bagging) or model._uses_our_trees():
        raise TypeError(f"{method}() got an unexpected keyword argument {next(iter(params))!r}")
    if not get_config()["enable_metadata_routing"]:
        return params
    return dict(process_routing(model, method, **params).estimator[model._callee(method)])


@_documented
class BaggingClassifier(Classifier, Bagging):
    """Bootstrap aggregating for classification: a vote of estimators fitted on random samples.

    The default estimator is a fully grown decision tree.
    """

    _rules = CLASSIFIER_RULES | _RULES
    _tree = DecisionTreeClassifier
    _multiple_outputs = False

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int | str = 10,
        *,
        max_samples: float | None = None,
        max_features: float = 1.0,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        oob_score: Any = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        categorical_features: Any = "from_dtype",
        date_features: str = "ordered",
        handle_unknown: str = "ignore",
        voting: str = "soft",
        sampling: str = "uniform",
        leaf_estimate: str = "in_bag",
    ) -> None:
        self._keep(locals())

    def predict_proba(self, X: Any, **params: Any) -> Floats:
        """Predict each class's mean probability, or share of votes.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        return self._average(X, "predict_proba", params)[1]

    def predict_log_proba(self, X: Any, **params: Any) -> Floats:
        """Predict the logarithm of `predict_proba`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        with np.errstate(divide="ignore"):
            return np.log(self._average(X, "predict_log_proba", params)[1])

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any, **params: Any) -> Floats:
        """Average the decision functions of the estimators whose samples held every class.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
        **params
            Passed to the same method of each estimator.

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or (n_rows,) for two classes
        """
        fitted, X = read_rows(self, X)
        members = fitted.members
        assert isinstance(members, Learners)
        params = routed(self, "decision_function", params)
        complete = [
            (t, learner)
            for t, learner in enumerate(members.fitted)
            if len(learner.classes_) == fitted.task.width and hasattr(learner, "decision_function")
        ]
        if not complete:
            raise ValueError("No bootstrap sample held every class. Use sampling='stratified'.")
        total = sum(x.decision_function(members.seen_by(t, X), **params) for t, x in complete)
        return np.asarray(total) / len(complete)


@_documented
class BaggingRegressor(Regressor, Bagging):
    """Bootstrap aggregating for regression: the mean of estimators fitted on random samples.

    The default estimator is a fully grown decision tree.
    """

    _rules = REGRESSOR_RULES | _RULES
    _tree = DecisionTreeRegressor

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int | str = 10,
        *,
        max_samples: float | None = None,
        max_features: float = 1.0,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        oob_score: Any = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        categorical_features: Any = "from_dtype",
        date_features: str = "ordered",
        handle_unknown: str = "ignore",
        leaf_estimate: str = "in_bag",
    ) -> None:
        self._keep(locals())
