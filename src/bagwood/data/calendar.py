"""The calendar parts of a date, which `date_features="calendar"` adds to the matrix."""

import datetime as dt
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from itertools import pairwise
from math import ceil, floor, nan
from typing import Any, Self

import numpy as np

from ..checks import integer, require
from .arrays import Floats
from .columns import SECOND, Column, Kind, Numbers
from .encoders import Encoder, TimeEncoder
from .expander import Expander

PARTS = ("month", "weekday", "day of month", "day of year", "time of day")
"""Months and days count from 1, weekdays from Monday as 0, and the time is in microseconds."""

DAY = 86_400 * SECOND
_CYCLE = 146_097  # the days in 400 years, after which the calendar repeats
_ZONE_YEARS = 1900, 2200  # outside these, a zone keeps its nearest offset
_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_NAMES = {
    "month": dict(enumerate(_MONTHS.split(), 1)),
    "weekday": dict(enumerate(_WEEKDAYS.split())),
}


def split_date(moment: Any) -> tuple[Any, ...]:
    """All the `PARTS` of whole microseconds since 1970.

    This is integer arithmetic alone, so one formula serves a number, an array and an ONNX graph.
    Years are counted from 1 March, which puts the leap day last.
    """
    days = moment // DAY
    in_cycle = (days + 719_468) % _CYCLE * 4 + 3  # in quarters of a day, from 1 March of year 0
    in_century = in_cycle % _CYCLE // 4 * 4 + 3
    year, day = in_cycle // _CYCLE * 100 + in_century // 1461, in_century % 1461 // 4
    month = (day * 5 + 2) // 153  # any five months from March on have 153 days
    leap = _divides(4, year) - _divides(100, year) + _divides(400, year)
    next_year = month // 10  # 1 in January and February
    return (
        (month + 2) % 12 + 1,
        (days + 3) % 7,
        day - (month * 153 + 2) // 5 + 1,
        day + leap + 60 - next_year * (leap + 365),
        moment % DAY,
    )


def _divides(divisor: int, number: Any) -> Any:
    """1 or 0."""
    return (number + (divisor - 1)) % divisor // (divisor - 1)


@dataclass(frozen=True)
class Calendar(Expander):
    """The parts that a model takes of one column, on the clock of its time zone in training.

    The zone is kept as its offsets from UTC. So predictions need no time zone database, and do
    not change when that is updated.
    """

    key = "calendars"
    takes = "date"

    offsets: tuple[int, ...] = (0,)  # in microseconds: at first, and after each change
    changes: tuple[int, ...] = ()  # microseconds since 1970 UTC, ascending
    takes_zones: bool | None = None  # whether the dates had one; None for UTC, which suits both

    @classmethod
    def learn(cls, column: int, dates: Column, label: str) -> Self:
        assert isinstance(dates, Numbers)
        if dates.mixed and dates.zone is None:
            raise ValueError(
                f"Column {label} holds dates both with and without a time zone, so their calendar "
                "parts are on no one clock. Give all of them a zone, or none."
            )
        offsets, changes = _offsets_of(_clock_of(dates.mixed) if dates.mixed else dates.zone)
        is_utc = dates.zone is not None and offsets == (0,) and not dates.mixed
        takes_zones = None if is_utc or dates.is_empty() else dates.zone is not None
        return cls(column, (), offsets, changes, takes_zones).covering(dates.as_floats(0))

    @property
    def zoned(self) -> bool:
        """Whether its clock ever differs from UTC."""
        return self.offsets != (0,)

    @property
    def needs_zone(self) -> bool | None:
        """True if new dates must have a zone, False if they must not, and None if either does."""
        return self.zoned or self.takes_zones

    def covering(self, dates: Floats) -> Self:
        """A part is needed if it varies."""
        values = zip(PARTS, self._split(dates[~np.isnan(dates)]), strict=True)
        parts = (part for part, x in values if part in self.parts or (x != x[:1]).any())
        return replace(self, parts=tuple(parts))

    def unite(self, other: Self, label: str) -> Self:
        needs = {self.needs_zone, other.needs_zone} - {None}
        if (self.offsets, self.changes) != (other.offsets, other.changes) or len(needs) > 1:
            raise ValueError(f"Column {label} has several time zones. Give it one.")
        parts = tuple(part for part in PARTS if part in self.parts + other.parts)
        return replace(self, parts=parts, takes_zones=next(iter(needs), None))

    def encoder(self, label: str) -> Encoder:
        return TimeEncoder(label, "date", self.needs_zone)

    def encode(self, dates: Floats) -> list[Floats]:
        missing = np.isnan(dates)
        values = dict(zip(PARTS, self._split(np.where(missing, 0, dates)), strict=True))
        return [np.where(missing, np.nan, values[part]) for part in self.parts]

    def encode_one(self, date: float) -> list[float]:
        if date != date:
            return [nan] * len(self.parts)
        moment = floor(date)
        values = split_date(moment + self.offsets[bisect_right(self.changes, moment)])
        return [values[PARTS.index(part)] for part in self.parts]

    def kind_of(self, part: str) -> Kind:
        return "duration" if part == "time of day" else "number"

    def write(self, part: str, threshold: float) -> str:
        value = ceil(threshold)
        if part == "time of day":
            return str(dt.timedelta(microseconds=value))
        return _NAMES.get(part, {}).get(value, str(value))

    @property
    def unit(self) -> str:
        """The parts are on the local clock, so the date must say that it is not."""
        return " UTC" if self.zoned else ""

    def pack(self) -> list[Any]:
        lists = map(list, (self.parts, self.offsets, self.changes))
        return [self.column, *lists, self.takes_zones]

    @classmethod
    def unpack(cls, *values: Any) -> Self:
        column, parts, offsets, changes, takes_zones = values
        require(parts == [x for x in PARTS if x in parts], "calendar parts are unknown")
        offsets = tuple(integer(x, "a time zone's offset", -DAY, DAY) for x in offsets)
        changes = tuple(integer(x, "a time zone's change", -(2**62), 2**62) for x in changes)
        ascending = all(a < b for a, b in pairwise(changes))
        require(ascending and len(offsets) == len(changes) + 1, "a time zone is out of order")
        require(isinstance(takes_zones, bool | None), "a time zone has the wrong type")
        return cls(column, tuple(parts), offsets, changes, takes_zones)

    def _split(self, dates: Floats) -> tuple[Any, ...]:
        moments = np.floor(dates).astype(np.int64)
        if self.zoned:
            moments += np.take(self.offsets, np.searchsorted(self.changes, moments, side="right"))
        days = moments // DAY
        if len(days) == 0 or np.ptp(days) > len(days) // 2:
            return split_date(moments)
        *by_day, _ = split_date(np.arange(days.min(), days.max() + 1) * DAY)  # each day once
        places = days - days.min()
        return (*(part.take(places) for part in by_day), moments - days * DAY)


def on_clock(dates: Floats, zone: dt.tzinfo | str | None) -> Floats:
    """Microseconds since 1970 UTC, as a clock in this zone shows them."""
    offsets, changes = _offsets_of(zone)
    return dates + np.take(offsets, np.searchsorted(changes, dates, side="right"))


def _clock_of(dates: Sequence[Any]) -> dt.tzinfo:
    """The one offset that these dates have, or else their zone."""
    offsets = {date.utcoffset() for date in dates if date.year in range(*_ZONE_YEARS)}
    return dt.timezone(offsets.pop()) if len(offsets) == 1 else zone_of(dates)


def zone_of(dates: Sequence[Any]) -> dt.tzinfo:
    """A zone in which all these dates have their own offsets, or UTC if they are from many places.

    Text keeps only the offset of a date, and that changes with summer time.
    """
    first, last = _ZONE_YEARS
    dates = [date for date in dates if first <= date.year < last]
    for zone in _all_zones() if dates else ():
        wrong = next((x for x in dates if x.astimezone(zone).utcoffset() != x.utcoffset()), None)
        if wrong is None:
            return zone
        dates.insert(0, wrong)  # It is likely to rule out the next zones too.
    return dt.UTC


@cache
def _all_zones() -> list[dt.tzinfo]:
    """Each is read from a file."""
    from zoneinfo import ZoneInfo, available_timezones

    return [ZoneInfo(name) for name in sorted(available_timezones() - {"localtime"})]


def _offsets_of(zone: dt.tzinfo | str | None) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """A zone's offsets and changes."""
    if isinstance(zone, str) and zone[0] in "+-":
        zone = dt.datetime.strptime(zone, "%z").tzinfo
    elif isinstance(zone, str) and zone != "UTC":
        from zoneinfo import ZoneInfo

        zone = ZoneInfo(zone)
    if zone is None or isinstance(zone, str):
        return (0,), ()
    return _search_zone(_Zone(repr(zone), zone))


@dataclass(frozen=True)
class _Zone:
    """A zone that can be hashed, as those of dateutil cannot."""

    name: str
    zone: dt.tzinfo = field(hash=False)


@lru_cache(64)
def _search_zone(key: _Zone) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Python lists neither offsets nor changes, so they are searched for, once for each zone."""
    zone = key.zone
    epoch = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)

    def offset(second: int) -> int:
        local = (epoch + dt.timedelta(0, second)).astimezone(zone)
        return (local.utcoffset() or dt.timedelta()) // dt.timedelta(microseconds=1)

    first, last = (int(epoch.replace(year=year).timestamp()) for year in _ZONE_YEARS)
    offsets, changes, step = [offset(first)], [], 6 * 86_400  # no offset has lasted less
    for end in () if isinstance(zone, dt.timezone) else range(first, last, step):
        if (new := offset(end)) != offsets[-1]:
            seconds = range(end - step, end + 1)
            changes.append(seconds[bisect_right(seconds, 0, key=lambda s: offset(s) == new)])
            offsets.append(new)
    return tuple(offsets), tuple(second * SECOND for second in changes)
