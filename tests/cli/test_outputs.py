"""A copied cell is unchanged, nobody's file is replaced unasked, and no target leaks."""

import codecs
import datetime as dt
import gc
import gzip
import shutil
import warnings
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

from bagwood.tables.writing import like_formulas

X = [i % 5 if i % 7 else None for i in range(40)]
TABLE = pl.DataFrame({"x": X, "y": [i % 5 * 1.5 for i in range(40)]})


@pytest.fixture
def run(command_line):
    TABLE.write_csv("train.csv")
    command_line("train train.csv -o m.bagwood --trees 3")
    return command_line


def with_columns(**columns):
    repeated = {name: pl.Series(cells * (40 // len(cells))) for name, cells in columns.items()}
    return pl.DataFrame(repeated).hstack(TABLE)


def sheet_rows(name):
    """Each cell with its type, since True equals 1."""
    return [[(x, type(x)) for x in row] for row in openpyxl.load_workbook(name).active.values]


def copy_commands(source, names):
    return (
        f"predict m.bagwood {source} --force " + " ".join(f"--keep {name}" for name in names),
        f"impute {source} --force --trees 3 " + " ".join(f"--drop {name}" for name in names),
    )


def test_each_cell_of_a_sheet_keeps_its_type(run):
    columns = {
        "day": [dt.datetime(1942, 3, 5), dt.datetime(1900, 1, 1)],
        "moment": [dt.datetime(2024, 3, 5, 1, 2, 3), None],
        "at": [dt.time(8, 30), dt.time(0, 0)],
        "hours": [dt.timedelta(hours=30), dt.timedelta(minutes=90)],
        "paid": [True, False],
        "share": [1 / 3, 1e-12],
        "count": [1, 447946095812],
        "code": ["3.10", "447946095812"],
        "words": ["true", "2024-03-05 00:00:00"],
        "error": ["#DIV/0!", "#N/A"],
        "mixed": ["7", 7],
    }
    book = openpyxl.Workbook()
    book.active.append([None, *columns, "x", "y"])
    for i, row in enumerate(TABLE.rows()):
        book.active.append([None, *(cells[i % 2] for cells in columns.values()), *row])
    book.save("in.xlsx")
    width = len(columns)
    for command in copy_commands("in.xlsx", columns):
        for suffix in ("xlsx", "parquet", "csv"):
            run(f"{command} -o out.{suffix}")
        expected = [row[1 : width + 1] for row in sheet_rows("in.xlsx")]
        assert [row[:width] for row in sheet_rows("out.xlsx")] == expected
        kept = pl.read_parquet("out.parquet")[:2, :width]
        assert kept.to_dict(as_series=False) == columns | {"mixed": ["7", "7"]}
        line = Path("out.csv").read_text().splitlines()[1]
        assert line.startswith("1942-03-05,2024-03-05 01:02:03,08:30:00,30:00:00,true,0.3333333333")


@pytest.mark.parametrize("writer", ["openpyxl", "xlsxwriter"])
def test_a_sheets_date_before_1900_keeps_its_day(run, writer):
    table = with_columns(born=[dt.date(1889, 9, 11), dt.date(1950, 1, 1)])
    table.to_pandas().to_excel("in.xlsx", index=False, engine=writer)
    run("impute in.xlsx -o out.xlsx --trees 3")
    assert [row[0][0] for row in sheet_rows("out.xlsx")[1:3]] == [
        "1889-09-11",
        dt.datetime(1950, 1, 1),
    ]


def test_parquet_cells_keep_their_values_in_a_sheet(run):
    zoned = dt.datetime(2024, 1, 1, 9, tzinfo=dt.UTC)
    cells = {"a": "12", "b": 2**60, "c": 0.1 + 0.2, "d": zoned, "e": Decimal("3.10")}
    with_columns(**{name: [x] for name, x in cells.items()}).write_parquet("in.parquet")
    for command in copy_commands("in.parquet", cells):
        run(f"{command} -o out.xlsx")
        row = [x for x, _ in sheet_rows("out.xlsx")[1][:5]]
        assert row == ["12", str(2**60), 0.1 + 0.2, "2024-01-01 09:00:00+00:00", 3.1]
        assert openpyxl.load_workbook("out.xlsx").active["E2"].number_format == "0.00"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["3.9", "3.10"], None),
        (["2021-05", "2021-06"], None),
        (["2024-01-01T09:00:00+02:00", "2024-01-02T09:00:00+02:00"], None),
        (["007", "12"], None),
        (["+12", "+13"], None),
        (["12E3", "13E3"], None),
        (["0.12345678901234567891", "0.5"], None),
        (["3.10", "4.25"], [Decimal("3.10"), Decimal("4.25")]),
        (["1.0", "2.5"], [1.0, 2.5]),
        (["1942-01-31", "1950-02-01"], [dt.datetime(1942, 1, 31), dt.datetime(1950, 2, 1)]),
    ],
)
def test_text_gets_a_type_only_if_nothing_is_lost(command_line, cells, expected):
    with_columns(a=cells).write_csv("in.csv")
    command_line("impute in.csv -o out.parquet --trees 3")
    found = pl.read_parquet("out.parquet")["a"].to_list()[:2]
    assert list(map(repr, found)) == list(map(repr, expected or cells))


def test_only_what_could_run_is_escaped():
    harmless = ["+44 (0)20 7946 0958", "+1-555-0100 x12", "-1e5", "@anna", "- good!", "-", "a=1"]
    harmful = [
        "=1+1",
        "+SUM(1)",
        "@SUM (1)",
        "-1+a|b!c",
        "\t=A1",
        " =A1",
        "-A1",
        "-2+3",
        "+1+$B$2",
        "-\nF(1)",
    ]
    text = pl.Series(harmless + harmful)
    assert text.filter(like_formulas(text)).to_list() == harmful


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_byte_order_mark_is_kept(run, encoding):
    Path("in.csv").write_text(with_columns(city=["Zürich"]).write_csv(), encoding)
    for command in copy_commands("in.csv", ["city"]):
        run(f"{command} -o out.csv")
        assert (
            Path("out.csv")
            .read_bytes()
            .startswith(codecs.BOM_UTF8 * (encoding != "utf-8") + b"city")
        )


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_a_table_is_replaced_only_by_the_command_that_wrote_it(run, suffix):
    out = Path(f"out.{suffix}")
    getattr(TABLE, "write_" + suffix.replace("xlsx", "excel"))(out)
    for command in ("predict m.bagwood train.csv", "impute train.csv --trees 3"):
        before = out.read_bytes()
        assert "--force" in run(f"{command} -o {out}", status=2).err
        assert out.read_bytes() == before
        run(f"{command} -o {out} --force")
        run(f"{command} -o {out}")
    run(f"predict m.bagwood train.csv -o {out} --force")
    run(f"predict m.bagwood train.csv -o {out} --keep x")
    shutil.copy(out, f"copy.{suffix}")
    run(f"predict m.bagwood train.csv -o copy.{suffix} --keep x")


def test_an_output_that_got_another_sheet_is_not_replaced(run):
    run("predict m.bagwood train.csv -o out.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    book.create_sheet("notes")
    book.save("out.xlsx")
    assert "--force" in run("predict m.bagwood train.csv -o out.xlsx", status=2).err


@pytest.mark.parametrize(
    "words",
    [
        "train train.csv --trees 3 -o",
        "evaluate m.bagwood train.csv --report",
        "impute train.csv --trees 3 -o out.csv --report",
    ],
)
def test_models_and_reports_replace_only_their_like(run, words):
    Path("mine").write_text("<html>mine</html>")
    assert "--force" in run(f"{words} mine", status=2).err
    assert Path("mine").read_text() == "<html>mine</html>"
    run(f"{words} mine --force")
    run(f"{words} mine")


@pytest.mark.parametrize(("flags", "leaks"), [("", False), ("-t y", False), ("--no-target", True)])
def test_no_gap_is_filled_from_the_target(command_line, flags, leaks):
    filled = []
    for y in TABLE["y"], TABLE["y"].shuffle(0):
        table = TABLE.select("x", z=np.arange(40) % 3, y=y.scatter(3, None))
        table.select(table.columns[:: -1 if "-t y" in flags else 1]).write_csv("in.csv")
        command_line(f"impute in.csv -o out.csv --trees 10 {flags}")
        filled.append(pl.read_csv("out.csv"))
    assert filled[0]["x"].equals(filled[1]["x"]) != leaks
    assert not filled[0]["y"].has_nulls()


def test_a_byte_order_mark_in_a_compressed_file_is_kept(run):
    Path("in.csv.gz").write_bytes(gzip.compress(TABLE.write_csv().encode("utf-8-sig")))
    run("impute in.csv.gz -o out.csv --trees 3")
    assert Path("out.csv").read_bytes().startswith(codecs.BOM_UTF8 + b"x,y")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_spaces_around_a_copied_cell_are_kept(run, suffix):
    table = with_columns(code=["A1  ", " B2", "C3", "\xa0D4"])
    table.write_csv("in.csv")
    with_columns(code=["E5"]).write_csv("more.csv")
    for command in copy_commands("in.csv more.csv", ["code"]):
        run(f"{command} -o out.{suffix}")
        found = (pl.read_csv if suffix == "csv" else pl.read_parquet)(f"out.{suffix}")
        assert found["code"].to_list() == [*table["code"], *["E5"] * 40]


def test_numbers_with_spaces_around_them_are_still_numbers(run):
    Path("in.csv").write_text(TABLE.write_csv().replace(",", " , "))
    run("impute in.csv -o out.parquet --trees 3")
    assert pl.read_parquet("out.parquet").schema == TABLE.schema


def test_an_identifier_at_the_end_does_not_hide_the_target(command_line):
    filled = []
    for y in TABLE["y"], TABLE["y"].shuffle(0):
        TABLE.select("x", z=np.arange(40) % 3, y=y, row_id=np.arange(40)).write_csv("in.csv")
        command_line("impute in.csv -o out.csv --trees 10")
        filled.append(pl.read_csv("out.csv")["x"])
    assert filled[0].equals(filled[1])


def test_microseconds_reach_a_sheet_as_text(run):
    with_columns(at=[dt.datetime(2021, 3, 1, 10, 0, 0, 123456)]).write_parquet("in.parquet")
    run("predict m.bagwood in.parquet --keep at -o out.xlsx")
    assert sheet_rows("out.xlsx")[1][0] == ("2021-03-01 10:00:00.123456", str)


def test_a_refused_sheet_leaves_no_file_open(run):
    Path("mine.xlsx").write_text("mine")
    with warnings.catch_warnings(record=True, action="always") as caught:
        run("predict m.bagwood train.csv -o mine.xlsx", status=2)
        gc.collect()
    assert [x.message for x in caught if ".bagwood-" in str(x.message)] == []
