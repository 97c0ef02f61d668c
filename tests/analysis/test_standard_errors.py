"""Standard errors, against the paper's formula, the errors of a mean, and fresh samples."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression
from support import make, sample

import bagwood as bw

pytestmark = pytest.mark.filterwarnings("ignore:With only")
METHODS = ["disjoint", "infinitesimal", "averaged"]


def errors(model, X, y, new, weights=None, groups=None, method="disjoint"):
    model.fit(X, y, weights, groups)
    return bw.OutOfBag(model, X, y, weights).standard_error(new, method)


@pytest.mark.parametrize("name", ["RandomForestRegressor", "RandomForestClassifier"])
def test_the_infinitesimal_jackknife_is_the_formula_of_the_paper(name):
    X, y = sample(name, n=60, classes=2)
    new, model = sample(n=10, seed=1)[0], make(name, n_estimators=3000)
    found = errors(model, X, y, new, method="infinitesimal")
    counts = np.array([np.bincount(rows, minlength=60) for rows in model.estimators_samples_])
    each = np.array([tree.predict(new) for tree in model.estimators_], float)
    covariances = (counts - 1).T @ (each - each.mean(axis=0)) / 3000
    expected = np.sqrt((covariances**2).sum(axis=0) - 60 * each.var(axis=0) / 3000)
    assert found.shape == ((10, 2) if name.endswith("Classifier") else (10,))
    np.testing.assert_allclose(found.reshape(10, -1)[:, -1], expected, rtol=0.06)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("params", "weighted", "size"),
    [
        ({}, False, 1),
        ({"max_samples": 0.2}, False, 1),
        ({"max_samples": 2.0}, False, 1),
        ({"bootstrap": False, "max_samples": 0.6}, False, 1),
        ({"bootstrap": False, "max_samples": 0.5}, True, 1),
        ({}, True, 1),
        ({}, False, 4),
    ],
)
def test_trees_with_no_split_have_the_error_of_a_mean(params, weighted, size, method):
    rng = np.random.default_rng(0)
    y = rng.normal(size=100).repeat(size)
    weights = np.tile([1.0, 1, 1, 8], 25) if weighted else np.ones(len(y))
    model = make("RandomForestRegressor", n_estimators=2000, **params)
    X, groups = np.zeros((len(y), 1)), np.arange(len(y)) // size
    effects = np.bincount(groups, weights * (y - np.average(y, weights=weights))) / weights.sum()
    found = errors(model, X, y, X[:1], weights, groups if size > 1 else None, method)
    assert found[0] == pytest.approx(
        np.linalg.norm(effects), rel=0.25 if method == "disjoint" else 0.1
    )


def test_other_learners_and_more_rows_than_members():
    X, y = sample(n=600)
    frame = pd.DataFrame(X).add_prefix("x")
    model = bw.BaggingRegressor(LinearRegression(), 150, random_state=0, n_jobs=1)
    design = np.column_stack([X, np.ones(600)])
    hat = design[:50] @ np.linalg.pinv(design)
    expected = np.linalg.norm(hat * (y - design @ np.linalg.lstsq(design, y)[0]), axis=1)
    assert np.median(errors(model, frame, y, frame[:50]) / expected) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("forest", ["RandomForest", "ExtraTrees"])
@pytest.mark.parametrize("kind", ["Regressor", "Classifier"])
def test_the_default_matches_the_spread_over_fresh_samples(forest, kind):
    new, predictions, found = sample(n=100, seed=99)[0], [], []
    for seed in range(40):
        X, y = sample(forest + kind, n=120, seed=seed)
        model = make(forest + kind, n_estimators=100, bootstrap=True, n_jobs=1)
        model.set_params(random_state=seed).fit(X, y)
        predictions.append(getattr(model, "predict_proba", model.predict)(new))
        if seed < 8:
            found.append(bw.OutOfBag(model, X, y).standard_error(new))
    assert np.mean(found) == pytest.approx(np.std(predictions, axis=0, ddof=1).mean(), rel=0.15)


@pytest.mark.parametrize(
    "params",
    [
        {"sampling": "balanced"},
        {"sampling": "stratified", "bootstrap": False, "max_samples": 0.9},
        {"max_samples": 8.0, "class_weight": "balanced_subsample"},
        {"max_features": "oob", "min_samples_leaf": "oob", "uncertainty": True},
    ],
    ids=str,
)
def test_a_class_that_most_parts_lack(params):
    X = sample(n=60)[0]
    y = np.where(np.arange(60) < 2, 2, X[:, 0] > 0)
    found = errors(make("RandomForestClassifier", n_estimators=30, **params), X, y, -X)
    assert 0 < found.mean() < 0.5


def test_no_bit_depends_on_the_threads_the_other_rows_or_a_merge():
    X, y = sample()
    model = make("RandomForestRegressor", n_estimators=60, n_jobs=1)
    found = errors(model, X, y, X)
    assert (found > 0).all()
    assert (errors(model.set_params(n_jobs=3), X, y, sparse.csr_array(X[5:8])) == found[5:8]).all()
    assert errors(model, X, y, X[5:6])[0] == found[5]
    model.estimators_ = model.estimators_[::-1]
    np.testing.assert_allclose(bw.OutOfBag(model, X, y).standard_error(X), found, rtol=1e-3)


def test_outputs_votes_and_constants():
    X, y = sample()
    model = make("RandomForestRegressor", n_estimators=50)
    found = errors(model, X, np.column_stack([y, 4 * y, np.full(150, 0.5)]), X[:5])
    np.testing.assert_allclose(found, found[:, :1] * [1, 4, 0])
    voters = make("RandomForestClassifier", n_estimators=50, max_depth=1, voting="hard")
    hard = errors(voters, X, X[:, 0] > 0, X)
    assert hard.mean() > errors(voters.set_params(voting="soft"), X, X[:, 0] > 0, X).mean()


def test_the_jackknife_warns_of_too_few_members(recwarn):
    X, y = sample(n=50)
    errors(make("RandomForestRegressor", n_estimators=1000), X, y, X, method="averaged")
    assert not recwarn
    X, y = sample(n=2000)
    with pytest.warns(UserWarning, match="With only 50 estimators"):
        errors(make("RandomForestRegressor", n_estimators=50), X, y, X[:20], method="averaged")


@pytest.mark.parametrize(
    ("params", "other", "message"),
    [
        ({"leaf_estimate": "oob"}, None, "leaf_estimate"),
        ({"n_estimators": 10}, None, "n_estimators of at least 20"),
        ({"max_samples": 8.0}, None, "in every bootstrap"),
        ({"bootstrap": False, "max_samples": 0.9}, None, "without replacement"),
        ({}, {}, "differ in random_state"),
        ({}, {"random_state": 1, "max_samples": 0.5}, "drawn alike"),
    ],
)
def test_bags_that_it_cannot_serve_are_refused(params, other, message):
    X, y = sample()
    model = make("RandomForestRegressor", **{"n_estimators": 40} | params).fit(X, y)
    if other is not None:
        model = bw.merge([model, make("RandomForestRegressor", **other).fit(X, y)])
    with pytest.raises(ValueError, match=message):
        bw.OutOfBag(model, X, y).standard_error(X, "averaged")


def test_bad_arguments():
    X, y = sample()
    oob = bw.OutOfBag(make("RandomForestRegressor", n_estimators=40).fit(X, y), X, y)
    with pytest.raises(ValueError, match="method must be"):
        oob.standard_error(X, "jack")
    with pytest.raises(ValueError, match="at least 9 rows, or groups of them, not 5"):
        errors(make("RandomForestRegressor", n_estimators=40), X, y, X, groups=np.arange(150) % 5)
    with pytest.raises(ValueError, match="Column 0 of X contains infinity"):
        oob.standard_error(np.full((1, 4), np.inf))


@pytest.mark.capped
def test_memory_does_not_grow_as_rows_times_rows():
    X, y = sample(n=12_000)
    oob = bw.OutOfBag(make("RandomForestRegressor", n_estimators=50, max_depth=2).fit(X, y), X, y)
    tracemalloc.start()
    oob.standard_error(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12_000**2  # one byte for each pair
