"""Numbers, dates and times of day as text, in the way that a column of text writes them."""

import datetime as dt
import re
from decimal import Decimal
from typing import Any

from .text import read_date

_PADDED = re.compile(r"0\d")
_ISO = re.compile(r"(\d{4}-\d\d(?:-\d\d(?:[T ][\d:.]+)?)?|\d\d:[\d:.]+)(Z|[-+][\d:]+)?")


def are_padded(cells: list[str]) -> bool:
    return any(map(_PADDED.match, cells))


def pick_example(cells: list[str], is_number: bool) -> str:
    """The cell that shows most of how these are written, or "" if there is none."""
    texts = map(str.strip, cells)
    return max(texts, key=_detail if is_number else lambda text: (len(text), text), default="")


def _detail(text: str) -> tuple[bool, int, bool, bool, str]:
    return "e" in text.lower(), _places(text), bool(_PADDED.match(text)), text[-1] == "0", text


def _places(text: str) -> int:
    return len(text.partition(".")[2])


def write_as(example: str, value: Any) -> str:
    """With the example's leading zeros and decimal places, or its precision in time and offset."""
    if isinstance(value, dt.date | dt.time | dt.timedelta):
        return _write_time(example, value)
    if "e" in example.lower():
        return str(value)
    width = len(example) if _PADDED.match(example) else 1
    text = f"{Decimal(value):z0{width}.{_places(example)}f}"
    drops_zeros = "." in text and not example.endswith("0")
    return text.rstrip("0").removesuffix(".") if drops_zeros else text


def _write_time(example: str, value: Any) -> str:
    if isinstance(value, dt.timedelta):
        value = (dt.datetime.min + value).time()
    parts = _ISO.fullmatch(example)
    if parts is None or type(value) is dt.date:
        return str(value.isoformat())
    if isinstance(value, dt.time):
        return value.isoformat("microseconds")[: len(parts[1])]
    if parts[2] and value.tzinfo and (moment := read_date(example)):
        value = value.astimezone(moment.tzinfo)
    text = value.replace(tzinfo=None).isoformat("T" if "T" in example else " ", "microseconds")
    return f"{text[: len(parts[1])]}{parts[2] or ''}"
