"""Numbers as people write them."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable

import polars as pl

from .units import is_symbol, read_affixes

_PARTS = re.compile(r"(\D*?)((?:(?<![^\W\d])[.,])?\d(?:[\d.,' ]*\d)?[.,]?(?:[eE][-+]?\d+)?)(.*)")
# Whole parts may be grouped in threes, or as in India. {g} groups and {d} marks the decimals.
_SHAPE = r"(\d*|[1-9]\d{{0,2}}([{g} ']\d{{2,3}})*[{g} ']\d{{3}})([{d}]\d*)?([eE][-+]?\d+)?"
_SHAPES = {d: re.compile(_SHAPE.format(d=d, g=g)) for d, g in (".,", ",.")}
_TO_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_TO_ASCII = str.maketrans("−–’", "--'")
_WORDS = {"true": 1.0, "false": 0.0, "inf": math.inf, "-inf": -math.inf, "infinity": math.inf}
_LONGEST = 400  # characters: the largest float, written out in full with thousands marks
_MARKED = r"[.,．，][-–\d]"
_AMBIGUOUS = r"^[^\d.,]*([A-Za-z]\. ?)?[1-9]\d{0,2}[.,．，]\d{3}([eE][-+]?\d+|\D*|\D+[23])$"


def read_number(cell: str, decimal: str) -> tuple[float, str] | None:
    """A cell's value and its unit, which may be empty. None if it is not a number."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_TO_ASCII)
    if len(cell) > _LONGEST or not (parts := _PARTS.fullmatch(cell)):
        return (_WORDS[cell.lower()], "") if cell.lower() in _WORDS else None
    before, digits, after = parts.groups()
    if digits[-1] == decimal:
        after = after.lstrip("-")  # "12,-" is a price with no cents
    affixes = read_affixes(before, after)
    if affixes is None or not _SHAPES[decimal].fullmatch(digits):
        return None
    return float(digits.translate(_TO_PLAIN[decimal])) / affixes[0], affixes[1]


def parse_numbers(text: pl.Series, decimal: str, unit: str | None = None) -> pl.Series:
    """The numbers in some text, given its decimal mark. Null where a cell is not a number.

    A cell may carry the column's `unit` or, if the column has none, a currency symbol.
    """

    def value(cell: str) -> float | None:
        number, found = read_number(cell, decimal) or (None, "")
        return number if found in ("", unit) or (not unit and is_symbol(found)) else None

    plain = text if decimal == "." else text.str.replace_many([",", "."], [".", ","])
    numbers = plain.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        rest = (numbers.is_null() & text.is_not_null()).arg_true()
        numbers.scatter(rest, map_distinct(text.gather(rest), value))
    return numbers


def map_distinct(text: pl.Series, value: Callable[[str], float | None]) -> pl.Series:
    """Each cell's number, computed once for each distinct cell."""
    cells = text.to_list()
    values = {cell: value(cell) for cell in set(cells) - {None}}
    return pl.Series(text.name, list(map(values.get, cells)), pl.Float64)


def decimal_evidence(text: pl.Series) -> tuple[str | None, pl.Series | None]:
    """The decimal mark that makes numbers of more cells, or else the cells that it matters for.

    "1.5" speaks for a point and "0,125" for a comma, but "1,234" for neither.
    """
    if mark := _better_mark(text.head(12).to_list()):  # which nearly always decide it
        return mark, None
    marked = text.str.contains(_MARKED).fill_null(False)
    if not marked.any():
        return None, None
    ambiguous = text.str.contains(_AMBIGUOUS).fill_null(False)
    return _better_mark(text.filter(marked & ~ambiguous).head(1000).to_list()), ambiguous


def _better_mark(cells: Iterable[str | None]) -> str | None:
    lead = sum(
        bool(read_number(cell, ".")) - bool(read_number(cell, ","))
        for cell in cells
        if cell and re.search(_MARKED, cell)
    )
    return "." if lead > 0 else "," if lead < 0 else None
