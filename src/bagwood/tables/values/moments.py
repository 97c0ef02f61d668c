"""From dates as they are written to moments: their century, and their time zone."""

import datetime as dt
from collections.abc import Sequence

import numpy as np
import polars as pl

from ...data.calendar import zone_of

_YEAR = 31_556_952e6  # microseconds, on average
_MARGIN = 25  # years, by which new dates may well lie outside those of training


def likely_years(century_start: int | None, trained: Sequence[float] | None) -> range:
    """The years that two digits may stand for. `trained` is a column's range, in microseconds."""
    if century_start is not None:
        return range(century_start, century_start + 100)
    if trained is None:
        return range(1970, dt.date.today().year + 1)
    first, last = (1970 + int(moment // _YEAR) for moment in trained)
    margin = int(np.clip((99 - last + first) // 2, 0, _MARGIN))
    return range(first - margin, last + margin + 1)


def with_century(dates: pl.DataFrame, years: range) -> pl.Series:
    """The clock of parsed dates, with each short year among `years`. Null unless just one fits."""
    if not dates["short"].any():
        return dates["clock"]
    clock = pl.col("clock")
    year = years.start + (clock.dt.year() - years.start) % 100
    moved = clock.dt.offset_by(pl.format("{}y", year - clock.dt.year()))
    sure = pl.when(year < years.stop, year + 100 >= years.stop).then(moved)
    return dates.select(pl.when("short").then(sure).otherwise(clock)).to_series()


def zone_name(moments: pl.Series, offsets: pl.Series) -> str:
    """A zone that gives these moments their offsets, or else UTC."""
    rows = pl.DataFrame({"moment": moments, "offset": offsets}).drop_nulls()
    if rows["offset"].n_unique() == 1:
        hours = rows["offset"][0] / dt.timedelta(hours=1)
        if hours in range(-12, 15):
            return f"Etc/GMT{-hours:+.0f}" if hours else "UTC"  # These names have the other sign.
    moment = pl.col("moment")
    rows = rows.filter(moment.dt.year().is_between(2, 9998))  # Python has no room beyond these.
    days = rows.group_by("offset", moment.dt.date().alias("day"))
    ends = days.agg(first=moment.min(), last=moment.max()).drop("day")
    dates = [x.astimezone(dt.timezone(offset)) for offset, *both in ends.rows() for x in both]
    return str(zone_of(dates))
