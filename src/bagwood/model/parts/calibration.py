"""Conformal calibration, on out-of-bag rows, of intervals and class sets."""

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...checks import State, array, require
from ...data.arrays import Floats
from ...data.schema import Schema
from ...engine.trees import Trees
from ..bounds import check_bounds, unbounded
from ..learners import Members
from ..packing import pack_trees, unpack_steps
from .part import Part


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Part):
    """How far each training row's truth lay from its out-of-bag prediction."""

    key = "calibration"

    scores: Floats  # ascending
    weights: Floats
    floor: Floats  # one number: the least reach of an interval, before it is scaled
    bounds: Floats  # which no interval passes
    # Whether a coverage that the rows are too few to vouch for rules nothing out. If not, it gets
    # the largest score, as it did in the models that formats 1 and 2 hold.
    strict: NDArray[np.bool_]

    @classmethod
    def of(
        cls, scores: Floats, weights: Floats | None, floor: float = 0, bounds: Floats | None = None
    ) -> Self:
        """Rows without a score or a weight are left out."""
        weights = np.ones(len(scores)) if weights is None else weights
        rows = np.flatnonzero(~np.isnan(scores) & (weights > 0))
        rows = rows[np.argsort(scores[rows], kind="stable")]
        bounds = unbounded() if bounds is None else bounds
        return cls(scores[rows], weights[rows], np.array([floor], float), bounds, np.array([True]))

    @classmethod
    def unpack(cls, state: State, schema: Schema, members: Members) -> Self:
        scores = array(state["scores"], "scores", float, None)
        weights = array(state["weights"], "weights", float, len(scores))
        floor = array(state["floor"], "floor", float, 1)
        numbers = np.concatenate([scores, weights, floor])
        valid = np.isfinite(numbers).all() and (numbers >= 0).all() and weights.all()
        require(valid and (scores[1:] >= scores[:-1]).all(), "the calibration is out of order")
        strict = array(state["strict"], "strict", bool, 1)
        return cls(scores, weights, floor, check_bounds(state["bounds"]), strict)

    @cached_property
    def _weight_so_far(self) -> Floats:
        return np.cumsum(self.weights)

    def threshold(self, coverage: Any) -> float:
        """The conformal quantile: the score that a new row stays within, with this probability."""
        if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
            raise ValueError(f"coverage must lie between 0 and 1, such as 0.9. Got {coverage!r}.")
        if (n := len(self.scores)) == 0:
            raise ValueError(
                "Calibration needs out-of-bag rows, and this model has none. Fit it with "
                "bootstrap=True, or max_samples below the number of rows."
            )
        reached = self._weight_so_far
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


@dataclass(frozen=True, eq=False, repr=False)
class ErrorSizes(Part):
    """A small forest that predicts how large each row's error is, which shapes its interval."""

    key = "error_sizes"

    trees: Trees

    def pack(self) -> State:
        return {"trees": pack_trees(self.trees)}

    @classmethod
    def unpack(cls, state: State, schema: Schema, members: Members) -> Self:
        trees = unpack_steps(state["trees"], schema.n_levels)
        require(trees.scalar, "an error has several sizes")
        return cls(trees)
