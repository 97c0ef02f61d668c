"""`leaf_estimate="oob"`: what the rows that a tree left out say of each of its leaves."""

from dataclasses import dataclass, replace

import numpy as np
import scipy  # which imports a subpackage when it is first used
from numpy.typing import NDArray

from ...data.arrays import Floats, Indices
from ...engine.batches import batches
from ...engine.class_shares import ClassShares
from ...engine.nodes import class_shares, has_many_classes, leaf_codes, parents, rows_of, sum_leaves
from ...engine.trees import Trees
from .part import ArrayPart, require


@dataclass(frozen=True, eq=False, repr=False)
class Posteriors(ArrayPart):
    """By leaf, in the order of the nodes. Inner nodes' estimates follow from these.

    A node is counted if an out-of-bag row reaches it.
    """

    key = "posteriors"

    rows: NDArray[np.uint32]
    weight: Floats
    # The (leaves, width) table of means. With many classes it is nearly all zeros, left out here.
    cells: NDArray[np.int64]  # ascending places in the flattened table
    values: Floats

    def check(self, trees: Trees) -> None:
        size, cells, values = len(trees.leaf_rows), self.cells, self.values
        self.check_forms(rows=("u4", size), weight=("f8", size), cells=("i8", None))
        self.check_forms(values=("f8", len(cells)))
        weighed = np.where(self.rows, self.weight > 0, self.weight == 0) & (self.weight < np.inf)
        require(weighed.all(), "counted leaves have weight")
        within = ((cells >= 0) & (cells < size * trees.width)).all()
        require(within and (cells[1:] > cells[:-1]).all(), "estimates lie in their leaves")
        valid = (values >= 0) & (values <= 1) if trees.class_counts else np.isfinite(values)
        require(valid.all(), "estimates are shares or finite values")

    def of_tree(self, trees: Trees, t: int) -> "Posteriors":
        first, end = trees.leaf_start[t : t + 2]
        own = slice(*self.cells.searchsorted([first * trees.width, end * trees.width]))
        cells = self.cells[own] - first * trees.width
        return Posteriors(self.rows[first:end], self.weight[first:end], cells, self.values[own])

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

    def voters(self, trees: Trees, *, climb: bool, hard: bool) -> Trees:
        """The same splits, with leaves that hold their estimate and then 0, or else abstain: zeros
        and then 1. With `climb`, an uncounted leaf takes its nearest counted ancestor's."""
        parts = []
        for t in range(len(trees)):
            tree = trees[t : t + 1]
            own = self.of_tree(trees, t)
            counts = own.counts(tree)
            sources = np.flatnonzero(tree.nodes["left"] == 0)
            if climb and counts[0]:
                parent = parents(tree)
                while (uncounted := counts[sources] == 0).any():
                    sources[uncounted] = parent[sources[uncounted]]
            sources[counts[sources] == 0] = -1
            parts.append(_voter(tree, own.estimates(tree), sources, hard))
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
        nodes=nodes,
        values=pool,
        value_count=np.array([len(pool)], np.uint32),
    )


def _votes(tree: Trees, shares: "scipy.sparse.csr_array") -> "scipy.sparse.csr_array":
    """`Trees.votes`, for sparse shares."""
    parts = batches(shares.shape[0], 16 * tree.width)
    votes = [scipy.sparse.csr_array(tree.votes(shares[part].toarray())) for part in parts]
    return scipy.sparse.vstack(votes, format="csr") if votes else shares
