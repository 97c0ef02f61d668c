"""What is read back is trusted only as far as it has been checked."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORMAT = 1  # of model files and of pickles; docs/file-format.md describes it


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def integer(value: Any, name: str, least: int, most: int) -> int:
    require(type(value) is int and least <= value <= most, f"{name} is out of range")
    return int(value)


def array(value: Any, name: str, dtype: Any, *shape: int | None) -> NDArray[Any]:
    """The value as the kernel takes arrays, if it has this type and shape. None is any length."""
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


def refuse_newer(version: int, subject: str) -> None:
    if version > FORMAT:
        raise ValueError(
            f"{subject} has format {version}, which is newer than this bagwood reads "
            f"(up to {FORMAT}). Upgrade bagwood."
        )


@contextmanager
def reporting_damage(subject: str) -> Iterator[None]:
    """A part that is missing, or of the wrong type, is damage like any other."""
    try:
        yield
    except KeyError as error:
        raise ValueError(f"{subject} is damaged: {error} is missing or unknown.") from error
    except (
        ValueError,
        TypeError,
        IndexError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise ValueError(f"{subject} is damaged: {str(error).rstrip('.')}.") from error
