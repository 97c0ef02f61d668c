"""Random forests and extra trees: bagged trees that draw their candidate columns in each node."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .bagged import ATTRIBUTES, Bagged
from .base import Classifier, Regressor
from .docstrings import documented
from .parameters import CLASSIFIER_RULES, one_of
from .structure import paths
from .tree import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor


class Forest(Bagged):
    _splitter: ClassVar[str] = "best"

    @property
    def estimator_params(self) -> tuple[str, ...]:
        """The parameters that the forest hands to its trees."""
        return tuple(name for name in self.estimator.get_params() if name != "splitter")

    @property
    def estimator(self) -> DecisionTree:
        """The kind of tree that the forest grows."""
        kind = DecisionTreeClassifier if self._classifies else DecisionTreeRegressor
        return kind(splitter=self._splitter)

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_estimators)
            Node numbers, as in each member's `tree_`.
        """
        leaves = self._on_rows(X, lambda rows: self._trees().leaves(rows, self._threads()))
        return leaves.T.astype(np.intp)

    def decision_path(self, X: Any) -> tuple[sparse.csr_matrix, NDArray[np.int64]]:
        """Find the nodes that each row passes.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        indicator : sparse matrix of shape (n_rows, nodes of all trees)
        n_nodes_ptr : ndarray of shape (n_estimators + 1,)
            Where each tree's nodes begin among the columns.
        """
        trees = self._trees()
        each = [paths(trees[t : t + 1], leaves) for t, leaves in enumerate(self.apply(X).T)]
        return sparse.hstack(each, format="csr"), trees.node_start.copy()

    def _learner(self) -> DecisionTree:
        tree = self.estimator
        vars(tree).update({name: getattr(self, name) for name in vars(tree) if name != "splitter"})
        return tree


class ForestClassifier(Classifier, Forest):
    _rules = CLASSIFIER_RULES | {
        "class_weight": one_of("balanced_subsample") | CLASSIFIER_RULES["class_weight"]
    }


class ForestRegressor(Regressor, Forest):
    pass


@documented(ATTRIBUTES)
class RandomForestClassifier(ForestClassifier):
    """Breiman's random forest for classes.

    Each tree grows on its own bootstrap sample, and each node takes the exact best split of a few
    columns drawn at random. The trees vote.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        voting: str = "soft",
        sampling: str = "uniform",
    ) -> None:
        self._keep(locals())


@documented(ATTRIBUTES)
class RandomForestRegressor(ForestRegressor):
    """Breiman's random forest for regression.

    Each tree grows on its own bootstrap sample, and each node takes the exact best split of the
    columns that it draws. The trees' predictions are averaged.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self._keep(locals())


@documented(ATTRIBUTES)
class ExtraTreesClassifier(ForestClassifier):
    """Extremely randomised trees for classes: each candidate column is cut at a random point."""

    _splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        voting: str = "soft",
        sampling: str = "uniform",
    ) -> None:
        self._keep(locals())


@documented(ATTRIBUTES)
class ExtraTreesRegressor(ForestRegressor):
    """Extremely randomised trees for regression: each candidate column is cut at a random point."""

    _splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self._keep(locals())
