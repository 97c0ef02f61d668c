"""Columns as the inputs of a linear term: ramps for numbers, and a place for each level."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Floats, Indices, Matrix
from ...engine.bags import stream
from ...model.parts import Linear
from .problem import Problem

TAIL = 0.005  # of the rows at each end of a column, which its ramp clips
BENDS, MOST_BENT = 4, 200  # so many shorter ramps let an effect bend, in up to so many columns
WHOLE, BENT = 1.0, 0.3  # the inputs' spreads: with one penalty for all, a smaller is held back more


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """Of a sample of the rows."""

    rows: Indices
    weights: Floats  # by row; they add up to 1
    linear: Linear  # with no effects yet
    ramps: Floats  # (rows, ramps), less their means
    places: Indices  # (rows, categories)
    spreads: Floats  # that each ramp should get

    @classmethod
    def of(cls, problem: Problem, features: Indices, most_rows: int, reach: float = 0) -> Self:
        """A ramp follows a tail for up to `reach` times the range of its column's other values."""
        folds = problem.folds
        rows = np.sort(stream(problem.seed, 1).permutation(len(folds.y))[:most_rows])
        sample, weights = problem.X[rows], folds.weights[rows] / folds.weights[rows].sum()
        linear, spreads = _lay_out(sample, features, problem.growers[0].n_levels, reach)
        ramps, places = linear.inputs(sample)
        mean = np.einsum("i,ir->r", weights, ramps)
        ramps -= mean
        return cls(rows, weights, replace(linear, mean=mean), ramps, places, spreads)

    def scales(self, least_deviation: float, marker: float) -> Floats:
        """What each ramp is multiplied by. One that marks missing values gets `marker`."""
        deviation = np.sqrt(np.einsum("i,ir,ir->r", self.weights, self.ramps, self.ramps))
        scales = self.spreads / np.maximum(deviation, least_deviation)
        return np.where(self.linear.high > self.linear.low, scales, marker)

    def term(self, slopes: Floats, level_effects: Floats) -> tuple[Linear, Floats]:
        """The linear term with these effects less their means, and the sum of those means."""
        linear, weights = self.linear, np.repeat(self.weights, self.places.shape[1])
        shares = np.bincount(self.places.ravel(), weights, len(level_effects))
        centres = np.add.reduceat(shares[:, None] * level_effects, linear.level_start)
        effects = level_effects - np.repeat(centres, linear.n_levels + 1, axis=0)
        return replace(linear, slopes=slopes, level_effects=effects), centres.sum(axis=0)


def _lay_out(
    X: Matrix, features: Indices, n_levels: NDArray[np.uint32], reach: float
) -> tuple[Linear, Floats]:
    """A linear term with its ramps and no effects yet, and the spread that each ramp should get."""
    cells = X[:, features]
    cells = np.asarray(cells if isinstance(cells, np.ndarray) else cells.toarray(), float, "F")
    ramps: list[tuple[int, float, float, float, float]] = []
    for j, column in zip(features.tolist(), cells.T, strict=True):
        known = np.sort(column[~np.isnan(column)]).clip(-1e300, 1e300)
        if 0 < len(known) < len(column):
            ramps.append((j, 0, 0, 1, WHOLE))
        if n_levels[j] or len(known) == 0 or known[0] == known[-1]:
            continue
        tail = round(TAIL * len(known))
        inner = known[tail : len(known) - tail] if known[tail] < known[-1 - tail] else known
        if reach:
            beyond = reach * (inner[-1] - inner[0])
            inner = known.clip(inner[0] - beyond, inner[-1] + beyond)
        ends = [(inner[0], inner[-1], WHOLE)]
        if len(features) <= MOST_BENT:
            knots = np.unique(inner[np.arange(BENDS + 1) * (len(inner) - 1) // BENDS])
            ends += [(low, high, BENT) for low, high in pairwise(knots) if len(knots) > 2]
        for low, high, spread in ends:
            fill = np.mean((known.clip(low, high) - low) / (high - low))
            ramps.append((j, low, high, fill, spread))
    feature, low, high, fill, spreads = np.reshape(ramps, (-1, 5)).T.astype(float, order="C")
    category = features[n_levels[features] > 0].astype(np.uint32)
    none = np.empty((0, 0))
    linear = Linear(
        feature.astype(np.uint32), low, high, fill, np.zeros(len(low)), none,
        category, n_levels[category], none,
    )  # fmt: skip
    return linear, spreads
