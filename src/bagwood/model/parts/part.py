"""What every part can do."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from ...checks import State, fields_of
from ...data.schema import Schema
from ..learners import Members


class Part(ABC):
    """A frozen dataclass."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    key: ClassVar[str]  # in the model file

    def pack(self) -> State:
        return fields_of(self)

    @classmethod
    @abstractmethod
    def unpack(cls, state: State, schema: Schema, members: Members) -> Self:
        """Raises ValueError unless the state is sound, since the kernel trusts every index."""
