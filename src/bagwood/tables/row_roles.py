"""The columns that --time, --group and --weight name: each says something of a row as a whole."""

import numpy as np
import polars as pl

from ..data.arrays import Floats
from .cells import Cells
from .columns import ColumnReader
from .messages import Note, count


def read_time(reader: ColumnReader, cells: Cells, name: str, note: Note) -> pl.Series:
    time = reader.infer(cells, name)
    if time.dtype == pl.String:
        raise ValueError(
            f"--time: column {name!r} holds text, and not dates or numbers. If they are dates, "
            "give --date-format."
        )
    if time.drop_nulls().n_unique() < 2:
        raise ValueError(f"--time: column {name!r} needs at least two different values.")
    if time.has_nulls():
        note(f"{count(time.null_count(), 'row')} with no {name!r} count as neither early nor late.")
    return time


def read_groups(reader: ColumnReader, cells: Cells, name: str, note: Note) -> pl.Series:
    """Each row's group, as a number."""
    text = reader.categories(cells, name)
    if text.drop_nulls().n_unique() < 2:
        raise ValueError(f"--group: column {name!r} needs at least two different values.")
    if text.has_nulls():
        note(f"{count(text.null_count(), 'row')} with no {name!r} count as a group each.")
    return number_groups(text)


def number_groups(column: pl.Series) -> pl.Series:
    """Numbers from 0 for a column's values. Each missing value gets one of its own."""
    codes = column.rank("dense").fill_null(0).cast(pl.Int64).to_numpy() - 1
    codes[codes < 0] = codes.max() + 1 + np.arange(column.null_count())
    return pl.Series(column.name, codes)


def read_weights(reader: ColumnReader, cells: Cells, name: str) -> pl.Series:
    try:
        weights = checked_weights(reader.quantity(cells, name), cells)
    except ValueError as error:
        raise ValueError(f"--weight: {error}") from None
    if not (weights > 0).any():
        raise ValueError(f"--weight: column {name!r} is 0 in every row.")
    return weights


def checked_weights(numbers: pl.Series, cells: Cells) -> pl.Series:
    if (bad := (numbers < 0).fill_null(True)).any():
        raise ValueError(f"{cells.describe(numbers.name, bad)} is not a weight of 0 or more.")
    return numbers.cast(pl.Float64)


def as_floats(column: pl.Series) -> Floats:
    """Numbers, or dates and durations in microseconds. NaN where a value is missing."""
    if column.dtype == pl.Duration:
        column = column.dt.total_microseconds()
    return column.to_physical().cast(pl.Float64).to_numpy()
