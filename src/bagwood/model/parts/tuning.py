"""The settings that a self-tuning forest tried."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Floats
from ...engine.trees import Trees
from .part import ArrayPart, require

TUNABLE = ("max_features", "min_samples_leaf")


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(ArrayPart):
    """In the order that they were tried."""

    key = "tuning"

    max_features: NDArray[np.int64]
    min_samples_leaf: NDArray[np.int64]
    loss: Floats
    best: NDArray[np.int64]  # the place of the one chosen

    @property
    def chosen(self) -> dict[str, int]:
        return {name: int(getattr(self, name)[self.best[0]]) for name in TUNABLE}

    def check(self, trees: Trees) -> None:
        self.check_forms(loss=("f8", None), best=("i8", 1))
        size = len(self.loss)
        self.check_forms(max_features=("i8", size), min_samples_leaf=("i8", size))
        positive = (self.max_features > 0).all() and (self.min_samples_leaf > 0).all()
        require(positive and 0 <= self.best[0] < size, "the chosen settings were tried")
