"""The kernel's part in out-of-bag analysis: running losses, shuffled columns and proximities."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..data.tables import Matrix
from ..data.targets import Floats
from .kernel import borrow, core
from .trees import Masks, Trees

Cells = NDArray[np.uint32]
"""(rows, trees): a number below that of the rows, the same for rows that meet in that tree."""


@dataclass(frozen=True, eq=False, repr=False)
class Tally:
    """What one pass over the members' out-of-bag rows leaves behind."""

    predictions: Floats  # (rows, width); NaN for a row that no member judged
    counts: NDArray[np.int64]  # by row: the members that its prediction rests on
    first: NDArray[np.int64]  # by row: its first judge, or the number of members
    losses: Floats  # (members, losses of a row): the weighted sum over the rows judged so far


def keep_tally(
    trees: Trees, matrix: Matrix, masks: Masks, targets: Floats, weights: Floats, threads: int
) -> Tally:
    """For one output, and weights of at most 1. A loss is a wrong class, or a squared error."""
    n_rows = len(targets)
    # Leaves hold values within the targets' range. A power of two costs no precision.
    scale = 2.0 ** (np.frexp(np.ptp(targets[weights > 0]))[1] + 1) if trees.scalar else 1.0
    sums, losses = np.zeros((n_rows, trees.width)), np.empty((len(trees), 1))
    counts, first = np.zeros(n_rows, np.int64), np.full(n_rows, len(trees), np.int64)
    core.keep_tally(
        trees.view, borrow(matrix), masks, targets, weights, scale,
        sums, counts, first, losses, threads,
    )  # fmt: skip
    with np.errstate(invalid="ignore"):
        sums /= counts[:, None]
    return Tally(sums, counts, first, losses * scale**2)


def find_detours(
    trees: Trees, t: int, matrix: Matrix
) -> tuple[NDArray[np.uint32], dict[int, NDArray[np.uint32]]]:
    """Each row's node in tree t, and by column the (row, node) of those that end elsewhere with
    the next row's value in that column. The last row only lends its values."""
    leaves = np.empty(matrix.shape[0] - 1, np.uint32)
    return leaves, core.find_detours(trees.view, t, borrow(matrix), leaves)


def find_nearest(cells: Cells, k: int, threads: int) -> tuple[NDArray[np.int64], Floats]:
    """(rows, k): the others that each row meets most often, and in what share of the trees."""
    rows, shared = np.empty((len(cells), k), np.int64), np.empty((len(cells), k), np.uint32)
    core.find_nearest(cells, rows, shared, threads)
    return rows, shared / cells.shape[1]


def sum_squared_proximities(cells: Cells, threads: int) -> Floats:
    """For each row, over all rows, the squared share of the trees in which the two meet."""
    sums = np.empty(len(cells))
    core.sum_squared_proximities(cells, sums, threads)
    return sums / cells.shape[1] ** 2
