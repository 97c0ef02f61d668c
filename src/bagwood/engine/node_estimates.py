"""Out-of-bag node estimates: the mean target of the left-out rows that reach each node."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Indices, Matrix
from .bags import Bags
from .kernel import core
from .leaf_rows import LeafRows
from .nodes import parents, sum_subtrees
from .trees import Trees


class MemberPrediction(NamedTuple):
    """One member's scores for its out-of-bag rows."""

    rows: Indices
    scores: Floats  # (rows, width)
    counted: NDArray[np.bool_]  # False where the leaf had no estimate, and an ancestor's is used


@dataclass(frozen=True, eq=False, repr=False)
class OobNodeEstimator:
    """Sends the training rows down the trees that left them out."""

    X: Matrix
    targets: Floats
    weights: Floats | None
    bags: Bags
    threads: int

    def rows(self, trees: Trees, first: int) -> LeafRows:
        """Those that each of these trees left out, from member `first`."""
        members = range(first, first + len(trees))

        def find_leaves(batch: slice) -> NDArray[np.int32]:
            masks = self.bags.masks(members[batch], self.threads)
            return trees[batch].leaves(self.X, self.threads, masks)

        return LeafRows(members, find_leaves, self.targets, self.weights, self.bags, self.threads)

    def predictions(self, trees: Trees, first: int, *, hard: bool) -> Iterator[MemberPrediction]:
        """For each tree in turn, from member `first`. A row's estimate leaves out its own target,
        and those of its group."""
        groups = self.bags.unit_of_row
        for tree, rows, leaves in self._oob_leaves(trees, first):
            units = rows if groups is None else groups[rows].astype(np.int64)
            order = np.argsort(units, kind="stable")
            rows, leaves, units = rows[order], leaves[order], units[order]
            by_row = self._row_sums(tree, rows)
            by_node = sum_subtrees(tree, _add_up(tree, leaves, by_row))
            nodes = np.empty(len(rows), np.int64)
            means = np.empty((len(rows), tree.width))
            core.leave_one_out_means(parents(tree), by_node, leaves, units, by_row, nodes, means)
            found = np.flatnonzero(nodes >= 0)
            means = means[found].clip(0, 1) if tree.class_counts else means[found]
            values = tree.votes(means) if hard else means
            yield MemberPrediction(rows[found], values, (nodes == leaves)[found])

    def _oob_leaves(
        self, trees: Trees, first: int
    ) -> Iterator[tuple[Trees, Indices, NDArray[np.int32]]]:
        """Each tree, its out-of-bag rows, and their leaves."""
        for batch, found in self.rows(trees, first).batches():
            for t, leaves in enumerate(found, batch.start):
                rows = np.flatnonzero(leaves >= 0)
                yield trees[t : t + 1], rows, leaves[rows]

    def _row_sums(self, tree: Trees, rows: Indices) -> Floats:
        """(rows, width + 1): each row's weighted target, one-hot for classes, and its weight."""
        totals = np.zeros((len(rows), tree.width + 1))
        if tree.class_counts:
            np.put_along_axis(totals, self.targets[rows].astype(np.intp), 1, axis=1)
        else:
            totals[:, :-1] = self.targets[rows]
        totals[:, -1] = 1
        return totals if self.weights is None else totals * self.weights[rows, None]


def _add_up(tree: Trees, leaves: NDArray[np.int32], by_row: Floats) -> Floats:
    """(nodes, columns): the sums of the rows that end at each node."""
    size = by_row.shape[1]
    cells = leaves[:, None].astype(np.intp) * size + np.arange(size)
    sums = np.bincount(cells.ravel(), by_row.ravel(), len(tree.nodes) * size)
    return sums.astype(float, copy=False).reshape(-1, size)
