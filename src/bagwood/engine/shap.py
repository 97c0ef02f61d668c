"""SHAP values of a weighted sum of trees."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from ..data.arrays import Floats, Indices, Matrix
from .kernel import core, view_of
from .nodes import sum_leaves
from .trees import Trees


@dataclass(frozen=True, eq=False, repr=False)
class Explainer:
    """Each method gives values, with the scores on their last axis, and the base they add to."""

    trees: Trees
    weights: Floats
    column_of: Indices  # by feature: the user's column, which gets the credit
    threads: int

    def values(self, matrix: Matrix, *, pairs: bool = False) -> tuple[Floats, Floats]:
        """Path-dependent: (rows, columns, width), or (rows, columns, columns, width) for pairs."""
        node_weights = sum_leaves(self.trees, self.trees.leaf_weight)
        base = np.zeros(self.trees.width)
        return self._run(core.explain, matrix, 1 + pairs, node_weights, base), base

    def values_against(self, matrix: Matrix, background: Matrix) -> tuple[Floats, Floats]:
        """Interventional: (rows, columns, width)."""
        base = self.trees.sums(background, self.threads, None, self.weights).mean(axis=0)
        return self._run(core.explain_against, matrix, 1, view_of(background)), base

    def _run(
        self, kernel: Callable[..., None], matrix: Matrix, column_axes: int, *more: object
    ) -> Floats:
        trees, column_of = self.trees, self.column_of.astype(np.uint32)
        values = np.zeros((matrix.shape[0], *[int(column_of.max()) + 1] * column_axes, trees.width))
        # Class shares add up to 1, so each output's first class loses what the others gain.
        spans = list(pairwise(accumulate(trees.class_counts, initial=0)))
        outputs = np.delete(np.arange(trees.width, dtype=np.uint32), [first for first, _ in spans])
        rows = view_of(matrix)
        kernel(trees.view, self.weights, column_of, rows, outputs, values, self.threads, *more)
        for first, end in spans:
            for k in range(first + 1, end):
                values[..., first] -= values[..., k]
        return values
