"""Quantile regression forests (Meinshausen, 2006): each leaf keeps the targets of its bag."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Matrix
from .bags import Bags
from .batches import BATCH, batches
from .kernel import core
from .trees import Masks, Trees


@dataclass(frozen=True, eq=False, repr=False)
class LeafTargets:
    """`ranks` and `shares` run leaf by leaf, with an entry for each of the trees' `leaf_rows`."""

    values: Floats  # the distinct targets, ascending
    ranks: NDArray[np.uint32]  # places among the values, ascending within a leaf
    shares: Floats  # the share of the leaf's weight up to and including the entry

    @classmethod
    def collect(
        cls,
        trees: Trees,
        in_bag_leaves: Callable[[Trees, range], NDArray[np.int32]],
        y: Floats,
        weights: Floats | None,
        bags: Bags,
        threads: int,
    ) -> Self:
        rows = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
        values = np.unique(y[rows])
        order = rows[np.argsort(y[rows], kind="stable")].astype(np.uint32)
        rank_of_row = values.searchsorted(y).astype(np.uint32)
        first = _node_first(trees)
        ranks, shares = np.zeros(first[-1], np.uint32), np.zeros(first[-1])
        for batch in batches(len(trees), len(y)):
            core.sort_targets_by_leaf(
                in_bag_leaves(trees[batch], range(batch.start, batch.stop)),
                trees.node_start[batch.start : batch.stop + 1],
                first,
                bags.view,
                batch.start,
                order,
                rank_of_row,
                weights,
                ranks,
                shares,
                threads,
            )
        return cls(values, ranks, shares)


@dataclass(frozen=True, eq=False, repr=False)
class QuantileForest:
    trees: Trees
    targets: LeafTargets

    @cached_property
    def _first(self) -> NDArray[np.int64]:
        return _node_first(self.trees)

    def quantiles(
        self, X: Matrix, levels: NDArray[Any], threads: int, masks: Masks | None = None
    ) -> Floats:
        """(rows, levels); NaN for a row that every mask hides."""
        trees, targets, order = self.trees, self.targets, np.argsort(levels)
        found = np.full((X.shape[0], len(levels)), -1, np.int64)
        step = max(BATCH // len(trees) // 8, 1) * 8
        for start in range(0, len(found), step):
            end = start + step
            bits = None if masks is None else np.ascontiguousarray(masks[:, start // 8 : end // 8])
            core.find_quantiles(
                trees.leaves(X[start:end], threads, bits),
                trees.node_start,
                self._first,
                targets.ranks,
                targets.shares,
                levels[order],
                found[start:end],
                threads,
            )
        found = found[:, np.argsort(order)]
        return np.where(found < 0, np.nan, targets.values[found])


def _node_first(trees: Trees) -> NDArray[np.int64]:
    """Where each node's entries begin, and the end. A split has none."""
    first = np.zeros(len(trees.nodes) + 1, np.int64)
    first[1:][np.flatnonzero(trees.nodes["left"] == 0)] = trees.leaf_rows
    return np.cumsum(first, out=first)
