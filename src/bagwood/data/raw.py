"""X as the user gave it, for other libraries' learners. Only its rows and columns are picked."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any

import numpy as np

from .arrays import is_instance, is_sparse
from .columns import as_objects
from .frames import collect
from .records import as_columns, is_records
from .schema import Schema
from .tables import Source


def as_given(X: Any) -> Any:
    """X in a form whose rows can be picked, and otherwise untouched."""
    import narwhals.stable.v2 as nw

    if is_sparse(X):  # as in scikit-learn; the other formats are slow to index
        return X if X.format == "csc" else X.tocsr()
    X = _as_frame(X) if isinstance(X, Mapping) else collect(X)
    if nw.dependencies.is_into_dataframe(X) or nw.dependencies.is_into_series(X):
        return X
    try:
        array = np.asarray(X)
    except ValueError:  # sequences of several lengths, such as lists of words
        return as_objects(X)
    return np.array(X, dtype=object) if array.dtype.kind == "U" and array is not X else array


def raw_schema(X: Any) -> Schema:
    """The names and number of X's columns. What they hold is left to the learner."""
    if len(getattr(X, "shape", ())) != 2:  # documents for a text pipeline, say
        return Schema(None, ())
    return Schema.of_numbers(Source(X))


def arrange(X: Any, schema: Schema, owner: str) -> Any:
    """New rows, with their columns in the order of training."""
    if not schema.kinds:  # the learner was given no table, so its rows may be dicts
        return as_given([X] if isinstance(X, Mapping) else X)
    X = _as_frame(X, schema, owner) if is_records(X) else as_given(X)
    source = Source(X)
    positions = schema.match(source, owner, warn=False)
    return X if positions == range(source.n_columns) else take_columns(X, positions)


def each_row(X: Any) -> Iterable[object]:
    """A frame itself would give its columns."""
    import narwhals.stable.v2 as nw

    return nw.from_native(X, eager_only=True).rows() if nw.dependencies.is_into_dataframe(X) else X


def take_rows(X: Any, rows: Any) -> Any:
    return _take(X, rows, axis=0)


def take_columns(X: Any, columns: Any) -> Any:
    """A frame cannot hold one name twice, so the repeats of a column are numbered."""
    import narwhals.stable.v2 as nw

    columns = np.asarray(columns).tolist()
    if len(set(columns)) == len(columns) or not nw.dependencies.is_into_dataframe(X):
        return _take(X, columns, axis=1)
    frame, copies, taken = nw.from_native(X, eager_only=True), Counter[int](), []
    for j in columns:
        column = frame[:, j]
        copies[j] += 1
        taken.append(column.alias(f"{column.name}" + (f" ({copies[j]})" if copies[j] > 1 else "")))
    return frame.select(taken).to_native()


def _as_frame(X: Any, schema: Schema | None = None, owner: str = "") -> Any:
    """Dicts as a frame of the library that is in use."""
    library = import_module("pandas" if "pandas" in sys.modules else "polars")
    return library.DataFrame(as_columns(X, schema.keys if schema else None, owner))


def _take(X: Any, places: Any, axis: int) -> Any:
    from sklearn.utils import _safe_indexing  # documented as public, despite its name

    if is_instance(X, "pyarrow", "Table"):  # which older versions of scikit-learn cannot index
        places = np.arange(X.shape[axis])[places]
        return X.select(places.tolist()) if axis else X.take(places)
    return _safe_indexing(X, places, axis=axis)
