"""Gradient boosting in several bags at once: see src/core/boost/. Its user chooses the settings."""

from dataclasses import asdict, dataclass

import numpy as np

from ..data.arrays import Floats
from .folds import Folds
from .growing import Grower, Settings, as_trees
from .kernel import core
from .losses import Loss
from .trees import STEPS, Trees

PATIENCE = 3  # in batches of rounds


@dataclass(frozen=True)
class Plan:
    """Of each round."""

    max_leaves: int
    max_features: int  # the candidates of a node
    min_leaf_rows: int
    l2: float  # the penalty on leaves, which must be positive
    random_cuts: bool
    rate: float  # by which each tree's values are multiplied
    row_share: float  # of a bag's rows, that a tree draws
    monotonic: tuple[int, ...] = ()  # by feature, or empty


class Codes:
    """A grower's ranked table in the form that boosters read. Any number of them can share it."""

    def __init__(self, grower: Grower, threads: int) -> None:
        self.n_levels = grower.n_levels
        self.view = core.Codes(grower.rank(Settings("newton", 1), threads), threads)


class Booster:
    """Each bag of the folds is boosted apart, from its own scores: (bags, rows, width).

    The kernel works in single precision, so targets and weights should be of a size near 1."""

    def __init__(
        self, codes: Codes, folds: Folds, loss: Loss, plan: Plan, start: Floats, seed: int
    ) -> None:
        self._n_levels, self._n_bags, self._width = codes.n_levels, folds.n_bags, loss.width
        settings = asdict(plan)
        settings["longest_step"] = loss.longest_step
        signs = np.array(settings.pop("monotonic"), np.int8)
        self._view = core.Booster(
            codes.view, folds.view(loss), start, seed, signs=signs, **settings
        )

    def grow(self, rounds: int, threads: int) -> tuple[Trees, float]:
        """The next trees of each bag, and the weighted sum of the out-of-bag rows' losses."""
        losses = np.empty(self._n_bags)
        arrays = self._view.grow(rounds, losses, threads)
        return as_trees(arrays, STEPS, self._width, (), self._n_levels), losses.sum()

    def out_of_bag(self) -> Floats:
        """The scores of the folds' `oob_rows` in the bags that left them out."""
        return np.asarray(self._view.out_of_bag()).reshape(-1, self._width)

    def fit(self, most_rounds: int, threads: int) -> tuple[Trees, Floats]:
        """The trees up to the least out-of-bag loss, and the out-of-bag rows' scores there.

        All bags stop at the same round, by the loss of all out-of-bag rows. Were each to stop by
        its own, the choice would be noisy, and its out-of-bag loss would flatter it.
        """
        batches: list[Trees] = []
        losses: list[float] = []
        done = 0
        while done < most_rounds and not stalled(losses):
            rounds = max(8, done // 8)
            trees, loss = self.grow(rounds, threads)
            batches.append(trees)
            if not losses or loss < min(losses):
                n_kept, oob = len(batches), self.out_of_bag()
            losses.append(loss)
            done += rounds
        return Trees.join(batches[:n_kept]), oob


def stalled(losses: list[float]) -> bool:
    """Whether the last few out-of-bag losses are no lower than those before."""
    return len(losses) > PATIENCE and min(losses[-PATIENCE:]) >= 0.999 * min(losses[:-PATIENCE])
