"""Whether a target rises, falls or bends with a column.

A stump spends half of the rows on learning where to cut and which way the target moves. These two
shapes need no learning, so all rows can test them, and that finds weaker columns.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtr

from ..data.arrays import Floats, Indices, Matrix
from ..engine.batches import batches
from .evidence import noise_like


def trend_p_values(ranks: Matrix, targets: Floats, weights: Floats, units: Indices) -> Floats:
    """(2, columns): two-sided, for a trend and for a bend, in any of the targets' outputs.

    Each is a score test of a covariance. Its variance is that between the units, or that of noise
    in the target's place if that is more. The noise alone will do for an even shape in independent
    rows, and that is a great gain where they are few or a class is rare.
    """
    least, rows = np.ones((2, ranks.shape[1])), np.arange(len(units))
    # Centring hides a part of each unit's deviation: nearly all, if it has most of the weight.
    shown = 1 - np.bincount(units, weights)[:, None] / weights.sum()
    for batch in batches(ranks.shape[1], 8 * len(units)):
        values = ranks[:, batch] if isinstance(ranks, np.ndarray) else ranks[:, batch].toarray()
        trends = _centred(values, weights)
        bends = _centred(np.where(np.isnan(values), np.nan, trends**2), weights)
        shapes = np.hstack([trends, bends])
        needs_units = ~_is_even(shapes) | (len(shown) < len(rows))
        for target in _centred(targets, weights).T:
            noise = noise_like(target, weights, units) * np.average(target**2, 0, weights) ** 0.5
            observed = sparse.csr_array((weights * target, (units, rows))) @ shapes
            by_chance = sparse.csr_array((weights * noise, (units, rows))) @ shapes
            with np.errstate(invalid="ignore", divide="ignore"):  # NaN where nothing varies
                between = needs_units * ((observed / shown) ** 2).sum(axis=0)
                variance = np.maximum(between, (by_chance**2).sum(axis=0))
                found = 2 * ndtr(-abs(observed.sum(axis=0)) / np.sqrt(variance))
            least[:, batch] = np.fmin(least[:, batch], found.reshape(2, -1))
    return np.minimum(targets.shape[1] * least, 1)


def _is_even(shapes: Floats) -> NDArray[np.bool_]:
    """Hardly skewed and light in the tails, so that a sum of even a few has no long tail."""
    squares = shapes**2
    second, third, fourth = ((squares * x).mean(axis=0) for x in (1, shapes, squares))
    return (abs(third) < 0.2 * second**1.5) & (fourth < 2.5 * second**2)


def _centred(values: Floats, weights: Floats) -> Floats:
    """With zeros for gaps, which then count for neither side."""
    values = values.astype(float) - np.fmax.reduce(values)  # equal values become exactly zero
    known = weights[:, None] * ~np.isnan(values)
    means = np.nansum(known * values, axis=0) / np.maximum(known.sum(axis=0), 1e-300)
    return np.nan_to_num(values - means)
