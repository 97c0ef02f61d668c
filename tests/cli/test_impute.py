"""`bagwood impute`."""

import datetime as dt
import json
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from report_page import Page

import bagwood as bw

HEADER = "id;prediction;price;mass;day;zip;member;<b>note</b>"
SIDES = ["a;1,50;12 kg;31.01.2024;01234;true;=1+1", "b;1.207,25;7 kg;13.02.2024;98765;false;plain"]


def lines(gaps):
    """Two kinds of row. With `gaps`, the first twelve lack one cell each."""
    rows = [[f"r{i}", *SIDES[i % 2].split(";")] for i in range(60)]
    for i in range(12 * gaps):
        rows[i][2 + i // 2] = ["", "NA"][i % 2]
    return [HEADER, *map(";".join, rows)]


@pytest.fixture
def impute(command_line):
    Path("in.csv").write_text("\n".join(lines(gaps=True)))
    return lambda words, **more: command_line(f"impute {words} --trees 10", **more)


def test_gaps_are_filled_as_the_file_spells_its_cells(impute):
    done = impute("in.csv -o out.csv --json --report r.html")
    expected = [line.replace("=1+1", "'=1+1") for line in lines(gaps=False)]
    assert Path("out.csv").read_text().splitlines() == expected
    summary = json.loads(done.out)
    assert (summary["filled"], summary["left_out"]) == (12, {"id": "identifier"})
    last = {"name": "<b>note</b>", "kind": "category", "filled": 2, "baseline_error": 0.5}
    assert summary["columns"][-1] == last | {"oob_error": 0}
    assert "Filled 12 of 420 cells" in Page("r.html").text and "<b>note</b>" in Page("r.html").text


def test_a_gap_gets_the_commonest_spelling(impute):
    Path("t.csv").write_text("x,y\n1,YES\n" + "1,yes\n2,no\n" * 9 + "1,Yes\n1,\n")
    impute("t.csv -o out.csv")
    assert Path("out.csv").read_text().endswith("1,Yes\n1,yes\n")


@pytest.mark.parametrize(
    ("cell", "mark"),
    [("-$1.50", ""), ("-2 €", ""), ("+3 %", ""), ("-4 kg", ""), ("-$1+A1", "'"), ("+44 20", "")],
)
def test_amounts_stay_as_they_are_and_any_other_change_is_told(impute, cell, mark):
    Path("t.csv").write_text("x,y\n" + f"1,{cell}\n2,{cell}\n" * 9 + "1,\n", "utf-8")
    assert ("'y' got an apostrophe" in impute("t.csv -o out.csv").err) == bool(mark)
    assert Path("out.csv").read_text("utf-8").endswith(f"2,{mark}{cell}\n1,{mark}{cell}\n")


def test_sheets_and_parquet_get_numbers_and_dates(impute):
    impute("in.csv -o out.xlsx")
    impute("in.csv -o out.parquet")
    row = ("a", 1.5, "12 kg", dt.datetime(2024, 1, 31), "01234", "true", "=1+1")
    assert pl.read_parquet("out.parquet")[::2, 1:].unique().rows() == [row]
    cells = list(openpyxl.load_workbook("out.xlsx")["imputed"].iter_rows(min_row=2))[::2]
    assert {tuple(cell.value for cell in line[1:]) for line in cells} == {row}
    assert {line[-1].data_type for line in cells} == {"s"}


def test_a_typed_file_keeps_its_types_and_a_gap_gets_the_nearest_value(impute):
    x = pl.int_range(200, eager=True) * 37 % 200
    truth = pl.DataFrame(
        {
            "x": x.cast(pl.Float32),
            "y": (x // 50 * 3).cast(pl.Int16),
            "day": (x // 100).cast(pl.Date),
            "wait": (x // 100).cast(pl.Duration("ms")),
            "level": (x // 100).cast(pl.String).cast(pl.Enum(["0", "1"])),
            "flag": x >= 100,
        }
    )
    hidden = [pl.when(pl.col("x") % 50 != 20 + k).then(truth[:, k]) for k in range(1, 6)]
    truth.with_columns(hidden).write_parquet("in.parquet")
    assert "Filled 20 gaps in 200 rows" in impute("in.parquet -o out.parquet --use x").out
    filled = pl.read_parquet("out.parquet")
    assert filled.schema == truth.schema and filled.equals(truth)


def test_weights_dropped_columns_and_weak_guesses(impute):
    rows = [f"1,{'xy'[i % 3 > 0]},{1 if i % 3 else 9}," for i in range(60)]
    Path("t.csv").write_text("\n".join(["same,level,w,empty", *rows, "1,,1,"]))
    done = impute("t.csv -o out.csv --drop empty --drop w")
    assert Path("out.csv").read_text().endswith("1,y,1,\n") and "say little" in done.err
    impute("t.csv -o out.csv --drop empty --weight w")
    assert Path("out.csv").read_text().endswith("1,x,1,\n")
    assert "no gap" in impute("out.csv -o again.csv --drop empty --report r.html").out
    assert Path("again.csv").read_text() == Path("out.csv").read_text()


@pytest.mark.parametrize(
    ("content", "words", "message"),
    [
        ("a,b,c\n1,,2\n3,,\n", "-o out.csv", "Column 'b' has no value to impute from"),
        ("a\n1\nNA\n3\n", "-o out.csv", "Column 'a' has no other"),
        ("a,b\n1,2\n3,\n", "-o out.csv --target a --no-target", "contradict"),
        ("a,b\n1,2\n3,\n", "-o t.csv", "would overwrite an input"),
        ("a,b\n1,2\n3,\n", "-o out.json", "must end in"),
        ("a,b\n1,2\n3,\n", "-o out.csv --report out.csv", "the same file"),
    ],
)
def test_bad_input_changes_no_file(impute, content, words, message):
    Path("t.csv").write_text(content)
    Path("out.csv").write_text("old")
    assert message in impute(f"t.csv {words} --force", status=2).err
    assert {x.name for x in Path().iterdir()} == {"in.csv", "t.csv", "out.csv"}
    assert (Path("t.csv").read_text(), Path("out.csv").read_text()) == (content, "old")


@pytest.mark.parametrize("words", ["predict m in.csv", "evaluate m in.csv"])
def test_other_commands_say_that_a_saved_imputer_is_one(impute, command_line, words):
    bw.ForestImputer(1).fit([[1, 2], [3, 4]]).save("m")
    assert "ForestImputer" in command_line(words, status=2).err
