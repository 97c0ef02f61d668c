"""Hashes of a matrix's rows. Equal values hash alike in any type or layout, dense or sparse."""

import pickle
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Indices, Matrix

Hashes = NDArray[np.uint64]

_ODD = np.uint64(0x9E3779B97F4A7C15)
_CELLS_AT_ONCE = 2**15  # so that each step's arrays stay in the cache


def hash_rows(X: Matrix, seed: int = 0) -> Hashes:
    factors = scramble(np.arange(1.0, X.shape[1] + 1) + seed / 2) | np.uint64(1)
    if not isinstance(X, np.ndarray):
        sums = np.zeros(X.nnz + 1, np.uint64)
        np.cumsum(scramble(X.data) * factors[X.indices], out=sums[1:])
        return np.diff(sums[X.indptr])
    step = _CELLS_AT_ONCE // X.shape[1] + 1
    return np.concatenate([scramble(X[k : k + step]) @ factors for k in range(0, len(X), step)])


def hash_items(items: Any) -> Floats:
    """A matrix of one column, for rows that are documents, images or other objects."""
    digests = (blake2b(pickle.dumps(item), digest_size=6).digest() for item in items)
    return np.array([[float(int.from_bytes(digest))] for digest in digests])


def fold_columns(X: Matrix, rows: Indices, most: int) -> Iterator[Floats]:
    """Columns of finite values, in which these rows are equal where they are in X.

    If X is too wide, each is a hash of several of its columns.
    """
    X = X if isinstance(X, np.ndarray) else X.tocsc()
    for j in range(min(X.shape[1], most)):
        part = X[:, j::most]
        if part.shape[1] > 1:
            hashes = hash_rows(part if isinstance(part, np.ndarray) else part.tocsr())
            yield hashes[rows].astype(float)
            continue
        column = (part if isinstance(part, np.ndarray) else part.toarray())[:, 0][rows]
        column = column.astype(float).clip(-1e300, 1e300)  # so that no difference overflows
        missing = np.isnan(column)
        if missing.any():
            least = column[~missing].min(initial=0)
            column[missing] = least - abs(least) - 1
        yield column


def scramble(values: NDArray[Any]) -> Hashes:
    """Zero stays zero, so that a sparse matrix can leave it out."""
    values = values + np.float64(0)
    np.putmask(values, np.isnan(values), np.nan)  # a missing value has many spellings
    bits = values.view(np.uint64)
    bits ^= bits >> np.uint64(32)
    bits *= _ODD
    bits ^= bits >> np.uint64(29)
    return bits
