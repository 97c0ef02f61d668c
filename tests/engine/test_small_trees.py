"""Runs of small trees are added up without a walk, and must give the walk's very bits."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bagwood as bw
from bagwood.engine.kernel import core
from bagwood.engine.runs import Runs
from bagwood.engine.trees import Trees
from bagwood.estimators.base import fitted_of


def table(rows, seed, levels=300):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3))).add_prefix("x")
    X["few"] = rng.choice(list("abcde"), rows)
    X["many"] = "level " + pd.Series(rng.integers(levels, size=rows)).astype(str)
    y = X.x0 + X.x1 * (X.few == "a") + rng.normal(size=rows)
    return X.mask(rng.random(X.shape) < 0.1), y


def small_runs(runs):
    return [run for run, part in runs.parts if isinstance(part, core.SmallTrees)]


@pytest.mark.threaded
@pytest.mark.parametrize("leaves", [2, 40, 256])
@pytest.mark.parametrize("target", ["value", "values", "classes"])
def test_the_sums_are_the_walks(target, leaves):
    X, y = table(1500, 0, levels=100 if leaves == 256 else 300)
    y = {"value": y, "values": np.column_stack([y, y**2]), "classes": y.round().clip(-1, 1)}[target]
    kind = bw.ExtraTreesClassifier if target == "classes" else bw.ExtraTreesRegressor
    fitted = fitted_of(kind(35, max_leaf_nodes=leaves, bootstrap=True, random_state=0).fit(X, y))
    rows = fitted.read(pd.concat([X[:300], table(301, 1, levels=400)[0]]), "model", n_jobs=1)
    weights = np.random.default_rng(0).random(35)

    runs = Runs.of(fitted.trees)
    assert small_runs(runs) == [slice(0, 35)]
    for threads, by in ((1, None), (3, weights)):
        expected = fitted.trees.sums(rows, 1, None, by)
        np.testing.assert_array_equal(runs.sums(rows, threads, by), expected)


def test_rows_on_a_threshold_and_large_trees_between_the_runs():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 2)), rng.normal(size=2000)
    parts = [
        fitted_of(bw.RandomForestRegressor(n, max_leaf_nodes=leaves).fit(X, y)).trees
        for n, leaves in ((20, 200), (2, 257), (3, 5), (1, None), (17, 9))
    ]
    trees = Trees.join(parts)
    cuts = trees.nodes["threshold"][trees.nodes["left"] > 0]
    rows = np.column_stack([cuts, np.nextafter(cuts, -np.inf)])
    rows = np.vstack([rows, rows[:, ::-1]])

    runs = Runs.of(trees)
    assert small_runs(runs) == [slice(0, 20), slice(26, 43)]
    for form in (np.asarray, np.asfortranarray, np.float32, sparse.csr_array):
        np.testing.assert_array_equal(runs.sums(form(rows), 2, None), trees.sums(form(rows), 1))


def test_a_batch_and_importances_keep_no_index_of_the_leaves_targets():
    X = np.random.default_rng(0).random((200, 2))
    saved = pickle.dumps(bw.RandomForestRegressor(20, uncertainty=True).fit(X, X[:, 0]))
    model = pickle.loads(saved)
    assert model.predict(X).shape == (200,) and model.feature_importances_.argmax() == 0
    assert "row_start" not in vars(fitted_of(model).trees)


def test_infinity_is_refused():
    X = np.random.default_rng(0).random((200, 2))
    model = bw.RandomForestRegressor(20, max_depth=2).fit(X, X[:, 0])
    X[70, 1] = np.inf
    with pytest.raises(ValueError, match="infinit"):
        model.predict(X)
