"""What the report concludes, on tables where the truth is known."""

import re

import numpy as np
import pandas as pd
import pytest
from report_page import Page
from scipy.special import expit
from sklearn.metrics import average_precision_score, precision_score, roc_auc_score

import bagwood
from bagwood.report import verdicts
from bagwood.report.decisions import Decisions
from bagwood.report.reliability import CalibrationCheck
from bagwood.report.trials import advise


def rare_events(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["risk", "a", "b", "c"])
    return X, pd.Series(rng.random(rows) < expit(1.3 * X.risk - 4), name="fraud").astype(int)


def on_new_rows(model, rows=20_000):
    return bagwood.evaluate(model.fit(*rare_events(4000)), *rare_events(rows, 1))._found


def test_the_page_of_a_rare_event(tmp_path):
    X, y = rare_events(4000)
    model = bagwood.RandomForestClassifier(25, random_state=0).fit(X, y)
    model.threshold_ = 0.15
    bagwood.assess(model, X, y).save_report(tmp_path / "r.html")
    text = " ".join(Page(tmp_path / "r.html").text.split())
    assert "beats a blind guess" in text and "Only risk clearly matters" in text
    assert text.count("The probability of “fraud = 1”") == 1
    assert "0.15 (in use)" in text and "Do not take them at face value" in text
    assert re.search(r"Would larger leaves help\? ?min_samples_leaf=\d+Yes", text)
    flagged = bagwood.OutOfBag(model, X, y).prediction[:, 1] >= 0.15
    assert f"1 {sum(~flagged & y)} {sum(flagged & y)}" in text
    assert not re.search(r"--|\bline \d", text)


def test_no_change_is_advised_for_rare_noise_or_beside_a_leak():
    X, y = rare_events(600)
    model = bagwood.RandomForestClassifier(20, n_jobs=1, random_state=0)
    noise, leaky = X.drop(columns="risk"), X.assign(refund=y)
    advice = advise(bagwood.assess(model.fit(noise, y), noise, y)._found)
    assert advice.is_crossed and len(advice.trials) == 3 and advice.best is None
    assert advise(bagwood.assess(model.fit(leaky, y), leaky, y)._found) is None


def test_probabilities_hold_only_where_they_do():
    def verdict(**settings):
        model = bagwood.RandomForestClassifier(20, random_state=0, **settings)
        found = on_new_rows(model)
        check = CalibrationCheck.of(found.headline.held_out)
        return check.verdict, verdicts.is_green(found, check)

    assert verdict()[0] == "off"
    assert verdict(min_samples_leaf=30, class_weight="balanced") == ("high", False)
    held_out = on_new_rows(bagwood.DecisionTreeClassifier(max_depth=1), 60_000).headline.held_out
    true_chance = expit(1.3 * held_out.data.X["risk"].to_numpy() - 4)
    held_out.scores[:] = np.column_stack([1 - true_chance, true_chance])
    assert CalibrationCheck.of(held_out).verdict == "hold"


def test_the_table_of_thresholds_agrees_with_scikit_learn():
    model = bagwood.RandomForestClassifier(20, min_samples_leaf=5, random_state=0)
    held_out = on_new_rows(model, 3000).headline.held_out
    ranking, truth, chances = Decisions.of(held_out), held_out.truth, held_out.scores[:, 1]
    assert ranking.auc == pytest.approx(roc_auc_score(truth, chances))
    assert ranking.average_precision == pytest.approx(average_precision_score(truth, chances))
    first = ranking.thresholds()[0]
    assert first.threshold == 0.02
    assert first.precision == pytest.approx(precision_score(truth, chances >= 0.02))


def test_one_lucky_event_does_not_beat_a_guess():
    X, y = rare_events(1000)
    model = bagwood.RandomForestClassifier(20, min_samples_leaf=20, random_state=0).fit(X, y)
    found = bagwood.evaluate(model, X[:200], (X.risk[:200] == X.risk[:200].max()) * 1)._found
    assert found.score > 0.9 and not verdicts.beats_guess(found.headline.held_out)
