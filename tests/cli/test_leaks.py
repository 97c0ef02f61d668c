"""Nobody is named unasked, and no cell can stop a report or steer a terminal."""

import re
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

N = 150
RANDOM = np.random.default_rng(0)
PEOPLE = pl.DataFrame(
    {
        "ssn": [f"900-{10 + k % 90}-{1000 + k}" for k in range(N)],
        "household": [f"house-{k // 3}x" for k in range(N)],
        "age": RANDOM.integers(20, 70, N),
        "pay": RANDOM.normal(5e4, 9e3, N).round(2),
    }
)


def named_in_report(column):
    page = Path("r.html").read_text("utf-8")
    return sum(name in page for name in PEOPLE[column].unique())


@pytest.mark.parametrize("flags", ["--group household", "--model isolation --drop household"])
def test_a_report_names_people_only_when_asked(command_line, flags, no_charts):
    PEOPLE.write_csv("data.csv")
    train = f"train data.csv -o m.bagwood --trees 20 {flags} --report r.html"
    for command in (train, "evaluate m.bagwood data.csv --report r.html"):
        command_line(command)
        assert named_in_report("ssn") == named_in_report("household") == 0
        command_line(f"{command} --keep SSN")
        assert (named_in_report("ssn"), named_in_report("household")) == (10, 0)


def test_a_column_of_escape_codes_is_shown_as_text(command_line):
    PEOPLE.drop("household").rename({"ssn": "\x1b[31mred_id"}).write_csv("data.csv")
    shown = command_line("train data.csv -o m.bagwood --model isolation").out
    assert "red_id" in shown and "\x1b" not in shown


def test_predictions_on_a_terminal_show_escape_codes_as_text(command_line, monkeypatch):
    PEOPLE.with_columns(ssn="\x1b[2J" + pl.col("ssn")).write_csv("data.csv")
    command_line("train data.csv -o m.bagwood --trees 5")
    assert "\x1b[2J900" in command_line("predict m.bagwood data.csv --keep ssn").out
    monkeypatch.setattr(sys.stdout.buffer, "isatty", lambda: True)
    assert r"\x1b[2J900" in command_line("predict m.bagwood data.csv --keep ssn").out


@pytest.mark.parametrize("placeholder", ["9999-12-31", "0001-01-01"])
def test_a_placeholder_date_does_not_stop_the_report(command_line, placeholder):
    days = np.datetime64("2020-01-01") + RANDOM.permutation(N) * 7
    ends = np.where(np.arange(N) % 4, days.astype(str), placeholder)
    table = PEOPLE.select("age", ends=ends, pay=(days - days[0]).astype(float) + 0.5)
    table.write_csv("data.csv")
    for flags in ("", "--time ends"):
        command_line(f"train data.csv -o m.bagwood --trees 20 {flags} --report r.html")
        assert "ends" in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize(
    "command",
    [
        "train data.csv -o m.bagwood --trees 10",
        "impute data.csv -o filled.csv --trees 5",
        "compare data.csv --model random-forest --folds 2 --repeats 1",
    ],
)
def test_the_notes_of_a_report_name_nobody(command_line, command, no_charts):
    names = ["Zoë Doe", "ZOË DOE", *(f"Person {k}x" for k in range(N - 2))]
    rows = PEOPLE.select(pl.Series("name", names), "age", "pay").write_csv()
    Path("data.csv").write_text(f"Doe's list\n\n{rows}\nContact: Jo Doe\n", "windows-1252")
    said = command_line(f"{command} --report r.html").err
    assert all(text in said for text in ("Doe's list", "Jo Doe", "such as 'Zo", "In column 'name'"))
    page = Path("r.html").read_text("utf-8")
    assert "Skipped 1 remark" in page and "Guessed that" in page
    assert not re.search(r"(?i)\b(doe|zoë)\b", page)
