"""An expander makes more features of one column. Calendar parts are the example."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from ..exports import PickledByName
from .arrays import Floats
from .columns import Column, Kind
from .encoders import Encoder


@dataclass(frozen=True)
class Expander(PickledByName, ABC):
    """Its features are called *parts*. List a new kind in `EXPANDERS`, in `features.py`."""

    key: ClassVar[str]  # in the model file, and in messages
    takes: ClassVar[Kind]  # the kind of column

    column: int
    parts: tuple[str, ...]  # their names

    @classmethod
    @abstractmethod
    def learn(cls, column: int, values: Column, label: str) -> Self:
        """From the training column, which messages call `label`."""

    @abstractmethod
    def covering(self, values: Floats) -> Self:
        """With the parts that these values need too."""

    @abstractmethod
    def unite(self, other: Self, label: str) -> Self:
        """With the parts of both. Raises ValueError if they read the column in different ways."""

    @abstractmethod
    def encoder(self, label: str) -> Encoder:
        """Reads the column itself."""

    @abstractmethod
    def encode(self, values: Any) -> list[Floats]:
        """A column of the matrix for each part, from the encoder's numbers. Those lose the words
        of free text, so that is given as its `Column`."""

    @abstractmethod
    def encode_one(self, value: Any) -> list[float]:
        """The same for one row, without NumPy's overhead."""

    @abstractmethod
    def kind_of(self, part: str) -> Kind: ...

    @abstractmethod
    def write(self, part: str, threshold: float) -> str:
        """The least value of the part that reaches the threshold, as a rule shows it."""

    @property
    def unit(self) -> str:
        """What a rule must add to a threshold on the column itself, lest it be misread."""
        return ""

    @abstractmethod
    def pack(self) -> list[Any]:
        """Plain values, beginning with the column."""

    @classmethod
    @abstractmethod
    def unpack(cls, *values: Any) -> Self:
        """Raises ValueError unless they are sound."""
