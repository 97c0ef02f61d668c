"""The columns of a row's time, group and weight, which say something of the row as a whole."""

import numpy as np
import polars as pl

from ..data.arrays import Floats
from .cells import Cells
from .columns import ColumnReader
from .messages import Note, count, option


def _read_time(reader: ColumnReader, cells: Cells, name: str) -> pl.Series:
    time = reader.infer(cells, name)
    if time.dtype == pl.String:
        raise ValueError(
            f"{option('time')}: column {name!r} holds text, and not dates or numbers. If they are "
            f"dates, give {option('date_format')}."
        )
    return _varying(time, "time", "neither early nor late", reader.note)


def _read_groups(reader: ColumnReader, cells: Cells, name: str) -> pl.Series:
    text = _varying(reader.categories(cells, name), "group", "a group each", reader.note)
    return number_groups(text)


def _varying(column: pl.Series, role: str, gaps_count_as: str, note: Note) -> pl.Series:
    name = column.name
    if column.drop_nulls().n_unique() < 2:
        raise ValueError(f"{option(role)}: column {name!r} needs at least two different values.")
    if column.has_nulls():
        note(f"{count(column.null_count(), 'row')} with no {name!r} count as {gaps_count_as}.")
    return column


def number_groups(column: pl.Series) -> pl.Series:
    """Numbers from 0 for a column's values. Each missing value gets one of its own."""
    codes = column.rank("dense").fill_null(0).cast(pl.Int64).to_numpy() - 1
    codes[codes < 0] = codes.max() + 1 + np.arange(column.null_count())
    return pl.Series(column.name, codes)


def _read_weights(reader: ColumnReader, cells: Cells, name: str) -> pl.Series:
    try:
        weights = checked_weights(reader.quantity(cells, name), cells)
    except ValueError as error:
        raise ValueError(f"{option('weight')}: {error}") from None
    if not (weights > 0).any():
        raise ValueError(f"{option('weight')}: column {name!r} is 0 in every row.")
    return weights


ROLE_READERS = {"time": _read_time, "group": _read_groups, "weight": _read_weights}


def checked_weights(numbers: pl.Series, cells: Cells) -> pl.Series:
    if (bad := (numbers < 0).fill_null(True)).any():
        raise ValueError(f"{cells.describe(numbers.name, bad)} is not a weight of 0 or more.")
    return numbers.cast(pl.Float64)


def as_floats(column: pl.Series) -> Floats:
    """Numbers, or dates and durations in microseconds. NaN where a value is missing."""
    if column.dtype == pl.Duration:
        column = column.dt.total_microseconds()
    return column.to_physical().cast(pl.Float64).to_numpy()
