"""Conformal calibration, on out-of-bag rows, of intervals and class sets."""

import math
import warnings
from collections.abc import Sequence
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
    classes: NDArray[np.int32] | None = None  # a classifier's, by score; not in formats 1 to 3

    @classmethod
    def of(
        cls,
        scores: Floats,
        weights: Floats | None,
        floor: float = 0,
        bounds: Floats | None = None,
        classes: NDArray[np.int32] | None = None,
    ) -> Self:
        """Rows without a score or a weight are left out."""
        weights = np.ones(len(scores)) if weights is None else weights
        rows = np.flatnonzero(~np.isnan(scores) & (weights > 0))
        rows = rows[np.argsort(scores[rows], kind="stable")]
        bounds = unbounded() if bounds is None else bounds
        classes = None if classes is None else classes[rows]
        strict = np.array([True])
        return cls(scores[rows], weights[rows], np.array([floor], float), bounds, strict, classes)

    @classmethod
    def of_sets(cls, probabilities: Floats, targets: Floats, weights: Floats | None) -> Self:
        """A target is the place of a row's class, or -1 for one that the model does not know."""
        classes = targets.astype(np.int32)
        right = np.where(classes < 0, 0, probabilities[np.arange(len(classes)), classes])
        return cls.of(np.maximum(1 - right, 0), weights, classes=classes)

    def pack(self) -> State:
        return {name: value for name, value in super().pack().items() if value is not None}

    @classmethod
    def unpack(cls, state: State, schema: Schema, members: Members) -> Self:
        scores = array(state["scores"], "scores", float, None)
        weights = array(state["weights"], "weights", float, len(scores))
        floor = array(state["floor"], "floor", float, 1)
        numbers = np.concatenate([scores, weights, floor])
        valid = np.isfinite(numbers).all() and (numbers >= 0).all() and weights.all()
        require(valid and (scores[1:] >= scores[:-1]).all(), "the calibration is out of order")
        strict = array(state["strict"], "strict", bool, 1)
        if (classes := state.get("classes")) is not None:
            classes = array(classes, "classes", np.int32, len(scores))
        return cls(scores, weights, floor, check_bounds(state["bounds"]), strict, classes)

    @cached_property
    def _weight_so_far(self) -> Floats:
        return np.cumsum(self.weights)

    @cached_property
    def _by_class(self) -> dict[int, tuple[Floats, Floats]]:
        """Each class's scores, and their weight so far."""
        if self.classes is None:
            raise ValueError(
                "per_class=True needs the class of each calibration row, which models from "
                "earlier releases did not keep. Fit this one again."
            )
        order = np.argsort(self.classes, kind="stable")
        present, starts = np.unique(self.classes[order], return_index=True)
        return {
            k: (self.scores[rows], self.weights[rows].cumsum())
            for k, rows in zip(present.tolist(), np.split(order, starts[1:]), strict=True)
        }

    def threshold(self, coverage: Any) -> float:
        """The conformal quantile: the score that a new row stays within, with this probability."""
        self._check(coverage)
        n, place = len(self.scores), _conformal_place(self._weight_so_far, coverage)
        if place == n:
            outcome = "nothing can be ruled out" if self.strict[0] else "it may cover less"
            warnings.warn(
                f"{n:,} out-of-bag rows can vouch for a coverage of {n / (n + 1):.4g} at most, "
                f"so at {coverage} {outcome}.",
                stacklevel=4,
            )
            return math.inf if self.strict[0] else float(self.scores[-1])
        return float(self.scores[place])

    def class_thresholds(self, coverage: Any, names: Sequence[str]) -> Floats:
        """The same among the rows of each class."""
        self._check(coverage)
        thresholds = np.full(len(names), np.inf)
        for k in self._by_class.keys() & range(len(names)):
            scores, reached = self._by_class[k]
            if (place := _conformal_place(reached, coverage)) < len(scores):
                thresholds[k] = scores[place]
        if few := [names[k] for k in np.flatnonzero(np.isinf(thresholds)).tolist()]:
            others = f" So has each of {len(few) - 1:,} more." if len(few) > 1 else ""
            warnings.warn(
                f"Class {few[0]!r} has too few out-of-bag rows to vouch for a coverage of "
                f"{coverage}, so it is in every set.{others}",
                stacklevel=4,
            )
        return thresholds

    def _check(self, coverage: Any) -> None:
        if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
            raise ValueError(f"coverage must lie between 0 and 1, such as 0.9. Got {coverage!r}.")
        if len(self.scores) == 0:
            raise ValueError(
                "Calibration needs out-of-bag rows, and this model has none. Fit it with "
                "bootstrap=True, or max_samples below the number of rows."
            )


def _conformal_place(weight_so_far: Floats, coverage: float) -> int:
    """Among ascending scores. It is past the last if they are too few."""
    n = len(weight_so_far)
    wanted = float(coverage) * (n + 1) / n * weight_so_far[-1]
    return int(weight_so_far.searchsorted(wanted * (1 - 1e-12)))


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
