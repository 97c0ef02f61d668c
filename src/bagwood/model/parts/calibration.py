"""Conformal calibration, on out-of-bag rows, of intervals and class sets."""

import math
import warnings
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Floats
from ...engine.trees import Trees
from ..bounds import check_bounds, unbounded
from .part import ArrayPart, require


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(ArrayPart):
    """How far each training row's truth lay from its out-of-bag prediction."""

    key = "calibration"

    scores: Floats  # ascending
    weights: Floats
    floor: Floats  # one number: the least reach of an interval, before it is scaled
    bounds: Floats = field(default_factory=unbounded)  # which no interval passes
    # Whether a coverage that the rows are too few to vouch for rules nothing out. If not, it gets
    # the largest score, as it did in the models that formats 1 and 2 hold.
    strict: NDArray[np.bool_] = field(default_factory=lambda: np.array([False]))

    @classmethod
    def of(cls, scores: Floats, weights: Floats | None, floor: float = 0) -> "Calibration":
        """Rows without a score or a weight are left out."""
        weights = np.ones(len(scores)) if weights is None else weights
        rows = np.flatnonzero(~np.isnan(scores) & (weights > 0))
        rows = rows[np.argsort(scores[rows], kind="stable")]
        return cls(scores[rows], weights[rows], np.array([floor], float), strict=np.array([True]))

    def check(self, trees: Trees) -> None:
        self.check_forms(scores=("f8", None), floor=("f8", 1), bounds=("f8", 2), strict=("?", 1))
        check_bounds(self.bounds)
        self.check_forms(weights=("f8", len(self.scores)))
        numbers = np.concatenate([self.scores, self.weights, self.floor])
        valid = np.isfinite(numbers).all() and (numbers >= 0).all() and self.weights.all()
        require(valid and (self.scores[1:] >= self.scores[:-1]).all(), "calibration scores ascend")

    def threshold(self, coverage: Any) -> float:
        """The conformal quantile: the score that a new row stays within, with this probability."""
        if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
            raise ValueError(f"coverage must lie between 0 and 1, such as 0.9. Got {coverage!r}.")
        if (n := len(self.scores)) == 0:
            raise ValueError(
                "Calibration needs out-of-bag rows, and this model has none. Fit it with "
                "bootstrap=True, or max_samples below the number of rows."
            )
        reached = np.cumsum(self.weights)
        place = reached.searchsorted(float(coverage) * (n + 1) / n * reached[-1] * (1 - 1e-12))
        if place == n:
            outcome = "nothing can be ruled out" if self.strict[0] else "it may cover less"
            warnings.warn(
                f"{n:,} out-of-bag rows can vouch for a coverage of {n / (n + 1):.4g} at most, "
                f"so at {coverage} {outcome}.",
                stacklevel=4,
            )
            return math.inf if self.strict[0] else float(self.scores[-1])
        return float(self.scores[place])
