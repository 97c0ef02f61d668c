"""What every part can do."""

from abc import ABC, abstractmethod
from dataclasses import fields
from typing import Any, ClassVar, Self

from ...checks import State, array
from ...data.schema import Schema
from ...engine.trees import Trees
from ..learners import Members


class Part(ABC):
    """A frozen dataclass."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    key: ClassVar[str]  # in the model file

    def pack(self) -> State:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    @abstractmethod
    def unpack(cls, state: State, schema: Schema, members: Members) -> Self:
        """Raises ValueError unless the state is sound, since the kernel trusts every index."""


class ArrayPart(Part):
    """A part of one-dimensional arrays, which belongs to trees."""

    @classmethod
    def unpack(cls, state: State, schema: Schema, members: Members) -> Self:
        if not isinstance(members, Trees):
            raise ValueError(f"only trees have {cls.key}")
        part = cls(**{name: array(x, name, x.dtype.str[1:], None) for name, x in state.items()})
        part.check(members)
        return part

    @abstractmethod
    def check(self, trees: Trees) -> None: ...

    def check_forms(self, **forms: tuple[str, int | None]) -> None:
        """Each field's dtype, and its length unless that is None."""
        for name, (dtype, size) in forms.items():
            values = getattr(self, name)
            fits = values.dtype == dtype and size in (None, len(values))
            require(fits, f"{name} has its own type and length")


def require(condition: Any, rule: str) -> None:
    if not condition:
        raise ValueError(f"The model's arrays break the rule that {rule}.")
