"""Read a new table as a model's schema demands, with no guessing at kinds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from ..data.schema import Schema
from .cells import Cells, Table, find_column, match_names
from .columns import ColumnReader
from .conventions import Conventions
from .messages import Note, count, listing, suggest
from .options import ReadOptions
from .ranges import RangeCounter
from .row_roles import checked_weights
from .values.categories import Levels


def column_names(schema: Schema) -> list[str]:
    """A model's columns. Those of an array are called as those of a file with no header."""
    return list(schema.names or (f"column_{n + 1}" for n in range(len(schema.kinds))))


def saved_labels(notes: Mapping[str, Any]) -> dict[str, str]:
    """The training file's columns that held the truth, by role: {"target": "days"}."""
    trained = notes.get("training", {})
    return trained.get("labels", {"target": trained["target"]} if "target" in trained else {})


def saved_identifiers(notes: Mapping[str, Any]) -> list[str]:
    """The columns that told the training rows, or their groups, apart."""
    left_out = notes.get("training", {}).get("left_out", {})
    whys = ("identifier", "group")  # A reason that is an option was saved as the user typed it.
    return [name for why in whys for name in left_out if left_out[name].lstrip("-") == why]


class FeatureReader:
    """Gives a model its columns from one table after another.

    `notes` are those saved with the model, and `classes` are empty unless it is a classifier.
    `unseen_rows` says what the model does with a category that it has not seen.
    """

    def __init__(
        self,
        schema: Schema,
        notes: Mapping[str, Any],
        options: ReadOptions,
        note: Note,
        classes: Sequence[object] = (),
        unseen_rows: str = "go the way of the majority",
    ) -> None:
        self._schema, self._note, self._unseen_rows = schema, note, unseen_rows
        self._names, self.classes = column_names(schema), list(classes)
        self._trained_labels = list(saved_labels(notes).values())
        self.identifiers = saved_identifiers(notes)
        self._from_python = not notes.get("training")
        self._ranges = notes.get("ranges", {})
        trained = Conventions.unpack(notes.get("reading", {}))
        self._file_columns = trained.file_columns or self._names
        self.options = replace(
            options,
            missing=[*trained.missing, *(options.missing or ())],
            date_format=options.date_format or trained.date_format,
            match_case=options.match_case or trained.match_case,
        )
        header = trained.header and schema.names is not None
        self.expected = replace(trained, names=self._names, header=header)
        self._levels = {
            self._names[at]: Levels(list(map(str, levels)), self.options.match_case)
            for at, levels in self._schema.levels.items()
            if all(isinstance(level, str) for level in levels)
        }
        self._unseen: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def start(self, table: Table, labels: Sequence[str] = (), weight: str | None = None) -> None:
        """Find the model's columns in the next table, and any of the truth and the weights."""
        self._labels, self._others = labels, [*labels, *filter(None, [weight])]
        self._sources = self._match(table)
        read = {x: own for x in (*self._names, *self._others) if (own := self.find(table, x))}
        units = {read[x]: unit for x, unit in self.expected.units.items() if x in read}
        codes = [read[x] for x in self.expected.na_is_code if x in read]
        expected = replace(self.expected, units=units, na_is_code=codes)
        self.reader = ColumnReader(table, self.options, expected, self._note)
        self._empty = list(self._names)
        kinds = dict(zip(self._names, self._schema.kinds, strict=True))
        self._outside = RangeCounter(self._ranges, kinds)

    def find(self, table: Table, name: str) -> str | None:
        """The current table's column for one of the training file's, if it has it."""
        if name in self._sources:
            return self._sources[name]
        return match_names([name], table.columns).get(name) if table.header else None

    def find_target(self, table: Table, name: str) -> str:
        found = self.find(table, name)
        if found is None and name in self._trained_labels:
            raise ValueError(f"{table.name} lacks {name!r}, the target, to score the model by.")
        found = found or find_column(name, table.columns, "--target")
        if found in (self._sources[x] for x in self._names):
            raise ValueError(f"--target: the model predicts from {found!r}, so it is no target.")
        return found

    def read_target(self, cells: Cells, source: str) -> pl.Series:
        """Values, or labels as the text of the model's classes. Null where a row has none."""
        if not self.classes:
            return self.reader.numbers(cells, source).cast(pl.Float64)
        labels = pl.Series(self.classes)
        match_case = self.options.match_case and labels.dtype == pl.String
        levels = Levels(labels.cast(pl.String).to_list(), match_case)
        return self.reader.known_categories(cells, source, levels)

    def read_weights(self, cells: Cells, source: str | None) -> pl.Series:
        if source is None:
            return pl.ones(len(cells.origin), eager=True)
        return checked_weights(self.reader.numbers(cells, source), cells)

    def read(self, cells: Cells) -> pl.DataFrame:
        """The model's columns, for some rows of the current table."""
        columns = zip(self._names, self._schema.kinds, strict=True)
        frame = pl.DataFrame({name: self._column(cells, name, kind) for name, kind in columns})
        self._empty = [name for name in self._empty if not frame[name].count()]
        self._outside.add(frame)
        return frame

    def finish(self) -> None:
        """Tell the user how the current table was read, and of what is new to the model."""
        self.reader.say_conventions()
        if self._empty:
            self._note(f"No row has a value in {listing(self._empty)}, which the model uses.")
        for name, rows in self._unseen.items():
            self._note(
                f"Column {name!r} has {count(rows, 'row')} with a category that the model has "
                f"not seen, such as {self._examples[name]!r}. They {self._unseen_rows}."
            )
        for message in self._outside.notes():
            self._note(message)
        self._unseen.clear()
        self._examples.clear()

    def _column(self, cells: Cells, name: str, kind: str) -> pl.Series:
        source = self._sources[name]
        if kind == "date":
            return self.reader.dates(cells, source)
        if kind == "duration":
            if cells.frame[source].dtype != pl.Duration:
                raise ValueError(f"Column {source!r} must hold durations, as only Parquet can.")
            return cells.frame[source]
        if name not in self._levels:
            return self.reader.numbers(cells, source)
        text = self.reader.known_categories(cells, source, self._levels[name])
        if self._levels[name].unknown(text):
            unseen = text.filter(~self._levels[name].known(text))
            self._unseen[source] += len(unseen)
            self._examples.setdefault(source, unseen[0][:60])
        return text

    def _match(self, table: Table) -> dict[str, str]:
        """The table's column for each of the model's."""
        if table.header:
            found = match_names(self._names, table.columns)
            if len(found) == len(self._names):
                return found
            # Version 0.1.0 took a header of mostly blank names for none.
            blank = sum(name.startswith("column_") for name in table.columns) / len(table.columns)
            if self.expected.header or (found and not (self.expected.legacy and 0.5 <= blank < 1)):
                absent = [name for name in self._names if name not in found]
                taken = set(found.values())
                spare = [name for name in table.columns if name not in taken]
                hint = suggest(absent[0], spare, "other columns") if spare else ""
                raise ValueError(
                    f"{table.name} lacks {listing(absent)}, which the model needs. {hint}".strip()
                )
        elif self.expected.header and not self.options.no_header:
            raise ValueError(
                f"{table.name} has no header that names the model's columns, "
                f"{listing(self._names)}. If its columns are in the order of the training file, "
                "give --no-header."
            )
        return self._by_position(table)

    def _by_position(self, table: Table) -> dict[str, str]:
        without_target = [name for name in self._file_columns if name not in self._trained_labels]
        folders = match_names(self._names, table.declared.folders)
        columns = [name for name in table.columns if name not in table.declared.folders]
        if self._from_python:  # which knows no place for the truth
            truth = [find_column(name, table.columns, "--target") for name in self._labels]
            columns = [name for name in columns if name not in truth]
        orders = (self._file_columns, without_target, [x for x in self._names if x not in folders])
        for order in orders:
            if len(order) == len(columns):
                found = folders | dict(zip(order, columns, strict=True))
                if absent := [name for name in self._names if name not in found]:
                    raise ValueError(
                        f"{table.name} is in no folder such as {absent[0]}=…, as the model needs."
                    )
                self._note(f"Matched the columns of {table.name} to the model's by position.")
                return found
        widths = " or ".join(map(str, sorted({len(order) for order in orders})))
        raise ValueError(
            f"{table.name} has {count(len(columns), 'column')}. With no names to match "
            f"them by, the model needs {widths}, in the order of its training data."
        )
