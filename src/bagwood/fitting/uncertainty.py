"""`uncertainty=True`: intervals and class sets, calibrated on out-of-bag rows."""

from dataclasses import replace

import numpy as np

from ..data.arrays import Floats
from ..engine.quantiles import LeafTargets, find_quantiles
from ..model.bounds import natural_bounds
from ..model.fitted import Fitted
from ..model.parts import Calibration
from ..model.training import Training
from ..model.uncertainty import TAILS, reach
from .plan import TreePlan

FLOOR = 0.25  # of the mean error, added to each reach: trees can agree and still be wrong


def calibrate_sets(fitted: Fitted, data: Training, oob_scores: Floats) -> Fitted:
    return fitted.with_parts(Calibration.of_sets(oob_scores, data.targets[:, 0], data.weights))


def calibrate_intervals(fitted: Fitted, plan: TreePlan, centre: Floats, threads: int) -> Fitted:
    """`centre` holds the out-of-bag predictions."""
    y = plan.data.targets[:, 0]
    weights = plan.data.weights
    members = range(len(fitted.members))
    trees = fitted.trees.filled(LeafTargets, plan.in_bag_rows(fitted.trees, members, threads))
    fitted = replace(fitted, members=trees)
    masks = plan.bags.masks(members, threads)
    tails = find_quantiles(trees, plan.data.X, TAILS, threads, masks)
    errors = y - centre[:, 0]
    sizes = Calibration.of(np.abs(errors), weights)
    floor = FLOOR * np.average(sizes.scores, weights=sizes.weights) if len(sizes.scores) else 0
    below, above = reach(centre, tails, floor).T
    reached = np.where(errors < 0, below, above)
    scores = np.abs(errors) / np.where(reached > 0, reached, np.inf)
    bounds = natural_bounds(y if weights is None else y[weights > 0])
    return fitted.with_parts(Calibration.of(scores, weights, floor, bounds))
