"""The rows of one fit as every component sees them, and the scale of their scores."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Floats, Matrix
from ...engine.bags import Bags, stream
from ...engine.booster import Codes
from ...engine.folds import Folds
from ...engine.growing import Grower
from ...engine.losses import LogLoss, Loss, SquaredError, Tweedie
from ...model.training import Training
from ...tasks import Task
from ..sampling import join_copies, number_groups

# Up to so many rows: the folds, and the bags. A large table has out-of-bag rows to spare.
FOLDS = ((6_000, 6, 6), (15_000, 8, 4), (200_000, 10, 2), (math.inf, 20, 2))
LEAST_EVENTS = 10  # out-of-bag rows whose target is not the usual one, such as claims among zeros


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """Rows of weight zero are left out, and the others' weights have a mean of 1.

    Scores are a standardised number, the logarithm of a multiple of the mean, the log-odds of the
    second of two classes, or logits.
    """

    X: Matrix
    rows: NDArray[np.intp]  # among the user's
    units: NDArray[np.uint32]  # by row: its group, or a number that only its copies share
    folds: Folds
    loss: Loss
    growers: tuple[Grower, Grower]  # for best cuts, and for random ones
    centre: float  # y = centre + scale x the mean of the scores
    scale: float
    seed: int
    threads: int
    monotonic: tuple[int, ...] = ()  # by feature, or empty.

    @classmethod
    def of(cls, data: Training, groups: Any, seed: int, threads: int, power: float = 0) -> Self:
        """A `power` other than 0 asks for that Tweedie deviance."""
        X, y, task = data.X, data.targets[:, 0], data.task
        weights = np.ones(len(y)) if data.weights is None else data.weights
        rows = np.flatnonzero(weights)
        given = None if groups is None else number_groups(groups, len(y))
        unit_of_row = join_copies(data, rows, given)
        units = rows if unit_of_row is None else unit_of_row[rows]
        units = np.unique(units, return_inverse=True)[1].astype(np.uint32)
        if units.max() == 0:
            raise ValueError(
                "AutoForest judges its components on rows that they have not seen, so it needs "
                f"more than 1 {'sample' if groups is None else 'group'} of positive weight."
            )
        X, y, weights = X if len(rows) == len(y) else X[rows], y[rows], weights[rows]
        weights = weights / weights.max()
        weights /= weights.mean()

        loss = Tweedie(power) if power else loss_for(task)
        centre, scale = 0.0, 1.0
        if power:
            _check_amounts(y, power)
            scale = float(y.max() * np.mean(weights * (y / y.max())))
            y = y / scale
        elif not loss.classifies:
            centre = float(y[0] + np.mean(weights * (y - y[0])))
            unit = np.abs(y - centre).max() or 1.0  # so that no square vanishes
            scale = float(unit * np.sqrt(np.mean(weights * ((y - centre) / unit) ** 2))) or 1.0
            y = (y - centre) / scale
        folds = _make_folds(y, weights, units, seed)
        best, random = (Grower(X, data.schema.n_levels, task, y[:, None]) for _ in range(2))
        return cls(X, rows, units, folds, loss, (best, random), centre, scale, seed, threads)

    def of_rows(self, rows: NDArray[np.intp]) -> Self:
        if len(rows) == len(self.rows):
            return self
        X, folds, like = self.X[rows], self.folds[rows], self.growers[0]
        best, random = (Grower(X, like.n_levels, like.task, folds.y[:, None]) for _ in range(2))
        units = np.unique(self.units[rows], return_inverse=True)[1].astype(np.uint32)
        rows = self.rows[rows]
        return replace(self, X=X, rows=rows, units=units, folds=folds, growers=(best, random))

    @property
    def growth(self) -> float:
        """How large the table is: 1 up to 4,000 rows, rising as a square root to 4."""
        return min(max(math.sqrt(len(self.rows) / 4000), 1), 4)

    @cached_property
    def codes(self) -> Codes:
        return Codes(self.growers[0], self.threads)

    @cached_property
    def truth(self) -> Floats:
        return self.loss.encode(self.folds.y)

    @cached_property
    def prior(self) -> Floats:
        return self.loss.prior(self.folds.y, self.folds.weights)

    @cached_property
    def dispersion(self) -> float:
        """How many rows tell as much as one of a standardised target. Where most counts are 0 it
        is large, and leaves need as much more penalty."""
        if not self.loss.power:
            return 1
        losses = self.loss.values(np.ones_like(self.truth), self.truth)
        return max(2 * float(np.mean(self.folds.weights * losses)), 1)

    @property
    def sums_of_scores(self) -> tuple[float, float]:
        """The fitted model's sums are the first of these, plus the second times the scores."""
        if self.loss.power:
            return float(self.loss.link.sums(np.array([self.scale]))[0]), 1
        return self.centre, self.scale

    def bags(self, seed: int, most_rows: int) -> Bags:
        """Bootstrap samples of whole groups, for a forest."""
        n_rows, n_units = len(self.units), int(self.units.max()) + 1
        draws = max(n_units * min(most_rows, n_rows) // n_rows, 1)
        return Bags(seed, n_rows, True, (n_units,), (draws,), None, self.units)

    def seed_for(self, stage: int) -> int:
        return int(stream(self.seed, stage).integers(2**63))


def loss_for(task: Task) -> Loss:
    return LogLoss(task.width) if task.classifies else SquaredError()


def _check_amounts(y: Floats, power: float) -> None:
    name = {1.0: "poisson", 2.0: "gamma"}.get(power, "tweedie")
    if y.min() < 0:
        raise ValueError(
            f"The {name} loss is for counts and amounts, but y is below 0 in "
            f"{np.count_nonzero(y < 0):,} of its rows, down to {y.min():g}. Mend those rows, or "
            "use the squared_error loss."
        )
    if y.max() == 0:
        raise ValueError(f"The {name} loss needs some y above 0, but it is 0 in every row.")
    if power == 2 and y.min() == 0:
        raise ValueError(
            f"The gamma loss needs every y above 0, but it is 0 in {np.count_nonzero(y == 0):,} "
            "of its rows. The tweedie loss allows zeros."
        )


def _make_folds(y: Floats, weights: Floats, units: NDArray[np.uint32], seed: int) -> Folds:
    """A large table with few events is dealt as a small one, so that every event is out of bag.

    Out-of-bag rows with no event would teach the blend that none ever happens.
    """
    n_folds, n_bags = next(counts for most, *counts in FOLDS if len(y) <= most)
    fold = _deal(y, units, n_folds, stream(seed, 0))
    judged = y[fold < n_bags]
    if np.count_nonzero(judged != np.median(judged)) < LEAST_EVENTS:
        _, n_folds, n_bags = FOLDS[0]
        fold = _deal(y, units, n_folds, stream(seed, 0))
    return Folds(y, weights, fold, min(n_bags, int(units.max()) + 1))


def _deal(
    y: Floats, units: NDArray[np.uint32], n_folds: int, random: np.random.Generator
) -> NDArray[np.uint8]:
    """Each row's fold. Units take turns in the order of their targets, so folds are alike."""
    targets = y[np.unique(units, return_index=True)[1]]
    order = random.permutation(len(targets))
    order = order[np.argsort(targets[order], kind="stable")]
    fold = np.empty(len(order), np.uint8)
    fold[order] = np.arange(len(order)) % n_folds
    return fold[units]
