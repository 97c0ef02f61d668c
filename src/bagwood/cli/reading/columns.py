"""Turn columns of cells into numbers, dates and categories."""

import shlex
from collections.abc import Callable
from typing import Any

import polars as pl

from ..options import Expected, Note, ReadOptions
from .categories import Levels, case_clashes, variant_spellings
from .cells import MISSING, NO_VALUE, Cells, Table, listing
from .dates import DATETIME, order_evidence, parse_dates
from .numbers import decimal_evidence, parse_numbers

_SAMPLE_CELLS = 2000
_NO_VALUE = [case(word) for word in NO_VALUE for case in (str.lower, str.upper, str.title)]


class Convention:
    """A choice between two readings, such as the decimal mark, that cells may leave open.

    A flag decides; or else the column's own cells; or else the other columns.
    """

    def __init__(
        self, evidence: Callable[[pl.Series], tuple[Any, pl.Series]], given: Any, message: str
    ) -> None:
        self._evidence, self._given, self._message = evidence, given, message
        self.chosen: dict[str, Any] = {}

    def choose(self, text: pl.Series, cells: Cells, fallback: Any) -> Any:
        """The reading for a column, or None if no cell depends on it."""
        if self._given is not None:
            return self._given
        if text.name not in self.chosen:
            choice, ambiguous = self._evidence(text)
            if choice is None and not ambiguous.any():
                return None
            if choice is None:
                columns = (column for column in cells.frame if column.dtype == pl.String)
                shown = set(self.chosen.values()) or {self._evidence(c)[0] for c in columns}
                choice = _only(shown - {None}, fallback)
            if choice is None:
                raise ValueError(f"{cells.describe(text.name, ambiguous)} {self._message}")
            self.chosen[text.name] = choice
        return self.chosen[text.name]

    @property
    def usual(self) -> Any:
        """The reading that the whole file follows, if there is one."""
        return _only(set(self.chosen.values()), self._given)


class ColumnReader:
    """Reads the columns of one table, keeping to the same conventions from batch to batch."""

    def __init__(self, table: Table, options: ReadOptions, expected: Expected, note: Note) -> None:
        self._table, self._options, self._expected, self._note = table, options, expected, note
        self._missing = [*MISSING, *(options.missing or ())]
        self.decimal = Convention(
            decimal_evidence,
            options.decimal,
            "could have a decimal mark or a thousands mark. Give --decimal ',' or --decimal '.'.",
        )
        self.day_first = Convention(
            order_evidence,
            options.day_first,
            "could have the day or the month first. Give --day-first or --month-first.",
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

    def text(self, cells: Cells, name: str) -> pl.Series:
        """A column as text, null where it is missing."""
        text = _as_text(cells.frame[name]).str.strip_chars()
        return _null_where(text, text.is_in(self._missing))

    def _values(self, cells: Cells, name: str) -> pl.Series:
        """The text of a column of numbers or dates, where a dash too stands for nothing."""
        text = self.text(cells, name)
        return _null_where(text, text.is_in(_NO_VALUE))

    def infer(self, cells: Cells, name: str) -> pl.Series:
        """A column as numbers or dates if that is what it holds, and otherwise as categories."""
        dtype = cells.frame[name].dtype
        if dtype.is_numeric() or dtype in (pl.Boolean, pl.Time, pl.Null):
            return self.numbers(cells, name)
        if dtype == pl.Duration:
            return cells.frame[name]
        if dtype.is_temporal():
            return self.dates(cells, name)
        if dtype != pl.String or (
            self._table.format == "parquet" and _are_codes(cells.frame[name])
        ):
            return self.categories(cells, name)

        text = self._values(cells, name).drop_nulls()
        sample = text.sample(min(len(text), _SAMPLE_CELLS), seed=0)
        if not len(sample):
            return self.categories(cells, name)
        digits = sample.str.contains(r"\d|(?i)^(true|false)$")
        if not digits.any():
            return self.categories(cells, name)
        pattern = self._options.date_format
        as_numbers = parse_numbers(sample, ".").is_not_null()
        if not as_numbers.all():
            as_numbers |= parse_numbers(sample, ",").is_not_null()
        if _mostly(sample, as_numbers) and not (pattern and self._fit(sample, pattern)):
            return self.numbers(cells, name, f" or --category {shlex.quote(name)}")
        as_dates = parse_dates(sample, True, pattern).is_not_null()
        if _mostly(sample, as_dates | parse_dates(sample, False).is_not_null()):
            return self.dates(cells, name, f" or --category {shlex.quote(name)}")
        return self.categories(cells, name)

    @staticmethod
    def _fit(text: pl.Series, pattern: str) -> bool:
        """Whether numbers such as 20240131 are the dates that --date-format describes."""
        return not parse_dates(text, True, pattern).has_nulls()

    def numbers(self, cells: Cells, name: str, remedy: str = "") -> pl.Series:
        """A column as numbers. A cell that is neither a number nor missing is an error."""
        column = cells.frame[name]
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Time, pl.Null):
            numbers = column.cast(pl.Float64)
            marks = pl.Series(self._missing).cast(pl.Float64, strict=False).drop_nulls()
            numbers = _null_where(numbers, numbers.is_in(marks.implode()))
        else:
            text = self._values(cells, name)
            numbers = parse_numbers(text, self._decimal_mark(text, cells))
            self._refuse(cells, name, numbers.is_null() & text.is_not_null(), "a number", remedy)
        self._refuse(cells, name, numbers.is_infinite(), "a finite number", "")
        numbers = numbers.fill_nan(None).rename(name)
        if (numbers.abs() > 2**53).any():
            # Floats would round whole numbers as large as a timestamp in nanoseconds.
            whole = self.text(cells, name).cast(pl.Int64, strict=False)
            if whole.is_null().equals(numbers.is_null()):
                return whole
        return numbers

    def dates(self, cells: Cells, name: str, remedy: str = "") -> pl.Series:
        """A column as moments. A cell that is neither a date nor missing is an error."""
        column = cells.frame[name]
        if column.dtype in (pl.Date, pl.Datetime):
            return column.cast(DATETIME)
        text = self._values(cells, name)
        pattern = self._options.date_format
        day_first = pattern or self.day_first.choose(text, cells, self._expected.day_first)
        dates = parse_dates(text, bool(day_first), pattern).rename(name)
        remedy = f", --date-format{remedy}"
        bad = dates.is_null() & text.is_not_null()
        if bad.any() and text.filter(bad).str.contains(r"^[1-5]\d{4}(\.\d+)?$").all():
            raise ValueError(
                f"{cells.describe(name, bad)} is not a date. If it is a spreadsheet's day number, "
                "format the column as dates there."
            )
        self._refuse(cells, name, bad, "a date", remedy)
        return dates

    def categories(self, cells: Cells, name: str) -> pl.Series:
        """A column as categories, each under its commonest spelling."""
        text = self.text(cells, name).str.normalize("NFC")
        if variants := variant_spellings(text, self._options.match_case):
            pairs = ", ".join(f"{a!r} as {b!r}" for a, b in list(variants.items())[:3])
            more = f" and {len(variants) - 3:,} more" if len(variants) > 3 else ""
            self._note(f"In column {name!r}, read {pairs}{more} (--match-case).")
            text = text.replace(variants)
        if not self._options.match_case and (clashes := case_clashes(text)):
            self._note(f"In column {name!r}, {listing(clashes)} count as different categories.")
        return text

    def known_categories(self, cells: Cells, name: str, levels: Levels) -> pl.Series:
        """A column as categories, spelt as a model knows them."""
        written = _as_text(cells.frame[name])
        # A model fitted in Python may know "NA" or "?" as a category.
        text = written.zip_with(levels.known(written).fill_null(False), self.text(cells, name))
        return levels.respell(text)

    def _decimal_mark(self, text: pl.Series, cells: Cells) -> str:
        table, commas = self._table, text.str.contains(",", literal=True).any()
        if table.format == "spreadsheet" and not commas:
            return "."  # A sheet's true numbers arrive with a point, whatever its text cells use.
        fallback = None
        if table.separator == self._expected.separator and self._expected.decimal:
            fallback = self._expected.decimal
        elif table.separator == "," or (table.separator != ";" and not commas):
            fallback = "."
        return self.decimal.choose(text, cells, fallback) or "."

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


def _only(choices: set[Any], otherwise: Any) -> Any:
    return next(iter(choices)) if len(choices) == 1 else otherwise


def _null_where(column: pl.Series, where: pl.Series) -> pl.Series:
    return column.set(where.fill_null(False), None) if where.any() else column


def _are_codes(text: pl.Series) -> bool:
    """Digits that a typed file stores as text, such as postcodes, are meant as text."""
    return text.str.contains(r"^\d+$").all()


def _mostly(text: pl.Series, parsed: pl.Series) -> bool:
    """Whether a column holds values with some stray cells, and not categories like 1, 2, 3+."""
    if parsed.all():
        return True
    strays, share = text.filter(~parsed), parsed.sum() / len(text)
    if text.filter(parsed).n_unique() > 10:
        return share >= 0.8 or strays.n_unique() <= 3
    is_level = strays.is_duplicated().all() and strays.str.contains(r"\d").all()
    return share >= 0.75 and not is_level
