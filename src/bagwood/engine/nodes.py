"""One tree as a table with a row for each node: made from its flat arrays, or into them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy  # which imports a subpackage when it is first used
from numpy.typing import NDArray

from ..data.arrays import Floats, Indices, as_dense
from .batches import batches
from .class_shares import MANY_CLASSES, ClassShares
from .kernel import core
from .threads import threads_for
from .trees import FLAG_BITS, MISSING_RIGHT, NODE, SPLIT, UNSEEN_RIGHT, Trees

_IMPURITIES = core.Impurity.__members__


@dataclass(frozen=True, eq=False, repr=False)
class NodeTable:
    """Node 0 is the root. What describes a split means nothing in a leaf."""

    left: Indices  # -1 in a leaf
    right: Indices
    column: Indices
    threshold: Floats  # x < threshold goes left
    missing_right: NDArray[np.bool_]
    unseen_right: NDArray[np.bool_]
    rows: Indices
    weight: Floats
    value: Floats | ClassShares  # (nodes, width); index it by nodes, or by [:] for all
    impurity: Floats

    @classmethod
    def of(cls, tree: Trees) -> "NodeTable":
        """The table of a slice of one tree."""
        nodes, test = tree.nodes, tree.nodes["test"]
        leaf = nodes["left"] == 0
        left = np.where(leaf, -1, np.arange(len(nodes)) + nodes["left"])
        return cls(
            left,
            np.where(leaf, -1, left + 1),
            (test >> FLAG_BITS).astype(np.intp),
            nodes["threshold"].copy(),
            test & MISSING_RIGHT > 0,
            test & UNSEEN_RIGHT > 0,
            *measure(tree),
        )

    @cached_property
    def splits(self) -> Indices:
        return np.flatnonzero(self.left >= 0)

    def generations(self) -> list[Indices]:
        """The nodes at each depth, with siblings adjacent."""
        return _generations(self.left, self.right)

    def to_tree(self, like: Trees, *, keep_inner: bool) -> Trees:
        """The nodes that the root reaches, as one tree with the outputs and levels of `like`."""
        generations = self.generations()
        order = np.concatenate(generations)
        split = self.left[order] >= 0
        leaves = order[~split]
        nodes = np.zeros(len(order), NODE)
        nodes["left"][split] = 1 + 2 * np.arange(split.sum()) - np.flatnonzero(split)
        flags = SPLIT | self.missing_right * MISSING_RIGHT | self.unseen_right * UNSEEN_RIGHT
        nodes["test"][split] = (self.column << FLAG_BITS | flags)[order[split]]
        nodes["threshold"] = self.threshold[order]

        codes: NDArray[Any]
        if like.scalar:
            codes, pool = self.value[leaves][:, 0], np.empty((0, 1))
        else:
            codes, pool = leaf_codes(rows_of(self.value, leaves), pure=len(like.class_counts) == 1)
        nodes["threshold"][~split] = codes
        inner = order if keep_inner else order[:0]
        return replace(
            like,
            node_count=np.array([len(nodes)], np.uint32),
            value_count=np.array([len(pool)], np.uint32),
            depth=np.array([len(generations) - 1], np.uint32),
            nodes=nodes,
            values=pool,
            leaf_rows=self.rows[leaves].astype(np.uint32),
            leaf_weight=self.weight[leaves],
            leaf_impurity=self.impurity[leaves[:0] if keep_inner or like.class_counts else leaves],
            node_value=self.value[inner],
            node_impurity=self.impurity[inner],
        )


def measure(tree: Trees) -> tuple[Indices, Floats, Floats | ClassShares, Floats]:
    """The rows, weight, value and impurity of each node of one tree.

    The impurity is NaN unless it follows from the leaves, or the tree keeps `node_impurity`."""
    size = len(tree.nodes)
    rows, weight = np.empty(size, np.int64), np.empty(size)
    n_derived, many = 0 if len(tree.node_value) else size, has_many_classes(tree)
    value, impurity = np.empty((0 if many else n_derived, tree.width)), np.empty(n_derived)
    core.measure_nodes(
        tree.node_bytes, tree.values, tree.leaf_rows, tree.leaf_weight, tree.leaf_impurity,
        *_impurity_kind(tree), rows, weight, value, impurity,
    )  # fmt: skip
    if not n_derived:
        return rows, weight, tree.node_value, tree.node_impurity
    if many:
        return rows, weight, class_shares(tree, weight, *_leaf_shares(tree)), impurity
    return rows, weight, value, impurity


def lay_out_splits(tree: Trees) -> tuple[Indices, Floats, NDArray[np.uint8]]:
    """As scikit-learn has them: (3, nodes) left children, right children and columns; the greatest
    number that goes left; and whether a missing one does."""
    size = len(tree.nodes)
    arrays = np.empty((3, size), np.int64), np.empty(size), np.empty(size, np.uint8)
    core.lay_out_splits(tree.node_bytes, *arrays)
    return arrays


def paths(trees: Trees, leaves: Indices, threads: int) -> "scipy.sparse.csr_matrix":
    """(rows, nodes of all trees), from (trees, rows) leaves: 1 for each node that a row passes."""
    starts = np.empty(leaves.shape[1] + 1, np.int64)
    passed: Any = core.find_paths(trees.node_start, trees.node_bytes, leaves, starts, threads)
    shape = leaves.shape[1], len(trees.nodes)
    return scipy.sparse.csr_matrix((np.ones(len(passed), np.intp), passed, starts), shape)


def has_many_classes(trees: Trees) -> bool:
    return sum(trees.class_counts) > MANY_CLASSES


def class_shares(
    tree: Trees, weight: Floats, leaves: Indices, classes: Indices, shares: Floats
) -> ClassShares:
    """From each node's weight, and the leaves' shares that are not 0. Leaves count from 0."""
    steps = tree.nodes["left"]
    left = np.where(steps == 0, -1, np.arange(len(steps)) + steps)
    places = np.flatnonzero(steps == 0)[leaves], classes
    by_leaf = scipy.sparse.csr_array((shares, places), (len(steps), tree.width))
    return ClassShares(left, _generations(left, left + 1), weight, by_leaf)


def rows_of(value: Floats | ClassShares, nodes: Indices) -> "Floats | scipy.sparse.csr_array":
    """`value[nodes]`, but sparse where there are many classes."""
    return value.of(nodes) if isinstance(value, ClassShares) else value[nodes]


def leaf_codes(values: "Floats | scipy.sparse.csr_array", *, pure: bool) -> tuple[Indices, Floats]:
    """For leaves with these values, what each one's node holds and the tree's `values`: see NODE.
    With `pure`, a leaf whose one value is 1 holds just the place of that."""
    cells = scipy.sparse.csr_array(values)
    lone = np.flatnonzero((np.diff(cells.indptr) == 1) & pure)
    lone = lone[cells.data[cells.indptr[lone]] == 1]
    pooled = np.ones(values.shape[0], bool)
    pooled[lone] = False
    codes = -np.cumsum(pooled)
    codes[lone] = cells.indices[cells.indptr[lone]]
    return codes, as_dense(values[np.flatnonzero(pooled)])


def sum_subtrees(trees: Trees, by_node: NDArray[Any]) -> Floats:
    """For each node of any number of trees, its own entry plus those of all nodes below it."""
    sums = np.array(by_node, np.float64, order="C")
    core.sum_upwards(trees.nodes.view(np.uint8), sums.reshape(len(sums), -1))
    return sums


def sum_leaves(trees: Trees, by_leaf: NDArray[Any]) -> Floats:
    """For each node of any number of trees, the sum of its leaves' entries."""
    by_node = np.zeros((len(trees.nodes), *by_leaf.shape[1:]))
    by_node[trees.nodes["left"] == 0] = by_leaf
    return sum_subtrees(trees, by_node)


def node_depths(trees: Trees) -> NDArray[np.uint32]:
    """For each node of any number of trees, its distance from its root."""
    depths = np.empty(len(trees.nodes), np.uint32)
    core.find_depths(trees.nodes.view(np.uint8), depths)
    return depths


def parents(tree: Trees) -> NDArray[np.int64]:
    """For each node of any number of trees, its parent; -1 for a root."""
    steps = tree.nodes["left"]
    splits = np.flatnonzero(steps)
    parent = np.full(len(steps), -1, np.int64)
    parent[splits + steps[splits]] = parent[splits + steps[splits] + 1] = splits
    return parent


def importances(trees: Trees, weights: Floats | None = None) -> Floats:
    """Mean decrease in impurity. Each tree's shares sum to its weight, and the result to 1."""
    trees, total = trees.bare(), np.zeros(len(trees.n_levels))
    for batch in batches(len(trees), len(total)):
        for t, removed in enumerate(removed_impurity(trees[batch]), batch.start):
            total += shares(removed) * (1 if weights is None else weights[t])
    return shares(total)


def removed_impurity(trees: Trees) -> Floats:
    """(trees, columns): what each column's splits remove, as a share of the root's weight."""
    given = trees.node_impurity
    if np.isnan(given[0]) if len(given) else trees.criterion not in _IMPURITIES:
        raise AttributeError(
            "These trees have no impurity, and so no feature_importances_. Use "
            "OutOfBag(model, X, y).importance() or shap_values."
        )
    removed = np.zeros((len(trees), len(trees.n_levels)))
    core.find_removed_impurity(
        trees.node_start, trees.node_bytes, trees.value_start, trees.values, trees.leaf_weight,
        trees.leaf_impurity, given, *_impurity_kind(trees), has_many_classes(trees), removed,
        threads_for(len(trees.nodes)),
    )  # fmt: skip
    return removed


def float32_below(thresholds: Floats) -> NDArray[np.float32]:
    """The greatest float32 below each: for a float32 x, `x <= this` is `x < threshold`."""
    with np.errstate(over="ignore", under="ignore"):
        near = thresholds.astype(np.float32)
        return np.where(
            (near < thresholds) | np.isinf(thresholds), near, np.nextafter(near, -np.inf)
        )


def shares(amounts: Floats) -> Floats:
    return amounts / (amounts.sum() or 1)


def _generations(left: Indices, right: Indices) -> list[Indices]:
    generations = [np.zeros(1, np.intp)]
    while len(parents := generations[-1][left[generations[-1]] >= 0]):
        generations.append(np.column_stack([left[parents], right[parents]]).ravel())
    return generations


def _leaf_shares(tree: Trees) -> tuple[Indices, Indices, Floats]:
    """The leaf, class and size of each share that is not 0."""
    codes = tree.nodes["threshold"][tree.nodes["left"] == 0].astype(np.intp)
    pure = np.flatnonzero(codes >= 0)
    mixed = np.flatnonzero(codes < 0)
    pool = scipy.sparse.csr_array(tree.values)[-1 - codes[mixed]].tocoo()
    return (
        np.concatenate([pure, mixed[pool.row]]),
        np.concatenate([codes[pure], pool.col]),
        np.concatenate([np.ones(len(pure)), pool.data]),
    )


def _impurity_kind(trees: Trees) -> tuple["core.Impurity", int, bool]:
    kind = _IMPURITIES.get(trees.criterion, core.Impurity.unknown)
    return kind, trees.n_outputs, bool(trees.class_counts)
