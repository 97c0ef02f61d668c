"""The matrix's features, as opposed to the user's columns.

Feature j is column j, and the expanders' parts come after the last column. Trees, the kernel and
`max_features` count features. All that a user reads or passes is by column.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Indices
from .calendar import Calendar
from .expander import Expander
from .words import Words

EXPANDERS: tuple[type[Expander], ...] = (Calendar, Words)


@dataclass(frozen=True)
class Features:
    n_columns: int
    expanders: tuple[Expander, ...]

    def __len__(self) -> int:
        return self.n_columns + len(self.parts)

    @cached_property
    def parts(self) -> dict[int, tuple[int, str]]:
        """For each feature that is a part, its column and the part's name."""
        pairs = ((x.column, part) for x in self.expanders for part in x.parts)
        return dict(enumerate(pairs, self.n_columns))

    @cached_property
    def expander_of(self) -> dict[int, Expander]:
        """By column."""
        return {expander.column: expander for expander in self.expanders}

    @cached_property
    def columns(self) -> Indices:
        """The column that each feature comes from."""
        sources = np.array([column for column, _ in self.parts.values()], np.intp)
        return np.concatenate([np.arange(self.n_columns), sources])

    def of(self, columns: Iterable[Any]) -> NDArray[np.uint32]:
        """The features of these columns, in the order that a schema of just these has them."""
        columns = list(columns)
        parts = [k for j in columns for k, (column, _) in self.parts.items() if column == j]
        return np.array(columns + parts, np.uint32)

    def places_of(self, other: "Features", columns: Indices) -> Indices:
        """Where another schema's features are among these, given where its columns are."""
        place = {pair: k for k, pair in self.parts.items()}
        parts = [place[columns[j], part] for j, part in other.parts.values()]
        return np.array([*columns, *parts], np.intp)

    def names(self, column_names: Sequence[str]) -> list[str]:
        return [*column_names, *(f"{part} of {column_names[j]}" for j, part in self.parts.values())]

    def sum_by_column(self, values: NDArray[Any]) -> NDArray[Any]:
        """Amounts by feature along the first axis, with each part's added to its column's."""
        if not self.parts:
            return values
        sums = values[: self.n_columns].copy()
        for k, (j, _) in self.parts.items():
            sums[j] += values[k]
        return sums
