"""A copy of the user's table with values in its gaps, of the same library and column types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Indices, is_instance, is_sparse
from .columns import as_objects, plain
from .frames import collect
from .frames.pandas import PandasFrame
from .records import as_rows
from .tables import Source


@dataclass(frozen=True)
class Fill:
    """The values for one column's gaps."""

    rows: Indices
    values: list[Any]

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.values[0], Number)

    def as_integers(self) -> list[Any]:
        return list(map(round, self.values)) if self.is_numeric else self.values

    def order(self, n_rows: int) -> Indices:
        """What to take from the column with the values appended. No other cell is converted."""
        order = np.arange(n_rows)
        order[self.rows] = n_rows + np.arange(len(self.rows))
        return order


class Fillable:
    """A table as it was given, and as a `Source`."""

    def __init__(self, X: Any) -> None:
        if is_sparse(X):
            raise TypeError("A sparse X cannot be imputed. Make it dense, with NaN in its gaps.")
        self.given = collect(X)
        self.source = source = Source(self.given)
        self._columns = source.frame.columns if source.frame else source.array.T

    def cell(self, position: int, row: int) -> Any:
        column = self._columns[position]
        value = column.iloc[row] if hasattr(column, "iloc") else column[row]
        return value.as_py() if hasattr(value, "as_py") else value

    def filled(self, positions: Sequence[int], fills: Mapping[int, Fill]) -> Any:
        """The columns at these positions. `fills` are by position too."""
        X, frame = self.given, self.source.frame
        if frame is None:
            array = self.source.array
            array = array.astype(_holding(array, fills.values()))
            for j, fill in fills.items():
                array[fill.rows, j] = as_objects(fill.values)
            is_text = self.source.array.dtype.kind in "UT"
            is_text = is_text and all(type(fill.values[0]) is str for fill in fills.values())
            return array.astype(self.source.array.dtype.kind) if fills and is_text else array
        columns = [self._fill(j, fills[j]) if j in fills else self._columns[j] for j in positions]
        labels = [frame.labels[j] for j in positions]
        if is_instance(X, "polars", "DataFrame"):
            return type(X)(columns)
        if is_instance(X, "pyarrow", "Table"):
            X = X.select(list(positions))
            for k, column in enumerate(columns):
                X = X.set_column(k, X.field(k).with_type(column.type), column)
            return X
        if isinstance(frame, PandasFrame):  # as frames of Modin or cuDF, say, come back too
            X = frame.native.take(list(positions), axis=1).copy()
            for k, j in enumerate(positions):
                if j in fills:
                    X.isetitem(k, columns[k])
            return X
        if as_rows(X, labels) is None:
            return dict(zip(labels, columns, strict=True))
        records = [dict(zip(labels, row, strict=True)) for row in zip(*columns, strict=True)]
        return records[0] if isinstance(X, Mapping) else records

    def _fill(self, position: int, fill: Fill) -> Any:
        column = self._columns[position]
        library = next((f for kind, f in _LIBRARIES.items() if is_instance(column, *kind)), None)
        try:
            return (library or _fill_sequence)(column, fill)
        except MemoryError:
            raise
        except Exception as error:  # each library has its own for a cast that fails
            raise ValueError(
                f"The type of column {self.source.label(position)} cannot hold the values for its "
                f"gaps, such as {fill.values[0]!r}. Give it the type that it had in training."
            ) from error


def _holding(array: NDArray[Any], fills: Any) -> Any:
    """The array's own type, unless the values need objects."""
    kind = array.dtype.kind
    fits = all(kind in "Mm" or (kind == "f" and fill.is_numeric) for fill in fills)
    return array.dtype if fits else object


def _fill_sequence(column: Any, fill: Fill) -> Any:
    if type(column) is not np.ndarray:
        return _fill_sequence(as_objects(column), fill).tolist()
    column = column.astype(_holding(column, [fill]))
    column[fill.rows] = as_objects(fill.values)
    return column


# In a few new rows, a column of nothing but gaps is often of floats, whatever it was in training.


def _fill_pandas(column: Any, fill: Fill) -> Any:
    import pandas as pd

    dtype, values = column.dtype, fill.values
    if isinstance(dtype, np.dtype) and dtype.kind == "f" and fill.is_numeric:  # the same, sooner
        return _fill_sequence(column.to_numpy(), fill)
    if hasattr(dtype, "categories"):
        known = {plain(level): level for level in dtype.categories}
        new = dict.fromkeys(x for x in values if plain(x) not in known)
        levels = (column.array.add_categories(list(new)) if new else column.array).copy()
        levels[fill.rows] = as_objects(known.get(plain(x), x) for x in values)
        return levels
    if dtype.name == "null[pyarrow]" or (dtype.kind == "f" and not fill.is_numeric):
        return pd.Series(values, column.index, name=column.name)
    if dtype.kind in "iu":
        values = fill.as_integers()
    new = pd.Series(as_objects(values), dtype=object, name=column.name).astype(column.dtype)
    return pd.concat([column, new]).take(fill.order(len(column))).set_axis(column.index)


def _fill_polars(column: Any, fill: Fill) -> Any:
    import polars as pl

    dtype = column.dtype
    if dtype == pl.Null or (dtype.is_float() and not fill.is_numeric):
        return pl.Series(column.name, fill.values)
    values = fill.as_integers() if dtype.is_integer() else fill.values
    new = pl.Series(values, dtype=dtype if dtype.is_integer() or dtype == pl.Object else None)
    return pl.concat([column, new.cast(dtype)]).gather(fill.order(len(column)))


def _fill_arrow(column: Any, fill: Fill) -> Any:
    import pyarrow as pa

    kind, types = column.type, pa.types
    if types.is_null(kind) or (types.is_floating(kind) and not fill.is_numeric):
        return pa.chunked_array([fill.values])
    if types.is_string_view(kind):  # from which Arrow cannot take rows
        return pa.chunked_array([_fill_sequence(column.to_pylist(), fill)], kind)
    if types.is_integer(kind):
        new = pa.array(fill.as_integers(), kind)
    else:
        new = pa.array(fill.values, kind) if types.is_dictionary(kind) else pa.array(fill.values)
    return pa.chunked_array([*column.chunks, new.cast(kind)]).take(fill.order(len(column)))


_LIBRARIES = {
    ("pandas", "Series"): _fill_pandas,
    ("polars", "Series"): _fill_polars,
    ("pyarrow", "ChunkedArray"): _fill_arrow,
}
