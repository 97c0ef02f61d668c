"""From the matrix's numbers back to values of a column's own type."""

import datetime as dt
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from .. import limits
from .arrays import Floats, Indices
from .columns import Column, Levels, microseconds
from .text import decoded, is_gap, read_number
from .writing import are_padded, pick_example, write_as

_EPOCH = dt.datetime(1970, 1, 1)
_END = microseconds(dt.datetime.max)  # which a float cannot hold exactly
_FEW_VALUES, _ROWS_A_VALUE = 20, 10
_ROWS_A_CODE, _CODE_DIGITS = 3, 4
_TIME_STEPS = (86_400e6, 3600e6, 60e6, 1e6, 1e3, 1.0)  # from a day to a microsecond

FORMS: dict[str, Callable[[Any], Any]] = {
    "plain": lambda x: x,  # floats, and levels
    "boolean": bool,
    "integer": int,
    "decimal": lambda x: Decimal(f"{x:.15g}"),
    "duration": lambda x: dt.timedelta(microseconds=x),
    "moment": lambda x: dt.datetime.max if x == _END else _EPOCH + dt.timedelta(microseconds=x),
    "zoned": lambda x: FORMS["moment"](x).replace(tzinfo=dt.UTC),
    "day": lambda x: FORMS["moment"](x).date(),
    "time": lambda x: FORMS["moment"](x).time(),
}


def nearest_places(values: Sequence[Any], numbers: Floats) -> Indices:
    """Where among the ascending values the nearest to each number is."""
    return np.searchsorted(np.add(values[:-1], values[1:]) / 2, numbers)


class Form(NamedTuple):
    """One of the `FORMS`, and the numbers that a column can hold."""

    name: str
    step: float = 0.0  # to which they are rounded, or 0
    values: tuple[float, ...] = ()  # all of them, ascending, if they are few
    text: str = ""  # a cell to spell values like, if the column was text
    codes: tuple[str, ...] = ()  # all its texts, if its numbers are taken for levels

    @classmethod
    def learn(cls, column: Column, example: Any) -> "Form":
        """`example` is one of the column's cells, as a Python object."""
        if isinstance(column, Levels):
            return cls("plain")
        if column.kind == "number" and not isinstance(example, Decimal):
            if isinstance(example, bool | np.bool_):
                return cls("boolean", 1.0)
            return cls("integer", 1.0) if column.values.dtype.kind in "iu" else cls("plain")
        values = column.as_floats(0)
        values = values[~np.isnan(values)]
        if column.kind == "number":
            places = next((k for k in range(15) if (values.round(k) == values).all()), 15)
            return cls("decimal", 10.0**-places)
        step = next((step for step in _TIME_STEPS if not (values % step).any()), 1.0)
        if column.kind == "duration":
            return cls("time" if isinstance(example, dt.time) else "duration", step)
        if column.zone is not None:
            return cls("zoned", step)
        return cls("day" if type(example) is dt.date else "moment", step)

    def narrowed(self, numbers: Floats) -> "Form":
        """To what a column's known numbers allow: a type such as float says too little."""
        values = np.unique(numbers)
        few = len(values) <= max(2, min(_FEW_VALUES, len(numbers) // _ROWS_A_VALUE))
        step = self.step or float((values == values.round()).all())
        return self._replace(step=step, values=tuple(values.tolist()) if few else ())

    def of_text(self, cells: list[Any], numbers: Floats, is_number: bool, origin: int) -> "Form":
        """For a column whose distinct `cells` spell these known numbers, or dates.

        Numbers in text may be codes, so one that repeats or pads them gets no others. A mean of
        codes means nothing, so they are levels if few, padded, or long and of one length.
        """
        texts = [x for x in map(decoded, cells) if isinstance(x, str) and not is_gap(x)]
        form = self._replace(text=pick_example(texts, is_number))
        if not (is_number and texts):
            return form
        values, padded = tuple(np.unique(numbers).tolist()), are_padded(texts)
        repeats = len(numbers) >= _ROWS_A_CODE * len(values)
        is_long = len(set(map(len, texts))) == 1 and len(texts[0]) >= _CODE_DIGITS
        are_codes = self.values or (
            repeats and (padded or (is_long and "".join(texts).isdecimal()))
        )
        if are_codes and len(values) <= limits.CLASSES and not origin:
            return form._replace(values=(), codes=tuple(sorted(texts)))
        return form._replace(values=values) if are_codes or padded or repeats else form

    def write(self, values: list[Any]) -> list[str]:
        """As the column's text has them."""
        known = {read_number(text): text for text in self.codes}
        return [known.get(value) or write_as(self.text, value) for value in values]

    def nearest(self, numbers: Floats) -> Floats:
        """The nearest numbers that the column can hold."""
        if self.values:
            return np.array(self.values)[nearest_places(self.values, numbers)]
        return np.round(numbers / self.step) * self.step + 0.0 if self.step else numbers  # no -0.0

    def of_numbers(self, numbers: Floats, origin: int) -> list[Any]:
        values = list(map(FORMS[self.name], self.nearest(numbers).tolist()))
        return [value + origin for value in values] if origin else values

    def of_levels(self, levels: list[Any]) -> list[Any]:
        """A column of dates, say, that was asked to be a category has numbers for levels."""
        return list(map(FORMS[self.name], levels))
