"""What all forests share: bagged trees that draw their candidate columns in each node."""

from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..checks import require
from ..data.arrays import Floats
from ..engine.nodes import paths
from ..engine.quantiles import LeafTargets
from ..fitting.spec import BaggingSpec
from ..model import uncertainty
from ..model.fitted import Fitted
from ..model.parts import Calibration, Tuning
from ..model.parts.tuning import TUNABLE
from .averaging import AveragingEnsemble
from .base import Classifier, Regressor, fitted_of, read_rows, threads_of
from .calibrated import PredictsIntervals, PredictsSets, calibrated_rows
from .parameters import AVERAGING_RULES, CLASSIFIER_RULES, REGRESSOR_RULES, RULES, one_of
from .tree import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor

_RULES = AVERAGING_RULES | {name: RULES[name] | one_of("oob") for name in TUNABLE}


class Forest(AveragingEnsemble):
    _splitter: ClassVar[str] = "best"
    _uncertainty: ClassVar[Literal["sets", "intervals"]]  # what `uncertainty=True` gives

    @property
    def max_features_(self) -> int:
        return self._tuning("max_features_").chosen["max_features"]

    @property
    def min_samples_leaf_(self) -> int:
        return self._tuning("min_samples_leaf_").chosen["min_samples_leaf"]

    @property
    def tuning_results_(self) -> dict[str, NDArray[Any]]:
        tuning = self._tuning("tuning_results_")
        return {name: getattr(tuning, name).copy() for name in (*TUNABLE, "loss")}

    @property
    def estimator_params(self) -> tuple[str, ...]:
        """The parameters that the forest hands to its trees."""
        return tuple(name for name in self.estimator.get_params() if name != "splitter")

    @property
    def estimator(self) -> DecisionTree:
        """The kind of tree that the forest grows."""
        return self._tree(splitter=self._splitter)

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the leaf that each row reaches in each tree.

        Returns
        -------
        ndarray of shape (n_rows, n_estimators)
            Node numbers, as in each tree's `tree_`.
        """
        fitted, rows = read_rows(self, X)
        return fitted.leaves(rows, threads_of(self)).T

    def decision_path(self, X: Any) -> tuple[sparse.csr_matrix, NDArray[np.int64]]:
        """Find the nodes that each row passes.

        Returns
        -------
        indicator : sparse matrix of shape (n_rows, nodes of all trees)
        n_nodes_ptr : ndarray of shape (n_estimators + 1,)
            Where each tree's nodes begin among the columns.
        """
        fitted, rows = read_rows(self, X)
        trees, threads = fitted.trees, threads_of(self)
        return paths(trees, fitted.leaves(rows, threads), threads), trees.node_start.copy()

    def _learner(self) -> DecisionTree:
        tree = self.estimator
        for name in vars(tree).keys() - {"splitter"}:
            setattr(tree, name, getattr(self, name))
        for name in self._to_tune():  # 1 holds the place until a fit has chosen
            tuning = fitted_of(self).find(Tuning) if self.__sklearn_is_fitted__() else None
            setattr(tree, name, tuning.chosen[name] if tuning else 1)
        return tree

    def _spec(self) -> BaggingSpec:
        return replace(
            super()._spec(),
            draws_by_class=True,
            tuned=self._to_tune(),
            uncertainty=self._uncertainty if getattr(self, "uncertainty", False) else None,
        )

    def _to_tune(self) -> tuple[str, ...]:
        return tuple(name for name in TUNABLE if getattr(self, name) == "oob")

    def _tuning(self, attribute: str) -> Tuning:
        if (tuning := fitted_of(self).find(Tuning)) is None:
            raise AttributeError(f'{attribute} needs max_features or min_samples_leaf to be "oob".')
        return tuning


class ForestClassifier(Classifier, Forest, PredictsSets):
    _tree = DecisionTreeClassifier
    _uncertainty = "sets"
    _optional_parts = (Tuning, Calibration)
    _rules = (
        CLASSIFIER_RULES
        | _RULES
        | {"class_weight": one_of("balanced_subsample") | CLASSIFIER_RULES["class_weight"]}
    )


class ForestRegressor(Regressor, Forest, PredictsIntervals):
    _tree = DecisionTreeRegressor
    _uncertainty = "intervals"
    _optional_parts = (Tuning, Calibration)
    _rules = REGRESSOR_RULES | _RULES

    def predict_quantiles(self, X: Any, quantiles: Any) -> Floats:
        """Predict quantiles of each row's target, as a quantile regression forest.

        They are those of the training targets in the row's leaves, with each tree counting
        equally, and are not calibrated. Needs ``uncertainty=True``.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
        quantiles : float or list of float
            From 0 to 1, in any order.

        Returns
        -------
        ndarray of shape (n_rows, n_quantiles)
        """
        fitted, rows = calibrated_rows(self, "predict_quantiles", X)
        return uncertainty.predict_quantiles(fitted, rows, quantiles, threads_of(self))

    def _check_loaded(self, fitted: Fitted) -> None:
        super()._check_loaded(fitted)
        both = bool(fitted.find(Calibration)) == bool(fitted.trees.find(LeafTargets))
        require(both, "intervals lack a part")
