"""Dates as people write them."""

import polars as pl

from ..messages import option

DATETIME = pl.Datetime("us")
_ISO_DAY = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$"
_TIME = (
    r"[ t,]+(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?<half>[ap]m)? ?(?:z|utc|gmt|(?<sign>[-+])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?$"
)
_MONTH = (
    r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b"
)


def parse_dates(text: pl.Series, day_first: bool, pattern: str | None = None) -> pl.Series:
    """The moments in some text, in UTC where it names a zone. Null where a cell is not a date.

    `pattern` is a `strptime` format to try before the common spellings.
    """
    if pattern is None and text.str.contains(_ISO_DAY).all():  # which saves 10 ms a column
        return text.str.to_date("%Y-%m-%d", strict=False).cast(DATETIME)
    distinct = text.drop_nulls().unique()
    cell = pl.first().str.normalize("NFKC").str.to_lowercase()
    day = (
        cell.str.replace(_TIME, "")
        .str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", "")
        .str.replace(r"(\d)(st|nd|rd|th)\b", "${1}")
        .str.replace(_MONTH, "${1}")
        .str.replace(r"^(\d\.\d+|\d+\.\d)\.\d\d$|^\d+[.,]\d+$", "")  # versions and decimals
        .str.replace_all(r"[-/., 年月日]+", "-")
        .str.strip_chars_end("-")
    )
    parts = distinct.to_frame().select(
        pl.first().alias("text"), cell.str.extract_groups(_TIME).alias("time"), day.alias("day")
    )
    moment = _day(pl.col("day"), day_first).cast(DATETIME) + _time_of_day(pl.col("time"))
    if pattern is not None:
        given = pl.col("text").str.to_datetime(pattern, time_unit="us", strict=False)
        moment = pl.coalesce(given.dt.replace_time_zone(None), moment)
    try:
        moments = parts.select(moment).to_series()
    except pl.exceptions.PolarsError as error:
        raise ValueError(
            f"{option('date_format', pattern)}: {str(error).splitlines()[0]}"
        ) from None
    return text.replace_strict(distinct, moments, default=None, return_dtype=DATETIME)


def _day(day: pl.Expr, day_first: bool) -> pl.Expr:
    order = "%d-%m" if day_first else "%m-%d"
    spellings = {
        r"\d{4}-\d\d?-\d\d?": "%Y-%m-%d",
        r"\d\d?-\d\d?-\d{4}": f"{order}-%Y",
        r"\d\d?-\d\d?-\d\d": f"{order}-%y",
        r"\d\d?-[a-z]{3}-\d{4}": "%d-%b-%Y",
        r"\d\d?-[a-z]{3}-\d\d": "%d-%b-%y",
        r"[a-z]{3}-\d\d?-\d{4}": "%b-%d-%Y",
        r"\d{4}-[a-z]{3}-\d\d?": "%Y-%b-%d",
        r"(19|20)\d{6}": "%Y%m%d",
        r"(19|20)\d\d-\d\d?": "%Y-%m",
        r"[a-z]{3}-\d{4}": "%b-%Y",
    }
    return pl.coalesce(
        pl.when(day.str.contains(f"^{shape}$")).then(day).str.to_date(pattern, strict=False)
        for shape, pattern in spellings.items()
    )


def _time_of_day(time: pl.Expr) -> pl.Expr:
    def number(field: str) -> pl.Expr:
        return time.struct[field].cast(pl.Float64, strict=False).fill_null(0)

    half = time.struct["half"]
    hour = number("hour")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    zone = number("zone_hour") * 60 + number("zone_minute")
    zone = pl.when(time.struct["sign"] == "-").then(-zone).otherwise(zone)
    seconds = (hour * 60 + number("minute") - zone) * 60 + number("second")
    return pl.duration(microseconds=(seconds * 1e6).round().cast(pl.Int64), time_unit="us")


def order_evidence(text: pl.Series) -> tuple[bool | None, pl.Series]:
    """Whether the day comes first, if the cells show it, and the cells that it matters for."""
    marked = text.str.contains(r"^\D*\d\d?[-/. ]+\d\d?[-/. ]+\d\d").fill_null(False)
    if not marked.any():
        return None, marked
    cells = text.filter(marked)
    by_day, by_month = parse_dates(cells, True), parse_dates(cells, False)
    if by_day.count() != by_month.count():
        return by_day.count() > by_month.count(), marked
    if by_day.count() and cells.str.contains(r"^\d+\.").all():
        return True, marked  # Nobody writes the month first with dots.
    return None, marked.scatter(marked.arg_true(), (by_day != by_month).fill_null(False))
