"""Each row's expected treatment and outcome, by models that have not seen it."""

from dataclasses import replace

import numpy as np

from ...data.arrays import Floats
from ...engine.losses import LogLoss, SquaredError
from ...model.overlap import LEAST_FREE
from ..auto.blending import weigh
from ..auto.linear import fit_linear
from ..auto.problem import Problem
from ..auto.stages import Shape, boost
from .products import fit_sum

BENDS = Shape(random_cuts=True, column_share=0.6, min_leaf_rows=2, l2=1, max_leaves=16)
STEPS = Shape(random_cuts=False, column_share=0.5, min_leaf_rows=5, l2=3, max_leaves=8)
CLEAR = 1.5  # standard errors
LEAST_WEIGHT = 0.02  # of a row's ratio, as a share of the usual weight


def expect_treatment(problem: Problem, treatment: Floats, is_binary: bool) -> Floats:
    """Drawn to the mean unless it clearly does better. A few groups are often told apart by
    chance, and a trial would then seem to lack overlap."""
    weights, expected = problem.folds.weights, _expect(problem, treatment, is_binary)
    mean = np.average(treatment, weights=weights)
    by_row = (treatment - mean) ** 2 - (treatment - expected) ** 2
    gains = np.bincount(problem.units, weights * by_row)
    error = np.sqrt(len(gains)) * gains.std() or 1e-300
    trust = np.clip(gains.sum(), 0, CLEAR * error) / (CLEAR * error)
    return np.asarray(mean + trust * (expected - mean))


def centre_outcome(problem: Problem, y: Floats, treatment: Floats, dose: Floats) -> Floats:
    """The outcome, less what is expected of it. The *dose* is the same of the treatment.

    A rough effect is taken out first, and put back by the dose. So it is no noise to the model of
    the outcome, and errors in the expected treatment do not shrink it.
    """
    weights = problem.folds.weights
    pulls = weights * (dose - np.average(dose, weights=weights))
    rough = (pulls * y).mean() / max((pulls * treatment).mean(), _least_square(problem, treatment))
    untreated = y - rough * treatment
    return np.asarray(untreated - _expect(problem, untreated) + rough * dose)


def as_ratios(problem: Problem, outcome: Floats, treatment: Floats, dose: Floats) -> Problem:
    """Each row's outcome over its dose, weighted by the dose's square.

    A dose near 0 is made up with the average effect, so rows with no overlap get no wild effects.
    """
    weights = problem.folds.weights
    usual = max((weights * dose**2).mean(), _least_square(problem, treatment))
    average = (weights * dose * outcome).mean() / usual
    squares = np.maximum(dose**2, LEAST_WEIGHT * usual)
    return _aim(problem, average + dose * (outcome - average * dose) / squares, weights * squares)


def _expect(problem: Problem, y: Floats, is_binary: bool = False) -> Floats:
    numbers = _aim(problem, y, problem.folds.weights)
    found = fit_sum(numbers)
    sums = found.scores[:-1, :, None] if found else np.zeros((problem.folds.n_bags, len(y), 1))
    if is_binary:
        problem = replace(problem, folds=replace(problem.folds, y=y.copy()), loss=LogLoss(2))
        sums = problem.prior + sums / numbers.scale  # as log-odds, to first order
    else:
        problem = numbers
    linear, by_bag = fit_linear(problem)
    ramps = problem.folds.out_of_bag(sums)
    scores = [
        linear.oob,
        linear.oob + boost(problem, BENDS, problem.seed_for(31), by_bag).oob,
        ramps,
        ramps + boost(problem, STEPS, problem.seed_for(32), sums).oob,
    ]
    means = problem.loss.means(weigh(problem, np.stack(scores)).oob)[:, 0]
    return means if is_binary else problem.centre + problem.scale * means


def _least_square(problem: Problem, treatment: Floats) -> float:
    """The least mean squared dose from which an effect can be learnt."""
    weights = problem.folds.weights
    return float(LEAST_FREE * (weights * (treatment - (weights * treatment).mean()) ** 2).mean())


def _aim(problem: Problem, y: Floats, weights: Floats) -> Problem:
    """The same rows and folds, with a number to predict."""
    centre = float(np.average(y, weights=weights))
    scale = float(np.sqrt(np.average((y - centre) ** 2, weights=weights))) or 1.0
    folds = replace(problem.folds, y=(y - centre) / scale, weights=weights / weights.mean())
    return replace(problem, folds=folds, loss=SquaredError(), centre=centre, scale=scale)
