"""A sum of ramps, and of products of such sums, for columns that act together."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Floats, Indices
from ...engine.kernel import exp, log
from ..auto.problem import Problem
from .evidence import noise_of
from .ramps import N_KNOTS, Ramps

MOST_COLUMNS, MOST_PRODUCTS = 300, 3
SYNERGIES = np.array([[0], [0.4], [1.5]])  # prior spreads, for a sum of spread 1; equally likely


@dataclass(frozen=True, eq=False, repr=False)
class Sum:
    """By bag, with a last bag of every row."""

    ramps: Ramps
    values: Floats  # of the columns' own effects
    products: Floats  # (bags, rows)
    scores: Floats  # (bags, rows): of both
    together: Indices  # the features of the products


def fit_sum(problem: Problem) -> Sum | None:
    """None if no column, or too many, can have ramps."""
    features = np.flatnonzero(problem.growers[0].n_levels <= N_KNOTS)
    if not 0 < len(features) <= MOST_COLUMNS:
        return None
    folds, ramps = problem.folds, Ramps(problem, features)
    y = np.tile(folds.y, (folds.n_bags + 1, 1))
    values = ramps.fit(y)
    scores, products = ramps.scores(values), np.zeros_like(y)
    used = np.zeros(len(features), bool)
    for _ in range(MOST_PRODUCTS):
        left = y - scores - products
        if (factor := _find_factor(ramps, values, left[-1])) is None:
            break
        first = ramps.fit(left, ramps.scores(factor))
        second = ramps.fit(left, first_scores := ramps.scores(first))
        products += first_scores * ramps.scores(second)
        products -= np.average(products, axis=1, weights=folds.weights)[:, None]
        used |= _in_use(ramps, first) | _in_use(ramps, second)
        values = ramps.fit(y - products)
        scores = ramps.scores(values)
    if not used.any() and (active := _in_use(ramps, values, 1 / len(ramps.rows))).sum() > 1:
        products, used = _synergy(ramps, values, scores), active
    return Sum(ramps, values, products, scores + products, features[used])


def _in_use(ramps: Ramps, values: Floats, least: float = 0) -> NDArray[np.bool_]:
    variances = ramps.by_column(values).var(axis=1)
    return np.asarray(variances > max(variances.max() / 50, least))


def _find_factor(ramps: Ramps, values: Floats, left: Floats) -> Floats | None:
    """Values to begin a product with, if some two columns together explain more than chance would.

    A number stands for its rank here, and a category for its effect so far.
    """
    is_number = np.array([[len(column.knots) > 0] for column in ramps.columns])
    guesses = np.where(is_number, np.append(np.arange(N_KNOTS), N_KNOTS / 2), values)
    inputs, weights = ramps.by_column(guesses), ramps.weights[-1]
    inputs -= np.average(inputs, axis=1, weights=weights)[:, None]
    pulls = inputs * weights * left[ramps.rows]
    sums = np.einsum("ai,bi->ab", pulls, inputs)
    usual = np.einsum("ai,bi->ab", inputs**2 * weights, inputs**2) * noise_of(ramps.problem, left)
    own = np.einsum("ai,bi->ab", pulls**2, inputs**2)  # larger where the corners are noisier
    chi_squared = np.triu(sums**2 / np.maximum(usual, own * 2 / 3).clip(1e-300), 1)
    if chi_squared.max() < 4 * math.log(len(inputs)) + 5:
        return None
    column = chi_squared.argmax() // len(inputs)
    return guesses * (np.arange(len(inputs)) == column)[:, None]


def _synergy(ramps: Ramps, values: Floats, scores: Floats) -> Floats:
    """A multiple of the products of all pairs of the columns' effects (Tukey, 1949).

    It costs only one number, so it finds products that are too faint for a search.
    """
    folds = ramps.problem.folds
    weights = folds.weights * (folds.fold != np.arange(len(scores))[:, None])
    pairs = (scores**2 - ramps.scores(ramps.centred(values) ** 2)) / 2
    pairs -= np.average(pairs, axis=1, weights=weights)[:, None]
    left = folds.y - scores
    pulls = weights * pairs / noise_of(ramps.problem, left[-1])
    sums, squares = (pulls * left).sum(axis=1), (pulls * pairs).sum(axis=1)
    priors = SYNERGIES**2 / np.maximum(scores.var(axis=1), 1e-12)
    slopes = sums * priors / (1 + squares * priors)
    logs = (sums * slopes - log(1 + squares * priors)) / 2
    odds = exp(np.maximum(logs - logs.max(axis=0), -700))
    return np.asarray(np.average(slopes, axis=0, weights=odds)[:, None] * pairs)
