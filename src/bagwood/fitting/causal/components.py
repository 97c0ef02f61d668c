"""The models of the effect that are blended with the honest forest. Each suits one kind of effect,
and gives next to nothing where the effect does not differ."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...data.arrays import Floats, Indices
from ...engine.bags import Bags, count_masks
from ...engine.growing import Settings
from ...engine.trees import STEPS, Trees
from ...model.training import Training
from ...tasks import Regression
from ..auto.linear import fit_linear
from ..auto.problem import Problem
from ..auto.recipe import Component
from ..auto.stages import Shape, Stage, boost
from .evidence import noise_of
from .ramps import N_KNOTS, Ramps

# The prior chance that each component is of any use.
CHANCES = {"honest forest": 0.4, "pruned forest": 0.3, "linear": 0.2, "ramps": 0.85, "booster": 0.1}
BOOSTER = Shape(random_cuts=True, column_share=1, min_leaf_rows=10, l2=10, max_leaves=6)
N_PRUNED, LEAST_CHI_SQUARED = 40, 16  # the pruned trees, and what each of their splits needs
MOST_COLUMNS, MOST_PRODUCTS = 300, 3  # of ramps
N_COPYING = 16  # the trees that stand for the products of ramps
TREE_ROWS = 2**16  # the most that a tree draws


def fit_components(data: Training, ratios: Problem) -> Iterator[Component]:
    yield "pruned forest", (_grow_pruned(ratios),)
    yield "linear", (fit_linear(ratios)[0],)
    stages: tuple[Stage, ...] = ()
    scores, features = ratios.prior, np.flatnonzero(data.schema.n_levels <= N_KNOTS)
    if 0 < len(features) <= MOST_COLUMNS:
        stages, scores = _fit_ramps(data, ratios, features)
        yield "ramps", stages
    yield "booster", (*stages, boost(ratios, BOOSTER, ratios.seed_for(34), scores))


def _bags(ratios: Problem) -> tuple[Bags, float]:
    """Subsamples of whole groups, and about how many rows each has."""
    n_rows, n_units = len(ratios.units), int(ratios.units.max()) + 1
    share = min(0.7, TREE_ROWS / n_rows)
    draws = (max(int(share * n_units), 1),)
    bags = Bags(ratios.seed_for(35), n_rows, False, (n_units,), draws, None, ratios.units)
    return bags, share * n_rows


def _grow_pruned(ratios: Problem) -> Stage:
    """Trees that make only the splits that chance would seldom give. They find sharp subgroups."""
    X, folds, threads = ratios.X, ratios.folds, ratios.threads
    bags, size = _bags(ratios)
    settings = Settings(
        "newton",
        BOOSTER.candidates(X.shape[1]),
        min_leaf_rows=15,
        min_impurity_decrease=LEAST_CHI_SQUARED * noise_of(ratios, folds.y) / size,
        shuffle_levels=True,
        parameters=(0,),
    )
    step = -folds.y[:, None], np.ones((bags.n_rows, 1))
    trees = ratios.growers[0].grow_steps(settings, N_PRUNED, threads, *step, folds.weights, bags)
    masks = bags.masks(range(N_PRUNED), threads)
    oob = trees.sums(X, threads, masks) / np.maximum(count_masks(masks, bags.n_rows), 1)[:, None]
    return Stage(oob, np.zeros(1), trees, 1 / N_PRUNED)


def _fit_ramps(
    data: Training, ratios: Problem, features: Indices
) -> tuple[tuple[Stage, ...], Floats]:
    """A sum of ramps, and of products of two such sums. Also returns each bag's scores."""
    folds, ramps = ratios.folds, Ramps(ratios, features)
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
        for variances in (ramps.by_column(x).var(axis=1) for x in (first, second)):
            used |= variances >= variances.max() / 50
        values = ramps.fit(y - products)
        scores = ramps.scores(values)

    variances = np.bincount(features, ramps.by_column(values).var(axis=1), ratios.X.shape[1])
    oob = folds.out_of_bag(scores[:, :, None])
    stages = [Stage(oob, np.zeros(1), None, 0, ramps.linear(values[-1]), variances.astype(float))]
    if used.any():
        trees = _copy_in_trees(data, ratios, products[-1], features[used])
        oob = folds.out_of_bag(products[:, :, None])
        stages.append(Stage(oob, np.zeros(1), trees, 1 / N_COPYING))
    return tuple(stages), (scores + products)[:-1, :, None]


def _find_factor(ramps: Ramps, values: Floats, left: Floats) -> Floats | None:
    """Values to begin a product with, if some two columns together explain more than chance would.

    A number stands for its rank here, and a category for its effect so far.
    """
    is_number = np.array([[len(column.knots) > 0] for column in ramps.columns])
    guesses = np.where(is_number, np.append(np.arange(N_KNOTS), N_KNOTS / 2), values)
    inputs, weights = ramps.by_column(guesses), ramps.weights[-1]
    inputs -= np.average(inputs, axis=1, weights=weights)[:, None]
    sums = np.einsum("ai,bi->ab", inputs * weights * left[ramps.rows], inputs)
    squares = np.einsum("ai,bi->ab", inputs**2 * weights, inputs**2)
    chi_squared = np.triu(sums**2 / np.maximum(squares, 1e-300), 1) / noise_of(ramps.problem, left)
    if chi_squared.max() < 4 * math.log(len(inputs)) + 5:
        return None
    column = chi_squared.argmax() // len(inputs)
    return guesses * (np.arange(len(inputs)) == column)[:, None]


def _copy_in_trees(data: Training, ratios: Problem, scores: Floats, features: Indices) -> Trees:
    """Trees that predict these scores from these features, so that the model stays a sum."""
    rows = Training(data.schema, Regression(1), ratios.X, scores[:, None].copy(), None)
    rows.grower.table = ratios.growers[0].table
    bags, size = _bags(ratios)
    settings = Settings("squared_error", len(features), max_leaves=round(4 * math.sqrt(size)))
    columns = np.tile(features.astype(np.uint32), (N_COPYING, 1))
    members = range(N_COPYING)
    trees = rows.grow(settings, bags.seed, members, ratios.threads, bags=bags, columns=columns)
    return replace(trees, criterion=STEPS)
