"""Tell from a sample of a column's text whether it holds numbers, times, dates or categories."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from ...data.lookalikes import MANY_VALUES, looks_like
from .dates import parse_dates
from .numbers import read_number
from .times import HOURS_MINUTES, is_time, time_unit
from .units import is_common, is_currency, is_symbol

# Every date has this. It spares most columns of categories the slow parsing of dates.
_MAY_BE_DATE = re.compile(r"(?i)\d{4}|\d\D+\d+\D+\d|\d\D*[a-z]{3}\D*\d|\dq\d|q\d\D\d")
_PLAIN = re.compile(r"-?[\d.,]+")
# Codes seldom have a fraction, so such cells are measurements, whatever else the column holds.
_MEASURED = re.compile(r"\W{0,3}\d+[.,]\d+\W{0,2}([A-Z]{1,2}|[a-z]{1,3})?\W?")
_DIAGNOSIS = re.compile(r"[EV]\d{2,3}(\.\d\d?)?")  # Beside these, 250.01 is a code of ICD-9 too.
_FEW_AMOUNTS, _FEW_NUMBERS, _FEW_DATES = 20, 10, 4


class Guess(NamedTuple):
    """What a column holds. Numbers have one unit, none, or a mix that cannot be used."""

    kind: str  # "number", "date", "duration" or "category", as in a model's schema
    units: tuple[str, ...] = ()


def guess_kind(cells: Counter[str], date_format: str | None) -> Guess:
    """The kind of a column, from a count of cells that are not missing."""
    if not any(re.search(r"(?i)\d|^(true|false)$", cell) for cell in cells):
        return Guess("category")
    # Numbers such as 20240131 may be the dates that the format describes.
    if date_format and len(_dates(cells, True, date_format)) == len(cells):
        return Guess("date")
    if numbers := _number_kind(cells):
        return numbers
    times = set(filter(is_time, cells))
    # 10.05.24 is a date if it can be one.
    dotted = [cell for cell in times if re.fullmatch(r"\d\d\.\d\d\.\d\d", cell)]
    if dotted and _mostly(cells, _dates(cells, True)):
        return Guess("date")
    if _mostly(cells, times) and (not dotted or len(_dates(cells, False)) < len(cells)):
        return Guess("number", (time_unit(times),))
    dates = _dates(cells, True, date_format)
    if _mostly(cells, dates) or _mostly(cells, dates | _dates(cells, False)):
        return Guess("date")
    return _by_look(list(cells))


def _by_look(cells: list[str]) -> Guess:
    """What has an order is no category, even if we cannot read it. Reading then names the cell."""
    look = looks_like(cells, _FEW_DATES)
    if look == "dates":
        return Guess("date")
    if _count(_DIAGNOSIS, cells) > 3:
        return Guess("category")
    is_many = len(cells) >= MANY_VALUES or _count(_PLAIN, cells) > _FEW_NUMBERS
    if (look and is_many) or _count(_MEASURED, cells) > max(_FEW_NUMBERS, len(cells) / 2):
        return Guess("number", (HOURS_MINUTES,) if look == "times" else ())
    return Guess("category")


def _count(pattern: re.Pattern[str], cells: list[str]) -> int:
    return sum(1 for cell in cells if pattern.fullmatch(cell))


def _number_kind(cells: Counter[str]) -> Guess | None:
    by_unit: dict[str, set[str]] = {}
    amounts = set()  # the units of values other than zero, which needs none
    for cell in cells:
        if number := read_number(cell, ".") or read_number(cell, ","):
            by_unit.setdefault(number[1], set()).add(cell)
            amounts |= {number[1]} if number[0] else set()
    bare = by_unit.pop("", set())
    units = sorted(by_unit, key=lambda unit: (-len(by_unit[unit]), unit))
    numbers = bare.union(*by_unit.values())
    if len(units) == 1 and _mostly(cells, numbers):
        unit = units[0]
        # "3 or more" is a category, and 500 beside 2 kg need not be in kilograms.
        has_many = len(by_unit[unit]) > 2 and not any(re.match(r"0\d", c) for c in by_unit[unit])
        if is_symbol(unit) or (has_many and (is_currency(unit) or "" not in amounts)):
            return Guess("number", (unit,))
    symbols = [unit for unit in units if is_symbol(unit)]
    if _mostly(cells, bare.union(*(by_unit[unit] for unit in symbols))):
        return Guess("number", tuple(symbols))
    if len(numbers) > _FEW_AMOUNTS and all(map(is_common, units)) and _mostly(cells, numbers):
        return Guess("number", (*units, *amounts & {""}))
    return None


def _dates(cells: Collection[str], day_first: bool, date_format: str | None = None) -> set[str]:
    likely = [cell for cell in cells if date_format or _MAY_BE_DATE.search(cell)]
    if not likely:
        return set()
    dates = parse_dates(pl.Series(likely), day_first, date_format)["clock"]
    return {cell for cell, absent in zip(likely, dates.is_null(), strict=True) if not absent}


def _mostly(cells: Counter[str], parsed: set[str]) -> bool:
    """Whether a column holds values with some stray cells, and not categories like 1, 2, 3+."""
    strays = {cell: times for cell, times in cells.items() if cell not in parsed}
    share = 1 - sum(strays.values()) / cells.total()
    if len(parsed) > _FEW_NUMBERS or not strays:
        return share >= 0.8 or len(strays) <= 3
    is_level = all(times > 1 and re.search(r"\d", cell) for cell, times in strays.items())
    return share >= 0.75 and not is_level
