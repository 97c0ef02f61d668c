"""Headers, comments and titles as programs and people write them, and other programs' formats."""

import gzip

import pytest

from bagwood.tables.options import Roles

ROWS = [(20 + n * 7 % 29, n % 5 + 0.5, "pq"[n % 2]) for n in range(30)]
BODY = "".join(f"{a},{b},{y}\n" for a, b, y in ROWS)
WORDS = [("old" if a > 35 else "young", "few" if b < 2 else "many", y) for a, b, y in ROWS]
WORDY = "".join(",".join(row) + "\n" for row in WORDS)
QUESTIONS = "What is your age?,Hours of work in a week,Which do you prefer?\n"
CODES = ",".join(['"{""ImportId"":""QID1"",""timeZone"":""Z""}"'] * 3) + "\n"


def rows(data):
    return data.X.with_columns(data.y).rows()


@pytest.mark.parametrize(("body", "expected"), [(BODY, ROWS), (WORDY, WORDS)], ids=["1", "a"])
@pytest.mark.parametrize(
    "head",
    [
        "a,b,y\n" + QUESTIONS + CODES,
        "a,b,y\n" + QUESTIONS,
        "a,b,y\n" + CODES,
        "a,b,y\nOpen-Ended Response,Response,Response\n",
        "Measured at noon, by two people, on a dry day, twice\na,b,y\n",
        "Measured at noon, by two people, twice\na,b,y\n",
        "Source: Ann, Bo, Cy\na,b,y\n",
        "# source, licence, date\na,b,y\n",
        "// 2024, 5, 3, 1\n% Made by hand, in May, twice\na,b,y\n",
        "# note\n" * 40 + "a,b,y\n",
    ],
)
def test_rows_around_the_header_are_not_data(read, head, body, expected):
    data = read(head + body)
    assert (rows(data), data.X.columns) == (expected, ["a", "b"])


@pytest.mark.parametrize("below", ["years,h,\nAvg,Sum,\n", "(years),,\n"])
def test_rows_of_units(read, below):
    assert rows(read("a,b,y\n" + below + BODY)) == ROWS


@pytest.mark.parametrize("first", ["", "Reply"])
def test_a_row_of_choices_names_the_blanks(read, first):
    body = "".join(f"{a},{'Tea' * (b > 2)},{'Milk' * (a % 2)},{y}\n" for a, b, y in ROWS)
    data = read(f"Age,Drinks,,y\n{first},Tea,Milk,\n{body}")
    assert (data.X.columns, len(data.y)) == (["Age", "Drinks", "Milk"], 30)


@pytest.mark.parametrize(
    "header", ["# of rooms,% of total,y", "Age of the member,hours,y", "#,b,y", "Größe,b (cm),y"]
)
def test_names_that_look_like_remarks(read, header):
    assert read(f"{header}\n{BODY}", Roles(use=["1"])).X.columns == header.split(",")[:2]


def test_amounts_are_data_but_can_be_names(read):
    assert len(read("".join(f"{a} km,US${b}\n" for a, b, _ in ROWS)).y) == 30
    assert read("1m,3m\n" + "".join(f"{a},{b}\n" for a, b, _ in ROWS)).y.name == "3m"


def test_data_that_looks_like_a_header_or_a_comment(read):
    assert len(read("a,b,y\nrare one,odd,p\n" + WORDY).y) == 31
    assert len(read("a,b,y\nResponse,few,p\n" + WORDY).y) == 31
    assert len(read("".join(f"#f{a % 3}f,{b},{y}\n" for a, b, y in ROWS)).y) == 30


@pytest.mark.parametrize("header", ["a,,,,y", ",,,,y"])
def test_mostly_blank_names(read, header):
    data = read(header + "\n" + "".join(f"{b},{a},{a},{b},{y}\n" for a, b, y in ROWS))
    assert (data.y.name, len(data.y)) == ("y", 30)


@pytest.mark.parametrize(
    ("comment", "separator"),
    [
        ("# made in the spring", " "),
        ("% Spring count", " "),
        ("# Made in May, by hand, twice", ","),
    ],
)
def test_a_comment_is_no_header(read, comment, separator):
    data = read(f"{comment}\n{BODY.replace(',', separator)}")
    assert (rows(data), data.y.name) == (ROWS, "column_3")


@pytest.mark.parametrize(("body", "expected"), [(BODY, ROWS), (WORDY, WORDS)], ids=["1", "a"])
@pytest.mark.parametrize(
    "between",
    ["South\na,b,y\n", "\n2024,,\n\na,b,y\n", "\nSouth,,\n", "South site,,\n", "A,,\nB,,\na,b,y\n"],
)
def test_section_titles(read, between, body, expected):
    data = read("a,b,y\n" + body + between + body)
    assert (rows(data), data.unlabelled) == (expected * 2, 0)


@pytest.mark.parametrize("row", ["old,,\na,b,y\n", "ancient,,\n", "\nold,,\n"])
def test_a_row_with_one_value_is_no_title(read, row):
    assert read("a,b,y\n" + WORDY + row + WORDY).unlabelled == 1


ARFF = (
    "% a comment\n\n@RELATION r\n@attribute 'the size' real\n@attribute k {1,2}\n"
    "@attribute y {p,'q r'}\n@data\n1.5,1,p\n% another\n?, 2, 'q r'\n3,?,p\n"
)


@pytest.mark.parametrize(
    "content", [ARFF, ARFF.replace("\n", "\r\n"), gzip.compress(ARFF.encode())]
)
def test_arff(read, content):
    data = read(content)
    assert rows(data) == [(1.5, "1", "p"), (None, "2", "q r"), (3, None, "p")]
    assert data.X.columns == ["the size", "k"]


def test_libsvm(read):
    data = read("# a comment\n+1 1:0.5 7:2 # why\n-1 qid:3 3:1e2\n-1\n")
    assert rows(data) == [(0.5, 0, 2, 1), (0, 100, 0, -1), (0, 0, 0, -1)]
    assert data.X.columns == ["feature_1", "feature_3", "feature_7"]
    assert read("0 1:15 2:30\n1 1:45 2:10\n").X.rows() == [(15, 30), (45, 10)]
    assert read("3 10:15\n4 11:30\n", Roles(target="1")).X.rows() == [(36900,), (41400,)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARFF + "{0 1, 2 p}\n", "ARFF.*sparse"),
        (ARFF.replace("real", "string"), "ARFF.*String"),
        (ARFF.replace("q r", "é"), "ARFF.*ASCII"),
        (ARFF + "1,1\n", "ARFF"),
        ("1,2 1:1 2:3\n2 1:4\n", "LIBSVM.*one label"),
    ],
)
def test_what_the_libraries_cannot_read_is_refused_by_name(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    "head",
    [
        "y,a,b,z\nd,c,c,c\nclass,,,meta\n",
        "y,a,b,z\np q,continuous,continuous,string\nclass,,,ignore\n",
        "cD#y,C#a,C#b,mC#z\n",
    ],
)
def test_orange(read, head):
    text = head + "".join(f"{y},{a},{b},{a}\n" for a, b, y in ROWS)
    assert rows(read(text.replace(",", "\t"))) == ROWS


def test_units_above_amounts_are_not_data(read):
    assert (
        len(read("a,b,y\n(km),(USD),\n" + "".join(f"{a} km,US${b},{y}\n" for a, b, y in ROWS)).y)
        == 30
    )


def test_a_word_that_recurs_among_numbers_is_no_unit(read):
    text = "a,b,y\nyears,h,\nlost,lost,odd\n" + BODY + "lost,1,p\n"
    assert len(read(text, missing=["lost"]).y) == 32


def test_a_comma_in_a_number_is_no_separator(read):
    rows = [f"{a} {a * 30.5:,.2f} {y}\n" for a, _, y in ROWS]
    assert read("a b y\n" + "".join(rows)).X["b"].to_list() == [a * 30.5 for a, _, _ in ROWS]
