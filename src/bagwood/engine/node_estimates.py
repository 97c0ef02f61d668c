"""Out-of-bag node estimates: the mean target of the left-out rows that reach each node."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Indices
from .kernel import core
from .leaf_rows import LeafRows
from .nodes import parents, sum_subtrees
from .trees import Trees


class MemberPrediction(NamedTuple):
    """One member's scores for its out-of-bag rows."""

    rows: Indices
    scores: Floats  # (rows, width)
    counted: NDArray[np.bool_]  # False where the leaf had no estimate, and an ancestor's is used


def leave_one_out(trees: Trees, oob: LeafRows, *, hard: bool) -> Iterator[MemberPrediction]:
    """For each tree in turn, from the rows that it left out. A row's estimate leaves out its own
    target, and those of its group."""
    groups = oob.bags.unit_of_row
    for t, rows, leaves in oob.by_tree():
        tree = trees[t : t + 1]
        units = rows if groups is None else groups[rows].astype(np.int64)
        order = np.argsort(units, kind="stable")
        rows, leaves, units = rows[order], leaves[order], units[order]
        by_row = _row_sums(tree, oob, rows)
        by_node = sum_subtrees(tree, _add_up(tree, leaves, by_row))
        nodes = np.empty(len(rows), np.int64)
        means = np.empty((len(rows), tree.width))
        core.leave_one_out_means(parents(tree), by_node, leaves, units, by_row, nodes, means)
        found = np.flatnonzero(nodes >= 0)
        means = means[found].clip(0, 1) if tree.class_counts else means[found]
        values = tree.votes(means) if hard else means
        yield MemberPrediction(rows[found], values, (nodes == leaves)[found])


def _row_sums(tree: Trees, oob: LeafRows, rows: Indices) -> Floats:
    """(rows, width + 1): each row's weighted target, one-hot for classes, and its weight."""
    totals = np.zeros((len(rows), tree.width + 1))
    if tree.class_counts:
        np.put_along_axis(totals, oob.targets[rows].astype(np.intp), 1, axis=1)
    else:
        totals[:, :-1] = oob.targets[rows]
    totals[:, -1] = 1
    return totals if oob.weights is None else totals * oob.weights[rows, None]


def _add_up(tree: Trees, leaves: NDArray[np.int32], by_row: Floats) -> Floats:
    """(nodes, columns): the sums of the rows that end at each node."""
    size = by_row.shape[1]
    cells = leaves[:, None].astype(np.intp) * size + np.arange(size)
    sums = np.bincount(cells.ravel(), by_row.ravel(), len(tree.nodes) * size)
    return sums.astype(float, copy=False).reshape(-1, size)
