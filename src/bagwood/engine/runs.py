"""Adding up trees for a batch: long runs of small ones by `SmallTrees`, and the rest by a walk."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Matrix
from .kernel import core, view_of
from .trees import Trees

LEAST_ROWS = 100  # fewer are walked sooner than they are ranked
_LEAST_TREES = 16


@dataclass(frozen=True, eq=False, repr=False)
class Runs:
    """Its sums have the same bits as `Trees.sums`."""

    width: int
    parts: list[tuple[slice, "core.Trees | core.SmallTrees"]]

    @classmethod
    def of(cls, trees: Trees) -> Self:
        trees = trees.bare()
        small = np.zeros(len(trees), bool)
        core.find_small_trees(trees.view, small)
        # Each column is ranked for each run, which only enough trees pay for.
        least = max(_LEAST_TREES, len(trees.n_levels) // 2)
        for run in _runs(small):
            small[run] &= run.stop - run.start >= least
        views = [(run, trees[run].view) for run in _runs(small)]
        parts = [(run, core.SmallTrees(view) if small[run.start] else view) for run, view in views]
        return cls(trees.values.shape[1], parts)

    def sums(self, matrix: Matrix, threads: int, weights: Floats | None) -> Floats:
        sums, rows = np.zeros((matrix.shape[0], self.width)), view_of(matrix)
        for run, part in self.parts:
            run_weights = None if weights is None else weights[run]
            if isinstance(part, core.SmallTrees):
                part.add_values(rows, sums, threads, run_weights)
            else:
                part.add_values(rows, sums, threads, None, run_weights)
        return sums


def _runs(flags: NDArray[np.bool_]) -> list[slice]:
    changes = np.flatnonzero(flags[1:] != flags[:-1]) + 1
    return [slice(*ends) for ends in pairwise([0, *changes.tolist(), len(flags)])]
