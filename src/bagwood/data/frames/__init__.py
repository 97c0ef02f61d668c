"""Tables with named columns. Each library has a reader, and none is imported until it is met."""

from typing import Any

import numpy as np

from ..arrays import is_instance, is_sparse
from ..records import as_columns, is_records
from .arrow import ArrowFrame
from .dicts import DictFrame
from .frame import Frame
from .pandas import PandasFrame
from .polars import PolarsFrame

__all__ = ["Frame", "as_frame", "collect"]

_READERS = {
    ("pandas", "DataFrame"): PandasFrame,
    ("polars", "DataFrame"): PolarsFrame,
    ("pyarrow", "Table"): ArrowFrame,
}


def collect(X: Any) -> Any:
    """Lazy frames and Arrow's record batches as frames, since NumPy would lose their names."""
    if isinstance(X, np.ndarray | list | tuple | dict) or is_sparse(X) or _reader_of(X):
        return X
    import narwhals.stable.v2 as nw

    if isinstance(X, nw.DataFrame):
        return X.to_native()
    if nw.dependencies.is_into_dataframe(X):
        return X
    if isinstance(lazy := nw.from_native(X, pass_through=True), nw.LazyFrame):
        return lazy.collect().to_native()
    if hasattr(X, "__arrow_c_stream__") and hasattr(X, "schema"):
        return nw.from_arrow(X, backend="polars").to_native()
    return X


def as_frame(X: Any) -> Frame | None:
    """None if X, once collected, is no frame."""
    if reader := _reader_of(X):
        return reader(X)
    if is_records(X):
        return DictFrame(as_columns(X, None, ""))
    if isinstance(X, np.ndarray | list | tuple) or is_sparse(X):
        return None
    import narwhals.stable.v2 as nw

    if nw.dependencies.is_into_dataframe(X):  # of Modin or cuDF, say
        return PandasFrame(nw.from_native(X, eager_only=True).to_pandas())
    return None


def _reader_of(X: Any) -> Any:
    return next((reader for kind, reader in _READERS.items() if is_instance(X, *kind)), None)
