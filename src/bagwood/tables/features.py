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
from .messages import Note, count, listing, option, suggest
from .options import ReadOptions
from .ranges import count_outside, range_notes
from .values.categories import KnownCategories


def header_names(schema: Schema) -> list[str]:
    """A model's columns. Those of an array are called as those of a file with no header."""
    return list(schema.names or (f"column_{n + 1}" for n in range(len(schema.kinds))))


def saved_labels(notes: Mapping[str, Any]) -> dict[str, str]:
    """The training file's columns that held the truth, by role: {"target": "days"}."""
    trained = notes.get("training", {})
    return trained.get("labels", {"target": trained["target"]} if "target" in trained else {})


def _saved_identifiers(notes: Mapping[str, Any]) -> list[str]:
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
        self._note, self._unseen_rows = note, unseen_rows
        self._names = header_names(schema)
        self._kinds = dict(zip(self._names, schema.kinds, strict=True))
        self._trained_labels = list(saved_labels(notes).values())
        self._from_python = not notes.get("training")
        self._ranges = {x: ends for x, ends in notes.get("ranges", {}).items() if x in self._kinds}
        self.classes = list(classes)
        self.identifiers = _saved_identifiers(notes)
        trained = Conventions.unpack(notes.get("reading", {}))
        self.options = replace(
            options,
            missing=[*trained.missing, *(options.missing or ())],
            date_format=options.date_format or trained.date_format,
            century_start=options.century_start or trained.century_start,
            match_case=options.match_case or trained.match_case,
        )
        header = trained.header and schema.names is not None
        # Only calendar parts depend on the zone in which a moment is given.
        drop_zones = trained.drop_zones or all(x.takes != "date" for x in schema.expanders)
        known = {self._names[at]: list(map(str, x)) for at, x in schema.levels.items()}
        self.expected = replace(
            trained, needed=self._names, levels=known, header=header, drop_zones=drop_zones
        )
        self._levels = {
            self._names[at]: KnownCategories(list(map(str, levels)), self.options.match_case)
            for at, levels in schema.levels.items()
            if all(isinstance(level, str) for level in levels)
        }

    def start(self, table: Table, labels: Sequence[str] = ()) -> ColumnReader:
        """Find the model's columns in the next table, which may also have these of the truth."""
        self._sources = self._match(table, labels)
        # This table may spell the names in another way than the training file did.
        units, codes = self.expected.units, self.expected.na_is_code
        spelt = {name: found for name in (*units, *codes) if (found := self.find(table, name))}
        expected = replace(
            self.expected,
            units={spelt[name]: units[name] for name in units if name in spelt},
            ranges={self._sources[name]: ends for name, ends in self._ranges.items()},
            na_is_code=[spelt[name] for name in codes if name in spelt],
        )
        self.reader = ColumnReader(table, self.options, expected, self._note)
        self._empty = list(self._names)
        self._outside, self._unseen = Counter[str](), Counter[str]()
        self._examples: dict[str, str] = {}
        return self.reader

    def find(self, table: Table, name: str) -> str | None:
        """The current table's column for one of the training file's, if it has it."""
        if name in self._sources:
            return self._sources[name]
        return match_names([name], table.columns).get(name) if table.header else None

    def find_target(self, table: Table, name: str) -> str:
        found = self.find(table, name)
        if found is None and name in self._trained_labels:
            raise ValueError(f"{table.name} lacks {name!r}, the target, to score the model by.")
        found = found or find_column(name, table.columns, option("target"))
        if found in (self._sources[x] for x in self._names):
            raise ValueError(
                f"{option('target')}: the model predicts from {found!r}, so it is no target."
            )
        return found

    def read(self, cells: Cells) -> pl.DataFrame:
        """The model's columns, for some rows of the current table."""
        frame = pl.DataFrame({name: self._column(cells, name) for name in self._names})
        self._empty = [name for name in self._empty if not frame[name].count()]
        self._outside.update(count_outside(frame, self._ranges))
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
        for message in range_notes(self._outside, self._ranges, self._kinds):
            self._note(message)

    def _column(self, cells: Cells, name: str) -> pl.Series:
        source, kind = self._sources[name], self._kinds[name]
        if name not in self._levels:  # Categories that a model knows as numbers are read as such.
            return self.reader.read_as("number" if kind == "category" else kind, cells, source)
        text = self.reader.known_categories(cells, source, self._levels[name])
        if self._levels[name].unknown(text):
            unseen = text.filter(~self._levels[name].known(text))
            self._unseen[source] += len(unseen)
            self._examples.setdefault(source, unseen[0][:60])
        return text

    def _match(self, table: Table, labels: Sequence[str]) -> dict[str, str]:
        """The table's column for each of the model's."""
        if table.header:
            found = match_names(self._names, table.columns)
            if len(found) == len(self._names):
                return found
            # If training had no header, mostly blank names match column_2 and so on only by chance.
            blank = sum(name.startswith("column_") for name in table.columns) / len(table.columns)
            if self.expected.header or (found and not 0.5 <= blank < 1):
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
                f"give {option('no_header', True)}."
            )
        return self._by_position(table, labels)

    def _by_position(self, table: Table, labels: Sequence[str]) -> dict[str, str]:
        in_file = self.expected.file_columns or self._names
        without_target = [name for name in in_file if name not in self._trained_labels]
        folders = match_names(self._names, table.declared.folders)
        columns = [name for name in table.columns if name not in table.declared.folders]
        if self._from_python:  # which knows no place for the truth
            truth = [find_column(name, table.columns, option("target")) for name in labels]
            columns = [name for name in columns if name not in truth]
        orders = (in_file, without_target, [x for x in self._names if x not in folders])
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
