"""Bags that are drawn by weight, and out-of-bag estimates that stay honest under them."""

import numpy as np
import pytest
import sklearn.ensemble
import sklearn.tree
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.dummy import DummyRegressor
from support import make, oob_chances, sample

import bagwood as bw


def draws(model, n_rows):
    return np.array([np.bincount(bag, minlength=n_rows) for bag in model.estimators_samples_])


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("RandomForestRegressor", {"max_depth": 1}),
        ("BaggingRegressor", {"estimator": DummyRegressor(), "n_jobs": 1}),
    ],
)
def test_rows_are_drawn_by_weight_and_members_count_the_draws_alone(name, params):
    X, y = sample(n=200)
    weights = np.repeat([0, 1, 3, 40], [20, 100, 60, 20])
    model = make(name, n_estimators=400, **params).fit(X, y, weights)
    counts = draws(model, 200)
    for weight in (0, 1, 3, 40):
        expected = (180 - 180 // 8) * weight / weights.sum()
        assert counts[:, weights == weight].mean() == pytest.approx(expected, rel=0.03)
    assert (counts[:, weights == 40] == 0).mean() == pytest.approx(1 / 8, abs=0.015)
    assert (counts[:8] == 0).any(axis=0).all()
    first = model.estimators_[0]
    root = first.constant_ if name.startswith("Bagging") else first.tree_.value[0]
    assert root.item() == pytest.approx(np.average(y, weights=counts[0]))


def test_what_draws_of_groups_and_classes_cannot_express_acts_in_the_leaves():
    X, y = np.zeros((400, 1)), np.arange(400) % 2
    weights = np.where(y, 3.0, 1.0) * np.repeat([1, 2], 200)
    grouped = make("RandomForestClassifier").fit(X, y, weights, groups=np.arange(400) // 2)
    stratified = make("RandomForestClassifier", sampling="stratified").fit(X, y, weights)
    for model in (grouped, stratified):
        assert_allclose(model.predict_proba(X[:1]), [[0.25, 0.75]])
        counts = draws(model, 400)
        assert counts[:, 200:].sum() / counts[:, :200].sum() == pytest.approx(2, rel=0.15)


def test_balanced_weights_raise_the_rare_recall_and_every_row_is_scored():
    X, y = make_classification(6000, 8, n_informative=5, weights=[0.95], random_state=1)
    rare = (np.arange(6000) >= 2000) & (y == 1)

    def fit(library, class_weight, **params):
        model = library.RandomForestClassifier(60, class_weight=class_weight, random_state=0)
        return model.set_params(**params).fit(X[:2000], y[:2000])

    model = fit(bw, "balanced", oob_score="recall")
    recall = model.predict(X[rare]).mean()
    assert recall > fit(bw, None).predict(X[rare]).mean() + 0.05
    assert recall > fit(sklearn.ensemble, "balanced").predict(X[rare]).mean() - 0.06
    assert not np.isnan(model.oob_decision_function_).any()
    assert model.oob_score_ == pytest.approx(recall, abs=0.12)


def test_one_members_left_out_rows_stand_for_all_the_rows():
    X, y = np.zeros((2000, 1)), np.arange(2000) % 10 == 0
    weights = np.where(y, 27.0, 1.0)  # three quarters of the whole
    model = make("RandomForestClassifier", n_estimators=80).fit(X, y, weights)
    assert bw.OutOfBag(model, X, y, weights).member_scores().mean() == pytest.approx(0.75, abs=0.02)
    model.set_params(leaf_estimate="oob").fit(X, y, weights)
    assert model.predict_proba(X[:1])[0, 1] == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize("heaviest", [1.5, 20])
@pytest.mark.parametrize(
    ("params", "groups"),
    [({"max_samples": 0.7}, None), ({"sampling": "balanced"}, None), ({}, np.arange(400) // 2)],
)
def test_the_chances_of_being_left_out_are_what_many_bags_show(params, groups, heaviest):
    X, y = np.zeros((400, 1)), np.arange(400) < 160
    weights = np.where(np.arange(400) % 20 < 2, heaviest, 1)
    model = make("RandomForestClassifier", n_estimators=400, **params).fit(X, y, weights, groups)
    seen, expected = (draws(model, 400) == 0).mean(axis=0), oob_chances(model)
    for chance in np.unique(expected):
        assert seen[expected == chance].mean() == pytest.approx(chance, abs=0.015)


def test_a_warm_start_under_other_class_weights_has_no_out_of_bag_score():
    X, y = sample("Classifier")
    model = make("RandomForestClassifier", n_estimators=30, warm_start=True, oob_score=True)
    model.fit(X, y).set_params(n_estimators=40, class_weight={0: 5})
    with pytest.raises(ValueError, match="same data and sampling"):
        model.fit(X, y)
    assert len(model.set_params(oob_score=False).fit(X, y)) == 40


@pytest.mark.parametrize("limit", [{"min_samples_leaf": 12}, {"min_samples_split": 25}])
def test_a_boosted_regressors_limits_count_repeats_as_scikit_learns_do(limit):
    X, y = sample(n=600)
    ours, theirs = (
        library.AdaBoostRegressor(
            sklearn.tree.DecisionTreeRegressor(**limit), n_estimators=15, random_state=0
        ).fit(X, y)
        for library in (bw, sklearn.ensemble)
    )
    leaves = [np.mean([tree.get_n_leaves() for tree in model]) for model in (ours, theirs)]
    assert leaves[0] == pytest.approx(leaves[1], rel=0.05)
    for tree in ours:
        sizes, split = tree.tree_.weighted_n_node_samples, tree.tree_.children_left >= 0
        assert sizes.min() >= tree.min_samples_leaf
        assert sizes[split].min() >= tree.min_samples_split


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array])
def test_other_learners_get_the_sparse_format_that_was_given(kind):
    seen = set()

    class Spy(DummyRegressor):
        def fit(self, X, y, sample_weight=None):
            seen.add(type(X))
            return super().fit(X, y, sample_weight)

        def predict(self, X):
            seen.add(type(X))
            return super().predict(X)

    X, y = sample()
    model = make("BaggingRegressor", estimator=Spy(), max_features=2, n_jobs=1).fit(kind(X), y)
    model.predict(kind(X))
    bw.OutOfBag(model, kind(X), y).importance()
    assert seen == {kind}


@pytest.mark.parametrize("name", ["ExtraTreesClassifier", "ExtraTreesRegressor"])
def test_whole_weights_grow_the_extra_trees_of_repeated_rows(name):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 60, 30))
    y, weights = rng.integers(3, size=60), rng.integers(4, size=60)
    model = getattr(bw, name)(3, random_state=0)
    expected = model.fit(X.repeat(weights, axis=0), y.repeat(weights)).apply(new)
    assert (model.fit(X, y, weights).apply(new) == expected).all()
