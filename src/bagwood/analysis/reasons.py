"""The columns that moved each prediction most, in words such as "age = 31"."""

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ..data.arrays import Floats, Matrix
from ..data.calendar import on_clock
from ..data.encoders import UNSEEN
from ..data.schema import Schema
from ..data.words import beginning
from .formatting import write_number, write_value
from .tabular import Columns, Tabular

_KEPT_DIGITS, _ROUNDED_DIGITS = 6, 4
_LONGEST_WHOLE = 80  # characters; more are free text, of which a reason quotes the beginning


class Reasons(pl.DataFrame):
    """A frame that a notebook shows with its text whole, where Polars would cut off the values."""

    def _repr_html_(self, **_: object) -> str:
        return _Shown(self)._repr_html_() if self.width else super()._repr_html_()

    def __reduce__(self) -> Any:
        """It is pickled as a plain frame, so that this class can move."""
        return pl.DataFrame, (self.get_columns(),)


@dataclass(frozen=True, eq=False, repr=False)
class _Shown(Tabular):
    frame: pl.DataFrame

    def _title(self) -> str:
        return "Reasons"

    def _columns(self) -> Columns:
        return [(column.name, column.to_numpy()) for column in self.frame]


def strongest(column_at: Callable[[int], pl.Series], effects: Floats, most: int) -> Reasons:
    """The columns reason_1, effect_1, reason_2 and so on. `effects` is (rows, columns)."""
    order = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :most]
    chosen = order.ravel()
    by_column = np.argsort(chosen, kind="stable")
    used, starts = np.unique(chosen[by_column], return_index=True)
    rows_of = np.split(by_column // order.shape[1], starts[1:])
    words = _in_words([column_at(int(j)).gather(x) for j, x in zip(used, rows_of, strict=True)])
    columns = {}
    for k, places in enumerate(np.argsort(by_column).reshape(order.shape).T):
        columns[f"reason_{k + 1}"] = words.gather(places)
        columns[f"effect_{k + 1}"] = pl.Series(effects[np.arange(len(order)), order[:, k]] + 0.0)
    return Reasons(columns)


def decode_column(
    rows: Matrix, schema: Schema, given: Mapping[int, Any], names: Sequence[str], j: int
) -> pl.Series:
    """A column of encoded rows, as the user gave it."""
    cells = np.ravel(rows[:, j] if isinstance(rows, np.ndarray) else rows[:, [j]].toarray())
    kind, cells = schema.kinds[j], cells.astype(float)
    if kind in ("category", "text") and j in given:
        return pl.Series(names[j], [_write_level(x) for x in given[j]], pl.String)
    if kind == "category":
        levels = dict(enumerate(schema.levels[j])) | {UNSEEN: "unseen level"}
        return _write_each(cells, lambda x: _write_level(levels[x])).rename(names[j])
    if j in schema.origins:
        return _write_each(cells, partial(write_value, schema, j)).rename(names[j])
    if kind == "date":
        return pl.Series(names[j], on_clock(cells, given.get(j)).astype("M8[us]"))
    if j in given:
        return pl.Series(names[j], cells, nan_to_null=True).cast(pl.Boolean)
    return pl.Series(names[j], cells.astype("m8[us]") if kind == "duration" else cells)


def _in_words(columns: Sequence[pl.Series]) -> pl.Series:
    """Each cell, column after column."""
    return pl.concat(
        [(f"{x.name} = " + _as_text(x).fill_null("missing")).rename("") for x in columns]
    )


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Datetime:
        return column.dt.to_string("%F %T%.f").str.strip_suffix(" 00:00:00")
    if column.dtype == pl.Duration:
        return _write_each(column.dt.total_microseconds().to_numpy(), _write_duration)
    if column.dtype.is_float() or column.dtype.is_decimal():
        return _write_each(column.cast(pl.Float64).to_numpy(), _write_rounded)
    texts = column.cast(pl.String)
    is_long = (texts.str.len_chars() > _LONGEST_WHOLE).arg_true()
    return texts.clone().scatter(
        is_long, pl.Series(map(beginning, texts[is_long]), dtype=pl.String)
    )


def _write_each(cells: Floats, write: Callable[[Any], str | None]) -> pl.Series:
    distinct, places = np.unique(cells, return_inverse=True)
    texts = [write(x) if x == x else None for x in distinct.tolist()]
    return pl.Series(texts, dtype=pl.String).gather(places)


def _write_level(level: object) -> str | None:
    """Booleans are written as Polars writes them."""
    if level is None:
        return None
    return str(level).lower() if isinstance(level, bool) else str(level)


def _write_duration(microseconds: float) -> str:
    return "-" * (microseconds < 0) + str(dt.timedelta(microseconds=abs(microseconds)))


def _write_rounded(x: float) -> str:
    """A short number may be a price or a code, and stays as it is. No whole part is rounded."""
    short = f"{x + 0.0:.{_KEPT_DIGITS}g}"
    if abs(x) < 10**_KEPT_DIGITS and x in (float(short), float(np.float32(short))):
        return short
    return write_number(x, _ROUNDED_DIGITS)
