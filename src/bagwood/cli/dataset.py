"""From files to features and a target: what to predict, and from which columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from ..progress import progress_bar
from .identifiers import are_distinct_codes, has_identifier_name, is_identifier
from .options import Expected, Note, ReadOptions, Roles
from .reading.cells import Cells, Table, count, find_column
from .reading.columns import ColumnReader
from .reading.files import read_all
from .reading.paths import are_large
from .target import choose_target, read_target

_WHY_LEFT_OUT = {
    "identifier": "looks like an identifier (--use keeps it)",
    "index": "is the stored index of a data frame (--use keeps it)",
    "not a feature": "the file marks as no feature (--use keeps it)",
    "empty": "is empty",
}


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
    columns, declared = list(table.columns), table.declared
    dropped = [find_column(name, columns, "--drop") for name in roles.drop or ()]
    categories = {find_column(name, columns, "--category") for name in roles.category or ()}
    wanted = categories | {find_column(name, columns, "--use") for name in roles.use or ()}
    if len(columns) < 2:
        raise ValueError(
            f"{table.name} has one column, {columns[0][:60]!r}, but a target and a feature are "
            "needed. If it should have more, give --separator."
        )
    target = choose_target(table, roles, set(dropped), note)
    categories |= declared.categories
    reader = ColumnReader(table, options, Expected(), note)
    task = roles.task or ("classification" if target in categories else None)
    y, classify = read_target(reader, cells, target, task, note)
    unlabelled = y.null_count()
    if unlabelled:
        cells, y = cells.filter(y.is_not_null()), y.drop_nulls()
        note(f"Left out {count(unlabelled, 'row')} with no value in {target!r}.")

    features, left_out = {}, dict.fromkeys(dropped, "--drop")
    for name in columns:
        if name == target or name in left_out:
            continue
        if name not in wanted:
            if name in declared.folders and cells.frame[name].n_unique() == 1:
                continue  # a folder above the whole table, which new files need not be in
            if name in declared.unused:
                left_out[name] = declared.unused[name]
                continue
            # An identifier such as 536365, C536379 need not pass for a number to be left out.
            if has_identifier_name(name, columns) and are_distinct_codes(reader.text(cells, name)):
                left_out[name] = "identifier"
                continue
        column = (reader.categories if name in categories else reader.infer)(cells, name)
        if column.null_count() == len(column):
            left_out[name] = "empty"
        elif name not in wanted and is_identifier(column, columns, table.header):
            left_out[name] = "identifier"
        else:
            features[name] = column
    reader.units = {x: unit for x, unit in reader.units.items() if x not in left_out}
    reader.say_conventions()
    for name, reason in left_out.items():
        if reason in _WHY_LEFT_OUT:
            note(f"Left out {name!r}, which {_WHY_LEFT_OUT[reason]}.")
    if not features:
        raise ValueError(f"No column is left to predict {target!r} from.")

    reading = {
        "file_columns": [name for name in columns if name not in declared.folders],
        "header": table.header,
        "separator": table.separator,
        "encoding": table.encoding,
        "na_is_code": sorted(reader.na_is_code),
        "units": reader.units,
        "decimal": reader.decimal.usual,
        "day_first": reader.day_first.usual,
        "date_format": options.date_format,
        "missing": options.missing or [],
        "match_case": options.match_case,
    }
    X = pl.DataFrame(features)
    return Dataset(table.name, X, y, classify, cells, left_out, unlabelled, reading)
