"""`--model survival`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from report_page import Page
from scipy import stats
from support import run_python

import bagwood

TRAIN = "train data.csv --model survival --event left --trees 30 -o m.bagwood"


@pytest.fixture
def customers(command_line):
    rng, n = np.random.default_rng(0), 300
    frame = pd.DataFrame(
        {"age": rng.integers(20, 80, n), "<b>plan": rng.choice(["a", "b", None], n)}
    )
    leaves, watched = rng.exponential(frame.age**2 / 8), rng.uniform(0, 900, n)
    frame = frame.assign(days=np.minimum(leaves, watched).round(), left=1 * (leaves < watched))
    frame.to_csv("data.csv", index=False)
    return frame


def test_train_scores_out_of_bag_and_groups_the_rows_by_risk(command_line, customers):
    customers.assign(age=100 - customers.age).to_csv("later.csv", index=False)
    done = command_line(f"{TRAIN} --test later.csv --report r.html --json")
    summary, model = json.loads(done.out), bagwood.load("m.bagwood")
    oob = bagwood.OutOfBag(model, customers, customers[["left", "days"]])
    assert summary["labels"] == {"target": "days", "event": "left"}
    assert summary["oob_score"] == pytest.approx(oob.score()) and summary["oob_score"] > 0.6
    assert summary["importance"][0]["name"] == "age"
    assert summary["test_score"] < 0.5 and "far below" in done.err
    top = customers[oob.prediction > np.quantile(oob.prediction, 0.75)]
    curve = stats.ecdf(stats.CensoredData.right_censored(top.days, top.left == 0)).sf
    median = curve.quantiles[curve.probabilities <= 0.5 + 1e-9][0]
    expected = {
        "name": "Highest",
        "rows": len(top),
        "events": top.left.sum(),
        "median_time": median,
    }
    assert summary["risk_groups"][-1] == expected
    text = Page("r.html").text
    assert f"{oob.score():.1%} of the time" in text and "<b>plan" in text
    assert f"{oob.score():.3f}" in command_line("inspect m.bagwood").out


def test_predict_gives_the_librarys_answers(command_line, customers):
    command_line(TRAIN)
    command_line("predict m.bagwood data.csv --at 365 --at 30.5 --explain 2 -o out.csv")
    out, model = pd.read_csv("out.csv"), bagwood.load("m.bagwood")
    np.testing.assert_allclose(out.prediction, model.predict(customers))
    chances = model.predict_survival_function(customers, times=[30.5, 365])
    np.testing.assert_allclose(out[["survival_30.5", "survival_365"]], chances)
    fallen = model.predict_survival_function(customers, True) <= 0.5 + 1e-12
    medians = np.where(fallen.any(1), model.unique_times_[fallen.argmax(1)], np.nan)
    np.testing.assert_array_equal(out.median_time, medians)
    effects = bagwood.shap_values(model, customers).values.sum(1)
    np.testing.assert_allclose(out.effect_1 + out.effect_2, effects, atol=1e-2)
    script = """
        import contextlib, sys, bagwood.cli
        with contextlib.suppress(SystemExit):
            bagwood.cli.main("predict m.bagwood data.csv -o quick.csv".split())
        print("sklearn" in sys.modules)
    """
    assert run_python(script) == "False\n" and Path("quick.csv").exists()


@pytest.mark.parametrize(
    "words", [("yes", "No"), ("TRUE", "FALSE"), ("Dead", "alive"), ("1.0", "0.0")]
)
def test_evaluate_reads_events_as_they_are_written(command_line, customers, words):
    y = customers[["left", "days"]]
    model = bagwood.RandomSurvivalForest(5).fit(customers.iloc[:, :2], y)
    model.save("m.bagwood")
    written = customers.assign(left=np.where(customers.left, *words))
    written.loc[0, "left"], written.loc[1, "days"] = None, None
    written.to_csv("new.csv", index=False)
    assert "--event" in command_line("evaluate m.bagwood new.csv -t days", status=2).err
    done = command_line("evaluate m.bagwood new.csv -t days --event left --json --report r.html")
    summary = json.loads(done.out)
    assert (summary["rows"], summary["unlabelled_rows"], summary["baseline_score"]) == (298, 2, 0.5)
    assert summary["score"] == pytest.approx(model.score(customers[2:], y[2:]))
    assert "dashed curves" in Page("r.html").text


def test_weights_and_groups_reach_the_fit(command_line, customers):
    frame = customers.assign(w=np.arange(300) % 3, home=np.arange(300) // 2)
    frame.to_csv("data.csv", index=False)
    summary = json.loads(command_line(f"{TRAIN} -t days --weight w --group home --json").out)
    model = bagwood.load("m.bagwood")
    oob = bagwood.OutOfBag(model, frame, frame[["left", "days"]], frame.w)
    assert summary["oob_score"] == pytest.approx(oob.score())
    assert {4, 5} & set(model.estimators_samples_[0]) in ({4, 5}, set())


@pytest.mark.parametrize(
    ("change", "command", "message"),
    [
        ({}, "train data.csv --model survival -o m.bagwood", "needs --event"),
        ({}, "train data.csv --event left -o m.bagwood", "--model survival"),
        ({}, f"{TRAIN} --time days", "as --target"),
        ({}, f"{TRAIN} --target left", "the same column"),
        ({}, f"{TRAIN} --category days", "is no feature"),
        ({}, f"{TRAIN} --use left", "is no feature"),
        ({"days": None}, TRAIN, "lacks a value in 'days'"),
        ({"left": 0}, TRAIN, "'left' marks no event"),
        ({"left": [1, 2] * 150}, TRAIN, "line 3"),
        ({"days": [5, -1] * 150}, TRAIN, "is not a time of 0 or more"),
        ({"days": 7, "left": 1}, TRAIN, "no score"),
    ],
)
def test_bad_input_is_named_and_saves_nothing(command_line, customers, change, command, message):
    customers.assign(**change).to_csv("data.csv", index=False)
    assert message in command_line(command, status=2).err
    assert not Path("m.bagwood").exists()


@pytest.mark.parametrize("blank", ["left", "days"])
def test_censored_rows_that_are_left_blank_are_not_dropped(command_line, customers, blank):
    command_line(TRAIN)
    customers.loc[customers.left == 0, blank] = None
    customers.to_csv("data.csv", index=False)
    for command in (TRAIN, "evaluate m.bagwood data.csv"):
        assert "no censored row" in command_line(command, status=2).err


def test_a_leak_gets_a_warning(command_line, customers):
    customers.assign(billed=customers.days * 2).to_csv("data.csv", index=False)
    assert "If 'billed' is not known" in command_line(f"{TRAIN} -t days --set max_features=3").err


@pytest.mark.parametrize("name", ["censored", "IsAlive", "no_event"])
@pytest.mark.parametrize("words", [(0, 1), ("no", "yes"), (False, True)])
def test_an_event_that_is_named_for_its_absence_is_refused(command_line, customers, name, words):
    command_line(TRAIN)
    other = customers.drop(columns="left").assign(**{name: np.where(customers.left, *words)})
    other.to_csv("data.csv", index=False)
    for command in (TRAIN.replace("left", name), f"evaluate m.bagwood data.csv --event {name}"):
        error = command_line(command, status=2).err
        assert repr(name) in error and "Reverse the column" in error


def test_words_such_as_dead_are_read_under_any_name(command_line, customers):
    expected = json.loads(command_line(f"{TRAIN} --json").out)["oob_score"]
    customers["alive"] = np.where(customers.pop("left"), "dead", "alive")
    customers.to_csv("data.csv", index=False)
    found = command_line(f"{TRAIN.replace('left', 'alive')} --json")
    assert json.loads(found.out)["oob_score"] == expected


@pytest.mark.parametrize(
    ("codes", "advice"),
    [([0, 1, 2], "Competing risks"), (["alive", "dead", "relapse"], "an event of any kind")],
)
def test_a_competing_event_is_not_to_be_censored(command_line, customers, codes, advice):
    customers.assign(left=codes * 100).to_csv("data.csv", index=False)
    error = command_line(TRAIN, status=2).err
    assert advice in error and "line 4" in error


def test_flags_of_other_models_are_refused(command_line, customers):
    command_line(TRAIN)
    assert "last time" in command_line("predict m.bagwood data.csv --at 1e9", status=2).err
    assert "not go" in command_line("predict m.bagwood data.csv --interval 0.9", status=2).err
    assert "same column" in command_line("evaluate m.bagwood data.csv -t left", status=2).err
    command_line("train data.csv --trees 30 -o plain.bagwood")
    assert "survival" in command_line("predict plain.bagwood data.csv --at 9", status=2).err
    assert "survival" in command_line("evaluate plain.bagwood data.csv --event left", status=2).err
