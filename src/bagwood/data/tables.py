"""Whatever was passed as X, behind one interface: a frame, an array or a sparse matrix."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import limits
from .arrays import Matrix
from .columns import Column, Levels, Numbers, as_objects, read_array, read_pandas, read_series


class Source:
    """The rows and columns of X. `names` is None unless its columns are named by text."""

    def __init__(self, X: Any) -> None:
        self.names: tuple[str, ...] | None = None
        self._native = X = collect(X)
        self.is_frame = nw.dependencies.is_into_dataframe(X)
        self._pandas: Any = X if nw.dependencies.is_pandas_dataframe(X) else None
        if self.is_frame:
            labels = (
                getattr(X, "column_names", None) if self._pandas is None else X.columns.tolist()
            )
            self._labels = labels or list(X.columns)
            names = tuple(map(str, self._labels))
            if len(set(names)) < len(names):
                repeated = Counter(names).most_common(1)[0][0]
                raise ValueError(f"X has more than one column named {repeated!r}.")
            if any(isinstance(label, str) for label in self._labels):
                self.names = names
            shape = (self.frame if self._pandas is None else X).shape
        else:
            self.array: Any = X if sparse.issparse(X) else _as_array(X)
            shape = self.array.shape
        _check_shape(shape)
        self.n_rows: int = shape[0]
        self.n_columns: int = shape[1]
        self.is_sparse = sparse.issparse(X)

    @cached_property
    def frame(self) -> nw.DataFrame[Any]:
        """Made on demand, since a few rows of pandas are read sooner without it."""
        return nw.from_native(self._native, eager_only=True)

    def label(self, position: int) -> str:
        return column_label(self.names, position)

    def column(self, position: int, *, parse: bool = True) -> Column:
        """With `parse`, an array's text that spells numbers is numbers, as in scikit-learn."""
        try:
            if self._pandas is not None:
                return read_pandas(self._pandas.iloc[:, position])
            if self.is_frame:
                return read_series(self.frame.get_column(self._labels[position]))
            if self.is_sparse:
                return read_array(self.array.tocsr()[:, [position]].toarray().ravel())
            column = read_array(self.array[:, position])
        except TypeError as error:
            raise TypeError(
                f"Column {self.label(position)} cannot be used ({error}): each value of the X "
                "argument must be a string, a number or a date."
            ) from error
        if parse and isinstance(column, Levels) and column.distinct:
            with suppress(ValueError, TypeError):
                return Numbers("number", column.spread([float(x) for x in column.distinct]))
        return column

    def cells(self, positions: Sequence[int]) -> list[list[Any]]:
        """These columns of a frame as Python objects. One that has no such form is left empty."""
        if self._pandas is not None:
            columns = self._pandas.to_numpy(object).T.tolist()
            return [columns[position] for position in positions]
        series = (self.frame.get_column(self._labels[position]) for position in positions)
        return [[] if column.dtype.is_temporal() else column.to_list() for column in series]

    def as_numbers(self) -> Matrix | None:
        """All of X in one step, without a copy if possible, where floats can hold it exactly."""
        if self.is_sparse:
            return _as_rows(self.array)
        if not self.is_frame:
            array = self.array
        else:
            dtypes = set(self.frame.schema.values())
            dtype = dtypes.pop()
            if dtypes or not dtype.is_numeric() or dtype in (nw.Int128, nw.UInt128):
                return None
            array = self.frame.to_numpy()
        if array.dtype.kind not in "biuf":
            return None
        if array.itemsize == 8 and array.dtype.kind != "f":
            if max(-int(array.min()), int(array.max())) > 2**52:
                return None
        elif self.is_frame and array.dtype.kind == "f" and not dtype.is_float():
            return None  # integers with gaps, perhaps rounded by the conversion
        return np.require(array, float_type([array.dtype]), "A")


def column_label(names: Sequence[str] | None, position: int) -> str:
    """A column as messages call it: by its quoted name, or else by its position."""
    return repr(names[position]) if names else str(position)


def count_rows(X: Any) -> int:
    return int(X.shape[0] if hasattr(X, "shape") else len(X))


def collect(X: Any) -> Any:
    """Lazy frames and Arrow's record batches as frames, since NumPy would lose their names."""
    if isinstance(X, np.ndarray | list) or sparse.issparse(X):
        return X
    if isinstance(X, nw.DataFrame):
        return X.to_native()
    if nw.dependencies.is_into_dataframe(X):
        return X
    if isinstance(lazy := nw.from_native(X, pass_through=True), nw.LazyFrame):
        return lazy.collect().to_native()
    if hasattr(X, "__arrow_c_stream__") and hasattr(X, "schema"):
        return nw.from_arrow(X, backend="polars").to_native()
    return X


def as_values(values: Any) -> NDArray[Any]:
    """Labels, weights or groups as an array in which whatever was missing still is."""
    values = collect(values)
    if isinstance(values, np.ma.MaskedArray):
        return _as_array(values) if np.ma.is_masked(values) else np.asarray(values)
    # NumPy's conversion gives the nulls of an Arrow dictionary some other row's value.
    if nw.dependencies.is_pyarrow_table(values):
        return np.column_stack([as_values(column) for column in values.columns])
    if nw.dependencies.is_pyarrow_chunked_array(values) and values.null_count:
        return as_objects(values.to_pylist())
    if nw.dependencies.is_polars_series(values) and str(values.dtype).endswith("Int128"):
        values = values.to_list()
    array = np.asarray(values)
    if array.dtype.kind == "U" and isinstance(values, list | tuple) and (array == "nan").any():
        return np.array(values, dtype=object)  # it may have been NaN before it was text
    return array


def float_type(dtypes: list[np.dtype[Any]]) -> type[np.floating[Any]]:
    """float32 where it holds all these types exactly."""
    return np.float32 if all(np.can_cast(dtype, np.float32) for dtype in dtypes) else np.float64


def _as_array(X: Any) -> NDArray[Any]:
    if isinstance(X, np.ma.MaskedArray):
        gap: Any = np.array("NaT", X.dtype) if X.dtype.kind in "Mm" else None
        return np.where(np.ma.getmaskarray(X), np.nan if X.dtype.kind == "f" else gap, X.data)
    if isinstance(X, Mapping):
        raise ValueError("X is a dict. Make a frame of it, with pandas or Polars.")
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError("The rows of X differ in length.") from error
    if array.dtype.kind == "U" and not isinstance(X, np.ndarray):
        return np.array(X, dtype=object)  # or NaN among text would become the text "nan"
    return array


def _as_rows(X: Any) -> sparse.csr_array:
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if hasattr(X, "check_format"):  # SciPy's conversions trust the indices
        type(X)((X.data, X.indices, X.indptr), shape=X.shape).check_format()
    # Duplicates are summed in float64.
    exact = X.dtype == np.float32 and getattr(X, "has_canonical_format", False)
    rows = sparse.csr_array(X, dtype=np.float32 if exact else np.float64)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must be a table of rows and columns, but has shape {shape}. Reshape your data "
            "with X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row. "
            "From a data frame, take a row as a frame, as in df.iloc[[0]]."
        )
    for size, what in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")
    limits.check(shape[0], limits.ROWS, "Rows of X")
    limits.check(shape[1], limits.COLUMNS, "Columns of X")
