"""A copy of X, of whatever kind, in which some columns hold one value in every row."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse


def with_values(X: Any, columns: Sequence[int], values: Sequence[Any]) -> Any:
    if nw.dependencies.is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)
        filled = (_filled(frame[:, j], value) for j, value in zip(columns, values, strict=True))
        return frame.with_columns(*filled).to_native()
    dtype = float if X.dtype.kind in "biu" else object if X.dtype.kind == "U" else X.dtype
    if sparse.issparse(X):
        kept, added = np.ones(X.shape[1], dtype), np.zeros((1, X.shape[1]), dtype)
        kept[columns], added[0, columns] = 0, values
        every_row = sparse.csr_array(added)[np.zeros(X.shape[0], int)]
        return type(X)(X @ sparse.diags_array(kept) + every_row).sorted_indices()
    X = X.astype(dtype)
    for j, value in zip(columns, values, strict=True):
        X[:, j] = value
    return X


def _filled(column: nw.Series[Any], value: Any) -> nw.Series[Any]:
    """Of the column's own type, unless that would round a number."""
    dtype, backend = column.dtype, column.implementation
    if backend.is_pandas() and dtype in (nw.Categorical, nw.Enum):  # which keeps its categories
        native = column.to_native().copy()
        if value == value and value is not None and value not in native.cat.categories:
            native = native.cat.add_categories([value])
        native[:] = value
        return nw.from_native(native, series_only=True)
    cells = np.full(len(column), value) if isinstance(value, np.generic) else [value] * len(column)
    filled = nw.new_series(column.name, cells, backend=backend)
    rounds = (dtype.is_integer() or dtype == nw.Boolean) and not float(value).is_integer()
    return filled if rounds or dtype in (nw.Object, nw.Unknown) else filled.cast(dtype)
