"""A weighted sum of trees over a grid of values for one or two columns, in one walk of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Indices, Matrix
from .kernel import core, view_of
from .trees import FLAG_BITS, Trees


@dataclass(frozen=True, eq=False, repr=False)
class Axis:
    """The points of one column."""

    features: NDArray[np.uint32]  # the column's own, and its parts
    points: Floats  # (points, features), as in a matrix
    is_category: bool

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def is_ordered(self) -> bool:
        """Whether each split divides the points at one value."""
        return len(self.features) == 1 and not (self.is_category or np.isnan(self.points).any())

    def distinct(self, trees: Trees) -> tuple["Axis", Indices]:
        """One of each set of points that no split divides, and each point's place among them."""
        if not self.is_ordered:
            return self, np.arange(len(self))
        splits = trees.nodes[trees.nodes["left"] > 0]
        cuts = splits["threshold"][splits["test"] >> FLAG_BITS == self.features[0]]
        gaps = np.sort(cuts).searchsorted(self.points[:, 0], side="right")
        _, first, places = np.unique(gaps, return_index=True, return_inverse=True)
        return replace(self, points=self.points[first]), places


_NO_AXIS = Axis(np.empty(0, np.uint32), np.empty((1, 0)), False)


def sum_over_grid(
    trees: Trees,
    weights: Floats,
    matrix: Matrix,
    axes: Sequence[Axis],
    threads: int,
    *,
    by_row: bool = False,
) -> Floats:
    """(points[, points], width), summed over the rows, or else (points[, points], rows, width)."""
    both = [_NO_AXIS, *axes][-2:]
    orders = [np.argsort(x.points[:, 0]) if x.is_ordered else np.arange(len(x)) for x in both]
    grid: list[Any] = []
    for axis, order in zip(both, orders, strict=True):
        grid += [axis.features, np.ascontiguousarray(axis.points[order].T, float), axis.is_ordered]
    rows = matrix.shape[:1] if by_row else ()
    sums = np.zeros((len(both[0]) + 1, len(both[1]) + 1, *rows, trees.width))
    core.add_dependence(trees.view, weights, view_of(matrix), sums, threads, *grid)
    # The last slot holds what all points share. Ordered points hold changes from the one before.
    for place, axis, order in zip((0, 1), both, orders, strict=True):
        slots = np.moveaxis(sums, place, 0)
        by_point = slots[:-1].cumsum(axis=0)[np.argsort(order)] if axis.is_ordered else slots[:-1]
        sums = np.moveaxis(by_point + slots[-1], 0, place)
    return sums.reshape(*map(len, axes), *rows, trees.width)
