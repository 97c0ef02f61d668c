"""What a column of text holds: numbers, dates, times of day, or else levels."""

import datetime as dt
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .arrays import Floats
from .columns import EXACT, Column, Levels, Numbers, interpret
from .lookalikes import MANY_VALUES, looks_like
from .spelling import may_have_variants, variant_levels

_GAPS = {"", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null"}
_ISO_DATE = re.compile(r"\d{4}-(\d\d(-\d\d([T ].+)?)?|W.+)|\d{8}T.+")
_MOST_DIGITS = 4000  # Python refuses to read many more as an integer.
_WORDS = {"none", "inf", "infinity"}  # which among a few numbers name a level
_SAMPLE = 1000
_FORMS = {
    "numbers": "a number such as 1234.5",
    "dates": "a date in ISO form, such as 2024-03-31",
    "times": "a time of day such as 09:05, or a timedelta",
}


def decoded(value: Any) -> Any:
    """Bytes as text, and any other value as it is."""
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def is_gap(text: str) -> bool:
    """Among numbers or dates, whether this text stands for a missing value."""
    return text.strip().lower() in _GAPS


def read_number(text: str) -> int | float | None:
    """The number that this text spells. A whole one keeps all its digits."""
    try:
        number = float(text)
    except ValueError:
        return None
    if "_" in text:  # which Python allows between digits, and nobody else
        return None
    if abs(number) < EXACT or not text.strip().lstrip("+-").isdecimal() or len(text) > _MOST_DIGITS:
        return number
    return int(text)


def read_floats(column: Levels) -> Floats | None:
    """Quickly, what `read_number` gives for each row, if all are text of moderate numbers."""
    with suppress(TypeError, ValueError):
        numbers = np.fromiter(map(float, column.distinct), float)
        if "_" not in "".join(column.distinct) and (np.abs(numbers) < EXACT).all():
            return np.append(numbers, np.nan).take(column.codes)
    return None


def read_date(text: str) -> dt.datetime | None:
    """From ISO form. A month alone means its first day."""
    text = text.strip()
    try:
        return dt.datetime.fromisoformat(text)
    except ValueError:
        return read_date(text + "-01") if text[4:-2] == "-" else None


def read_time_of_day(text: str) -> dt.time | None:
    try:  # ISO allows "12", which is likelier to be a count of something
        return dt.time.fromisoformat(text.strip()) if text.strip()[2:3] == ":" else None
    except ValueError:
        return None


def _read_plain_date(text: str) -> dt.datetime | None:
    """Python would also take a code such as 20240105-0001 for a date and a time."""
    return read_date(text) if _ISO_DATE.fullmatch(text.strip()) else None


def read_spelled(column: Levels, label: str) -> Column:
    """The values that a training column's text spells, or the column itself if it holds levels.

    Raises ValueError for numbers or dates that cannot all be read, since as levels they would have
    no order, and nearly every new one would be unseen.
    """
    distinct = column.distinct
    if distinct and isinstance(distinct[0], bytes):
        distinct = list(map(decoded, distinct))
    if _are_codes(distinct):
        return column
    if distinct and (numbers := read_floats(column)) is not None:
        return Numbers("number", numbers)
    for read in (read_number, _read_plain_date, read_time_of_day):
        if (values := _read_all(distinct, read)) is not None:
            found = _as_numbers(values) if read is read_number else _as_ordered(values)
            if found is None or not np.isfinite(found.as_floats(0)).any():
                return column
            missing = None if found.missing is None else found.missing.take(column.codes)
            return replace(found, values=found.values.take(column.codes), missing=missing)
    _refuse_strays(distinct, label)
    return column


def _are_codes(distinct: list[Any]) -> bool:
    """Whether these are a few texts that numbers would not keep apart, as 3.1 and 3.10, or that
    have a word among them, as None, 1 and 2."""
    if len(distinct) >= MANY_VALUES:
        return False
    texts = {value.strip() for value in distinct if isinstance(value, str)}
    numbers = [x for x in map(read_number, texts) if x is not None and x == x]
    has_word = any(text.lower() in _WORDS for text in texts)
    return len(set(numbers)) < len(numbers) or (has_word and bool(numbers))


def _read_all(distinct: list[Any], read: Callable[[str], Any]) -> list[Any] | None:
    """With None for a gap. Objects that are not text stay as they are."""
    values = []
    for value in distinct:
        if isinstance(value, str):
            text, value = value, read(value)
            if value is None or value != value:
                if not is_gap(text):
                    return None
                value = None
        values.append(value)
    return values


def _as_ordered(values: list[Any]) -> Numbers | None:
    """A row for each value, and one more that is missing."""
    present = np.array([value is not None for value in [*values, None]])
    codes = np.where(present, present.cumsum() - 1, -1)
    with suppress(OverflowError):
        found = interpret(Levels([value for value in values if value is not None], codes))
        return found if isinstance(found, Numbers) else None
    return None


def _as_numbers(values: list[Any]) -> Numbers | None:
    """None if floats cannot tell long strings of digits apart, which are then codes."""
    long = [k for k, x in enumerate(values) if type(x) is int]
    if long and all(type(x) is not float or x.is_integer() for x in values):
        values = [int(x) if type(x) is float else x for x in values]
    found = _as_ordered(values)
    if found is not None and long:
        floats = found.as_floats(found.origin())[long]
        if len(np.unique(floats)) < len({values[k] for k in long}):
            return None
    return found


def _refuse_strays(distinct: Sequence[Any], label: str) -> None:
    sample = distinct[:: len(distinct) // _SAMPLE + 1]
    if kind := looks_like([text.strip() for text in map(str, sample) if not is_gap(text)]):
        read = {"numbers": read_number, "dates": _read_plain_date, "times": read_time_of_day}[kind]
        texts = (text for text in map(str, distinct) if not is_gap(text))
        example = next((text for text in texts if read(text) is None), sample[0])
        raise ValueError(
            f"Column {label} looks like {kind}, but holds text such as {example!r}. Make every "
            f"value missing or {_FORMS[kind]}, or read the file with bagwood.read_table. If these "
            "are codes, name the column in categorical_features."
        )


def unite_spellings(column: Levels) -> tuple[Levels, tuple[str, ...]]:
    """The column with each level under its commonest spelling, and the other spellings."""
    if not may_have_variants(column.distinct):
        return column, ()
    counts = np.bincount(column.codes + 1, minlength=len(column.distinct) + 1)[1:].tolist()
    pairs = zip(column.distinct, counts, strict=True)
    variants = variant_levels(dict(pairs))
    distinct = [variants.get(value, value) for value in column.distinct]
    return replace(column, distinct=distinct), tuple(sorted(map(str, variants)))
