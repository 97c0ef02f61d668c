"""One column of any table or array, read as numbers or as levels."""

import datetime as dt
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

Kind = Literal["number", "category", "date", "duration"]
Level = str | int | float | bool

_MANY_ROWS = 4000  # below this, Python numbers the levels sooner than a frame's query starts
_MANY_LEVELS, _FEW_STRAYS = 25, 3
_DATE = re.compile(r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4})([ T]\d\d?:\d\d.*)?")
_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)


@dataclass(frozen=True)
class Numbers:
    """A column of ordered values. Dates and durations are in microseconds, dates since 1970 UTC."""

    kind: Kind
    values: NDArray[Any]  # integers stay integers, so that none loses a digit
    missing: NDArray[np.bool_] | None = None  # besides NaN

    def origin(self) -> int:
        """What to subtract so that float64 can tell neighbouring integers apart."""
        if self.values.dtype.kind not in "iu" or self.values.itemsize < 8:
            return 0
        present = self.values if self.missing is None else self.values[~self.missing]
        low, high = (int(present.min()), int(present.max())) if len(present) else (0, 0)
        return (
            int(np.partition(present, len(present) // 2)[len(present) // 2])
            if max(-low, high) > 2**52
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
        return np.append(np.asarray(by_level, dtype=float), np.nan)[self.codes]

    def mistyped(self) -> tuple[str, Any] | None:
        """If these look like "numbers" or "dates" kept as text: which, and a value that shows it.

        Whole numbers with nothing else among them may well be codes.
        """
        if self.declared or len(self.distinct) < _MANY_LEVELS:
            return None
        dates = [value for value in self.distinct[:_MANY_LEVELS] if _DATE.fullmatch(str(value))]
        if len(dates) >= _MANY_LEVELS - _FEW_STRAYS:
            return "dates", dates[0]
        strays, fraction = [], None
        for value in self.distinct:
            try:
                fraction = value if float(value) % 1 > 0 else fraction
            except (TypeError, ValueError, OverflowError):
                strays.append(value)
            if len(strays) > _FEW_STRAYS:
                return None
        example = strays[0] if strays else fraction
        if example is None or len(self.distinct) - len(strays) < _MANY_LEVELS:
            return None
        return "numbers", example


Column = Numbers | Levels


def is_missing(value: Any) -> bool:
    """None, NaN, NaT, or pandas' NA, which is neither equal nor unequal to itself."""
    return value is None or not isinstance(same := value == value, bool | np.bool_) or not same


def factorize(values: NDArray[Any]) -> Levels:
    """Raises TypeError for values that cannot be hashed."""
    items = values.tolist()
    distinct = [value for value in dict.fromkeys(items) if not is_missing(value)]
    code_of = {value: code for code, value in enumerate(distinct)}
    return Levels(distinct, np.array([code_of.get(item, -1) for item in items], dtype=np.intp))


def plain(value: Any) -> Level:
    """A level as a model file can hold it."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if type(value) in (str, int, float, bool) else str(value)


def as_objects(values: Iterable[Any]) -> NDArray[Any]:
    """One entry for each value, even if that is a tuple or a list."""
    return np.fromiter(values, object)


def read_pandas(series: Any) -> Column:
    """The usual types are read directly, which is several times quicker for a few rows."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return read_array(series.to_numpy())
    if dtype.name.startswith("period"):
        return read_array(series.dt.start_time.to_numpy())
    if dtype.name in ("str", "string", "category"):
        codes, distinct = series.array.factorize()
        return Levels(distinct.tolist(), codes, declared=dtype.name == "category")
    return read_series(nw.from_native(series, series_only=True))


def read_series(series: nw.Series[Any]) -> Column:
    dtype = series.dtype
    declared = dtype in (nw.Categorical, nw.Enum)
    if dtype.is_nested():
        raise TypeError(f"it holds values of type {dtype}")
    if dtype in (nw.Int128, nw.UInt128):  # which NumPy lacks
        return read_array(as_objects(series.to_list()))
    if dtype.is_integer() or dtype == nw.Boolean:
        if not series.null_count():
            return read_array(series.to_numpy())
        whole = series.cast(nw.UInt8) if dtype == nw.Boolean else series
        return Numbers("number", whole.fill_null(0).to_numpy(), series.is_null().to_numpy())
    if dtype.is_numeric():
        return read_array((series if dtype.is_float() else series.cast(nw.Float64)).to_numpy())
    if dtype in (nw.Datetime, nw.Date, nw.Duration):
        if getattr(dtype, "time_zone", None):
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return read_array(series.to_numpy())
    if series.implementation.is_pandas_like():
        codes, distinct = series.to_native().factorize()
        levels = Levels(list(distinct), codes)
    elif len(series) > _MANY_ROWS and (
        dtype == nw.String or (declared and series.implementation.is_polars())
    ):
        text = series.cast(nw.String).alias("text")  # Polars takes some names for patterns
        distinct = text.drop_nulls().unique().to_list()
        if not distinct:
            return Levels([], np.full(len(text), -1))
        numbered = text.replace_strict(distinct, range(len(distinct)), return_dtype=nw.Int64)
        levels = Levels(distinct, numbered.fill_null(-1).to_numpy())
    else:
        levels = factorize(as_objects(series.to_list()))
    return replace(levels, declared=True) if declared else _interpret(levels)


def read_array(values: NDArray[Any]) -> Column:
    kind = values.dtype.kind
    if kind in "biuf":
        return Numbers("number", values)
    if kind in "Mm":
        ticks = values.astype(f"{kind}8[us]")
        nanoseconds = (values - ticks) / np.timedelta64(1, "ns") if "ns" in values.dtype.name else 0
        microseconds = ticks.view(np.int64) + nanoseconds / 1000
        return Numbers("date" if kind == "M" else "duration", microseconds, np.isnat(values))
    if kind == "c":
        raise ValueError("Complex data not supported")
    return _interpret(factorize(values))


def _interpret(levels: Levels) -> Column:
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
        return Numbers("date", levels.spread([_microseconds(x) for x in levels.distinct]))
    if all_are(dt.timedelta, dt.time):
        return Numbers("duration", levels.spread([_microseconds(x) for x in levels.distinct]))
    return levels


def _microseconds(value: dt.date | dt.time | dt.timedelta) -> float:
    if isinstance(value, dt.timedelta):
        return value / _MICROSECOND
    if isinstance(value, dt.time):
        value = dt.datetime.combine(_EPOCH, value)
    elif not isinstance(value, dt.datetime):
        value = dt.datetime.combine(value, dt.time())
    epoch = _EPOCH if value.tzinfo is None else _EPOCH.replace(tzinfo=dt.UTC)
    return (value - epoch) / _MICROSECOND
