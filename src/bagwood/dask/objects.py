"""Dask turns every column of Python objects into text. A model knows what that text stood for."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

import pandas as pd

from ..data.columns import as_objects
from ..data.schema import Schema


def restore_objects(rows: Any, schema: Schema) -> Any:
    """A partition that has the model's columns, with their booleans, numbers and dates back."""
    rows = rows.copy(deep=False)
    for j, dtype in enumerate(rows.dtypes.iloc[: len(schema.kinds)]):
        if isinstance(dtype, pd.StringDtype) and (parse := _parser(schema, j)):
            codes, texts = pd.factorize(rows.iloc[:, j])
            with suppress(ValueError):  # it really is text, which the model will name
                values = as_objects([*map(parse, texts), None])[codes]
                rows.isetitem(j, pd.Series(values, rows.index, object))
    return rows


def _parser(schema: Schema, column: int) -> Callable[[str], Any] | None:
    if column not in schema.levels:
        parsers = {"number": _number, "date": datetime.fromisoformat, "duration": _duration}
        return parsers.get(schema.kinds[column])
    levels = set(schema.levels[column])
    lost = {str(level): level for level in levels if str(level) not in levels}
    return (lambda text: lost.get(text, text)) if lost else None


def _number(text: str) -> Any:
    if text in ("True", "False"):
        return text == "True"
    return int(text) if text.removeprefix("-").isdecimal() else float(text)


def _duration(text: str) -> Any:
    if ":" not in text:  # pandas would take a bare number for nanoseconds
        raise ValueError(text)
    return pd.Timedelta(text)
