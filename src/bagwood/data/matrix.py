"""Putting a table's columns together as one matrix."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Matrix
from .frames.frame import Stored
from .tables import Source, inexact_columns

Places = Mapping[int, int]
"""For some of the matrix's columns, the position of each in the source."""

_BLOCK_CELLS = 2**19  # converted in one step: enough to hide a library's cost for each call


class MatrixBuilder:
    """Dense, unless some columns are `stored` sparsely."""

    def __init__(self, n_rows: int, width: int, dtype: Any, stored: Mapping[int, Stored]) -> None:
        self._stored, self._width = stored, width
        self._dense = np.empty((n_rows, width - len(stored)), dtype, order="F")
        is_dense = np.ones(width, bool)
        is_dense[list(stored)] = False
        self._place = is_dense.cumsum() - 1

    def __getitem__(self, j: int) -> NDArray[Any]:
        return self._dense[:, self._place[j]]

    def __setitem__(self, j: Any, values: Any) -> None:
        self._dense[:, self._place[j]] = values

    def copy_numbers(self, source: Source, places: Places, types: Mapping[int, Any]) -> list[int]:
        """Copy the columns that have number `types`. Returns those that a float would round."""
        by_type, inexact = defaultdict(list), []
        for j, dtype in types.items():
            by_type[dtype].append(j)
        size = _BLOCK_CELLS // source.n_rows
        for dtype, columns in by_type.items():
            assert source.frame
            for first in range(0, len(columns), size):
                some = columns[first : first + size]
                self[some] = block = source.frame.numbers([places[j] for j in some])
                inexact += [some[k] for k in inexact_columns(block, dtype)]
        return inexact

    def matrix(self) -> Matrix:
        if not self._stored:
            return self._dense
        from scipy import sparse

        columns = [self._stored.get(j) or _nonzero(self[j]) for j in range(self._width)]
        rows, values = zip(*columns, strict=True)
        starts = np.cumsum([0, *map(len, rows)])
        arrays = np.concatenate(values, dtype=float), np.concatenate(rows), starts
        return sparse.csc_array(arrays, shape=(len(self._dense), self._width)).tocsr()


def number_types(source: Source, places: Places) -> dict[int, np.dtype[Any]]:
    """The columns of plain numbers, where the table is short enough to copy many in one step."""
    if not source.frame or source.n_rows > _BLOCK_CELLS // 16:
        return {}
    types = source.frame.number_types(list(places.values()))
    return {j: dtype for j, dtype in zip(places, types, strict=True) if dtype is not None}


def sparse_columns(source: Source, places: Places, width: int) -> dict[int, Stored]:
    """A frame's sparse columns, if the matrix is large and will be mostly zeros."""
    if not source.frame or (cells := source.n_rows * width) <= 2**20:
        return {}
    found = zip(places, source.frame.stored(list(places.values())), strict=True)
    stored = {j: column for j, column in found if column}
    filled = sum(len(rows) for rows, _ in stored.values()) + (width - len(stored)) * source.n_rows
    return stored if 8 * filled < cells else {}


def _nonzero(values: NDArray[Any]) -> Stored:
    rows = np.flatnonzero(values)
    return rows, values[rows]
