"""A category of very many levels costs little if it means nothing, and helps if it does."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support import make

MODELS = [
    ("DecisionTreeClassifier", {"max_depth": 4}),
    ("DecisionTreeRegressor", {"min_samples_leaf": 30, "ccp_alpha": 1e-3}),
    ("AdaBoostClassifier", {"n_estimators": 40}),
    ("AdaBoostRegressor", {"n_estimators": 20}),
    ("RandomForestClassifier", {"n_estimators": 30, "bootstrap": False, "max_depth": 8}),
    ("BaggingRegressor", {"bootstrap": False, "max_features": 4}),
]


def table(name, n_levels, effect, n=5000):
    rng = np.random.default_rng(1)
    X, level = pd.DataFrame(rng.normal(size=(n, 3))).add_prefix("x"), rng.integers(n_levels, size=n)
    y = X.x0 + X.x1 + rng.normal(size=n) / 2 + effect * rng.normal(size=n_levels)[level]
    X["name"] = pd.Series(level).astype("category").mask(rng.random(n) < 0.05)
    return X, np.digitize(y, [-1, 1]) if name.endswith("Classifier") else y


def gain(name, params, X, y):
    """Of the test score, from the category."""
    without = X.assign(name=0)
    scores = [
        make(name, **params).fit(x[:1500], y[:1500]).score(x[1500:], y[1500:]) for x in (X, without)
    ]
    return scores[0] - scores[1]


@pytest.mark.parametrize(("name", "params"), MODELS)
def test_meaningless_levels_cost_little_and_useful_ones_help(name, params):
    for n_levels in (100, 700, 10**5):
        assert gain(name, params, *table(name, n_levels, 0)) > -0.02
    assert gain(name, params, *table(name, 100, 2)) > 0.1


def test_levels_that_settle_the_target_are_parted_exactly():
    shop = np.random.default_rng(0).integers(60, size=900)
    X, y = pd.DataFrame({"shop": pd.Categorical(shop)}), shop % 3 == 0
    tree = make("DecisionTreeClassifier", max_depth=1).fit(X, y)
    assert sorted(tree.tree_.left_levels(0)) == [k for k in range(60) if k % 3]


def test_quantiles_use_the_leaves_that_rows_were_grown_into():
    X, y = table("Regressor", 300, 1, n=900)
    model = make("RandomForestRegressor", n_estimators=1, bootstrap=False, uncertainty=True)
    model.fit(X, y)  # each leaf holds one row
    assert_array_equal(model.predict_quantiles(X, 0.5)[:, 0], model.predict(X))
    assert (model.predict(X) != y).any()
