"""Dates as people write them. A period, such as a quarter, stands for its first day."""

import re

import polars as pl

from ..messages import option

DATETIME = pl.Datetime("us")
_ISO_DAY = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$"
_OFFSET = r"(?<sign>[-+])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?"
_TIME = (
    r"[ t,]+(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:\.\d+)?))?"
    rf" ?(?<half>[ap]m)? ?(?<zone>z|utc|gmt|{_OFFSET})?$"
)
_MONTH = (
    r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b"
)
_YEAR = r"(?:19|20)\d\d"
_DOTTED_MONTH = rf"^(0[1-9]|1[0-2])\.({_YEAR})$"
_PERIOD_STARTS = {"q-1|h-1|fy": "jan", "q-2": "apr", "q-3|h-2": "jul", "q-4": "oct"}
# In turn, these bring a day to one of the shapes in `_days`, with a hyphen between its parts.
_REWRITES = {
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ": "",
    r"(\d)(st|nd|rd|th)\b": r"\1",
    _DOTTED_MONTH: r"\1-\2",
    r"^(\d\.\d+|\d+\.\d)\.\d\d$|^\d+[.,]\d+$": "",  # versions and decimals
    r"(\d)([a-z])": r"\1-\2",
    r"([a-z])(\d)": r"\1-\2",
    _MONTH: r"\1",
    r"[-/.,' 年月日]+": "-",
    r"-$": "",
    rf"^({_YEAR})-([qh]-\d)$": r"\2-\1",
    r"^(\d)-([qh])-": r"\2-\1-",
    **{rf"^(?:{x})-({_YEAR}|\d\d)$": rf"1-{month}-\1" for x, month in _PERIOD_STARTS.items()},
    r"^([a-z]{3}-\d{4})$": r"1-\1",
    rf"^({_YEAR})-([a-z]{{3}})$": r"1-\2-\1",
    rf"^(\d\d?)-({_YEAR})$": r"\2-\1",
    rf"^({_YEAR})-w-(\d\d?)$": r"\1-w-\2-1",
    rf"^w-(\d\d?)-({_YEAR})$": r"\2-w-\1-1",
}


def parse_dates(text: pl.Series, day_first: bool, pattern: str | None = None) -> pl.DataFrame:
    """For each cell, the time on its own `clock`, which is null if it is no date; its `offset`
    from UTC, null if it names no zone; and whether its year is `short` of a century.

    `pattern` is a `strptime` format to try before the common spellings.
    """
    cells = text.rename("text").to_frame()
    if pattern is None and text.str.contains(_ISO_DAY).all():  # which saves 10 ms a column
        clock = pl.first().str.to_date("%Y-%m-%d", strict=False).cast(DATETIME)
        return cells.select(clock=clock, offset=pl.lit(None, pl.Duration("us")), short=False)
    cell = (
        pl.col("text")
        .str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace(r"^(\d{8})[t ](\d\d)(\d\d)(\d\d)", "$1 $2:$3:$4")
        .str.replace(r"([a-z]/?\d{4}):", "$1 ")  # as SAS and web servers write a time
    )
    found = cells.unique().with_columns(cell=cell)
    found = found.with_columns(
        time=pl.col("cell").str.extract_groups(_TIME), day=pl.col("cell").str.replace(_TIME, "")
    )
    found = found.join(_days(found["day"].drop_nulls().unique(), day_first), on="day")
    time = pl.col("time")
    found = found.with_columns(
        clock=pl.col("date").cast(DATETIME) + _time_of_day(time),
        offset=pl.when(time.struct["zone"].is_not_null()).then(_offset(time)),
    )
    if pattern is not None:
        found = _by_pattern(found, pattern)
    found = found.select("text", "clock", "offset", "short")
    return cells.join(found, on="text", how="left", maintain_order="left").drop("text")


def _by_pattern(found: pl.DataFrame, pattern: str) -> pl.DataFrame:
    """The same cells, with those that fit the user's pattern read by it."""
    text, whole = found["text"], pattern
    if not re.search("%[-_0]?[cdDeFjsuvwx+]", pattern):  # A period stands for its first day.
        absent = " %u" if re.search("%[UVW]", pattern) else " %d"
        absent += "" if re.search("%[-_0]?[bBhmUVW]", pattern) else " %m"
        text, whole = text + " 1" * absent.count("%"), pattern + absent
    try:
        given = text.str.to_datetime(whole, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"{option('date_format', pattern)}: {cause}") from None
    clock, offset = pl.lit(given.dt.replace_time_zone(None)), pl.lit(None)
    if given.dtype != DATETIME:
        offset = _offset(pl.col("text").str.extract_groups(rf":\d\d[^-+]*{_OFFSET}"))
        clock += offset
    short = pl.lit(bool(re.search("%[yDg]", pattern)))
    read = {"clock": clock, "offset": offset, "short": short}
    fits = pl.when(given.is_not_null())
    return found.with_columns(fits.then(x).otherwise(name).alias(name) for name, x in read.items())


def _days(days: pl.Series, day_first: bool) -> pl.DataFrame:
    """The `date` of each `day`, and whether its year is `short`."""
    # Polars would compile each pattern anew, which takes longer than the work on most columns.
    lines = "\n".join(day.replace("\n", "?") for day in days.to_list())
    for old, new in _REWRITES.items():
        lines = re.sub(old, new, lines, flags=re.MULTILINE)
    text = pl.Series(lines.split("\n")[: len(days)], dtype=pl.String)
    order = "%d-%m" if day_first else "%m-%d"
    spellings = {
        r"\d{4}-\d\d?-\d\d?": "%Y-%m-%d",
        r"\d\d?-\d\d?-\d{4}": f"{order}-%Y",
        r"\d\d?-\d\d?-\d\d": f"{order}-%y",
        r"\d\d?-[a-z]{3}-\d{4}": "%d-%b-%Y",
        r"\d\d?-[a-z]{3}-\d\d": "%d-%b-%y",
        r"[a-z]{3}-\d\d?-\d{4}": "%b-%d-%Y",
        r"\d{4}-[a-z]{3}-\d\d?": "%Y-%b-%d",
        rf"{_YEAR}\d{{4}}": "%Y%m%d",
        rf"{_YEAR}-\d\d?": "%Y-%m",
        rf"{_YEAR}-m-\d\d?": "%Y-m-%m",
        rf"{_YEAR}-w-\d\d?-\d": "%G-w-%V-%u",
    }
    dates = pl.Series(dtype=pl.Date).extend_constant(None, len(days))
    for shape, pattern in spellings.items():
        if re.search(f"^{shape}$", lines, re.MULTILINE):
            rows = text.str.contains(f"^{shape}$").arg_true()
            dates.scatter(rows, text.gather(rows).str.to_date(pattern, strict=False))
    short = text.str.contains("^[0-9]{1,2}-[0-9a-z]+-[0-9]{2}$")
    return pl.DataFrame({"day": days, "date": dates, "short": short})


def _number(parts: pl.Expr, name: str) -> pl.Expr:
    return parts.struct[name].cast(pl.Float64, strict=False).fill_null(0)


def _duration(seconds: pl.Expr) -> pl.Expr:
    return (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))


def _time_of_day(time: pl.Expr) -> pl.Expr:
    half, hour = time.struct["half"], _number(time, "hour")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    return _duration(hour * 3600 + _number(time, "minute") * 60 + _number(time, "second"))


def _offset(zone: pl.Expr) -> pl.Expr:
    seconds = _number(zone, "zone_hour") * 3600 + _number(zone, "zone_minute") * 60
    return _duration(pl.when(zone.struct["sign"] == "-").then(-seconds).otherwise(seconds))


def are_dotted_months(text: pl.Series) -> bool:
    """Whether cells such as 07.2019 are months. A number would have no zero in front."""
    parts = text.head(3), text  # The first few rule out nearly every column.
    return all(x.str.contains(_DOTTED_MONTH).all() for x in parts) and text.str.contains("^0").any()


def order_evidence(text: pl.Series) -> tuple[bool | None, pl.Series]:
    """Whether the day comes first, if the cells show it, and the cells that it matters for."""
    marked = text.str.contains(r"^\D*\d\d?[-/. ]+\d\d?[-/. ]+\d\d").fill_null(False)
    if not marked.any():
        return None, marked
    cells = text.filter(marked)
    by_day, by_month = (parse_dates(cells, first)["clock"] for first in (True, False))
    if by_day.count() != by_month.count():
        return by_day.count() > by_month.count(), marked
    if by_day.count() and cells.str.contains(r"^\d+\.").all():
        return True, marked  # Nobody writes the month first with dots.
    return None, marked.scatter(marked.arg_true(), (by_day != by_month).fill_null(False))
