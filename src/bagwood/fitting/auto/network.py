"""A small neural network in each bag. It follows what trees can only approach in steps: a smooth
function of several columns, such as their difference or their ratio."""

from dataclasses import replace

import numpy as np

from ...data.arrays import Floats, Indices
from ...engine.networks import train_networks
from ...model.parts import Network
from .design import MOST_BENT, WHOLE, Design
from .problem import Problem
from .stages import Stage

UNITS, EPOCHS = 32, 40
SPREAD = 0.5  # of a number as an input, where a level is 1
REACH = 2  # into a column's tails, where the largest targets often are
WHITENING_ROWS = 2000  # whose correlations stand for those of all
MOST_FEATURES, MOST_CELLS = 1000, 2**22
MOST_LEVELS = 512  # of all its categories, since each step passes over them all
USUAL_ROWS = 64  # whose mean credits stand for those of all


def _choose_features(problem: Problem, among: Indices | None) -> Indices:
    """The features that a network reads, which are none where it would not earn its time."""
    X, n_levels = problem.X, problem.growers[0].n_levels
    if problem.monotonic or not isinstance(X, np.ndarray) or X.shape[1] > MOST_FEATURES:
        return np.empty(0, np.intp)
    order = np.argsort(n_levels, kind="stable")
    order = order if among is None else order[np.isin(order, among)]
    return np.sort(order[np.cumsum(n_levels[order]) <= MOST_LEVELS])


def fit_network(problem: Problem, among: Indices | None = None) -> tuple[Stage, Floats] | None:
    """The mean of the bags' networks, and each bag's scores: (bags, rows, width)."""
    folds, features = problem.folds, _choose_features(problem, among)
    if len(features) == 0:
        return None
    design = Design.of(problem, features, MOST_CELLS // len(features), REACH)
    if len(design.linear.features) == 0:
        return None
    scales = design.scales(0.1, 1)
    inputs = design.ramps * scales
    whole = np.flatnonzero((design.spreads == WHOLE) & (design.linear.high > design.linear.low))
    whole = whole[:MOST_BENT]
    whitening = _whitening(inputs[:: len(inputs) // WHITENING_ROWS + 1, whole])
    inputs[:, whole] = _product(inputs[:, whole], whitening)
    inputs *= SPREAD
    values = np.hstack([np.ones((len(inputs), 1)), inputs], dtype=np.float32)
    dense = values.shape[1]
    first, middle, last = train_networks(
        folds[design.rows],
        problem.loss,
        values,
        design.places + dense,
        n_terms=dense + int(design.linear.n_levels.sum()) + len(design.linear.category),
        units=UNITS,
        epochs=EPOCHS / problem.growth,
        seed=problem.seed_for(4),
        threads=problem.threads,
    )
    first = np.ascontiguousarray(np.hstack(list(first)))
    slopes = SPREAD * first[1:dense]
    slopes[whole] = _product(whitening, slopes[whole])
    linear, centre = design.term(slopes * scales[:, None], first[dense:])
    network = Network(
        linear,
        np.stack([(first[0] + centre).reshape(folds.n_bags, -1), middle[:, -1]], axis=1),
        middle[:, :-1].copy(),
        last[:, :-1].swapaxes(1, 2).copy(),
        np.empty(0),
    )
    scores = (network.scores_by_bag(problem.X, problem.threads) + last[:, -1]).swapaxes(0, 1)
    network = network.times(1 / folds.n_bags)
    credits = _credits(problem, network)
    network = replace(network, usual=credits.mean(axis=0))
    variances = credits.var(axis=0).sum(axis=1)
    constant = last[:, -1].mean(axis=0)
    return Stage(folds.out_of_bag(scores), constant, variances=variances, network=network), scores


def _whitening(inputs: Floats) -> Floats:
    """The inverse square root of the inputs' correlations, by the Newton-Schulz iteration.

    It gives the small difference of two like columns as much spread as either has. Without it a
    network takes too long to find that difference. The first layer absorbs it after training.
    """
    n_rows, n_inputs = inputs.shape
    identity = np.eye(n_inputs)
    ridge = 0.01 + n_inputs / (4 * n_rows)  # few rows show correlations by chance
    matrix = (_product(inputs.T, inputs) / n_rows + ridge * identity) / (1 + ridge)
    largest = np.abs(matrix).sum(axis=1).max(initial=1)  # no eigenvalue is larger
    root, inverse = matrix / largest, identity
    for _ in range(14):
        step = (3 * identity - _product(inverse, root)) / 2
        root, inverse = _product(root, step), _product(step, inverse)
    return np.asarray(inverse / np.sqrt(largest))


def _product(left: Floats, right: Floats) -> Floats:
    """Without BLAS, whose last bits depend on the processor and on threads."""
    return np.asarray(np.einsum("ik,kj->ij", left, np.ascontiguousarray(right)))


def _credits(problem: Problem, network: Network) -> Floats:
    """(rows, features, width), for a few rows that are spread over the targets."""
    order = np.argsort(problem.folds.y, kind="stable")
    ends = np.cumsum(problem.folds.weights[order])
    rows = order[ends.searchsorted((np.arange(USUAL_ROWS) + 0.5) * ends[-1] / USUAL_ROWS)]
    features = np.arange(problem.X.shape[1])
    moves = network.first.by_column(problem.X[rows], features)
    moves -= moves.mean(axis=0)  # as those of all rows are, which takes out most of the chance
    return network.credits(np.zeros(1), moves, features, problem.threads)
