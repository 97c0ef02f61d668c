"""Whatever was passed as X, behind one interface: a frame, an array or a sparse matrix."""

from collections import Counter
from contextlib import suppress
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import limits
from .columns import Column, Levels, Numbers, read_array, read_series

Matrix: TypeAlias = NDArray[Any] | sparse.csr_array
"""Features as the engine takes them: float32 or float64, with levels as their numbers."""


class Source:
    """The rows and columns of X. `names` is None unless its columns are named by text."""

    def __init__(self, X: Any) -> None:
        self.frame: nw.DataFrame[Any] | None = None
        self.names: tuple[str, ...] | None = None
        if nw.dependencies.is_into_dataframe(X):
            labels = (
                list(getattr(X, "column_names", None) or X.columns) if hasattr(X, "columns") else []
            )
            if repeated := [label for label, n in Counter(map(str, labels)).items() if n > 1]:
                raise ValueError(f"X has more than one column named {repeated[0]!r}.")
            self.frame = nw.from_native(X, eager_only=True)
            self._labels = self.frame.columns
            if any(isinstance(label, str) for label in self._labels):
                self.names = tuple(map(str, self._labels))
            shape = self.frame.shape
        else:
            self.array: Any = X if sparse.issparse(X) else _as_array(X)
            shape = self.array.shape
        _check_shape(shape)
        self.n_rows, self.n_columns = shape
        self.is_sparse = sparse.issparse(X)

    def describe(self, position: int) -> str:
        return f"Column {self.names[position]!r}" if self.names else f"Column {position}"

    def column(self, position: int, *, parse: bool = True) -> Column:
        """With `parse`, an array's text that spells numbers is numbers, as in scikit-learn."""
        try:
            if self.frame is not None:
                return read_series(self.frame.get_column(self._labels[position]))
            if self.is_sparse:
                return read_array(self.array.tocsr()[:, [position]].toarray().ravel())
            column = read_array(self.array[:, position])
        except TypeError as error:
            raise TypeError(
                f"{self.describe(position)} cannot be used ({error}): each value of the X "
                "argument must be a string, a number or a date."
            ) from error
        if parse and isinstance(column, Levels):
            with suppress(ValueError, TypeError):
                return Numbers("number", column.spread([float(x) for x in column.distinct]))
        return column

    def as_numbers(self) -> Matrix | None:
        """All of X in one step, without a copy if possible, where floats can hold it exactly."""
        if self.is_sparse:
            return _as_rows(self.array)
        if self.frame is None:
            array = self.array
        else:
            dtypes = set(self.frame.schema.values())
            if len(dtypes) > 1 or not dtypes.pop().is_numeric():
                return None
            array = self.frame.to_numpy()
        if array.dtype.kind not in "biuf":
            return None
        if array.itemsize == 8 and array.dtype.kind != "f":
            if max(-int(array.min()), int(array.max())) > 2**52:
                return None
        elif (
            self.frame is not None
            and array.dtype.kind == "f"
            and not self.frame[:0, 0].dtype.is_float()
        ):
            return None  # integers with gaps, perhaps rounded by the conversion
        return np.require(array, float_type([array.dtype]), "A")


def float_type(dtypes: list[np.dtype[Any]]) -> type[np.floating[Any]]:
    """float32 where it holds all these types exactly."""
    return np.float32 if all(np.can_cast(dtype, np.float32) for dtype in dtypes) else np.float64


def _as_array(X: Any) -> NDArray[Any]:
    if isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.nan if X.dtype.kind == "f" else None, X.data)  # type: ignore[arg-type]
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
    rows = sparse.csr_array(X, dtype=np.float64)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must be a table of rows and columns, but has shape {shape}. Reshape your data "
            "with X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )
    for size, what in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")
    limits.check(shape[0], limits.ROWS, "Rows of X")
    limits.check(shape[1], limits.COLUMNS, "Columns of X")
