"""`--model causal`, and `assess` of a causal forest."""

import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from report_page import Page
from support import run_python

import bagwood

TRAIN = "train data.csv --model causal --treatment offer --trees 40 -o m.bagwood"
COLUMNS = ["age", "<b>plan", "noise"]


def study(n=1200, effect=lambda x: 2.0 * (x["<b>plan"] == "<i>plus"), chance=lambda x: 0.5):
    rng = np.random.default_rng(0)
    plan = rng.choice(["basic", "<i>plus"], n)
    x = pd.DataFrame({"age": rng.integers(20, 80, n), "<b>plan": plan, "noise": rng.random(n)})
    x = x.round(3)
    treated = rng.random(n) < chance(x)
    spend = (x.age / 20 + treated * effect(x) + rng.normal(size=n)).round(3)
    frame = x.assign(offer=np.where(treated, "yes", "no"), spend=spend)
    frame.to_csv("data.csv", index=False)
    return frame


def train(command_line, more=""):
    return json.loads(command_line(f"{TRAIN} --json --report r.html {more}").out)


def test_the_report_finds_the_subgroup_that_responds(command_line):
    frame = study()
    facts = train(command_line)
    assert facts["labels"] == {"target": "spend", "treatment": "offer"}
    average = facts["average_effect"]
    assert average["lower"] < 2 * (frame["<b>plan"] == "<i>plus").mean() < average["upper"]
    [by] = facts["differences"]
    effects = {x["label"]: x["estimate"] for x in by["segments"]}
    assert effects == pytest.approx({"basic": 0, "<i>plus": 2}, abs=0.25)
    assert list(facts["top_rows"]) == ["raises"]
    assert facts["top_rows"]["raises"][1]["estimate"] == pytest.approx(2, abs=0.4)
    page = Page("r.html")
    assert f"raises spend by {average['estimate']:.2f}" in page.text
    assert "<b>plan is <i>plus" in page.text and "This assumes" in page.text
    shown = command_line("inspect m.bagwood").out
    assert f"raises spend by {average['estimate']:.2f}" in shown and "This assumes" in shown

    X, y = frame[COLUMNS], frame.spend
    model = bagwood.CausalForest(40, random_state=0).fit(X, y, frame.offer)
    found = bagwood.assess(model, X, y)
    assert found.average_effect.estimate == pytest.approx(average["estimate"])
    assert found.to_frame()["estimate"][1:].to_list() == pytest.approx(list(effects.values()))
    assert "&lt;i&gt;plus" in found._repr_html_()
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)
    found.save_report("p.html")
    assert "<b>plan is <i>plus" in Page("p.html").text
    for wrong, cause in [({"time": "age"}, "no time"), ({"groups": "age"}, "Pass them to fit")]:
        with pytest.raises(ValueError, match=cause):
            bagwood.assess(model, X, y, **wrong)
    with pytest.raises(ValueError, match="new rows cannot score"):
        bagwood.evaluate(model, X, y)
    drawn = bagwood.plot.effects(model).lines[0]
    assert drawn.get_ydata()[-1] == pytest.approx(average["estimate"])


def test_the_other_value_as_the_treatment_reverses_the_ranking(command_line):
    study()
    facts = train(command_line, "--treated NO")
    assert facts["treatments"] == ["yes", "no"] and list(facts["top_rows"]) == ["lowers"]
    assert facts["top_rows"]["lowers"][1]["estimate"] == pytest.approx(2, abs=0.4)
    assert "If you want to lower spend" in Page("r.html").text


@pytest.mark.parametrize(("effect", "words"), [(0, "no clear effect"), (-1, "lowers spend by")])
def test_a_constant_effect_names_nobody(command_line, effect, words):
    study(effect=lambda x: effect)
    facts = train(command_line)
    assert (facts["differs"], facts["differences"], facts["top_rows"]) == (False, [], {})
    assert words in Page("r.html").text
    assert "could have been chance" in command_line("predict m.bagwood data.csv").err


def test_poor_overlap_gives_an_average_only_for_the_rows_that_have_it(command_line):
    frame = study(effect=lambda x: 1, chance=lambda x: np.where(x.age < 40, 0, 0.5))
    done = command_line(f"{TRAIN} --json --report r.html")
    facts = json.loads(done.out)
    assert facts["average_effect"] is None and "among=" not in done.err
    assert facts["overlap_effect"]["estimate"] == pytest.approx(1, abs=0.2)
    shares = [x["share"] for x in facts["overlap_by"]["segments"]]
    assert facts["overlap_by"]["column"] == "age" and shares[0] < 0.1 and shares[-1] > 0.9
    assert "No average effect can be given for all" in Page("r.html").text
    rows = pd.read_csv(io.StringIO(command_line("predict m.bagwood data.csv --interval 0.9").out))
    assert rows.lower[frame.age < 30].isna().mean() > 0.9
    assert rows.lower[frame.age > 50].notna().all()

    study(chance=lambda x: x.age > 50)
    assert train(command_line)["overlap_effect"] is None
    assert "No effect can be estimated" in Page("r.html").text


@pytest.mark.parametrize("propensity", ["0.5", "chance"])
def test_groups_weights_a_propensity_and_two_outcomes_reach_the_fit(command_line, propensity):
    frame = study(600).assign(shop=np.arange(600) // 4, weight=np.arange(600) % 3, chance=0.5)
    frame["spend"] = np.where(frame.spend > 3, "yes", "no")
    frame.to_csv("data.csv", index=False)
    drop = "" if propensity == "chance" else "--drop chance"
    facts = train(command_line, f"--group shop --weight weight --propensity {propensity} {drop}")
    X, y, weights = frame[COLUMNS], frame.spend, frame.weight
    model = bagwood.load("m.bagwood")
    assert set(model.propensity_[weights > 0]) == {0.5}
    found = bagwood.assess(model, X, y, sample_weight=weights, groups=frame.shop)
    assert found.average_effect.std_error == facts["average_effect"]["std_error"]
    assert facts["average_effect"]["rows"] == 400
    assert "percentage points" in Page("r.html").text


def test_predict_needs_neither_the_treatment_nor_the_outcome(command_line):
    frame = study(300)
    command_line(TRAIN)
    frame[COLUMNS].to_csv("new.csv", index=False)
    written = command_line("predict m.bagwood new.csv --interval 0.8 --explain 1").out
    assert written == command_line("predict m.bagwood data.csv --interval 0.8 --explain 1").out
    rows, model = pd.read_csv(io.StringIO(written)), bagwood.load("m.bagwood")
    np.testing.assert_allclose(rows.prediction, model.predict(frame[COLUMNS]))
    ends = model.predict_interval(frame[COLUMNS], 0.8)
    np.testing.assert_allclose(rows[["lower", "upper"]], ends)
    assert rows.reason_1.str.contains("plan").mean() > 0.8
    assert "new rows cannot score" in command_line("evaluate m.bagwood data.csv", status=2).err
    paths = [str(Path(x).resolve()) for x in ("m.bagwood", "new.csv")]
    loaded = run_python(f"""
        import contextlib, sys, bagwood.cli
        with contextlib.suppress(SystemExit):
            bagwood.cli.main(["predict", *{paths}])
        print(*sys.modules)
    """)
    assert "prediction" in loaded and "sklearn" not in loaded.split()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--model causal", "needs --treatment"),
        ("--treatment offer", "It is for --model causal"),
        ("--model causal --treatment same", "takes two different values"),
        ("--model causal --treatment arm", "takes two different values"),
        ("--model causal --treatment offer --use copy", "also among the columns"),
        ("--model causal --treatment offer -t offer", "the same column"),
        ("--model causal --treatment offer --treated maybe", "not 'maybe'"),
        ("--model causal --treatment age --treated 30", "is an amount"),
        ("--model causal --treatment offer --drop copy --propensity 0.05", "does not fit"),
        ("--model causal --treatment offer --test other.csv", "new rows cannot score"),
        ("--model causal --treatment offer --metric r2", "does not go with"),
    ],
)
def test_what_cannot_be_done_is_refused(command_line, words, cause):
    frame = study(100)
    others = {"same": 1, "arm": np.resize(list("abc"), 100), "copy": 1 * (frame.offer == "no")}
    pd.DataFrame(others).join(frame).to_csv("data.csv", index=False)
    frame.to_csv("other.csv")
    assert cause in command_line(f"train data.csv -o m.bagwood {words}", status=2).err
    assert not Path("m.bagwood").exists()
