"""Random tables, written in random conventions, come back equal or are refused.

BAGWOOD_ROUND_TRIP_SECONDS=600 goes on to further seeds for that long.
"""

import csv
import datetime as dt
import io
import itertools
import os
import random
import time

import xlsxwriter

import bagwood

NAMES = ["age", "Net price", "kind", "Größe", "seen", "score (%)", "city", "Total", "rate, net"]
LEVELS = [
    ["Poor", "Average", "Good"],
    ["Shell", "Total", "Esso"],
    ["Zürich", "Genève", "Besançon", "São Paulo"],
    ["red, dark", 'a 5" pipe', "one; two", "left|right"],
    ["New York", "Rome", "Cape Town"],
]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y/%m/%d", "%d%b%Y"]
TITLES = [[], [], [["Sales by shop"], []], [["# exported by hand"]], [["Report"], ["May 2024"], []]]
FOOTERS = [[], [], [[], ["Source: our own records"]], [["Note: a|b are estimates"]]]


def random_column(rng, kind, size):
    if kind == "text":
        levels = rng.choice(LEVELS)
        return [rng.choice(levels) for _ in range(size)]
    if kind == "date":
        start = dt.datetime(1990, 1, 1)
        return [start + dt.timedelta(rng.randrange(15_000)) for _ in range(size)]
    scale, places = rng.choice([10, 1000, 100_000]), rng.choice([0, 1, 2])
    return [round(rng.uniform(-scale / 10, scale), places) for _ in range(size)]


def random_table(rng):
    size = rng.choice([3, 8, 30, 120])
    kinds = ["number", *rng.choices(["number", "text", "date"], k=rng.randint(1, 4))]
    rng.shuffle(kinds)
    rows = [list(row) for row in zip(*(random_column(rng, x, size) for x in kinds), strict=True)]
    for row in rows[2:]:
        if rng.random() < 0.1:
            row[rng.randrange(len(row))] = None
    return rng.sample(NAMES, len(kinds)), kinds, rows


def as_text(rng, grid):
    separator = rng.choice(",;\t| ")
    marks = rng.choice([",.", ".,"] if separator != "," else [",."])
    grouping, dates = rng.choice(["", ","]), rng.choice(DATES)
    if marks == ".," and separator != ";":
        grouping = ""  # Nothing tells that such a file's 1.234 is not a decimal.
    gap = rng.choice(["NA", "?"] if separator == " " else ["", "", "NA", "NULL"])

    def spell(cell):
        if isinstance(cell, float):
            text = f"{cell:{grouping}}".removesuffix(".0")
            return text.translate(str.maketrans(",.", marks))
        return gap if cell is None else cell if isinstance(cell, str) else f"{cell:{dates}}"

    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    end = rng.choice(["\n", "\r\n"])
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=end)
    writer.writerows([map(spell, row) for row in grid])
    return text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


def write(rng, path, names, kinds, rows):
    grid = [*rng.choice(TITLES), names, *rows]
    if kinds[0] != "number" and len(rows) > 3 and rng.random() < 0.2:
        columns = list(zip(kinds, zip(*rows, strict=True), strict=True))[1:]
        sums = [
            round(float(sum(filter(None, x))), 2) if k == "number" else None for k, x in columns
        ]
        grid.append(["Sum", *sums])
    grid += rng.choice(FOOTERS)
    if rng.random() < 0.8:
        path.write_bytes(as_text(rng, grid))
        return
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(grid):
            sheet.write_row(at, 0, row)


def outcome(seed, path):
    rng = random.Random(seed)
    names, kinds, rows = random_table(rng)
    write(rng, path, names, kinds, rows)
    try:
        table = bagwood.read_table(path)
    except ValueError:
        return "refused"
    is_equal = table.columns == names and list(map(list, table.rows())) == rows
    return "equal" if is_equal else "changed"


def test_a_table_comes_back_equal_or_is_refused(tmp_path):
    end = time.monotonic() + float(os.environ.get("BAGWOOD_ROUND_TRIP_SECONDS", 0))
    seeds = {"equal": [], "refused": [], "changed": []}
    for seed in itertools.takewhile(lambda n: n < 150 or time.monotonic() < end, itertools.count()):
        seeds[outcome(seed, tmp_path / "table")].append(seed)
    print({name: len(found) for name, found in seeds.items()})
    assert seeds["changed"] == []
    assert len(seeds["refused"]) < len(seeds["equal"]) / 5
