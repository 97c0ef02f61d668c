"""Free text on the command line, and in `read_table`."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support import reviews

import bagwood as bw


@pytest.fixture(autouse=True)
def table(command_line):
    texts, mood = reviews(300)
    texts[:3] = None, '<script>Zebulon</script> said "no",\nand left', "5"
    columns = {"ref": [f"A{k * 37:05x}" for k in range(300)], "review": texts}
    frame = pl.DataFrame(columns | {"price": np.arange(300) % 7, "liked": mood > 0})
    frame.write_csv("t.csv")
    return frame


def test_auto_forest_keeps_text_and_drops_identifiers(command_line, table, no_charts):
    facts = json.loads(
        command_line("train t.csv --model auto -o m.bagwood --json --report r.html").out
    )
    assert facts["columns"] == {"review": "text", "price": "number"}
    assert facts["left_out"] == {"ref": "identifier"}
    page = Path("r.html").read_text("utf-8")
    assert "<script>Zebulon" not in page and "<td>review</td><td>text</td>" in page
    assert "Free text" in command_line("inspect m.bagwood").out
    assert "'review'" not in command_line("evaluate m.bagwood t.csv").err

    command_line("predict m.bagwood t.csv -o p.csv --probabilities --explain 1")
    model, predicted = bw.load("m.bagwood"), pl.read_csv("p.csv")
    assert model.oob_score_ > 0.75
    assert_allclose(predicted.select(pl.col("^proba.*$")), model.predict_proba(table), atol=1e-5)
    assert predicted["reason_1"].str.starts_with("review").mean() > 0.8


def test_a_named_category_is_not_read_as_words(command_line):
    done = command_line("train t.csv --model auto -o m.bagwood --json --category review")
    assert json.loads(done.out)["columns"]["review"] == "category"


def test_a_plain_forest_names_auto_forest(command_line):
    said = command_line("train t.csv --trees 5 -o m.bagwood").err
    assert "'review' is free text, which only AutoForest reads (train --model auto)" in said


def test_phrases_are_not_quoted_in_notes_and_can_be_named_as_text(command_line, table):
    words = table["review"].str.split(" ")[3:]
    title, name = (words.list.slice(*x).list.join(" ") for x in ((0, 4), (4, 2)))
    title[0] = title[1].upper()
    pl.DataFrame({"title": title, "name": name, "y": range(297)}).write_csv("t.csv")
    said = command_line("train t.csv --trees 5 -o m.bagwood --use name").err
    assert "'title' is free text" in said
    done = command_line("train t.csv --model auto -o m.bagwood --json --set text_features=['name']")
    assert json.loads(done.out)["columns"] == {"name": "text"}
    said += command_line("train t.csv --model auto -o m.bagwood").err
    assert title[1] not in said


def test_compare_gives_the_text_to_auto_forest(command_line):
    done = command_line("compare t.csv --model auto --folds 2 --repeats 1 --json")
    tree, auto = json.loads(done.out)["results"]
    assert auto["mean"] > tree["mean"] + 0.15
    assert "go without 'review'" in done.err


def test_read_table_leaves_prose_as_it_is(table):
    read = bw.read_table("t.csv")
    assert (read["ref"].dtype, read["review"].dtype) == (pl.Categorical, pl.String)
    assert read["review"].equals(table["review"])
    assert bw.read_table("t.csv", category="review")["review"].dtype == pl.Categorical
