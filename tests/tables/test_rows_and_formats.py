"""A row that could be data is data, and a file is read as what it is or refused by name."""

import io
import pickle
import tarfile

import numpy as np
import pandas as pd
import pytest

import bagwood
from bagwood.cli import main

ROWS = [(["Oslo", "Rome", "Bern"][n % 3], 20 + n * 7 % 29, n % 5 + 0.5) for n in range(30)]
HEAD = "city,a,b\n"
BODY = "".join(f"{city},{a},{b}\n" for city, a, b in ROWS)
A, B = (sum(row[at] for row in ROWS) for at in (1, 2))
FRAME = pd.DataFrame(ROWS, columns=["city", "a", "b"])


@pytest.fixture
def table(tmp_path):
    def table(content, name="t.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return bagwood.read_table(path, **options)

    return table


@pytest.mark.parametrize(
    "foot",
    [
        f"Total,{A},{B}\n",
        f"Total,{B}\n",
        f"Итого,{A},{B}\nAverage,{A / 30:.1f},{B / 30}\n",
        f"All,{A},{B}\n\nSource: our records,,\n",
        "Grand Total,1,2\n",
        "Total (all cities),,7\n",
        "(30 rows)\n",
        f"Total,{A},{B}\nMedian,34,2.5\n",
        "Source: Ann, Bo\n",
        "\nPrinted on:,2024-05-01,\n",
        "* Figures for 2023, 2024 are estimates\n",
        "For reference only|see the records,,\n",
    ],
)
def test_totals_and_remarks_are_skipped(table, foot):
    assert table(HEAD + BODY + foot).rows() == ROWS


@pytest.mark.parametrize("word", ["Average", "Total"])
@pytest.mark.parametrize("width", [1, 15])
def test_a_category_that_adds_up_by_chance_is_data(table, word, width):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(1.0 * (rng.random((400, width)) < 0.1)).add_prefix("x")
    frame.insert(0, "kind", rng.choice([word, *"abcdefghi"], 400))
    assert (
        table(frame.assign(ph=np.where(frame.index % 50, 7, 7.1)).to_csv(index=False)).height == 400
    )


def test_totals_are_found_across_batches(table, monkeypatch):
    monkeypatch.setattr("bagwood.tables.formats.delimited.BLOCK", 4000)
    text = HEAD + (BODY + f"Total,{A},{B}\n") * 22 + f"Total,{A * 22},{B * 22}\n"
    assert table(text).rows() == ROWS * 22


def test_subtotals_are_skipped(table):
    assert table(HEAD + (BODY + f"North Total,{A},{B}\n") * 3).rows() == ROWS * 3


@pytest.mark.parametrize(
    "row", ["Total,25,1.5", "Average,22,0.5", "Average,,4", "Total Recall,,3", "Paris,,"]
)
def test_a_last_row_that_could_be_data_is_kept(table, row):
    assert table(HEAD + BODY + row).height == 31


@pytest.mark.parametrize("row", ["Rome", "Paris", "12"])
def test_a_last_row_that_was_cut_short_is_refused(table, row):
    with pytest.raises(ValueError, match="line 32 has 1 cell"):
        table(HEAD + BODY + row)


@pytest.mark.parametrize("row", ["Paris,-,-", "Paris,lost,lost"])
def test_a_first_row_of_gaps_is_no_row_of_units(table, row):
    assert table(f"{HEAD}{row}\n{BODY}", missing="lost").height == 31


@pytest.mark.parametrize(
    "head",
    [
        "TOA5,meadow,Hourly\n" + HEAD + "TS,m,s\n,Avg,Avg\n",
        "Logger,meadow,4711\n" + HEAD,
        "Logger,meadow,north\n\n" + HEAD,
        "Site,meadow,north\nSerial,4711,left\n" + HEAD,
        HEAD + "city,age,b\nCODE:,CODE:1,CODE:2\n",
        HEAD + "Town,Years,Hours\n",
        HEAD + ",years,\n",
        HEAD + "name,,kg\n",
    ],
)
def test_preambles_and_further_names(table, head):
    found = table(head + BODY)
    assert (found.columns, found.rows()) == (["city", "a", "b"], ROWS)


def test_names_below_a_preamble_of_values_are_pointed_out(table):
    text = "site,lat,lon\nmeadow,59.9,10.7\n" + HEAD + BODY
    with pytest.raises(ValueError, match=r"line 3 looks like a header.*header_row"):
        table(text)
    assert table(text, header_row=3).rows() == ROWS


def test_predict_answers_for_each_row_of_a_known_level(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X = FRAME.replace({"Oslo": "Average", "Rome": "Very good"})
    bagwood.RandomForestRegressor(5).fit(X, X.a).save("m.bagwood")
    (tmp_path / "t.csv").write_text(HEAD + "Bern,1,2\nBern,3,4\nAverage,4,6\n\nVery good,,\n")
    with pytest.raises(SystemExit):
        main(["predict", "m.bagwood", "t.csv"])
    assert len(capsys.readouterr().out.splitlines()) == 5


def test_commas_that_separate_and_commas_that_do_not(table):
    with pytest.raises(ValueError, match="line 3 has 1 cell"):
        table("a,b\n1,2\n3\n4,5\n")
    assert table("a\n1,2\n3\n4,5\n")["a"].to_list() == [1.2, 3, 4.5]
    spaced = "".join(f"{a} {a * 100.5:,.2f} {city}\n" for city, a, _ in ROWS)
    assert table("a b y\n" + spaced)["b"].to_list() == [a * 100.5 for _, a, _ in ROWS]


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def tar(file, mode):
    member = tarfile.TarInfo("t.csv")
    member.size = len(HEAD + BODY)
    with tarfile.open(fileobj=file, mode=mode) as archive:
        archive.addfile(member, io.BytesIO((HEAD + BODY).encode()))


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("t", lambda file: tar(file, "w"), "tar archive.*Unpack"),
        ("t", lambda file: tar(file, "w:xz"), "tar archive.*Unpack"),
        ("t", lambda file: FRAME.to_stata(file, version=118), "Stata"),
        ("t.dta", lambda file: FRAME.to_stata(file, version=114), "Stata"),
        ("t", lambda file: file.write(b"$FL2@(#) IBM SPSS STATISTICS" + bytes(200)), "SPSS"),
        ("t.xpt", lambda file: file.write(b"HEADER RECORD*******LIBRARY" + bytes(80)), "SAS"),
        ("t", lambda file: file.write(b"HEADER RECORD*******LIBRARY HEADER"), "SAS"),
        ("t", lambda file: file.write(b"%PDF-1.4\n1 0 obj\nendobj\n"), "PDF"),
        ("t", lambda file: file.write(b"{\\rtf1 a,b\n1,2\n}"), "RTF"),
        ("t", lambda file: file.write(b"version https://git-lfs.github.com\nsize 9\n"), "LFS"),
        ("t", lambda file: file.write(FRAME.to_html().encode()), "HTML"),
        ("t", lambda file: FRAME.to_json(file, orient="values"), "JSON"),
        ("t", lambda file: pickle.dump([BODY * 50, 1, 2], file), "binary"),
        ("t", lambda file: np.save(file, np.eye(3)), "NumPy"),
        ("t", lambda file: pickle.dump(FRAME, file), "binary"),
    ],
)
def test_other_formats_are_refused_by_name(table, name, write, message):
    with pytest.raises(ValueError, match=message):
        table(written(write), name)


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/a", "Hudi"),
    ],
)
def test_a_table_with_a_log_is_not_read_as_its_files(tmp_path, log, kind):
    for path in (log, "data/0.parquet", "data/1.parquet"):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        FRAME.to_parquet(tmp_path / path)
    for source in (tmp_path, tmp_path / "data", tmp_path / "*" / "*.parquet"):
        with pytest.raises(ValueError, match=kind):
            bagwood.read_table(source)
    assert bagwood.read_table(tmp_path / "data/0.parquet").height == 30


def test_a_remark_with_a_bar_is_no_row_of_two_cells(table):
    assert table("k,a\n" + "p,1\nq,2\n" * 5 + "Note: a|b are estimates,\n").height == 10


@pytest.mark.parametrize(
    "rows",
    ["a,639\nb,-55\nTotal,584\n", "a,3\nb,4\nTotal,7\n" + "c,5\n" * 9, "a,3\n" * 7 + "Total,\n"],
)
def test_little_evidence_makes_no_total(table, rows):
    assert table("k,a\n" + rows).height == rows.count("\n")


@pytest.mark.parametrize(
    "row", ["Subtotal,{},2", "Subtotal resection,{},2", "Total,{},", "Gesamtschule,{},"]
)
def test_a_word_that_recurs_and_never_adds_up_is_a_category(table, row):
    rows = [f"Partial,{n % 7 + 20},3\nNo,{n + 20},4\n{row.format(n + 9)}\n" for n in range(20)]
    assert table(HEAD + "".join(rows)).height == 60


def test_a_word_that_recurs_among_numbers_is_not_skipped(table):
    rows = "".join(f"{n % 9 or 'All'},{n % 7 + 20},{n % 4 + 5}\n" for n in range(1, 60))
    assert table(HEAD + rows, category="city").height == 59


def test_subtotals_of_single_rows_are_skipped_with_the_others(table):
    groups = (BODY + f"Subtotal,{A},{B}\nOslo,1,2\nSubtotal,1,2\n") * 3
    assert table(HEAD + groups).height == 93


@pytest.mark.parametrize("row", ["\nParis,,\n", ",,\nNew York,,\n", "New York,,\n"])
def test_predict_answers_for_a_lone_new_name(tmp_path, monkeypatch, capsys, row):
    monkeypatch.chdir(tmp_path)
    bagwood.RandomForestRegressor(5).fit(FRAME, FRAME.a).save("m.bagwood")
    (tmp_path / "t.csv").write_text(HEAD + BODY + row + BODY + "\nFigures are rounded,,\n")
    with pytest.raises(SystemExit):
        main(["predict", "m.bagwood", "t.csv"])
    assert len(capsys.readouterr().out.splitlines()) == 62


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("when", "2024-01-1{} 10:00:00"),
        ("start time", "1/2{}/2024 9:30 PM"),
        ("day", "1{} Jan 2024"),
        ("weight", "1{} kg"),
        ("name", "Ann Lee{}"),
    ],
)
def test_one_column_is_not_split_at_its_spaces(table, name, cell):
    found = table("\n".join([name, *map(cell.format, range(5))]))
    assert (found.columns, found.height) == ([name], 5)


def test_text_with_a_few_stray_control_characters_is_read(table):
    assert table(HEAD + BODY * 3 + "a\0b,1,2\nc\x03d,3,4\ne\x13,1,2\n").height == 93


def test_subtotals_that_count_withheld_rows_are_skipped(table):
    assert table(HEAD + (BODY + f"Subtotal,{A + 60},{B + 4}\n") * 3).rows() == ROWS * 3


@pytest.mark.parametrize("title", ["Report\n", "Report\nMay 2024\n\n"])
def test_a_title_of_one_word_names_no_column(table, title):
    rows = "".join(f'"{city}" "{a}" "{b}"\n' for city, a, b in ROWS)
    assert table(f'{title}"city" "a" "b"\n{rows}').rows() == ROWS
