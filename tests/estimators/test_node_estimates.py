"""Out-of-bag node estimates, against their definition written out slowly."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from support import oob_chances

import bagwood
from bagwood import BaggingRegressor, RandomForestClassifier, RandomForestRegressor
from bagwood.engine.oob_leaves import OobLeaves
from bagwood.estimators.base import fitted_of

pytestmark = pytest.mark.filterwarnings("ignore:.*in every bootstrap")
N = 70


class Case:
    """A fitted model, with each member's paths and out-of-bag rows."""

    def __init__(self, name, params, outputs=1, weighted=False, grouped=False):
        rng = np.random.default_rng(0)
        X = pd.DataFrame(rng.normal(size=(N + 40, 3)), columns=list("abc"))
        y = X.to_numpy()[:N, :outputs] + rng.normal(size=(N, outputs))
        X["level"] = rng.choice(list("pqrstu"), len(X))
        X.loc[::7, "b"] = np.nan
        self.X, self.truth = X, y
        if name.endswith("Classifier"):
            y = np.digitize(y, [-0.5, 0.5])
            self.truth = np.eye(3)[y].reshape(N, -1)
        weights = rng.choice([0, 0.37, 1.13, 2.9], N) if weighted else None
        groups = rng.integers(25, size=N) if grouped else None
        self.model = getattr(bagwood, name)(
            n_estimators=4, leaf_estimate="oob", oob_score=True, random_state=0, **params
        ).fit(X[:N], y.squeeze(), sample_weight=weights, groups=groups)
        self.weights = weights if weighted else np.ones(N)
        for label, weight in params.get("class_weight", {}).items():
            self.weights = self.weights * np.where(y[:, 0] == label, weight, 1)
        self.weights = self.weights / oob_chances(self.model)
        self.units = groups if grouped else np.arange(N)
        columns = getattr(self.model, "estimators_features_", [slice(None)] * 4)
        self.paths = [
            tree.decision_path(X.iloc[:, own]).toarray().astype(bool)
            for tree, own in zip(self.model.estimators_, columns, strict=True)
        ]
        self.left_out = [
            ~np.isin(self.units, self.units[bag]) for bag in self.model.estimators_samples_
        ]

    def reaching(self, t, node):
        return self.paths[t][:N, node] & self.left_out[t] & (self.weights > 0)

    def mean(self, rows):
        return np.average(self.truth[rows], axis=0, weights=self.weights[rows])

    def answer(self, row, members, heard=True):
        counted, ancestors = [], []
        for t in members:
            for climbed, node in enumerate(np.flatnonzero(self.paths[t][row])[::-1]):
                if (rows := self.reaching(t, node) & heard).any():
                    value = self.mean(rows)
                    if getattr(self.model, "voting", "") == "hard":
                        value = np.eye(3)[value.argmax()]
                    (ancestors if climbed else counted).append(value)
                    break
        return np.mean(counted or ancestors or [self.truth[0] * np.nan], axis=0), bool(counted)


@pytest.fixture(
    scope="module",
    params=[
        ("RandomForestClassifier", {}),
        ("RandomForestClassifier", {"voting": "hard"}),
        ("RandomForestClassifier", {"class_weight": {0: 3, 1: 1, 2: 0.5}}, 1, True),
        ("RandomForestClassifier", {}, 2),
        ("ExtraTreesClassifier", {"max_samples": 0.6}, 1, False, True),
        ("BaggingClassifier", {"max_features": 3}),
        ("RandomForestRegressor", {"ccp_alpha": 0.01}),
        ("RandomForestRegressor", {"criterion": "absolute_error"}, 2),
        ("BaggingRegressor", {}, 1, True, True),
    ],
    ids=str,
)
def case(request):
    return Case(*request.param)


def test_every_node_has_the_count_and_mean_of_its_out_of_bag_rows(case):
    uncounted = 0
    for t, member in enumerate(case.model.estimators_):
        tree = member.tree_
        assert tree.oob_value.shape == (tree.node_count, tree.n_outputs, tree.max_n_classes)
        for node in range(tree.node_count):
            rows = case.reaching(t, node)
            assert tree.oob_count[node] == rows.sum()
            expected = case.mean(rows) if rows.any() else np.nan
            np.testing.assert_allclose(tree.oob_value[node].ravel(), expected, atol=1e-12)
            uncounted += not rows.any()
    assert uncounted


def test_prediction_is_the_mean_of_counted_leaves_or_else_of_ancestors(case):
    expected, counted = zip(*(case.answer(i, range(4)) for i in range(N + 40)), strict=True)
    assert any(counted)
    model = pickle.loads(pickle.dumps(case.model))
    predicted = getattr(model, "predict_proba", model.predict)(case.X)
    predicted = np.hstack(predicted) if isinstance(predicted, list) else predicted
    np.testing.assert_allclose(predicted.reshape(N + 40, -1), expected, atol=1e-12)


def test_ancestors_answer_where_every_leaf_is_uncounted():
    case = Case("RandomForestRegressor", {})
    answers = [case.answer(i, range(4)) for i in range(N + 40)]
    rows = [i for i, (_, counted) in enumerate(answers) if not counted]
    assert rows
    expected = [answers[i][0][0] for i in rows]
    np.testing.assert_allclose(case.model.predict(case.X.iloc[rows]), expected)


def test_out_of_bag_predictions_leave_out_the_rows_own_group(case):
    expected = [
        case.answer(i, [t for t in range(4) if case.left_out[t][i]], case.units != case.units[i])[0]
        for i in range(N)
    ]
    model = case.model
    found = getattr(model, "oob_prediction_", None)
    if found is None:
        found = model.oob_decision_function_.reshape(N, 3, -1).transpose(0, 2, 1)
    present = case.weights > 0
    np.testing.assert_allclose(
        found.reshape(N, -1)[present], np.array(expected)[present], atol=1e-9
    )


def test_stored_arrays_pass_their_check_and_damaged_ones_fail(case):
    trees = fitted_of(case.model).trees
    state = trees.get(OobLeaves).pack()
    OobLeaves.unpack(state, trees)
    for name, value in state.items():
        for damaged in (value[:-1], value.astype("f4")):
            with pytest.raises(ValueError, match="wrong type or shape"):
                OobLeaves.unpack(state | {name: damaged}, trees)
    with pytest.raises(ValueError, match="outside its leaf"):
        OobLeaves.unpack(state | {"cells": state["cells"] + 10**6}, trees)


@pytest.fixture
def noise():
    rng = np.random.default_rng(1)
    return rng.normal(size=(600, 4)), rng.integers(2, size=600)


def test_noise_gets_no_credit(noise):
    model = RandomForestClassifier(40, leaf_estimate="oob", oob_score=True, random_state=0)
    assert model.fit(*noise).oob_score_ < 0.56


def test_warm_start_threads_and_sparse_rows_change_nothing(noise):
    X, y = noise
    whole = RandomForestRegressor(6, leaf_estimate="oob", random_state=0, n_jobs=1).fit(X, y)
    grown = RandomForestRegressor(2, leaf_estimate="oob", random_state=0, warm_start=True)
    grown.fit(X, y).predict(X)
    grown.set_params(n_estimators=6).fit(sparse.csr_array(X), y)
    np.testing.assert_array_equal(grown.predict(sparse.csr_array(X)), whole.predict(X))
    with pytest.raises(ValueError, match=r"leaf_estimate.*same data"):
        grown.set_params(n_estimators=8).fit(X[1:], y[1:])


def test_a_refit_forgets_the_estimates(noise):
    model = RandomForestRegressor(3, leaf_estimate="oob", random_state=0).fit(*noise)
    model.set_params(leaf_estimate="in_bag").fit(*noise)
    plain = RandomForestRegressor(3, random_state=0).fit(*noise)
    np.testing.assert_array_equal(model.predict(noise[0]), plain.predict(noise[0]))
    with pytest.raises(AttributeError, match="leaf_estimate"):
        _ = model[0].tree_.oob_count


@pytest.mark.parametrize(
    ("model", "rows", "message"),
    [
        (RandomForestRegressor(bootstrap=False), 50, "leave rows out"),
        (RandomForestRegressor(monotonic_cst=[1, 0, 0, 0]), 50, "monotonic_cst"),
        (BaggingRegressor(Ridge()), 50, "estimator is a tree"),
        (RandomForestRegressor(), 1, "no out-of-bag row"),
    ],
)
def test_refusals(noise, model, rows, message):
    with pytest.raises(ValueError, match=message):
        model.set_params(leaf_estimate="oob").fit(noise[0][:rows], noise[1][:rows])
    assert not hasattr(model, "estimators_")
