"""The ways in which a cell says that it has no value."""

import re
from collections.abc import Sequence

import polars as pl

from .numbers import read_number

MISSING = (
    *("", "?", "NA", "N/A", "n/a", "N.A.", "n.a.", "<NA>", "NaN", "nan", "NaT", "NULL", "null"),
    *(r"\N", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
# These can be real categories, so they stand for a missing value only among numbers and dates.
NO_VALUE = ("-", "--", "–", "—", ".", "na", "n/a", "nan", "none", "null")
# What a text file's "NA", in quotes, is read as. U+FDD0 is reserved for use inside programs.
QUOTED_NA = "NA\ufdd0"
# Spreadsheet errors in any language: #SPILL!, #¡VALOR!, #ДЕЛ/0!, #N/D, #NV, Err:502, ####.
_CAPITAL = "[A-ZÀ-ÞĀ-žΆ-ΩЀ-Я]"
_ERROR = re.compile(
    rf"^(#[¡¿]?{_CAPITAL}({_CAPITAL}|[_/. ])+0?[!?]|#{_CAPITAL}/{_CAPITAL}|#{{4,}}|Err:\d{{3}}"
    r"|#(NV|NA|N/A N/A|YOK|HIÁNYZIK|NENÍ_K_DISPOZICI|NEDOSTUPNÝ|GETTING_DATA|Error)"
    r"|-?1\.#(IND|QNAN))$"
)
_NO_VALUE = [case(word) for word in NO_VALUE for case in (str.lower, str.upper, str.title)]


def is_missing(cell: str) -> bool:
    return cell in MISSING or bool(_ERROR.match(cell))


def is_blank(cell: str) -> bool:
    """Whether a cell would be missing among numbers."""
    return is_missing(cell) or cell.lower() in NO_VALUE


def has_codes(text: pl.Series) -> bool:
    """Whether a column has a code such as EU or APAC, so that NA could be another."""
    codes = text.filter(text.str.contains("^[A-Z]{2,5}$"))
    return not codes.is_in(["YES", "NO", "TRUE", "FALSE"]).all()


def null_where(column: pl.Series, where: pl.Series) -> pl.Series:
    return column.set(where.fill_null(False), None) if where.any() else column


def unmarked(column: pl.Series) -> pl.Series:
    """A column with `QUOTED_NA` as the plain text that the file has."""
    if column.dtype != pl.String or not (quoted := column == QUOTED_NA).any():
        return column
    return column.set(quoted.fill_null(False), "NA")


class MissingValues:
    """Turns missing cells into nulls. `words` are the user's own."""

    def __init__(self, words: Sequence[str], by_spelling: bool) -> None:
        self.words, self._by_spelling = words, by_spelling
        self._text = pl.Series([*MISSING, QUOTED_NA, *words]).implode()
        self._values = pl.Series([*MISSING, QUOTED_NA, *words, *_NO_VALUE]).implode()

    def in_text(self, text: pl.Series, among_values: bool = False) -> pl.Series:
        """Match by spelling. `among_values` says that the column holds numbers or dates."""
        missing = text.is_in(self._values if among_values else self._text)
        if among_values or not self._by_spelling:
            missing |= text.str.contains(_ERROR.pattern)
        return null_where(text, missing)

    def in_numbers(self, numbers: pl.Series, decimal: str | None = None) -> pl.Series:
        """Match by value, so that -200 stands for -200.0. `decimal` is None in a typed file."""
        if not self.words or (self._by_spelling and decimal):
            return numbers
        found = (
            read_number(word, decimal or ".") or read_number(word, "," if decimal != "," else ".")
            for word in self.words
        )
        # The column's own precision, since -999.9 is another number in 32 bits.
        marks = pl.Series([number[0] for number in found if number], dtype=pl.Float64)
        marks = marks.cast(pl.Float64 if self._by_spelling else numbers.dtype)
        return null_where(numbers, numbers.cast(marks.dtype).is_in(marks.implode()))

    def in_categories(self, text: pl.Series) -> pl.Series:
        """Match by spelling, and codes such as -9.0 also by value."""
        text = self.in_text(text)
        if not self.words:
            return text
        codes = text.str.replace(r",(0{1,2})$", ".${1}").cast(pl.Float64, strict=False)
        return null_where(text, codes.is_not_null() & self.in_numbers(codes, ".").is_null())
