"""Trees as the attributes of ONNX's TreeEnsemble operator (ai.onnx.ml, opset 5).

That operator lists splits apart from leaves, calls a split's branches true and false, and lets a
leaf add one number to one target.

A split on a category lists its set of levels. Where those lists would be long, the graph looks up
each level's place in each tree's order instead, and the splits compare that like any number.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Indices
from ..engine.nodes import parents, sum_subtrees
from ..engine.trees import Trees
from ..model.packing import pack_trees

BRANCH_LT, BRANCH_MEMBER = 1, 6

# Levels are numbered from here. onnxruntime folds sets of small numbers into bit masks, and then
# merges leaves that differ only in their class; ONNX's own evaluator ends a set at 0.
FIRST_LEVEL = 100
NO_LEVEL = FIRST_LEVEL - 1  # the member of a set that would be empty
UNSEEN_LEVEL = FIRST_LEVEL - 2

_MOST_BYTES = 2**31 - 1  # of any Protocol Buffers message
_SPLIT_BYTES = 48  # with its leaf, at the most
_FEW_MEMBERS = 2**13  # so many levels in sets are never worth a lookup
_SPARE_LEAVES = 2  # so no root has a leaf and a split of one number, which some runtimes misread


class Splits:
    """Our splits, seen as the operator sees them. Arrays run along all nodes of all trees."""

    def __init__(self, trees: Trees) -> None:
        self.trees, self.packed = trees, pack_trees(trees)
        self.is_split = self.packed["is_split"]
        self.tree = np.repeat(np.arange(len(trees)), trees.node_count)
        self.column = self._by_node("column")
        self.threshold = self._by_node("threshold")
        self.left = np.arange(len(self.tree)) + self._by_node("child")
        self.unseen_right = self._by_node("unseen_right")
        on_category = self.is_split & (trees.n_levels[self.column] > 0)
        self.low, self.high = np.zeros((2, len(self.tree)), np.intp)
        nodes = np.flatnonzero(on_category)
        self.low[nodes], self.high[nodes] = self._spans(nodes)
        self.looked_up = self._choose_lookups(nodes)
        self.on_levels = on_category & ~np.isin(self.column, list(self.looked_up))
        # An unseen level is in no set, so the true branch is the one that it does not take.
        true_is_right = self.on_levels & ~self.unseen_right
        self.missing_is_true = self._by_node("missing_right") == true_is_right
        self.branches = self.left[:, None] + (true_is_right[:, None] ^ [False, True])

    def places(self, column: int) -> NDArray[np.float32]:
        """(2 + levels, trees that split on it): -1 for an unseen level, NaN for a missing one, and
        then each level's place in each tree's order."""
        span = slice(*self.trees.level_start[column : column + 2])
        order = self.trees.level_order[self.looked_up[column], span].T
        others = np.repeat([[-1], [np.nan]], order.shape[1], axis=1)
        return np.concatenate([others, order], dtype=np.float32)

    def attributes(
        self, features: Indices, n_inputs: int, tree_weights: Floats | None = None
    ) -> dict[str, Any]:
        """`features` says where each of the model's columns is among the operator's first inputs.
        After those come the `places` of each column that is looked up, twice: with an unseen level
        before all others, and then after them."""
        feature, threshold = features[self.column], self.threshold.copy()
        for column, trees in self.looked_up.items():
            nodes = np.flatnonzero(self.is_split & (self.column == column))
            place = trees.searchsorted(self.tree[nodes]) + len(trees) * self.unseen_right[nodes]
            feature[nodes] = n_inputs + place
            threshold[nodes] = threshold[nodes].clip(0, self.trees.n_levels[column])
            n_inputs += 2 * len(trees)

        is_root = np.diff(self.tree, prepend=-1) > 0
        kept, children, ends, targets, weights = map(
            np.concatenate, zip(*self._copies(), strict=True)
        )
        if tree_weights is not None:
            weights *= np.repeat(tree_weights[self.tree[kept]], ends.sum(axis=1))
        tables = sum(len(x) * int(self.trees.n_levels[j]) for j, x in self.looked_up.items())
        members = self._members(kept[self.on_levels[kept]], len(kept) * _SPLIT_BYTES + 4 * tables)
        return {
            "n_targets": self.trees.width,
            "tree_roots": np.flatnonzero(is_root[kept]).tolist(),
            "nodes_featureids": feature[kept].tolist(),
            "nodes_modes": np.where(self.on_levels[kept], BRANCH_MEMBER, BRANCH_LT).astype("u1"),
            "nodes_splits": threshold[kept],
            "nodes_missing_value_tracks_true": self.missing_is_true[kept].astype(int).tolist(),
            "nodes_truenodeids": children[:, 0].tolist(),
            "nodes_falsenodeids": children[:, 1].tolist(),
            "nodes_trueleafs": ends[:, 0].astype(int).tolist(),
            "nodes_falseleafs": ends[:, 1].astype(int).tolist(),
            "leaf_targetids": np.pad(targets, (_SPARE_LEAVES, 0)).tolist(),
            "leaf_weights": np.pad(weights, (_SPARE_LEAVES, 0)),
        } | ({"membership_values": members} if len(members) else {})

    def _choose_lookups(self, nodes: Indices) -> dict[int, Indices]:
        """The columns to look up, each with the trees that split on it. A lookup costs the runtime
        memory for every row and tree, so sets stay while they add less than half to the graph."""
        sizes = np.bincount(self.column[nodes], np.maximum(self.high - self.low, 1)[nodes] + 1)
        order = np.argsort(sizes, kind="stable")
        chosen = {}
        for column in order[sizes[order].cumsum() > max(len(self.tree), _FEW_MEMBERS)].tolist():
            trees = np.unique(self.tree[nodes[self.column[nodes] == column]])
            n_levels = int(self.trees.n_levels[column])
            if len(trees) * n_levels < 2 * sizes[column] and n_levels <= 2**24:  # as float32
                chosen[column] = trees
        return chosen

    def _by_node(self, name: str) -> NDArray[Any]:
        values = np.zeros(len(self.is_split), self.packed[name].dtype)
        values[self.is_split] = self.packed[name]
        return values

    def _preorder(self) -> Indices:
        """Each split before its true branch, and that before its false one. Runtimes differ on
        whether sets of levels follow the list of splits or this walk, so the two must agree."""
        sizes = sum_subtrees(self.trees, np.ones(len(self.tree))).astype(np.intp)
        place = self.trees.node_start[self.tree]
        for nodes in self._generations():
            true, false = self.branches[nodes].T
            place[true], place[false] = place[nodes] + 1, place[nodes] + 1 + sizes[true]
        return np.argsort(place)

    def _generations(self) -> list[Indices]:
        """The splits at each depth."""
        generations, nodes = [], self.trees.node_start[:-1]
        while len(nodes := nodes[self.is_split[nodes]]):
            generations.append(nodes)
            nodes = self.branches[nodes].ravel()
        return generations

    def _copies(self) -> Iterator[tuple[NDArray[Any], ...]]:
        """Copy k of the trees adds each leaf's kth value that is not zero, and has only the splits
        above such leaves. Yields those splits, their branches' numbers, which branches are leaves,
        and those leaves' targets and weights."""
        starts, targets, weights = self._leaf_values()
        counts = np.diff(starts)
        most = counts.copy()  # of any leaf below
        for nodes in reversed(self._generations()):
            most[nodes] = most[self.branches[nodes]].max(axis=1)
        kept = self._preorder()
        place = np.zeros(len(counts), np.intp)
        kept = kept[(self.is_split | (np.diff(self.tree, prepend=-1) > 0))[kept]]
        _check_size(int(np.maximum(most[kept], 1).sum()) * _SPLIT_BYTES)
        n_splits, n_leaves = 0, _SPARE_LEAVES
        for rank in range(max(most.max(), 1)):
            place[kept] = np.arange(len(kept)) + n_splits
            # A tree of one leaf becomes a split whose branches agree.
            branches = np.where(self.is_split[kept, None], self.branches[kept], kept[:, None])
            ends = ~self.is_split[branches] | (most[branches] <= rank) & (rank > 0)
            children, leaves = place[branches], branches[ends]
            children[ends] = np.arange(len(leaves)) + n_leaves
            cells = np.where(counts[leaves] > rank, starts[leaves] + rank, -1)
            yield kept, children, ends, targets[cells], weights[cells]
            n_splits, n_leaves = n_splits + len(kept), n_leaves + len(leaves)
            kept = kept[most[kept] > rank + 1]

    def _leaf_values(self) -> tuple[Indices, Indices, Floats]:
        """Where each node's values that are not zero start, their targets, and the values. The
        last value, which belongs to no node, adds nothing."""
        leaves, classes = np.flatnonzero(~self.is_split), self.packed["leaf_class"]
        mixed = leaves if self.trees.scalar else leaves[classes < 0]
        pure = np.flatnonzero(classes >= 0)
        rows, columns = np.nonzero(self.packed["leaf_value"])
        nodes = np.concatenate([leaves[pure], mixed[rows], [len(self.tree)]])
        targets = np.concatenate([classes[pure], columns, [0]])
        values = np.concatenate([np.ones(len(pure)), self.packed["leaf_value"][rows, columns], [0]])
        order = np.argsort(nodes, kind="stable")
        starts = nodes[order].searchsorted(np.arange(len(self.tree) + 1))
        return starts, targets[order], values[order]

    def _members(self, nodes: Indices, other_bytes: int) -> Floats:
        """Each split's set, and then NaN. A set is a span of the tree's order of levels."""
        trees = self.trees
        low, high = self.low[nodes], self.high[nodes]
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
        """The places in the order of levels that reach each split and go where an unseen level
        does not."""
        parent, n_levels = parents(self.trees), self.trees.n_levels[self.column]
        cut = np.ceil(self.threshold.clip(0, n_levels)).astype(np.intp)
        low = np.zeros(len(nodes), np.intp)
        high = n_levels[nodes].astype(np.intp)
        at, climbing = self.left[nodes] + ~self.unseen_right[nodes], np.arange(len(nodes))
        while len(climbing):
            above = parent[at]
            same = self.column[above] == self.column[nodes[climbing]]
            came_left = at == self.left[above]
            np.minimum.at(high, climbing[same & came_left], cut[above[same & came_left]])
            np.maximum.at(low, climbing[same & ~came_left], cut[above[same & ~came_left]])
            at, climbing = above[parent[above] >= 0], climbing[parent[above] >= 0]
        return low, high


def _check_size(size: int) -> None:
    if size > _MOST_BYTES:
        raise ValueError(
            "This model cannot be exported to ONNX, which holds 2 GB at most. Use fewer trees, "
            "or a larger min_samples_leaf."
        )
