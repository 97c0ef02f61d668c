"""Polars frames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..columns import (
    Column,
    Levels,
    Numbers,
    as_objects,
    factorize,
    interpret,
    read_array,
    read_codes,
    read_decimals,
    read_text,
)
from .frame import NUMBER_TYPES, Frame, NumberType

_MANY_ROWS = 1000  # below this, Python numbers the levels of text sooner than Polars does


class PolarsFrame(Frame):
    def __init__(self, frame: Any) -> None:
        self.columns, self.labels, self.n_rows = frame.get_columns(), frame.columns, frame.height
        self._kind = type(frame)

    def column(self, position: int, *, category: bool = False) -> Column:
        return read_polars(self.columns[position], category=category)

    def number_types(self, positions: Sequence[int]) -> list[NumberType]:
        return [_number_type(self.columns[j].dtype) for j in positions]

    def numbers(self, positions: Sequence[int]) -> NDArray[Any]:
        part = self._kind([self.columns[j] for j in positions])
        block = part.to_numpy()
        return np.asarray(block.astype(float) if block.dtype == object else block)  # null booleans

    def cells(self, positions: Sequence[int], *, category: bool) -> list[list[Any]]:
        return [self.columns[j].to_list() for j in positions]


def _number_type(dtype: Any) -> NumberType:
    name = type(dtype).__name__
    return NUMBER_TYPES.get("bool" if name == "Boolean" else name.lower())


def read_polars(series: Any, *, category: bool = False) -> Column:
    import polars as pl

    series = series.alias("column")  # Polars takes some names for patterns
    # Asking an Enum for its type copies all its levels, so a value is asked first.
    if category and isinstance(series[0], str):
        return _read_text(series, declared=True)
    dtype = series.dtype
    if dtype.is_nested():
        raise TypeError(f"it holds values of type {dtype}")
    if isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        return _read_text(series, declared=not isinstance(dtype, pl.String))
    if (kind := _number_type(dtype)) is not None and kind.kind != "f":
        if not series.null_count():
            return read_array(series.to_numpy())
        whole = series.cast(pl.UInt8) if kind.kind == "b" else series
        return Numbers("number", whole.fill_null(0).to_numpy(), series.is_null().to_numpy())
    if dtype.is_float():
        return read_array(series.to_numpy())
    if dtype.is_decimal():
        near = series.cast(pl.Float64).to_numpy()
        return read_decimals(
            near, dtype.scale, lambda: series.cast(pl.String).cast(pl.Float64).to_numpy()
        )
    if isinstance(dtype, pl.Datetime | pl.Date | pl.Duration):
        return read_array(series.to_numpy(), getattr(dtype, "time_zone", None))
    return interpret(factorize(as_objects(series.to_list())))


def _read_text(series: Any, *, declared: bool) -> Column:
    import polars as pl

    codes = None
    if len(series) >= _MANY_ROWS:
        # Both `dtype` and `to_physical` can take longer than numbering the rows.
        if series.clear().equals(pl.Series(dtype=pl.String), check_dtypes=True):
            return read_text(series, declared=declared)
        codes = series.to_physical()
    if codes is None or codes.dtype == pl.Object:
        levels = factorize(as_objects(series.to_list()))
        return Levels(levels.distinct, levels.codes, declared=declared)
    if codes.null_count():
        codes = codes.cast(pl.Int64).fill_null(-1)
    return read_codes(codes.to_numpy(), lambda at: series.gather(at).to_list(), declared=declared)
