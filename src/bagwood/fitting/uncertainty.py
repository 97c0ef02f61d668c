"""`uncertainty=True`: intervals and class sets, calibrated on out-of-bag rows."""

from collections.abc import Callable

import numpy as np

from ..data.arrays import Floats
from ..model.fitted import Fitted
from ..model.parts import Calibration, Draws, Quantiles
from ..model.training import Training
from ..model.uncertainty import TAILS, reach
from .spec import Extra

FLOOR = 0.25  # of the mean error, added to each reach: trees can agree and still be wrong


def _calibrate_sets(
    fitted: Fitted, data: Training, oob_scores: Callable[[], Floats], threads: int
) -> Fitted:
    own = np.take_along_axis(oob_scores(), data.targets.astype(np.intp), axis=1)[:, 0]
    return fitted.with_parts(Calibration.of(np.maximum(1 - own, 0), data.weights))


def _calibrate_intervals(
    fitted: Fitted, data: Training, oob_scores: Callable[[], Floats], threads: int
) -> Fitted:
    bags, trees, y, weights = fitted[Draws].bags, fitted.trees, data.targets[:, 0], data.weights
    assert bags is not None
    fitted = fitted.with_parts(Quantiles.collect(trees, data.X, y, weights, bags, threads))
    centre, masks = oob_scores(), bags.masks(range(len(trees)), threads)
    tails = fitted.quantile_forest.quantiles(data.X, TAILS, threads, masks)
    errors = y - centre[:, 0]
    sizes = Calibration.of(np.abs(errors), weights)
    floor = FLOOR * np.average(sizes.scores, weights=sizes.weights) if len(sizes.scores) else 0
    below, above = reach(centre, tails, floor).T
    own_side = np.where(errors < 0, below, above)
    scores = np.abs(errors) / np.where(own_side > 0, own_side, np.inf)
    return fitted.with_parts(Calibration.of(scores, weights, floor))


SETS = Extra("uncertainty=True", _calibrate_sets, needs_oob_rows=True)
INTERVALS = Extra("uncertainty=True", _calibrate_intervals)  # quantiles need no OOB rows
