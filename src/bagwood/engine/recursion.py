"""Partial dependence by Friedman's (2001) weighted walk, which scikit-learn calls recursion.

A split on a chosen column follows the grid, and any other follows both branches, each with its
share of the training weight. So a leaf adds one amount to a box of the grid.
"""

from itertools import product

import numpy as np

from ..data.arrays import Floats, Indices
from .nodes import sum_leaves
from .trees import FLAG_BITS, Trees


def weighted_walk(trees: Trees, columns: Indices, grid: Floats) -> Floats:
    """(points, width): the trees' mean at each row of a grid of numbers in these columns."""
    axes, points = zip(*(np.unique(x, return_inverse=True) for x in grid.T), strict=True)
    nodes, weight = trees.nodes, sum_leaves(trees, trees.leaf_weight)
    share = np.full(len(nodes), 1 / len(trees))
    boxes = np.zeros((len(nodes), len(axes), 2), np.int32)  # by axis, the first point and the end
    boxes[:, :, 1] = [len(axis) for axis in axes]
    at = trees.node_start[:-1]
    while len(at := at[nodes["left"][at] > 0]):
        left, column = at + nodes["left"][at], nodes["test"][at] >> FLAG_BITS
        chosen = np.isin(column, columns)
        for child in (left, left + 1):
            share[child] = share[at] * np.where(chosen, 1, weight[child] / weight[at])
            boxes[child] = boxes[at]
        for k, axis in enumerate(axes):
            on_axis = np.flatnonzero(column == columns[k])
            cut = axis.searchsorted(nodes["threshold"][at[on_axis]]).clip(*boxes[at[on_axis], k].T)
            boxes[left[on_axis], k, 1] = boxes[left[on_axis] + 1, k, 0] = cut
        at = np.concatenate([left, left + 1])

    is_leaf, values = nodes["left"] == 0, trees.leaf_values()
    # The shares at a point sum to 1, so an offset that would drown the differences can wait.
    boxes, origin = boxes[is_leaf], np.median(values, axis=0)
    reached = (boxes[:, :, 0] < boxes[:, :, 1]).all(axis=1)
    boxes, amounts = boxes[reached], ((values - origin) * share[is_leaf, None])[reached]
    # Each box is marked at its corners, and running sums along the axes fill it.
    sums = np.zeros([*(len(axis) + 1 for axis in axes), trees.width])
    for corner in product((0, 1), repeat=len(axes)):
        place = tuple(boxes[:, k, end] for k, end in enumerate(corner))
        np.add.at(sums, place, amounts * (-1) ** sum(corner))
    for k in range(len(axes)):
        sums = sums.cumsum(axis=k)
    return origin + sums[points]
