"""Rows of a table, each with the place that it came from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from .conventions import Conventions
from .messages import Note, listing, name_key, suggest
from .options import ReadOptions

Quoting = Literal["none", "text", "all"]
"""Which cells of a file have quotes that they do not need."""

SHEET_CELL = pl.Struct(
    {
        "text": pl.String,
        "number": pl.Float64,
        "boolean": pl.Boolean,
        "moment": pl.Datetime("us"),
        "time": pl.Time,
        "duration": pl.Duration("us"),
    }
)
"""A sheet's cells each have their own type. Each has its text, and at most one other field."""

StoredSheet = Callable[[], Mapping[str, pl.Series]]
"""Loads a sheet's columns as `SHEET_CELL`, by name, from row 1 on. Only copying needs them."""


@dataclass(frozen=True)
class InputFile:
    """A file that is being opened: what is known of it beforehand, and where notes go."""

    name: str
    options: ReadOptions
    expected: Conventions
    note: Note
    unit: Literal["line", "row"] = "row"

    @property
    def numbered(self) -> str:
        """What stands before the number of a line or row, such as "sales.csv, line"."""
        return f"{self.name}, {self.unit}"


@dataclass(frozen=True)
class Cells:
    """Some rows of a table. `origin` holds a `source` and a line or row `number` for each.

    It also holds the columns that had spaces around their cells, as they were written.
    """

    frame: pl.DataFrame
    origin: pl.DataFrame
    sheets: Mapping[str, StoredSheet] = field(default_factory=dict)  # by source

    @classmethod
    def of(cls, frame: pl.DataFrame, source: str, numbers: pl.Series) -> "Cells":
        origin = pl.DataFrame({"number": numbers.cast(pl.Int64)})
        return cls(frame, origin.with_columns(source=pl.lit(source)))

    @classmethod
    def join(cls, batches: Sequence["Cells"]) -> "Cells":
        try:
            frame = pl.concat((cells.frame for cells in batches), how="vertical_relaxed")
        except pl.exceptions.PolarsError as error:
            cause = str(error).splitlines()[0]
            raise ValueError(f"The files differ in the type of a column ({cause}).") from None
        sheets = {source: x for cells in batches for source, x in cells.sheets.items()}
        return cls(frame, pl.concat((cells.origin for cells in batches), how="diagonal"), sheets)

    def with_padding(self, written: pl.DataFrame) -> "Cells":
        """Remember the spaces that the frame's cells have lost. Only copying needs them."""
        padded = [x for x in written if not x.equals(self.frame[x.name])]
        return replace(self, origin=self.origin.hstack([x.alias(f"as {x.name}") for x in padded]))

    def padded(self, name: str) -> pl.Series:
        """A column with the spaces that stood around its cells."""
        written = self.origin.get_column(f"as {name}", default=None)
        if written is None:
            return self.frame[name]
        return written.str.strip_chars("\0\ufeff").fill_null(self.frame[name]).alias(name)

    def filter(self, keep: pl.Series) -> "Cells":
        return replace(self, frame=self.frame.filter(keep), origin=self.origin.filter(keep))

    def slice(self, first: int, end: int) -> "Cells":
        return replace(self, frame=self.frame[first:end], origin=self.origin[first:end])

    def place(self, row: int) -> str:
        """Such as "sales.csv, line 12"."""
        return f"{self.origin['source'][row]} {self.origin['number'][row]}"

    def describe(self, name: str, where: pl.Series) -> str:
        """Name the first cell of a column that is marked in `where`, and count the others."""
        rows = where.arg_true()
        value = str(self.frame[name][rows[0]])
        more = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
        return f"{self.place(rows[0])}, column {name!r}: {value[:60]!r}{more}"


@dataclass(frozen=True)
class Declared:
    """What a file says of its own columns. Options overrule it."""

    target: str | None = None
    categories: frozenset[str] = frozenset()
    unused: Mapping[str, str] = field(default_factory=dict)  # with the reason for each
    folders: Sequence[str] = ()  # the columns that come from folders named key=value


@dataclass(frozen=True)
class Table:
    """An open file. `batches` yields its rows in batches, with the share read so far."""

    name: str
    columns: Sequence[str]
    batches: Iterator[tuple[Cells, float]]
    header: bool = True
    format: Literal["text", "parquet", "spreadsheet"] = "text"
    separator: str | None = None
    encoding: str | None = None
    quoted: Quoting = "none"
    declared: Declared = field(default_factory=Declared)

    def conventions(self) -> Conventions:
        """What this file says of the others of its table, before its cells are read."""
        names = [name for name in self.columns if name not in self.declared.folders]
        return Conventions(names, names, self.header, self.separator, self.encoding)

    def batches_like(self, first: "Table") -> Iterator[tuple[Cells, float]]:
        """The batches, with their columns named and ordered as in the table's first file."""
        found = match_names(first.columns, self.columns)
        odd = [name for name in first.columns if name not in found]
        odd += sorted(set(self.columns) - set(found.values()))
        # pandas stores an index in some files and not in others.
        optional = {x for t in (first, self) for x in (*t.declared.unused, *t.declared.folders)}
        odd = [name for name in odd if name not in optional]
        if odd:
            raise ValueError(f"Only one of {first.name} and {self.name} has {listing(odd)}.")
        for cells, done in self.batches:
            if self.columns != first.columns:
                absent = pl.Series([None]).new_from_index(0, cells.frame.height)
                columns = (cells.frame[found[x]] if x in found else absent for x in first.columns)
                frame = pl.DataFrame(dict(zip(first.columns, columns, strict=True)))
                cells = replace(cells, frame=frame)
            yield cells, done


def match_names(wanted: Sequence[str], columns: Sequence[str]) -> dict[str, str]:
    """The column for each wanted name that has one: spelt the same, or else nearly so."""
    exact, taken = set(columns), set(wanted)
    loose: dict[str, list[str]] = {}
    for column in columns:
        if column not in taken:
            loose.setdefault(name_key(column), []).append(column)
    found = {}
    for name in wanted:
        if name in exact:
            found[name] = name
        elif len(loose.get(name_key(name), ())) == 1:
            found[name] = loose.pop(name_key(name))[0]
    return found


def find_column(name: str, columns: Sequence[str], given_as: str) -> str:
    """The column that an option names, by its name or else by its position from 1."""
    if found := match_names([name], columns):
        return found[name]
    if name.isdecimal() and 1 <= int(name) <= len(columns):
        return columns[int(name) - 1]
    hint = suggest(name, columns, "columns")
    raise ValueError(f"{given_as}: there is no column {name!r}. {hint}")
