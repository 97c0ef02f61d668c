"""The models of the effect that are blended with the honest forest. Each suits one kind of effect,
and gives next to nothing where the effect does not differ."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...data.arrays import Floats, Indices
from ...engine.bags import Bags, count_masks
from ...engine.growing import Settings
from ...engine.nodes import shares
from ...engine.trees import STEPS, Trees
from ...model.training import Training
from ...tasks import Regression
from ..auto.linear import fit_linear
from ..auto.network import fit_network
from ..auto.problem import Problem
from ..auto.recipe import Component
from ..auto.stages import Shape, Stage, boost
from .evidence import noise_of
from .products import Sum, fit_sum

# The prior chance that each component is of any use.
CHANCES = {
    "honest forest": 0.5,
    "pruned forest": 0.45,
    "linear": 0.25,
    "ramps": 0.85,
    "booster": 0.1,
    "network": 0.3,
}
BOOSTER = Shape(random_cuts=True, column_share=1, min_leaf_rows=10, l2=10, max_leaves=6)
N_PRUNED, LEAST_CHI_SQUARED = 40, 16  # the pruned trees, and what each of their splits needs
NETWORK_FEATURES = 4  # up to which SHAP values are exact
N_COPYING = 16  # the trees that stand for the products of ramps
TREE_ROWS = 2**16  # the most that a tree draws


def fit_components(data: Training, ratios: Problem) -> Iterator[Component]:
    pruned = _grow_pruned(ratios)
    yield "pruned forest", (pruned,)
    yield "linear", (fit_linear(ratios)[0],)
    stages: tuple[Stage, ...] = ()
    scores = ratios.prior
    if found := fit_sum(ratios):
        stages, scores = _as_stages(data, ratios, found), found.scores[:-1, :, None]
        yield "ramps", stages
    yield "booster", (*stages, boost(ratios, BOOSTER, ratios.seed_for(34), scores))
    if network := fit_network(ratios, _clear_features((pruned, *stages))):
        yield "network", (network[0],)


def _clear_features(stages: tuple[Stage, ...]) -> Indices:
    """The few on which these stages find the effect to depend. Others would drown a network."""
    used = [shares(amounts) * x.oob.var() for x in stages if (amounts := x.amounts()) is not None]
    variances = np.sum(used, axis=0)
    first = np.argsort(-variances, kind="stable")[:NETWORK_FEATURES]
    least = max(LEAST_CHI_SQUARED / 2 / len(stages[0].oob), variances.max() / 40)
    return first[variances[first] > least]


def forest_stage(ratios: Problem, trees: Trees, oob: Floats) -> Stage:
    """The ratios have a mean of 0, so a large one lowers the mean of all the others, which is in
    its out-of-bag score. That would count against the forest, and is taken out."""
    folds = ratios.folds
    sums, weights = (np.bincount(ratios.units, folds.weights * x) for x in (folds.y, 1))
    others = -sums / np.maximum(weights.sum() - weights, 1e-9)
    return Stage((oob - others[ratios.units])[:, None], np.zeros(1), trees, 1 / len(trees))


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
    oob = trees.sums(X, threads, masks)[:, 0] / np.maximum(count_masks(masks, bags.n_rows), 1)
    return forest_stage(ratios, trees, oob)


def _as_stages(data: Training, ratios: Problem, found: Sum) -> tuple[Stage, ...]:
    folds, ramps = ratios.folds, found.ramps
    variances = np.zeros(ratios.X.shape[1])
    variances[[column.feature for column in ramps.columns]] = ramps.by_column(found.values).var(1)
    oob, products = (folds.out_of_bag(x[:, :, None]) for x in (found.scores, found.products))
    alone = Stage(oob - products, np.zeros(1), None, 0, ramps.linear(found.values[-1]), variances)
    if len(found.together) == 0:
        return (alone,)
    trees = _copy_in_trees(data, ratios, found.products[-1], found.together)
    return alone, Stage(products, np.zeros(1), trees, 1 / N_COPYING)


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
