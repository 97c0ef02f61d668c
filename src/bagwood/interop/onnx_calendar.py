"""A date's calendar parts, computed in the ONNX graph by the formula that `predict` uses."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.calendar import PARTS, Calendar, split_date

if TYPE_CHECKING:
    from .onnx_graph import Graph


@dataclass(frozen=True)
class _Whole:
    """An int64 value of the graph, with Python's arithmetic."""

    graph: "Graph"
    name: str

    def _apply(self, operator: str, other: Any) -> "_Whole":
        operand = other.name if isinstance(other, _Whole) else np.int64(other)
        return _Whole(self.graph, self.graph.apply(operator, self.name, operand))

    def __add__(self, other: Any) -> "_Whole":
        return self._apply("Add", other)

    def __sub__(self, other: Any) -> "_Whole":
        return self._apply("Sub", other)

    def __mul__(self, other: Any) -> "_Whole":
        return self._apply("Mul", other)

    def __mod__(self, other: int) -> "_Whole":
        return self._apply("Mod", other)

    def __floordiv__(self, other: int) -> "_Whole":
        return (self - self % other)._apply("Div", other)  # Div alone rounds towards zero


def calendar_parts(graph: "Graph", date: str, calendar: Calendar) -> list[str]:
    """A float64 column for each part, from a column of microseconds since 1970 UTC."""
    if not calendar.parts:
        return []
    missing = graph.apply("IsNaN", date)
    moment = graph.apply("Floor", graph.apply("Where", missing, 0.0, date))
    utc = _Whole(graph, graph.cast(moment, np.int64))
    values = dict(zip(PARTS, split_date(utc + _offset(utc, calendar)), strict=True))
    parts = (graph.cast(values[part].name, float) for part in calendar.parts)
    return [graph.apply("Where", missing, np.nan, part) for part in parts]


def _offset(utc: _Whole, calendar: Calendar) -> _Whole | int:
    """The zone's offset at each moment, by a binary search of its changes."""
    if not calendar.changes:
        return calendar.offsets[0]
    graph, steps = utc.graph, len(calendar.changes).bit_length()
    changes = np.full(2**steps, np.iinfo(np.int64).max)
    changes[1 : 1 + len(calendar.changes)] = calendar.changes
    table, passed = graph.apply("Identity", changes), utc * 0
    for size in 2 ** np.arange(steps)[::-1]:
        change = graph.apply("Gather", table, (passed + size).name)
        later = graph.cast(graph.apply("GreaterOrEqual", utc.name, change), np.int64)
        passed += _Whole(graph, later) * size
    return _Whole(graph, graph.apply("Gather", np.array(calendar.offsets, np.int64), passed.name))
