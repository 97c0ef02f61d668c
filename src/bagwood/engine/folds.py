"""Models that are fitted in several bags at once, each of which leaves out one fold of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Indices
from .kernel import core
from .losses import Loss


@dataclass(frozen=True, eq=False, repr=False)
class Folds:
    """Bag b learns from every fold but the b-th. Folds past the last bag are in all bags."""

    y: Floats  # numbers, or classes from 0
    weights: Floats  # positive
    fold: NDArray[np.uint8]
    n_bags: int

    def __getitem__(self, rows: Indices) -> Self:
        return replace(self, y=self.y[rows], weights=self.weights[rows], fold=self.fold[rows])

    @cached_property
    def oob_rows(self) -> Indices:
        return np.flatnonzero(self.fold < self.n_bags)

    def view(self, loss: Loss) -> "core.FoldedRows":
        return core.FoldedRows(
            self.y, self.weights, self.fold, loss.width, loss.classifies, loss.power
        )

    def out_of_bag(self, scores: Floats) -> Floats:
        """From (bags, rows, width), the scores of `oob_rows` in the bags that left them out."""
        return scores[self.fold[self.oob_rows], self.oob_rows]

    def fit_linear(
        self,
        loss: Loss,
        values: NDArray[np.float32],
        terms: Indices,
        l2: float,
        coefficients: Floats,
        threads: int,
        signs: Sequence[int] = (),
    ) -> float:
        """Improve each bag's coefficients, (bags, terms, width), and return the weighted sum of
        the out-of-bag rows' losses. A row's first values belong to terms 0, 1, 2 and so on, and its
        last to its `terms`. Term 0 is the intercept. The first terms keep to any `signs` that
        are not 0."""
        losses = np.empty(self.n_bags)
        core.fit_linear(
            values, terms.astype(np.uint32), self.view(loss), l2, np.array(signs, np.int8),
            coefficients, losses, threads,
        )  # fmt: skip
        return float(losses.sum())
