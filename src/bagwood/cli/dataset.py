"""From files to features and a target: what to predict, and from which columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from ..analysis.compare import MOST_CLASS_CODES
from ..progress import progress_bar
from .options import Expected, Note, ReadOptions, Roles
from .reading.cells import Cells, Table, count, find_column
from .reading.columns import ColumnReader
from .reading.files import are_large, read_all

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(no|nr|#|index|idx|key|row|row.?(names?|number))\.?$"
    r"|^unnamed: 0$|^__index_level_)|[a-z](Id|ID)$|编号|序号|学号|編號"
)
_CLASS_NAME = re.compile(r"(?i)class|label|type|categor|group|code|类")


@dataclass(frozen=True)
class Dataset:
    """A table made ready for fitting.

    `cells` are the same rows as they stand in the file. `left_out` gives the reason for each
    unused column, and `reading` is what `predict` needs to read other files alike.
    """

    name: str
    X: pl.DataFrame
    y: pl.Series
    classify: bool
    cells: Cells
    left_out: dict[str, str]
    unlabelled: int
    reading: dict[str, Any]

    @property
    def task(self) -> str:
        return "classification" if self.classify else "regression"

    @property
    def kinds(self) -> dict[str, str]:
        return {name: kind_of(dtype) for name, dtype in self.X.schema.items()}


def kind_of(dtype: pl.DataType) -> str:
    if dtype == pl.String:
        return "category"
    return "date" if dtype == pl.Datetime else "duration" if dtype == pl.Duration else "number"


def load_dataset(paths: Sequence[Path], roles: Roles, options: ReadOptions, note: Note) -> Dataset:
    """Read the files of one table, whole."""
    with progress_bar("Reading", 100 * len(paths), are_large(paths)) as update:
        table, cells = read_all(paths, options, note, lambda done: update(int(100 * done)))
    if len(paths) > 1:
        table = replace(table, name=f"{table.name} and {count(len(paths) - 1, 'other')}")
    return build_dataset(table, cells, roles, options, note)


def build_dataset(
    table: Table, cells: Cells, roles: Roles, options: ReadOptions, note: Note
) -> Dataset:
    """Choose the target, the task and each column's kind, from rows that have been read."""
    columns = list(table.columns)
    dropped = [find_column(name, columns, "--drop") for name in roles.drop or ()]
    forced = [find_column(name, columns, "--use") for name in roles.use or ()]
    categories = [find_column(name, columns, "--category") for name in roles.category or ()]
    if len(columns) < 2:
        raise ValueError(
            f"{table.name} has one column, {columns[0][:60]!r}, but a target and a feature are "
            "needed. If it should have more, give --separator."
        )
    if roles.target is not None:
        target = find_column(roles.target, columns, "--target")
    else:
        target = next((name for name in reversed(columns) if name not in dropped), columns[-1])
        note(f"The target is the last column, {target!r} (--target picks another).")
    if target in dropped:
        raise ValueError(f"--drop names the target, {target!r}.")

    reader = ColumnReader(table, options, Expected(), note)
    task = roles.task or ("classification" if target in categories else None)
    y, classify = _read_target(reader, cells, target, task, note)
    unlabelled = y.null_count()
    cells, y = cells.filter(y.is_not_null()), y.drop_nulls()
    if unlabelled:
        note(f"Left out {count(unlabelled, 'row')} with no value in {target!r}.")

    features, left_out = {}, dict.fromkeys(dropped, "--drop")
    for name in columns:
        if name == target or name in dropped:
            continue
        # An identifier such as 536365, C536379 need not pass for a number before it is left out.
        if _ID_NAME.search(name) and name not in forced + categories:
            text = reader.text(cells, name)
            if _is_distinct(text) and not text.str.contains(r"^-?\d*[.,]\d*[1-9]").any():
                left_out[name] = "identifier"
                continue
        column = (reader.categories if name in categories else reader.infer)(cells, name)
        if column.null_count() == len(column):
            left_out[name] = "empty"
        elif name not in forced + categories and _is_identifier(column, columns):
            left_out[name] = "identifier"
        else:
            features[name] = column
    reader.say_conventions()
    for name, reason in left_out.items():
        if reason == "identifier":
            note(f"Left out {name!r}, which looks like an identifier (--use keeps it).")
        elif reason == "empty":
            note(f"Left out {name!r}, which is empty.")
    if not features:
        raise ValueError(f"No column is left to predict {target!r} from.")

    reading = {
        "file_columns": columns,
        "header": table.header,
        "separator": table.separator,
        "decimal": reader.decimal.usual,
        "day_first": reader.day_first.usual,
        "date_format": options.date_format,
        "missing": options.missing or [],
        "match_case": options.match_case,
    }
    X = pl.DataFrame(features)
    return Dataset(table.name, X, y, classify, cells, left_out, unlabelled, reading)


def _read_target(
    reader: ColumnReader, cells: Cells, name: str, task: str | None, note: Note
) -> tuple[pl.Series, bool]:
    """The target, null where a row has none, and whether it holds classes."""
    text = reader.text(cells, name)
    if text.null_count() == len(text):
        raise ValueError(f"The target {name!r} is empty. Name another column with --target.")
    if task == "regression":
        y, classify = reader.numbers(cells, name), False
    elif task == "classification" or text.str.contains("(?i)^(true|false)$").all():
        y, classify = reader.categories(cells, name), True
    else:
        y = reader.infer(cells, name)
        if y.dtype.is_temporal():
            raise ValueError(f"The target {name!r} holds dates or times. Give another --target.")
        classify = y.dtype == pl.String or _numbers_are_classes(y, note)
        if classify and y.dtype != pl.String:
            y = reader.categories(cells, name).set(y.is_null(), None)

    n_values, n_rows = y.drop_nulls().n_unique(), y.count()
    if n_values < 2:
        raise ValueError(
            f"The target {name!r} is the same in every row: there is nothing to learn."
        )
    if classify and n_values > max(n_rows / 2, MOST_CLASS_CODES):
        raise ValueError(
            f"The target {name!r} has {n_values:,} different values in {n_rows:,} rows, so it is "
            "an identifier or a quantity, not a class. Give another --target, or, for numbers, "
            "--task regression."
        )
    if classify and cells.frame[name].dtype == pl.Boolean:
        y = y == "true"
    elif classify and y.str.contains(r"^(0|-?[1-9]\d{0,17})(\.0+)?$").all():
        y = y.str.replace(r"\.0+$", "").cast(pl.Int64)
    return y, classify


def _numbers_are_classes(y: pl.Series, note: Note) -> bool:
    values = y.drop_nulls().unique().sort()
    if not 2 <= len(values) <= 100 or (values != values.round()).any():
        return False
    if len(values) == 2:
        return True
    named, few = bool(_CLASS_NAME.search(y.name)), len(values) <= MOST_CLASS_CODES
    if not (named or few) or 2 * len(values) > y.count():
        return False
    # Class codes count from 0 or 1. A run that starts higher, such as 3 to 8, is a scale.
    is_scale = values[0] > 1 and values[-1] - values[0] < 2 * len(values)
    classes = named or not is_scale
    taken, other = ("classes", "regression") if classes else ("a quantity", "classification")
    note(
        f"{y.name!r} holds {len(values)} whole numbers from {values[0]:.0f} to {values[-1]:.0f}, "
        f"taken as {taken} (--task {other} overrules that)."
    )
    return classes


def _is_distinct(column: pl.Series) -> bool:
    return column.count() >= 5 and column.drop_nulls().n_unique() >= 0.9 * column.count()


def _is_identifier(column: pl.Series, columns: Sequence[str]) -> bool:
    """Whether a column's values, whatever its name, only tell the rows apart."""
    values = column.drop_nulls()
    if len(values) < 10:
        return False
    if column.dtype == pl.String:
        # Nothing can be learnt from a category of one row, yet it tempts a tree to split.
        return values.is_unique().sum() > (0.5 if len(values) >= 100 else 0.9) * len(values)
    if not column.dtype.is_numeric() or len(columns) == 2 or (values != values.round()).any():
        return False
    if values[0] in (0, 1) and (values.diff().drop_nulls() == 1).all():
        return True
    # With no name to go by: an index that pandas wrote, or long serial numbers.
    unnamed = column.name == columns[0] == "column_1"
    is_index = values.is_unique().all() and (values < 2 * len(values)).all()
    return unnamed and (is_index or (_is_distinct(column) and (values >= 10_000).all()))
