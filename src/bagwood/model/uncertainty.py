"""Quantiles, intervals and class sets of AutoForest, or of a forest with `uncertainty=True`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Matrix
from ..engine.kernel import naming_infinity
from ..engine.quantiles import find_quantiles
from .fitted import Fitted
from .parts import Calibration, ErrorSizes

TAILS = np.array([0.1, 0.9])  # the quantiles that give an interval its shape


def predict_set(
    fitted: Fitted, rows: Matrix, coverage: float, threads: int, per_class: bool = False
) -> NDArray[np.bool_]:
    calibration = fitted[Calibration]
    threshold = (
        calibration.class_thresholds(coverage, fitted.task.score_names)
        if per_class
        else calibration.threshold(coverage)
    )
    shares = fitted.combine.link(fitted.scores(rows, threads))
    sets = 1 - shares <= threshold
    # By class, only empty sets get the prediction. Or a common class would be in nearly all.
    filled = np.flatnonzero(~sets.any(axis=1)) if per_class else np.arange(len(sets))
    # A threshold may predict an unlikely class, which must not displace the likeliest.
    for task in (fitted.task, fitted.acting):
        sets[filled, task.choose(shares)[filled, 0].astype(np.intp)] = True
    return sets


def predict_quantiles(fitted: Fitted, rows: Matrix, quantiles: Any, threads: int) -> Floats:
    levels = np.atleast_1d(quantiles)
    numeric = levels.ndim == 1 and len(levels) and levels.dtype.kind in "fiu"
    if not numeric or not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(f"quantiles must be numbers from 0 to 1. Got {quantiles!r}.")
    with naming_infinity(fitted.schema, rows):
        return find_quantiles(fitted.trees, rows, levels.astype(float), threads)


def predict_interval(fitted: Fitted, rows: Matrix, coverage: float, threads: int) -> Floats:
    calibration = fitted[Calibration]
    scale = calibration.threshold(coverage)
    centre = fitted.scores(rows, threads)
    if sizes := fitted.find(ErrorSizes):
        size = sizes.trees.sums(rows, threads) / len(sizes.trees) + calibration.floor[0]
    else:
        tails = find_quantiles(fitted.trees, rows, TAILS, threads)
        size = reach(centre, tails, calibration.floor[0])
    ends = centre + (scale * size if scale < np.inf else scale) * np.array([-1, 1])
    low, high = calibration.bounds
    # A forest's mean can pass a bound by its last bit, and the interval must still hold it.
    return np.clip(ends, np.minimum(low, centre), np.maximum(high, centre))


def reach(centre: Floats, tails: Floats, floor: float) -> Floats:
    """(rows, 2): how far below and above its prediction each row's distribution goes."""
    return np.maximum((tails - centre) * [-1, 1], 0) + floor
