"""Fill the gaps of a table with cells that it already has.

A gap gets a copy of the cell in its own column whose value is nearest to the prediction. So it has
the file's spelling, unit and precision, and no observed cell needs to be written another way.
"""

import numpy as np
import polars as pl

from ..data.arrays import Indices
from .copying import copy_of, typed
from .dataset import Dataset


def fill_gaps(data: Dataset, predicted: pl.DataFrame, types_for: str | None) -> pl.DataFrame:
    """Every column of the file. `types_for` is the suffix of an output that gives text types."""
    columns = []
    for cells in data.cells.frame:
        name = cells.name
        column, values = copy_of(data.cells, name), data.X.get_column(name, default=None)
        if values is not None and values.has_nulls():
            donors = _donors(cells, values, predicted[name])
            column, values = column[donors], values[donors]
        is_read = values is not None and name not in data.conventions.units
        if column.dtype == pl.String and types_for and is_read:
            column = typed(column, values, data.conventions.decimal or ".")
        elif column.dtype == pl.String and types_for == ".xlsx":
            column = typed(column)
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
