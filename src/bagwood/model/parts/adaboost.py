"""AdaBoost's weights and errors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ... import limits
from ...checks import State, array, integer, within
from ...data.arrays import Floats
from ...data.schema import Schema
from ..learners import Members
from .part import Part


@dataclass(frozen=True, eq=False, repr=False)
class AdaBoostWeights(Part):
    """One entry for each round that was asked for: 0 and 1 for those after an early stop."""

    key = "boosting"

    weights: Floats
    errors: Floats

    def member_weights(self, n_members: int) -> Floats:
        """A lone member that was no better than chance has weight 0, and still predicts."""
        weights = np.asarray(self.weights[:n_members], float)
        if len(weights) < n_members:
            raise ValueError(f"estimator_weights_ must hold a weight for {n_members} estimators.")
        return weights if weights[0] > 0 else np.ones(n_members)

    def pack(self) -> State:
        """Either may have been assigned on its own, as a list or cut short."""
        weights, errors = np.asarray(self.weights, float), np.ones(len(self.weights))
        errors[: len(self.errors)] = self.errors[: len(errors)]
        return {"weights": weights, "errors": errors}

    @classmethod
    def unpack(cls, state: State, schema: Schema, members: Members) -> Self:
        weights = within(array(state["weights"], "weights", float, None), "weights", 0, 1e300)
        integer(len(weights), "the number of weights", len(members), limits.MEMBERS)
        return cls(weights, array(state["errors"], "errors", float, len(weights)))
