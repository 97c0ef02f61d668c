"""Turn columns of cells into numbers, dates and categories."""

import shlex
from collections import Counter

import numpy as np
import polars as pl

from ..data.spelling import variant_spellings
from .cells import Cells, Table
from .conventions import Conventions
from .messages import Note, listing
from .options import ReadOptions
from .values.ambiguity import Convention
from .values.categories import Levels, case_clashes
from .values.dates import DATETIME, order_evidence, parse_dates
from .values.kinds import Kind, guess_kind
from .values.missing import QUOTED_NA, MissingValues, null_where, unmarked
from .values.numbers import decimal_evidence, parse_numbers
from .values.times import HOURS_MINUTES, TIME_UNITS, parse_times
from .values.units import is_symbol

_SAMPLE_CELLS = 2000


class ColumnReader:
    """Reads the columns of one table, keeping to the same conventions from batch to batch.

    It learns `units`, the unit of each column of numbers that has one, and `na_is_code`, the
    columns in which NA is a category.
    """

    def __init__(
        self, table: Table, options: ReadOptions, expected: Conventions, note: Note
    ) -> None:
        self._table, self._options, self._expected, self._note = table, options, expected, note
        self._missing = MissingValues(options.missing or (), expected.legacy)
        self.units, self.na_is_code = dict(expected.units), set(expected.na_is_code)
        self.decimal = Convention(
            decimal_evidence,
            options.decimal,
            "could have a decimal mark or a thousands mark. Give --decimal ',' or --decimal '.'.",
            not_evidence=r"[\p{L}--[eE]]",  # such as the engine "2.0 TDI"
        )
        self.day_first = Convention(
            order_evidence,
            options.day_first,
            "could have the day or the month first. Give --day-first or --month-first.",
            not_evidence=r"^\d\d\.\d\d\.00$",  # a time of day
        )

    def say_conventions(self) -> None:
        """Tell the user of the choices that were made in the columns read so far."""
        for convention, choice, words in (
            (self.decimal, ",", "a decimal comma"),
            (self.day_first, True, "dates with the day first"),
            (self.day_first, False, "dates with the month first"),
        ):
            if names := [name for name, made in convention.chosen.items() if made == choice]:
                self._note(f"Read {words} in {listing(names)}.")
        columns: dict[str, list[str]] = {}
        for name, unit in self.units.items():
            if not is_symbol(unit):
                words = "times, in seconds" if unit in TIME_UNITS else f"numbers, in {unit!r}"
                columns.setdefault(words, []).append(name)
        for words, names in columns.items():
            self._note(f"Read {listing(names)} as {words}.")

    def text(self, cells: Cells, name: str) -> pl.Series:
        """A column as the text of categories, null where it is missing."""
        written = _as_text(cells.frame[name]).str.strip_chars()
        text = self._missing.in_categories(written).str.normalize("NFC")
        if not text.has_nulls() or self._expected.legacy or "NA" in self._missing.words:
            return text
        # Quotes set the code NA apart from a missing value, unless every cell has them.
        code = written == ("NA" if self._table.format == "parquet" else QUOTED_NA)
        if not code.any():
            return text
        among_codes = text.count() and text.str.contains("^[A-Z]{2}$").all()
        if self._table.quoted != "all" or among_codes or name in self.na_is_code:
            self.na_is_code.add(name)
            return text.set(code.fill_null(False), "NA")
        return text

    def _values(self, cells: Cells, name: str) -> pl.Series:
        """The text of a column of numbers or dates, where a dash too stands for nothing."""
        text = _as_text(cells.frame[name])
        if not self._missing.words and not text.cast(pl.Float64, strict=False).has_nulls():
            return text
        return self._missing.in_text(text.str.strip_chars(), among_values=True)

    def infer(self, cells: Cells, name: str) -> pl.Series:
        """A column as numbers or dates if that is what it holds, and otherwise as categories."""
        kind, remedy = self._kind(cells, name), f" or --category {shlex.quote(name)}"
        if kind.name == "number":
            return self._amounts(cells, name, kind, remedy)
        if kind.name == "duration":
            return cells.frame[name]
        if kind.name == "date":
            return self.dates(cells, name, remedy)
        return self.categories(cells, name)

    def quantity(self, cells: Cells, name: str) -> pl.Series:
        """A column that must hold numbers, in whichever one unit it has."""
        return self._amounts(cells, name, self._kind(cells, name), "")

    def _kind(self, cells: Cells, name: str) -> Kind:
        column, date_format = cells.frame[name], self._options.date_format
        dtype = column.dtype
        if dtype.is_numeric() or dtype in (pl.Boolean, pl.Time, pl.Null):
            return Kind("number", (HOURS_MINUTES,) if dtype == pl.Time else ())
        if dtype.is_temporal():
            return Kind("duration" if dtype == pl.Duration else "date")
        typed = self._table.format == "parquet" and name not in self._table.declared.folders
        # Digits that a typed file stores as text, such as postcodes, are meant as text.
        if dtype != pl.String or (typed and column.str.contains(r"^\d+$").all()):
            return Kind("category")
        text = self._values(cells, name)
        numbers = text.cast(pl.Float64, strict=False)
        plain = numbers.null_count() == text.null_count() and np.isfinite(numbers.to_numpy()).any()
        if plain and not date_format:
            return Kind("number")
        if len(text) > _SAMPLE_CELLS:
            text = text.drop_nulls().sample(min(text.count(), _SAMPLE_CELLS), seed=0)
        return guess_kind(Counter(filter(None, text.to_list())), date_format)

    def _amounts(self, cells: Cells, name: str, kind: Kind, remedy: str) -> pl.Series:
        if len(kind.units) > 1:
            raise ValueError(
                f"Column {name!r} of {self._table.name} holds numbers in different units "
                f"({listing([unit or 'no unit' for unit in kind.units])}). Bring them to one unit, "
                f"or give --drop {shlex.quote(name)}{remedy}."
            )
        if kind.units:
            self.units[name] = kind.units[0]
        return self.numbers(cells, name, remedy)

    def numbers(self, cells: Cells, name: str, remedy: str = "") -> pl.Series:
        """A column as numbers. A cell that is neither a number nor missing is an error."""
        column, unit = cells.frame[name], self.units.get(name)
        if unit in TIME_UNITS:
            if column.dtype == pl.Time:
                return column.cast(pl.Int64) / 1e9
            text = self._values(cells, name)
            return self._checked(cells, text, parse_times(text, unit), "a time", remedy)
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Time, pl.Null):
            floats = column if column.dtype.is_float() else column.cast(pl.Float64)
            numbers = self._missing.in_numbers(floats).cast(pl.Float64)
        else:
            text = self._values(cells, name)
            mark = self._decimal_mark(text, cells)
            kind = f"a number in {unit!r}" if unit else "a number"
            numbers = self._checked(cells, text, parse_numbers(text, mark, unit), kind, remedy)
            numbers = self._missing.in_numbers(numbers, mark)
        values = numbers.to_numpy()
        if np.isinf(values).any():
            self._refuse(cells, name, numbers.is_infinite(), "a finite number", "")
        numbers = pl.Series(name, values, nan_to_null=True)
        if (np.abs(values) > 2**53).any():
            # Floats would round whole numbers as large as a timestamp in nanoseconds.
            whole = self._values(cells, name).cast(pl.Int64, strict=False)
            whole = null_where(whole, numbers.is_null())
            if whole.null_count() == numbers.null_count():
                return whole
        return numbers

    def dates(self, cells: Cells, name: str, remedy: str = "") -> pl.Series:
        """A column as moments. A cell that is neither a date nor missing is an error."""
        column = cells.frame[name]
        if column.dtype in (pl.Date, pl.Datetime):
            return column.cast(DATETIME)
        text = self._missing.in_text(_as_text(column).str.strip_chars(), among_values=True)
        pattern = self._options.date_format
        day_first = pattern or self.day_first.choose(text, cells, lambda: self._expected.day_first)
        dates = parse_dates(text, bool(day_first), pattern).rename(name)
        if dates.null_count() > text.null_count():
            bad = dates.is_null() & text.is_not_null()
            if text.filter(bad).str.contains(r"^[1-5]\d{4}(\.\d+)?$").all():
                raise ValueError(
                    f"{cells.describe(name, bad)} is not a date. If it is a spreadsheet's day "
                    "number, format the column as dates there."
                )
        return self._checked(cells, text, dates, "a date", f", --date-format{remedy}")

    def categories(self, cells: Cells, name: str) -> pl.Series:
        """A column as categories, each under its commonest spelling."""
        text = self.text(cells, name)
        counts = Counter(filter(None, text.to_list()))
        if variants := variant_spellings(counts, self._options.match_case):
            pairs = ", ".join(f"{a!r} as {b!r}" for a, b in list(variants.items())[:3])
            more = f" and {len(variants) - 3:,} more" if len(variants) > 3 else ""
            self._note(f"In column {name!r}, read {pairs}{more} (--match-case).")
            text = text.replace(variants)
        if not self._options.match_case and (clashes := case_clashes(counts.keys() - variants)):
            self._note(f"In column {name!r}, {listing(clashes)} count as different categories.")
        return text

    def known_categories(self, cells: Cells, name: str, levels: Levels) -> pl.Series:
        """A column as categories, spelt as a model knows them."""
        written = _as_text(cells.frame[name])
        if self._table.quoted == "text" and name in self.na_is_code:
            written = null_where(written, written == "NA")  # Only the quoted NA is a code.
        text = self._missing.in_categories(written.str.strip_chars())
        if text.has_nulls() or not text.equals(written):
            # A model may know "NA" or "?" as a category.
            written = unmarked(written)
            text = written.zip_with(levels.known(written).fill_null(False), text)
        return levels.respell(text)

    def _decimal_mark(self, text: pl.Series, cells: Cells) -> str:
        table, expected = self._table, self._expected

        def has_commas() -> bool:
            return text.str.contains(",", literal=True).any()

        def fallback() -> str | None:
            if table.separator == expected.separator and expected.decimal:
                return expected.decimal
            is_point = table.separator == "," or (table.separator != ";" and not has_commas())
            return "." if is_point else None

        if table.format == "spreadsheet" and not has_commas():
            return "."  # A sheet's true numbers arrive with a point, whatever its text cells use.
        return self.decimal.choose(text, cells, fallback) or "."

    def _checked(
        self, cells: Cells, text: pl.Series, parsed: pl.Series, kind: str, remedy: str
    ) -> pl.Series:
        if parsed.null_count() > text.null_count():
            self._refuse(cells, text.name, parsed.is_null() & text.is_not_null(), kind, remedy)
        return parsed

    def _refuse(self, cells: Cells, name: str, bad: pl.Series, kind: str, remedy: str) -> None:
        if bad.any():
            value = shlex.quote(str(cells.frame[name].filter(bad)[0])[:60])
            raise ValueError(
                f"{cells.describe(name, bad)} is not {kind}. Correct it, or use "
                f"--missing {value}{remedy}."
            )


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        raise ValueError(f"Column {column.name!r} holds {column.dtype} values. Use --drop on it.")
    return column.dt.to_string("iso") if column.dtype == pl.Duration else column.cast(pl.String)
