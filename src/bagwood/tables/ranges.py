"""The range of each column in training. Beyond it, a tree gives its answer for the nearest end."""

import datetime as dt
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from .messages import count, listing
from .row_roles import as_floats

_MOST_NAMED = 8
Ranges = Mapping[str, Sequence[float]]


def ranges_of(X: pl.DataFrame) -> dict[str, list[float]]:
    """The least and greatest of each column but the categories, for the model's notes."""
    columns = ((x.name, as_floats(x)) for x in X if x.dtype != pl.String and x.count())
    return {name: [float(np.nanmin(x)), float(np.nanmax(x))] for name, x in columns}


def write_float(x: float, kind: str, digits: int = 6) -> str:
    """A value from `as_floats`, for a column of this kind."""
    if kind == "date":
        return str(np.datetime_as_string(np.datetime64(int(x), "us"), "auto")).replace("T", " ")
    if kind == "duration":
        return "-" * bool(x < 0) + str(dt.timedelta(microseconds=abs(x)))
    return f"{x:.0f}" if 10**digits <= abs(x) < 1e16 else f"{x:.{digits}g}"


def count_outside(X: pl.DataFrame, ranges: Ranges) -> dict[str, int]:
    """For each column, how many rows are outside its range."""
    outside = {}
    for name, (low, high) in ranges.items():
        values = as_floats(X[name])
        outside[name] = int(np.count_nonzero((values < low) | (values > high)))
    return outside


def range_notes(outside: Counter[str], ranges: Ranges, kinds: Mapping[str, str]) -> Iterator[str]:
    """A sentence for each column with rows outside, those with the most first."""
    found = (+outside).most_common()
    for name, rows in found[:_MOST_NAMED]:
        low, high = (write_float(x, kinds[name]) for x in ranges[name])
        beyond = f"outside the range seen in training, {low} to {high}"
        yield f"Column {name!r} has {count(rows, 'row')} {beyond}."
    if others := [name for name, _ in found[_MOST_NAMED:]]:
        yield f"So have {listing(others)}, in up to {count(found[_MOST_NAMED][1], 'row')} each."
    if found:
        yield "The model does not extrapolate: no trend goes on beyond the end of a range."
