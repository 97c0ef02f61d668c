"""One row's survival or cumulative hazard, as a function of time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.arrays import Floats
from ..exports import PickledByName


@dataclass(frozen=True, eq=False)
class StepFunction(PickledByName):
    """One row's curve. Call it with a time, or an array of them, within its `domain`.

    Attributes
    ----------
    x : ndarray of shape (n_times,)
        The model's `unique_times_`.
    y : ndarray of shape (n_times,)
        The value from each of them until the next.
    start : float
        The value before the first.
    domain : tuple of float
        From 0 to the last time, after which the training data say nothing.
    """

    x: Floats
    y: Floats
    start: float

    @property
    def domain(self) -> tuple[float, float]:
        return 0.0, float(self.x[-1])

    def __call__(self, x: Any) -> Any:
        times = np.asarray(x, float)
        if not ((times >= 0) & (times <= self.x[-1])).all():
            raise ValueError(f"A time must be from 0 to {self.x[-1]:g}, the last in training.")
        passed = self.x.searchsorted(times, side="right")
        return np.where(passed, self.y[passed - 1], self.start)[()]
