"""Boosting routes its own rows down each new tree. They must end where a walk takes them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from bagwood.engine.growing import Grower, Settings
from bagwood.tasks import Classification, Regression

ROWS = 70_001  # enough for threads, and for several runs of rows on each


@pytest.mark.parametrize("depth", [1, 4, 12])
@pytest.mark.parametrize("layout", ["rows", "float32 columns", "sparse"])
def test_routed_rows_get_the_walk_s_values(layout, depth):
    rng = np.random.default_rng(depth)
    X = np.column_stack([rng.normal(size=(ROWS, 2)), rng.integers(0, [5, 300], (ROWS, 2))])
    y = X[:, 0] * X[:, 1] + X[:, 2] % 2 + X[:, 3] % 3
    weights = (rng.random(ROWS) < 0.5) * (X[:, 3] > 20.0)  # some levels are unseen by the tree
    X[rng.random(X.shape) < 0.1] = np.nan
    n_levels = np.array([0, 0, 5, 300], np.uint32)
    if layout == "sparse":
        X = sparse.hstack([sparse.csr_array(X), sparse.csr_array((ROWS, 60))], format="csr")
        n_levels = np.zeros(64, np.uint32)
    elif layout == "float32 columns":
        X = np.asfortranarray(X, np.float32)

    grower = Grower(X, n_levels, Regression(1), y[:, None])
    settings = Settings("squared_error", X.shape[1], max_depth=depth)
    tree = grower.grow(settings, 0, range(1), 1, weights=weights * 1.0)
    for threads in (1, 3):
        assert_array_equal(grower.predictions(tree, X, threads), tree.sums(X, 1)[:, 0])


@pytest.mark.parametrize("depth", [1, 5, 12])
def test_routed_rows_get_their_leaf_s_first_most_likely_class(depth):
    """In columns of a few values, of mostly one value, and of many."""
    rng = np.random.default_rng(depth)
    X = rng.normal(size=(ROWS, 3))
    X[:, 0], X[:, 1] = X[:, 0].round(), X[:, 1].clip(0.5)
    y = (X.sum(axis=1) + rng.normal(size=ROWS)).round() % 4
    X[rng.random(X.shape) < 0.1] = np.nan
    task, targets = Classification.learn(y[:, None])
    grower = Grower(X, np.zeros(3, np.uint32), task, targets)
    weights = (rng.random(ROWS) < 0.01) * 1.0  # few enough for ties, and for gaps at the cuts
    tree = grower.grow(Settings("gini", 3, max_depth=depth), 0, range(1), 1, weights=weights)
    assert_array_equal(grower.predictions(tree, X, 2), tree.sums(X, 1).argmax(axis=1))
