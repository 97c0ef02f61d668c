"""Quantile regression forests (Meinshausen, 2006): each leaf keeps the targets of its bag."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..checks import State, array, require
from ..data.arrays import Floats, Matrix
from .bags import Masks
from .batches import BATCH
from .kernel import core
from .leaf_rows import LeafRows
from .trees import LeafData, Trees, unite_values


@dataclass(frozen=True, eq=False, repr=False)
class LeafTargets(LeafData):
    """`ranks` and `shares` run leaf by leaf, with an entry for each of the trees' `leaf_rows`."""

    key = "quantiles"
    portable = False  # the values are those of all training rows, and serve only their forest

    values: Floats  # the distinct targets, ascending
    ranks: NDArray[np.uint32]  # places among the values, ascending within a leaf
    shares: Floats  # the share of the leaf's weight up to and including the entry

    @classmethod
    def fill(cls, trees: Trees, rows: LeafRows) -> Self:
        y = rows.targets[:, 0]
        present = np.arange(len(y)) if rows.weights is None else np.flatnonzero(rows.weights)
        values = np.unique(y[present])
        order = present[np.argsort(y[present], kind="stable")].astype(np.uint32)
        rank_of_row = values.searchsorted(y).astype(np.uint32)
        first = trees.row_start
        ranks = np.zeros(first[-1], np.uint32)
        shares = np.zeros(first[-1])
        for batch, leaves in rows.batches():
            core.sort_targets_by_leaf(
                leaves, trees.node_start[batch.start : batch.stop + 1], first, rows.bags.view,
                rows.members[batch.start], order, rank_of_row, rows.weights, ranks, shares,
                rows.threads,
            )  # fmt: skip
        return cls(values, ranks, shares)

    def slice(self, trees: Trees, first: int, end: int) -> Self:
        entries = slice(*trees.row_start[trees.node_start[[first, end]]])
        return type(self)(self.values, self.ranks[entries], self.shares[entries])

    @classmethod
    def join(cls, parts: Sequence[Self], width: int) -> Self:
        values, ranks = unite_values([x.values for x in parts], [x.ranks for x in parts])
        return cls(values, ranks, np.concatenate([x.shares for x in parts]))

    @classmethod
    def unpack(cls, state: State, trees: Trees) -> Self:
        require(trees.scalar, "quantiles need one output")
        last = np.cumsum(trees.leaf_rows, dtype=np.int64) - 1
        values = array(state["values"], "values", float, None)
        ranks = array(state["ranks"], "ranks", np.uint32, last[-1] + 1)
        shares = array(state["shares"], "shares", float, len(ranks))
        require(np.isfinite(values).all() and (values[1:] > values[:-1]).all(), "targets repeat")
        ascends = (ranks[1:] >= ranks[:-1]) & (shares[1:] >= shares[:-1])
        ascends[last[:-1]] = True
        require(ascends.all() and (ranks < len(values)).all(), "a leaf's targets are out of order")
        require((shares >= 0).all() and (shares[last] == 1).all(), "a leaf's shares miss 1")
        return cls(values, ranks, shares)


def find_quantiles(
    trees: Trees, X: Matrix, levels: Floats, threads: int, masks: Masks | None = None
) -> Floats:
    """(rows, levels), from trees that have `LeafTargets`. NaN for a row that every mask hides."""
    targets = trees.get(LeafTargets)
    order = np.argsort(levels)
    found = np.full((X.shape[0], len(levels)), -1, np.int64)
    step = max(BATCH // len(trees) // 8, 1) * 8
    for start in range(0, len(found), step):
        end = start + step
        bits = None if masks is None else np.ascontiguousarray(masks[:, start // 8 : end // 8])
        core.find_quantiles(
            trees.leaves(X[start:end], threads, bits), trees.node_start, trees.row_start,
            targets.ranks, targets.shares, levels[order], found[start:end], threads,
        )  # fmt: skip
    found = found[:, np.argsort(order)]
    return np.where(found < 0, np.nan, targets.values[found])
