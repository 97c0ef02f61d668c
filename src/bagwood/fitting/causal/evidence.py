"""The weights of a blend of effects. One row says so little of an effect that the best weights
would mostly fit noise, so many sets of weights are averaged, each by how likely it is."""

import numpy as np

from ...data.arrays import Floats
from ...engine.bags import stream
from ...engine.kernel import exp
from ..auto.blending import LEAST_SHARE, Weighed, weigh
from ..auto.problem import Problem

N_DRAWS = 3000


def noise_of(problem: Problem, residuals: Floats) -> float:
    """The variance of a row of weight 1. It is larger where the rows of a group err together."""
    weighted = problem.folds.weights * residuals
    sums = np.bincount(problem.units, weighted)
    return max((weighted**2).sum(), (sums**2).sum(), 1e-9) / len(weighted)


def weigh_by_evidence(problem: Problem, scores: Floats, chances: list[float]) -> Weighed:
    """From the components' out-of-bag scores, and the prior chance that each is of any use."""
    folds, best = problem.folds, weigh(problem, scores)
    draws = np.vstack([_draw_weights(problem, chances), best.weights])
    noise = noise_of(problem, folds.y - best.oob[:, 0])

    # Each fold is centred apart. One of large effects leaves smaller ones to its bag, which would
    # count against every component, and rank its rows last.
    members = [folds.fold == k for k in range(folds.n_bags)]
    inputs = scores[:, :, 0].copy()
    means = np.average(inputs, axis=1, weights=folds.weights)
    losses = []  # by fold and draw, less that of a constant effect
    for rows in members:
        weights = folds.weights[rows]
        inputs[:, rows] -= np.average(inputs[:, rows], axis=1, weights=weights)[:, None]
        own = inputs[:, rows]
        squares = np.einsum("ai,bi->ab", own * weights, own)
        products = np.einsum("ai,i->a", own * weights, folds.y[rows])
        losses.append(((np.einsum("da,ab->db", draws, squares) - 2 * products) * draws).sum(axis=1))

    def average(loss: Floats) -> Floats:
        # Rows both train and judge, which doubles the variance of a difference in loss.
        likelihood = exp(np.maximum((loss.min() - loss) / (4 * noise), -700))
        mix = np.einsum("d,da->a", likelihood, draws) / likelihood.sum()
        return np.where(mix < LEAST_SHARE / 2, 0, mix)

    total, oob = np.sum(losses, axis=0), np.empty((len(folds.y), 1))
    for rows, loss in zip(members, losses, strict=True):
        oob[rows, 0] = np.einsum("a,ai->i", average(total - loss), inputs[:, rows])
    mix = average(total)
    spreads = mix * inputs.std(axis=1)
    return Weighed(mix, np.array([-(mix * means).sum()]), spreads / (spreads.sum() or 1), oob)


def _draw_weights(problem: Problem, chances: list[float]) -> Floats:
    """Most add up to about 1, and lean on one component.

    The rest are shrunk, down to an effect that does not differ.
    """
    random, shape = stream(problem.seed, 38), (N_DRAWS, len(chances))
    draws = random.random(shape) * (random.random(shape) < chances)
    draws *= draws**2
    sums = random.uniform(0.95, 1.3, N_DRAWS)
    sums[: N_DRAWS * 3 // 10] = random.uniform(-0.3, 1, N_DRAWS * 3 // 10).clip(0)
    return draws * (sums / np.maximum(draws.sum(axis=1), 1e-30))[:, None]
