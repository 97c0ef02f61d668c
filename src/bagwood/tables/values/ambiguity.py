"""Choices between two readings that single cells leave open: 1.234, or 01/02/2024."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import polars as pl

from ..cells import Cells

Choice = TypeVar("Choice")


@dataclass
class Ambiguity(Generic[Choice]):
    """The user decides; or else the column's own cells; or else the other columns."""

    # The choice that some cells show, or else None and the cells that are ambiguous.
    evidence: Callable[[pl.Series], tuple[Choice | None, pl.Series | None]]
    given: Choice | None
    message: str
    not_evidence: str  # Cells of other columns that match this pattern have no say.
    chosen: dict[str, Choice] = field(default_factory=dict)  # by column

    def choose(
        self, text: pl.Series, cells: Cells, fallback: Callable[[], Choice | None]
    ) -> Choice | None:
        """The choice for a column, or None if no cell depends on it."""
        if self.given is not None or text.name in self.chosen:
            return self.chosen.get(text.name, self.given)
        choice, ambiguous = self.evidence(text)
        if choice is None:
            if ambiguous is None or not ambiguous.any():
                return None
            shown = set(self.chosen.values()) or self._shown_by_any_column(cells)
            choice = shown.pop() if len(shown) == 1 else fallback()
            if choice is None:
                raise ValueError(f"{cells.describe(text.name, ambiguous)} {self.message}")
        self.chosen[text.name] = choice
        return choice

    @property
    def usual(self) -> Choice | None:
        """The choice that the whole file follows, if there is one."""
        choices = set(self.chosen.values())
        return choices.pop() if len(choices) == 1 else self.given

    def _shown_by_any_column(self, cells: Cells) -> set[Choice]:
        columns = (column for column in cells.frame if column.dtype == pl.String)
        usable = (column.filter(~column.str.contains(self.not_evidence)) for column in columns)
        return {choice for choice, _ in map(self.evidence, usable) if choice is not None}
