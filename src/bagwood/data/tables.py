"""Whatever was passed as X, behind one interface: a frame, an array or a sparse matrix."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import limits
from .arrays import Matrix, float_type, is_instance, is_sparse
from .columns import EXACT, Column, as_objects, read_array
from .frames import as_frame, collect


class Source:
    """The rows and columns of X. `names` is None unless its columns are named by text or tuples."""

    def __init__(self, X: Any) -> None:
        X = collect(X)
        self.frame = as_frame(X)
        self.is_sparse = is_sparse(X)
        self.names: tuple[str, ...] | None = None
        if self.frame:
            names = tuple(map(str, self.frame.labels))
            if len(set(names)) < len(names):
                repeated = Counter(names).most_common(1)[0][0]
                raise ValueError(f"X has more than one column named {repeated!r}.")
            if any(isinstance(label, str | tuple) for label in self.frame.labels):
                self.names = names
            shape = self.frame.n_rows, len(names)
        else:
            self.array: Any = X if self.is_sparse else _as_array(X)
            shape = self.array.shape
        _check_shape(shape)
        self.n_rows: int = shape[0]
        self.n_columns: int = shape[1]

    @property
    def has_text_names(self) -> bool:
        """Whether scikit-learn sees names here. It sees none in a pandas MultiIndex."""
        return self.frame is not None and any(isinstance(x, str) for x in self.frame.labels)

    def label(self, position: int) -> str:
        return column_label(self.names, position)

    def column(self, position: int, *, category: bool = False) -> Column:
        """Text stays as it is written. `category` says that text is likely."""
        try:
            if self.frame:
                return self.frame.column(position, category=category)
            if self.is_sparse:
                return read_array(self.array.tocsr()[:, [position]].toarray().ravel())
            return read_array(self.array[:, position])
        except TypeError as error:
            raise TypeError(
                f"Column {self.label(position)} cannot be used ({error}): each value of the X "
                "argument must be a string, a number or a date."
            ) from error

    def as_numbers(self) -> Matrix | None:
        """All of X in one step, without a copy if possible, where floats can hold it exactly."""
        if self.is_sparse:
            return _as_rows(self.array)
        if self.frame:
            everything = range(self.n_columns)
            for some in (everything[:16], everything):  # a few mostly settle it
                dtype, *others = set(self.frame.number_types(some))
                if others or dtype is None:
                    return None
            array = self.frame.numbers(everything)
        else:
            array, dtype = self.array, self.array.dtype
        if dtype is None or dtype.kind not in "biuf" or len(inexact_columns(array, dtype)):
            return None
        return np.require(array, float_type([dtype]), "A")


def inexact_columns(block: NDArray[Any], dtype: np.dtype[Any]) -> list[int]:
    """Those that held integers of this type which are too large for float64."""
    if dtype.kind == "f" or dtype.itemsize < 8:
        return []
    low, high = np.fmin.reduce(block, axis=0), np.fmax.reduce(block, axis=0)
    return np.flatnonzero((low.astype(float) < -EXACT) | (high.astype(float) > EXACT)).tolist()


def column_label(names: Sequence[str] | None, position: int) -> str:
    """A column as messages call it: by its quoted name, or else by its position."""
    return repr(names[position]) if names else str(position)


def count_rows(X: Any) -> int:
    return int(X.shape[0] if hasattr(X, "shape") else len(X))


def as_values(values: Any) -> NDArray[Any]:
    """Labels, weights or groups as an array in which whatever was missing still is."""
    values = collect(values)
    if isinstance(values, np.ma.MaskedArray):
        return _as_array(values) if np.ma.is_masked(values) else np.asarray(values)
    # NumPy's conversion gives the nulls of an Arrow dictionary some other row's value.
    if is_instance(values, "pyarrow", "Table"):
        return np.column_stack([as_values(column) for column in values.columns])
    if is_instance(values, "pyarrow", "ChunkedArray") or is_instance(values, "pyarrow", "Array"):
        if values.null_count:
            return as_objects(values.to_pylist())
        if str(values.type).startswith(("dictionary", "run_end")):  # whose nulls are not counted
            values = values.to_pylist()
    if is_instance(values, "polars", "Series") and str(values.dtype).endswith("Int128"):
        values = values.to_list()
    array = np.asarray(values)
    if array.dtype.kind == "U" and isinstance(values, list | tuple) and (array == "nan").any():
        return np.array(values, dtype=object)  # it may have been NaN before it was text
    return array


def _as_array(X: Any) -> NDArray[Any]:
    if isinstance(X, np.ma.MaskedArray):
        gap: Any = np.array("NaT", X.dtype) if X.dtype.kind in "Mm" else None
        return np.where(np.ma.getmaskarray(X), np.nan if X.dtype.kind == "f" else gap, X.data)
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError("The rows of X differ in length.") from error
    if array.dtype.kind == "U" and not isinstance(X, np.ndarray):
        return np.array(X, dtype=object)  # or NaN among text would become the text "nan"
    return array


def _as_rows(X: Any) -> Matrix:
    from scipy import sparse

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
            "From a data frame, take a column as in df[['name']], and a row as in df.iloc[[0]]."
        )
    for size, what in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")
    limits.check(shape[0], limits.ROWS, "Rows of X")
    limits.check(shape[1], limits.COLUMNS, "Columns of X")
