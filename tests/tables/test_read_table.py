"""`bagwood.read_table` reads as `bagwood train` does, and speaks of keywords."""

import ast
import datetime as dt
import io
import logging
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import run_python

import bagwood
from bagwood import read_table
from bagwood.estimators.base import fitted_of

TEXT = (
    "Sales, by day\n\nday;price;size;shop\n"
    "31.01.2024;1.234,5;3 kg;North\n15.02.2024;?;4 kg;north\n16.02.2024;7,25;5 kg;North\n"
    "17.02.2024;8;6 kg;South\nTotal;1.249,75;;\n"
)
DAYS = [dt.datetime(2024, *day) for day in [(1, 31), (2, 15), (2, 16), (2, 17)]]
TABLE = pl.DataFrame(
    {
        "day": DAYS,
        "price": [1234.5, None, 7.25, 8],
        "size": [3.0, 4, 5, 6],
        "shop": pl.Series(["North", "North", "North", "South"], dtype=pl.Categorical),
    }
)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(text, name="t.csv"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, "utf-8")
    return name


def test_columns_are_typed_as_train_types_them(read):
    assert_frame_equal(read_table(write(TEXT)), TABLE)
    data = read(TEXT)
    assert_frame_equal(data.to_fit.with_columns(data.y.cast(pl.Categorical)), TABLE)


def test_fit_takes_the_columns_as_train_does():
    text = "zip,size,y\n" + "".join(f"{n % 3}{n % 2},{n % 7} kg,{'pq'[n % 2]}\n" for n in range(30))
    table = read_table(write(text), category="zip")
    model = bagwood.RandomForestClassifier(5).fit(table.drop("y"), table["y"])
    assert fitted_of(model).schema.kinds == ("category", "number")
    assert model.classes_.tolist() == ["p", "q"]


def test_every_form_of_source():
    names = [write("x\n1\n", "parts/a.csv"), write("x\n2\n", "parts/b.csv")]
    paths = sorted(Path("parts").iterdir())
    for source in ("parts", Path("parts"), "parts/*.csv", names, tuple(paths), iter(paths)):
        assert read_table(source)["x"].to_list() == [1, 2]


def test_options_overrule_what_is_detected():
    write("a#b#c#d\n1#2#3#4\nx#code#day#note\n-9#01#01/02/2024#n\n2,5#02#03/04/2024#n\n")
    options = {"separator": "#", "header_row": np.int64(3), "decimal": ",", "day_first": False}
    table = read_table("t.csv", missing=-9, category="code", drop=["Note"], sheet=None, **options)
    assert table.rows() == [
        (None, "01", dt.datetime(2024, 1, 2)),
        (2.5, "02", dt.datetime(2024, 3, 4)),
    ]


def test_identifiers_and_empty_columns_are_kept_as_written():
    rows = [f"{n},{n:03},{'C' * (n == 7)}{5000 + n},,{n % 2}\n" for n in range(20)]
    table = read_table(write("id,customer_no,invoice_no,note,y\n" + "".join(rows)))
    assert table.row(7) == (7, "007", "C5007", None, 1)


def test_notes_go_to_logging_and_nothing_is_printed(caplog, capsys):
    with caplog.at_level(logging.INFO, "bagwood"):
        read_table(write(TEXT.replace("Sales", "100%s")))
    assert "('100%s, by day'; header_row)" in caplog.text and "(match_case)" in caplog.text
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("--x\n01/02/2024\n", {}, "column '--x'.*Give day_first=True or day_first=False"),
        ("x\n1\n2\n3\n--y\n", {}, "use missing='--y' or category='x'"),
        ("x\n1\n", {"sheet": "a"}, "^sheet does not apply"),
        ("x\n1\n", {"header_row": 0}, "^header_row counts from 1"),
        ("x\n1\n", {"header_row": 1, "no_header": True}, "^header_row and no_header"),
        ("x\n1\n", {"encoding": "utf-9"}, "^encoding: 'utf-9'"),
        ("x\n1\n", {"separator": "::"}, "^separator takes one character"),
        ("x\n1\n", {"decimal": ";"}, "^decimal takes"),
        ("x\n1\n", {"drop": "z"}, "^drop: there is no column 'z'"),
    ],
)
def test_errors_name_the_keyword(text, options, message):
    with pytest.raises(ValueError, match=message):
        read_table(write(text), **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sep": ";"}, "no option 'sep'. Did you mean 'separator'"),
        ({"target": None}, "no option 'target'"),
        ({"sheet": 0}, "sheet takes text, not 0"),
        ({"header_row": True}, "header_row takes a whole number"),
        ({"day_first": "no"}, "day_first takes True or False"),
        ({"drop": [0]}, "drop takes text"),
        ({"missing": {"x": "?"}}, "missing takes text"),
    ],
)
def test_unknown_options_and_wrong_types_are_refused(options, message):
    with pytest.raises(TypeError, match=message):
        read_table(write(TEXT), **options)


@pytest.mark.parametrize("source", [[], "", 3, b"x\n1\n", io.StringIO("t.csv"), TABLE.to_pandas()])
def test_a_source_that_is_no_path_is_refused(source):
    with pytest.raises(TypeError, match="source takes a path"):
        read_table(source)


def test_reading_knows_no_flag():
    for path in (Path(bagwood.__file__).parent / "tables").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                assert not re.search("--[a-z]", node.value), path


def test_libraries_load_only_when_they_are_needed():
    path = Path(write(TEXT)).absolute()
    loaded = run_python(f"""
        import sys, bagwood
        print("polars" in sys.modules)
        bagwood.read_table({str(path)!r})
        print(*(name in sys.modules for name in ("typer", "sklearn", "chardet")))
    """)
    assert loaded.split() == ["False"] * 4
