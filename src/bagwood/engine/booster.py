"""Gradient boosting: a grower, a loss and a sampler. Whoever uses it chooses their settings."""

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Floats
from .folds import Folds
from .growing import Grower, Settings, as_trees
from .kernel import core
from .losses import Loss
from .trees import STEPS, Trees

PATIENCE = 3  # in batches of rounds


@dataclass(frozen=True, eq=False, repr=False)
class Sampler:
    """Each bag of the folds is boosted apart. In each round it draws a share of its rows."""

    folds: Folds
    row_share: float
    seed: int


@dataclass(frozen=True, eq=False, repr=False)
class Booster:
    """Its methods take each bag's scores, (bags, rows, width), and add their steps to them."""

    grower: Grower
    settings: Settings
    loss: Loss
    sampler: Sampler
    rate: float  # by which each tree's values are multiplied

    def grow(self, scores: Floats, rounds: range, threads: int) -> tuple[Trees, float]:
        """A tree for each bag and round, and the weighted sum of the out-of-bag rows' losses."""
        folds = self.sampler.folds
        losses = np.empty(folds.n_bags)
        arrays = core.boost(
            self.grower.rank(self.settings, threads), folds.view(self.loss), self.settings.view(),
            self.rate, self.sampler.row_share, self.sampler.seed, rounds.start, len(rounds),
            scores, losses, threads,
        )  # fmt: skip
        return as_trees(arrays, STEPS, self.loss.width, (), self.grower.n_levels), losses.sum()

    def fit(self, scores: Floats, most_rounds: int, threads: int) -> tuple[Trees, Floats]:
        """The trees up to the least out-of-bag loss, and the out-of-bag rows' scores there.

        All bags stop at the same round, by the loss of all out-of-bag rows. Were each to stop by
        its own, the choice would be noisy, and its out-of-bag loss would flatter it.
        """
        batches: list[Trees] = []
        losses: list[float] = []
        rounds = range(0)
        while rounds.stop < most_rounds and not _stalled(losses):
            rounds = range(rounds.stop, rounds.stop + max(8, rounds.stop // 8))
            trees, loss = self.grow(scores, rounds, threads)
            batches.append(trees)
            if not losses or loss < min(losses):
                n_kept = len(batches)
                oob = self.sampler.folds.out_of_bag(scores)
            losses.append(loss)
        return Trees.join(batches[:n_kept]), oob


def _stalled(losses: list[float]) -> bool:
    return len(losses) > PATIENCE and min(losses[-PATIENCE:]) >= 0.999 * min(losses[:-PATIENCE])
