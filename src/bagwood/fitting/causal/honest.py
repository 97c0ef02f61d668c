"""The honest forest: no row both places a tree's splits and gives its leaves their effects.

Consecutive trees form a *team*, which shares one half of the rows. Each tree splits on a half of
that half, and fills its leaves from the rest. How teams differ gives the forest's variance.
"""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from ...data.arrays import Floats
from ...engine.bags import Bags, Counts, stream, unpack
from ...engine.growing import Settings
from ...engine.nodes import parents, sum_leaves
from ...engine.trees import STEPS, Trees
from ...model.training import Training
from ...progress import Progress

SPLIT_ROWS = 2**14  # the most that place one tree's splits
LEAST_SPREAD = 0.05  # the share of a node's spread of the treatment that each child needs
PRIOR_ROWS = 2  # a node's effect is drawn to its parent's, as if by so many rows


@dataclass(frozen=True, eq=False, repr=False)
class HonestPlan:
    """Tree t is a function of these and t alone."""

    data: Training  # its targets are those of src/core/objective/causal.hpp
    bags: Bags  # by team: its half of the units
    settings: Settings
    team_size: int

    @classmethod
    def of(cls, data: Training, units: Counts, team_size: int, seed: int) -> "HonestPlan":
        n_rows, n_features = data.X.shape
        n_units = int(units.max()) + 1
        halves = Bags(seed, n_rows, False, (n_units,), (n_units // 2,), None, units)
        arm_rows = max(5, round(np.sqrt(min(n_rows / 4, SPLIT_ROWS)) / 2.5))
        candidates = min(n_features, round(np.sqrt(n_features)) + 20)
        settings = Settings(
            "causal",
            candidates,
            min_leaf_rows=2 * arm_rows,
            shuffle_levels=True,
            parameters=(arm_rows, LEAST_SPREAD),
        )
        return cls(data, halves, settings, team_size)

    def make(self, members: range, threads: int, progress: Progress | None = None) -> Trees:
        grown, done = [], 0
        for team, run in groupby(members, lambda t: t // self.team_size):
            numbers = members[done : done + len(list(run))]
            grown.append(self._grow(team, numbers, threads))
            done += len(numbers)
            if progress:
                progress(done)
        return Trees.join(grown)

    def split_bags(self, team: int) -> Bags:
        """By tree of this team: the rows that place its splits."""
        halves = self.bags
        assert halves.unit_of_row is not None
        units = np.flatnonzero(np.bincount(halves.unit_of_row, halves.counts(team)))
        draws = min(len(units) // 2, halves.stratum_sizes[0] * SPLIT_ROWS // halves.n_rows)
        return replace(
            halves,
            seed=int(stream(halves.seed, team).integers(2**63)),
            stratum_sizes=(len(units),),
            stratum_draws=(max(draws, 1),),
            units=units.astype(np.uint32),
        )

    def _grow(self, team: int, members: range, threads: int) -> Trees:
        data, bags = self.data, self.split_bags(team)
        trees = data.grow(
            self.settings, bags.seed, members, threads, weights=data.weights, bags=bags
        )
        masks = bags.masks(members, threads) & ~self.bags.masks(range(team, team + 1), 1)
        leaves = trees.leaves(data.X, threads, masks)
        tree, rows = np.nonzero(unpack(masks, bags.n_rows))
        nodes = trees.node_start[tree] + leaves[tree, rows]

        assert data.weights is not None
        outcome, treatment = data.targets[:, 1], data.targets[:, 2]
        products, squares = (data.weights * treatment * x for x in (outcome, treatment))
        is_leaf = trees.nodes["left"] == 0
        sums = [np.bincount(nodes, x[rows], len(is_leaf))[is_leaf] for x in (products, squares)]
        effects = _shrink(trees, sums[0], sums[1], PRIOR_ROWS * squares.mean())
        trees.nodes["threshold"][is_leaf] = effects[is_leaf]
        return replace(trees, criterion=STEPS, leaf_impurity=np.zeros_like(trees.leaf_impurity))

    def out_of_bag(self, trees: Trees, threads: int) -> Floats:
        """Each row's mean over the trees of the teams that lack it, or 0 if all have it."""
        n_rows = self.bags.n_rows
        sums, counts = np.zeros(n_rows), np.zeros(n_rows)
        for team, mask in enumerate(self.bags.masks(range(len(trees) // self.team_size), threads)):
            own = trees[team * self.team_size : (team + 1) * self.team_size]
            sums += own.sums(self.data.X, threads, np.tile(mask, (len(own), 1)))[:, 0]
            counts += len(own) * unpack(mask, n_rows)
        return sums / np.maximum(counts, 1)


def _shrink(trees: Trees, products: Floats, squares: Floats, prior: float) -> Floats:
    """By node: the slope of the outcome on the treatment, from the leaves' sums. So a leaf that no
    row reached has its parent's. A root's parent has 0, which is the slope of all rows."""
    products, squares = sum_leaves(trees, products), sum_leaves(trees, squares)
    parent = parents(trees)
    effects = np.zeros(len(parent) + 1)  # the last is the roots' parent
    for _ in range(int(trees.depth.max()) + 1):  # each pass settles one more level
        effects[:-1] = (products + prior * effects[parent]) / (squares + prior)
    return effects[:-1]
