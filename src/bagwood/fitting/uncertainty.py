"""`uncertainty=True`: intervals and class sets, calibrated on out-of-bag rows."""

from dataclasses import replace

import numpy as np

from ..model.bounds import natural_bounds
from ..model.fitted import Fitted
from ..model.parts import Calibration, Quantiles
from ..model.uncertainty import TAILS, reach
from .spec import Extra, Grown

FLOOR = 0.25  # of the mean error, added to each reach: trees can agree and still be wrong


def _calibrate_sets(fitted: Fitted, grown: Grown) -> Fitted:
    data = grown.data
    own = np.take_along_axis(grown.oob_scores(), data.targets.astype(np.intp), axis=1)[:, 0]
    return fitted.with_parts(Calibration.of(np.maximum(1 - own, 0), data.weights))


def _calibrate_intervals(fitted: Fitted, grown: Grown) -> Fitted:
    data, bags, threads, trees = grown.data, grown.bags, grown.threads, fitted.trees
    y, weights = data.targets[:, 0], data.weights
    in_leaves = bags.leftover(weights)
    fitted = fitted.with_parts(
        Quantiles.collect(trees, grown.in_bag_leaves, y, in_leaves, bags, threads)
    )
    centre, masks = grown.oob_scores(), bags.masks(range(len(trees)), threads)
    tails = fitted.quantile_forest.quantiles(data.X, TAILS, threads, masks)
    errors = y - centre[:, 0]
    sizes = Calibration.of(np.abs(errors), weights)
    floor = FLOOR * np.average(sizes.scores, weights=sizes.weights) if len(sizes.scores) else 0
    below, above = reach(centre, tails, floor).T
    own_side = np.where(errors < 0, below, above)
    scores = np.abs(errors) / np.where(own_side > 0, own_side, np.inf)
    bounds = natural_bounds(y if weights is None else y[weights > 0])
    return fitted.with_parts(replace(Calibration.of(scores, weights, floor), bounds=bounds))


SETS = Extra("uncertainty=True", _calibrate_sets, needs_oob_rows=True)
INTERVALS = Extra("uncertainty=True", _calibrate_intervals)  # quantiles need no OOB rows
