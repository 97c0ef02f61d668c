"""Results as tables: a frame on request, and HTML in a notebook."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.to_frame import to_frame
from ..data.to_html import to_html
from ..exports import PickledByName

SHOWN_ROWS, SHOWN_COLUMNS = 20, 30

Columns = Sequence[tuple[str, Any]]
"""Names and arrays. The arrays are broadcast to one shape, and each place in it is a row."""


class Tabular(PickledByName):
    """A result says what its columns are, in `_columns`."""

    def to_frame(self, library: str = "polars") -> Any:
        """Return this result as a data frame.

        Parameters
        ----------
        library : {"polars", "pandas"}, default="polars"
            The library whose data frame is returned. pandas is not installed with bagwood.

        Returns
        -------
        DataFrame
        """
        return to_frame(self._table(), library)

    def _columns(self) -> Columns:
        raise NotImplementedError

    def _title(self) -> str:
        return type(self).__name__

    def _table(self) -> dict[str, NDArray[Any]]:
        """Where two columns have one name, the later keeps it and the other gains a "_"."""
        columns = [(name, _as_array(values)) for name, values in self._columns()]
        shape = np.broadcast_shapes(*{values.shape for _, values in columns})
        table: dict[str, NDArray[Any]] = {}
        for name, values in reversed(columns):
            while name in table:
                name += "_"
            table[name] = np.broadcast_to(values, shape)
        return dict(reversed(table.items()))

    def _repr_html_(self) -> str:
        table = self._table()
        shown = dict(islice(table.items(), SHOWN_COLUMNS))
        n_rows, caption = next(iter(table.values())).size, self._title()
        if n_rows > SHOWN_ROWS or len(table) > SHOWN_COLUMNS:
            caption += f": the start of {n_rows:,} rows × {len(table):,} columns; see to_frame()"
        cells = [_written(values.flat[:SHOWN_ROWS]) for values in shown.values()]
        return to_html(caption, list(shown), zip(*cells, strict=True))


def along(values: Any, axis: int, n_axes: int) -> NDArray[Any]:
    """Labels for one axis of a table that has several."""
    return _as_array(values).reshape([-1 if k == axis else 1 for k in range(n_axes)])


def _as_array(values: Any) -> NDArray[Any]:
    """Text stays Python's, since NumPy's drops trailing NULs and pads all to the longest."""
    is_text = isinstance(values, list) and any(isinstance(x, str) for x in values)
    return np.array(values, object) if is_text else np.asarray(values)


def _written(values: NDArray[Any]) -> list[str]:
    if values.dtype.kind == "M":
        return [x.replace("T", " ") for x in np.datetime_as_string(values, unit="auto").tolist()]
    return [f"{x:.6g}" if isinstance(x, float) else str(x) for x in values.tolist()]
