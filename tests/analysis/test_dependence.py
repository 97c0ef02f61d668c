"""Partial dependence against scikit-learn's brute force, and against predicting at each point."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.inspection
from scipy import sparse
from scipy.stats.mstats import mquantiles
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from support import ALL, answers, make, sample

import bagwood
from bagwood import partial_dependence

N = 120
random = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "size": np.where(random.random(N) < 0.1, np.nan, random.normal(size=N)),
        "count": random.integers(0, 50, N),
        "shop": pd.Categorical(random.choice([*"abcdef", None], N)),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=N), "D"),
        "wait": pd.to_timedelta(random.integers(9000, size=N), "s"),
        "serial": 2**60 + random.integers(40, size=N),
    }
)
Y = FRAME.drop(columns="shop").rank(pct=True).sum(axis=1) + FRAME["shop"].isin(["a", "d", None])


def by_predicting(model, X, result):
    means = []
    for point in product(*result.grid_values):
        rows = X.assign(**dict(zip(result.names, point, strict=True)))
        means.append(answers(model, rows).reshape(len(X), -1).mean(axis=0))
    return np.transpose(means)[-len(result.average) :].reshape(result.average.shape)


def close(actual, desired):
    assert np.shape(actual) == np.shape(desired)
    np.testing.assert_allclose(actual, desired, rtol=0, atol=1e-12)


def check_against_scikit_learn(model, X, features, points):
    """On its grid, since its versions differ in how they take percentiles."""
    expected = sklearn.inspection.partial_dependence(
        model, X, features, grid_resolution=points, method="brute"
    )
    grid = dict(zip(features, expected["grid_values"], strict=True))
    close(partial_dependence(model, X, features, grid).average, expected["average"])


def test_the_usual_grid_is_even_between_two_percentiles_or_else_has_every_value():
    X, y = sample()
    X[:, 2] = X[:, 2].round()
    result = partial_dependence(make("DecisionTreeRegressor").fit(X, y), X, [1, 2], 9)
    close(result.grid_values[0], np.linspace(*mquantiles(X[:, 1], [0.05, 0.95]), 9))
    close(result.grid_values[1], np.unique(X[:, 2]))


@pytest.mark.parametrize("name", ALL)
def test_every_estimator_matches_scikit_learn(name):
    for classes in (2, 3):
        X, y = sample(name, classes=classes)
        X[:, 2] = X[:, 2].round()
        check_against_scikit_learn(make(name).fit(X, y), X, [0] if classes == 2 else [1, 2], 9)


@pytest.mark.parametrize(
    "model",
    [
        make("RandomForestClassifier", leaf_estimate="oob"),
        make("RandomForestClassifier", voting="hard", min_samples_leaf=9),
        make("BaggingClassifier", max_features=2),
        make("BaggingClassifier", estimator=LogisticRegression(), n_estimators=2, n_jobs=1),
        make("AdaBoostClassifier", estimator=LogisticRegression(), n_estimators=2),
    ],
    ids=str,
)
def test_other_kinds_of_member_match_scikit_learn(model):
    X, y = sample("Classifier")
    check_against_scikit_learn(model.fit(X, y), X, [2, 0], 4)


def test_several_outputs():
    X, y = sample()
    check_against_scikit_learn(make("RandomForestRegressor").fit(X, np.c_[y, -X[:, 0]]), X, [0], 9)
    model = make("RandomForestClassifier").fit(X, np.c_[y > 0, X[:, 0] > 0])
    result = partial_dependence(model, X, 0, [1.5])
    X[:, 0] = 1.5
    close(result.average[:, 0], np.hstack(model.predict_proba(X)).mean(axis=0))


@pytest.mark.parametrize(
    "name", ["RandomForestRegressor", "AdaBoostClassifier", "AdaBoostRegressor"]
)
@pytest.mark.parametrize("features", [*FRAME, ("shop", "day"), ("size", "shop")], ids=str)
def test_each_kind_of_column(name, features):
    model = make(name).fit(FRAME, Y.median() < Y if name.endswith("Classifier") else Y)
    result = partial_dependence(model, FRAME, features, 4)
    close(result.average, by_predicting(model, FRAME, result))


def test_default_grids_are_in_the_columns_own_terms():
    model = make("RandomForestRegressor").fit(FRAME, Y)
    grid = {name: partial_dependence(model, FRAME, name, 9).grid_values[0] for name in FRAME}
    assert grid["shop"].tolist() == list("abcdef")
    for name in ("day", "wait", "serial"):
        assert len(grid[name]) == 9 and np.isin(grid[name], FRAME[name].to_numpy()).all()
    assert np.isfinite(grid["size"]).all()
    same = partial_dependence(model, pl.from_pandas(FRAME[FRAME.columns[::-1]]), "day", 9)
    close(same.average, by_predicting(model, FRAME, same))


@pytest.mark.parametrize("name", ["ExtraTreesRegressor", "AdaBoostClassifier", "AdaBoostRegressor"])
@pytest.mark.parametrize(
    "grid",
    [
        {"size": [1.0, -1.0, 0.25, 1.0]},
        {"size": [0.5, np.nan, -9.0]},
        {"shop": ["d", "new", None, "a"], "count": [30, 2.5]},
        {"day": pd.to_datetime(["2024-09-01", "2023-01-01"]), "size": [0.0]},
    ],
    ids=str,
)
def test_a_given_grid_keeps_its_order_gaps_and_unseen_levels(name, grid):
    model = make(name).fit(FRAME, Y.median() < Y if name.endswith("Classifier") else Y)
    result = partial_dependence(model, FRAME, list(grid), grid)
    close(result.average, by_predicting(model, FRAME, result))
    for found, given in zip(result.grid_values, grid.values(), strict=True):
        np.testing.assert_array_equal(found, given)
    close(partial_dependence(model, FRAME, list(grid), list(grid.values())).average, result.average)


@pytest.mark.parametrize("features", ["shop", "day", ("count", "shop")], ids=str)
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_other_learners_get_the_frame_with_its_types(features, convert):
    X = FRAME[["count", "shop", "day"]].fillna({"shop": "a"})
    days = FunctionTransformer(lambda day: np.asarray(day, "M8[D]").astype(float))
    columns = (OneHotEncoder(), ["shop"]), (days, ["day"]), ("passthrough", ["count"])
    learner = make_pipeline(make_column_transformer(*columns), LinearRegression())
    model = bagwood.BaggingRegressor(learner, 1, n_jobs=1, random_state=0).fit(X, Y)
    result = partial_dependence(model, convert(X), features, 2)
    close(result.average, by_predicting(model, X, result))


@pytest.mark.parametrize(
    "name", ["RandomForestClassifier", "AdaBoostClassifier", "AdaBoostRegressor"]
)
def test_no_bit_depends_on_threads_or_the_form_of_x(name, monkeypatch):
    X, y = sample(name, 17_000)  # more than one block of rows
    X = X.clip(0).astype(np.float32).astype(float)
    model, grid = make(name).fit(X[:300], y[:300]), [[0, 0.5, 2], [0.25, 1]]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    whole = partial_dependence(model, X, (0, 1), grid).average
    monkeypatch.setattr("bagwood.analysis.dependence.threads_of", lambda model: 3)
    for rows in (X, sparse.csc_matrix(X), np.asfortranarray(X, np.float32)):
        np.testing.assert_array_equal(partial_dependence(model, rows, (0, 1), grid).average, whole)
    X[:, :2] = 2, 0.25
    close(whole[:, 2, 0], answers(model, X).reshape(len(X), -1).mean(axis=0))


@pytest.mark.parametrize(
    ("features", "grid", "message"),
    [
        ("colour", 5, "features names 'colour'"),
        (6, 5, "features names 6"),
        (["size", 0], 5, "'size' twice"),
        (["size", "day", "shop"], 5, "one column or a pair"),
        ("size", 1, "grid must be"),
        ("size", 2.5, "grid must be"),
        ("size", [], "one or more values"),
        ("size", ["large"], "does not suit column 'size'"),
        ("size", [np.inf], "infinity"),
        ("day", [1.5], "does not suit column 'day'"),
        ("size", {"day": 5}, "grid names column 'day'"),
        (["size", "count"], [1, 2, 3], "For a pair"),
        (["size", "count"], [range(5000), range(5000)], "Points of a grid"),
    ],
    ids=str,
)
def test_mistakes_are_named(features, grid, message):
    with pytest.raises(ValueError, match=message):
        partial_dependence(make("DecisionTreeRegressor").fit(FRAME, Y), FRAME, features, grid)


def test_rows_and_models_that_cannot_serve():
    model = make("DecisionTreeRegressor").fit(FRAME, Y)
    with pytest.raises(ValueError, match="'size' of X has no values"):
        partial_dependence(model, FRAME.assign(size=np.nan), "size")
    for column in ("size", "count"):
        with pytest.raises(ValueError, match="'size' of X contains infinity"):
            partial_dependence(model, FRAME.assign(size=np.inf), column)
    with pytest.raises(TypeError, match="takes a bagwood model"):
        partial_dependence(LinearRegression(), FRAME, "size")


@pytest.mark.parametrize("name", ["ForestSelector", "ForestImputer"])
def test_a_transformer_is_told_that_it_makes_no_predictions(name):
    model = getattr(bagwood, name)()
    for function, arguments in [
        (partial_dependence, (FRAME, "size")),
        (bagwood.shap_values, (FRAME,)),
        (bagwood.to_sklearn, ()),
    ]:
        with pytest.raises(TypeError, match=f"{function.__name__} needs .* {name} only transforms"):
            function(model, *arguments)


@pytest.mark.parametrize(
    "name", ["RandomForestRegressor", "AdaBoostClassifier", "AdaBoostRegressor"]
)
@pytest.mark.parametrize("features", ["day", ("count", "day")], ids=str)
def test_calendar_parts_follow_their_date(name, features):
    y = FRAME["day"].dt.day_of_week + FRAME["count"] / 10
    model = make(name, date_features="calendar").fit(FRAME, y > 5 if "Class" in name else y)
    for grid in (5, {"day": pd.date_range("2024-05-04", periods=3), "count": [9]}):
        if isinstance(grid, dict) and features == "day":
            grid = grid["day"]
        result = partial_dependence(model, FRAME, features, grid)
        close(result.average, by_predicting(model, FRAME, result))
    assert result.average.flat[1] > result.average.flat[2]  # a Sunday and a Monday


@pytest.mark.parametrize("model", [bagwood.RandomForestRegressor(4), bagwood.AdaBoostClassifier()])
def test_two_categories_of_many_levels_with_missing_and_unseen_ones(model):
    random = np.random.default_rng(0)
    codes = random.integers(0, 25, (150, 2))
    X = pd.DataFrame(codes, columns=["a", "b"]).map(lambda k: f"L{k}" if k else None)
    X["x"] = random.random(150)
    model.set_params(random_state=0).fit(X, (np.sin(codes).sum(axis=1) + X["x"] > 0.5) * 1)
    levels = [None, "new", *(f"L{k}" for k in range(1, 25, 2))]
    found = bagwood.partial_dependence(model, X[:9], ["a", "b"], [levels, levels]).average[0]
    rows = pd.DataFrame([(a, b, x) for a in levels for b in levels for x in X["x"][:9]])
    predict = getattr(model, "predict_proba", model.predict)
    expected = predict(rows.set_axis(X.columns, axis=1)).reshape(14, 14, 9, -1)[..., -1]
    np.testing.assert_allclose(found, expected.mean(axis=2), atol=1e-12)
