"""The questions that the rest of bagwood asks about a target."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .. import limits
from ..checks import State, integer
from ..data.arrays import Floats, Indices
from ..data.labels import as_table
from ..engine.links import Link
from ..engine.trees import LeafData, Trees
from .metric import Metric


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """A target takes three forms.

    y        as the user gives it, and as `predict` returns it
    targets  (rows, outputs) floats, which the kernel learns from
    scores   (rows, width) floats, which leaves hold and ensembles combine
    """

    name: ClassVar[str]
    criteria: ClassVar[tuple[str, ...]]
    classifies: ClassVar[bool] = False
    oob_attribute: ClassVar[str] = "oob_prediction_"
    response_method: ClassVar[str] = "predict"  # whose answers partial dependence averages
    score_range: ClassVar[tuple[float, float]]
    leaf_data: ClassVar[tuple[type[LeafData], ...]] = ()  # the kinds that its trees may have
    # The kind from which `set_leaf_values` works, if the kernel cannot give the leaves' values.
    leaf_source: ClassVar[type[LeafData] | None] = None

    count: int  # of outputs
    # By output, where the scores are the shares of these classes.
    classes: tuple[NDArray[Any], ...] = field(default=(), init=False)

    @property
    def width(self) -> int:
        return sum(self.class_counts) or self.count

    @property
    def class_counts(self) -> tuple[int, ...]:
        return tuple(map(len, self.classes))

    @property
    def score_names(self) -> list[str]:
        return [f"y{k}" for k in range(self.width)]

    @property
    def of_member(self) -> "Task":
        """The task of one of the trees, as a model of its own."""
        return self

    def numbered(self) -> "Task":
        """The same task, with 0, 1, 2 and so on for the labels of any classes."""
        return self

    def usual_max_features(self, n_features: int) -> int:
        """Breiman's advice, from which tuning starts."""
        return max(round(n_features / 3), 1)

    # From y to targets

    as_table = staticmethod(as_table)

    @classmethod
    @abstractmethod
    def learn(cls, table: NDArray[Any]) -> tuple[Self, Floats]:
        """The task of a table from `as_table`, and its targets."""

    @classmethod
    def learn_part(cls, table: NDArray[Any]) -> Self:
        """The task of one partition, to `merge` with those of the others."""
        return cls.learn(table)[0]

    def check_whole(self, n_rows: int) -> None:
        """Refuse what only all the rows can show, once the partitions' tasks are merged."""
        return

    @abstractmethod
    def encode(self, table: NDArray[Any]) -> Floats:
        """The targets of another such table."""

    def decode(self, targets: Floats) -> NDArray[Any]:
        return targets[:, 0] if self.count == 1 else targets

    def merge(self, other: Self) -> Self:
        """The task of two tables together."""
        return self

    def strata(self, targets: Floats) -> Indices:
        """A number from 0 for each row, which rows share if they have the same classes."""
        return np.zeros(len(targets), np.intp)

    def among(self, targets: Floats, weights: Floats | None) -> Self:
        """The task that a fit keeps, now that it knows which rows have weight."""
        return self

    def for_kernel(self, targets: Floats, weights: Floats | None) -> Floats:
        """The training targets, in the form that the criterion reads."""
        return targets

    def as_numbers(self, targets: Floats, weights: Floats | None) -> Floats:
        """(rows, outputs): what scores should rise with, unless they are classes' shares."""
        return targets

    # Its leaves

    def set_leaf_values(self, trees: Trees) -> Trees:
        """New trees, once they are filled with the `leaf_source`."""
        return trees

    def take_over(self, trees: Trees, theirs: Self) -> Trees:
        """Trees of a task that was merged into this one, with leaves of this one's scores."""
        return trees

    # From scores to y

    def choose(self, scores: Floats) -> Floats:
        """The decisions, in the form of targets."""
        return scores

    def decide(self, scores: Floats) -> NDArray[Any]:
        """What `predict` returns."""
        return self.decode(self.choose(scores))

    def response(self, link: Link) -> Callable[[Floats], Floats]:
        """From the scores of a model with this link to the answers of the `response_method`."""
        return link

    def by_output(self, scores: Floats) -> Floats:
        """(rows, outputs, classes), as in scikit-learn's `tree_.value`."""
        return scores[:, :, None]

    def as_oob(self, scores: Floats) -> Floats:
        """In the shape that scikit-learn gives the `oob_attribute`."""
        return self.decide(scores)

    # How good scores are

    @property
    def metric(self) -> Metric:
        raise ValueError("A model with no target has no score.")

    @property
    def proper_metric(self) -> Metric:
        """One that sees any gain in the scores, even where no decision changes."""
        return self.metric

    def is_lopsided(self, targets: Floats, weights: Floats | None) -> bool:
        """Whether one class has over four fifths of the weight, so that accuracy says little."""
        return False

    def loss(self, decisions: Floats, targets: Floats) -> Floats:
        """(rows, any): each row's errors, for decisions from `choose`.

        They are NaN unless the metric is a `MeanLoss`.
        """
        return np.full_like(targets, np.nan)

    # In a file

    def pack(self) -> State:
        return {"count": self.count, "classes": list(self.classes)}

    @classmethod
    def unpack(cls, state: State) -> Self:
        return cls(integer(state["count"], "the number of outputs", 1, limits.OUTPUTS))

    def _check_outputs(self, table: NDArray[Any]) -> None:
        if table.shape[1] != self.count:
            raise ValueError(f"y has {table.shape[1]} outputs, but the model has {self.count}.")
