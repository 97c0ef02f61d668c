"""What a model keeps beside its trees: a few plain arrays, gathered in batches of bounded size."""

from collections.abc import Iterator
from typing import Any

import numpy as np

BATCH = 2**23  # (tree, row) pairs whose leaves are held at once


def batches(members: range, n_rows: int) -> Iterator[range]:
    size = max(BATCH // n_rows, 1)
    return (members[first : first + size] for first in range(0, len(members), size))


def require(condition: Any, rule: str) -> None:
    if not condition:
        raise ValueError(f"The model's arrays break the rule that {rule}.")


class Arrays:
    """A dataclass of one-dimensional arrays, whose `check(trees)` vouches for loaded ones."""

    def check_forms(self, **forms: tuple[str, int | None]) -> None:
        """Each field's dtype, and its length unless that is None."""
        for name, (dtype, size) in forms.items():
            array = getattr(self, name)
            fits = isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == 1
            require(fits and size in (None, len(array)), f"{name} has its own type and length")
