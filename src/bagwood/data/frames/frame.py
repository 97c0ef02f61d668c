"""What is asked of a frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..columns import Column

NumberType = np.dtype[Any] | None
Stored = tuple[NDArray[Any], NDArray[Any]]  # a sparse column's rows, and its values in them

_INTEGERS = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
NUMBER_TYPES = {name: np.dtype(name) for name in ("bool", "float32", "float64", *_INTEGERS)}


class Frame:
    """Only `column` is needed. The other methods are quicker ways to the same values."""

    labels: list[Any]
    n_rows: int
    columns: list[Any]  # as the library holds them

    def column(self, position: int, *, category: bool = False) -> Column:
        """`category` says that text is likely. Raises TypeError for values such as lists."""
        raise NotImplementedError

    def number_types(self, positions: Sequence[int]) -> list[NumberType]:
        """For each column, the type of its plain numbers or booleans, or None if it has others."""
        return [None] * len(positions)

    def numbers(self, positions: Sequence[int]) -> NDArray[Any]:
        """Columns of one number type as one array, with NaN for a gap."""
        raise NotImplementedError

    def cells(self, positions: Sequence[int], *, category: bool) -> list[list[Any]]:
        """Short columns as Python objects, or left empty. `category` says that some may be one."""
        return [[] for _ in positions]

    def stored(self, positions: Sequence[int]) -> list[Stored | None]:
        """For each column that is sparse, with zeros in the rows that it does not store."""
        return [None] * len(positions)
