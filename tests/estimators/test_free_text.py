"""Free text: which columns are read as words, what is learnt from them, and what is kept."""

import pickle
from collections import Counter
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import brier_score_loss, mean_poisson_deviance
from sklearn.pipeline import make_pipeline
from support import reviews, run_python

import bagwood as bw
from bagwood.data.frames.polars import read_polars
from bagwood.data.terms import count_terms
from bagwood.data.words import is_free_text
from bagwood.estimators.base import fitted_of

PHRASES = ["".join(x) for x in np.random.default_rng(0).choice(list("abcdefgh "), (120, 40))]


def table(n=500, seed=0, chinese=False):
    """With a target that follows the text's mood and the price."""
    texts, mood = reviews(n, seed, chinese)
    rng = np.random.default_rng(seed)
    price = rng.normal(size=n)
    return pl.DataFrame({"review": texts, "price": price}), mood + price + rng.normal(size=n) / 3


@cache
def model_of(n_classes):
    """A regressor for 0. Its texts have gaps."""
    X, y = table()
    X = X.with_columns(X["review"].scatter(range(0, 500, 17), None).scatter([3, 5], ""))
    if not n_classes:
        return bw.AutoForestRegressor(random_state=0).fit(X, y), X, y
    y = y.argsort().argsort() * n_classes // len(y)
    return bw.AutoForestClassifier(random_state=0).fit(X, y), X, y


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def terms(text):
    return {x: y for z in count_terms([text]) for x, y in zip(z.term, z.amount, strict=True)}


def words_of(model):
    (words,) = fitted_of(model).schema.expanders
    return words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Good, GOOD goods", ["good", ",", "good", "goods"]),
        ("Ｗｉｆｉ\u00a0très\nlent 😡😡", ["wifi", "très", "lent", "😡", "😡"]),
        ("很好wifi很好", ["很", "好", "wifi", "很", "好"]),
        ("Очень хорошо हिन्दी ดีมาก", ["очень", "хорошо", "हिन्दी", *"ดีมาก"]),
    ],
)
def test_terms_are_words_stems_pairs_and_the_whole(text, words):
    stems = [word[:4] for word in words if len(word) > 4]
    expected = Counter([*words, *stems, *pairwise(words), "the whole"])
    assert_allclose(sorted(terms(text).values()), np.sqrt(sorted(expected.values())))
    assert terms(text) == terms(" ".join(words))


def test_the_hashes_that_saved_models_hold_never_change():
    assert sum(map(int, terms("Très bien, 很好!"))) == 118337095538096


@pytest.mark.parametrize("chinese", [False, True])
def test_words_match_tf_idf_alone_and_beat_it_beside_a_column(chinese):
    (X, y), (new, truth) = table(700, 0, chinese), table(1500, 1, chinese)
    counter = TfidfVectorizer(**({"analyzer": "char", "ngram_range": (1, 2)} if chinese else {}))

    peer = make_pipeline(counter, LogisticRegression()).fit(X["review"], y > 0)
    alone = bw.AutoForestClassifier(random_state=0).fit(X[["review"]], y > 0)
    ours, theirs = alone.predict_proba(new[["review"]]), peer.predict_proba(new["review"])
    assert brier_score_loss(truth > 0, ours[:, 1]) < brier_score_loss(truth > 0, theirs[:, 1])

    ridge = make_pipeline(counter, Ridge()).fit(X["review"], y).score(new["review"], truth)
    without = bw.AutoForestRegressor(random_state=0).fit(X[["price"]], y)
    both = bw.AutoForestRegressor(random_state=0).fit(X, y)
    assert both.score(new, truth) > 0.2 + max(ridge, without.score(new[["price"]], truth))
    assert both.oob_score_ == pytest.approx(both.score(new, truth), abs=0.04)


@pytest.mark.parametrize("distinct", [600, 120])
def test_words_that_tell_nothing_earn_no_score(distinct):
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"review": rng.permutation(np.resize(reviews(distinct)[0], 600))})
    model = bw.AutoForestRegressor(text_features=[0], random_state=0).fit(X, rng.normal(size=600))
    assert model.oob_score_ < 0.015


@pytest.mark.parametrize("grouped", [False, True])
def test_a_word_of_few_rows_or_groups_is_not_kept(grouped):
    X, y = table(300)
    name = np.where(np.arange(300) < (12 if grouped else 4), " Zebulon", "")
    X = X.with_columns(pl.col("review") + name + np.where(y > 1, " superb", ""))
    groups = np.arange(300) // 3 if grouped else None
    model = bw.AutoForestRegressor(random_state=0).fit(X, y + 3 * (name != ""), groups=groups)
    assert not terms("Zebulon").keys() & set(words_of(model).terms)
    assert terms("superb").keys() & set(words_of(model).terms)
    assert b"Zebulon" not in pickle.dumps(model)


@pytest.mark.parametrize(
    ("values", "given", "kind"),
    [
        (PHRASES, {}, "text"),
        (pd.Categorical(PHRASES), {}, "text"),
        ([f"{k % 7} {x}" for k, x in enumerate(PHRASES)], {}, "text"),
        (PHRASES, {"text_features": None}, "category"),
        (PHRASES, {"categorical_features": ["x"]}, "category"),
        (PHRASES[:24] * 5, {}, "category"),
        (PHRASES[:24] * 5, {"text_features": ["x"]}, "text"),
        ([f"id-{k} A{k}" for k in range(120)], {}, "category"),
        ([None] * 120, {"text_features": [0]}, "text"),
        (range(120), {"text_features": [True]}, "text"),
    ],
)
def test_which_columns_are_read_as_words(values, given, kind):
    model = bw.AutoForestRegressor(**given, random_state=0)
    model.fit(X := pd.DataFrame({"x": values}), np.arange(120) % 5)
    assert fitted_of(model).schema.kinds == (kind,)
    assert np.isfinite(model.predict(X)).all()


@pytest.mark.parametrize(
    ("n_words", "copies", "others", "expected"),
    [
        (4, 1, [""] * 5000, True),
        (8, 1, ["n/a", "no comment"] * 2500, True),
        (8, 3, [], True),
        (8, 40, [], False),
        (4, 3, [], False),
    ],
)
def test_blanks_stock_answers_and_copies_do_not_hide_free_text(n_words, copies, others, expected):
    texts = [" ".join(x.split()[:n_words]) for x in reviews(150)[0]]
    assert is_free_text(read_polars(pl.Series(texts * copies + others))) == expected


def test_words_are_learnt_from_a_few_large_groups():
    X, y = table(300)
    model = bw.AutoForestRegressor(random_state=0)
    assert model.fit(X[["review"]], y - X["price"], groups=np.arange(300) % 4).oob_score_ > 0.3


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"text_features": ["nothing"]}, "text_features names 'nothing'"),
        ({"text_features": "review"}, "text_features"),
        ({"text_features": [0], "categorical_features": [0]}, "both name 'review'"),
        ({"monotonic_cst": {"review": 1}}, "'review' is text"),
    ],
)
def test_bad_settings_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        bw.AutoForestRegressor(**given).fit(*table(50))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_every_form_of_a_row_gets_the_same_answer(n_classes, tmp_path):
    model = model_of(n_classes)[0]
    texts = [*reviews(9, 1)[0], None, "", " ", "unheard of", "5", "\0", "很好 " * 50_000]
    X = pl.DataFrame({"price": np.linspace(-1, 1, len(texts)), "review": texts})
    expected, rows = scores(model, X), X.to_dicts()
    as_objects = X.to_pandas().astype({"review": object})
    declared = X.cast({"review": pl.Categorical})
    for form in (rows, X.to_pandas(), as_objects, pa.table(X), declared, X.to_dict()):
        assert_array_equal(scores(model, form), expected)
    for k, row in enumerate(rows):
        assert_array_equal(scores(model, row)[0], expected[k])
        assert_array_equal(scores(model, X[k])[0], expected[k])
    gaps = [{"price": 0, "review": x} for x in (None, np.nan, pd.NA, "", " ")]
    assert len(np.unique(scores(model, gaps), axis=0)) == 1
    with pytest.raises((TypeError, ValueError), match="'review'"):
        model.predict({"price": 0, "review": {"good": 1}})
    model.save(tmp_path / "model")
    for twin in (bw.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(scores(twin, X), expected)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_text_is_one_column_of_every_explanation(n_classes):
    model, X, _ = model_of(n_classes)
    assert model.feature_importances_.shape == (2,)
    assert model.feature_importances_.min() > 0.2
    found = bw.shap_values(model, X[:20])
    assert found.values.shape[:2] == (20, 2)
    assert_allclose(found.values.sum(axis=1) + found.base_values, scores(model, X[:20]), atol=1e-9)
    assert f"review = {X['review'][1][:30]}" in str(found.reasons().row(1))
    assert "review = missing" in found.reasons().row(3)  # which is empty
    assert found.to_shap().display_data[0, 0] == "missing"
    pairs = bw.shap_interaction_values(model, X[:3]).values
    assert_allclose(pairs.sum(axis=2), found.values[:3], atol=1e-9)


def test_predicting_needs_no_scikit_learn(tmp_path):
    model, X, _ = model_of(0)
    model.save(tmp_path / "model")
    script = f"""
        import sys, pathlib
        from bagwood.format.model_file import SavedModel
        fitted = SavedModel.read(pathlib.Path("model")).fitted
        row = fitted.read({X.row(1, named=True)})
        print(fitted.scores(row, 1).item(), "sklearn" in sys.modules)
    """
    assert run_python(script, cwd=tmp_path) == f"{model.predict(X)[1]} False\n"


def test_intervals_and_sets_cover_new_rows():
    new, truth = table(1500, 1)
    low, high = model_of(0)[0].predict_interval(new, coverage=0.8).T
    assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(0.8, abs=0.06)
    model, _, _ = model_of(2)
    classes = (truth > np.median(model_of(0)[2])) * 1
    covered = model.predict_set(new, coverage=0.9)[np.arange(1500), classes]
    assert covered.mean() == pytest.approx(0.9, abs=0.05)


def test_other_columns_have_a_dependence_and_text_has_none():
    model, X, _ = model_of(0)
    found = bw.partial_dependence(model, X[:50], "price", grid=[-1.0, 1.0])
    means = [model.predict(X[:50].with_columns(price=x)).mean() for x in (-1.0, 1.0)]
    assert_allclose(found.average.ravel(), means)
    with pytest.raises(ValueError, match="'review' is free text"):
        bw.partial_dependence(model, X, "review")
    with pytest.raises(ValueError, match="'review' is free text"):
        bw.to_onnx(model)


def test_it_can_be_assessed_and_the_report_quotes_no_text(tmp_path):
    model, X, y = model_of(0)
    found = bw.assess(model, X, y)
    assert found.importance.mean.min() > 0.3
    with pytest.warns(UserWarning, match="free text"):
        plain = bw.RandomForestRegressor(30, random_state=0).fit(X, y)
    words = set(" ".join(X["review"].drop_nulls()).split())
    for judged in (found, bw.evaluate(plain, X[:99], y[:99])):
        judged.save_report(tmp_path / "report.html")
        page = (tmp_path / "report.html").read_text("utf-8")
        assert "review = (text)" in page
        assert not words & set(page.split())


def test_counts_follow_the_words_and_obey_a_constraint():
    (X, y), (new, truth) = table(), table(500, 1)
    counts = np.random.default_rng(0).poisson(np.exp(y / 2))
    model = bw.AutoForestRegressor(loss="poisson", monotonic_cst={"price": 1}, random_state=0)
    both = model.fit(X, counts).predict(new)
    assert (model.predict(new.with_columns(pl.col("price") + 0.05)) >= both).all()
    without = model.fit(X[["price"]], counts).predict(new[["price"]])
    means = np.exp(truth / 2)
    assert mean_poisson_deviance(means, both) < 0.7 * mean_poisson_deviance(means, without)


def test_two_texts_beside_a_date_are_the_same_on_any_threads():
    X, y = table(300)
    titles, mood = reviews(300, 2)
    X = X.with_columns(day=pl.int_range(300).cast(pl.Date), title=pl.Series(titles))
    weights = np.arange(300) % 9
    one, two = (
        bw.AutoForestRegressor(n_jobs=k, random_state=0).fit(X, y + mood, weights) for k in (1, 2)
    )
    assert_array_equal(one.predict(X), two.predict(X))
    assert one.feature_importances_.argmin() == 2


@pytest.mark.parametrize("n_words", [4, 12])
def test_a_plain_forest_names_auto_forest(recwarn, n_words):
    X, y = table(100)
    X = X.with_columns(pl.col("review").str.split(" ").list.head(n_words).list.join(" "))
    bw.RandomForestRegressor(2, categorical_features=["review"]).fit(X, y)
    assert not recwarn
    with pytest.warns(UserWarning, match="'review' holds free text.*AutoForestRegressor"):
        bw.RandomForestRegressor(2).fit(X, y)
