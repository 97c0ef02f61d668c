"""Which cells to hide in a row that has some column, so that it looks like a row that lacks it."""

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Indices
from ..model.imputation import Cells

_BINS = 8
_MOST_ROWS = 1000  # by which likeness is measured


def missing_with(gaps: Cells, j: int, n_rows: int, random: np.random.Generator) -> Cells:
    """For so many rows, the columns that go missing with column j, as in a row that lacks it.

    A row has gaps of its own already, so a column is hidden only as far as it is missing more
    often without j than with it. Scattered gaps thus add none.
    """
    lacking = np.flatnonzero(gaps[:, j])
    if not len(lacking):
        return np.zeros((n_rows, gaps.shape[1]), bool)
    overall = gaps.mean(axis=0)
    without = gaps[lacking].mean(axis=0)
    having = ~gaps[:, j]
    beside = gaps[having].mean(axis=0)
    noise = np.sqrt(overall * (1 - overall) * (1 / len(lacking) + 1 / having.sum()))
    linked = without - beside > 3 * noise
    chance = np.zeros(len(overall))
    np.divide(without - beside, (1 - beside) * without, out=chance, where=linked)
    return gaps[random.choice(lacking, n_rows)] & (random.random((n_rows, 1)) < chance)


class Likeness:
    """How much columns say about each other. New rows may lack all that are alike at once."""

    def __init__(self, matrix: Floats, n_levels: NDArray[np.uint32], random: np.random.Generator):
        sample = matrix[random.permutation(len(matrix))[:_MOST_ROWS]]
        self._bins = np.column_stack(list(map(_binned, sample.T, n_levels)))

    def missing_like(self, j: int, n_rows: int, random: np.random.Generator) -> Cells:
        """For so many rows, the columns more like j than a random bound. A third get none."""
        likeness = self._to(j)
        return likeness > random.random((n_rows, 1)) * 1.5 * likeness.max()

    def _to(self, j: int) -> Floats:
        """Each column's mean square contingency with column j, less what chance would give."""
        n_columns, size = self._bins.shape[1], _BINS + 1
        cells = (np.arange(n_columns) * size + self._bins[:, j, None]) * size + self._bins
        counts = np.bincount(cells.ravel(), minlength=n_columns * size**2)
        counts = counts.reshape(-1, size, size)[:, :_BINS, :_BINS]
        totals = counts.sum(axis=2, keepdims=True)
        other = counts.sum(axis=1, keepdims=True)
        found = (counts**2 / np.maximum(totals * other, 1)).sum(axis=(1, 2)) - 1
        freedom = ((totals > 0).sum(axis=(1, 2)) - 1) * ((other > 0).sum(axis=(1, 2)) - 1)
        likeness = np.maximum(found - freedom / np.maximum(counts.sum(axis=(1, 2)), 1), 0)
        likeness[j] = 0
        return likeness


def _binned(values: Floats, n_levels: int) -> Indices:
    """Numbers by their rank, and levels by how common they are. Gaps get a bin of their own."""
    known = ~np.isnan(values)
    bins = np.full(len(values), _BINS)
    _, codes, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    if n_levels:
        by_value = np.minimum(np.argsort(-counts, kind="stable").argsort(), _BINS - 1)
    else:
        by_value = (counts.cumsum() - (counts + 1) // 2) * _BINS // max(len(codes), 1)
    bins[known] = by_value[codes]
    return bins
