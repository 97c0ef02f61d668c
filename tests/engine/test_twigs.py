"""Small subtrees have a growth loop of their own, which must make the general scan's trees."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bagwood.engine.growing import Grower, Settings
from bagwood.tasks import Classification, Regression


def table(n_classes, n_rows=700):
    rng = np.random.default_rng(n_classes)
    X = np.c_[
        rng.normal(size=(n_rows, 5)),
        rng.integers(4, size=(n_rows, 6)),
        rng.random((n_rows, 3)) < 0.1,
        np.ones(n_rows),
    ]
    X[:, [1, 2, 5, 6, 7]] += np.where(rng.random((n_rows, 5)) < 0.2, np.nan, 0)
    X[::50] = X[1::50]  # no column separates these rows
    y = X[:, 0] + X[:, 8] + rng.normal(size=n_rows)
    return X, y.argsort().argsort() * n_classes // n_rows if n_classes else y, rng


def assert_as_scanned(X, y, weights, settings):
    task, targets = (Classification if settings.criterion == "gini" else Regression).learn(
        y[:, None]
    )
    levels = np.zeros(X.shape[1], np.uint32)
    levels[[7, 9]] = 4
    grower = Grower(X, levels, task, targets)
    quick, scanned = (
        grower.grow(replace(settings, method=method), 0, range(3), 1, weights=weights)
        for method in ("fastest", "scan")
    )
    assert_array_equal(quick.nodes[["left", "test"]], scanned.nodes[["left", "test"]])
    assert_allclose(quick.nodes["threshold"], scanned.nodes["threshold"], rtol=1e-9)
    for name in ("depth", "leaf_rows", "leaf_weight", "leaf_impurity", "values"):
        assert_allclose(getattr(quick, name), getattr(scanned, name), rtol=1e-9)


@pytest.mark.parametrize("n_classes", [0, 2, 5])
@pytest.mark.parametrize("max_features", [1, 4, 8, 15])
@pytest.mark.parametrize(
    "limits", [{}, {"max_depth": 7}, {"min_leaf_rows": 3}, {"min_split_rows": 6}], ids=str
)
def test_twigs_are_the_trees_of_the_scan(n_classes, max_features, limits):
    X, y, rng = table(n_classes)
    settings = Settings("gini" if n_classes else "squared_error", max_features, **limits)
    assert_as_scanned(X, y, rng.poisson(1, len(y)).astype(float), settings)


@pytest.mark.parametrize(
    ("offset", "scales", "heavy"),
    [(1e9, [1], 1), (0, [1e-200], 1), (0, [1e140], 1), (0, [1, 1e-200], 1), (0, [1], 10**4)],
)
def test_extreme_targets_and_weights_lose_no_digits(offset, scales, heavy):
    X, y, rng = table(0)
    y = offset + y * rng.choice(scales, len(y))
    weights = np.where(rng.random(len(y)) < 0.05, heavy, 1.0)
    assert_as_scanned(X, y, weights, Settings("squared_error", 4))
