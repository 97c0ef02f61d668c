"""Reading training data: which kind each column is, and what the schema must remember of it."""

import warnings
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
from .words import Words, as_texts, is_free_text, is_prose

_UNREAD = (
    "Column {} holds free text. This model takes each whole text for a category, so it learns "
    "little from them, and keeps them all. AutoForestClassifier and AutoForestRegressor read the "
    "words. Otherwise leave the column out, or name it in categorical_features."
)


def learn_schema(
    X: Any,
    categorical: Any = "from_dtype",
    *,
    expand: Sequence[type[Expander]] = (),
    monotonic: Any = None,
    parse: bool = True,
    text: Any = None,
) -> tuple[Schema, Matrix]:
    """The schema of training data, and that data as a matrix.

    Columns get the parts of the expanders in `expand`, unless `monotonic` constrains them: a
    prediction that follows the weekday cannot keep rising with the date. Without `parse`, text is
    what other libraries' learners see: levels as written, or in an array numbers if it can be.
    `text` is AutoForest's `text_features`, or False to warn of prose that a model cannot read.
    """
    source = Source(X)
    chosen = _chosen_columns(source, categorical)
    named = _chosen_columns(source, None if text is False else text, "text_features")
    for j in chosen & named:
        raise ValueError(f"categorical_features and text_features both name {source.label(j)}.")
    if not (chosen or named) and (numbers := source.as_numbers()) is not None:
        dtype = "float64" if source.is_sparse else numbers.dtype.name
        return Schema.of_numbers(source, dtype), numbers
    if source.is_sparse:
        parameter = "categorical_features" if chosen else "text_features"
        raise ValueError(f"{parameter} cannot be used with a sparse X.")

    everything = range(source.n_columns)
    places = {j: j for j in everything if j not in chosen and j not in named}
    types, stored = number_types(source, places), sparse_columns(source, places, len(everything))
    columns = {
        j: as_texts(source.column(j)) if j in named else _read(source, j, j in chosen, parse)
        for j in everything
        if not (j in types or j in stored)
    }
    spellings: dict[int, tuple[str, ...]] = {}
    for j, x in columns.items():
        if not (parse and isinstance(x, Levels)) or j in named:
            continue
        if isinstance(text, str) and j not in chosen and is_free_text(x):
            columns[j] = as_texts(x)
        else:
            if text is False and not x.declared and is_prose(x):
                warnings.warn(_UNREAD.format(source.label(j)), stacklevel=2)
            columns[j], spellings[j] = (x, ()) if x.declared else unite_spellings(x)
    has_text = any(x.kind == "text" for x in columns.values())
    categories = {j: x.as_levels() for j, x in columns.items() if x.kind == "category"}
    levels = {j: sort_levels(x.distinct) for j, x in categories.items()}
    limits.check_levels(levels.values())
    if levels or has_text:  # the engine takes no categories in a sparse matrix
        columns, stored = columns | {j: source.column(j) for j in stored}, {}
    ordered = {j: x for j, x in columns.items() if isinstance(x, Numbers)}
    for j in (j for j, x in columns.items() if x.kind == "text"):
        if _is_constrained(source, j, monotonic):
            raise ValueError(f"monotonic_cst: column {source.label(j)} is text, with no order.")
    wanted: list[type[Expander]] = [*expand, Words]
    expanders = tuple(
        kind.learn(j, column, source.label(j))
        for j, column in columns.items()
        for kind in wanted
        if column.kind == kind.takes and not _is_constrained(source, j, monotonic)
    )
    dtypes = [*types.values(), *(x.values.dtype for x in ordered.values())]
    dtype = "float64"
    if not (stored or has_text):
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
    if schema.kinds[j] == "text":
        return as_texts(source.column(j))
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


def _chosen_columns(source: Source, given: Any, name: str = "categorical_features") -> set[int]:
    """The columns that the parameter of this name lists."""
    if given is None or isinstance(given, str):
        return set()
    chosen = list(given)
    if chosen and all(isinstance(item, bool | np.bool_) for item in chosen):
        if len(chosen) != source.n_columns:
            raise ValueError(
                f"{name} is a mask of {len(chosen)} columns, but X has {source.n_columns}."
            )
        return set(np.flatnonzero(chosen).tolist())
    positions, position_of = set(), {name: j for j, name in enumerate(source.names or ())}
    for item in chosen:
        if isinstance(item, Integral) and 0 <= int(item) < source.n_columns:
            positions.add(int(item))
        elif isinstance(item, str | tuple) and str(item) in position_of:
            positions.add(position_of[str(item)])
        else:
            raise ValueError(f"{name} names {item!r}, which is not a column of X.")
    return positions
