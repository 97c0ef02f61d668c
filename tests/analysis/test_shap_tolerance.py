"""SHAP values within a tolerance, against the exact ones."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bagwood
from bagwood.engine import shap as engine

_random = np.random.default_rng(0)
X = _random.normal(size=(3000, 10))
Y = 2 * X[:, 0] + X[:, 1] * X[:, 2] + _random.normal(size=3000)
FRAME = pd.DataFrame(np.where(X > 1.5, np.nan, X)).add_prefix("x")
FRAME["x3"] = (X[:, 3] * 4).round().astype(str)
FRAME["x4"] = pd.Timestamp("2020-01-01") + pd.to_timedelta((X[:, 4] * 90).round(), "D")
WIDE = sparse.csr_array(np.hstack([X, X[::-1], X[:, ::-1] ** 2]).clip(0.5) - 0.5)

CASES = {
    "one tree": (bagwood.DecisionTreeRegressor(), X[:, :5], Y),
    "many trees": (bagwood.RandomForestRegressor(30), X, Y + 1e6),
    "tiny values": (bagwood.ExtraTreesRegressor(3), X, Y * 1e-100),
    "frame": (bagwood.RandomForestRegressor(5, date_features="calendar"), FRAME, Y),
    "sparse": (bagwood.RandomForestRegressor(4), WIDE, Y),
    "rare class": (bagwood.RandomForestClassifier(20), X, Y > 4),
    "classes": (bagwood.RandomForestClassifier(8), X, np.digitize(Y, [-2, 0, 2])),
    "outputs": (bagwood.RandomForestRegressor(3), X, np.c_[Y, X[:, 5]]),
}


@pytest.fixture
def always_sampled(monkeypatch):
    """These models are so small that they would get exact values."""
    monkeypatch.setattr(engine, "_SMALL_TREE", 1)
    monkeypatch.setattr(engine, "_LEAST_WORK", 0)
    monkeypatch.setattr(engine, "_WALK_COST", 0)


def errors(found, exact):
    """Each row's worst, as a share of its largest value."""
    found, exact = (x.values.reshape(len(x.values), -1) for x in (found, exact))
    return np.abs(found - exact).max(axis=1) / np.abs(exact).max(axis=1)


@pytest.mark.parametrize("case", CASES)
def test_values_are_near_add_up_and_depend_on_the_row_alone(always_sampled, case):
    model, table, y = CASES[case]
    model.set_params(random_state=0).fit(table, y)
    exact = bagwood.shap_values(model, table[:40])
    found = bagwood.shap_values(model, table[:40], tolerance=0.05)
    assert 0.005 < np.median(errors(found, exact)) < 0.06
    assert errors(found, exact).max() < 0.16
    gaps = (found.values - exact.values).sum(axis=1)
    assert np.abs(gaps).max() < 1e-9 * np.abs(exact.values).max()
    np.testing.assert_array_equal(found.base_values, exact.base_values)
    if "n_jobs" in model.get_params():
        model.set_params(n_jobs=3)
    for rows in (slice(7, 8), slice(30, 45)):
        some = bagwood.shap_values(model, table[rows], tolerance=0.05)
        np.testing.assert_array_equal(some.values[:10], found.values[rows])


def test_errors_cancel_among_rows_that_the_trees_cannot_tell_apart(always_sampled):
    model = bagwood.RandomForestRegressor(3, random_state=0).fit(X, Y)
    rows = X[0] + 1e-12 * np.arange(400)[:, None]
    exact = bagwood.shap_values(model, rows[:1]).values[0]
    found = bagwood.shap_values(model, rows, tolerance=0.05).values
    assert (np.abs(found.mean(axis=0) - exact) < 0.2 * found.std(axis=0)).all()


def test_a_row_gets_exact_values_where_they_are_the_quicker(always_sampled, monkeypatch):
    monkeypatch.setattr(engine, "_WALK_COST", 6)
    model = bagwood.RandomForestRegressor(10, random_state=0).fit(X, Y)
    exact = bagwood.shap_values(model, X[:40])
    found = errors(bagwood.shap_values(model, X[:40], tolerance=0.05), exact)
    assert 0 < np.count_nonzero(found) < 40 and found.max() < 0.16


def test_large_trees_are_sampled_beside_small_ones_and_a_linear_term(always_sampled, monkeypatch):
    monkeypatch.setattr(engine, "_SMALL_TREE", 20)
    model = bagwood.AutoForestRegressor(random_state=0).fit(X[:400, :4], Y[:400])
    found = bagwood.shap_values(model, X[:20, :4], tolerance=0.05)
    assert 0 < errors(found, bagwood.shap_values(model, X[:20, :4])).max() < 0.16
    np.testing.assert_allclose(found.base_values + found.values.sum(1), model.predict(X[:20, :4]))


@pytest.mark.parametrize("tolerance", [-0.1, 2, np.nan, "0.02", None, True])
def test_a_tolerance_is_a_share(tolerance):
    model = bagwood.DecisionTreeRegressor(max_depth=2).fit(X, Y)
    with pytest.raises(ValueError, match="tolerance must be a share"):
        bagwood.shap_values(model, X[:2], tolerance=tolerance)


def test_a_background_takes_no_tolerance():
    model = bagwood.DecisionTreeRegressor(max_depth=2).fit(X, Y)
    with pytest.raises(ValueError, match="tolerance is for path-dependent"):
        bagwood.shap_values(model, X[:2], X[:9], tolerance=0.02)
