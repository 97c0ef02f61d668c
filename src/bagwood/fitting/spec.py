"""What the parameters of a forest or a Bagging model ask for, before any data is seen."""

from dataclasses import dataclass
from typing import Any, Literal

from ..model.training import Reader


@dataclass(frozen=True)
class BaggingSpec:
    """Fields with a parameter's name hold its value."""

    reader: Reader
    learner: Any  # unfitted; each member is a copy
    n_estimators: int | str
    bootstrap: bool
    max_samples: float | None
    sampling: str
    oob_score: Any
    hard: bool  # voting="hard"
    oob_leaves: bool  # leaf_estimate="oob"
    draws_by_class: bool = False  # a forest's class_weight acts in the draws, and a tree's does not
    member_features: float | None = None  # Bagging's max_features, unless each member gets all
    bootstrap_features: bool = False
    tuned: tuple[str, ...] = ()  # the parameters that are "oob"
    uncertainty: Literal["sets", "intervals"] | None = None
    low_memory: bool = False  # whether the task's leaf data is dropped once it has given the values

    def needing_oob_rows(self) -> list[str]:
        """The settings in force that need bags to leave rows out."""
        asked = {
            "oob_score": self.oob_score,
            'n_estimators="auto"': self.n_estimators == "auto",
            'leaf_estimate="oob"': self.oob_leaves,
            **{f'{name}="oob"': True for name in self.tuned},
            "uncertainty=True": self.uncertainty == "sets",  # quantiles need no such rows
        }
        return [setting for setting, on in asked.items() if on]

    def needing_same_rows(self) -> list[str]:
        """The settings in force that need all members to be drawn from the same rows."""
        return self.needing_oob_rows() + (["uncertainty=True"] if self.uncertainty else [])
