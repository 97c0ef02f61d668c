"""One column of any table or array, read as numbers or as levels."""

import datetime as dt
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import compress
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .arrays import Floats, Indices

Kind = Literal["number", "category", "date", "duration", "text"]
Level = str | int | float | bool

EXACT = 2**52  # integers up to this size have an exact float64, and so have their midpoints
SECOND = 10**6  # Dates and durations count microseconds.

_EPOCH = dt.datetime(1970, 1, 1)
_EPOCH_UTC = _EPOCH.replace(tzinfo=dt.UTC)
_MICROSECOND = dt.timedelta(microseconds=1)


@dataclass(frozen=True)
class Numbers:
    """A column of ordered values. Dates and durations are in microseconds, dates since 1970 UTC."""

    kind: Kind
    values: NDArray[Any]  # integers stay integers, so that none loses a digit
    missing: NDArray[np.bool_] | None = None  # besides NaN
    zone: dt.tzinfo | str | None = None  # of dates, if they all have one; UTC for several
    mixed: Sequence[dt.date] = ()  # the distinct dates, if their zones differ

    def origin(self) -> int:
        """What to subtract so that float64 can tell neighbouring integers apart."""
        if self.values.dtype.kind not in "iu" or self.values.itemsize < 8:
            return 0
        present = self.values if self.missing is None else self.values[~self.missing]
        low, high = (int(present.min()), int(present.max())) if len(present) else (0, 0)
        return (
            int(np.partition(present, len(present) // 2)[len(present) // 2])
            if max(-low, high) > EXACT
            else 0
        )

    def as_floats(self, origin: int) -> NDArray[Any]:
        values = self.values
        if origin and values.dtype.kind in "iu" and values.itemsize == 8:  # by halves: no overflow
            upper = (values >> 32).astype(float) - (origin >> 32)
            values = upper * 2.0**32 + ((values & 0xFFFFFFFF).astype(float) - (origin & 0xFFFFFFFF))
        elif origin:
            values = values.astype(float) - float(origin)
        return values if self.missing is None else np.where(self.missing, np.nan, values)

    def is_empty(self) -> bool:
        return bool(np.isnan(self.as_floats(0)).all())

    def as_levels(self) -> "Levels":
        present = self.values == self.values
        if self.missing is not None:
            present &= ~self.missing
        codes = np.full(len(present), -1)
        distinct, codes[present] = np.unique(self.values[present], return_inverse=True)
        return Levels(distinct.tolist(), codes)


@dataclass(frozen=True)
class Levels:
    """A column as its distinct values and, for each row, an index into them or -1 if missing."""

    distinct: list[Any]
    codes: NDArray[Any]
    kind: Kind = "category"
    declared: bool = False  # by a categorical type

    def is_empty(self) -> bool:
        return not self.distinct

    def as_levels(self) -> "Levels":
        return self

    def spread(self, by_level: Any) -> NDArray[np.float64]:
        """Give each row its level's number, or NaN."""
        return np.array([*by_level, np.nan], float).take(self.codes)


Column = Numbers | Levels


def is_missing(value: Any) -> bool:
    """None, NaN, NaT, or pandas' NA, which is neither equal nor unequal to itself."""
    return value is None or not isinstance(same := value == value, bool | np.bool_) or not same


def factorize(values: NDArray[Any]) -> Levels:
    """Raises TypeError for values that cannot be hashed."""
    codes = np.empty(len(values), np.int64)
    return _without_gaps(_core.number_objects(values.tolist(), codes), codes)


def _without_gaps(found: list[Any], codes: NDArray[Any]) -> Levels:
    present = [type(value) is str or not is_missing(value) for value in found]
    if all(present):
        return Levels(found, codes)
    renumbered = np.where(present, np.cumsum(present) - 1, -1)
    return Levels(list(compress(found, present)), np.append(renumbered, -1).take(codes))


def read_text(column: Any, *, declared: bool = False) -> Levels:
    """A column of strings from pyarrow or Polars, which is read where it lies."""
    codes = np.empty(len(column), np.int64)
    distinct = _core.number_texts(column.__arrow_c_stream__(), codes)
    return Levels(distinct, codes, declared=declared)


def renumber(codes: NDArray[Any]) -> tuple[Indices, Indices]:
    """The codes that occur, and each row's place among them. A gap is -1, and stays so."""
    codes = codes.astype(np.intp, copy=False)
    if (size := int(codes.max()) + 2) > 8 * len(codes):
        used, places = np.unique(codes, return_inverse=True)
        return used[used >= 0], places - (used[0] < 0)
    occurs = np.zeros(size, bool)
    occurs[codes] = True
    used = np.flatnonzero(occurs[:-1])
    if len(used) == size - 1:
        return used, codes
    places = np.full(size, -1)
    places[used] = np.arange(len(used))
    return used, places.take(codes)


def read_codes(
    codes: NDArray[Any], values_at: Callable[[NDArray[np.intp]], list[Any]], *, declared: bool
) -> Levels:
    """A column that its library has numbered, with -1 for a gap. `values_at` reads some rows.

    The library may know far more levels than these rows hold, so its list is never read.
    """
    used, codes = renumber(codes)
    row_of = np.empty(len(used) + 1, np.intp)
    row_of[codes] = np.arange(len(codes))
    return replace(_without_gaps(values_at(row_of[:-1]), codes), declared=declared)


def plain(value: Any) -> Level:
    """A level as a model file can hold it."""
    if type(value) is str:
        return value
    value = value.item() if isinstance(value, np.generic) else value
    return value if type(value) in (str, int, float, bool) else str(value)


def as_objects(values: Iterable[Any]) -> NDArray[Any]:
    """One entry for each value, even if that is a tuple or a list."""
    return np.fromiter(values, object)


def read_array(values: NDArray[Any], zone: dt.tzinfo | str | None = None) -> Column:
    """Dates are in UTC, whatever their `zone`."""
    kind = values.dtype.kind
    if kind in "biuf":
        return Numbers("number", values)
    if kind in "Mm":
        ticks = values.astype(f"{kind}8[us]", copy=False)
        counts = ticks.view(np.int64).astype(float)
        is_rounded = False
        if np.datetime_data(values.dtype)[0] == "ns":
            nanoseconds = (values - ticks).view(np.int64)
            counts += nanoseconds / 1000
            is_rounded = nanoseconds.max(initial=0) > 0
        counts[np.isnat(values)] = np.nan
        if kind == "M" and (is_rounded or (np.abs(counts) > EXACT).any()):
            counts = _within_second(counts, ticks.view(np.int64))
        return Numbers("date" if kind == "M" else "duration", counts, zone=zone)
    if kind == "c":
        raise ValueError("Complex data not supported")
    return interpret(factorize(values))


def interpret(levels: Levels) -> Column:
    """Python objects that are all numbers, all dates or all durations are ordered values."""

    def all_are(*types: Any) -> bool:
        return all(isinstance(value, types) for value in levels.distinct)

    if levels.is_empty():  # a category without levels, which later takes values of any kind
        return levels
    if all_are(np.datetime64) or all_are(np.timedelta64):
        times = np.array(levels.distinct)
        return read_array(np.append(times, np.array("NaT", times.dtype))[levels.codes])
    if all_are(int, np.integer):
        for dtype in (np.int64, np.uint64):
            with suppress(OverflowError):
                whole = np.array([*map(int, levels.distinct), 0], dtype)
                return Numbers("number", whole[levels.codes], levels.codes < 0)
    if all_are(Real, Decimal, np.bool_):
        return Numbers("number", levels.spread(levels.distinct))
    if all_are(dt.date):
        return _read_dates(levels)
    if all_are(dt.timedelta, dt.time):
        return Numbers("duration", levels.spread([microseconds(x) for x in levels.distinct]))
    return levels


def _read_dates(levels: Levels) -> Numbers:
    values = levels.spread(map(microseconds, levels.distinct))
    zones = [getattr(value, "tzinfo", None) for value in levels.distinct]
    if len(set(map(str, zones))) == 1:
        return Numbers("date", values, zone=zones[0])
    return Numbers("date", values, zone=None if None in zones else dt.UTC, mixed=levels.distinct)


def microseconds(value: Any) -> float:
    """Of a date, a time of day or a duration."""
    if isinstance(value, dt.timedelta):
        return value / _MICROSECOND
    stamp: Any = None
    if isinstance(value, dt.time):
        value = dt.datetime.combine(_EPOCH, value)
    elif not isinstance(value, dt.datetime):
        value = dt.datetime.combine(value, dt.time())
    elif type(value) is not dt.datetime and hasattr(value, "to_pydatetime"):
        stamp, value = value, value.to_pydatetime(warn=False)  # The arithmetic of pandas is slow.
    whole: int = (value - (_EPOCH if value.tzinfo is None else _EPOCH_UTC)) // _MICROSECOND
    count = float(whole) if stamp is None else whole + float(stamp.nanosecond) / 1000
    return count if count <= whole else float(_within_second(count, whole))


def _within_second(counts: Any, whole: Any) -> Any:
    """Keep rounding from carrying a moment into the next second, which may be on the next day."""
    return np.minimum(counts, np.nextafter((whole // SECOND + 1) * float(SECOND), -np.inf))


def read_decimals(near: Floats, scale: int, parsed: Callable[[], Floats]) -> Numbers:
    """Decimals as `float` rounds them. A library's own cast, `near`, can be a step off.

    One division of exact numbers is rounded correctly. Longer decimals are `parsed` from text.
    """
    if 0 <= scale <= 22 and not (np.abs(digits := near * 10.0**scale) > 1e14).any():
        return Numbers("number", digits.round() / float(10**scale))
    return Numbers("number", parsed())


def sort_levels(values: Iterable[Any]) -> tuple[Level, ...]:
    """Numbers, then text: an order that depends on neither the rows' order nor their library."""
    levels: set[Any] = set(map(plain, values))
    text = {level for level in levels if type(level) is str}
    return (*sorted(levels - text), *sorted(text))
