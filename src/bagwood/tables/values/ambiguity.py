"""Choices between two readings that single cells leave open: 1.234, or 01/02/2024."""

from collections.abc import Callable
from typing import Any

import polars as pl

from ..cells import Cells

Evidence = Callable[[pl.Series], tuple[Any, pl.Series | None]]
"""Gives the reading that a column's cells show, or else None and the cells that are ambiguous."""


class Convention:
    """A flag decides; or else the column's own cells; or else the other columns.

    Cells of other columns that match the pattern `not_evidence` have no say.
    """

    def __init__(self, evidence: Evidence, given: Any, message: str, not_evidence: str) -> None:
        self._evidence, self._given, self._message = evidence, given, message
        self._not_evidence = not_evidence
        self.chosen: dict[str, Any] = {}
        self._choices: set[Any] = set()

    def choose(self, text: pl.Series, cells: Cells, fallback: Callable[[], Any]) -> Any:
        """The reading for a column, or None if no cell depends on it."""
        if self._given is not None:
            return self._given
        if text.name not in self.chosen:
            choice, ambiguous = self._evidence(text)
            if choice is None:
                if ambiguous is None or not ambiguous.any():
                    return None
                choice = _only(self._choices or self._shown_by_any_column(cells), fallback())
                if choice is None:
                    raise ValueError(f"{cells.describe(text.name, ambiguous)} {self._message}")
            self.chosen[text.name] = choice
            self._choices.add(choice)
        return self.chosen[text.name]

    @property
    def usual(self) -> Any:
        """The reading that the whole file follows, if there is one."""
        return _only(self._choices, self._given)

    def _shown_by_any_column(self, cells: Cells) -> set[Any]:
        columns = (column for column in cells.frame if column.dtype == pl.String)
        usable = (column.filter(~column.str.contains(self._not_evidence)) for column in columns)
        return {self._evidence(column)[0] for column in usable} - {None}


def _only(choices: set[Any], otherwise: Any) -> Any:
    return next(iter(choices)) if len(choices) == 1 else otherwise
