"""The settings that a self-tuning forest tried."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...checks import State, array, require
from ...data.arrays import Floats
from ...data.schema import Schema
from ..learners import Members
from .part import Part

TUNABLE = ("max_features", "min_samples_leaf")


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Part):
    """In the order that they were tried."""

    key = "tuning"

    max_features: NDArray[np.int64]
    min_samples_leaf: NDArray[np.int64]
    loss: Floats
    best: NDArray[np.int64]  # the place of the one chosen

    @property
    def chosen(self) -> dict[str, int]:
        return {name: int(getattr(self, name)[self.best[0]]) for name in TUNABLE}

    @classmethod
    def unpack(cls, state: State, schema: Schema, members: Members) -> Self:
        loss = array(state["loss"], "loss", float, None)
        best = array(state["best"], "best", np.int64, 1)
        columns, leaves = (array(state[name], name, np.int64, len(loss)) for name in TUNABLE)
        positive = (columns > 0).all() and (leaves > 0).all()
        require(positive and 0 <= best[0] < len(loss), "the chosen settings were not tried")
        return cls(columns, leaves, loss, best)
