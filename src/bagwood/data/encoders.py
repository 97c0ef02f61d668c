"""How one of a model's columns turns new values into the matrix's numbers.

An encoder takes a whole column, or one cell of a record. Both ways give the same number.
"""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import compress, count, repeat
from math import nan
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .columns import Column, Kind, Level, Levels, is_missing, microseconds, plain, read_array
from .spelling import Speller, rough_keys
from .text import decoded, is_gap, read_date, read_floats, read_number, read_time_of_day

UNSEEN = -1  # the number of a level that the training data lacked

_NUMPY_TIMES = (np.datetime64, np.timedelta64)
_ISO = " As text, a date must be in ISO form, such as '2024-03-31 14:30'."
_PLAIN = (int, float, bool)
_PLURALS = {"number": "numbers", "category": "text", "date": "dates", "duration": "durations"}
_PLURALS["text"] = "free text"


class Encoder:
    """Raises ValueError, which names the column, for values of another kind."""

    kind: Kind
    label: str
    origin = 0  # which is subtracted from integers that a float would round

    def cell(self, value: Any) -> float:
        raise NotImplementedError

    def column(self, column: Column) -> NDArray[Any] | float:
        if isinstance(column, Levels):  # text that spells values, perhaps
            return column.spread(map(self.cell, column.distinct))
        if column.kind == self.kind:
            return column.as_floats(self.origin)
        if column.is_empty():
            return nan
        raise self._error(_PLURALS[column.kind])

    def _gap(self, value: Any) -> float:
        """For a cell that is no value of this kind."""
        if isinstance(value, str):
            if is_gap(value):
                return nan
            raise self._error(f"text (such as {value!r})", _ISO if self.kind == "date" else "")
        if not hasattr(value, "__len__") and is_missing(value):
            return nan
        raise self._error(f"values such as {value!r}")

    def _error(self, found: str, advice: str = "") -> ValueError:
        return ValueError(
            f"Column {self.label} holds {found}, but the model was fitted on "
            f"{_PLURALS[self.kind]} there.{advice}"
        )


class NumberEncoder(Encoder):
    kind = "number"

    def __init__(self, label: str, origin: int) -> None:
        self.label, self.origin = label, origin

    def cell(self, value: Any) -> float:
        if type(value) is float:
            return value - self.origin
        if type(value) is int or type(value) is bool:
            number: Any = value
        elif value is None:
            return nan
        elif isinstance(value := decoded(value), str):
            if (number := read_number(value)) is None:
                return self._gap(value)
        elif isinstance(value, Real | Decimal | np.bool_) and not isinstance(value, np.timedelta64):
            number = int(value) if isinstance(value, Integral) else float(value)
        else:
            return self._gap(value)
        try:
            return float(number - self.origin)
        except OverflowError:
            raise ValueError(f"Column {self.label} holds a number too large for a float.") from None

    def column(self, column: Column) -> NDArray[Any] | float:
        numbers = read_floats(column) if isinstance(column, Levels) and not self.origin else None
        return super().column(column) if numbers is None else numbers


class TimeEncoder(Encoder):
    """Dates or durations. `needs_zone` is that of the column's calendar."""

    def __init__(self, label: str, kind: Kind, needs_zone: bool | None) -> None:
        self.label, self.kind, self.needs_zone = label, kind, needs_zone
        self._types: Any = dt.date if kind == "date" else (dt.timedelta, dt.time)
        self._parse = read_date if kind == "date" else read_time_of_day

    def cell(self, value: Any) -> float:
        if isinstance(value := decoded(value), str):
            if (parsed := self._parse(value)) is None:
                return self._gap(value)
            value = parsed
        elif isinstance(value, _NUMPY_TIMES):
            if not isinstance(item := value.item(), self._types):  # Python lacks its unit
                return float(np.ravel(self.column(read_array(np.array([value]))))[0])
            value = item
        elif hasattr(value, "start_time"):  # a pandas Period
            value = value.start_time
        if not isinstance(value, self._types) or value != value:
            return self._gap(value)
        if self.needs_zone == (getattr(value, "tzinfo", None) is None):
            raise self._zone_error()
        return microseconds(value)

    def column(self, column: Column) -> NDArray[Any] | float:
        if not isinstance(column, Levels) and column.kind == "date":
            all_zoned = column.zone is not None
            unsuited = not all_zoned if self.needs_zone else all_zoned or column.mixed
            if self.needs_zone is not None and unsuited and not column.is_empty():
                raise self._zone_error()
        return super().column(column)

    def _zone_error(self) -> ValueError:
        if self.needs_zone:
            return ValueError(
                f"Column {self.label} holds dates with no time zone, but the model takes calendar "
                "parts in the zone that it was fitted on. Give the zone, or an offset such as "
                "+01:00."
            )
        return ValueError(
            f"Column {self.label} holds dates with a time zone, but the model takes calendar parts "
            "of dates that had none. Convert them to the clock of the training data and drop the "
            "zone, or fit on dates with a zone."
        )


class LevelEncoder(Encoder):
    """If it `respells`, text that is no level is the one that it differs from only in spelling."""

    kind = "category"

    def __init__(self, label: str, levels: tuple[Level, ...], respells: bool) -> None:
        self.label, self.levels, self._respells = label, levels, respells
        self._numbers = dict(zip(levels, range(len(levels)), strict=True))
        # Whether there are levels of text (True), and others (False). Text is sorted last.
        self._texts = {isinstance(level, str) for level in levels[:1] + levels[-1:]}

    def cell(self, value: Any) -> float:
        if type(value) is str and True in self._texts:
            number = self._numbers.get(value)
            return self._respell(value) if number is None else number
        if type(value) in _PLAIN and (number := self._numbers.get(value)) is not None:
            return number
        if value is None:
            return nan
        if not isinstance(value, str) and hasattr(value, "__len__") and type(value) is not bytes:
            raise self._other_kind(value)
        if is_missing(value):
            return nan
        if False in self._texts and isinstance(value, Decimal | dt.date | dt.timedelta | dt.time):
            value = read_array(np.array([value])).as_levels().distinct[0]  # as a column is read
        return self._look_up([value])[0]

    def column(self, column: Column) -> NDArray[Any]:
        found = column.as_levels()
        return found.spread(self._look_up(found.distinct))

    def unseen(self, column: Column) -> list[Level]:
        """The column's values that are none of the levels."""
        values = column.as_levels().distinct
        return [plain(x) for x, k in zip(values, self._look_up(values), strict=True) if k == UNSEEN]

    def _look_up(self, values: list[Any]) -> list[int]:
        if True in self._texts and set(map(type, values)) == {str}:
            levels = values
        else:
            levels = self._as_levels(values)
        numbers = list(map(self._numbers.get, levels, repeat(UNSEEN)))
        if self._respells and UNSEEN in numbers:
            unseen = [number == UNSEEN for number in numbers]
            keys = rough_keys(list(map(str, compress(levels, unseen))))
            for k in compress(compress(count(), unseen), map(self._rough_keys.__contains__, keys)):
                numbers[k] = self._respell(levels[k])
        return numbers

    @cached_property
    def _rough_keys(self) -> set[str]:
        return set(rough_keys(list(map(str, self.levels))))

    @cached_property
    def _respell(self) -> Callable[[Level], int]:
        """For a value that is no level. A service may meet the same few again and again."""
        speller = Speller(x for x in self.levels if self._respells and isinstance(x, str))
        numbers = self._numbers

        def respell(value: Level) -> int:
            level = speller.level_of(value) if isinstance(value, str) else None
            return UNSEEN if level is None else numbers[level]

        return lru_cache(256)(respell) if self._respells else lambda value: UNSEEN

    def _as_levels(self, values: list[Any]) -> list[Level]:
        levels = list(map(plain, values))
        if self._texts == {False}:  # digits are taken for the numbers that the levels are
            numbers = (read_number(x) if isinstance(x, str) else None for x in levels)
            levels = [x if n is None else n for x, n in zip(levels, numbers, strict=True)]
        elif 0 < len(self.levels) <= 2 and set(self.levels) <= {"False", "True"}:
            # Dask turns booleans that are held as objects into this text, before a fit sees them.
            levels = [str(bool(x)) if x in (0, 1) else x for x in levels]
        if self._texts and levels and not any(isinstance(x, str) in self._texts for x in levels):
            raise self._other_kind(levels[0])  # since no level could match
        return levels

    def _other_kind(self, value: Any) -> ValueError:
        known = f"categories such as {self.levels[0]!r}" if self.levels else "no such values"
        return ValueError(
            f"Column {self.label} holds values such as {value!r}, but the model was fitted on "
            f"{known}."
        )
