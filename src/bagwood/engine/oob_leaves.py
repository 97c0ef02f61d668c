"""`leaf_estimate="oob"`: what the rows that a tree left out say of each of its leaves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy  # which imports a subpackage when it is first used
from numpy.typing import NDArray

from ..checks import State, array, require
from ..data.arrays import Floats, Indices
from .batches import batches
from .class_shares import ClassShares
from .leaf_rows import LeafRows
from .nodes import class_shares, has_many_classes, leaf_codes, parents, rows_of, sum_leaves
from .trees import LeafData, Trees


@dataclass(frozen=True, eq=False, repr=False)
class OobLeaves(LeafData):
    """By leaf, in the order of the nodes. Inner nodes' estimates follow from these.

    A node is counted if an out-of-bag row reaches it.
    """

    key = "oob_leaves"
    setting = 'leaf_estimate="oob"'

    rows: NDArray[np.uint32]
    weight: Floats
    # The (leaves, width) table of means. With many classes it is nearly all zeros, left out here.
    cells: NDArray[np.int64]  # ascending places in the flattened table
    values: Floats

    @classmethod
    def fill(cls, trees: Trees, rows: LeafRows) -> Self:
        parts = [cls._of_tree(trees[t : t + 1], rows, at, nodes) for t, at, nodes in rows.by_tree()]
        return cls.join(parts, trees.width)

    @classmethod
    def _of_tree(cls, tree: Trees, rows: LeafRows, at: Indices, nodes: NDArray[np.int32]) -> Self:
        leaves = (np.cumsum(tree.nodes["left"] == 0) - 1)[nodes]
        n_leaves = len(tree.leaf_rows)
        weights = np.ones(len(at)) if rows.weights is None else rows.weights[at]
        counts = np.bincount(leaves[weights > 0], minlength=n_leaves).astype(np.uint32)
        weight = np.bincount(leaves, weights, n_leaves).astype(float)
        targets = rows.targets[at]
        columns = np.arange(tree.width, dtype=np.int64)
        if tree.class_counts:  # a row adds 1 to the column of its class
            columns = targets.astype(np.int64)
            targets = np.ones(targets.shape)
        places = (leaves[:, None] * tree.width + columns).ravel()
        cells, place = np.unique(places, return_inverse=True)
        sums = np.bincount(place, (targets * weights[:, None]).ravel(), len(cells))
        cells = cells[sums != 0]
        return cls(counts, weight, cells, sums[sums != 0] / weight[cells // tree.width])

    def slice(self, trees: Trees, first: int, end: int) -> Self:
        ends = trees.leaf_start[[first, end]]
        leaves = slice(*ends)
        kept = slice(*self.cells.searchsorted(ends * trees.width))
        cells = self.cells[kept] - ends[0] * trees.width
        return type(self)(self.rows[leaves], self.weight[leaves], cells, self.values[kept])

    @classmethod
    def join(cls, parts: Sequence[Self], width: int) -> Self:
        arrays = []
        first_cell = 0
        for part in parts:
            arrays.append((part.rows, part.weight, part.cells + first_cell, part.values))
            first_cell += len(part.rows) * width
        return cls(*map(np.concatenate, zip(*arrays, strict=True)))

    def recode_classes(self, places: Indices, width: int) -> Self:
        leaves, classes = np.divmod(self.cells, len(places))
        cells = leaves * width + places[classes]
        order = np.argsort(cells)
        return replace(self, cells=cells[order], values=self.values[order])

    @classmethod
    def unpack(cls, state: State, trees: Trees) -> Self:
        rows = array(state["rows"], "rows", np.uint32, len(trees.leaf_rows))
        weight = array(state["weight"], "weight", float, len(rows))
        cells = array(state["cells"], "cells", np.int64, None)
        values = array(state["values"], "values", float, len(cells))
        weighed = np.where(rows, weight > 0, weight == 0) & (weight < np.inf)
        require(weighed.all(), "a leaf's weight does not suit its rows")
        inside = ((cells >= 0) & (cells < len(rows) * trees.width)).all()
        require(inside and (cells[1:] > cells[:-1]).all(), "an estimate is outside its leaf")
        valid = (values >= 0) & (values <= 1) if trees.class_counts else np.isfinite(values)
        require(valid.all(), "an estimate is out of range")
        return cls(rows, weight, cells, values)

    def counts(self, tree: Trees) -> Indices:
        """How many out-of-bag rows reach each node."""
        return sum_leaves(tree, self.rows).astype(np.intp)

    def estimates(self, tree: Trees) -> Floats | ClassShares:
        """(nodes, width). That of an uncounted node means nothing."""
        weight = sum_leaves(tree, self.weight)
        if has_many_classes(tree):
            leaves, classes = np.divmod(self.cells, tree.width)
            return class_shares(tree, weight, leaves, classes, self.values)
        means = np.zeros((len(self.rows), tree.width))
        means.flat[self.cells] = self.values
        sums = sum_leaves(tree, means * self.weight[:, None])
        with np.errstate(invalid="ignore"):
            estimates = sums / weight[:, None]
        estimates[np.flatnonzero(tree.nodes["left"] == 0)[self.rows > 0]] = means[self.rows > 0]
        return estimates


def voters(trees: Trees, *, climb: bool, hard: bool) -> Trees:
    """The same splits, with leaves that hold their estimate and then 0, or else abstain: zeros
    and then 1. With `climb`, an uncounted leaf takes its nearest counted ancestor's."""
    parts = []
    for t in range(len(trees)):
        tree = trees[t : t + 1]
        oob = tree.get(OobLeaves)
        counts = oob.counts(tree)
        sources = np.flatnonzero(tree.nodes["left"] == 0)
        if climb and counts[0]:
            parent = parents(tree)
            while (uncounted := counts[sources] == 0).any():
                sources[uncounted] = parent[sources[uncounted]]
        sources[counts[sources] == 0] = -1
        parts.append(_voter(tree, oob.estimates(tree), sources, hard))
    return Trees.join(parts)


def _voter(tree: Trees, by_node: Floats | ClassShares, sources: Indices, hard: bool) -> Trees:
    """One tree whose leaves answer as these nodes do, or abstain for -1."""
    used, place = np.unique(np.append(sources, -1), return_inverse=True)
    values = scipy.sparse.csr_array(rows_of(by_node, used[1:]))
    values = _votes(tree, values) if hard else values
    values.resize(len(used) - 1, tree.width + 1)
    codes, pool = leaf_codes(values, pure=True)
    nodes = tree.nodes.copy()
    nodes["threshold"][nodes["left"] == 0] = np.append(tree.width, codes)[place[:-1]]
    return replace(
        tree,
        n_outputs=tree.width + 1,
        class_counts=(),
        leaf_data=(),
        nodes=nodes,
        values=pool,
        value_count=np.array([len(pool)], np.uint32),
    )


def _votes(tree: Trees, shares: "scipy.sparse.csr_array") -> "scipy.sparse.csr_array":
    """`Trees.votes`, for sparse shares."""
    parts = batches(shares.shape[0], 16 * tree.width)
    votes = [scipy.sparse.csr_array(tree.votes(shares[part].toarray())) for part in parts]
    return scipy.sparse.vstack(votes, format="csr") if votes else shares
