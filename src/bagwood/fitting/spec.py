"""What the parameters of a forest or a Bagging model ask for, before any data is seen."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..data.arrays import Floats
from ..model.fitted import Fitted
from ..model.training import Reader, Training


@dataclass(frozen=True)
class Extra:
    """Parts that are learnt from the finished members and their training rows."""

    setting: str  # that asks for them, as messages name it
    # Takes the model, its data, a function that gives the OOB scores, and the threads.
    learn: Callable[[Fitted, Training, Callable[[], Floats], int], Fitted]
    needs_oob_rows: bool = False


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
    member_features: float | None = None  # Bagging's max_features, unless each member gets all
    bootstrap_features: bool = False
    tuned: tuple[str, ...] = ()  # the parameters that are "oob"
    extras: tuple[Extra, ...] = ()

    def needing_oob_rows(self) -> list[str]:
        """The settings in force that need bags to leave rows out."""
        asked = {
            "oob_score": self.oob_score,
            'n_estimators="auto"': self.n_estimators == "auto",
            'leaf_estimate="oob"': self.oob_leaves,
            **{f'{name}="oob"': True for name in self.tuned},
            **{extra.setting: extra.needs_oob_rows for extra in self.extras},
        }
        return [setting for setting, on in asked.items() if on]

    def needing_same_rows(self) -> list[str]:
        """The settings in force that need all members to be drawn from the same rows."""
        return [*self.needing_oob_rows(), *(extra.setting for extra in self.extras)]
