"""A column's rows in a few segments, each with a label."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..data.arrays import Floats, Indices
from ..tables.dataset import kind_of
from ..tables.ranges import write_float
from ..tables.row_roles import as_floats

MOST_LEVELS = 12


@dataclass(frozen=True)
class Segment:
    label: str
    rows: Indices
    middle: int | None = None  # the row with the median value, where values have an order


def segments(column: pl.Series, n_bins: int) -> list[Segment]:
    """The commonest categories, or ranges with about as many rows each; then the missing values."""
    found = _levels(column) if column.dtype == pl.String else bins(column, n_bins)
    missing = Segment("(missing)", np.flatnonzero(column.is_null()))
    return [segment for segment in (*found, missing) if len(segment.rows)]


def _levels(column: pl.Series) -> Iterator[Segment]:
    counts = column.drop_nulls().rename("level").value_counts()
    for level in counts.sort("count", "level", descending=[True, False])["level"][:MOST_LEVELS]:
        yield Segment(level, np.flatnonzero(column.eq_missing(level)))


def bins(column: pl.Series, n_bins: int) -> Iterator[Segment]:
    values = as_floats(column)
    order = np.argsort(values, kind="stable")[: column.count()]
    ordered = values[order]
    starts = np.unique(ordered, return_index=True)[1]
    if len(starts) > n_bins:  # equal values stay in one bin
        edges = ordered[np.arange(n_bins) * len(order) // n_bins]
        common = edges[1:][edges[1:] == edges[:-1]]
        starts = np.union1d(ordered.searchsorted(edges), ordered.searchsorted(common, "right"))
    parts = list(filter(len, np.split(order, starts[1:])))
    ends = _rounded(np.array([values[rows[[0, -1]]] for rows in parts]), kind_of(column.dtype))
    for rows, pair in zip(parts, ends, strict=True):
        low, high = (write_float(x, kind_of(column.dtype)) for x in pair)
        yield Segment(low if low == high else f"{low} to {high}", rows, int(rows[len(rows) // 2]))


def _rounded(ends: Floats, kind: str) -> Floats:
    """To about a hundredth of the narrowest range. Whole numbers stay as they are."""
    steps = np.diff(np.unique(ends[:, :1])) if len(ends) > 1 else np.empty(0)
    if kind != "number" or not len(steps) or not np.isfinite(steps.min()):
        return ends
    return np.round(ends, int(np.clip(np.ceil(-np.log10(steps.min())) + 1, 0, 300))) + 0.0
