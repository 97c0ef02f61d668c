"""The bagged ridge or logistic model, whose penalty is chosen by out-of-bag loss."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Floats, Indices, Matrix
from ...engine.bags import stream
from ...engine.batches import batches
from ...model.parts import Linear
from .problem import Problem
from .stages import Stage

TAIL = 0.005  # of the rows at each end of a column, which its ramp clips
BENDS, MOST_BENT = 4, 200  # so many shorter ramps let an effect bend, in up to so many columns
# The spreads of the inputs. With one penalty for all, a smaller input is held back more.
WHOLE, BENT, MARKER = 1.0, 0.3, 2.0
MOST_FEATURES, MOST_CELLS, LEAST_ROWS = 5000, 2**22, 2000


def fit_linear(problem: Problem) -> tuple[Stage, Floats]:
    """The mean of the bags' models, and each bag's scores: (bags, rows, width)."""
    X, folds, n_levels = problem.X, problem.folds, problem.growers[0].n_levels
    features = _choose_features(X)
    size = max(MOST_CELLS // (len(features) * problem.loss.width), LEAST_ROWS)
    rows = np.sort(stream(problem.seed, 1).permutation(len(folds.y))[:size])
    sample, weights = X[rows], folds.weights[rows] / folds.weights[rows].sum()
    linear, spreads = _lay_out(sample, features, n_levels)

    ramps, places = linear.inputs(sample)
    mean = np.einsum("i,ir->r", weights, ramps)
    linear = replace(linear, mean=mean)
    ramps -= mean
    deviation = np.sqrt(np.einsum("i,ir,ir->r", weights, ramps, ramps))
    scales = np.where(linear.high > linear.low, spreads / np.maximum(deviation, 1e-3), MARKER)
    known = places > linear.level_start
    values = np.hstack([np.ones((len(rows), 1)), ramps * scales, known * MARKER], dtype=np.float32)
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

    effects = levels.mean(axis=0)
    centres = np.einsum("i,ick->ck", weights, effects[places])
    effects -= np.repeat(centres, linear.n_levels + 1, axis=0)
    linear = replace(linear, slopes=slopes.mean(axis=0), level_effects=effects)
    constant = intercepts.mean(axis=0) + centres.sum(axis=0)
    amounts = _variances(linear, sample[:: len(rows) // LEAST_ROWS + 1], len(n_levels))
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


def _lay_out(X: Matrix, features: Indices, n_levels: NDArray[np.uint32]) -> tuple[Linear, Floats]:
    """A linear term with its ramps and no effects yet, and the spread that each ramp should get."""
    cells = X[:, features]
    cells = np.asarray(cells if isinstance(cells, np.ndarray) else cells.toarray(), float, "F")
    ramps: list[tuple[int, float, float, float, float]] = []
    for j, column in zip(features.tolist(), cells.T, strict=True):
        known = np.sort(column[~np.isnan(column)]).clip(-1e300, 1e300)
        if 0 < len(known) < len(column):
            ramps.append((j, 0, 0, 1, MARKER))
        if n_levels[j] or len(known) == 0 or known[0] == known[-1]:
            continue
        tail = round(TAIL * len(known))
        inner = known[tail : len(known) - tail] if known[tail] < known[-1 - tail] else known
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


def _variances(linear: Linear, X: Matrix, n_features: int) -> Floats:
    """By feature: the sum of its squared effect."""
    amounts = np.zeros(n_features)
    order = np.argsort(linear.features, kind="stable")
    features, starts = np.unique(linear.features[order], return_index=True)
    for _, effects in linear.effects(X) if len(order) else ():
        amounts[features] += (np.add.reduceat(effects[:, order], starts, 1) ** 2).sum(axis=(0, 2))
    return amounts
