"""Single trees, against scikit-learn's wherever no tie can make them differ."""

import pickle

import numpy as np
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import partial_dependence, permutation_importance
from support import FORESTS, TREES, answers, make, sample

from bagwood import DecisionTreeClassifier, DecisionTreeRegressor


def twins(name, params, outputs=1):
    X, y = sample(name, 400, classes=2 if "monotonic_cst" in params else 3)
    X = X.astype(np.float32)
    y = np.abs(y) if params.get("criterion") == "poisson" else y
    y = y if outputs == 1 else np.column_stack([y, np.roll(y, 1)])
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    params = {"min_samples_leaf": 12} | params
    theirs = getattr(sklearn.tree, name)(**params, random_state=0).fit(X, y, weights)
    return make(name, **params).fit(X, y, weights), theirs, X, y, weights


SHARED = [
    {},
    {"max_depth": 3},
    {"min_samples_split": 0.2},
    {"min_samples_leaf": 0.1},
    {"min_weight_fraction_leaf": 0.08},
    {"max_leaf_nodes": 7},
    {"min_impurity_decrease": 0.01},
    {"ccp_alpha": 0.01},
    {"monotonic_cst": [1, -1, 0, 0]},
]
CASES = [(name, params, 1) for name in TREES for params in SHARED] + [
    (TREES[0], {"criterion": "entropy"}, 1),
    # Without the least decrease, scikit-learn splits two pure nodes on rounding noise.
    (
        TREES[0],
        {"criterion": "log_loss", "monotonic_cst": [1, 0, 0, 0], "min_impurity_decrease": 1e-9},
        1,
    ),
    (TREES[0], {"class_weight": {0: 3, 2: 0.5}}, 1),
    (TREES[0], {}, 2),
    (TREES[0], {"criterion": "entropy", "ccp_alpha": 0.02}, 2),
    (TREES[1], {}, 2),
    (TREES[1], {"criterion": "poisson"}, 1),
    (TREES[1], {"criterion": "absolute_error", "max_depth": 3}, 1),
    (TREES[1], {"criterion": "absolute_error", "max_depth": 3, "ccp_alpha": 0.02}, 2),
]


@pytest.mark.parametrize(("name", "params", "outputs"), CASES, ids=str)
def test_the_tree_is_scikit_learns(name, params, outputs):
    if params.get("criterion") == "absolute_error":
        pytest.importorskip("sklearn", minversion="1.8")  # older ones give other impurities
    ours, theirs, X, *_ = twins(name, params, outputs)
    assert_allclose(answers(ours, X), answers(theirs, X), atol=1e-12)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    # The two number their nodes differently, but a row's path is in order of depth in both.
    own, other = (tree.decision_path(X).indices for tree in (ours, theirs))
    arrays = "feature threshold value impurity n_node_samples weighted_n_node_samples"
    for array in arrays.split():
        mine, expected = getattr(ours.tree_, array), getattr(theirs.tree_, array)
        assert_allclose(mine[own], expected[other], atol=1e-9, err_msg=array)
        assert not mine.flags.writeable


@pytest.mark.parametrize("name", TREES)
def test_pruning_path(name):
    ours, theirs, *data = twins(name, {})
    path, expected = (tree.cost_complexity_pruning_path(*data) for tree in (ours, theirs))
    assert_allclose(path.ccp_alphas, expected.ccp_alphas, atol=1e-12)
    assert_allclose(path.impurities, expected.impurities)
    leaves = [ours.set_params(ccp_alpha=a).fit(*data).get_n_leaves() for a in path.ccp_alphas]
    assert (np.diff(leaves) < 0).all() and leaves[-1] == 1


def test_the_threshold_goes_right_and_tree_says_so():
    tree = DecisionTreeClassifier().fit([[0.0], [2.0]], [0, 1])
    assert_array_equal(tree.predict([[np.nextafter(1, 0)], [1.0]]), [0, 1])
    assert tree.tree_.threshold[0] == np.nextafter(1, 0)


def test_constant_columns_use_up_no_draw():
    X = np.zeros((60, 30))
    X[:, 17] = np.arange(60)
    X[:, 3] = np.random.default_rng(0).normal(size=60)
    stump = DecisionTreeRegressor(max_features=2, max_depth=1)
    roots = [stump.set_params(random_state=s).fit(X, X[:, 17]).tree_.feature[0] for s in range(20)]
    assert set(roots) == {17}


def test_one_feature_a_node_is_drawn_uniformly():
    X, y = sample()
    forest = make("RandomForestRegressor", n_estimators=800, max_features=1, max_depth=1).fit(X, y)
    counts = np.bincount([tree.tree_.feature[0] for tree in forest])
    assert np.abs(counts - 200).max() < 4 * np.sqrt(800 * 3 / 16)


def test_random_cuts_are_uniform_between_the_extremes():
    X = np.array([[0.0], [0.1], [0.2], [10.0]])
    forest = make("ExtraTreesRegressor", n_estimators=600, max_depth=1).fit(X, X[:, 0])
    cuts = np.sort([tree.tree_.threshold[0] for tree in forest])
    assert np.abs(cuts / 10 - np.linspace(0, 1, 600)).max() < 0.07


def test_a_split_that_gains_nothing_is_still_made():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert_array_equal(DecisionTreeClassifier().fit(X, y).predict(X), y)


@pytest.mark.parametrize(("offset", "step"), [(2e12, 3), (0, 1e-300), (0, 1e140)])
def test_the_size_of_the_target_does_not_hide_a_step(offset, step):
    X = np.arange(300.0)[:, None]
    y = offset + step * (X[:, 0] >= 111)
    tree = DecisionTreeRegressor().fit(X, y)
    assert tree.get_n_leaves() == 2
    assert_array_equal(tree.predict(X), y)


def test_rounding_is_not_impurity():
    X, _ = sample()
    weights = np.random.default_rng(0).random(len(X))
    y = np.where(X[:, 1] > 0, 0.1, 1234.56)
    assert DecisionTreeRegressor().fit(X, y, weights).get_n_leaves() == 2


def test_a_tree_thousands_of_levels_deep():
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    tree = pickle.loads(pickle.dumps(DecisionTreeClassifier().fit(X, y)))
    assert tree.get_depth() == 2999
    assert_array_equal(tree.predict(X), y)


@pytest.mark.parametrize("name", FORESTS)
@pytest.mark.parametrize("sign", [1, -1])
def test_monotonic_constraints_hold_everywhere(name, sign):
    X, y = sample(name, 400, classes=2)
    X[::9, 1] = np.nan
    model = make(name, monotonic_cst=[0, sign, 0, 0]).fit(X, y)
    grid = np.repeat(X[:30, None], 50, axis=1)
    grid[:, :, 1] = np.linspace(-3, 3, 50)
    values = answers(model, grid.reshape(-1, 4)).reshape(30, 50, -1)[:, :, -1]
    assert (sign * np.diff(values) >= 0).all() and np.ptp(values, axis=1).any()


def test_scikit_learns_inspection_tools_work():
    X, y = sample(n=400)
    forest = make("RandomForestRegressor").fit(X, y)
    assert permutation_importance(forest, X, y, random_state=0).importances_mean.argmin() == 3
    rise = partial_dependence(forest, X, [0], grid_resolution=5).average[0]
    assert (np.diff(rise) > 0).all()
    dot = sklearn.tree.export_graphviz(forest.estimators_[0], filled=True)
    assert dot.count("->") == forest.estimators_[0].tree_.node_count - 1


@pytest.mark.parametrize("outputs", [1, 2])
def test_balanced_classes_with_row_weights_are_scikit_learns(outputs):
    X, y = sample()
    labels = np.column_stack([np.digitize(y, [-1, 0]), X[:, 0] > 1])[:, :outputs]
    ours, theirs = (
        kind(max_depth=1, class_weight="balanced").fit(X, labels, y**2)
        for kind in (DecisionTreeClassifier, sklearn.tree.DecisionTreeClassifier)
    )
    assert_allclose(ours.tree_.value, theirs.tree_.value, atol=1e-12)
    assert_array_equal(ours.n_classes_ * 2, theirs.n_classes_ * 2)
