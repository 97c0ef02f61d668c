"""Trees as the attributes of ONNX's TreeEnsemble operator (ai.onnx.ml, opset 5).

That operator lists splits apart from leaves, calls a split's branches true and false, and lets a
leaf add one number to one target.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Indices
from ..engine.nodes import parents, sum_leaves, sum_subtrees
from ..engine.trees import Trees
from ..format.packing import pack_trees

BRANCH_LT, BRANCH_MEMBER = 1, 6

# Levels are numbered from here. onnxruntime folds sets of small numbers into bit masks, and then
# merges leaves that differ only in their class; ONNX's own evaluator ends a set at 0.
FIRST_LEVEL = 100
NO_LEVEL = FIRST_LEVEL - 1  # the member of a set that would be empty
UNSEEN_LEVEL = FIRST_LEVEL - 2

_MOST_BYTES = 2**31 - 1  # of any Protocol Buffers message
_SPLIT_BYTES = 48  # with its leaf, at the most
_SPARE_LEAVES = 2  # so no root has a leaf and a split of one number, which some runtimes misread


class Splits:
    """Our splits, seen as the operator sees them. Arrays run along all nodes of all trees."""

    def __init__(self, trees: Trees) -> None:
        self.trees, self.packed = trees, pack_trees(trees)
        self.is_split = self.packed["is_split"]
        self.tree = np.repeat(np.arange(len(trees)), trees.node_count)
        self.column, self.threshold = self._by_node("column"), self._by_node("threshold")
        self.left = np.arange(len(self.tree)) + self._by_node("child")
        self.on_levels = self.is_split & (trees.n_levels[self.column] > 0)
        # An unseen level is in no set, so the true branch is the one that it does not take.
        self.true_is_right = self.on_levels & ~self._by_node("unseen_right")
        self.missing_is_true = self._by_node("missing_right") == self.true_is_right
        self.branches = self.left[:, None] + (self.true_is_right[:, None] ^ [False, True])

    def attributes(self, features: Indices, tree_weights: Floats | None = None) -> dict[str, Any]:
        """`features` says where each of the model's columns is in the operator's input."""
        order, is_root = self._preorder(), np.diff(self.tree, prepend=-1) > 0
        copies = []
        n_splits, n_leaves = 0, _SPARE_LEAVES
        for target, weight, wanted in self._copies(tree_weights):
            kept = order[(wanted & (self.is_split | is_root))[order]]
            place = np.full(len(order), -1)
            place[kept] = np.where(self.is_split[kept], np.arange(len(kept)) + n_splits, -1)
            # A tree of one leaf becomes a split whose branches agree.
            branches = np.where(self.is_split[kept, None], self.branches[kept], kept[:, None])
            own = place[branches]
            ends = own < 0
            own[ends] = np.arange(ends.sum()) + n_leaves
            copies.append((kept, own, ends, target[branches[ends]], weight[branches[ends]]))
            n_splits, n_leaves = n_splits + len(kept), n_leaves + int(ends.sum())
            _check_size(n_splits * _SPLIT_BYTES)

        kept, own, ends, targets, weights = map(np.concatenate, zip(*copies, strict=True))
        members = self._members(kept[self.on_levels[kept]], n_splits * _SPLIT_BYTES)
        return {
            "n_targets": self.trees.width,
            "tree_roots": np.flatnonzero(is_root[kept]).tolist(),
            "nodes_featureids": features[self.column[kept]].tolist(),
            "nodes_modes": np.where(self.on_levels[kept], BRANCH_MEMBER, BRANCH_LT).astype("u1"),
            "nodes_splits": self.threshold[kept],
            "nodes_missing_value_tracks_true": self.missing_is_true[kept].astype(int).tolist(),
            "nodes_truenodeids": own[:, 0].tolist(),
            "nodes_falsenodeids": own[:, 1].tolist(),
            "nodes_trueleafs": ends[:, 0].astype(int).tolist(),
            "nodes_falseleafs": ends[:, 1].astype(int).tolist(),
            "leaf_targetids": np.pad(targets, (_SPARE_LEAVES, 0)).tolist(),
            "leaf_weights": np.pad(weights, (_SPARE_LEAVES, 0)),
        } | ({"membership_values": members} if len(members) else {})

    def _by_node(self, name: str) -> NDArray[Any]:
        values = np.zeros(len(self.is_split), self.packed[name].dtype)
        values[self.is_split] = self.packed[name]
        return values

    def _preorder(self) -> Indices:
        """Each split before its true branch, and that before its false one. Runtimes differ on
        whether sets of levels follow the list of splits or this walk, so the two must agree."""
        sizes = sum_subtrees(self.trees, np.ones(len(self.tree))).astype(np.intp)
        place = self.trees.node_start[self.tree]
        nodes = self.trees.node_start[:-1]
        while len(nodes := nodes[self.is_split[nodes]]):
            true, false = self.branches[nodes].T
            place[true], place[false] = place[nodes] + 1, place[nodes] + 1 + sizes[true]
            nodes = self.branches[nodes].ravel()
        return np.argsort(place)

    def _copies(
        self, tree_weights: Floats | None
    ) -> Iterator[tuple[Indices, Floats, NDArray[np.bool_]]]:
        """Copy k of the trees adds each leaf's kth value that is not zero. Yields each node's
        target and weight, and whether anything at or below it adds to the copy."""
        leaves, classes = np.flatnonzero(~self.is_split), self.packed["leaf_class"]
        mixed = leaves if self.trees.scalar else leaves[classes < 0]
        rows, columns = np.nonzero(self.packed["leaf_value"])
        ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
        for rank in range(ranks.max(initial=0) + 1):
            target, weight = np.zeros(len(self.tree), np.intp), np.zeros(len(self.tree))
            if rank == 0 and not self.trees.scalar:
                target[leaves], weight[leaves] = np.maximum(classes, 0), classes >= 0
            row, column = rows[ranks == rank], columns[ranks == rank]
            target[mixed[row]] = column
            weight[mixed[row]] = self.packed["leaf_value"][row, column]
            wanted = (sum_leaves(self.trees, weight[leaves] != 0) > 0) | (rank == 0)
            yield target, weight * (1 if tree_weights is None else tree_weights[self.tree]), wanted

    def _members(self, nodes: Indices, other_bytes: int) -> Floats:
        """Each split's set, and then NaN. A set is a span of the tree's order of levels."""
        trees = self.trees
        low, high = self._spans(nodes)
        # One key sorts all levels by tree, column and place. Unseen ones come before place 0.
        column = np.repeat(np.arange(len(trees.n_levels)), trees.n_levels)
        starts = trees.level_start + np.arange(len(trees.level_start)) + 1
        keys = (np.arange(len(trees))[:, None] * starts[-1] + starts[column]) + trees.level_order
        by_key = np.argsort(keys, axis=None)
        levels = (np.arange(len(column)) - trees.level_start[column])[by_key % max(len(column), 1)]
        origin = self.tree[nodes] * starts[-1] + starts[self.column[nodes]]
        first, end = keys.ravel()[by_key].searchsorted([origin + low, origin + high])
        counts = np.maximum(end - first, 0)
        sizes = np.maximum(counts, 1) + 1
        _check_size(other_bytes + 8 * int(sizes.sum()))

        members = np.full(sizes.sum(), float(NO_LEVEL))
        members[np.cumsum(sizes) - 1] = np.nan
        within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        chosen = levels[np.repeat(first, counts) + within] + FIRST_LEVEL
        members[np.repeat(np.cumsum(sizes) - sizes, counts) + within] = chosen
        return members

    def _spans(self, nodes: Indices) -> tuple[Indices, Indices]:
        """The places in the order of levels that reach each split and take its true branch."""
        parent, n_levels = parents(self.trees), self.trees.n_levels[self.column]
        cut = np.ceil(self.threshold.clip(0, n_levels)).astype(np.intp)
        low, high = np.zeros(len(nodes), np.intp), n_levels[nodes].astype(np.intp)
        at, own = self.branches[nodes, 0], np.arange(len(nodes))
        while len(own):
            above = parent[at]
            same, came_left = self.column[above] == self.column[nodes[own]], at == self.left[above]
            high[own] = np.where(same & came_left, np.minimum(high[own], cut[above]), high[own])
            low[own] = np.where(same & ~came_left, np.maximum(low[own], cut[above]), low[own])
            at, own = above[parent[above] >= 0], own[parent[above] >= 0]
        return low, high


def _check_size(size: int) -> None:
    if size > _MOST_BYTES:
        raise ValueError(
            "This model cannot be exported to ONNX, which holds 2 GB at most. Use fewer trees, "
            "or a larger min_samples_leaf."
        )
