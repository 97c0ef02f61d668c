"""All that bagwood knows of scikit-learn's private layout. No other file may use that.

A version is taken if its nodes have fields that are known here. For a new one, compare its
`sklearn/tree/_tree.pyx` and its trees' `predict` with this file, and run tests/interop against it.
"""

from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.tree import _tree

from ..data.arrays import Floats
from ..engine.nodes import NodeTable

Tree = _tree.Tree
LEAF, UNDEFINED = -1, -2

_PLAIN = {"left_child", "right_child", "feature", "threshold", "missing_go_to_left", "impurity"}
_PLAIN |= {"n_node_samples", "weighted_n_node_samples"}
_WITH_CATEGORIES = _PLAIN | {"split_kind", "left_cat_bitset"}  # from 1.10 on
_ON_NUMBER, _ON_BITSET, _ON_HASH = 0, 1, 2  # the kinds of split; a leaf's is LEAF


def check_layout() -> None:
    if set(_tree.NODE_DTYPE.names) not in (_PLAIN, _WITH_CATEGORIES):
        raise ValueError(
            f"bagwood does not know how scikit-learn {sklearn.__version__} lays out its trees. "
            "Upgrade bagwood, or convert with scikit-learn 1.6 to 1.10."
        )


def read_levels(model: Any) -> dict[int, list[Any]]:
    """The levels of each of a tree's or a forest's categories, in the order of their codes."""
    if (mask := getattr(model, "is_categorical_", None)) is None:
        return {}
    columns, counts = np.flatnonzero(mask).tolist(), model._categorical_counts
    if (encoder := model._categorical_encoder) is None:  # a forest's member, which takes codes
        return {j: list(range(counts[j])) for j in columns}
    return {j: list(x[: counts[j]]) for j, x in zip(columns, encoder.categories_, strict=True)}


def read_tree(member: Any) -> tuple[NodeTable, dict[int, NDArray[np.bool_]]]:
    """A fitted tree's nodes, with thresholds for `float32(x) <= threshold`. Then, by split on a
    category, whether it sends each code left."""
    tree = member.tree_
    nodes = tree.__getstate__()["nodes"]
    missing_right = nodes["missing_go_to_left"] == 0
    table = NodeTable(
        left=nodes["left_child"],
        right=nodes["right_child"],
        column=nodes["feature"],
        threshold=nodes["threshold"],
        missing_right=missing_right,
        unseen_right=np.zeros(len(nodes), bool),
        rows=nodes["n_node_samples"],
        weight=nodes["weighted_n_node_samples"],
        value=np.hstack([tree.value[:, k, :width] for k, width in enumerate(tree.n_classes)]),
        impurity=nodes["impurity"],
    )
    if "split_kind" not in nodes.dtype.names:
        return table, {}
    on_levels = table.splits[nodes["split_kind"][table.splits] != _ON_NUMBER]
    table.unseen_right[on_levels] = missing_right[on_levels]  # it reads an unseen level as missing
    counts = tree._n_categories
    return table, {k: _codes_left(nodes[k], counts[table.column[k]]) for k in on_levels.tolist()}


def write_tree(model: Any, table: NodeTable, value: Floats, depth: int) -> None:
    """Give an estimator that has its other fitted attributes a `tree_` of splits on numbers.
    Thresholds are for `x <= threshold`, and `value` is (nodes, outputs, classes)."""
    is_split = table.left >= 0
    nodes = np.zeros(len(is_split), _tree.NODE_DTYPE)
    nodes["left_child"], nodes["right_child"] = table.left, table.right
    nodes["feature"] = np.where(is_split, table.column, UNDEFINED)
    nodes["threshold"] = np.where(is_split, table.threshold, UNDEFINED)
    nodes["missing_go_to_left"] = is_split & ~table.missing_right
    nodes["n_node_samples"], nodes["weighted_n_node_samples"] = table.rows, table.weight
    nodes["impurity"] = table.impurity
    n_classes = np.full(model.n_outputs_, getattr(model, "n_classes_", 1), np.intp)
    arguments = [model.n_features_in_, n_classes, model.n_outputs_]
    if "split_kind" in _tree.NODE_DTYPE.names:
        nodes["split_kind"] = np.where(is_split, _ON_NUMBER, LEAF)
        arguments.append(np.full(model.n_features_in_, -1, np.intp))
    state = {"max_depth": depth, "node_count": len(nodes), "nodes": nodes}
    model.tree_ = Tree(*arguments)
    model.tree_.__setstate__(state | {"values": np.ascontiguousarray(value)})


def write_no_categories(model: Any) -> None:
    """Set what a fit on numbers leaves in an estimator that could have had categories."""
    if hasattr(model, "categorical_features"):
        model.is_categorical_ = model._categorical_counts = None
        model._categorical_encoder = model._preprocessor = None


def write_isolation(model: Any) -> None:
    """Set what an isolation forest that has its public attributes scores rows by."""
    from sklearn.ensemble._iforest import _average_path_length

    trees = [member.tree_ for member in model.estimators_]
    model._max_samples = model.max_samples_
    model._max_features = min(map(len, model.estimators_features_))
    model._decision_path_lengths = [tree.compute_node_depths() for tree in trees]
    model._average_path_length_per_tree = [_average_path_length(x.n_node_samples) for x in trees]


def write_embedding(model: Any) -> None:
    """The same for an embedding."""
    model._n_features_out = sum(map(len, model.one_hot_encoder_.categories_))


def brute_dependence(model: Any, grid: Any, features: Any, X: Any) -> Floats:
    """What `partial_dependence(method="brute")` finds on a grid that it has already made."""
    from sklearn.inspection._partial_dependence import _partial_dependence_brute

    return _partial_dependence_brute(model, grid, features, X, "auto")[0]


def _codes_left(node: np.void, n_codes: int) -> NDArray[np.bool_]:
    codes, words = np.arange(max(n_codes, 0), dtype=np.uint32), node["left_cat_bitset"]
    if n_codes > 0 and node["split_kind"] == _ON_BITSET:
        return words[codes // 32] >> codes % 32 & 1 > 0
    if n_codes > 0 and node["split_kind"] == _ON_HASH:  # Wellons's lowbias32, seeded by word 0
        mixed = codes ^ words[0]
        for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
            mixed = (mixed ^ mixed >> shift) * np.uint32(factor)
        return mixed & 1 > 0
    raise ValueError(f"bagwood does not know scikit-learn's splits of kind {node['split_kind']}.")
