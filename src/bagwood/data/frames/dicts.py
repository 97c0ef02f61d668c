"""A dict of equally long columns: lists, arrays, or any library's series."""

import sys
from typing import Any

import numpy as np

from ..arrays import is_instance
from ..columns import Column, as_objects, read_array
from .arrow import read_arrow
from .frame import Frame
from .pandas import read_pandas
from .polars import read_polars


class DictFrame(Frame):
    def __init__(self, columns: dict[Any, Any]) -> None:
        self.labels, self.columns = list(columns), list(columns.values())
        self.n_rows = len(self.columns[0]) if columns else 0

    def column(self, position: int, *, category: bool = False) -> Column:
        values = self.columns[position]
        if type(values) is np.ndarray and values.ndim == 1:
            return read_array(values)
        if is_instance(values, "pandas", "Series"):
            return read_pandas(values)
        if is_instance(values, "pandas", "Categorical") or is_instance(values, "pandas", "Index"):
            return read_pandas(sys.modules["pandas"].Series(values))
        if is_instance(values, "polars", "Series"):
            return read_polars(values, category=category)
        if is_instance(values, "pyarrow", "ChunkedArray"):
            return read_arrow(values)
        if is_instance(values, "pyarrow", "Array"):
            return read_arrow(sys.modules["pyarrow"].chunked_array([values]))
        if hasattr(values, "tolist"):  # masked arrays, and others of pandas
            values = values.tolist()
        return read_array(as_objects(values))
