"""Files as people save them give the clean file's table, or a message that names the cause."""

import bz2
import csv
import datetime as dt
import gzip
import io
import lzma
import random
import unicodedata

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from bagwood.tables.dataset import load_dataset
from bagwood.tables.formats import delimited
from bagwood.tables.options import ReadOptions, Roles
from bagwood.tables.paths import expand
from bagwood.tables.values.dates import parse_dates
from bagwood.tables.values.numbers import parse_numbers

NAMES = ["age", "income", "city", "joined", "churn"]
_random = random.Random(0)
ROWS = [
    [
        None if n % 9 == 4 else float(_random.randrange(18, 80)),
        _random.randrange(-200_000, 9_000_000) / 100,
        _random.choice(["Zürich", "São Paulo", "Paris, France"]),
        dt.datetime(2023, 1, 1) + dt.timedelta(_random.randrange(400)),
        _random.choice(["yes", "no"]),
    ]
    for n in range(40)
]
CLEAN = pl.DataFrame(ROWS, NAMES, orient="row")


def spell(separator=",", date="%Y-%m-%d", number="{:.2f}".format, missing="", **dialect):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, lineterminator="\n", **dialect)
    writer.writerow(NAMES)
    for age, income, city, joined, churn in ROWS:
        age = missing if age is None else int(age)
        writer.writerow([age, number(income), city, joined.strftime(date), churn])
    return out.getvalue()


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


TEXT = spell()
HEADER, BODY = TEXT.split("\n", 1)
LINES = TEXT.splitlines(keepends=True)


def whole(data):
    return data.X.with_columns(data.y)


def column(values, separator=","):
    """A file with `values` in column x."""
    rows = [f'"{value}"{separator}{"pq"[n % 2]}\n' for n, value in enumerate(values)]
    return f"x{separator}y\n" + "".join(rows)


VARIANTS = {
    "clean": TEXT,
    "tabs": spell("\t"),
    "pipes": spell("|"),
    "spaces": spell(" ", missing="?"),
    "decimal commas": spell(";", number=german),
    "decimal commas in quotes": spell(number=german),
    "currency": spell(number=lambda v: f"${v:,.2f}" if v > 0 else f"(${-v:,.2f})"),
    "all quoted": spell(quoting=csv.QUOTE_ALL),
    "spaces after commas": spell(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "question marks": spell(missing="?"),
    "NA": spell(missing="NA"),
    "dashes": spell(missing="-"),
    "day first": spell(date="%d/%m/%Y"),
    "month first": spell(date="%m/%d/%y"),
    "month names": spell(date="%B %d, %Y"),
    "Chinese dates": spell(date="%Y年%m月%d日"),
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "no last line end": TEXT.rstrip(),
    "BOM": TEXT.encode("utf-8-sig"),
    "UTF-16": spell("\t").encode("utf-16"),
    "UTF-16 with no BOM": TEXT.encode("utf-16-le"),
    "padded with zeros": TEXT.replace("churn", "churn\0"),
    "Windows-1252": TEXT.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", TEXT),
    "gzip": gzip.compress(TEXT.encode()),
    "bzip2": bz2.compress(TEXT.encode()),
    "quick bzip2": bz2.compress(TEXT.encode(), 1),
    "xz": lzma.compress(TEXT.encode()),
    "title": "Customers, as of May\n\n" + TEXT,
    "padded title": "Customers,,,,\nExported,2024-05-01,,,\n,,,,\n" + TEXT,
    "group names": "Person,,Place,,\n" + TEXT,
    "sep line": "sep=;\n" + spell(";"),
    "units": f"{HEADER}\nyears,EUR,,,\n{BODY}",
    "empty rows": "".join(LINES[:5]) + "\n  \n,,,,\n" + "".join(LINES[5:]) + ",,,,\n\n",
    "repeated header": "".join(LINES[:9] + LINES[:1] + LINES[9:]),
    "total": TEXT + "Total,123.5,,,\n",
    "remark": TEXT + "\nSource: our records\n",
    "trailing separator": TEXT.replace("\n", ",\n"),
    "trailing separator in data": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "pandas index": "".join(f"{n - 1 if n else ''},{line}" for n, line in enumerate(LINES)),
    "R row names": HEADER + "\n" + "".join(f"r{n},{line}" for n, line in enumerate(LINES[1:])),
    "typed labels": TEXT.replace("yes\n", "Yes\n", 2).replace("no\n", " NO. \n", 1),
}


@pytest.mark.parametrize("content", VARIANTS.values(), ids=VARIANTS)
def test_variants_give_the_clean_table(read, content):
    assert_frame_equal(whole(read(content)), CLEAN, check_exact=True)


@pytest.mark.parametrize("name", ["clean", "decimal commas", "tabs", "spaces"])
def test_no_header(read, name):
    data = read(VARIANTS[name].split("\n", 1)[1])
    assert whole(data).rows() == CLEAN.rows()
    assert data.y.name == "column_5"


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("3;0,5;1,25\n4;0,7;1,5\n5;0,25;2,5\n", ["column_1", "column_2", "column_3"], 3),
        ('a\tb c\td\n1.0   2  3.\t"x y"\n2.0   ?  4.\t"z"\n', ["a", "b", "c", "d"], 2),
        ("first name,kind\nAnn Lee,p\nBo Li,q\nCy Po,p\n", ["first name", "kind"], 3),
        ("when\tkind\n2024-01-01 10:00\tp\n2024-01-02 11:00\tq\n", ["when", "kind"], 2),
        ("0,1,2\n5,3,1\n6,2,0\n1,1,1\n", ["0", "1", "2"], 3),
        ("400,402,c\n" + "".join(f"{n}.5,1,{'pq'[n % 2]}\n" for n in range(30)), "400 402 c", 30),
        ("y,n,p\nn,n,q\ny,y,p\nn,y,q\ny,n,q\nn,n,p\n", "column_1 column_2 column_3", 6),
        ("a,a,y\n1,2,p\n3,4,q\n", ["a", "a_2", "y"], 2),
        ('"a\n(cm)",y\n1,p\n3,q\n', ["a (cm)", "y"], 2),
        ("a,a,a,y\nr,s,t,p\nu,v,w,q\nr,v,x,q\n", ["a", "a_2", "a_3", "y"], 3),
        ("^a.*$,*,y\n1,2,p\n3,4,q\n", ["^a.*$_", "*", "y"], 2),
        ('size,y\n5" pipe,p\n3" nail,q\n', ["size", "y"], 2),
    ],
)
def test_awkward_layouts(read, content, names, rows):
    frame = whole(read(content))
    assert frame.columns == (names.split() if isinstance(names, str) else names)
    assert frame.height == rows


def test_gbk(read):
    text = (
        "色泽,根蒂,含糖率,好瓜\n" + "青绿,蜷缩,0.46,是\n乌黑,稍蜷,0.37,否\n浅白,硬挺,0.05,否\n" * 3
    )
    frame = whole(read(text.encode("gbk")))
    assert frame.columns == ["色泽", "根蒂", "含糖率", "好瓜"]
    assert frame.row(1) == ("乌黑", "稍蜷", 0.37, "否")


def test_flags_overrule_detection(read):
    content = "x#y#z\n1#2#3\nnaïve#n#y\n1.234#zz#p\n2.500#3#q\n".encode("cp850")
    data = read(content, separator="#", header_row=3, decimal=",", encoding="cp850", missing=["zz"])
    assert data.X.to_dict(as_series=False) == {"naïve": [1234, 2500], "n": [None, 3]}
    assert read("a,b\nc,d\n", no_header=True).X.rows() == [("a",), ("c",)]
    data = read(column([20240131, 20240201]), date_format="%Y%m%d")
    assert data.X["x"][0] == dt.datetime(2024, 1, 31)


def test_blocks_may_end_anywhere(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 300)
    texts = [("one\ntwo, " * (n % 50) + "end") if n > 30 and n % 3 else "flat" for n in range(90)]
    content = column(texts).replace('"flat"', "flat")
    assert read(content).X["x"].to_list() == texts
    with pytest.raises(ValueError, match=f"line {content.count(chr(10)) + 1} has 3 cells"):
        read(content + "a,b,c\n")


def test_spreadsheet(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("About").write(0, 0, "Notes")
        sheet = book.add_worksheet("Data")
        sheet.write(1, 1, "Customers")
        sheet.write_row(3, 1, ["tiny", *NAMES])
        for n, row in enumerate(ROWS):
            sheet.write_row(4 + n, 1, [n * 1.5e-12, *row])
    data = load_dataset([path], Roles(), ReadOptions(), print)
    assert_frame_equal(whole(data).drop("tiny"), CLEAN, check_exact=True)
    assert data.X["tiny"][1] == 1.5e-12
    assert data.cells.place(0).endswith("row 5")
    with pytest.raises(ValueError, match="Did you mean 'Data'"):
        load_dataset([path], Roles(), ReadOptions(sheet="Dta"), print)


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "x")
        sheet.write("XFD1048576", "y")
    with pytest.raises(ValueError, match="reaches to cell XFD1048576"):
        load_dataset([tmp_path / "far.xlsx"], Roles(), ReadOptions(), print)


def test_parquet_keeps_its_types_and_folders_are_joined(tmp_path):
    frame = CLEAN.select(pl.Series("zip", ["01234", "99999"] * 20), pl.all())
    typed = frame.cast({"joined": pl.Date, "city": pl.Categorical})
    typed[:25].write_parquet(tmp_path / "a.parquet")
    typed[25:].select(reversed(typed.columns)).write_parquet(tmp_path / "b [1].parquet")
    for pattern in (tmp_path, tmp_path / "*.parquet"):
        data = load_dataset(expand([str(pattern)]), Roles(), ReadOptions(), print)
        assert_frame_equal(whole(data), frame)


def test_parquet_and_csv_of_one_table_are_joined(tmp_path):
    CLEAN[:20].write_parquet(tmp_path / "a.parquet")
    (tmp_path / "b.csv").write_text(LINES[0] + "".join(LINES[21:]), encoding="utf-8")
    data = load_dataset(expand([str(tmp_path)]), Roles(), ReadOptions(), print)
    assert_frame_equal(whole(data), CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        ("x\n1\n2\n", "has one column"),
        (TEXT + "1,2,3,4,5,6\n", "line 42 has 6 cells, but the table has 5"),
        (TEXT + "30,2.5,Paris\n", "line 42 has 3 cells"),
        (TEXT + "30,ten,Paris,2023-01-01,no\n", "line 42, column 'income': 'ten' is not a number"),
        (TEXT + "30,inf,Paris,2023-01-01,no\n", "line 42, column 'income': 'inf' is not a finite"),
        (TEXT + "30,1,Paris,2023-02-30,no\n", "line 42, column 'joined': '2023-02-30' is not a d"),
        ('x,y\n1,p\n2,"q\n3,p\n4,q\n', "line 3 has a quote that is never closed"),
        (
            column(["01/02/2024", "03/04/2024"]),
            "line 2, column 'x'.*day_first=True",
        ),
        (column(["950", "1.234"], ";"), "line 3, column 'x'.*Give decimal"),
        (column(["950", "1,234"], "\t"), "line 3, column 'x'.*Give decimal"),
        (column(["1.5", "2.5", "3.5", "4,5"], ";"), "'4,5' is not a number"),
        (column([*range(3, 30), *["unknown"] * 20]), "'unknown' .and 19 more."),
        (gzip.compress(TEXT.encode())[:-30], "damaged or cut short"),
        (bz2.compress(TEXT.encode())[:-30], "damaged or cut short"),
        (b"PAR1\x15" + bytes(50), "damaged Parquet"),
        (CLEAN.write_ipc(None).getvalue(), "Feather"),
        (TEXT + "30,1,Paris,45389,no\n", "'45389' is not a date.*format the column as dates"),
        (b"PK\x03\x04" + bytes(50), "not a spreadsheet"),
        (bytes(range(256)) * 9, "not a table of text"),
        ('[{"x": 1, "y": 2}]', "JSON"),
        ("x,y\n1,p\n2,p\n", "same in every row"),
        ("x,y\n" + "".join(f"1,n{n}\n" for n in range(50)), "50 different values in 50 rows"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_bad_files_are_refused_with_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_other_columns_settle_what_one_leaves_open(read):
    data = read("a;b;c;d;y\n1.234;0,5;01/02/2024;31/01/2024;p\n2.000;1;03/04/2024;1/1/2024;q\n")
    assert data.X.row(0)[:3] == (1234, 0.5, dt.datetime(2024, 2, 1))


@pytest.mark.parametrize(
    ("text", "decimal", "value"),
    [
        ("1,234.5", ".", 1234.5),
        ("12,34,567", ".", 1234567),
        ("1\u00a0234,5 €", ",", 1234.5),
        ("1'234.5", ".", 1234.5),
        ("−1,5e3", ",", -1500),
        ("12.5-", ".", -12.5),
        ("12.5%", ".", 0.125),
        ("１２", ".", 12),
        ("TRUE", ".", 1),
        ("1,5", ".", None),
        ("0,125", ".", None),
        ("1.5", ",", None),
        ("1.2.3", ".", None),
        ("$", ".", None),
    ],
)
def test_numbers(text, decimal, value):
    assert parse_numbers(pl.Series([text]), decimal)[0] == value


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2024-03-05T14:30:15.25", "2024-03-05T14:30:15.25"),
        ("2024-03-05 14:30:00+02:00", "2024-03-05T12:30"),
        ("2024-03-05T23:30:00-0130", "2024-03-06T01:00"),
        ("5/3/2024 12:30 AM", "2024-03-05T00:30"),
        ("05.03.24 2:30 pm", "2024-03-05T14:30"),
        ("Tuesday, 5th March 2024", "2024-03-05"),
        ("05-MAR-24", "2024-03-05"),
        ("Sept. 5, 2024", "2024-09-05"),
        ("2024-03", "2024-03-01"),
        ("1.2.10", None),
        ("2024.03", None),
        ("2024-03-05 25:00", None),
    ],
)
def test_dates(text, moment):
    expected = moment and dt.datetime.fromisoformat(moment)
    clock, offset, _ = parse_dates(pl.Series([text]), day_first=True).row(0)
    assert (clock - offset if offset else clock) == expected


def test_large_whole_numbers_keep_their_last_digit(read):
    assert read(column([2**60, 2**60 + 1, "?"])).X["x"].to_list() == [2**60, 2**60 + 1, None]


def test_categories_that_look_like_something_else(read):
    assert read(column(["0", "1", "2", "0", "0", "3+"] * 4)).kinds == {"x": "category"}
    assert read(column(["AA", "Aa", "aa"] * 4)).X["x"].n_unique() == 3
    assert read(column(["None", "Some", "N/A"] * 2)).X["x"].to_list()[:3] == ["None", "Some", None]
    assert read(column(["Yes", "yes"] * 2), match_case=True).X["x"].n_unique() == 2
    assert read(column([1, 2, 3]), Roles(category=["x"])).kinds == {"x": "category"}


def test_identifiers_are_left_out_unless_wanted(read):
    content = "n,customerId,email,year,paid,y\n" + "".join(
        f"{n + 1},{n * 7919 % 1000},u{n}@x.org,{1990 + n},{n * 37 % 101},{n % 2}\n"
        for n in range(30)
    )
    assert read(content).left_out == dict.fromkeys(["n", "customerId", "email"], "identifier")
    assert read(content, Roles(use=["n"], drop=["Year"])).X.columns == ["n", "paid"]


@pytest.mark.parametrize(
    ("values", "task", "first"),
    [
        (["2", "4"], "classification", 2),
        (["0.0", "1.0", "2.0"], "classification", 0),
        (["01", "02"], "classification", "01"),
        (["TRUE", "FALSE"], "classification", "TRUE"),
        (["3", "4", "5", "6"], "regression", 3.0),
        (["0.5", "1", "2"], "regression", 0.5),
    ],
)
def test_the_task_follows_from_the_target(read, values, task, first):
    data = read("x,y\n" + "".join(f"7,{value}\n" for value in [*values * 4, "?"]))
    assert (data.task, data.y[0], type(data.y[0])) == (task, first, type(first))
    assert data.unlabelled == 1


def test_a_misspelt_target_gets_the_nearest_name(read):
    with pytest.raises(ValueError, match=r"no column 'chrun'\. Did you mean 'churn'"):
        read(TEXT, Roles(target="chrun"))
