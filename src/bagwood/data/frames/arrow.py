"""Arrow tables, and the Arrow columns that pandas holds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..columns import (
    Column,
    Levels,
    Numbers,
    as_objects,
    factorize,
    interpret,
    read_array,
    read_decimals,
    read_text,
    renumber,
)
from .frame import NUMBER_TYPES, Frame, NumberType


class ArrowFrame(Frame):
    def __init__(self, table: Any) -> None:
        self.columns, self.labels, self.n_rows = table.columns, table.column_names, table.num_rows

    def column(self, position: int, *, category: bool = False) -> Column:
        return read_arrow(self.columns[position])

    def number_types(self, positions: Sequence[int]) -> list[NumberType]:
        import pyarrow as pa

        types = {pa.from_numpy_dtype(dtype).id: dtype for dtype in NUMBER_TYPES.values()}
        return [types.get(self.columns[j].type.id) for j in positions]

    def numbers(self, positions: Sequence[int]) -> NDArray[Any]:
        columns = [self.columns[j].to_numpy() for j in positions]
        block = columns[0][:, None] if len(columns) == 1 else np.array(columns).T
        return np.asarray(block.astype(float) if block.dtype == object else block)  # null booleans

    def cells(self, positions: Sequence[int], *, category: bool) -> list[list[Any]]:
        return [self.columns[j].to_pylist() for j in positions]


def read_arrow(column: Any) -> Column:
    """A chunked array."""
    import pyarrow as pa

    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        return _read_dictionary(column)
    if types.is_run_end_encoded(kind):
        return read_arrow(pa.chunked_array(list(map(_expand_runs, column.chunks))))
    if _is_text(kind):
        return read_text(column)
    if types.is_nested(kind):
        raise TypeError(f"it holds values of type {kind}")
    if (types.is_integer(kind) or types.is_boolean(kind)) and column.null_count:
        whole = column.cast(pa.uint8()) if types.is_boolean(kind) else column
        return Numbers("number", whole.fill_null(0).to_numpy(), column.is_null().to_numpy())
    if types.is_decimal(kind):
        near = column.cast("float64").to_numpy()
        return read_decimals(
            near, kind.scale, lambda: column.cast("large_string").cast("float64").to_numpy()
        )
    if types.is_primitive(kind) and not (types.is_time(kind) or types.is_null(kind)):
        return read_array(column.to_numpy(), getattr(kind, "tz", None))
    return interpret(factorize(as_objects(column.to_pylist())))


def _is_text(kind: Any) -> bool:
    return str(kind) in ("string", "large_string", "string_view")


def _take(values: Any, rows: Any) -> Any:
    """Arrow cannot take rows from views."""
    whole = {"string_view": "large_string", "binary_view": "large_binary"}.get(str(values.type))
    return (values.cast(whole) if whole else values).take(rows)


def _expand_runs(chunk: Any) -> Any:
    rows = np.arange(chunk.offset, chunk.offset + len(chunk))
    return _take(chunk.values, chunk.run_ends.to_numpy().searchsorted(rows, side="right"))


def _read_dictionary(column: Any) -> Levels:
    """Each chunk may have a dictionary of its own, and that may hold nulls and repeats."""
    import pyarrow as pa

    dictionaries: list[Any] = []
    places, start = [], 0  # in the dictionaries, end to end
    for chunk in column.chunks:
        if not dictionaries or not chunk.dictionary.equals(dictionaries[-1]):
            start += len(dictionaries[-1]) if dictionaries else 0
            dictionaries.append(chunk.dictionary)
        own = chunk.indices.cast("int64").fill_null(-1 - start).to_numpy()
        places.append(own + start if start else own)
    codes = places[0] if len(places) == 1 else np.concatenate(places)
    used, codes = renumber(codes)
    entries = _take(pa.chunked_array(dictionaries), used)
    if _is_text(entries.type):
        levels = read_text(entries)
    else:
        levels = factorize(as_objects(entries.to_pylist()))
    if len(levels.distinct) < len(entries):
        codes = np.append(levels.codes, -1).take(codes)
    return Levels(levels.distinct, codes, declared=True)
