"""What has an order is read with it, or refused. Dates keep their century and their zone."""

import datetime as dt

import pandas as pd
import pytest

from bagwood.tables.options import Roles

MONDAYS = pd.date_range("2018-12-03", periods=60, freq="7D")
MONTHS = pd.date_range("2015-01-01", periods=30, freq="MS")
QUARTERS = pd.date_range("2015-01-01", periods=8, freq="QS")
AMOUNTS = [f"{n * 1.37:.2f}" for n in range(1, 61)]


def column(cells):
    return "x\ty\n" + "".join(f"{cell}\t{n}.5\n" for n, cell in enumerate(cells))


def spelt(dates, style):
    return [date.strftime(style).format(q=date.quarter).upper() for date in dates]


@pytest.mark.parametrize(
    ("dates", "style"),
    [
        *((MONDAYS, x) for x in ("%d%b%Y", "%d%b%y", "%Y%b%d", "%G-W%V", "%GW%V", "W%V %G")),
        *((MONDAYS, x) for x in ("%G-W%V-%u", '="%Y-%m-%d"')),
        *((MONDAYS + pd.Timedelta(3723, "s"), x) for x in ("%Y%m%dT%H%M%S", "%d%b%Y:%T")),
        *((MONTHS, x) for x in ("%m/%Y", "%m-%Y", "%m.%Y", "%B %Y", "%YM%m", "%Y %b", "%b%Y")),
        *((QUARTERS, x) for x in ("%Y-Q{q}", "%YQ{q}", "Q{q} %Y", "{q}Q%y", "Q{q}'%y")),
        (pd.date_range("2012", periods=8, freq="YS"), "FY%Y"),
    ],
)
def test_dates_and_periods_are_read(read, dates, style):
    assert read(column(spelt(dates, style))).X["x"].to_list() == list(dates)


@pytest.mark.parametrize(
    ("dates", "style"),
    [
        *((MONDAYS, x) for x in ("%Y_%m_%d", "%a %b %d %T %Y", "%G-%V", "%Y%m%d_%H%M")),
        *((MONDAYS, x) for x in ("%F %T EST", "%FT%H", "WEEK %V %G")),
        (MONTHS[:12], "%b-%y"),
    ],
)
def test_other_dates_ask_for_their_format(read, dates, style):
    text = column(spelt(dates, style))
    with pytest.raises(ValueError, match=r"column 'x'.*date_format"):
        read(text)
    style += "" if "%H" not in style or "%M" in style else ":%M"
    assert read(column(spelt(dates, style)), date_format=style).X["x"].to_list() == list(dates)


@pytest.mark.parametrize(
    "cells",
    [
        *([style.format(x) for x in AMOUNTS] for style in ("<{}", "{}*", "{} (p)", "{} ± 0.2")),
        [*AMOUNTS, *(f"{x} {flag}" for x, flag in zip(AMOUNTS, "bcdepu" * 5, strict=False))],
        [*AMOUNTS, *(f"less than {n}" for n in range(30))],
        [f"{x} {flag}" for x, flag in zip(AMOUNTS, "bcdepu" * 10, strict=True)],
        [f"Week {n}" for n in range(1, 53)],
        *(spelt(MONTHS, style) for style in ("%m/%y", "%y-Q{q}", "%F/%F", "%Y:%m:%d")),
        [*AMOUNTS[:12], "<0.5", "<= 1", ">99", "~3", "<0.1"],
        [f"{year}/{year - 1999}" for year in range(2012, 2020)],
        *(spelt(MONDAYS, x) for x in ("%Y-%j", "%H:%M %d/%m/%Y", "%F (%a)", "Week of %F")),
        spelt(MONDAYS, "%Y%m%d-%H%M%S"),
        [f"/Date({day.value // 10**6})/" for day in MONDAYS],
        [f"{year}-{year - 1899}" for year in range(1980, 1990)],
        [f"{feet}' {inches}''" for feet in (4, 5, 6) for inches in range(12)],
        *(
            [f"{month} 2021" for month in months.split()]
            for months in (
                "janvier février mars avril mai juin juillet août septembre octobre décembre",
                "enero febrero marzo abril mayo junio julio agosto septiembre octubre diciembre",
                "gennaio febbraio aprile maggio giugno luglio settembre ottobre dicembre",
                "janeiro fevereiro março maio junho julho setembro outubro dezembro",
                "Januar Februar März Juni Juli Oktober Dezember januari maart mei augustus",
            )
        ),
        [f"{day} février 2021" for day in range(1, 20)],
    ],
)
def test_what_cannot_be_read_is_refused(read, cells):
    with pytest.raises(ValueError, match=r"column 'x'.*category='x'"):
        read(column(cells * 2))
    assert read(column(cells * 2), Roles(category=["x"])).kinds == {"x": "category"}


@pytest.mark.parametrize("style", ["E{}.9", "1.{}.2", "#{}", "2021-{:04}", "{:05}-1234", "Bus {}"])
def test_many_codes_are_not_refused(read, style):
    assert read(column([style.format(n) for n in range(40)] * 2)).kinds == {"x": "category"}


@pytest.mark.parametrize(
    "cells",
    [
        [f"{word} {year}" for word in ("Marketing", "Junior", "General") for year in (2020, 2021)],
        [f"2021-{n:03}" for n in range(1, 200)],
        [f"{250 + n}.{n % 10}" if n % 4 else f"V{10 + n}.1" for n in range(60)],
    ],
)
def test_codes_that_resemble_dates_or_amounts_are_categories(read, cells):
    assert read(column(cells * 2)).kinds == {"x": "category"}


def test_numbers_wrapped_for_excel(read):
    assert read(column(['="12.5"', '=""', '="3"'])).X["x"].to_list() == [12.5, None, 3]


@pytest.mark.parametrize("options", [{}, {"date_format": "%m/%d/%y"}])
def test_a_century_in_doubt_is_asked_for(read, options):
    text = column(["6/25/68", "1/13/99", "2/29/04"])
    with pytest.raises(ValueError, match=r"'6/25/68' has a two-digit year.*century_start"):
        read(text, **options)
    assert read(text, century_start=1930, **options).X["x"].dt.year().to_list() == [
        1968,
        1999,
        2004,
    ]


def test_dates_with_and_without_a_zone(read):
    with pytest.raises(ValueError, match="'2024-01-02 10:00' has no time zone"):
        read(column(["2024-01-01 10:00+02:00", "2024-01-02 10:00"]))
    mixed = read(column(["2024-01-01 10:00Z", "2024-01-02"]))
    assert mixed.X["x"][1] == dt.datetime(2024, 1, 2)
