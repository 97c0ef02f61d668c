"""Fill the gaps of a table with cells that it already has.

A gap gets a copy of the cell in its own column whose value is nearest to the prediction. So it has
the file's spelling, unit and precision, and no observed cell needs to be written another way.
"""

import numpy as np
import polars as pl

from ..data.arrays import Indices
from .dataset import Dataset
from .values.missing import unmarked

_NOT_AN_AMOUNT = r"(?i)^\s*(0\d|true|false)"


def fill_gaps(data: Dataset, predicted: pl.DataFrame, typed: bool) -> pl.DataFrame:
    """Every column of the file. `typed` asks for numbers and dates in place of their text."""
    columns = []
    for cells in data.cells.frame:
        name = cells.name
        column = _typed(data, unmarked(cells)) if typed else unmarked(cells)
        if name in data.X and data.X[name].has_nulls():
            column = column[_donors(cells, data.X[name], predicted[name])]
        columns.append(column)
    return pl.DataFrame(columns)


def _donors(cells: pl.Series, column: pl.Series, predicted: pl.Series) -> Indices:
    """For each row, the row whose cell it gets: its own, unless that is a gap."""
    gaps, rows = column.is_null().to_numpy(), np.arange(len(column))
    uses = cells.rename("x").to_frame().select(pl.len().over("x")).to_numpy()[~gaps, 0]
    known = rows[~gaps][np.argsort(uses, kind="stable")[::-1]]  # the commonest spellings first
    values, first = np.unique(column[known].to_physical().to_numpy(), return_index=True)
    wanted = predicted.to_physical().to_numpy()[gaps]
    place = np.searchsorted(values[:-1], wanted)
    if column.dtype != pl.String:
        below = np.maximum(place - 1, 0)
        place = np.where(wanted - values[below] < values[place] - wanted, below, place)
    rows[gaps] = known[first[place]]
    return rows


def _typed(data: Dataset, cells: pl.Series) -> pl.Series:
    """Text as the numbers or dates that it was read as, unless a unit or a zero would be lost."""
    name = cells.name
    if cells.dtype != pl.String or name not in data.X.columns or name in data.conventions.units:
        return cells
    values = data.X[name]
    if values.dtype == pl.Datetime:
        return values
    if values.dtype == pl.String or cells.str.contains(_NOT_AN_AMOUNT).any():
        return cells
    whole = values.cast(pl.Int64, strict=False)
    return whole if whole.eq_missing(values).all() else values
