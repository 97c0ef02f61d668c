"""Quantiles against their definition and a peer; intervals and sets against new rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError

from bagwood import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from bagwood.engine import batches, quantiles
from bagwood.estimators.base import fitted_of

LEVELS = [0.5, 0, 0.05, 0.25, 0.9, 1, 0.5]


def fanning(n_rows, seed=0):
    """Noise that grows with the target."""
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 4))
    return X, 10 * X[:, 0] + (0.1 + 3 * X[:, 0] ** 2) * rng.normal(size=n_rows)


def forest(n_estimators=100, kind=RandomForestRegressor, **params):
    return kind(n_estimators, uncertainty=True, random_state=0, **params)


@pytest.fixture(scope="module")
def fitted():
    return forest().fit(*fanning(2000))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"min_samples_leaf": 7},
        {"max_depth": 1},
        {"ccp_alpha": 0.05, "max_samples": 0.5},
        {"kind": ExtraTreesRegressor, "min_samples_leaf": 3},
    ],
    ids=str,
)
def test_quantiles_are_those_of_the_mixture_of_leaves(params, weighted):
    rng = np.random.default_rng(1)
    X, y = fanning(200)
    X = pd.DataFrame(X).add_prefix("x").assign(level=rng.choice(list("abcdef"), 200))
    X.loc[::9, "x0"] = np.nan
    y = y[:150].round(1)
    weights = rng.integers(4, size=150) if weighted else np.ones(150)
    model = forest(8, **params).fit(X[:150], y, sample_weight=weights)
    leaves = model.apply(X)
    mixture = np.zeros((200, 150))
    for t, bag in enumerate(model.estimators_samples_):
        own = (leaves[:, [t]] == leaves[:150, t]) * np.bincount(bag, minlength=150)
        own = own * (1 if model.bootstrap else weights)  # a bootstrap has drawn by them
        mixture += own / own.sum(axis=1, keepdims=True) / 8
    np.testing.assert_allclose(mixture @ y, model.predict(X), atol=1e-12)

    order = np.argsort(y)
    reached = mixture[:, order].cumsum(axis=1)
    expected = [y[order][((reached >= q - 1e-12) & (reached > 0)).argmax(axis=1)] for q in LEVELS]
    np.testing.assert_array_equal(model.predict_quantiles(X, LEVELS), np.transpose(expected))


def test_quantiles_match_the_quantile_forest_package():
    peer = pytest.importorskip("quantile_forest")
    X, y = fanning(300)
    X = X.astype(np.float32)
    same_trees = {"bootstrap": False, "min_samples_leaf": 20}
    theirs = peer.RandomForestQuantileRegressor(1, max_samples_leaf=None, **same_trees).fit(X, y)
    expected = [
        theirs.predict(X, [0.1, 0.5, 0.9], interpolation=side) for side in ("lower", "higher")
    ]
    found = forest(1, **same_trees).fit(X, y).predict_quantiles(X, [0.1, 0.5, 0.9])
    assert ((found == expected[0]) | (found == expected[1])).all()


def test_intervals_cover_and_widen_with_the_noise(fitted):
    X, y = fanning(6000, seed=1)
    for coverage in (0.5, 0.8, 0.97, 0.9):
        low, high = fitted.predict_interval(X, coverage).T
        inside = (low <= y) & (y <= high)
        assert inside.mean() == pytest.approx(coverage, abs=0.03)
    predicted = fitted.predict(X)
    assert ((low <= predicted) & (predicted <= high)).all()
    noisy, calm = X[:, 0] > 2 / 3, X[:, 0] < 1 / 3
    assert inside[noisy].mean() > 0.85
    assert (high - low)[noisy].mean() > 4 * (high - low)[calm].mean()


def test_weights_choose_the_rows_that_calibrate():
    rng = np.random.default_rng(0)
    X, heavy = rng.random((2000, 2)), np.arange(2000) < 1000
    y = rng.normal(size=2000) * np.where(heavy, 1, 10)
    model = forest(40, min_samples_leaf=30).fit(X, y, sample_weight=np.where(heavy, 1, 1e-6))
    assert np.diff(model.predict_interval(X)).mean() == pytest.approx(2 * 1.645, rel=0.1)


@pytest.mark.parametrize("params", [{}, {"voting": "hard"}, {"leaf_estimate": "oob"}], ids=str)
def test_sets_cover_and_hold_the_predicted_class(params):
    X, y = make_classification(6000, 8, n_informative=5, n_classes=4, flip_y=0.2, random_state=0)
    model = forest(kind=RandomForestClassifier, **params).fit(X[:1500], y[:1500])
    X, y, rows = X[1500:], y[1500:], np.arange(4500)
    sets, wider = model.predict_set(X, 0.85), model.predict_set(X, 0.95)
    assert sets.dtype == bool
    assert 0.83 < sets[rows, y].mean() < 0.9
    assert wider[rows, y].mean() > 0.935
    assert (wider >= sets).all()
    assert model.predict_set(X, 0.01)[rows, model.predict(X)].all()


def test_batches_threads_sparse_rows_and_warm_starts_change_nothing(monkeypatch):
    X, y = fanning(301)
    expected = forest(30, n_jobs=1).fit(X, y).predict_interval(X)
    monkeypatch.setattr(batches, "BATCH", 1000)
    monkeypatch.setattr(quantiles, "BATCH", 1000)
    model = forest(20, n_jobs=3, warm_start=True).fit(X, y)
    model.predict_interval(X)
    model = pickle.loads(pickle.dumps(model.set_params(n_estimators=30).fit(X, y)))
    np.testing.assert_array_equal(model.predict_interval(sparse.csr_array(X)), expected)
    with pytest.raises(ValueError, match="uncertainty=True needs a warm start"):
        model.set_params(n_estimators=40).fit(X, -y)


@pytest.mark.parametrize("scale", [2.0**-400, 2.0**400])
def test_the_targets_unit_does_not_matter(scale):
    X, y = fanning(200)
    scaled = forest(20).fit(X, y * scale).predict_interval(X)
    np.testing.assert_allclose(scaled / scale, forest(20).fit(X, y).predict_interval(X))


def test_a_constant_target_has_an_interval_of_no_width():
    X, _ = fanning(50)
    assert (forest(20).fit(X, np.full(50, 3.0)).predict_interval(X) == 3).all()


def test_too_few_rows_for_the_coverage_warn():
    X, y = fanning(19)
    model = forest().fit(X, y)
    with pytest.warns(UserWarning, match="0.95 at most"):
        widest = model.predict_interval(X, 0.99)
    assert (widest == fitted_of(model).parts["calibration"].bounds).all()
    assert np.ptp(model.predict_interval(X, 0.95), axis=0).any()


def test_a_warm_start_fills_the_kept_trees_as_its_own_settings_ask():
    X, y = fanning(200)
    asked = {"uncertainty": True, "leaf_estimate": "oob"}
    whole = RandomForestRegressor(30, random_state=0, **asked).fit(X, y)
    warm = RandomForestRegressor(20, random_state=0, warm_start=True).fit(X, y)
    plain = warm.predict(X)
    warm.set_params(n_estimators=30, **asked).fit(X, y)
    assert (warm.predict_interval(X) == whole.predict_interval(X)).all()
    warm.estimators_ = warm.estimators_[:20]
    with pytest.warns(UserWarning, match="does not fit new trees"):
        warm.set_params(n_estimators=20, uncertainty=False, leaf_estimate="in_bag").fit(X, y)
    assert (warm.predict(X) == plain).all()


def test_stored_arrays_pass_their_check_and_damaged_ones_fail(fitted):
    pickled = fitted.__getstate__()
    for arrays in (pickled["state"]["trees"]["quantiles"], pickled["state"]["calibration"]):
        for name in arrays.keys() - {"strict"}:
            value = arrays[name]
            worse = value + 10**6 if name == "ranks" else -value
            for damaged in (value[:-1], value.astype("f4"), worse):
                arrays[name] = damaged
                with pytest.raises(ValueError, match="is damaged"):
                    type(fitted)().__setstate__(pickled)
            arrays[name] = value


@pytest.mark.parametrize("bad", [90, -0.1, np.nan, "median", None, [], [[0.5]], True])
def test_bad_levels_are_named(fitted, bad):
    X, _ = fanning(2)
    with pytest.raises(ValueError, match="quantiles must"):
        fitted.predict_quantiles(X, bad)
    with pytest.raises(ValueError, match="coverage must"):
        fitted.predict_interval(X, bad)


def test_refusals(fitted):
    X, y = fanning(50)
    with pytest.raises(NotFittedError):
        forest().predict_interval(X)
    with pytest.raises(ValueError, match="fitted with uncertainty=True"):
        forest(2).fit(X, y).set_params(uncertainty=False).fit(X, y).predict_quantiles(X, 0.5)
    with pytest.raises(ValueError, match="one output"):
        forest().fit(X, X)
    with pytest.raises(ValueError, match="bootstrap=True"):
        forest(2, ExtraTreesRegressor).fit(X, y).predict_interval(X)
    with pytest.raises(ValueError, match="bootstrap=True"):
        forest(2, ExtraTreesClassifier).fit(X, y > 5)
    with pytest.raises(ValueError, match="infinity"):
        fitted.predict_quantiles(X + np.inf, 0.5)


def test_sets_by_class_cover_each_class():
    random = np.random.default_rng(0)
    X = random.normal(size=(16_000, 2))
    y = np.digitize(X[:, 0] + random.normal(size=len(X)), [1.5, 2.4])
    model = RandomForestClassifier(40, min_samples_leaf=20, uncertainty=True, random_state=0)
    model = pickle.loads(pickle.dumps(model.fit(X[:6000], y[:6000])))
    X, y = X[6000:], y[6000:]
    assert model.predict_set(X)[y == 2, 2].mean() < 0.7
    sets = model.predict_set(X, per_class=True)
    assert sets.any(axis=1).all()
    assert [sets[y == k, k].mean() for k in range(3)] == pytest.approx([0.9] * 3, abs=0.05)
    with pytest.warns(UserWarning, match="Class '2' has too few"):
        assert model.predict_set(X, 0.998, per_class=True)[:, 2].all()

    pickled = model.__getstate__()
    del pickled["state"]["calibration"]["classes"]  # as in an earlier release
    model.__setstate__(pickled)
    with pytest.raises(ValueError, match="Fit this one again"):
        model.predict_set(X, per_class=True)


def test_a_threshold_takes_no_class_out_of_a_set():
    X, y = make_classification(2000, weights=[0.95], random_state=0)
    model = RandomForestClassifier(30, uncertainty=True, random_state=0).fit(X[:1000], y[:1000])
    usual = model.predict_set(X[1000:], 0.8)
    model.threshold_ = 0.05
    predicted = model.predict(X[1000:])[:, None] == model.classes_
    assert (predicted & ~usual).any()
    np.testing.assert_array_equal(model.predict_set(X[1000:], 0.8), usual | predicted)
