"""The score by which a task's predictions are judged, unless the user names another."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from ..data.arrays import Floats, Indices

Measure = Callable[[Floats], tuple[float, Floats]]
"""From some rows' scores to the metric's value, and each row's influence on that value.

To first order, the influences are independent and add up to the value's sampling error.
"""


class Metric(ABC):
    """Higher is better. `Task` says what scores and targets are."""

    name: str  # as in `scoring="r2"`
    title: str  # as in a sentence
    large_gap: ClassVar[float] = 0.05  # a difference in value that matters in practice
    least_rows: ClassVar[int] = 1  # with fewer, the value says nothing

    @property
    def best(self) -> float:
        """The value of perfect predictions. It is 0 for a loss, whose values are negative."""
        return 1

    def is_far_apart(self, higher: float, lower: float) -> bool:
        """Whether the gap matters in practice. A loss has no scale but its own size."""
        return higher - lower > (self.large_gap if self.best else -higher / 4)

    @property
    def heading(self) -> str:
        """The title, to begin a sentence with."""
        return self.title[0].upper() + self.title[1:]

    @abstractmethod
    def measure(self, targets: Floats, weights: Floats | None) -> Measure:
        """Prepare to judge any number of predictions of these targets."""

    @abstractmethod
    def guess(self, targets: Floats, weights: Floats | None) -> Floats:
        """(1, width): the best scores to give every row, without looking at its columns."""

    def value(self, scores: Floats, targets: Floats, weights: Floats | None) -> float:
        return self.measure(targets, weights)(scores)[0]

    def baseline(self, guess: Floats, targets: Floats, weights: Floats | None) -> float:
        """The value that a `guess` gets. It may have been learnt from other rows."""
        return self.value(guess.repeat(len(targets), axis=0), targets, weights)

    def standard_error(
        self, scores: Floats, targets: Floats, weights: Floats | None, groups: Indices | None = None
    ) -> float:
        """Of the value, over samples of rows. The rows of a group err together."""
        influences = self.measure(targets, weights)(scores)[1]
        sums = influences if groups is None else np.bincount(groups, influences)
        return float(np.sqrt((sums**2).sum()))


class MeanLoss(Metric):
    """A metric that is 1 less the mean of `Task.loss`, so that each row has an error of its own."""

    def loss_scale(self, targets: Floats, weights: Floats | None) -> Floats:
        """What a unit of loss takes from the value, for each column of the losses."""
        return np.ones(1)


def mean_and_influences(values: Floats, weights: Floats | None) -> tuple[float, Floats]:
    mean = float(np.average(values, weights=weights))
    shares = 1 / len(values) if weights is None else weights / weights.sum()
    return mean, shares * (values - mean)
