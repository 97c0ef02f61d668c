"""Out-of-bag (OOB) prediction: each training row, by the members whose bags left it out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Indices
from ..data.tables import count_rows
from ..engine.bags import Masks, count_masks
from ..engine.node_estimates import MemberPrediction
from .learners import Members


@dataclass(frozen=True, eq=False, repr=False)
class OobSums:
    """Each row's sum of OOB scores, and how many members gave one.

    With out-of-bag node estimates, scores from an ancestor of the leaf are a fallback: a row keeps
    them only until it gets a counted one.
    """

    sums: Floats  # (rows, width)
    counts: NDArray[np.int64]
    counted: NDArray[np.bool_]

    @classmethod
    def masked(cls, members: Members, X: Any, masks: Masks, threads: int) -> Self:
        """Of all the members at once, in the kernel if they are trees."""
        counts = count_masks(masks, count_rows(X))
        return cls(members.sums(X, threads, masks), counts, counts > 0)

    @classmethod
    def of(cls, predictions: Iterable[MemberPrediction], n_rows: int, width: int) -> Self:
        total = cls(np.zeros((n_rows, width)), np.zeros(n_rows, np.int64), np.zeros(n_rows, bool))
        for prediction in predictions:
            total.add(prediction)
        return total

    def add(self, prediction: MemberPrediction) -> Indices:
        """Add one more member, and return the rows that it changed."""
        rows, scores, counted = prediction
        first = rows[counted & ~self.counted[rows]]
        self.sums[first], self.counts[first], self.counted[first] = 0, 0, True
        used = counted == self.counted[rows]
        rows = rows[used]
        self.sums[rows] += scores[used]
        self.counts[rows] += 1
        return rows

    def mean(self, rows: Indices | slice = slice(None)) -> Floats:
        """NaN for a row that no member left out."""
        with np.errstate(invalid="ignore"):
            return self.sums[rows] / self.counts[rows, None]
