"""Folders, Parquet files and spreadsheets hold more than their rows."""

import datetime as dt

import openpyxl
import pandas as pd
import pytest
import xlsxwriter

from bagwood import read_table
from bagwood.tables.options import Roles
from bagwood.tables.paths import expand

FRAME = pd.DataFrame({"x": [n * 7 % 5 + 0.5 for n in range(20)], "y": ["p", "q"] * 10})


def test_only_data_is_taken_from_a_folder(tmp_path):
    folder = tmp_path / ".cache"
    data = ["_k=1/b.csv.gz", "a.csv", "sub/readme_counts.csv"]
    others = ".ipynb_checkpoints/a.csv __MACOSX/a.csv _temporary/0/a.csv _delta_log/1.parquet"
    others += " .a.csv.crc ~$a.xlsx README.txt $RECYCLE.BIN/a.csv a.csv.bak a.csv.dvc a.arff"
    for name in data + others.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    assert expand([str(folder)]) == [folder / name for name in data]
    assert expand([f"{folder}/**/*.csv"]) == [folder / name for name in data[1:]]


def test_partition_folders_are_columns(read, tmp_path):
    frame = FRAME.assign(year=[2023] * 10 + [2024] * 10, city=["a/b c"] * 15 + [None] * 5)
    frame.to_parquet(tmp_path / "run=1", partition_cols=["year", "city"])
    data = read(tmp_path / "run=1")
    assert data.kinds == {"x": "number", "year": "number", "city": "category"}
    assert set(data.X.drop("x").rows()) == {(2023, "a/b c"), (2024, "a/b c"), (2024, None)}
    assert read(tmp_path / "run=1", Roles(target="year")).y.sum() == frame["year"].sum()


@pytest.mark.parametrize("names", [[None], ["when"], [None, "site"]])
def test_a_stored_index_is_neither_feature_nor_target(read, tmp_path, names):
    index = pd.MultiIndex.from_arrays([[3, 1] * 10] * len(names), names=names)
    FRAME.set_axis(index).to_parquet(tmp_path / "a.parquet")
    for other in ("0.parquet", "b.parquet"):
        FRAME.to_parquet(tmp_path / other)
        data = read(tmp_path)
        assert (data.X.columns, data.y.name) == (["x"], "y")
    assert read(tmp_path / "a.parquet", Roles(use=["3"])).X.width == 2


@pytest.fixture
def sheet(tmp_path):
    """The table from cell B1 of a workbook's second sheet."""
    book = openpyxl.Workbook()
    cells = book.create_sheet("Data")
    for row in [list(FRAME), *FRAME.itertuples(index=False)]:
        cells.append([None, *row])
    cells.saved = lambda: book.save(tmp_path / "a.xlsx") or tmp_path / "a.xlsx"
    return cells


def test_a_merged_cell_holds_for_its_rows(read, sheet):
    sheet.merge_cells("C2:C4")
    assert read(sheet.saved()).y.to_list() == ["p", "p", "p", *FRAME["y"][3:]]


@pytest.mark.parametrize("cells", ["C2:C4", "B2:C2"])
def test_a_merged_cell_gets_a_note_only_if_it_fills_rows(sheet, caplog, cells):
    sheet.merge_cells(cells)
    with caplog.at_level("INFO"):
        read_table(sheet.saved())
    assert ("merged over" in caplog.text) == (cells == "C2:C4")


def test_new_error_values_are_missing(read, sheet):
    sheet["B3"], sheet["B3"].data_type = "#SPILL!", "e"
    assert read(sheet.saved()).X["x"].to_list()[:3] == [0.5, None, 4.5]


def test_times_are_seconds(read, sheet):
    for row in range(2, 22):
        sheet[f"B{row}"] = dt.time(row, 30) if row > 2 else dt.timedelta(hours=26)
    assert read(sheet.saved()).X["x"].to_list()[:2] == [26 * 3600, 3.5 * 3600]


def test_a_format_far_away_is_no_data(read, sheet):
    sheet["XFD1048576"].number_format = "0.0"
    assert read(sheet.saved()).X["x"].to_list() == FRAME["x"].to_list()


def test_formulas_with_no_saved_value_are_named(read, sheet):
    sheet["B3"] = "=1+1"
    assert read(sheet.saved()).X["x"][1] is None
    assert "1 formula with no saved value, from cell B3" in read.notes[1]


@pytest.mark.parametrize(("saved", "expected"), [((0, 0), [None, None]), ((0, 2), [0, 2])])
def test_zeros_in_place_of_every_result_are_no_values(read, tmp_path, saved, expected):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        cells = book.add_worksheet()
        cells.write_column("A1", ["x", 0, 0, 5])
        cells.write_column("B1", ["y", "p", "q", "p"])
        for row, value in enumerate(saved, 1):
            cells.write_formula(row, 0, "=1+1", value=value)
    assert read(tmp_path / "a.xlsx").X["x"].to_list() == [*expected, 5]
