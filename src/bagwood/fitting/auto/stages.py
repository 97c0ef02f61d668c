"""Fit the boosters that AutoForest blends, and the forest that sizes its errors."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...data.arrays import Floats
from ...engine.bags import count_masks
from ...engine.booster import Booster, Plan
from ...engine.growing import Settings
from ...engine.nodes import sum_leaves
from ...engine.trees import FLAG_BITS, Trees
from ...model.parts import Linear, Network
from .problem import Problem

FOREST_ROWS = 2**17  # the most that a forest's tree draws
TREE_CELLS = 2**17  # about twice the numbers that a forest's tree may hold
ROUND_ROWS = 2**15  # the most that a booster's tree draws
RATE, MOST_ROUNDS = 0.1, 640
# The numbers that a booster's trees may hold: an order of all levels, and a step for each class.
BOOSTER_CELLS = 2**24


@dataclass(frozen=True, eq=False, repr=False)
class Stage:
    """Its scores are the constant, and a linear term, a network or its weighted trees."""

    oob: Floats  # (out-of-bag rows, width)
    constant: Floats
    trees: Trees | None = None
    tree_weight: float = 0
    linear: Linear | None = None
    variances: Floats | None = None  # by feature: of the linear term or the network
    network: Network | None = None

    def amounts(self) -> Floats | None:
        """By feature: how much the stage uses it, in any unit."""
        return _gains(self.trees) if self.trees else self.variances


@dataclass(frozen=True)
class Shape:
    """Of a stage's trees."""

    random_cuts: bool
    column_share: float
    min_leaf_rows: int
    l2: float = 0
    max_leaves: int = 0
    slowness: int = 1  # divides a booster's rate, and multiplies its rounds

    def candidates(self, n_features: int) -> int:
        """Past 100 features they grow as a square root, and past 2,025 no further."""
        return math.ceil(self.column_share * min(n_features, 10 * math.sqrt(n_features), 450))

    def plan(self, n_features: int, rate: float, row_share: float) -> Plan:
        tree = self.max_leaves, self.candidates(n_features), self.min_leaf_rows
        return Plan(*tree, self.l2, self.random_cuts, rate, row_share)


def grow_forest(
    problem: Problem, shape: Shape, n_trees: int, seed: int, step: tuple[Floats, Floats]
) -> tuple[Stage, Floats]:
    """A forest that takes a Newton step from the rows' gradients and Hessians, and every row's
    out-of-bag scores."""
    X, folds, threads = problem.X, problem.folds, problem.threads
    bags, grower = problem.bags(seed, FOREST_ROWS), problem.growers[shape.random_cuts]
    least = math.ceil(0.63 * min(X.shape[0], FOREST_ROWS) * (problem.loss.width + 4) / TREE_CELLS)
    settings = Settings(
        "newton",
        shape.candidates(X.shape[1]),
        min_leaf_rows=max(shape.min_leaf_rows, least),
        random_cuts=shape.random_cuts,
        shuffle_levels=True,
        parameters=(shape.l2,),
    )
    trees = grower.grow_steps(settings, n_trees, threads, *step, folds.weights, bags)
    _round_leaves(trees)
    masks = bags.masks(range(n_trees), threads)
    oob = trees.sums(X, threads, masks) / np.maximum(count_masks(masks, X.shape[0]), 1)[:, None]
    stage = Stage(oob[folds.oob_rows], np.zeros(trees.width), trees, 1 / n_trees)
    return stage, oob


def boost(problem: Problem, shape: Shape, seed: int, scores: Floats) -> Stage:
    """What a booster in each bag adds to that bag's scores: (bags, rows, width), or (width,)."""
    folds, width = problem.folds, problem.loss.width
    # A large table supports larger trees and longer steps, and then needs fewer rounds.
    growth = problem.growth
    max_leaves = round(shape.max_leaves * growth)
    cells = folds.n_bags * (int(problem.codes.n_levels.sum()) + max_leaves * width)
    most_rounds = int(np.clip(BOOSTER_CELLS // cells, 32, shape.slowness * MOST_ROUNDS / growth))
    rate = max(RATE * math.sqrt(growth) / shape.slowness, min(30 / most_rounds, 0.3))
    row_share = min(0.5 / math.sqrt(growth), ROUND_ROWS / len(folds.y))

    shape = replace(shape, max_leaves=max_leaves, l2=shape.l2 * problem.dispersion)
    plan = replace(shape.plan(problem.X.shape[1], rate, row_share), monotonic=problem.monotonic)
    scores = np.broadcast_to(scores, (folds.n_bags, len(folds.y), width))
    booster = Booster(problem.codes, folds, problem.loss, plan, scores, seed)
    trees, oob = booster.fit(most_rounds, problem.threads)
    oob -= folds.out_of_bag(scores)
    _round_leaves(trees)
    return Stage(oob, np.zeros(width), trees, rate / folds.n_bags)


def _round_leaves(trees: Trees) -> None:
    """Round the values and weights of new trees in place, so that they compress well in a file.

    They keep 21 binary digits, which is the first four of a number's eight bytes.
    """
    trees.leaf_impurity[:] = 0
    is_leaf = trees.scalar and trees.nodes["left"] == 0
    for numbers, where in (
        (trees.nodes["threshold"], is_leaf),
        (trees.values, True),
        (trees.leaf_weight, True),
    ):
        bits, half = numbers.view(np.uint64), where * np.uint64(2**31)
        bits += half
        bits &= ~(where * np.uint64(2**32 - 1))


def _gains(trees: Trees) -> Floats:
    """By feature: the variance of the trees' values that its splits make.

    It is estimated from the first trees only.
    """
    trees = trees[: max(int(trees.node_start.searchsorted(2**18 // trees.width)) - 1, 1)]
    weight = sum_leaves(trees, trees.leaf_weight)
    means = sum_leaves(trees, trees.leaf_values() * trees.leaf_weight[:, None]) / weight[:, None]
    splits = np.flatnonzero(trees.nodes["left"])
    left = splits + trees.nodes["left"][splits]
    gains = ((means[left] - means[left + 1]) ** 2).sum(axis=1)
    gains *= weight[left] * weight[left + 1] / weight[splits]
    features = trees.nodes["test"][splits] >> FLAG_BITS
    return np.bincount(features, gains, len(trees.n_levels)).astype(float)
