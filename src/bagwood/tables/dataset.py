"""From files to features and a target: what to predict, and from which columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from inspect import signature
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
import polars as pl

from ..data.arrays import Floats, Indices
from ..data.columns import Column
from ..data.frames.polars import read_polars
from ..data.words import PROSE, is_free_text, is_prose
from .cells import Cells, Table, find_column
from .columns import ColumnReader
from .conventions import Conventions
from .files import read_all
from .given import native
from .identifiers import are_distinct_codes, has_identifier_name, is_identifier
from .messages import Note, count, option
from .options import ReadOptions, Roles
from .paths import are_large
from .row_roles import ROLE_READERS
from .target import choose_target, read_target

Texts = Literal["auto"] | tuple[str, ...]
"""The columns that the model will read as words."""

_WHY_LEFT_OUT = {
    "identifier": "looks like an identifier",
    "free text": "has a value of its own in most rows",
    "index": "is the stored index of a data frame",
    "not a feature": "the file marks as no feature",
    "empty": "is empty",
}


class OwnLabels(Protocol):
    """Chooses and reads the truth for a model that has no ordinary target."""

    def choose_labels(
        self, table: Table, roles: Roles, dropped: set[str], taken: set[str], note: Note
    ) -> dict[str, str]: ...

    def read_labels(
        self, reader: ColumnReader, cells: Cells, labels: Mapping[str, str]
    ) -> pl.Series: ...


@dataclass(frozen=True)
class Dataset:
    """A table made ready for fitting or scoring."""

    name: str
    X: pl.DataFrame  # from Python, a `GivenTable` stands in for it
    y: pl.Series
    classify: bool
    cells: Cells  # the rows as they stand in the file; in a part, still those of the whole table
    left_out: dict[str, str]  # the reason for each column that is not used
    unlabelled: int  # how many rows were left out for having no truth
    conventions: Conventions = field(default_factory=Conventions)
    time: pl.Series | None = None
    groups: pl.Series | None = None  # numbered from 0
    weights: pl.Series | None = None
    rows: Indices | None = None  # in a part, its places among the cells
    labels: dict[str, str] = field(default_factory=dict)  # the columns of y, by role
    kept: Sequence[str] = ()  # the columns of the cells to show beside a report's rows
    categories: Sequence[str] = ()  # the columns of X that the user named as such

    @property
    def task(self) -> str:
        return "classification" if self.classify else "regression"

    @property
    def kinds(self) -> dict[str, str]:
        return {name: kind_of(dtype) for name, dtype in self.X.schema.items()}

    @property
    def texts(self) -> list[str]:
        """The columns that AutoForest reads as words."""
        strings = (x for x in self.X if x.dtype == pl.String and x.name not in self.categories)
        return [x.name for x in strings if is_free_text(read_polars(x))]

    @property
    def to_fit(self) -> Any:
        return declare_categories(self.X) if isinstance(self.X, pl.DataFrame) else native(self.X)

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


class ColumnChoice:
    """What the user and the file say of each column, and the reading that follows from it."""

    def __init__(self, reader: ColumnReader, roles: Roles, texts: Texts = ()) -> None:
        self._reader, self._table = reader, reader.table
        self._finds_text = texts == "auto"
        self._is_text: Callable[[Column], bool] = is_free_text if self._finds_text else is_prose
        self._texts = () if self._finds_text else texts
        self.dropped = self._find(roles.drop, "drop")
        categories = self._find(roles.category, "category")
        self.wanted = {*categories, *self._find(roles.use, "use")}
        self.categories = {*categories, *self._table.declared.categories}

    def _find(self, names: Sequence[str] | None, role: str) -> list[str]:
        return [find_column(name, self._table.columns, option(role)) for name in names or ()]

    def candidates(self, cells: Cells) -> list[str]:
        """Not those dropped, nor a folder above the whole table, which new files need not be in."""
        folders = set(self._table.declared.folders) - self.wanted
        passed_over = {*self.dropped, *(x for x in folders if cells.frame[x].n_unique() == 1)}
        return [name for name in self._table.columns if name not in passed_over]

    def is_code(self, cells: Cells, name: str) -> bool:
        """Whether it is an identifier by name. 536365, C536379 then need not pass for numbers."""
        is_named = name not in self.wanted and has_identifier_name(name, self._table.columns)
        return is_named and are_distinct_codes(self._reader.text(cells, name))

    def read(self, cells: Cells, name: str) -> pl.Series:
        if name in self.categories:
            return self._reader.categories(cells, name)
        return self._reader.infer(cells, name, self._is_text)

    def feature(self, cells: Cells, name: str) -> pl.Series | str:
        """A column to learn from, or the reason to leave it out."""
        table, is_wanted = self._table, name in self.wanted
        if name in table.declared.unused and not is_wanted:
            return table.declared.unused[name]
        if name in self._texts:
            return self._reader.text(cells, name)
        if self.is_code(cells, name):
            return "identifier"
        column = self.read(cells, name)
        if not column.count():
            return "empty"
        may_be_text = column.dtype == pl.String and name not in self.categories & self.wanted
        why = "identifier"
        if may_be_text and self._is_text(values := read_polars(column)):
            if self._finds_text:
                return column
            how = f"train {option('model', 'auto')}"
            self._reader.note(f"Column {name!r} is free text, which only AutoForest reads ({how}).")
            why = "free text" if is_free_text(values, PROSE) else why  # Phrases may be names.
        if not is_wanted and is_identifier(column, table.columns, table.header):
            return why
        return column


def load_dataset(
    paths: Sequence[Path],
    roles: Roles,
    options: ReadOptions,
    note: Note,
    own: OwnLabels | None = None,
    texts: Texts = (),
) -> Dataset:
    """Read the files of one table, whole."""
    table, cells = read_all(paths, options, note, are_large(paths))
    reader = ColumnReader(table, options, Conventions(), note)
    return build_dataset(reader, cells, roles, own, texts)


def build_dataset(
    reader: ColumnReader,
    cells: Cells,
    roles: Roles,
    own: OwnLabels | None = None,
    texts: Texts = (),
) -> Dataset:
    """Choose the target, the task and each column's kind, from rows that have been read."""
    table, note = reader.table, reader.note
    choice = ColumnChoice(reader, roles, texts)
    if len(table.columns) < 2 and not own:
        raise ValueError(
            f"{table.name} has one column, {table.columns[0][:60]!r}, but a target and a feature "
            f"are needed. If it should have more, give {option('separator')}."
        )
    of_rows = {
        role: find_column(x, table.columns, option(role)) for role, x in roles.of_rows.items()
    }
    known = table, roles, set(choice.dropped), set(of_rows.values()), note
    labels = own.choose_labels(*known) if own else {"target": choose_target(*known)}
    _check_roles(labels | of_rows, choice.wanted, own is None)
    target = labels.get("target", "")
    if own:
        y, classify = own.read_labels(reader, cells, labels).rename(target), False
    else:
        task = roles.task or ("classification" if target in choice.categories else None)
        y, classify = read_target(reader, cells, target, task)
    unlabelled = y.null_count()
    if unlabelled == len(y):
        raise ValueError(f"Every row of {table.name} lacks a value in {any_of(labels)}.")
    if unlabelled:
        cells = cells.filter(y.is_not_null())
        note(f"Left out {count(unlabelled, 'row')} with no value in {any_of(labels)}.")

    by_role = {role: ROLE_READERS[role](reader, cells, name) for role, name in of_rows.items()}
    left_out = dict.fromkeys(choice.dropped, "drop")
    left_out |= {name: role for role, name in of_rows.items() if role != "time"}
    features = []
    for name in choice.candidates(cells):
        if name not in labels.values() and name not in left_out:
            found = choice.feature(cells, name)
            if isinstance(found, str):
                left_out[name] = found
            else:
                features.append(found)
    for name in left_out.keys() - {of_rows.get("weight")}:
        reader.units.pop(name, None)
    reader.say_conventions()
    for name, reason in left_out.items():
        if reason in _WHY_LEFT_OUT:
            remedy = "" if reason == "empty" else f" ({option('use')} keeps it)"
            note(f"Left out {name!r}, which {_WHY_LEFT_OUT[reason]}{remedy}.")
    if not features:
        purpose = f"predict {target!r}" if labels else "learn"
        raise ValueError(f"No column is left to {purpose} from.")
    X = pl.DataFrame(features)
    data = Dataset(table.name, X, y.drop_nulls(), classify, cells, left_out, unlabelled)
    time, groups, weights = map(by_role.get, ("time", "group", "weight"))
    data = replace(data, time=time, groups=groups, weights=weights)
    named = [name for name in X.columns if name in choice.categories & choice.wanted]
    return replace(data, labels=labels, categories=named, conventions=reader.conventions())


def _check_roles(columns: dict[str, str], wanted: set[str], is_ordinary: bool) -> None:
    taken: dict[str, str] = {}
    for role, name in columns.items():
        if taken.setdefault(name, role) != role:
            both = f"{option(taken[name])} and {option(role)}"
            raise ValueError(f"{both} name the same column, {name!r}.")
        # An ordinary target can be taken as categories, but a time to an event cannot.
        may_be_wanted = role == "time" or (role == "target" and is_ordinary)
        if name in wanted and not may_be_wanted:
            raise ValueError(
                f"The column of {option(role)}, {name!r}, is no feature for {option('use')} or "
                f"{option('category')}."
            )
