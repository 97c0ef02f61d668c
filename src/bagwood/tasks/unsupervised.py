"""No target. Targets are a column of zeros, and a score is the length of a row's path in a tree."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Context, Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import limits
from ..checks import State, integer, require
from ..data.arrays import Floats
from ..engine.kernel import raise_two
from ..engine.links import Link
from .regression import Regression
from .task import Task


class Unsupervised(Task):
    criteria = ("squared_error",)  # so that an inner node holds the mean of its rows' path lengths
    score_range = (0, sys.float_info.max)

    @staticmethod
    def as_table(y: Any, n_rows: int, *, multiple: bool = True, warn: bool = True) -> Floats:
        """y is ignored, as scikit-learn's pipelines need."""
        return np.zeros((n_rows, 1))

    @classmethod
    def learn(cls, table: NDArray[Any]) -> tuple[Self, Floats]:
        return cls(1), table

    def encode(self, table: NDArray[Any]) -> Floats:
        return table

    @property
    def of_member(self) -> Task:
        return Regression(1)


class Embedding(Unsupervised):
    name = "embedding"

    def decide(self, scores: Floats) -> NDArray[Any]:
        raise ValueError("RandomTreesEmbedding predicts nothing. Use its transform method.")


@dataclass(frozen=True, eq=False)
class Isolation(Unsupervised):
    name = "isolation"
    response_method = "score_samples"

    max_samples: int = 1  # in each bag
    offset: float = -0.5
    # By category: the chance that a row's level is not in a bag, and that it is new to the forest.
    rarity: tuple[tuple[float, float], ...] = ()

    @cached_property
    def usual_length(self) -> float:
        """c(max_samples) of the paper. Decimal's logarithm has the same bits on every system."""
        if (n := self.max_samples) <= 2:
            return n - 1.0
        return 2 * (float(Context(20).ln(n - 1)) + np.euler_gamma) - 2 * (n - 1) / n

    def surprise(self, chance: float) -> float:
        """In bits. No bag can tell a chance below that of one of its rows."""
        return max(-float(Context(20).ln(Decimal(chance + 1 / self.max_samples))) / math.log(2), 0)

    def normality(self, scores: Floats) -> Floats:
        """scikit-learn's `score_samples`, which is minus the paper's anomaly score."""
        if self.max_samples == 1:
            return np.full(len(scores), -0.5)
        # Rounded, so that rows which no tree can tell apart get -0.5 exactly.
        powers = -(scores[:, 0] / self.usual_length).round(12)
        raise_two(powers)
        return -powers

    def response(self, link: Link) -> Callable[[Floats], Floats]:
        return lambda scores: self.normality(scores)[:, None]

    def decide(self, scores: Floats) -> NDArray[Any]:
        return np.where(self.normality(scores) < self.offset, -1, 1)

    def merge(self, other: Self) -> Self:
        if other.max_samples != self.max_samples:
            raise ValueError(
                "The trees of an isolation forest need one max_samples_, not "
                f"{self.max_samples:,} and {other.max_samples:,}."
            )
        return self

    def pack(self) -> State:
        state = {"max_samples": self.max_samples, "offset": self.offset}
        return super().pack() | state | {"rarity": [list(pair) for pair in self.rarity]}

    @classmethod
    def unpack(cls, state: State) -> Self:
        offset = state["offset"]
        require(isinstance(offset, float) and math.isfinite(offset), "the offset is no number")
        size = integer(state["max_samples"], "max_samples", 1, limits.ROWS)
        rarity = tuple((absent, new) for absent, new in state["rarity"])
        chances = (x for pair in rarity for x in pair)
        require(all(type(x) is float and 0 <= x <= 1 for x in chances), "a rarity is no chance")
        return cls(integer(state["count"], "the number of outputs", 1, 1), size, offset, rarity)
