"""A table that was passed in Python, where the code expects a frame that was read from a file.

It is never converted as a whole: it may be sparse, or hold types that only the user's own learner
knows. Models get it as it was given, and single columns are read as they are asked for.
"""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ..data.arrays import Indices, is_sparse
from ..data.columns import Column, Levels
from ..data.learning import read_again
from ..data.raw import take_columns, take_rows
from ..data.schema import Schema
from ..data.tables import Source, count_rows

_DTYPES = {"number": pl.Float64(), "date": pl.Datetime("us"), "duration": pl.Duration("us")}


def as_series(name: str, column: Column) -> pl.Series:
    """With the type that a file's column would have. Dates are on their own clock."""
    if isinstance(column, Levels):
        texts = [str(x).encode(errors="replace").decode() for x in column.distinct]
        return pl.Series(name, [*texts, None], pl.String).gather(column.codes)
    values = pl.Series(name, column.as_floats(0), nan_to_null=True)
    if column.kind == "number":
        return values if values.dtype.is_float() else values.cast(pl.Float64)
    times = values.cast(pl.Int64).cast(_DTYPES[column.kind])
    if column.zone is not None:
        with suppress(pl.exceptions.PolarsError):  # a zone that Polars does not know stays UTC
            return times.dt.convert_time_zone(str(column.zone)).dt.replace_time_zone(None)
    return times


class Columns:
    """The whole of a given table, and those of its columns that have been read."""

    def __init__(self, X: Any, names: Sequence[str], schema: Schema | None) -> None:
        """`schema` is that of a model which knows the columns' kinds."""
        self.X, self._schema = X, schema
        self.places = {name: j for j, name in enumerate(names)}
        self._read: dict[str, pl.Series] = {}
        self._orders: dict[str, tuple[pl.Series, pl.Series]] = {}

    @cached_property
    def _source(self) -> Source:
        return Source(self.X)

    def __getitem__(self, name: str) -> pl.Series:
        if name not in self._read:
            self._read[name] = self._read_column(name, self.places[name])
        return self._read[name]

    def _read_column(self, name: str, j: int) -> pl.Series:
        if self._schema is None:
            try:
                return as_series(name, self._source.column(j))
            except TypeError:  # such as lists, which only the user's learner can read
                return pl.repeat(None, count_rows(self.X), dtype=pl.String, eager=True).alias(name)
        with warnings.catch_warnings(action="ignore"):  # the fit has given them
            column = read_again(self._source, self._schema, j)
        return as_series(name, column.as_levels() if j in self._schema.levels else column)

    @cached_property
    def dtypes(self) -> dict[str, pl.DataType]:
        if is_sparse(self.X):
            return dict.fromkeys(self.places, pl.Float64())
        if self._schema is None:
            return {name: self[name].dtype for name in self.places}
        kinds = zip(self.places, self._schema.kinds, strict=True)
        return {name: _DTYPES.get(kind, pl.String()) for name, kind in kinds}

    def rows_with(self, values: pl.Series) -> Indices:
        """For each value, a row that has it in the column of that name."""
        if values.name not in self._orders:
            order = self[values.name].arg_sort()
            self._orders[values.name] = order, self[values.name].gather(order)
        order, ordered = self._orders[values.name]
        return order.gather(ordered.search_sorted(values, side="left")).to_numpy()


@dataclass(frozen=True, eq=False)
class GivenTable:
    """Some rows of it, with the few operations of a Polars frame that an assessment needs."""

    whole: Columns
    rows: Indices | None = None
    # For each column that was replaced, the rows of the whole whose values it now has.
    donors: dict[str, Indices] = field(default_factory=dict)

    @cached_property
    def columns(self) -> list[str]:
        return list(self.whole.places)

    @property
    def schema(self) -> dict[str, pl.DataType]:
        return self.whole.dtypes

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def height(self) -> int:
        return len(self)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    def __len__(self) -> int:
        return count_rows(self.whole.X) if self.rows is None else len(self.rows)

    def __getitem__(self, key: str | list[str] | Indices) -> Any:
        """A column, a real frame of several, or some rows."""
        if isinstance(key, str):
            rows = self.donors.get(key, self.rows)
            return self.whole[key] if rows is None else self.whole[key].gather(rows)
        if isinstance(key, list):
            return pl.DataFrame([self[name] for name in key])
        donors = {name: rows[key] for name, rows in self.donors.items()}
        return GivenTable(self.whole, key if self.rows is None else self.rows[key], donors)

    def to_series(self, j: int) -> Any:
        return self[self.columns[j]]

    def with_columns(self, values: pl.Series) -> "GivenTable":
        """The values must occur in the column of their name."""
        donors = self.donors | {values.name: self.whole.rows_with(values)}
        return GivenTable(self.whole, self.rows, donors)

    def as_given(self) -> Any:
        whole = self.whole
        X = whole.X if self.rows is None else take_rows(whole.X, self.rows)
        for name, rows in self.donors.items():
            j = whole.places[name]
            X = _with_column(X, j, take_columns(take_rows(whole.X, rows), [j]))
        return X


def native(X: Any) -> Any:
    """X as a model takes it."""
    return X.as_given() if isinstance(X, GivenTable) else X


def _with_column(X: Any, j: int, column: Any) -> Any:
    if is_sparse(X):
        from scipy import sparse

        return sparse.hstack([X[:, :j], column, X[:, j + 1 :]], X.format)
    if isinstance(X, np.ndarray):
        return np.hstack([X[:, :j], column, X[:, j + 1 :]])
    import narwhals.stable.v2 as nw

    frame, new = (nw.from_native(x, eager_only=True) for x in (X, column))
    return frame.with_columns(new[:, 0]).to_native()
