"""Importances' p-values, by simulation and against their definition; and rare events."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsRegressor

import bagwood as bw
from bagwood.analysis.importance import held_out_importance
from bagwood.estimators.base import fitted_of
from bagwood.fitting.evidence import SplitTest, Witness
from bagwood.tasks import Regression


def correlated(random, rows):
    """The first column is independent of the six others, which are nearly one."""
    X = random.normal(size=(rows, 7))
    X[:, 1:] = random.normal(size=(rows, 1)) + 0.2 * X[:, 1:]
    return X


def simulate(kind, seed):
    """Only the first column tells anything."""
    random = np.random.default_rng(seed)
    X = correlated(random, 1200 if kind == "rare" else 200)
    y, groups = X[:, 0] + random.normal(size=len(X)), None
    model = bw.RandomForestRegressor(30, random_state=seed, n_jobs=1)
    if kind == "rare":
        model, y = bw.RandomForestClassifier(30, random_state=seed, n_jobs=1), y + X[:, 0] > 4.2
    elif kind == "levels":
        X[:, 1:] = random.integers([2, 2, 10, 10, 60, 60], size=(200, 6))
        model.set_params(categorical_features=[3, 4, 5, 6])
    elif kind == "groups":
        groups = np.arange(200) // 8
        X[:, 1:] = random.normal(size=(25, 6))[groups]
        y += X[:, 0] + 2 * random.normal(size=25)[groups]
    elif kind == "survival":
        model = bw.RandomSurvivalForest(20, random_state=seed, n_jobs=1)
        y = np.column_stack([random.random(200) < 0.7, np.exp(y)])
    elif kind == "learners":
        model = bw.BaggingRegressor(Ridge(), 5, random_state=seed, n_jobs=1)
    return bw.OutOfBag(model.fit(X, y, groups=groups), X, y).importance().p_values


@pytest.mark.parametrize("kind", ["values", "rare", "levels", "groups", "survival", "learners"])
def test_noise_keeps_its_level_and_signal_is_found(kind):
    found = np.array([simulate(kind, seed) for seed in range(5)])
    assert found[:, 0].max() < 0.01
    assert np.mean(found[:, 1:] < 0.05) < 0.15 and found[:, 1:].min() > 0.001


@pytest.mark.parametrize("classes", [0, 3])
def test_split_evidence_is_a_covariance_within_each_node(classes):
    random = np.random.default_rng(0)
    X = random.normal(size=(160, 3))
    y = X[:, 0] + random.normal(size=160)
    y = np.digitize(y, [-0.5, 0.5]) if classes else np.column_stack([y, X[:, 1] + y]) * [1, 50]
    kind = bw.DecisionTreeClassifier if classes else bw.DecisionTreeRegressor
    model = kind(min_samples_leaf=5).fit(X[:80], y[:80])
    fitted, tree = fitted_of(model), model.tree_
    weights, rows = random.dirichlet(np.ones(160)), np.arange(160)

    scale = 1 if classes else 1 / np.sqrt(np.diag(np.cov(y.T, aweights=weights, ddof=0)))
    truth = np.eye(3)[y] if classes else y * scale
    values, sizes = tree.value.reshape(tree.node_count, -1) * scale, tree.n_node_samples

    def evidence(judging):
        passes, wanted = (
            (model.decision_path(X).toarray() > 0) & judging[:, None],
            np.zeros((3, 160)),
        )
        for node in np.flatnonzero((tree.children_left >= 0) & passes.any(axis=0)):
            left, right, own = tree.children_left[node], tree.children_right[node], passes[:, node]
            step = values[right] - values[left]
            step *= np.sqrt(sizes[left] * sizes[right] / sizes[node])
            pair = np.array([truth[own] @ step, passes[own, right]])
            pair -= np.average(pair, axis=1, weights=weights[own], keepdims=True)
            wanted[tree.feature[node], own] += weights[own] * pair.prod(axis=0)
        return wanted / weights[judging].sum()

    witness = Witness(fitted.task, y.reshape(160, -1).astype(float), weights, rows)
    test = SplitTest(witness, X, weights, np.arange(3))
    test.add(fitted.trees, np.packbits([rows >= 80], axis=1, bitorder="little"), 1)
    assert_allclose(test.observed.parts[:, test.rows.folds], evidence(rows >= 80), atol=1e-12)
    assert_allclose(test.observed.squares, evidence(rows >= 80).sum(axis=1) ** 2)
    assert_allclose(test.apparent, evidence(rows >= 0).sum(axis=1))


def test_a_dates_parts_give_evidence_for_it_and_an_unused_column_has_none():
    days = pd.date_range("2020-01-01", periods=200)
    X = pd.DataFrame({"same": 1, "day": days})
    model = bw.RandomForestRegressor(10, date_features="calendar", random_state=0)
    found = bw.OutOfBag(model.fit(X, days.day_of_week), X, days.day_of_week).importance()
    assert found.p_values[0] == 1 and found.p_values[1] < 1e-6
    assert found.to_frame()["p_value"].to_list() == found.p_values[::-1].tolist()
    del vars(found)["p_values"]  # as in an earlier release
    assert np.isnan(pickle.loads(pickle.dumps(found)).p_values).all()


def held_out(model, X, y, random):
    model.fit(X[::2], y[::2])
    X, y = X[1::2], y[1::2, None]

    def shuffle(j):
        donors, shuffled = random.permutation(len(X)), X.copy()
        shuffled[:, j] = X[donors, j]
        return donors, model.predict(shuffled)[:, None]

    shuffled = [[shuffle(j), shuffle(j)] for j in range(X.shape[1])]
    scores = model.predict(X)[:, None]
    names = list("abcdefg")[: X.shape[1]]
    return held_out_importance(names, Regression(1), y, None, None, scores, shuffled)


@pytest.mark.parametrize("model", [Ridge(), bw.DecisionTreeRegressor(min_samples_leaf=5)])
def test_held_out_rows_test_any_model(model):
    random, found = np.random.default_rng(0), []
    for _ in range(10):
        X = correlated(random, 2000)
        found.append(held_out(model, X, X[:, 0] + random.normal(size=2000), random))
    p_values = np.array([x.p_values for x in found])
    assert p_values[:, 0].max() < 1e-9 and np.mean(p_values[:, 1:] < 0.05) < 0.1
    assert np.mean([x.mean[0] for x in found]) == pytest.approx(1, abs=0.1)


def test_held_out_rows_show_columns_that_work_only_together():
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 3))
    found = held_out(KNeighborsRegressor(), X, np.sign(X[:, 0] * X[:, 1]), random)
    assert (found.p_values < 0.01).tolist() == [True, True, False]


def test_a_rare_flag_that_never_meets_a_rare_event_is_no_evidence():
    """Of 40 rows, none has an event of 2% nearly half the time, and then they all seem to agree."""
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=2000), np.arange(2000) < 40])
    y = (random.random(2000) < 0.02) & (X[:, 1] == 0)
    forest = bw.RandomForestClassifier(150, max_depth=2, random_state=0).fit(X, y)
    assert bw.OutOfBag(forest, X, y).importance().p_values[1] > 0.1
    assert held_out(Ridge(), X, y * 1.0, random).p_values[1] > 0.1


def brier_skill(y, shares, weights):
    known = ~np.isnan(shares)
    y, shares, weights = y[known], shares[known], weights[known]
    rate = np.average(y, weights=weights)
    return 1 - np.average((y - shares) ** 2, weights=weights) / (rate * (1 - rate))


@pytest.mark.filterwarnings("ignore:.*no out-of-bag prediction")
@pytest.mark.parametrize("weighed", [False, True])
@pytest.mark.parametrize("leaves", ["in_bag", "oob"])
def test_a_rare_event_is_followed_by_a_proper_score(weighed, leaves):
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 3))
    y = X[:, 0] + random.normal(size=600) > 2
    weights = random.integers(1, 4, 600) if weighed else None
    model = bw.RandomForestClassifier(6, min_samples_leaf=9, leaf_estimate=leaves, random_state=0)
    oob = bw.OutOfBag(model.fit(X, y, weights), X, y, weights)
    assert (oob.metric, oob.curve_metric) == ("accuracy", "d2_brier_score")
    skills, areas = oob.curve(), oob.curve("roc_auc")
    given = weights if weighed else np.ones(600)
    for n in (1, 6):
        first = model.set_params(n_estimators=n).fit(X, y, weights)
        shares = bw.OutOfBag(first, X, y, weights).prediction[:, 1]
        known = ~np.isnan(shares)
        area = roc_auc_score(y[known], shares[known], sample_weight=given[known])
        assert (skills[n - 1], areas[n - 1]) == pytest.approx((brier_skill(y, shares, given), area))

    found, plain = oob.importance(), oob.importance("neg_brier_score")
    rate = np.average(y, weights=weights)
    assert found.metric == "d2_brier_score"
    assert_allclose(found.mean, plain.mean / (rate * (1 - rate)))
    assert_allclose(found.p_values, oob.importance("accuracy").p_values)
    assert found.p_values.argmin() == 0
