"""The donors of conditional importance (Strobl et al., 2008).

A column is shuffled among rows that fall on the same sides of the tree's splits on related columns.
A deep tree would leave each row alone in its cell of that grid, and every importance at zero. So
the rows are sorted by their sides, the most related split first, and each borrows from the next.
That is a row of its own cell if there is one, and else of a cell nearby.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..data.arrays import Floats, Indices, Matrix
from ..engine.bags import stream
from ..engine.nodes import sum_leaves
from ..engine.oob import find_sides
from ..engine.trees import FLAG_BITS, Trees

SAMPLE = 512  # rows, which tell whether two splits are related
SPLITS, SPLITS_OF_SET = 48, 12  # a tree's largest, which may make the grid
KEY_BITS = 16  # the most splits in one column's grid
CHI_SQUARED = 11  # two unrelated splits pass this once in a thousand times


class Conditioner:
    """`sets` has the number of each feature's set. Other sets' splits make a set's grid."""

    def __init__(self, X: Matrix, weights: Floats, sets: Indices) -> None:
        self.X, self.sets = X, sets
        self.sample = X[stream(0, 0).permutation(np.flatnonzero(weights))[:SAMPLE]]

    def pairs(self, trees: Trees, t: int, rows: Indices) -> Matrix | None:
        """Each of these rows, followed by the values that it borrows. None if the tree has no
        related splits. The rows are in a random order, which settles ties."""
        splits, related, bits = self._grids(trees, t)
        if len(related) == 0:
            return None
        keys = bits @ find_sides(trees, t, own := self.X[rows], splits).astype(np.float32)
        orders = np.argsort(keys.astype(np.uint16), axis=1, kind="stable")
        orders = np.vstack([orders, np.arange(len(rows))])  # the last is for all other sets
        order_of_set = np.full(len(self.sets), -1)
        order_of_set[related] = np.arange(len(related))
        return _with_donors(own, orders, order_of_set[self.sets])

    def _grids(self, trees: Trees, t: int) -> tuple[Indices, Indices, NDArray[np.float32]]:
        """Some splits; the sets that are related to any; and by set and split, its bit in a key."""
        tree = trees[t : t + 1]
        splits = np.flatnonzero(tree.nodes["left"])
        splits = splits[np.argsort(-sum_leaves(tree, tree.leaf_rows)[splits], kind="stable")]
        sets = self.sets[tree.nodes["test"][splits] >> FLAG_BITS]
        by_set = np.argsort(sets, kind="stable")
        ranks = np.empty(len(sets), np.intp)  # among the splits of the same set
        ranks[by_set] = np.arange(len(sets)) - np.searchsorted(sets[by_set], sets[by_set])
        in_grid = ranks < SPLITS_OF_SET
        in_grid &= np.cumsum(in_grid) <= SPLITS
        examined = by_set[(in_grid | (ranks == 0))[by_set]]  # so each set has its largest split
        splits, sets, in_grid = splits[examined], sets[examined], in_grid[examined]

        strength = _chi_squared(find_sides(trees, t, self.sample, splits), in_grid)
        strength[sets[:, None] == sets[in_grid]] = 0
        used, starts = np.unique(sets, return_index=True)
        strength = np.maximum.reduceat(strength, starts)
        places = np.argsort(-strength, axis=1, kind="stable").argsort(axis=1)
        counts = (strength > CHI_SQUARED) & (places < KEY_BITS)
        bits = np.where(counts, 2 ** (KEY_BITS - 1) >> places, 0).astype(np.float32)
        related, needed = counts.any(axis=1), counts.any(axis=0)
        return splits[in_grid][needed], used[related], bits[related][:, needed]


def _chi_squared(sides: NDArray[np.bool_], chosen: NDArray[np.bool_]) -> Floats:
    """Pearson's, of each split with each chosen one. The sums are whole, and so exact."""
    n_rows, right = sides.shape[1], sides.astype(np.float32)
    counts = right.sum(axis=1).astype(float)
    excess = n_rows * (right @ right[chosen].T) - np.outer(counts, counts[chosen])
    spreads = np.maximum(counts * (n_rows - counts), 1)
    return n_rows * excess**2 / np.outer(spreads, spreads[chosen])


def _with_donors(own: Matrix, orders: Indices, order_of_feature: Indices) -> Matrix:
    """After each row, one that has for each feature the next row's value in that one's order."""
    if isinstance(own, np.ndarray):
        pairs = np.stack([own, np.roll(own, -1, axis=0)], axis=1)
        features = np.flatnonzero(order_of_feature >= 0)
        donors = _neighbours(orders, -1)[order_of_feature[features]]
        pairs[:, 1, features] = own[donors.T, features]
        return pairs.reshape(-1, own.shape[1])
    cells = own.tocoo()
    borrowers = _neighbours(orders, 1)[order_of_feature[cells.col], cells.row]
    places = np.concatenate([2 * cells.row, 2 * borrowers + 1]), np.tile(cells.col, 2)
    return sparse.csr_array((np.tile(cells.data, 2), places), (2 * own.shape[0], own.shape[1]))


def _neighbours(orders: Indices, shift: int) -> Indices:
    """By order and row: the row that comes after it (-1) or before it (1), in a ring."""
    found = np.empty_like(orders)
    np.put_along_axis(found, orders, np.roll(orders, shift, axis=1), axis=1)
    return found
