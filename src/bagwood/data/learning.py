"""Reading training data: which kind each column is, and what the schema must remember of it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from .. import limits
from .arrays import Matrix, float_type
from .columns import Column, Kind, Levels, Numbers, sort_levels
from .expander import Expander
from .matrix import MatrixBuilder, number_types, sparse_columns
from .schema import Schema
from .tables import Source
from .text import read_spelled, unite_spellings


def learn_schema(
    X: Any,
    categorical: Any = "from_dtype",
    *,
    expand: Sequence[type[Expander]] = (),
    monotonic: Any = None,
    parse: bool = True,
) -> tuple[Schema, Matrix]:
    """The schema of training data, and that data as a matrix.

    Columns get the parts of the expanders in `expand`, unless `monotonic` constrains them: a
    prediction that follows the weekday cannot keep rising with the date. Without `parse`, text is
    what other libraries' learners see: levels as written, or in an array numbers if it can be.
    """
    source = Source(X)
    chosen = _chosen_columns(source, categorical)
    if not chosen and (numbers := source.as_numbers()) is not None:
        dtype = "float64" if source.is_sparse else numbers.dtype.name
        return Schema.of_numbers(source, dtype), numbers
    if source.is_sparse:
        raise ValueError("categorical_features cannot be used with a sparse X.")

    everything = range(source.n_columns)
    places = {j: j for j in everything if j not in chosen}
    types, stored = number_types(source, places), sparse_columns(source, places, len(everything))
    columns = {
        j: _read(source, j, j in chosen, parse)
        for j in everything
        if not (j in types or j in stored)
    }
    spellings: dict[int, tuple[str, ...]] = {}
    for j, x in columns.items():
        if parse and isinstance(x, Levels):
            columns[j], spellings[j] = (x, ()) if x.declared else unite_spellings(x)
    levels = {j: sort_levels(x.distinct) for j, x in columns.items() if isinstance(x, Levels)}
    limits.check(sum(map(len, levels.values())), limits.LEVELS, "Levels of all categories")
    if levels:  # the engine takes no categories in a sparse matrix
        columns, stored = columns | {j: source.column(j) for j in stored}, {}
    ordered = {j: x for j, x in columns.items() if isinstance(x, Numbers)}
    expanders = tuple(
        kind.learn(j, column, source.label(j))
        for j, column in columns.items()
        for kind in expand
        if column.kind == kind.takes and not _is_constrained(source, j, monotonic)
    )
    dtypes = [*types.values(), *(x.values.dtype for x in ordered.values())]
    dtype = "float64"
    if not stored:
        dtype = np.dtype(float_type(dtypes if source.frame else [source.array.dtype])).name
    width = source.n_columns + sum(len(expander.parts) for expander in expanders)
    matrix = MatrixBuilder(source.n_rows, width, dtype, stored)
    columns |= {j: source.column(j) for j in matrix.copy_numbers(source, places, types)}
    origins = {
        j: origin
        for j, x in sorted(columns.items())
        if isinstance(x, Numbers) and (origin := x.origin())
    }
    kinds: tuple[Kind, ...] = tuple(
        columns[j].kind if j in columns else "number" for j in everything
    )
    schema = Schema(source.names, kinds, levels, origins, dtype, expanders, spellings)
    return schema, schema.fill(matrix, columns, columns.__getitem__)


def _read(source: Source, j: int, chosen: bool, parse: bool) -> Column:
    column = source.column(j, category=chosen)
    if chosen:
        return replace(column.as_levels(), declared=True)
    if not isinstance(column, Levels) or column.declared:
        return column
    if parse:
        return read_spelled(column, source.label(j))
    if column.distinct and not source.frame:
        with suppress(ValueError, TypeError):
            return Numbers("number", column.spread(map(float, column.distinct)))
    return column


def read_again(source: Source, schema: Schema, j: int) -> Column:
    """A column of the training data, with its text read as it was for the schema."""
    return source.column(j) if j in schema.levels else _read(source, j, False, True)


def declared_categories(X: Any, categorical: Any) -> set[int]:
    """The columns that are categories by their type or by request, and not for holding text."""
    source = Source(X)
    chosen = _chosen_columns(source, categorical)
    others = (j for j in range(source.n_columns) if j not in chosen)
    return chosen | {j for j in others if getattr(source.column(j), "declared", False)}


def _is_constrained(source: Source, j: int, monotonic: Any) -> bool:
    """The constraints are checked later, against the schema."""
    if isinstance(monotonic, Mapping):
        return bool(source.names and monotonic.get(source.names[j]))
    return monotonic is not None and bool(np.ravel(monotonic)[j : j + 1].any())


def _chosen_columns(source: Source, categorical: Any) -> set[int]:
    """The columns that `categorical_features` names."""
    if categorical is None or isinstance(categorical, str):
        return set()
    chosen = list(categorical)
    if chosen and all(isinstance(item, bool | np.bool_) for item in chosen):
        if len(chosen) != source.n_columns:
            raise ValueError(
                f"categorical_features is a mask of {len(chosen)} columns, but X has "
                f"{source.n_columns}."
            )
        return set(np.flatnonzero(chosen).tolist())
    positions, position_of = set(), {name: j for j, name in enumerate(source.names or ())}
    for item in chosen:
        if isinstance(item, Integral) and 0 <= int(item) < source.n_columns:
            positions.add(int(item))
        elif isinstance(item, str | tuple) and str(item) in position_of:
            positions.add(position_of[str(item)])
        else:
            raise ValueError(f"categorical_features names {item!r}, which is not a column of X.")
    return positions
