"""SHAP values of a weighted sum of trees."""

from itertools import accumulate, pairwise

import numpy as np

from ..data.arrays import Floats, Matrix
from .kernel import core, view_of
from .nodes import sum_leaves
from .trees import Trees


def explain(trees: Trees, weights: Floats, matrix: Matrix, threads: int) -> tuple[Floats, Floats]:
    """The values, of shape (rows, columns, width), and the base that they add to, (width,)."""
    values, base = np.zeros((*matrix.shape, trees.width)), np.zeros(trees.width)
    # Class shares add up to 1, so each output's first class loses what the others gain.
    spans = list(pairwise(accumulate(trees.class_counts, initial=0)))
    outputs = np.delete(np.arange(trees.width, dtype=np.uint32), [first for first, _ in spans])
    node_weights = sum_leaves(trees, trees.leaf_weight)
    core.explain(trees.view, node_weights, weights, view_of(matrix), outputs, values, base, threads)
    for first, end in spans:
        for k in range(first + 1, end):
            values[:, :, first] -= values[:, :, k]
    return values, base
