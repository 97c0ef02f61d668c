"""Proximity: the share of the trees in which two rows end in the same leaf."""

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats
from .kernel import core

Cells = NDArray[np.uint32]
"""(rows, trees): a number below that of the rows, the same for rows that meet in that tree."""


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
