"""Training rows compared by proximity: the share of the trees in which two end in the same leaf."""

from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Indices
from ..engine.batches import batches
from ..engine.proximity import Cells, find_nearest, sum_squared_proximities
from ..engine.trees import Trees
from .oob_data import OobData
from .tabular import Columns, Tabular


class _Pair(NamedTuple):
    indices: NDArray[np.int64]
    proximity: Floats


class Neighbors(_Pair, Tabular):
    """The outcome of `OutOfBag.neighbors`, nearest first.

    Attributes
    ----------
    indices : ndarray of shape (n_rows, k)
        Positions of training rows; -1 where fewer than k ever share a leaf with this one.
    proximity : ndarray of shape (n_rows, k)
        The share of the trees in which they do.
    """

    def _columns(self) -> Columns:
        rows, ranks = np.arange(len(self.indices))[:, None], np.arange(self.indices.shape[1])
        found = [("neighbor", self.indices), ("proximity", self.proximity)]
        return [("row", rows), ("rank", ranks + 1), *found]


def nearest_rows(oob: OobData, k: int) -> Neighbors:
    present = np.flatnonzero(oob.weights)
    if isinstance(k, bool) or not isinstance(k, Integral) or not 0 < k < len(present):
        raise ValueError(f"k must be a whole number from 1 to {len(present) - 1:,}, got {k!r}.")
    found = Neighbors(np.full((oob.n_rows, k), -1, np.int64), np.zeros((oob.n_rows, k)))
    places, found.proximity[present] = find_nearest(_cells(oob, present), k, oob.threads)
    found.indices[present] = np.where(places < 0, -1, present[places])
    return found


def outlier_scores(oob: OobData) -> Floats:
    present = np.flatnonzero(oob.weights)
    labels = oob.task.strata(oob.targets[present])
    remoteness = 1 / sum_squared_proximities(_cells(oob, present, labels), oob.threads)
    scores = np.full(oob.n_rows, np.nan)
    for rows in np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1]):
        excess = remoteness[rows] - np.median(remoteness[rows])
        # Where most rows of a class are alike, their median deviation is zero.
        scores[present[rows]] = excess / (np.median(abs(excess)) or np.mean(abs(excess)) or 1)
    return scores


def _cells(oob: OobData, present: Indices, labels: Indices | None = None) -> Cells:
    """Rows meet where they have the same leaf and, if there are labels, the same label."""
    if not isinstance(trees := oob.members, Trees):
        raise ValueError("Proximity needs shared leaves, and these estimators are not trees.")
    cells = np.empty((len(present), len(trees)), np.uint32)
    for span in batches(len(trees), oob.n_rows):
        batch = trees[span].leaves(oob.data.X, oob.threads).take(present, axis=1)
        for leaves in batch:
            keys = leaves if labels is None else labels << 32 | leaves
            leaves[:] = np.unique(keys, return_inverse=True)[1]
        cells[:, span] = batch.T
    return cells
