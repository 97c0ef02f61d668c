"""Completely random trees: see src/core/grow/random_trees.hpp."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..checks import fields_of
from ..data.arrays import Floats, Indices, Matrix
from .growing import Settings, as_trees, fastest_form
from .kernel import core, view_of
from .trees import Trees


@dataclass(frozen=True, eq=False, repr=False)
class Subsamples:
    """Like `Bags`, but drawing one takes no time for the rows that it leaves out."""

    seed: int
    n_rows: int
    size: int
    replace: bool
    weights: Floats | None = None  # each row's chance of being drawn; None where all are equal

    __getstate__ = fields_of

    @cached_property
    def view(self) -> "core.Subsamples":
        weights = np.empty(0) if self.weights is None else self.weights
        return core.Subsamples(self.seed, self.n_rows, self.size, self.replace, weights)

    def rows(self, member: int) -> Indices:
        """The rows drawn, ascending and with their repeats."""
        rows = np.empty(self.size, np.uint32)
        self.view.rows(member, rows)
        return np.sort(rows).astype(np.intp)

    def equals(self, other: "Subsamples") -> bool:
        return all(map(np.array_equal, fields_of(self).values(), fields_of(other).values()))


def as_read_by(bags: Subsamples, matrix: Matrix) -> Matrix:
    """Small bags read the matrix where it is. Large ones repay a copy that is stored by column."""
    if 2 * bags.size < bags.n_rows:
        return matrix
    matrix = fastest_form(matrix)
    return np.asfortranarray(matrix) if isinstance(matrix, np.ndarray) else matrix


def grow_at_random(
    matrix: Matrix,
    n_levels: NDArray[np.uint32],
    bags: Subsamples,
    settings: Settings,
    all_rows: bool,
    members: range,
    allowed: NDArray[np.uint8] | None,
    threads: int,
    progress: Callable[[int], None] | None,
) -> Trees:
    """With `all_rows` in each bag, weights act in the nodes. `allowed` is (members, features)."""
    transposed = None
    if all_rows and not isinstance(matrix, np.ndarray):
        transposed = view_of(matrix.T.tocsr())
    arrays = core.grow_at_random(
        view_of(matrix), transposed, n_levels, bags.view, settings.view(), all_rows, members.start,
        len(members), allowed, threads, progress,
    )  # fmt: skip
    return as_trees(arrays, settings.criterion, 1, (), n_levels)
