"""Splits on sets of levels, as cuts in one order of the levels, which is what our trees hold."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Indices
from ..engine.nodes import NodeTable

Mask = NDArray[np.bool_]


def order_levels(
    table: NodeTable, sets: dict[int, Mask], n_levels: int
) -> tuple[NodeTable, Indices] | None:
    """`sets` says which levels go left at each split on one column. Returns the same tree with
    thresholds on each level's place, and the places; None if it finds no order that serves."""
    places, sides = np.zeros(n_levels, np.intp), {}
    swapped = np.zeros(len(table.left), bool)
    pending = [(0, np.ones(n_levels, bool))]
    for node, present in pending:
        left = right = present
        if node in sets:
            left, right = present & sets[node], present & ~sets[node]
            swapped[node] = not _may_precede(places, left, right)
            low, high = sides[node] = (right, left) if swapped[node] else (left, right)
            if not _may_precede(places, low, high):
                return None
            # Levels that still share a place are parted, which undoes no earlier cut.
            places = np.unique(2 * places + high, return_inverse=True)[1]
        if table.left[node] >= 0:
            pending += [(table.left[node], left), (table.right[node], right)]
    threshold = table.threshold.copy()
    for node, (low, _) in sides.items():
        threshold[node] = places[low].max(initial=-1) + 0.5
    return replace(
        table,
        left=np.where(swapped, table.right, table.left),
        right=np.where(swapped, table.left, table.right),
        threshold=threshold,
        missing_right=table.missing_right ^ swapped,
        unseen_right=table.unseen_right ^ swapped,
    ), places


def _may_precede(places: Indices, low: Mask, high: Mask) -> bool:
    return bool(places[low].max(initial=0) <= places[high].min(initial=len(places)))
