"""A tree's structure as scikit-learn lays it out: the `tree_` attribute, and decision paths."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..checks import State
from ..data.arrays import Floats
from ..data.columns import Level
from ..data.to_frame import to_frame
from ..engine.nodes import (
    NodeTable,
    lay_out_splits,
    measure,
    node_depths,
    paths,
    removed_impurity,
    shares,
)
from ..engine.oob_leaves import OobLeaves
from ..exports import PickledByName
from ..format.migrations import tree_of_first_release
from ..format.pickles import from_pickle, to_pickle
from ..format.state import pack, unpack
from ..model.fitted import Fitted
from .docstrings import document_methods
from .node_frame import left_levels, node_columns
from .readers import refusal, split_obstacle
from .sklearn_layout import Tree


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.setflags(write=False)
    return view


@document_methods
class TreeStructure(PickledByName):
    """Read-only arrays with an entry for each node, named as in scikit-learn's `Tree`.

    A row goes left where ``x <= threshold``. Where that cannot describe a split, as for a
    category or a date, `threshold` raises a ValueError. So does `value` in a tree of an ensemble
    with ``voting="hard"`` or ``leaf_estimate="oob"``. `to_frame` describes any tree.

    Attributes
    ----------
    children_left, children_right : ndarray of shape (node_count,)
        -1 in a leaf.
    feature, threshold : ndarray of shape (node_count,)
        -2 in a leaf.
    missing_go_to_left, impurity : ndarray of shape (node_count,)
    n_node_samples, weighted_n_node_samples : ndarray of shape (node_count,)
        The distinct training rows that reach each node, and their weight.
    n_classes : ndarray of shape (n_outputs,)
    node_count, capacity, n_leaves, max_depth, n_features, n_outputs, max_n_classes : int
    """

    def __init__(self, fitted: Fitted, value_obstacle: str | None = None) -> None:
        self._fitted, self._value_obstacle = fitted, value_obstacle
        tree, schema, task = fitted.trees, fitted.schema, fitted.task
        self._tree, self._schema, self._task = tree, schema, task
        self.node_count = self.capacity = len(tree.nodes)
        self.n_leaves = len(tree.leaf_rows)
        self.max_depth = int(tree.depth[0])
        self.n_features = len(tree.n_levels)
        self.n_outputs = task.count
        n_classes = tree.class_counts or (1,) * task.count
        self.n_classes, self.max_n_classes = read_only(np.array(n_classes)), max(n_classes)

        links, self._threshold, missing_left = lay_out_splits(tree)
        self.children_left, self.children_right, self.feature = read_only(links)
        self.missing_go_to_left = read_only(missing_left)
        rows, weight, self._value, impurity = measure(tree)
        self.n_node_samples = read_only(rows)
        self.weighted_n_node_samples = read_only(weight)
        self.impurity = read_only(impurity)

    @cached_property
    def _table(self) -> NodeTable:
        return NodeTable.of(self._tree)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks this too. scikit-learn's `Tree` takes no registration."""
        return Tree

    def __dir__(self) -> list[str]:
        return [*vars(self), *dir(type(self))]

    def __reduce__(self) -> tuple[Any, ...]:
        attributes = {"value_obstacle": self._value_obstacle}
        return object.__new__, (type(self),), to_pickle(attributes, self._fitted, pack)

    def __setstate__(self, pickled: State) -> None:
        if "format" in pickled:
            attributes, fitted = from_pickle(pickled, "The pickle of this tree_", unpack)
            assert fitted is not None
        else:
            attributes, fitted = {}, tree_of_first_release(pickled)
        TreeStructure.__init__(self, fitted, attributes.get("value_obstacle"))

    @cached_property
    def threshold(self) -> Floats:
        """For each split, the largest value that goes to the left child."""
        used = () if self._schema.all_numbers else self._tree.used_columns()
        if obstacle := split_obstacle(self._fitted, used):
            raise refusal("threshold", obstacle)
        return read_only(self._threshold)

    @cached_property
    def value(self) -> Floats:
        """Class fractions or regression values, of shape (n_nodes, n_outputs, max_n_classes)."""
        if self._value_obstacle:
            raise refusal("value", f"its ensemble has {self._value_obstacle}")
        return read_only(self._by_output(self._value[:]))

    @cached_property
    def oob_count(self) -> NDArray[np.intp]:
        """How many of the tree's out-of-bag rows reach each node."""
        return read_only(self._oob_leaves().counts(self._tree))

    @cached_property
    def oob_value(self) -> Floats:
        """Like `value`, from those rows; NaN where there are none."""
        estimates = self._oob_leaves().estimates(self._tree)[:]
        estimates[self.oob_count == 0] = np.nan
        return read_only(self._by_output(estimates))

    def _oob_leaves(self) -> OobLeaves:
        if (oob := self._tree.find(OobLeaves)) is None:
            raise AttributeError(
                'oob_count and oob_value need an ensemble fitted with leaf_estimate="oob".'
            )
        return oob

    def _by_output(self, values: Floats) -> Floats:
        return values[:, None] if self.n_outputs == 1 else self._task.by_output(values)

    def to_frame(self, library: str = "polars") -> Any:
        """Describe the tree in a table, with a row for each node.

        A row goes to the node `left` if its value in `column` is below the split's `threshold`,
        `date`, `duration` or `integer`, or is among its `levels`. Each split has one of those.
        `missing_left` and `unseen_left` say where a missing value and an unseen category go. An
        infinite `threshold` separates the missing values from all others. `part` names a calendar
        feature, with Monday as weekday 0. Dates with a time zone are in UTC.

        Parameters
        ----------
        library : {"polars", "pandas"}, default="polars"
            The library whose data frame is returned. pandas is not installed with bagwood.

        Returns
        -------
        DataFrame
            It also has `node`, `depth`, `right`, `rows`, `weight`, `impurity`, a `value` for each
            class or output and, with out-of-bag leaves, `oob_count`. A leaf's children are -1.
        """
        return to_frame(node_columns(self._fitted, self._table), library)

    def left_levels(self, node: int) -> list[Level]:
        """List the categories that a split on a categorical column sends left.

        Parameters
        ----------
        node : int

        Returns
        -------
        list
        """
        if self.feature[node] not in self._schema.levels:
            raise ValueError(f"Node {node} does not split on a category.")
        return left_levels(self._fitted, self._table, node)

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the leaf that each row reaches.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._tree.leaves(self._schema.encode(X, warn=False), 1)[0].astype(np.intp)

    def predict(self, X: Any) -> Floats:
        """Give the `value` of each row's leaf.

        Returns
        -------
        ndarray of shape (n_rows, max_n_classes) or (n_rows, n_outputs, max_n_classes)
        """
        values = self._by_output(self._value[self.apply(X)])
        return values[:, 0] if self.n_outputs == 1 else values

    def decision_path(self, X: Any) -> sparse.csr_matrix:
        """Find the nodes that each row passes.

        Returns
        -------
        sparse matrix of shape (n_rows, node_count)
        """
        return paths(self._tree, self.apply(X)[None], 1)

    def compute_node_depths(self) -> NDArray[np.int64]:
        """Each node's depth, with the root at 1."""
        return node_depths(self._tree).astype(np.int64) + 1

    def compute_feature_importances(self, normalize: bool = True) -> Floats:
        """Sum the impurity that each column's splits remove.

        Parameters
        ----------
        normalize : bool, default=True
            Whether to scale the importances so that they sum to 1.

        Returns
        -------
        ndarray of shape (n_features,)
        """
        removed = self._schema.features.sum_by_column(removed_impurity(self._tree)[0])
        return shares(removed) if normalize else removed
