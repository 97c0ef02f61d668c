"""Where a classifier of two classes acts, if the user has said."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

from ...checks import State
from ...data.schema import Schema
from ..learners import Members
from .part import Part


@dataclass(frozen=True, eq=False, repr=False)
class Threshold(Part):
    key = "threshold"

    probability: float  # of the second class, which is predicted from there up

    @classmethod
    def of(cls, probability: Any) -> Self:
        is_number = isinstance(probability, Real) and not isinstance(probability, bool)
        if not (is_number and 0 <= probability <= 1):
            raise ValueError(f"threshold_ must be a probability from 0 to 1. Got {probability!r}.")
        return cls(float(probability))

    @classmethod
    def unpack(cls, state: State, schema: Schema, members: Members) -> Self:
        return cls.of(state["probability"])
