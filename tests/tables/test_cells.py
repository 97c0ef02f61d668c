"""Cells with units, times, missing values and identifiers, and the encoding of their text."""

import datetime as dt

import polars as pl
import pytest

from bagwood.tables.options import Roles

AMOUNTS = [7 * n + 3 for n in range(30)]


def column(values, name="x", separator="\t"):
    rows = [f"{value}{separator}{'pq'[n % 2]}\n" for n, value in enumerate(values)]
    return f"{name}{separator}y\n" + "".join(rows)


@pytest.mark.parametrize(
    ("style", "scale", "shift"),
    [
        *((s, 1, 0) for s in ("{}万", "{} km", "{}kg", "{}㎡", "{} m²", "{}°C", "{} km/h", '{}"')),
        *((s, 1, 0) for s in ("EUR {}", "{} zł", "Rs.{}", "kr {},-", "{}円", "{} руб.", "{}k")),
        *((s, 1, 0) for s in ("{} sq ft", "{}元/平米", "${}/night", "{} mg/dL", "CHF {}.–")),
        *((s, 1, 0.5) for s in ("US${}.50", "R$ {},50", "{},5 kg", "{}.5 EUR", "HK$ {}.5")),
        *((s, -1, 0) for s in ("-{} dB", "(US${})", "-A${}", "USD -{}")),
        ("Rp {}.000,00", 1000, 0),
    ],
)
def test_numbers_in_one_unit(read, style, scale, shift):
    data = read(column([*map(style.format, AMOUNTS), "-"]))
    assert data.X["x"].to_list() == [scale * amount + shift for amount in AMOUNTS] + [None]


def test_plurals_and_zero_are_of_the_same_unit(read):
    assert read(column(["1 year", "2 years", "0", "9 Years"])).X["x"].to_list() == [1, 2, 0, 9]


@pytest.mark.parametrize(
    "styles", [("{} g", "{} kg"), ("${}", "€{}"), ("{}万", "{}亿"), ("{}", "{}k"), ("€{}K", "€{}M")]
)
def test_unlike_units_are_refused(read, styles):
    text = column([styles[n % 2].format(amount) for n, amount in enumerate(AMOUNTS * 2)])
    with pytest.raises(ValueError, match=r"'x' of .* in different units.*category='x'"):
        read(text)
    assert read(text, Roles(category=["x"])).kinds == {"x": "category"}


@pytest.mark.parametrize(
    "values",
    [
        [f"{row}{seat}" for row in range(1, 9) for seat in "ABCD"],
        [f"A{n}" for n in range(20)],
        [f"{n}th" for n in range(4, 20)],
        [f"{n:03}X" for n in range(20)],
        ["1", "2", "3 or more"],
        ["36 months", "60 months"],
        ["1.10.12", "2.11.30", "3.20.40"],
        ["10-19", "20-29", "30-39"],
    ],
)
def test_codes_stay_categories(read, values):
    assert read(column(values * 4)).X["x"].to_list() == values * 4


def test_targets_with_a_unit(read):
    prices = read(column([f"{n}万" for n in AMOUNTS]), Roles(target="x"))
    assert (prices.task, prices.y.to_list()) == ("regression", AMOUNTS)
    stars = column(["1 star", "2 stars", "5 stars"] * 9)
    assert read(stars, Roles(target="x")).y[1] == "2 stars"
    assert read(stars, Roles(target="x", task="regression")).y[1] == 2
    read(column([f"about {n}" for n in AMOUNTS * 3]), Roles(target="x"))
    assert "task='regression'" in read.notes[-1]


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["9:05", "10:00", "25:30"], [32700, 36000, 91800]),
        (["12:30 AM", "12:30 pm", "1:00:01 p.m.", "3pm"], [1800, 45000, 46801, 54000]),
        (["00.30.00", "10.15.00", "17.45.10"], [1800, 36900, 63910]),
        (["8h05", "14h30"], [29100, 52200]),
        (["下午2:30", "8時05分"], [52200, 29100]),
        (["58:20", "1:02:45"], [3500, 3765]),
        (["1:02.5", "0:59.25"], [62.5, 59.25]),
    ],
)
def test_times(read, cells, seconds):
    assert read(column(cells)).X["x"].to_list() == seconds


def test_dotted_dates_are_not_times(read):
    assert read(column(["10.05.24", "11.06.23"])).X["x"][0] == dt.datetime(2024, 5, 10)


def test_a_missing_number_matches_by_value(read, tmp_path):
    assert read(column(["-200.0", "-2e2", "1.5"]), missing=["-200"]).X["x"].count() == 1
    assert read(column(["-99,90", "1,5"]), missing=["-99.9"]).X["x"].to_list() == [None, 1.5]
    assert read(column(["1.000", "1,0", "2,5"]), missing=["1"]).X["x"].to_list()[:2] == [1000, None]
    codes = column(["-9.0", "1.0", "2.0"] * 3)
    assert read(codes, Roles(target="x", task="classification"), missing=["-9"]).unlabelled == 3
    frame = pl.DataFrame({"x": pl.Series([-99.9, 1], dtype=pl.Float32), "y": ["p", "q"]})
    frame.write_parquet(path := tmp_path / "a.parquet")
    assert read(path, missing=["-99.9"]).X["x"].to_list() == [None, 1]


@pytest.mark.parametrize(
    "error", ["#SPILL!", "#CALC!", "#NV", "#¡DIV/0!", "#¿NOMBRE?", "#ЗНАЧ!", "#N/D", "Err:502"]
)
def test_spreadsheet_errors_are_missing(read, error):
    assert read(column([error, 1, 2])).X["x"].to_list() == [None, 1, 2]
    assert read(column([error, "#FFF", "#1"] * 2)).X["x"].to_list()[:3] == [None, "#FFF", "#1"]


def test_quotes_make_na_a_category(read):
    def first(text, **options):
        return read(text, **options).X["x"].to_list()[:3]

    selective = column(['"NA"', "NA", '"EMEA"'] * 2)
    assert first(selective) == ["NA", None, "EMEA"]
    assert first(selective, missing=["NA"]) == [None, None, "EMEA"]
    assert first(column(['"NA"', '"1"', '"2"'])) == [None, 1, 2]
    everything = '"x","y"\n' + '"NA","p"\n"{}","q"\n' * 2
    assert first(everything.format("EU", "AF")) == ["NA", "EU", "NA"]
    assert first(everything.format("red", "blue")) == [None, "red", None]


@pytest.mark.parametrize(
    ("others", "expected"),
    [("EMEA APAC", "NA"), ("EU Asia", "NA"), ("red blue", None), ("M F", None), ("YES NO", None)],
)
def test_na_is_kept_beside_other_codes(read, others, expected):
    text = column(["NA", *others.split()] * 4)
    assert read(text).X["x"][0] == expected
    assert read(text, missing=["NA"]).X["x"][0] is None


def test_bare_na_is_a_gap_only_where_codes_have_quotes(read):
    assert read('"x","y"\n' + 'NA,"p"\n"EU","q"\n' * 3).X["x"][0] is None
    assert read('"x","y"\n' + 'NA,"p"\nEU,"q"\n' * 3).X["x"][0] == "NA"


def test_text_in_parquet_is_not_missing_by_its_spelling(read, tmp_path):
    words = ["NA", "null", "?", "red", None, ""]
    pl.DataFrame({"x": words, "y": [*"pq"] * 3}).write_parquet(path := tmp_path / "a.parquet")
    assert read(path).X["x"].to_list() == [*words[:5], None]
    assert read(path, missing=["?"]).X["x"].to_list()[:3] == ["NA", "null", None]


@pytest.mark.parametrize(
    ("names", "left_out"),
    [
        ("ids|customer_no|CustomerNo|Order Number|acct_nbr|USERID|Invoice #|Kundennummer", True),
        ("S.No.|row_key|订单号|Unnamed: 0.1|level_0|__null_dask_index__|...1", True),
        ("paid|number_of_rooms|no_of_items|price index|num_orders|humid|atomic number", False),
    ],
)
def test_identifier_names(read, names, left_out):
    for name in names.split("|"):
        rows = [f"{n * 7919 % 1000},{n % 7},{'pq'[n % 2]}\n" for n in range(30)]
        assert (name in read(f"{name},x,y\n" + "".join(rows)).left_out) == left_out, name


@pytest.mark.parametrize("name", ["", "Unnamed: 0", "index"])
def test_an_index_that_repeats_is_left_out(read, name):
    rows = [f"{n % 20},{n % 7},{'pq'[n % 2]}\n" for n in range(60)]
    assert read(f"{name},x,y\n" + "".join(rows)).X.columns == ["x"]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["12 €", "free"]),
        ("cp1252", ["Zürich", "São Paulo"]),
        ("cp1252", ["männlich", "Straße"]),
        ("cp1252", ["Málaga", "Logroño"]),
        ("cp1252", ["Price (£)", "free"]),
        ("cp1252", ["Muñoz", "Núñez"]),
        ("cp1252", ["José", "Muñoz"]),
        ("cp1252", ["Hélène", "Anne"]),
        ("cp1252", ["Volume (m³)", "Mass"]),
        ("cp1250", ["Łódź", "Gdańsk"]),
        ("cp1253", ["Αθήνα", "Πάτρα"]),
        ("cp1254", ["İstanbul", "Eskişehir"]),
        ("gbk", ["男", "女"]),
        ("cp1251", ["женский", "мужской"]),
        ("gbk", ["北京市", "上海市"]),
        ("cp932", ["女性です", "男性"]),
    ],
)
def test_a_guessed_encoding_is_announced(read, encoding, words):
    text = column(words * 40)
    assert read(text.encode(encoding)).X["x"].to_list()[:2] == words
    assert "give encoding" in read.notes[0]
    read(text)
    assert "give encoding" not in " ".join(read.notes)
