"""The commands, from their arguments to their output, checked against the library."""

import io
import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from report_page import Page

import bagwood
from bagwood.tables.formats import delimited

_random = np.random.default_rng(0)
N = 200
SIZE, COLOUR = _random.uniform(0, 10, N).round(2), _random.choice(["red", "green", "007"], N)
TABLE = pl.DataFrame(
    {
        "id": [f"{n:04}" for n in range(N)],
        "size": SIZE,
        "colour": COLOUR,
        "day": np.datetime64("2024-01-01") + _random.integers(0, 300, N),
        "price": (3 * SIZE + 5 * (COLOUR == "red") + _random.normal(size=N)).round(2),
        "ripe": np.where(SIZE + 3 * (COLOUR == "red") + _random.normal(size=N) > 6, "yes", "no"),
    }
)
X = TABLE.select("size", "colour", "day")
TRAIN = "train fruit.csv -o m.bagwood --drop price --trees 30"
TRAIN_PRICE = "train fruit.csv -o m.bagwood --target price --drop ripe --trees 30"


@pytest.fixture
def run(command_line):
    TABLE.write_csv("fruit.csv")
    return command_line


def table(result):
    return pl.read_csv(result.out.encode())


def test_train_says_what_it_understood_and_fits_the_librarys_model(run):
    result = run(TRAIN + " --json")
    facts = json.loads(result.out)
    model = bagwood.RandomForestClassifier(30, oob_score=True, random_state=0).fit(X, TABLE["ripe"])
    assert facts["oob_score"] == pytest.approx(model.oob_score_)
    assert (facts["task"], facts["target"], facts["rows"]) == ("classification", "ripe", N)
    assert facts["columns"] == {"size": "number", "colour": "category", "day": "date"}
    assert facts["baseline_score"] == TABLE["ripe"].value_counts()["count"].max() / N
    assert facts["importance"][0]["name"] == "size"
    assert "last column, 'ripe'" in result.err
    assert "'id', which looks like an identifier" in result.err

    predicted = table(run("predict m.bagwood fruit.csv --probabilities"))
    assert predicted.columns == ["prediction", "probability_no", "probability_yes"]
    assert predicted["prediction"].to_list() == model.predict(X).tolist()
    np.testing.assert_array_equal(predicted.drop("prediction"), model.predict_proba(X))

    inspected = json.loads(run("inspect m.bagwood --json").out)
    assert inspected.pop("bytes") == Path("m.bagwood").stat().st_size
    assert inspected | {"seconds": facts["seconds"]} == facts
    assert f"{facts['oob_score']:.3f}" in run("inspect m.bagwood").out


@pytest.mark.parametrize("command", [TRAIN, TRAIN_PRICE])
@pytest.mark.parametrize("model", ["random-forest", "extra-trees", "bagging", "adaboost"])
def test_every_model_is_judged_and_reported(run, command, model):
    facts = json.loads(run(f"{command} --model {model} --json --report r.html").out)
    score = facts["cv_score" if model == "adaboost" else "oob_score"]
    assert 0.75 < score < 1
    page = Page("r.html")
    assert (f"{score:.1%}" if command == TRAIN else f"{score:.3f}") in page.text
    assert "beats a blind guess" in page.text
    assert page.addresses
    assert all(address.startswith("data:") for address in page.addresses)


def test_the_report_names_a_mislabelled_row_and_admits_a_useless_model(run, no_charts):
    labels = ["yes" if size > 5 else "no" for size in SIZE]
    wrong = int(SIZE.argsort()[-20])
    labels[wrong] = "no"
    TABLE.with_columns(ripe=pl.Series(labels)).write_csv("fruit.csv")
    run(TRAIN + " --report r.html")
    suspects = Page("r.html").text.split("How sure")[-1]
    assert suspects.strip().startswith(f"line {wrong + 2}no")
    TABLE.with_columns(pl.col("ripe").shuffle(0)).write_csv("fruit.csv")
    run(TRAIN + " --report r.html")
    assert "not clearly better" in Page("r.html").text


def test_parameters_reach_the_estimator(run):
    run(TRAIN + " --set max_depth=2 --set class_weight=balanced --seed 7")
    model = bagwood.load("m.bagwood")
    assert (model.max_depth, model.class_weight, model.random_state) == (2, "balanced", 7)
    run(TRAIN + " --model bagging --set estimator__max_depth=1")
    assert {tree.get_depth() for tree in bagwood.load("m.bagwood").estimators_} == {1}
    assert json.loads(run(TRAIN + " --set bootstrap=false --json").out)["cv_score"] > 0.75
    facts = json.loads(run(TRAIN + " --trees auto --tune --json").out)
    model = bagwood.load("m.bagwood")
    assert facts["n_estimators"] == model.n_estimators_
    assert facts["tuned"]["min_samples_leaf"] == model.min_samples_leaf_


def test_intervals_and_sets(run):
    run(TRAIN_PRICE)
    bounds = table(run("predict m.bagwood fruit.csv --interval 0.8")).select("lower", "upper")
    np.testing.assert_array_equal(bounds, bagwood.load("m.bagwood").predict_interval(X, 0.8))
    run(TRAIN)
    sets = table(run("predict m.bagwood fruit.csv --interval 0.99"))["prediction_set"]
    expected = bagwood.load("m.bagwood").predict_set(X, 0.99)
    assert [["no" in cell, "yes" in cell] for cell in sets] == expected.tolist()


def test_predict_reads_variants_in_batches_by_the_models_schema(run, monkeypatch):
    run(TRAIN_PRICE)
    clean = run("predict m.bagwood fruit.csv").out
    monkeypatch.setattr(delimited, "BLOCK", 500)
    other = X.select("day", pl.col("colour").str.to_uppercase(), "size", more=1).rename(str.title)
    text = other.write_csv(separator=";", decimal_comma=True, date_format="%d.%m.%Y")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(f"Fruit\n{text}".encode())))
    assert run("predict m.bagwood -").out == clean
    X.write_parquet("x.parquet")
    X.write_excel("x.xlsx")
    assert run("predict m.bagwood x.parquet").out == run("predict m.bagwood x.xlsx").out == clean
    # Alone in a file, the colour 007 looks like a number.
    row = COLOUR.tolist().index("007")
    X[row].write_csv("one.csv")
    assert run("predict m.bagwood one.csv").out.split()[1] == clean.split()[row + 1]


def test_predict_tells_of_new_categories_and_empty_columns(run):
    run(TRAIN)
    Path("new.csv").write_text("size,colour,day\n1,blue,\n2,red,\n3,blue,\n")
    result = run("predict m.bagwood new.csv")
    assert table(result).height == 3
    assert "'colour' has 2 rows with a category that the model has not seen" in result.err
    assert "No row has a value in 'day'" in result.err


def test_predict_remembers_how_the_training_file_was_written(run):
    style = {"date_format": "%m/%d/%Y", "include_header": False}
    TABLE.drop("id", "ripe").write_csv("bare.csv", **style)
    run("train bare.csv -o m.bagwood --trees 9")
    clean = run("predict m.bagwood bare.csv").out.split()
    row = next(n for n, day in enumerate(X["day"]) if day.month + 4 < day.day <= 12)
    X[row].write_csv("one.csv", **style)
    assert run("predict m.bagwood one.csv").out.split() == ["prediction", clean[row + 1]]


def test_models_fitted_in_python(run):
    codes = X.with_columns(grade=pl.Series(np.arange(N) % 3), fresh=pl.Series(SIZE > 4))
    model = bagwood.RandomForestRegressor(5, categorical_features=["colour", "grade"])
    model.fit(codes, TABLE["price"]).save("m.bagwood")
    codes.write_csv("x.csv")
    predicted = table(run("predict m.bagwood x.csv"))["prediction"]
    np.testing.assert_array_equal(predicted, model.predict(codes))
    assert "grade" in run("inspect m.bagwood").out

    numbers = TABLE.select("size", "price")
    model = bagwood.BaggingClassifier().fit(numbers.to_numpy(), SIZE > 5)
    model.save("m.bagwood")
    numbers.write_csv("x.csv")
    predicted = table(run("predict m.bagwood x.csv"))["prediction"]
    np.testing.assert_array_equal(predicted, model.predict(numbers.to_numpy()))


def test_output_formats_agree(run):
    run(TRAIN)
    for name in ("out.csv", "out.parquet", "out.xlsx"):
        run(f"predict m.bagwood fruit.csv --keep id --probabilities -o {name}")
    expected = pl.read_parquet("out.parquet")
    assert expected["id"].equals(TABLE["id"])
    assert_frame_equal(pl.read_csv("out.csv", schema_overrides={"id": pl.String}), expected)
    assert_frame_equal(pl.read_excel("out.xlsx"), expected)


def test_users_text_stays_text(run):
    name, labels = "<script>[bold]x\x1b[2J", {"yes": "=1+1", "no": "[/b]<img src=x>$"}
    TABLE.rename({"size": name}).with_columns(pl.col("ripe").replace(labels)).write_csv("fruit.csv")
    out = run(TRAIN + " --report r.html").out
    assert "<script>[bold]x\\x1b[2J" in out
    assert "\x1b" not in out
    page = Page("r.html")
    assert "script" not in page.tags
    assert "x" not in page.addresses
    assert all(text in page.text for text in (name, *labels.values()))
    assert set(table(run("predict m.bagwood fruit.csv"))["prediction"]) == {"'=1+1", labels["no"]}
    run("predict m.bagwood fruit.csv -o out.xlsx")
    cells = {(c.value, c.data_type) for c in openpyxl.load_workbook("out.xlsx").active["A"][1:]}
    assert cells == {(label, "s") for label in labels.values()}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train absent.csv -o n.bagwood", "no file absent.csv"),
        ("train fruit.csv -o fruit.csv", "overwrite an input"),
        ("train fruit.csv -o late.csv", "not for a table"),
        ("train fruit.csv -o nowhere/n.bagwood", "no folder nowhere"),
        (TRAIN + " --target prize", "Did you mean 'price'"),
        (TRAIN + " --task regression", "line 2, column 'ripe'"),
        (TRAIN + " --set max_dept=3", "Did you mean 'max_depth'"),
        (TRAIN + " --set max_depth=deep", "max_depth"),
        (TRAIN + " --model bagging --set estimator=None", "estimator__max_depth"),
        (TRAIN + " --sheet Data", "--sheet does not apply"),
        (TRAIN + " --trees many", "--trees takes"),
        (TRAIN + " --model adaboost --tune", "--tune works with"),
        ("predict m.bagwood fruit.csv -o ./fruit.csv", "overwrite an input"),
        ("predict m.bagwood fruit.csv -o out.json", "must end in"),
        ("predict m.bagwood fruit.csv --interval 90", "between 0 and 1"),
        ("predict m.bagwood renamed.csv", "lacks 'colour', which the model needs. Did you mean"),
        ("predict m.bagwood late.csv -o renamed.csv --force", "line 202, column 'size': 'big'"),
        ("predict fruit.csv m.bagwood", "fruit.csv"),
        ("inspect absent.bagwood", "absent.bagwood"),
        ("train fruit.csv -o m.bagwood --model auto --trees 5", "chooses its own"),
        ("compare --target ripe", "need a FILE"),
        ("compare fruit.csv --folds 500", "Too few rows"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_file(run, monkeypatch, words, message):
    run(TRAIN)
    monkeypatch.setattr(delimited, "BLOCK", 500)
    X.rename({"colour": "color"}).write_csv("renamed.csv")
    Path("late.csv").write_text(X.write_csv() + "big,red,2024-01-01\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(words, status=2)
    assert message in result.err.split("Error: ")[1]
    assert not result.out
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_compare_a_file(run):
    command = "compare fruit.csv --drop price --folds 3 --repeats 1"
    facts = json.loads(run(command + " --json --report r.html").out)
    expected = bagwood.compare(X, TABLE["ripe"], cv=3)
    *results, auto = facts["results"]
    assert (facts["metric"], auto["model"], auto["n_estimators"]) == ("accuracy", "auto", "auto")
    assert [(r["model"], r["n_estimators"], r["mean"], r["std"]) for r in results] == [
        (r.name, r.n_estimators, r.mean, r.std) for r in expected
    ]
    assert f"{max(expected.best.mean, auto['mean']):.1%}" in Page("r.html").text
    out = run(command + " --model adaboost").out
    assert f"{expected.results[-1].mean:.3f} ± " in out
    assert "bagging" not in out


@pytest.mark.parametrize("target", ["ripe", "price"])
def test_auto_is_scored_out_of_bag_and_gives_intervals_and_reasons(run, target):
    command = f"train fruit.csv --target {target} --model auto -o m.bagwood --json --report r.html"
    facts, model = json.loads(run(command).out), bagwood.load("m.bagwood")
    assert facts["model"].startswith("AutoForest") and facts["importance"]
    assert (facts["oob_score"], facts["cv_score"]) == (model.oob_score_, None)
    run("predict m.bagwood fruit.csv --interval 0.9 --explain 1 -o out.parquet")
    found = pl.read_parquet("out.parquet")
    assert found["prediction"].to_list() == model.predict(TABLE).tolist()
    assert {"reason_1", "upper" if target == "price" else "prediction_set"} <= set(found.columns)


def test_the_built_in_example_meets_the_published_figures(run):
    results = json.loads(run("compare --json --model bagging --model random-forest").out)["results"]
    means = {(result["model"], result["n_estimators"]): result["mean"] for result in results}
    assert means["bagging", 10] == pytest.approx(0.859, abs=0.012)
    assert means["random-forest", 100] == pytest.approx(0.891, abs=0.012)


def test_help_loads_no_heavy_library():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bagwood", "train", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "--target" in result.stdout
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "sklearn", "polars", "matplotlib"}


def test_predict_loads_no_library_that_it_does_not_need(run):
    run(TRAIN_PRICE)
    words = ["-m", "bagwood", "predict", "m.bagwood", "fruit.csv", "--interval", "0.9"]
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *words], capture_output=True, text=True, check=True
    )
    assert result.stdout.count("\n") == N + 1
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "polars" in loaded
    slow = "sklearn scipy.sparse scipy.special joblib rich narwhals pandas pyarrow xlsxwriter"
    by_typer = {"rich"} if version("typer").startswith("0.16.") else set()  # later ones are lazy
    assert not loaded & set(slow.split()) - by_typer


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_an_output_that_runs_out_of_room_is_named_and_the_old_one_is_kept(run, name):
    resource = pytest.importorskip("resource")
    run(TRAIN_PRICE)
    output, words = Path(name), f"predict m.bagwood fruit.csv -o {name}"
    output.touch(0o600)
    run(words)
    assert output.stat().st_mode & 0o777 == 0o600
    whole, limits = output.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (100, len(whole) - 100):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            said = run(words, status=2).err.splitlines()[-1]
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert said.startswith(f"Error: {name}") and "File too large" in said
        assert output.read_bytes() == whole
        assert not list(Path().glob(".*"))


def test_ctrl_c_ends_a_command_quietly_and_leaves_no_file(tmp_path):
    TABLE.write_csv(tmp_path / "fruit.csv")
    # Windows cannot send Ctrl-C to one process, so the child raises it when a file appears.
    script = (
        "import os, signal, threading; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "def interrupt():\n"
        "    while not os.path.exists('stop'): threading.Event().wait(0.05)\n"
        "    signal.raise_signal(signal.SIGINT)\n"
        "threading.Thread(target=interrupt, daemon=True).start()\n"
        "from bagwood.cli import main; main()"
    )
    words = ["train", tmp_path / "fruit.csv", "-o", tmp_path / "m.bagwood", "--trees", "1000000"]
    command = [sys.executable, "-c", script, *words]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=tmp_path) as child:
        next(line for line in child.stderr if "identifier" in line)  # the table has been read
        (tmp_path / "stop").touch()
        assert "Traceback" not in child.stderr.read()
    assert child.returncode == 130
    assert {path.name for path in tmp_path.iterdir()} == {"fruit.csv", "stop"}


def test_parquet_columns_that_have_no_plain_text_are_named(run):
    run(TRAIN)
    waits = pl.duration(seconds=pl.int_range(N))
    TABLE.write_parquet("a.parquet")
    TABLE.with_columns(id=waits, price=waits).write_parquet("b.parquet")
    TABLE.with_columns(colour=pl.concat_list("colour")).write_parquet("c.parquet")
    for words, message in {
        "train b.parquet -o n.bagwood --target price": "'price' holds dates or times",
        "train a.parquet c.parquet -o n.bagwood": "differ in the type of a column",
        "predict m.bagwood c.parquet": "'colour' holds List",
    }.items():
        assert message in run(words, status=2).err
    assert "'id', which looks like an identifier" in run("train b.parquet -o n.bagwood").err


def test_swapped_arguments_are_put_in_order(run):
    run(TRAIN)
    assert "predict m.bagwood fruit.csv" in run("predict fruit.csv m.bagwood", status=2).err


def test_inspect_describes_an_imputer(command_line):
    table = pl.DataFrame({"size": [1.0, None, 3, 4] * 10, "town": ["a", "b", None, "b"] * 10})
    imputer = bagwood.ForestImputer(7, random_state=0).fit(table)
    imputer.save("m.bagwood")
    facts = json.loads(command_line("inspect m.bagwood --json").out)
    assert facts["columns"] == {"size": "number", "town": "category"}
    assert list(facts["oob_error"].values()) == imputer.oob_error_.tolist()
    assert facts["parameters"] == {"n_estimators": 7, "random_state": 0}
    assert f"{imputer.oob_error_[0]:.3f}  size" in command_line("inspect m.bagwood").out
