"""The bagged ridge or logistic model, whose penalty is chosen by out-of-bag loss."""

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Floats, Indices, Matrix
from ...engine.batches import batches
from ...model.parts import Linear
from .design import Design
from .problem import Problem
from .stages import Stage

MARKER = 2.0  # the input for a level or a missing value, where a number has a spread of 1
MOST_FEATURES, MOST_CELLS, LEAST_ROWS = 5000, 2**22, 2000


def fit_linear(problem: Problem) -> tuple[Stage, Floats]:
    """The mean of the bags' models, and each bag's scores: (bags, rows, width)."""
    X, folds, n_levels = problem.X, problem.folds, problem.growers[0].n_levels
    features = _choose_features(X)
    size = max(MOST_CELLS // (len(features) * problem.loss.width), LEAST_ROWS)
    design = Design.of(problem, features, size)
    linear, rows, places = design.linear, design.rows, design.places
    scales = design.scales(1e-3, MARKER)
    known = places > linear.level_start
    values = np.hstack([np.ones((len(rows), 1)), design.ramps * scales, known * MARKER], dtype="f4")
    first_level = 1 + len(scales)
    n_terms = first_level + int(linear.n_levels.sum()) + len(linear.category)
    signs = [0]  # of the intercept, and then of each ramp that is no mark of missing values
    if problem.monotonic:
        signs += (np.array(problem.monotonic)[linear.feature] * (linear.high > linear.low)).tolist()
    fitted = _follow_penalties(problem, rows, values, places + first_level, n_terms, signs)
    intercepts, slopes = fitted[:, 0], fitted[:, 1:first_level] * scales[:, None]
    levels = fitted[:, first_level:] * MARKER

    scores = np.empty((folds.n_bags, len(folds.y), problem.loss.width))
    for span in batches(len(folds.y), 8 * values.shape[1] * problem.loss.width):
        span_ramps, span_places = linear.inputs(X[span])
        for bag, out in enumerate(scores):
            out[span] = np.einsum("ir,kr->ik", span_ramps, slopes[bag].T.copy())
            out[span] += levels[bag][span_places].sum(axis=1) + intercepts[bag]

    linear, centre = design.term(slopes.mean(axis=0), levels.mean(axis=0))
    constant = intercepts.mean(axis=0) + centre
    amounts = _variances(linear, X[rows[:: len(rows) // LEAST_ROWS + 1]], len(n_levels))
    return Stage(folds.out_of_bag(scores), constant, linear=linear, variances=amounts), scores


def _follow_penalties(
    problem: Problem,
    rows: Indices,
    values: NDArray[np.float32],
    terms: Indices,
    n_terms: int,
    signs: list[int],
) -> Floats:
    """(bags, terms, width). Each fit starts from the last, with a quarter of its penalty."""
    folds = problem.folds[rows]
    coefficients = np.zeros((folds.n_bags, n_terms, problem.loss.width))
    coefficients[:, 0] = problem.prior
    best, least = coefficients.copy(), np.inf
    for step in range(9):
        l2 = len(rows) * (0.5 if problem.loss.classifies else 2) * problem.dispersion / 4**step
        loss = folds.fit_linear(
            problem.loss, values, terms, l2, coefficients, problem.threads, signs
        )
        if not loss < 0.999 * least:
            break
        best, least = coefficients.copy(), loss
    return best


def _choose_features(X: Matrix) -> Indices:
    """All of them or, of very many, those with the most cells that are not 0."""
    if X.shape[1] <= MOST_FEATURES:
        return np.arange(X.shape[1])
    filled = np.asarray((X != 0).sum(axis=0)).ravel()
    return np.sort(np.argsort(-filled, kind="stable")[:MOST_FEATURES])


def _variances(linear: Linear, X: Matrix, n_features: int) -> Floats:
    """By feature: the sum of its squared effect."""
    amounts = np.zeros(n_features)
    order = np.argsort(linear.features, kind="stable")
    features, starts = np.unique(linear.features[order], return_index=True)
    for _, effects in linear.effects(X) if len(order) else ():
        amounts[features] += (np.add.reduceat(effects[:, order], starts, 1) ** 2).sum(axis=(0, 2))
    return amounts
