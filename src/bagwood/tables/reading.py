"""`read_table`: the command line's reading, for Python."""

import logging
import os
from collections.abc import Iterable
from dataclasses import fields
from io import IOBase
from numbers import Real
from typing import Any

import polars as pl

from ..checks import is_whole
from ..data.frames.polars import read_polars
from ..data.words import is_prose
from .columns import ColumnReader
from .conventions import Conventions
from .dataset import ColumnChoice
from .files import read_all
from .messages import suggest
from .options import ReadOptions, Roles
from .paths import expand

FilePath = str | os.PathLike[str]
_OPTIONS = [*(field.name for field in fields(ReadOptions)), "drop", "category"]


def read_table(source: FilePath | Iterable[FilePath], **options: Any) -> pl.DataFrame:
    """Read a table, and type its columns, as `bagwood train` does.

    Every column is returned, identifiers too. The choices that were made, such as the encoding or
    rows that were skipped, go to the logger "bagwood" at the level INFO.

    Parameters
    ----------
    source : path, or list of paths
        Delimited text, Parquet, a spreadsheet, ARFF or LIBSVM; a folder; or a glob pattern. Several
        files are parts of one table.
    **options
        `separator`, `decimal`, `encoding`, `header_row` (from 1), `no_header`, `sheet`, `missing`,
        `day_first`, `date_format`, `century_start` and `match_case` overrule what is detected.
        `drop` names columns to leave out, and `category` those to take as categories.

    Returns
    -------
    polars.DataFrame
        Numbers, dates, free text and `Categorical` columns, with nulls where values are missing.

    Raises
    ------
    ValueError
        If the table is malformed or ambiguous. The message names the place and the option.
    """
    if unknown := next((name for name in options if name not in _OPTIONS), None):
        hint = suggest(unknown, _OPTIONS, "options")
        raise TypeError(f"read_table has no option {unknown!r}. {hint}")
    given = {name: _checked(name, value) for name, value in options.items() if value is not None}
    roles = Roles(drop=given.pop("drop", None), category=given.pop("category", None))
    reading = ReadOptions(**given)
    paths = _as_list(source)
    if not paths or not all(isinstance(path, str | os.PathLike) and path for path in paths):
        raise TypeError(f"source takes a path or a list of paths, not {repr(source)[:60]}.")
    note = logging.getLogger("bagwood").info
    table, cells = read_all(expand(map(os.fspath, paths)), reading, note, show_progress=False)
    reader = ColumnReader(table, reading, Conventions(), note)
    choice = ColumnChoice(reader, roles)
    columns = []
    for name in choice.candidates(cells):
        is_code = choice.is_code(cells, name)
        column = _codes(reader.text(cells, name)) if is_code else choice.read(cells, name)
        is_string = column.dtype == pl.String
        if is_string and (name in choice.categories or not is_prose(read_polars(column))):
            column = column.cast(pl.Categorical)
        columns.append(column)
    reader.say_conventions()
    return pl.DataFrame(columns)


def _codes(text: pl.Series) -> pl.Series:
    """Identifiers as whole numbers, unless that would change one, such as 007."""
    numbers = text.cast(pl.Int64, strict=False)
    return numbers if numbers.cast(pl.String).equals(text) else text


def _checked(name: str, value: Any) -> Any:
    """An option's value in the form that the command line would give it."""
    if name in ("missing", "drop", "category"):
        takes, words = "text, or a list of it", _as_list(value)
        if all(isinstance(x, str | Real if name == "missing" else str) for x in words):
            return list(map(str, words))
    elif name in ("header_row", "century_start"):
        takes = "a whole number"
        if is_whole(value):
            return int(value)
    else:
        is_switch = name in ("no_header", "day_first", "match_case")
        takes = "True or False" if is_switch else "text"
        if isinstance(value, bool if is_switch else str):
            return value
    raise TypeError(f"{name} takes {takes}, not {value!r}.")


def _as_list(value: Any) -> list[Any]:
    """Text, a dict, an open file and a data frame can be iterated over, but are each one thing."""
    is_one = isinstance(value, str | dict | IOBase) or hasattr(value, "columns")
    return list(value) if isinstance(value, Iterable) and not is_one else [value]
