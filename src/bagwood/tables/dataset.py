"""From files to features and a target: what to predict, and from which columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from inspect import signature
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl

from ..data.arrays import Floats, Indices
from ..progress import progress_bar
from .cells import Cells, Table, find_column
from .columns import ColumnReader
from .conventions import Conventions
from .files import read_all
from .identifiers import are_distinct_codes, has_identifier_name, is_identifier
from .messages import Note, count
from .options import ReadOptions, Roles
from .paths import are_large
from .row_roles import read_groups, read_time, read_weights
from .target import choose_target, read_target

_WHY_LEFT_OUT = {
    "identifier": "looks like an identifier (--use keeps it)",
    "index": "is the stored index of a data frame (--use keeps it)",
    "not a feature": "the file marks as no feature (--use keeps it)",
    "empty": "is empty",
}


class OwnLabels(Protocol):
    """What a `Kind` has in place of the usual target."""

    def choose_labels(
        self, table: Table, roles: Roles, dropped: set[str], taken: set[str], note: Note
    ) -> dict[str, str]: ...

    def read_labels(
        self, reader: ColumnReader, cells: Cells, labels: Mapping[str, str]
    ) -> pl.Series: ...


@dataclass(frozen=True)
class Dataset:
    """A table made ready for fitting.

    `cells` are the same rows as they stand in the file. `left_out` gives the reason for each
    unused column, and `conventions` is how to read other files alike. In a part of the table,
    `cells` are still those of the whole, and `rows` gives the part's places among them.
    """

    name: str
    X: pl.DataFrame
    y: pl.Series
    classify: bool
    cells: Cells
    left_out: dict[str, str]
    unlabelled: int
    conventions: Conventions
    time: pl.Series | None = None
    groups: pl.Series | None = None  # numbered from 0
    weights: pl.Series | None = None
    rows: Indices | None = None
    labels: dict[str, str] = field(default_factory=dict)  # the columns of y, by their flags' names

    @property
    def metric(self) -> str:
        return "accuracy" if self.classify else "r2"

    @property
    def task(self) -> str:
        return "classification" if self.classify else "regression"

    @property
    def kinds(self) -> dict[str, str]:
        return {name: kind_of(dtype) for name, dtype in self.X.schema.items()}

    @property
    def to_fit(self) -> pl.DataFrame:
        return declare_categories(self.X)

    @cached_property
    def row_weights(self) -> Floats:
        """With 1 as the largest, so that no sum of them overflows."""
        weights = np.ones(len(self.y)) if self.weights is None else self.weights.to_numpy()
        return weights / (weights.max(initial=0) or 1)

    def fit_arguments(self, model: Any) -> dict[str, Any]:
        """What `fit` takes beside X and y. AdaBoost has no bags, so only its folds heed groups."""
        given = {"sample_weight": self.weights, "groups": self.groups}
        taken = signature(model.fit).parameters
        return {k: x.to_numpy() for k, x in given.items() if x is not None and k in taken}

    def take(self, rows: Indices) -> "Dataset":
        own = {name: getattr(self, name) for name in ("X", "y", "time", "groups", "weights")}
        parts = {name: x[rows] for name, x in own.items() if x is not None}
        return replace(self, **parts, rows=rows if self.rows is None else self.rows[rows])

    def sample(self, most: int) -> "Dataset":
        if len(self.y) <= most:
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(len(self.y), most, False)))

    def cell_column(self, name: str) -> pl.Series:
        """Any column of the file, as it stands there."""
        return self.cells.frame[name] if self.rows is None else self.cells.frame[name][self.rows]

    def place(self, row: int) -> str:
        """Such as "line 12"."""
        place = self.cells.place(row if self.rows is None else int(self.rows[row]))
        return place.removeprefix(f"{self.name}, ")


def declare_categories(X: pl.DataFrame) -> pl.DataFrame:
    """Each column's kind is settled, but `fit` would look for numbers and dates in plain text."""
    return pl.DataFrame([x.cast(pl.Categorical) if x.dtype == pl.String else x for x in X])


def kind_of(dtype: pl.DataType) -> str:
    if dtype == pl.String:
        return "category"
    return "date" if dtype == pl.Datetime else "duration" if dtype == pl.Duration else "number"


def any_of(labels: Mapping[str, str]) -> str:
    return " or ".join(map(repr, labels.values()))


def load_dataset(
    paths: Sequence[Path],
    roles: Roles,
    options: ReadOptions,
    note: Note,
    own: OwnLabels | None = None,
) -> Dataset:
    """Read the files of one table, whole."""
    with progress_bar("Reading", 100 * len(paths), are_large(paths)) as update:
        table, cells = read_all(paths, options, note, lambda done: update(int(100 * done)))
    if len(paths) > 1:
        table = replace(table, name=f"{table.name} and {count(len(paths) - 1, 'other')}")
    return build_dataset(table, cells, roles, options, note, own)


def build_dataset(
    table: Table,
    cells: Cells,
    roles: Roles,
    options: ReadOptions,
    note: Note,
    own: OwnLabels | None = None,
) -> Dataset:
    """Choose the target, the task and each column's kind, from rows that have been read."""
    columns, declared = list(table.columns), table.declared
    dropped = [find_column(name, columns, "--drop") for name in roles.drop or ()]
    categories = {find_column(name, columns, "--category") for name in roles.category or ()}
    wanted = categories | {find_column(name, columns, "--use") for name in roles.use or ()}
    if len(columns) < 2 and not own:
        raise ValueError(
            f"{table.name} has one column, {columns[0][:60]!r}, but a target and a feature are "
            "needed. If it should have more, give --separator."
        )
    of_rows = {f"--{r}": find_column(name, columns, f"--{r}") for r, name in roles.of_rows.items()}
    choice = table, roles, set(dropped), set(of_rows.values()), note
    labels = own.choose_labels(*choice) if own else {"target": choose_target(*choice)}
    _check_roles({f"--{role}": name for role, name in labels.items()} | of_rows, wanted)
    categories |= declared.categories
    reader = ColumnReader(table, options, Conventions(), note)
    target = labels.get("target", "")
    if own:
        y, classify = own.read_labels(reader, cells, labels).rename(target), False
    else:
        task = roles.task or ("classification" if target in categories else None)
        y, classify = read_target(reader, cells, target, task, note)
    unlabelled = y.null_count()
    if unlabelled == len(y):
        raise ValueError(f"Every row of {table.name} lacks a value in {any_of(labels)}.")
    if unlabelled:
        cells, y = cells.filter(y.is_not_null()), y.drop_nulls()
        note(f"Left out {count(unlabelled, 'row')} with no value in {any_of(labels)}.")

    features, left_out = {}, dict.fromkeys(dropped, "drop")
    left_out |= {name: flag[2:] for flag, name in of_rows.items() if flag != "--time"}
    time = read_time(reader, cells, of_rows["--time"], note) if "--time" in of_rows else None
    groups = read_groups(reader, cells, of_rows["--group"], note) if "--group" in of_rows else None
    weights = read_weights(reader, cells, of_rows["--weight"]) if "--weight" in of_rows else None
    for name in columns:
        if name in labels.values() or name in left_out:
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
    reader.units = {
        x: unit for x, unit in reader.units.items() if left_out.get(x, "weight") == "weight"
    }
    reader.say_conventions()
    for name, reason in left_out.items():
        if reason in _WHY_LEFT_OUT:
            note(f"Left out {name!r}, which {_WHY_LEFT_OUT[reason]}.")
    if not features:
        purpose = f"predict {target!r}" if labels else "learn"
        raise ValueError(f"No column is left to {purpose} from.")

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
    data = Dataset(
        table.name, X, y, classify, cells, left_out, unlabelled, Conventions.unpack(reading)
    )
    return replace(data, time=time, groups=groups, weights=weights, labels=labels)


def _check_roles(columns: dict[str, str], features: set[str]) -> None:
    taken: dict[str, str] = {}
    for flag, name in columns.items():
        if taken.setdefault(name, flag) != flag:
            raise ValueError(f"{taken[name]} and {flag} name the same column, {name!r}.")
        # --category makes an ordinary target one of classes, but not a time to an event.
        is_label = flag in ("--target", "--event") and "--event" in columns
        if (is_label or flag in ("--group", "--weight")) and name in features:
            raise ValueError(
                f"The column of {flag}, {name!r}, is no feature for --use or --category."
            )
