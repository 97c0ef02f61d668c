"""A copy never judges its twin, and rows that repeat by nature are not marked down."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import bagwood as bw

N = 400
ROWS = np.arange(N)
COPIES = {
    "twice": np.tile(ROWS, 2),
    "a third": np.r_[ROWS, ROWS[::3]],
    "a join": np.repeat(ROWS, ROWS % 5 + 1),
    "three rows": np.r_[ROWS, np.repeat([0, 1, 2], 100)],
    "resampled": np.random.default_rng(1).integers(N, size=3 * N),
}


def noisy(n_rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 4))
    return X, 2 * X[:, 0] + random.normal(size=n_rows) * 2


def assert_twins_share_bags(model, sources):
    """`sources` has the original of each row."""
    for bag in model.estimators_samples_:
        counts = pd.Series(np.bincount(bag, minlength=len(sources)))
        assert (counts.groupby(sources).nunique() == 1).all()
        assert (counts == 0).any()


@pytest.mark.parametrize("rows", COPIES.values(), ids=COPIES)
@pytest.mark.parametrize(
    "model",
    [
        bw.RandomForestRegressor(4),
        bw.ExtraTreesRegressor(4, max_samples=0.7),
        bw.BaggingRegressor(KNeighborsRegressor(1), 4, n_jobs=1),
    ],
    ids=["forest", "extra trees", "learner"],
)
def test_copies_are_drawn_together(model, rows):
    X, y = noisy(N)
    assert_twins_share_bags(model.set_params(random_state=0).fit(X[rows], y[rows]), rows)


@pytest.mark.parametrize("form", ["gaps", "wide", "sparse", "wide and sparse", "one column"])
def test_copies_are_found_in_any_form(form):
    random, rows = np.random.default_rng(0), COPIES["a third"]
    X = random.normal(size=(N, 1 if form == "one column" else 90 if "wide" in form else 12))
    if form == "gaps":
        X[random.random(X.shape) < 0.2] = np.nan
    if "sparse" in form:
        X = sparse.csr_array(X * (random.random(X.shape) < 0.7))
    model = bw.RandomForestClassifier(3, random_state=0).fit(X[rows], (ROWS % 2)[rows])
    assert_twins_share_bags(model, rows)


def test_copies_of_documents_and_of_survival_times():
    rows = COPIES["a third"]
    texts = [f"word{k} word{k % 7}" for k in rows]
    model = bw.BaggingClassifier(make_pipeline(CountVectorizer(), MultinomialNB()), 3, n_jobs=1)
    assert_twins_share_bags(model.fit(texts, rows % 2), rows)
    X, y = noisy(N)
    times = pd.DataFrame({"event": ROWS % 3 > 0, "time": np.exp(y)})
    assert_twins_share_bags(bw.RandomSurvivalForest(3).fit(X[rows], times.iloc[rows]), rows)


def test_copies_in_a_frame_of_lists():
    rows = COPIES["a third"]
    X = pd.DataFrame({"basket": [[k, k % 7] for k in rows], "size": 2})
    assert_twins_share_bags(
        bw.BaggingClassifier(DummyClassifier(), 3, n_jobs=1).fit(X, rows % 2), rows
    )


def test_copies_are_found_beside_row_numbers():
    X, y = noisy(N)
    rows = COPIES["a third"]
    numbers = np.random.default_rng(0).permutation(len(rows)) + 1001
    assert_twins_share_bags(bw.RandomForestRegressor(3).fit(np.c_[X[rows], numbers], y[rows]), rows)


def test_a_few_copies_in_a_long_table():
    X, y = noisy(3000)
    rows = np.r_[np.arange(3000), 5, 5, 70]
    assert_twins_share_bags(bw.RandomForestRegressor(9, max_depth=1).fit(X[rows], y[rows]), rows)


@pytest.mark.parametrize(
    "model",
    [bw.RandomForestRegressor(oob_score=True, uncertainty=True), bw.AutoForestRegressor()],
    ids=["forest", "auto"],
)
def test_copies_change_neither_the_score_nor_the_coverage(model):
    (X, y), (new, truth) = noisy(N), noisy(3000, seed=1)
    once = model.set_params(random_state=0).fit(X, y).oob_score_
    model.fit(X[COPIES["twice"]], y[COPIES["twice"]])
    assert model.oob_score_ == pytest.approx(once, abs=0.03)
    low, high = model.predict_interval(new, coverage=0.9).T
    assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("sampling", ["uniform", "stratified", "balanced"])
@pytest.mark.parametrize("levels", [None, 10])
def test_an_oversampled_class_is_not_found_in_noise(sampling, levels):
    random = np.random.default_rng(0)
    X = random.integers(levels, size=(600, 4)) if levels else random.normal(size=(600, 4))
    y = np.arange(600) < 40
    rows = np.r_[np.arange(600), random.integers(40, size=520)]
    model = bw.RandomForestClassifier(40, sampling=sampling, oob_score=True, random_state=0)
    model.fit(X[rows], y[rows])
    assert np.mean(model.oob_decision_function_[y[rows], 1] > 0.5) < 0.2
    assert np.mean([y[rows][bag].mean() for bag in model.estimators_samples_]) == pytest.approx(
        0.5, abs=0.05
    )


def natural_tables():
    random = np.random.default_rng(0)
    a, b = random.integers(5, size=(2, 1500))
    shop = random.integers(40, size=1500)
    of_shop = random.normal(size=(40, 3))
    discount = (random.random(1500) < 0.05) * random.random(1500)
    blank = random.exponential(size=(1500, 3)) * (random.random((1500, 3)) < 0.3)
    spent = random.exponential(size=(1500, 3)) * (random.random((1500, 1)) < 0.7)
    products = random.lognormal(size=(300, 3)).round(2)
    sold, seldom = random.integers(100, size=1500), random.integers(150, size=1500)
    return {
        "noisy cells": (np.c_[a, b], np.round(a * b + random.normal(size=1500))),
        "a rule": (np.c_[a, b, a * b], np.sin(a + 3 * b)),
        "a price list": (shop[:, None], (of_shop[shop, 0] - discount).round(2)),
        "facts of a shop": (np.c_[of_shop[shop], a], (shop + a) % 3 * 1.0),
        "a catalogue": (products[sold], products[sold].sum(axis=1) % 1),
        "a catalogue with slips": (products[seldom], (seldom + (discount > 0) * a) % 5 * 1.0),
        "idle accounts": (spent, spent.sum(axis=1) * random.random(1500)),
        "rows of zeros": (blank, (random.random(1500) < 0.1 + (blank[:, 0] > 0) / 2) * 1.0),
    }


@pytest.mark.parametrize("name", natural_tables())
def test_rows_that_repeat_by_nature_are_drawn_one_by_one(name):
    X, y = natural_tables()[name]
    model = bw.RandomForestRegressor(30, oob_score=True, random_state=0)
    assert model.fit(X, y).oob_score_ == model.fit(X, y, groups=np.arange(len(y))).oob_score_


def test_a_pasted_table_keeps_its_natural_repeats_apart():
    X, y = natural_tables()["noisy cells"]
    model = bw.RandomForestRegressor(30, oob_score=True, random_state=0)
    once = model.fit(X, y).oob_score_
    model.fit(np.tile(X, (2, 1)), np.tile(y, 2))
    assert_twins_share_bags(model, np.tile(np.arange(len(y)), 2))
    assert model.oob_score_ == pytest.approx(once, abs=0.002)


def test_a_copy_joins_the_group_of_its_original():
    X, y = noisy(N)
    rows = COPIES["twice"]
    model = bw.RandomForestRegressor(3).fit(X[rows], y[rows], groups=np.arange(2 * N) // 4)
    assert_twins_share_bags(model, rows // 4)


def test_max_samples_still_counts_rows():
    X, y = noisy(N)
    rows = COPIES["twice"]
    model = bw.BaggingRegressor(n_estimators=2, max_samples=600, bootstrap=False)
    assert [len(bag) for bag in model.fit(X[rows], y[rows]).estimators_samples_] == [600, 600]


def test_a_balanced_score_is_refused_for_a_class_of_one_row():
    with pytest.raises(ValueError, match="class of one row"):
        bw.RandomForestClassifier(sampling="balanced", oob_score=True).fit(noisy(N)[0], ROWS == 0)


@pytest.mark.parametrize(
    "settings",
    [
        {"sampling": "balanced"},
        {"sampling": "balanced", "bootstrap": False, "max_samples": 0.5},
        {"sampling": "stratified", "bootstrap": False, "max_samples": 0.98},
    ],
    ids=str,
)
def test_every_row_of_a_rare_class_is_judged(settings):
    X, y = noisy(1000)[0], np.arange(1000) < 12
    model = bw.RandomForestClassifier(120, max_depth=3, random_state=0, **settings).fit(X, y)
    bags = model.estimators_samples_
    assert all(any(row not in bag for bag in bags) for row in range(12))
    if settings["sampling"] == "balanced":
        assert {y[bag].mean() for bag in bags} == {0.5}
