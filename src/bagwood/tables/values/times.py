"""Times of day and elapsed times, as seconds."""

import re
import unicodedata
from collections.abc import Iterable

import polars as pl

from .numbers import map_distinct

# The units of a column of times. They differ in what a cell of two parts, such as 45:10, means.
HOURS_MINUTES, MINUTES_SECONDS = "h:mm", "m:ss"
TIME_UNITS = (HOURS_MINUTES, MINUTES_SECONDS)
_TIME = re.compile(
    r"(?:(?P<day>1899-12-31|1900-01-\d\d) )?"  # A spreadsheet's times come with its first days.
    r"(?P<early>上午|下午|午前|午後|오전|오후)? ?(?P<first>\d{1,3})"
    r"(?:(?:[:h時时点]|\.(?=\d\d\.\d\d$|\d\d ?[apu]))(?P<second>[0-5]\d)分?"
    r"(?:(?::|(?<=分)|(?<=\.\d\d)\.)(?P<third>[0-5]\d)秒?)?(?P<fraction>[.,]\d+)?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?|uhr|h|z)?"
)


def _match(cell: str) -> re.Match[str] | None:
    time = _TIME.fullmatch(unicodedata.normalize("NFKC", cell).lower())
    return time if time and (time["second"] or time["half"]) else None


def is_time(cell: str) -> bool:
    """Versions such as 1.10.12 are not times."""
    return _match(cell) is not None and not re.fullmatch(r"(\d|[3-9]\d|\d{3})\.\d\d\.\d\d", cell)


def time_unit(cells: Iterable[str]) -> str:
    """Race times drop the hour below one, as in 58:20 beside 1:02:45, or have fractions."""
    times = [time for time in map(_match, cells) if time]
    short = [time for time in times if not time["third"]]
    past_a_day = len(short) < len(times) and any(int(time["first"]) >= 30 for time in short)
    return MINUTES_SECONDS if past_a_day or any(t["fraction"] for t in short) else HOURS_MINUTES


def parse_times(text: pl.Series, unit: str) -> pl.Series:
    """Seconds since 0:00. Null where a cell is not a time."""

    def seconds(cell: str) -> float | None:
        if (time := _match(cell)) is None:
            return None
        first, second, third = (int(time[part] or 0) for part in ("first", "second", "third"))
        fraction = float((time["fraction"] or "0").replace(",", "."))
        if unit == MINUTES_SECONDS and not time["third"]:
            return 60 * first + second + fraction
        if half := time["half"] or time["early"]:
            first = first % 12 + 12 * (half in ("p", "下午", "午後", "오후"))
        days = int(time["day"][-2:]) if (time["day"] or "").startswith("1900") else 0
        return 3600 * (24 * days + first) + 60 * second + third + fraction

    return map_distinct(text, seconds)
