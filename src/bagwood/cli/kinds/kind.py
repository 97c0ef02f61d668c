"""What the commands ask of a kind of model. They do the reading, fitting, saving and writing.

`predict` starts without scikit-learn, so a kind imports that only in the methods that need it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import polars as pl

from ...tables.cells import Cells, Table
from ...tables.columns import ColumnReader
from ...tables.messages import Note
from ...tables.options import Roles
from ..predictor import Predictor

if TYPE_CHECKING:
    from ...tables.dataset import Dataset

Facts = dict[str, Any]
"""Plain values, for --json and the model file."""


class Asked(Protocol):
    """The flags of `predict` that a kind may read."""

    @property
    def threshold(self) -> float | None: ...
    @property
    def at(self) -> Sequence[float]: ...


class Kind(ABC):
    """Its *labels* are the columns that hold the truth, by their flag: {"target": "days"}."""

    name: ClassVar[str]
    estimator: ClassVar[str]  # the public name of its class
    defaults: ClassVar[Mapping[str, Any]] = {}  # where they differ from the library's
    flags: ClassVar[tuple[str, ...]]  # those that it takes, of the ones that not every model does
    unsaved: ClassVar[tuple[str, ...]] = ()  # facts that quote rows, and stay out of the model file
    effect: ClassVar[str]  # ends "An effect above 0 …"
    effect_sign: ClassVar[int] = 1  # from SHAP values to such effects

    def check_flags(self, given: Iterable[str]) -> None:
        for flag in given:
            if flag not in self.flags:
                raise ValueError(f"{flag} does not go with --model {self.name}.")

    # From files to y

    @abstractmethod
    def choose_labels(
        self, table: Table, roles: Roles, dropped: set[str], taken: set[str], note: Note
    ) -> dict[str, str]:
        """For `train`. The columns that are `taken` have other roles."""

    @abstractmethod
    def read_labels(
        self, reader: ColumnReader, cells: Cells, labels: Mapping[str, str]
    ) -> pl.Series:
        """`Dataset.y`, as a struct if there are several labels. Null for a row to leave out."""

    @abstractmethod
    def y_of(self, data: "Dataset") -> Any:
        """What `fit` takes."""

    # What is said of a model

    @abstractmethod
    def judge(self, model: Predictor, data: "Dataset") -> Facts:
        """On its training rows: at least `metric`. It may give `importance` and `warnings`."""

    @abstractmethod
    def score(self, model: Predictor, data: "Dataset", note: Note) -> Facts:
        """On other rows: at least `metric`, `score` and `baseline_score`. It may give `warnings`.
        A model that was fitted in Python has only the labels that flags name."""

    @abstractmethod
    def show(self, summary: Facts) -> None:
        """Print what `judge` found, and any `test_score`, for `train` and `inspect`."""

    @abstractmethod
    def show_score(self, summary: Facts, data: "Dataset") -> None:
        """Print what `score` found."""

    @abstractmethod
    def page(self, model: Predictor, data: "Dataset", summary: Facts, trained: bool) -> Facts:
        """What the template needs beside `summary`, `data` and `trained`, which says whether these
        are the training rows."""

    @abstractmethod
    def answer(self, model: Predictor, rows: Any, asked: Asked) -> dict[str, pl.Series]:
        """The columns that `predict` writes, for rows from `model.read`."""
