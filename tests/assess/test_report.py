"""What the report concludes, on tables where the truth is known."""

import re

import numpy as np
import pandas as pd
import pytest
from report_page import Page
from scipy.special import expit
from sklearn.metrics import (
    average_precision_score,
    mean_poisson_deviance,
    precision_score,
    roc_auc_score,
)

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


def test_the_page_of_a_rare_event(tmp_path, no_charts):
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
    assert advice.is_repeated and len(advice.trials) == 3 and advice.best is None
    assert advise(bagwood.assess(model.fit(leaky, y), leaky, y)._found) is None


def test_a_change_that_only_reaches_a_blind_guess_is_not_advised():
    X, y = rare_events(300)[0], np.random.default_rng(1).normal(size=300)
    model = bagwood.RandomForestRegressor(20, n_jobs=1, random_state=0).fit(X, y)
    advice = advise(bagwood.assess(model, X, y)._found)
    assert advice.trials["auto"].gain.is_clear and advice.best is None


@pytest.mark.parametrize(("slope", "verdict"), [(1, "helps"), (0.6, "unclear")])
def test_a_change_must_help_in_both_of_the_last_two_periods(slope, verdict):
    X = rare_events(500)[0]
    y = X.sum(axis=1) * np.where(X.index.isin(range(320, 400)), slope, 1)
    model = bagwood.RandomForestRegressor(20, n_jobs=1, random_state=0).fit(X, y)
    advice = advise(bagwood.assess(model, X.assign(day=X.index), y, time="day")._found)
    assert (advice.fitted_rows, advice.tested_rows) == (400, 100)
    assert advice.trials["auto"].verdict == verdict


@pytest.mark.parametrize("last", [0, 1])
def test_events_on_the_last_days_sway_all_later_rows(last):
    X, y = rare_events(2000)
    X["day"], y[1997:] = pd.date_range("2020", periods=2000), last
    model = bagwood.RandomForestClassifier(20, n_jobs=1, random_state=0).fit(X, y)
    later = model.predict_proba(X.assign(day=pd.Timestamp("2030")))[:, 1].mean()
    found = bagwood.assess(model, X, y)
    assert (later > 2 * y.mean()) == ("With a later 'day'" in " ".join(found.warnings)) == last
    if last:  # which is no leak, and so no reason to withhold advice
        assert "auto" in advise(found._found).trials


def test_a_threshold_is_costed_on_the_rows_that_chose_it():
    X, y = rare_events(2000)
    X["day"], y[1597:1600] = range(2000), 1  # which sway only the model of the earlier rows
    model = bagwood.RandomForestClassifier(20, n_jobs=1, random_state=0).fit(X, y)
    found = bagwood.assess(model, X, y, time="day")._found
    cost, outcome = list(Decisions.of(found.headline.held_out).by_cost(found))[-2]
    chances = bagwood.OutOfBag(model, X, y).prediction[:, 1]
    assert outcome.flagged == pytest.approx((chances >= found.best_threshold(cost)).mean())


def test_claims_are_judged_by_their_deviance(tmp_path, no_charts):
    def claims(rows, seed):
        X, rng = rare_events(rows, seed)[0], np.random.default_rng(seed)
        counts = rng.poisson(np.exp(0.5 * X.risk - 2))
        return X, pd.Series(counts * rng.lognormal(5, 1.5, rows), name="cost")

    model = bagwood.AutoForestRegressor(loss="tweedie", n_jobs=1, random_state=0)
    X, y = claims(3000, 9)
    found = bagwood.evaluate(model.fit(*claims(4000, 0)), X, y)
    predicted = model.predict(X)
    deviance = mean_poisson_deviance(y, predicted)
    assert found.scores["neg_mean_poisson_deviance"] == pytest.approx(-deviance)
    assert not verdicts.Gain.over_guess(found._found.headline.held_out).is_clear  # by R²
    found.save_report(tmp_path / "r.html")
    text = " ".join(Page(tmp_path / "r.html").text.split())
    highest = y[predicted >= np.quantile(predicted, 0.8, method="inverted_cdf")].mean()
    assert "beats a blind guess" in text and f"ranks highest averages {highest:.3g}," in text
    for odd in (-y[:50], 0 * y[:50]):  # which have no deviance
        assert "neg_mean_poisson_deviance" not in bagwood.evaluate(model, X[:50], odd).scores
    with pytest.raises(ValueError, match="metric cannot be 'neg_mean_gamma_deviance' here"):
        bagwood.evaluate(model, X, y, metric="neg_mean_gamma_deviance")


def test_auto_forest_finds_its_columns_in_a_small_table():
    X = rare_events(200)[0]
    y = 0.6 * X.risk + 0.6 * X.a + np.random.default_rng(1).normal(size=200)
    model = bagwood.AutoForestRegressor(n_jobs=1, random_state=0).fit(X, y)
    assert set(verdicts.clear_columns(bagwood.assess(model, X, y)._found)) == {"risk", "a"}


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
