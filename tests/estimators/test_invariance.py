"""What must not change a model."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import ALL, BAGGING, FORESTS, answers, make, sample

from bagwood.estimators.base import fitted_of

seeded = settings(max_examples=4, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**32)
CLASSIFIERS = [name for name in ALL if name.endswith("Classifier")]


@pytest.mark.parametrize("name", [name for name in ALL if not name.startswith("Extra")])
@seeded
@given(seed=seeds, transform=st.sampled_from([np.exp, np.cbrt, np.sinh, np.arctan]))
def test_a_rising_transform_of_the_features_changes_only_thresholds(name, seed, transform):
    X, y = sample(name, 300, seed=seed)
    plain, bent = (make(name).fit(x, y) for x in (X, transform(X)))
    # Boosting judges rows that its trees did not draw, for which the midpoints do matter.
    trees = slice(1 if name == "AdaBoostRegressor" else None)
    a, b = fitted_of(plain).members[trees], fitted_of(bent).members[trees]
    assert_array_equal(a.nodes[["left", "test"]], b.nodes[["left", "test"]])
    assert_allclose(a.leaf_values(), b.leaf_values())


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("factor", [2.0**-500, 2.0**500])
def test_scaled_features(name, factor):
    X, y = sample(name)
    scaled = make(name).fit(X * factor, y)
    assert_array_equal(answers(scaled, X * factor), answers(make(name).fit(X, y), X))


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize(
    "labels", [["z", "a", "mm"], [2**40 + 1, -7, 2**40], [2.0, 1.0, 0.0]], ids=str
)
def test_renamed_labels(name, labels):
    X, y = sample(name)
    labels, weights = np.array(labels), np.random.default_rng(0).uniform(1, 2, len(y))
    plain, renamed = (make(name).fit(X, target, weights) for target in (y, labels[y]))
    assert_array_equal(renamed.classes_, np.sort(labels))
    assert renamed.predict(X).dtype == labels.dtype
    assert_allclose(renamed.predict_proba(X), plain.predict_proba(X)[:, labels.argsort()])


@pytest.mark.parametrize("name", ALL)
@seeded
@given(seed=seeds, factor=st.sampled_from([1 / 150, 0.37, 1e6, 1e-300, 1e300]), equal=st.booleans())
def test_scaled_weights(name, seed, factor, equal):
    X, y = sample(name, seed=seed)
    weights = np.ones(150) if equal else np.random.default_rng(seed).integers(0, 4, 150)
    plain = make(name).fit(X, y, None if equal else weights)
    scaled = make(name).fit(X, y, weights * factor)
    assert_allclose(answers(scaled, X), answers(plain, X), atol=1e-9)


@pytest.mark.parametrize("name", ALL)
def test_rows_of_weight_zero_are_absent(name):
    X, y = sample(name)
    kept = np.arange(150) % 5 < 2
    weighted, cut = make(name).fit(X, y, kept), make(name).fit(X[kept], y[kept])
    assert_allclose(answers(weighted, X), answers(cut, X), atol=1e-12)


@pytest.mark.parametrize("name", FORESTS + BAGGING)
def test_warm_start_gives_the_bits_of_one_fit(name):
    X, y = sample(name)
    params = {"bootstrap": True, "oob_score": True, "max_features": 2}
    whole = make(name, n_estimators=45, **params).fit(X, y)
    grown = make(name, n_estimators=30, warm_start=True, **params).fit(X, y)
    grown = pickle.loads(pickle.dumps(grown)).set_params(n_estimators=45).fit(X, y)
    assert_array_equal(answers(grown, X), answers(whole, X))
    assert grown.oob_score_ == whole.oob_score_


def test_neighbouring_seeds_share_no_member():
    X, y = sample()
    forests = [make("RandomForestRegressor", random_state=seed).fit(X, y) for seed in range(5)]
    assert len({bag.tobytes() for forest in forests for bag in forest.estimators_samples_}) == 50
