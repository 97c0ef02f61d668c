"""Turn columns of cells into numbers, dates and categories."""

import datetime as dt
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from ..data.columns import Column
from ..data.frames.polars import read_polars
from ..data.spelling import variant_spellings
from ..data.words import is_prose
from .cells import Cells, Table
from .conventions import Conventions
from .messages import Note, listing, option
from .options import ReadOptions
from .values.ambiguity import Ambiguity
from .values.categories import KnownCategories, case_clashes
from .values.dates import are_dotted_months, order_evidence, parse_dates
from .values.kinds import Guess, guess_kind
from .values.missing import MISSING, QUOTED_NA, MissingValues, has_codes, null_where, unmarked
from .values.moments import likely_years, with_century, zone_name
from .values.numbers import decimal_evidence, parse_numbers
from .values.times import HOURS_MINUTES, TIME_UNITS, parse_times
from .values.units import is_symbol

_SAMPLE_CELLS = 2000


class ColumnReader:
    """Reads the columns of one table, keeping to the same conventions from batch to batch.

    `units` has the unit of each column of numbers that has one.
    """

    def __init__(
        self, table: Table, options: ReadOptions, expected: Conventions, note: Note
    ) -> None:
        self.table, self.note = table, note
        self._options, self._expected = options, expected
        self._missing = MissingValues(options.missing or (), expected.missing_by_spelling)
        self.units = dict(expected.units)
        self._na_is_code = set(expected.na_is_code)
        self._zones: dict[str, str] = {}
        self._decimal = Ambiguity(
            decimal_evidence,
            options.decimal,
            f"could have a decimal or a thousands mark. Give {option('decimal')} as ',' or '.'.",
            not_evidence=r"[\p{L}--[eE]]",  # such as the engine "2.0 TDI"
        )
        orders = f"{option('day_first', True)} or {option('day_first', False)}"
        self._day_first = Ambiguity(
            order_evidence,
            options.day_first,
            f"could have the day or the month first. Give {orders}.",
            not_evidence=r"^\d\d\.\d\d\.00$",  # a time of day
        )

    def conventions(self) -> Conventions:
        """What was given, and what has been learnt from the columns read so far."""
        return replace(
            self.table.conventions(),
            decimal=self._decimal.usual,
            day_first=self._day_first.usual,
            date_format=self._options.date_format,
            century_start=self._options.century_start,
            missing=self._options.missing or [],
            match_case=self._options.match_case,
            na_is_code=sorted(self._na_is_code),
            units=self.units,
        )

    def say_conventions(self) -> None:
        """Tell the user of the choices that were made in the columns read so far."""
        said = {",": "a decimal comma", True: "dates with the day first"}
        said[False] = "dates with the month first"
        chosen = [*self._decimal.chosen.items(), *self._day_first.chosen.items()]
        for choice, words in said.items():
            if names := [name for name, made in chosen if made == choice]:
                self.note(f"Read {words} in {listing(names)}.")
        if codes := sorted(self._na_is_code.difference(self._expected.na_is_code)):
            self.note(f"Read NA as a category in {listing(codes)} ({option('missing', 'NA')}).")
        columns: dict[str, list[str]] = {}
        for name, unit in self.units.items():
            if not is_symbol(unit):
                words = "times, in seconds" if unit in TIME_UNITS else f"numbers, in {unit!r}"
                columns.setdefault(words, []).append(name)
        for words, names in columns.items():
            self.note(f"Read {listing(names)} as {words}.")

    def text(self, cells: Cells, name: str) -> pl.Series:
        """A column as the text of categories, null where it is missing."""
        written = _as_text(cells.frame[name]).str.strip_chars()
        text = self._missing.in_categories(written)
        if text.has_nulls():
            is_code = written.is_in(self._codes(written, text))
            text = unmarked(written).zip_with(is_code.fill_null(False), text)
        return text.str.normalize("NFC")

    def _codes(self, written: pl.Series, others: pl.Series) -> list[str]:
        """The words for a missing value that are categories in this column."""
        name, words = written.name, self._missing.words
        if self.table.format == "parquet":  # which has a null for what is missing
            return [word for word in MISSING if word and word not in words]
        # Quotes set the code NA apart from a missing value, unless every cell has them.
        quoted = (written == QUOTED_NA).any()
        code = QUOTED_NA if quoted or self.table.quoted == "text" else "NA"
        if "NA" in words or not (written == code).any():
            return []
        if name not in self._na_is_code:
            if not (quoted and self.table.quoted != "all") and not has_codes(others):
                return []
            self._na_is_code.add(name)
        return [code]

    def _values(self, cells: Cells, name: str) -> pl.Series:
        """The text of a column of numbers or dates, where a dash too stands for nothing."""
        text = _as_text(cells.frame[name])
        if not self._missing.words and not text.cast(pl.Float64, strict=False).has_nulls():
            return text
        return self._missing.in_text(_unwrapped(text), among_values=True)

    def infer(
        self, cells: Cells, name: str, is_text: Callable[[Column], bool] = is_prose
    ) -> pl.Series:
        """A column as numbers, dates or free text if it holds those, or else as categories."""
        guess = self._guess(cells, name)
        if guess.kind == "category":
            text = self.text(cells, name)  # Free text has no spellings to unite.
            return text if is_text(read_polars(text)) else self._united(text)
        remedy = f" or {option('category', name)}"
        self._learn_unit(name, guess, remedy)
        return self.read_as(guess.kind, cells, name, remedy)

    def quantity(self, cells: Cells, name: str) -> pl.Series:
        """A column that must hold numbers, in whichever one unit it has."""
        self._learn_unit(name, self._guess(cells, name), "")
        return self.numbers(cells, name)

    def read_as(self, kind: str, cells: Cells, name: str, remedy: str = "") -> pl.Series:
        """A column whose kind is known. `remedy` ends the advice for a cell of another kind."""
        if kind == "number":
            return self.numbers(cells, name, remedy)
        if kind == "date":
            return self._dates(cells, name, remedy)
        if kind in ("category", "text"):
            return self.text(cells, name)
        if cells.frame[name].dtype != pl.Duration:
            raise ValueError(f"Column {name!r} must hold durations, as only Parquet can.")
        return cells.frame[name]

    def _guess(self, cells: Cells, name: str) -> Guess:
        column, date_format = cells.frame[name], self._options.date_format
        dtype = column.dtype
        if dtype.is_numeric() or dtype in (pl.Boolean, pl.Time, pl.Null):
            return Guess("number", (HOURS_MINUTES,) if dtype == pl.Time else ())
        if dtype.is_temporal():
            return Guess("duration" if dtype == pl.Duration else "date")
        typed = self.table.format == "parquet" and name not in self.table.declared.folders
        # Digits that a typed file stores as text, such as postcodes, are meant as text.
        if dtype != pl.String or (typed and column.str.contains(r"^\d+$").all()):
            return Guess("category")
        text = self._values(cells, name)
        if are_dotted_months(text):
            return Guess("date")
        numbers = text.cast(pl.Float64, strict=False)
        plain = numbers.null_count() == text.null_count() and np.isfinite(numbers.to_numpy()).any()
        if plain and not date_format:
            return Guess("number")
        if len(text) > _SAMPLE_CELLS:
            text = text.drop_nulls().sample(min(text.count(), _SAMPLE_CELLS), seed=0)
        return guess_kind(Counter(filter(None, text.to_list())), date_format)

    def _learn_unit(self, name: str, guess: Guess, remedy: str) -> None:
        if len(guess.units) > 1:
            raise ValueError(
                f"Column {name!r} of {self.table.name} holds numbers in different units "
                f"({listing([unit or 'no unit' for unit in guess.units])}). Bring them to one "
                f"unit, or give {option('drop', name)}{remedy}."
            )
        if guess.units:
            self.units[name] = guess.units[0]

    def numbers(self, cells: Cells, name: str, remedy: str = "") -> pl.Series:
        """A column as numbers. A cell that is neither a number nor missing is an error."""
        column, unit = cells.frame[name], self.units.get(name)
        if unit in TIME_UNITS:
            if column.dtype == pl.Time:
                return column.cast(pl.Int64) / 1e9
            text = self._values(cells, name)
            return _checked(cells, text, parse_times(text, unit), "a time", remedy)
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Time, pl.Null):
            floats = column if column.dtype.is_float() else column.cast(pl.Float64)
            numbers = self._missing.in_numbers(floats).cast(pl.Float64)
        else:
            text = self._values(cells, name)
            mark = self._decimal_mark(text, cells)
            what = f"a number in {unit!r}" if unit else "a number"
            numbers = _checked(cells, text, parse_numbers(text, mark, unit), what, remedy)
            numbers = self._missing.in_numbers(numbers, mark)
        values = numbers.to_numpy()
        if np.isinf(values).any():
            raise _bad_cell(cells, name, numbers.is_infinite(), "a finite number", "")
        numbers = pl.Series(name, values, nan_to_null=True)
        if (np.abs(values) > 2**53).any():
            # Floats would round whole numbers as large as a timestamp in nanoseconds.
            whole = self._values(cells, name).cast(pl.Int64, strict=False)
            whole = null_where(whole, numbers.is_null())
            if whole.null_count() == numbers.null_count():
                return whole
        return numbers

    def _dates(self, cells: Cells, name: str, remedy: str) -> pl.Series:
        """A column as moments, in their zone. A cell that is no date, nor missing, is an error."""
        column = cells.frame[name]
        if column.dtype in (pl.Date, pl.Datetime):
            zone = None if self._expected.drop_zones else getattr(column.dtype, "time_zone", None)
            return column.cast(pl.Datetime("us", zone))
        text = self._missing.in_text(_unwrapped(_as_text(column)), among_values=True)
        pattern = self._options.date_format
        day_first = pattern or self._day_first.choose(text, cells, lambda: self._expected.day_first)
        dates = parse_dates(text, bool(day_first), pattern)
        bad = dates["clock"].is_null() & text.is_not_null()
        if bad.any() and text.filter(bad).str.contains(r"^[1-5]\d{4}(\.\d+)?$").all():
            raise ValueError(
                f"{cells.describe(name, bad)} is not a date. If it is a spreadsheet's day "
                "number, format the column as dates there."
            )
        _checked(cells, text, dates["clock"], "a date", f", {option('date_format')}{remedy}")
        years = likely_years(self._options.century_start, self._expected.ranges.get(name))
        clock = with_century(dates, years).rename(name)
        if clock.null_count() > text.null_count():
            raise ValueError(
                f"{cells.describe(name, clock.is_null() & text.is_not_null())} has a two-digit "
                f"year whose century is in doubt. Give {option('century_start')} as the earliest "
                "year that two digits may stand for, such as 1930 or 2000."
            )
        return self._in_zone(cells, clock, dates["offset"])

    def _in_zone(self, cells: Cells, clock: pl.Series, offsets: pl.Series) -> pl.Series:
        if not offsets.count():
            return clock
        moments = clock - offsets.fill_null(dt.timedelta())
        if self._expected.drop_zones:
            return moments
        if offsets.count() == clock.count():
            moments = moments.dt.replace_time_zone("UTC")
            if clock.name not in self._zones:
                self._zones[clock.name] = zone_name(moments, offsets)
            return moments.dt.convert_time_zone(self._zones[clock.name])
        if not moments.equals(clock):
            raise ValueError(
                f"{cells.describe(clock.name, offsets.is_null() & clock.is_not_null())} has no "
                "time zone, though other cells have one. Give all of them a zone, or none."
            )
        return clock

    def categories(self, cells: Cells, name: str) -> pl.Series:
        """A column as categories, each under its commonest spelling."""
        return self._united(self.text(cells, name))

    def _united(self, text: pl.Series) -> pl.Series:
        name = text.name
        counts = Counter(filter(None, text.to_list()))
        if variants := variant_spellings(counts, self._options.match_case):
            pairs = ", ".join(f"{a!r} as {b!r}" for a, b in list(variants.items())[:3])
            more = f" and {len(variants) - 3:,} more" if len(variants) > 3 else ""
            self.note(f"In column {name!r}, read {pairs}{more} ({option('match_case')}).")
            text = text.replace(variants)
        if not self._options.match_case and (clashes := case_clashes(counts.keys() - variants)):
            self.note(f"In column {name!r}, {listing(clashes)} count as different categories.")
        return text

    def known_categories(self, cells: Cells, name: str, levels: KnownCategories) -> pl.Series:
        """A column as categories, spelt as a model knows them."""
        written = _as_text(cells.frame[name])
        if self.table.quoted == "text" and name in self._na_is_code:
            written = null_where(written, written == "NA")  # Only the quoted NA is a code.
        text = self._missing.in_categories(written.str.strip_chars())
        if text.has_nulls() or not text.equals(written):
            # A model may know "NA" or "?" as a category.
            written = unmarked(written)
            text = written.zip_with(levels.known(written).fill_null(False), text)
        return levels.respell(text)

    def _decimal_mark(self, text: pl.Series, cells: Cells) -> str:
        table, expected = self.table, self._expected

        def has_commas() -> bool:
            return text.str.contains(",", literal=True).any()

        def fallback() -> str | None:
            if table.separator == expected.separator and expected.decimal:
                return expected.decimal
            is_point = table.separator == "," or (table.separator != ";" and not has_commas())
            return "." if is_point else None

        if table.format == "spreadsheet" and not has_commas():
            return "."  # A sheet's true numbers arrive with a point, whatever its text cells use.
        return self._decimal.choose(text, cells, fallback) or "."


def _checked(cells: Cells, text: pl.Series, parsed: pl.Series, what: str, remedy: str) -> pl.Series:
    if parsed.null_count() > text.null_count():
        raise _bad_cell(cells, text.name, parsed.is_null() & text.is_not_null(), what, remedy)
    return parsed


def _bad_cell(cells: Cells, name: str, bad: pl.Series, what: str, remedy: str) -> ValueError:
    as_missing = option("missing", str(cells.frame[name].filter(bad)[0])[:60])
    return ValueError(
        f"{cells.describe(name, bad)} is not {what}. Correct it, or use {as_missing}{remedy}."
    )


def _unwrapped(text: pl.Series) -> pl.Series:
    """Without spaces, nor the ="…" with which exports keep Excel from changing a cell."""
    text = text.str.strip_chars()
    return text.str.replace('^="(.*)"$', "$1") if text.str.starts_with('="').any() else text


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        remedy = option("drop", column.name)
        raise ValueError(f"Column {column.name!r} holds {column.dtype} values. Give {remedy}.")
    return column.dt.to_string("iso") if column.dtype == pl.Duration else column.cast(pl.String)
