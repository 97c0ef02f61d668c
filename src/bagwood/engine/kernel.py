"""The compiled kernel, in the best build that this processor runs, and what it is handed."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .. import _core as core
from ..data.arrays import Matrix
from ..data.schema import Schema

if not TYPE_CHECKING and core.has_avx2() and os.environ.get("BAGWOOD_BASELINE", "0") in ("", "0"):
    core = import_module("bagwood._core_avx2")

InfiniteValue = core.InfiniteValue


def view_of(matrix: Matrix) -> "core.Matrix":
    """The kernel's view of a matrix."""
    if isinstance(matrix, np.ndarray):
        return core.Matrix(matrix)
    return core.Matrix(
        np.ascontiguousarray(matrix.data),
        np.ascontiguousarray(matrix.indices, np.int32),
        np.ascontiguousarray(matrix.indptr, np.int64),
        matrix.shape[1],
    )


@contextmanager
def naming_infinity(schema: Schema, matrix: Matrix) -> Iterator[None]:
    """The kernel finds infinity as it reads a matrix. This says in which column."""
    try:
        yield
    except InfiniteValue:
        raise schema.infinity_error(matrix) from None


def digests(matrix: Matrix, threads: int = 1) -> NDArray[np.uint64]:
    """A checksum of each column's values and their order."""
    sums = np.zeros(matrix.shape[1], np.uint64)
    view_of(matrix).add_digests(sums, threads)
    return sums


def raise_two(powers: NDArray[np.float64]) -> None:
    """Replace each x <= 0 by 2**x, in an array that is contiguous in some order."""
    core.raise_two(powers.ravel("K"))


def exp(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of numbers from -1e6 to 709. NumPy's last bit differs between processors."""
    powers = values / math.log(2)
    whole = np.ceil(powers)
    powers -= whole
    raise_two(powers)
    return np.ldexp(powers, whole.astype(np.int32))


def log(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """With the same bits on any processor. Numbers under 1e-300, such as 0, count as that."""
    logs: NDArray[np.float64] = np.maximum(values, 1e-300)
    core.take_logs(logs.ravel("K"))
    return logs


def weighted_medians(
    values: NDArray[np.float64], weights: NDArray[np.float64], threads: int
) -> NDArray[np.float64]:
    """For each column of (members, rows), its least value with half the weight at or below it."""
    medians = np.empty(values.shape[1])
    core.find_medians(values, weights, medians, threads)
    return medians
