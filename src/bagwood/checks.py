"""Checks of single values. What a file holds is trusted only as far as it has passed them."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

State = dict[str, Any]
"""Plain values and arrays by name, as a model file or a pickle holds them."""

LARGEST_SEED = 2**64 - 1


@dataclass(frozen=True)
class Deferred:
    """An array of a file that stays compressed until `array` asks for it."""

    decode: Callable[[], NDArray[Any]]


def fields_of(instance: Any) -> State:
    """A dataclass's fields, without what its properties have cached."""
    return {field.name: getattr(instance, field.name) for field in fields(instance)}


def is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def integer(value: Any, name: str, least: int, most: int) -> int:
    require(type(value) is int and least <= value <= most, f"{name} is out of range")
    return int(value)


def array(value: Any, name: str, dtype: Any, *shape: int | None) -> NDArray[Any]:
    """The value as the kernel takes arrays, if it has this type and shape. None is any length."""
    value = value.decode() if isinstance(value, Deferred) else value
    require(
        isinstance(value, np.ndarray)
        and np.can_cast(value.dtype, dtype, "equiv")
        and value.ndim == len(shape)
        and all(wanted in (None, size) for wanted, size in zip(shape, value.shape, strict=True)),
        f"{name} has the wrong type or shape",
    )
    return np.require(np.asarray(value), dtype, ["C", "A"])


def within(values: NDArray[Any], name: str, least: float, most: float) -> NDArray[Any]:
    """NaN is within no range."""
    inside = values.size == 0 or (least <= values.min().item() and values.max().item() <= most)
    require(inside, f"{name} is out of range")
    return values
