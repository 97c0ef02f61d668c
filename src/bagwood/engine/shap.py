"""SHAP values of a weighted sum of trees."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from ..data.arrays import Floats, Indices, Matrix
from .kernel import core, view_of
from .trees import Trees

# These were chosen by timing, and by comparing estimates with exact values.
_SMALL_TREE = 1024  # splits for each output: with fewer, the exact pass is the quicker
_LEAST_WORK = 8000  # all large trees' splits times the tolerance: likewise
_WALK_COST = 6  # of a split that one row walks, against one in the exact pass
_FIRST_TREES = 8  # which give the scale of a row's values
_AIM, _ACCEPTED = 0.7, 0.9  # standard errors, in tolerances; a row's worst error is about 1.25


@dataclass(frozen=True, eq=False, repr=False)
class Explainer:
    """Values have the scores on their last axis."""

    trees: Trees
    weights: Floats
    column_of: Indices  # by feature: the user's column, which gets the credit
    threads: int

    def base(self, background: Matrix | None) -> Floats:
        """What the values add to."""
        if background is not None:
            return self.trees.sums(background, self.threads, None, self.weights).mean(axis=0)
        base = np.zeros(self.trees.width)
        core.add_base_values(
            self.trees.view, self.weights, self.trees.leaf_weight, base, self.threads
        )
        return base

    def values(self, matrix: Matrix, *, pairs: bool = False) -> Floats:
        """Path-dependent: (rows, columns, width), or (rows, columns, columns, width) for pairs."""
        return self._exact(self.weights, matrix, 1 + pairs)

    def values_against(self, matrix: Matrix, background: Matrix) -> Floats:
        """Interventional: (rows, columns, width)."""
        return self._run(core.explain_against, self.weights, matrix, 1, view_of(background))

    def estimates(self, matrix: Matrix, tolerance: float, beside: Floats) -> Floats:
        """Path-dependent values, off by about this share of each row's largest.

        Large trees are sampled, for each row with a finer cutoff until its error is small enough.
        A row for which that would take too long gets exact values. No choice depends on other rows.
        `beside` holds what the rest of the model will add to the values.
        """
        splits = self.trees.node_count // 2
        is_large = (splits >= _SMALL_TREE * len(self._outputs)) & (self.weights > 0)
        work = splits[is_large].sum()
        if work * tolerance <= _LEAST_WORK:
            return self.values(matrix)
        large = self.weights * is_large
        values = self._exact(self.weights - large, matrix)
        # The first round takes a small share of the exact pass's time, in case it is wasted.
        first = max(tolerance / 4, 2 * _LEAST_WORK / work)
        cutoffs = first * _largest(values + beside + self._guess(large, matrix))
        is_done = np.zeros(len(values), bool)
        rows = np.flatnonzero(cutoffs > 0)
        while len(rows):
            found, walked, errors = self._sample(large, matrix[rows], cutoffs[rows])
            found += values[rows]
            room = tolerance * _largest(found + beside[rows]) / errors
            is_done[rows] = is_good = _ACCEPTED * room >= 1
            values[rows[is_good]] = found[is_good]
            # The error falls about as the cutoff to the power 2/3, and the walks grow as it falls.
            fall = np.minimum(_AIM * room, 1)
            cutoffs[rows] *= fall * np.sqrt(fall)
            rows = rows[~is_good & (_WALK_COST * walked < fall * work)]
        if len(rows := np.flatnonzero(~is_done)):
            values[rows] += self._exact(large, matrix[rows])
        return values

    def _exact(self, weights: Floats, matrix: Matrix, axes: int = 1) -> Floats:
        return self._run(core.explain, weights, matrix, axes, self.trees.leaf_weight)

    def _guess(self, weights: Floats, matrix: Matrix) -> Floats:
        """Rough values, from the rows' own paths in a few trees."""
        used = np.flatnonzero(weights)
        few = used[:: -(-len(used) // _FIRST_TREES)]
        scaled = np.zeros_like(weights)
        scaled[few] = weights[few] * (len(used) / len(few))
        return self._sample(scaled, matrix, np.full(matrix.shape[0], np.inf))[0]

    def _sample(
        self, weights: Floats, matrix: Matrix, cutoffs: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Estimates, and for each row the splits that it walked and its standard error."""
        tallies = np.zeros((len(cutoffs), self.trees.width, 2))
        more = self.trees.leaf_weight, cutoffs, tallies
        values = self._run(core.explain_sampled, weights, matrix, 1, *more)
        walked, variance = tallies.cumsum(axis=1)[:, -1].T  # in one order for any number of rows
        # A branch that was never drawn may hide about one cutoff.
        return values, walked, cutoffs * np.sqrt(variance + 1)

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        """Of each output's classes."""
        return list(pairwise(accumulate(self.trees.class_counts, initial=0)))

    @cached_property
    def _outputs(self) -> Indices:
        """Class shares add up to 1, so each output's first class loses what the others gain."""
        return np.delete(np.arange(self.trees.width), [first for first, _ in self._spans])

    def _run(
        self, kernel: Callable[..., None], weights: Floats, matrix: Matrix, axes: int, *more: object
    ) -> Floats:
        """`axes` is how many axes the columns have."""
        trees, column_of = self.trees, self.column_of.astype(np.uint32)
        values = np.zeros((matrix.shape[0], *[int(column_of.max()) + 1] * axes, trees.width))
        outputs = self._outputs.astype(np.uint32)
        kernel(
            trees.view, weights, column_of, view_of(matrix), outputs, values, self.threads, *more
        )
        for first, end in self._spans:
            for k in range(first + 1, end):
                values[..., first] -= values[..., k]
        return values


def _largest(values: Floats) -> Floats:
    return np.asarray(np.abs(values).max(axis=(1, 2)))
