"""pandas frames."""

from collections.abc import Sequence
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import is_instance
from ..columns import Column, Levels, Numbers, interpret, read_array, read_codes
from .arrow import read_arrow
from .frame import NUMBER_TYPES, Frame, NumberType, Stored

_MANY_LEVELS = 1000
_PLAIN = set(NUMBER_TYPES.values())


class PandasFrame(Frame):
    def __init__(self, frame: Any) -> None:
        self.native, self.labels, self.n_rows = frame, frame.columns.tolist(), len(frame)
        self._lock = Lock()

    @cached_property
    def columns(self) -> list[Any]:  # type: ignore[override]
        return [column for _, column in self.native.items()]

    @cached_property
    def _dtypes(self) -> list[Any]:
        return list(self.native.dtypes.to_numpy())

    def column(self, position: int, *, category: bool = False) -> Column:
        return read_pandas(self._series(position))

    def number_types(self, positions: Sequence[int]) -> list[NumberType]:
        return [_number_type(self._dtypes[position]) for position in positions]

    def numbers(self, positions: Sequence[int]) -> NDArray[Any]:
        nullable = not all(isinstance(self._dtypes[j], np.dtype) for j in positions)
        part = self._part(positions)
        return np.asarray(part.to_numpy(float, na_value=np.nan) if nullable else part.to_numpy())

    def cells(self, positions: Sequence[int], *, category: bool) -> list[list[Any]]:
        cells: dict[int, list[Any]] = {}
        # pandas would turn all of a categorical's levels into objects, and may round integers.
        may_have_levels = category or len(positions) < len(self.labels)
        for j, dtype in enumerate(self._dtypes if may_have_levels else ()):
            levels = getattr(dtype, "categories", None)
            if levels is not None and (len(levels) > _MANY_LEVELS or levels.dtype.kind in "iu"):
                array = self._series(j).array
                values = (array[i] for i in range(self.n_rows))
                cells[j] = [int(x) if isinstance(x, np.integer) else x for x in values]
            elif hasattr(getattr(dtype, "pyarrow_dtype", None), "value_type"):  # dictionaries, runs
                cells[j] = self._series(j).array.__arrow_array__().to_pylist()
            elif not getattr(dtype, "isnative", True):  # pandas 2 cannot take big-endian columns
                cells[j] = self._series(j).to_numpy().tolist()
        others = [j for j in range(len(self.labels)) if j not in cells]
        cells.update(zip(others, self._part(others).to_numpy(object).T.tolist(), strict=True))
        return [cells[position] for position in positions]

    def stored(self, positions: Sequence[int]) -> list[Stored | None]:
        return [self._stored(position) for position in positions]

    def _stored(self, position: int) -> Stored | None:
        dtype = self._dtypes[position]
        if not hasattr(dtype, "fill_value") or dtype.subtype not in _PLAIN:
            return None
        if not isinstance(dtype.fill_value, int | float | np.generic) or dtype.fill_value != 0:
            return None
        array = self._series(position).array
        if Numbers("number", array.sp_values).origin():
            return None
        return array.sp_index.to_int_index().indices, array.sp_values

    def _series(self, position: int) -> Any:
        label = self.labels[position]  # by name is twice as quick, where that is one column
        with self._lock:  # pandas builds its table of names on first use
            return self.native[label] if type(label) is str else self.native.iloc[:, position]

    def _part(self, positions: Sequence[int]) -> Any:
        if list(positions) == list(range(len(self.labels))):
            return self.native
        if len(positions) == 1:
            return self._series(positions[0]).to_frame()
        return self.native.take(positions, axis=1)


def _number_type(dtype: Any) -> NumberType:
    if not isinstance(dtype, np.dtype):  # a nullable type says which NumPy type it extends
        dtype = getattr(dtype, "numpy_dtype", None)
    return dtype if dtype in _PLAIN else None


def read_pandas(series: Any) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return read_array(series.to_numpy())
    array = series.array
    if is_instance(array, "pandas.arrays", "ArrowExtensionArray"):
        return read_arrow(array.__arrow_array__())
    if hasattr(dtype, "categories"):
        codes, levels = array.codes, dtype.categories
        return read_codes(codes, lambda rows: levels.take(codes[rows]).tolist(), declared=True)
    if (kind := _number_type(dtype)) is not None:
        if kind.kind == "f":
            return read_array(array.to_numpy(kind, na_value=np.nan))
        if not (missing := array.isna()).any():
            return read_array(array.to_numpy(kind))
        whole = array.to_numpy(kind, na_value=kind.type(0))
        return Numbers("number", whole.view(np.uint8) if kind.kind == "b" else whole, missing)
    if dtype.name.startswith("period"):
        return read_array(series.dt.start_time.to_numpy())
    if hasattr(dtype, "tz"):
        return read_array(array.tz_convert(None).to_numpy(), dtype.tz)
    codes, distinct = array.factorize()
    return interpret(Levels(list(distinct), codes))
