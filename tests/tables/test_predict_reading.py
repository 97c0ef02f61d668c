"""`predict` reads a new file by what the model remembers of its training file."""

import errno
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bagwood
from bagwood.cli import main
from bagwood.estimators.base import annotate, fitted_of


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command, text, *flags, status=0, encoding="utf-8"):
        Path("t.csv").write_text(text, encoding)
        train = ["t.csv", "-o", "m.bagwood", "--trees", "20", "--set", "max_features=None"]
        with pytest.raises(SystemExit) as exit:
            main([command, *(train if command == "train" else ["m.bagwood", "t.csv"]), *flags])
        out, err = capsys.readouterr()
        assert exit.value.code == status, err
        return err if status else out.split()[1:]

    return run


def table(low, high):
    return "x,y\n" + "".join(f"{a},low\n{b},high\n" for a, b in zip(low, high, strict=True)) * 9


def test_units_must_be_those_of_training(run):
    run("train", table(["1 kg", "2 kg"], ["8 kg", "9 kg"]))
    assert run("predict", "X\n3 KG\n7\n") == ["low", "high"]
    assert "'900 g' is not a number in 'kg'" in run("predict", "x\n900 g\n", status=2)


def test_times_may_be_spelt_another_way(run):
    run("train", table(["08:00", "09:30"], ["15:00", "18:00"]))
    assert run("predict", "x\n4:10 pm\n7:00:05 am\n") == ["high", "low"]


def test_only_the_quoted_na_is_the_category(run):
    run("train", table(['"NA"', '"AF"'], ['"EU"', "NA"]))
    found = run("predict", 'x,n\n"NA",1\nNA,2\n', "--keep", "x")
    assert found == ["NA,low", "NA,high"]


def test_the_encoding_of_training_is_tried_first(run):
    run("train", table(["Łódź"], ["Żory"]), "--encoding", "cp1250", encoding="cp1250")
    assert run("predict", "x\nŻory\nŁódź\n", encoding="cp1250") == ["high", "low"]


def test_a_libsvm_file_may_lack_an_index(run):
    run("train", "1 1:5 2:1.5\n0 1:5\n" * 9)
    assert run("predict", "0 1:5\n0 1:4 9:1.5\n") == ["0", "0"]


def as_saved_by_the_first_release():
    model = bagwood.load("m.bagwood")
    reading = fitted_of(model).notes["reading"]
    keys = "file_columns header separator decimal day_first date_format missing match_case"
    annotate(model, reading={key: reading[key] for key in keys.split()})
    model.save("m.bagwood")


def test_a_model_of_the_first_release_matches_missing_values_by_spelling(run):
    run("train", table([1, 2], [9, -200]), "--missing", "-200")
    assert run("predict", "x\n-200\n-200.0\n") == ["high", "high"]
    as_saved_by_the_first_release()
    assert run("predict", "x\n-200\n-200.0\n") == ["high", "low"]


def test_a_model_of_the_first_release_takes_a_title_for_a_row(run):
    run("train", "k,x,y\n" + "a,1,low\nb,9,high\n" * 9)
    text = "k,x,y\n" + "a,1,\nb,9,\n" * 3 + "The south site,,\na,1,\n"
    assert len(run("predict", text)) == 7
    as_saved_by_the_first_release()
    assert len(run("predict", text)) == 8


def test_a_blank_name_stays_as_the_model_knows_it(run):
    rows = "1,Tea,,low\n2,,Milk,high\n" * 9
    run("train", "x,drink,,y\n" + rows)
    assert run("predict", "x,drink,,y\n,Tea,Milk,\n" + rows)[:2] == ["low", "high"]


def test_messages_name_flags_and_leave_the_users_text_alone(run):
    said = run("train", "header_row --x,y\n01/02/2024,p\n03/04/2024,q\n", status=2)
    assert "column 'header_row --x'" in said
    assert "Give --day-first or --month-first." in said


@pytest.mark.parametrize("error", [MemoryError(), OSError(errno.ENOMEM, "Cannot allocate memory")])
def test_too_little_memory_gives_one_message(run, monkeypatch, error):
    monkeypatch.setattr("bagwood.tables.dataset.read_all", Mock(side_effect=error))
    assert run("train", table([1], [9]), status=1).startswith("Error: there is not enough memory")


def births(style):
    days = pd.date_range("1950-01-15", "1993-12-31", freq="200D")
    return "x,y\n" + "".join(f"{x:{style}},{'old' if x.year < 1970 else 'young'}\n" for x in days)


def test_training_settles_the_century(run):
    run("train", births("%m/%d/%y"), "--century-start", "1940")
    assert run("predict", "x\n6/25/41\n6/25/39\n") == ["old", "young"]
    run("train", births("%F"))
    assert run("predict", "x\n6/25/58\n6/25/03\n") == ["old", "young"]
    assert "--century-start" in run("predict", "x\n6/25/22\n", status=2)


def test_a_released_model_keeps_its_century_and_takes_utc(run):
    run("train", births("%F"), "--set", "date_features=calendar")
    model = bagwood.load("m.bagwood")
    reading = dict(fitted_of(model).notes["reading"])
    del reading["century_start"], reading["drop_zones"]
    annotate(model, reading=reading)
    model.save("m.bagwood")
    found = run("predict", "x\n6/25/69\n6/25/72\n1958-06-25T10:00+02:00\n")
    assert found == ["young", "young", "old"]


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kolkata", "Asia/Tokyo", "UTC"])
def test_zones_reach_the_model(run, zone):
    times = pd.Series(pd.date_range("2024-01-01", periods=600, freq="13h", tz=zone), name="x")
    X, y = times.to_frame(), np.where(times.dt.hour.between(9, 16), "open", "shut")
    model = bagwood.RandomForestClassifier(10, date_features="calendar", max_features=None)
    model.fit(X, y).save("m.bagwood")
    assert run("predict", X.assign(n=1).to_csv(index=False)) == list(y)
    X.to_parquet("t.parquet")
    assert bagwood.read_table("t.parquet")["x"].dtype == pl.Datetime("us", zone)
    for options in ({}, {"date_format": "%F %T%:z"}):
        found = bagwood.read_table("t.csv", **options)["x"]
        assert found.to_list() == times.to_list()
        assert found.dt.hour().to_list() == times.dt.hour.to_list()
    flags = "--set", "date_features=calendar", "--report", "r.html"
    run("train", X.assign(y=y).to_csv(index=False), *flags)
    assert list(bagwood.load("m.bagwood").predict(X)) == list(y)
