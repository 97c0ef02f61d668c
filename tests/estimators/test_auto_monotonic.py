"""AutoForest's `monotonic_cst`, on grids, against targets that would rather break it."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from bagwood import AutoForestClassifier, AutoForestRegressor

LOSSES = ["squared_error", "poisson", "gamma", "tweedie", "classes"]


def fit(loss, X, score, rng, signs):
    if loss == "classes":
        model, y = AutoForestClassifier(), score + rng.logistic(size=len(score)) > 0
    else:
        model, y = AutoForestRegressor(loss=loss), rng.gamma(5, np.exp(score))
    return model.set_params(monotonic_cst=signs, random_state=0, n_jobs=1).fit(X, y)


def along(model, rows, column, grid):
    """(rows, grid): the predictions with each value of the grid in this column."""
    cells = np.repeat(rows, len(grid), axis=0)
    cells[:, column] = np.tile(grid, len(rows))
    predict = getattr(model, "decision_function", model.predict)
    return predict(cells).reshape(len(rows), -1)


@pytest.mark.parametrize("seed", range(10))
def test_no_prediction_moves_against_a_constraint(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 5))
    X[:, 4] = rng.integers(4, size=400)
    sign = rng.choice([-1, 1])
    score = sign * (X[:, 0] - X[:, 1]) / 2 + np.sin(3 * X[:, 0]) + np.tanh(X[:, 1] * X[:, 2])
    if seed % 2:  # gaps, which say something themselves
        gaps = rng.random(X.shape) < 0.15
        X[gaps], score = np.nan, score + gaps[:, 0] - gaps[:, 1]
    signs = [sign, -sign, 0, 1, 0]
    model = fit(LOSSES[seed % 5], X, score, rng, signs)
    grid = np.r_[-1e6, np.linspace(-3, 3, 60), 1e6]
    for column in (0, 1, 3):
        steps = signs[column] * np.diff(curves := along(model, X[:40], column, grid))
        assert steps.min() >= -1e-12 * abs(curves).max()
        assert column == 3 or steps.sum(axis=1).mean() > 0.5
    assert (np.diff(along(model, X[:40], 2, grid)) * [[[1]], [[-1]]]).min(axis=(1, 2)).max() < 0


def test_a_sparse_table_keeps_to_constraints():
    rng = np.random.default_rng(0)
    X = np.zeros((600, 2000))
    X[:, :3] = rng.normal(size=(600, 3)) * (rng.random((600, 3)) < 0.6)
    score = X[:, 0] - X[:, 1] + np.sin(4 * X[:, 0]) + np.sin(4 * X[:, 1])
    X[:30, 1] = np.nan
    model = fit("poisson", sparse.csr_array(X), score, rng, [1, -1] + [0] * 1998)
    for column, sign in enumerate((1, -1)):
        steps = sign * np.diff(along(model, X[25:35], column, np.linspace(-3, 3, 41)))
        assert steps.min() >= -1e-9
        assert steps.sum(axis=1).min() > 1


def test_a_constraint_by_name_leaves_missing_values_their_own_effect():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": pd.date_range("2020", periods=500), "age": rng.random(500)})
    X.loc[::4, "age"] = np.nan
    y = X.age.fillna(-2) + rng.normal(0, 0.1, 500)
    model = AutoForestRegressor(monotonic_cst={"age": 1}, random_state=0).fit(X, y)
    rows = pd.DataFrame({"day": X.day[9], "age": [np.nan, 0.1, 0.5, 0.9]})
    assert model.predict(rows) == pytest.approx([-2, 0.1, 0.5, 0.9], abs=0.1)


@pytest.mark.parametrize(
    ("signs", "n_classes", "message"),
    [
        ([1], 2, "for each of X's 2"),
        ({"size": 1}, 2, "'size', which is not a column"),
        ({"town": 1}, 2, "is a category"),
        ([1, 0], 3, "multiclass"),
    ],
)
def test_constraints_that_cannot_hold_are_refused(signs, n_classes, message):
    X = pd.DataFrame({"age": np.arange(30), "town": list("abc") * 10})
    with pytest.raises(ValueError, match=message):
        AutoForestClassifier(monotonic_cst=signs).fit(X, np.arange(30) % n_classes)
