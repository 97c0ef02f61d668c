"""Our arrays as a frame of the library that the user asks for."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray


def to_frame(columns: Mapping[str, NDArray[Any]], library: str) -> Any:
    import narwhals.stable.v2 as nw  # `bagwood predict` starts sooner without it

    if library not in ("polars", "pandas"):
        raise ValueError(f"library must be 'polars' or 'pandas', got {library!r}.")
    backend: Any = __import__(library)
    flat = {name: _flat(values) for name, values in columns.items()}
    return nw.from_dict(flat, backend=backend).to_native()


def _flat(values: NDArray[Any]) -> Any:
    if values.dtype != object:
        return values.flatten()
    cells = values.ravel().tolist()
    if len(set(map(type, cells)) - {type(None)}) > 1:  # a frame's column has one type
        return [None if x is None else str(x) for x in cells]
    return cells
