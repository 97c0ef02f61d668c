"""Single decision trees, which also serve as views of an ensemble's members."""

import sys
from typing import Any, Self

import numpy as np
import sklearn.tree
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from ..checks import State, require
from ..engine.nodes import paths
from ..engine.pruning import pruning_path
from ..fitting.settings import count_features, resolve, weigh_classes
from ..model.fitted import Fitted
from .base import Classifier, Model, Regressor, adopt, fitted_of, read_rows, threads_of
from .dependence import Recursion
from .docstrings import documented
from .parameters import check_parameters, draw_seed
from .shap_precision import keep_float64
from .structure import TreeStructure

_ATTRIBUTES = """
    tree_ : object
        Read-only arrays by node, named as in scikit-learn, and `to_frame()`.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the impurity removed.
    max_features_ : int
"""


class DecisionTree(Model):
    __metadata_request__fit = __metadata_request__predict = {"check_input": UNUSED}  # noqa: RUF012

    _warns_of_column_y = False
    _value_obstacle: str | None = None  # an ensemble sets it in its members: see `readers.py`

    max_features: Any
    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
            Text, categories, dates and missing values need no preprocessing.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        sample_weight : array-like of shape (n_rows,), optional
            Relative weights. Rows of weight zero are ignored.
        check_input : bool, default=True
            False permits skipping the checks, as in scikit-learn. They run all the same, here and
            in the other methods, since they are part of the one pass that reads X.
        """
        check_parameters(self, self._rules)
        data = self._reader().read(X, y, sample_weight)
        seed = draw_seed(self.random_state)
        settings = resolve(self, data)
        weights = weigh_classes(self, data, data.weights, by_rows=True)
        tree = data.grow(settings, seed, range(1), threads_of(self), weights=weights)
        adopt(self, Fitted(data.schema, data.task, tree, notes=data.fingerprint().as_notes()))
        return self

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """Predict a class or a value for each row of X.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
        """
        return super().predict(X)

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.intp]:
        """Find the leaf that each row reaches.

        Returns
        -------
        ndarray of shape (n_rows,)
            Node numbers, as in `tree_`.
        """
        fitted, rows = read_rows(self, X)
        return fitted.leaves(rows, threads_of(self))[0]

    def decision_path(self, X: Any, check_input: bool = True) -> sparse.csr_matrix:
        """Find the nodes that each row passes.

        Returns
        -------
        sparse matrix of shape (n_rows, n_nodes)
            1 where the row passes the node.
        """
        fitted, rows = read_rows(self, X)
        return paths(fitted.trees, fitted.leaves(rows, threads_of(self)), 1)

    def get_depth(self) -> int:
        """Return the greatest number of splits above any leaf."""
        return int(fitted_of(self).trees.depth[0])

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        return len(fitted_of(self).trees.leaf_rows)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow an unpruned tree, and find every `ccp_alpha` at which it loses a branch.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        Bunch
            `ccp_alphas`, and `impurities`: the leaves' weighted impurity at each.
        """
        whole = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning_path(fitted_of(whole).trees)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    @property
    def tree_(self) -> TreeStructure:
        keep_float64(sys._getframe(1), fitted_of(self))
        return self._cached("tree", lambda fitted: TreeStructure(fitted, self._value_obstacle))

    @property
    def max_features_(self) -> int:
        return count_features(self.max_features, len(fitted_of(self).schema.features))

    def _check_loaded(self, fitted: Fitted) -> None:
        super()._check_loaded(fitted)
        require(len(fitted.members) == 1, "a decision tree holds several trees")


@documented(_ATTRIBUTES)
class DecisionTreeClassifier(Classifier, DecisionTree):
    """A classification tree with exact splits."""

    __metadata_request__predict_proba = {"check_input": UNUSED}  # noqa: RUF012

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        date_features: str = "ordered",
        handle_unknown: str = "ignore",
    ) -> None:
        self._keep(locals())

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Predict the class shares of the leaf that each row of X reaches.

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or a list with one for each output
        """
        return super().predict_proba(X)

    def _attributes(self, fitted: Fitted) -> State:
        attributes = super()._attributes(fitted)
        if fitted.task.count > 1:  # an array in scikit-learn's trees, a list in its forests
            attributes["n_classes_"] = np.array(attributes["n_classes_"])
        return attributes


@documented(_ATTRIBUTES)
class DecisionTreeRegressor(Regressor, Recursion, DecisionTree):
    """A regression tree with exact splits."""

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        date_features: str = "ordered",
        handle_unknown: str = "ignore",
    ) -> None:
        self._keep(locals())


# Other packages then take ours as they are: see `readers.py`.
sklearn.tree.DecisionTreeClassifier.register(DecisionTreeClassifier)
sklearn.tree.DecisionTreeRegressor.register(DecisionTreeRegressor)

_OUR_TREES = {
    sklearn.tree.DecisionTreeClassifier: DecisionTreeClassifier,
    sklearn.tree.ExtraTreeClassifier: DecisionTreeClassifier,
    DecisionTreeClassifier: DecisionTreeClassifier,
    sklearn.tree.DecisionTreeRegressor: DecisionTreeRegressor,
    sklearn.tree.ExtraTreeRegressor: DecisionTreeRegressor,
    DecisionTreeRegressor: DecisionTreeRegressor,
}


def as_our_tree(learner: Any) -> DecisionTree | None:
    """Our tree with a plain decision tree's parameters. A subclass may behave otherwise."""
    kind = _OUR_TREES.get(type(learner))
    return kind(**learner.get_params()) if kind else None
