"""AutoForest. The estimator checks, files, pickles and ONNX graphs are with the other models'."""

import io
from functools import cache
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
import shap
from model_zoo import fitted, new_rows, training
from scipy import optimize, sparse
from scipy.special import expit, softmax
from sklearn.inspection import partial_dependence
from support import answers, sample

import bagwood as bw
from bagwood.fitting.auto.blending import weigh
from bagwood.fitting.auto.problem import Problem
from bagwood.model.training import Reader
from bagwood.tasks import Classification

KINDS = ["AutoForestClassifier", "AutoForestRegressor"]
ZOO = ["auto", "auto_binary", "auto_regression"]


def auto(name, **params):
    return getattr(bw, name)(**{"random_state": 0, "n_jobs": 1} | params)


def explained(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@cache
def fit_and_test(name):
    X, y = sample(name, 4600)
    if name.endswith("Regressor"):
        y = y + 3 * (X[:, 3] > 0) * np.random.default_rng(1).normal(size=len(y))
    return auto(name).fit(X[:600], y[:600]), X[:600], y[:600], X[600:], y[600:]


@pytest.mark.parametrize("name", KINDS)
def test_it_beats_a_forest_and_knows_its_own_score(name):
    model, X, y, new, truth = fit_and_test(name)
    forest = getattr(bw, name.replace("Auto", "Random"))(random_state=0).fit(X, y)
    exact = np.eye(3)[truth] if name.endswith("Classifier") else truth
    ours, theirs = (np.mean((answers(each, new) - exact) ** 2) for each in (model, forest))
    assert ours < theirs
    assert model.oob_score_ == pytest.approx(model.score(new, truth), abs=0.08)
    table = pd.DataFrame(model.components_)
    assert list(table) == ["name", "weight", "oob_loss"]
    assert table["weight"].sum() == pytest.approx(1) and table["weight"].min() >= 0
    assert table["oob_loss"].min() == pytest.approx(ours * exact[0].size, rel=0.2)
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_.argmax() == 0


def test_sets_and_intervals_cover_and_intervals_widen_with_the_noise():
    model, _, _, new, truth = fit_and_test("AutoForestClassifier")
    assert 0.87 < model.predict_set(new)[np.arange(len(new)), truth].mean() < 0.94
    model, _, _, new, truth = fit_and_test("AutoForestRegressor")
    low, high = model.predict_interval(new, 0.8).T
    assert 0.76 < np.mean((low <= truth) & (truth <= high)) < 0.85
    assert np.mean((high - low)[new[:, 3] > 0]) > 1.5 * np.mean((high - low)[new[:, 3] < 0])


def test_a_smooth_function_of_two_columns_is_followed_and_shared_between_them():
    rng = np.random.default_rng(0)
    X, new = rng.uniform(-1, 1, (2, 1000, 7))
    model = auto("AutoForestRegressor").fit(X, np.sin(3 * (X[:, 0] - X[:, 1])) + X[:, 2] * X[:, 3])
    assert model.score(new, np.sin(3 * (new[:, 0] - new[:, 1])) + new[:, 2] * new[:, 3]) > 0.99
    assert model.feature_importances_[4:].sum() < 0.03
    product = new[:30, 2] * new[:30, 3]
    found = bw.shap_values(model, new[:30])
    assert found.values[:, 2] == pytest.approx(product / 2, abs=0.12)
    assert found.base_values[0] == pytest.approx(model.predict(X).mean(), abs=0.08)
    pairs = bw.shap_interaction_values(model, new[:30]).values
    assert pairs[:, 2, 3] == pytest.approx(product / 2, abs=0.12)


def test_noise_scores_no_better_than_chance():
    scores = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(150, 10)), rng.normal(size=150)
        targets = y > np.median(y), y
        scores.append([auto(x).fit(X, y).oob_score_ for x, y in zip(KINDS, targets, strict=True)])
    assert (np.mean(scores, axis=0) < [0.53, 0.005]).all()


def test_groups_keep_repeated_rows_from_vouching_for_each_other():
    rng, groups = np.random.default_rng(0), np.arange(240) // 4
    X, y = rng.normal(size=(60, 4))[groups], rng.normal(size=60)[groups]
    X += rng.normal(size=X.shape) / 1000  # measured again, and so no copies
    model = auto("AutoForestRegressor")
    assert model.fit(X, y, groups=groups).oob_score_ < 0.1 < 0.8 < model.fit(X, y).oob_score_
    with pytest.raises(ValueError, match="more than 1 group"):
        model.fit(X, y, groups=np.zeros(240))


@pytest.mark.parametrize("name", KINDS)
def test_weights_are_relative_and_rows_of_weight_zero_are_absent(name):
    X, y = sample(name, 90)
    weights = np.arange(90) % 3
    model, kept = auto(name).fit(X, y, weights), weights > 0
    without = auto(name).fit(X[kept], y[kept], 4.0 * weights[kept])
    assert (answers(model, X) == answers(without, X)).all()
    assert model.oob_score_ == without.oob_score_
    pulled = auto(name).fit(0 * X, np.arange(90) % 2, 1 + 8 * (np.arange(90) % 2))
    assert answers(pulled, X[:1]).ravel()[-1] == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("name", ZOO)
def test_threads_and_batches_change_no_bit(name):
    X, expected = new_rows(), answers(fitted(name), new_rows())
    for n_jobs in (1, 13):
        model = auto(type(fitted(name)).__name__, n_jobs=n_jobs, random_state=1)
        assert (answers(model.fit(*training(name)), X) == expected).all()
    assert (answers(model, X.iloc[7:8]) == expected[7]).all()


def test_the_weights_are_the_optimum():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(500, 3))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    scores = logits * [[[1]], [[2]], [[-1]]] + rng.normal(size=(3, 500, 3))
    problem = Problem.of(Reader(Classification, True).read(logits, y, None), None, 0, 1)

    def loss(x):
        return -np.log(softmax(np.tensordot(x[:3], scores, 1) + x[3:], 1)[range(500), y]).sum()

    best = optimize.minimize(loss, np.zeros(6), bounds=[(0, None)] * 3 + [(None, None)] * 3)
    found = weigh(problem, scores)
    assert found.weights == pytest.approx(best.x[:3], abs=0.005)
    assert loss(np.append(found.weights, found.intercept)) == pytest.approx(best.fun, abs=0.05)


@pytest.mark.parametrize("name", ZOO)
def test_shap_values_and_interactions_add_up_to_the_log_odds(name):
    model, X = fitted(name), new_rows(8)
    found, scores = bw.shap_values(model, X), explained(model, X)
    assert found.base_values + found.values.sum(axis=1) == pytest.approx(scores)
    assert bw.shap_interaction_values(model, X).values.sum(axis=2) == pytest.approx(found.values)
    if name != "auto_regression":
        linked = softmax(scores, 1) if name == "auto" else np.c_[expit(-scores), expit(scores)]
        assert model.predict_proba(X) == pytest.approx(linked)


@pytest.mark.parametrize("name", KINDS)
def test_shap_against_a_background_is_the_shapley_value(name):
    model, X, _, new, _ = fit_and_test(name)

    def worth(known):
        return explained(model, np.where(np.isin(range(4), known), new[0], X[:5])).mean(axis=0)

    found = bw.shap_values(model, new[:1], X[:5])
    others = [own for size in range(4) for own in combinations((1, 2, 3), size)]
    exact = sum((worth((0, *own)) - worth(own)) / (4 * comb(3, len(own))) for own in others)
    assert found.values[0, 0] == pytest.approx(exact)
    assert found.base_values[0] == pytest.approx(worth(()))


@pytest.mark.parametrize("name", ZOO)
def test_partial_dependence_is_the_mean_prediction(name):
    model, X = fitted(name), new_rows(20)
    for columns in (["day"], ["size", "town"]):
        found = bw.partial_dependence(model, X, columns, 3)
        for place in np.ndindex(found.average.shape[1:]):
            point = {x: own[k] for x, own, k in zip(columns, found.grid_values, place, strict=True)}
            mean = np.atleast_1d(answers(model, X.assign(**point)).mean(axis=0))
            assert found.average[:, *place] == pytest.approx(mean[-len(found.average) :])


def test_other_packages_are_refused_or_right():
    model, X, *_ = fit_and_test("AutoForestRegressor")
    with pytest.raises(ValueError, match="cannot hold this AutoForestRegressor"):
        bw.to_sklearn(model)
    with pytest.raises(ValueError, match="not yet supported by TreeExplainer"):
        shap.TreeExplainer(model)
    theirs = partial_dependence(model, X[:30], [0], grid_resolution=4)
    ours = bw.partial_dependence(model, X[:30], 0, theirs.grid_values[0])
    assert ours.average == pytest.approx(theirs.average)


def test_dates_get_their_calendar_unless_asked_and_a_file_remembers_that():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=200)})
    y = (days["day"].dt.day_of_week > 4) * 1.0
    for kind, works in (("calendar", True), ("ordered", False)):
        model = auto("AutoForestRegressor", date_features=kind).fit(days[:150], y[:150])
        model.save(file := io.BytesIO())
        model = bw.load(io.BytesIO(file.getvalue()))
        assert (model.date_features, model.score(days[150:], y[150:]) > 0.9) == (kind, works)


def test_a_trend_is_followed_but_a_wild_value_is_not():
    X = np.random.default_rng(0).normal(size=(200, 8))
    model = auto("AutoForestRegressor").fit(X, 1e9 + X.sum(axis=1))
    assert model.oob_score_ > 0.98
    assert abs(model.predict(np.full((1, 8), 1e300)) - 1e9) < 40


@pytest.mark.parametrize(
    ("n", "columns", "labels"),
    [(20, 3, [0, 1]), (42, 3, [0, 1] * 20 + [2, 2]), (200, 3, range(100)), (30, 2000, [0, 1])],
)
def test_edge_sizes(n, columns, labels):
    y = np.resize(labels, n)
    X = np.random.default_rng(0).normal(size=(n, columns)) / 50 + y[:, None]
    model = auto("AutoForestClassifier").fit(X, y)
    assert model.predict_proba(X).sum(axis=1) == pytest.approx(1)
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("name", KINDS)
def test_tables_with_nothing_to_learn(name):
    X = np.column_stack([np.ones(12), np.full(12, np.nan), np.arange(12)])
    assert (auto(name).fit(X, np.full(12, 7)).predict(X) == 7).all()
    assert np.ptp(answers(auto(name).fit(X[:, :2], np.arange(12) % 2), X[:, :2]), 0).max() == 0
    assert len(auto(name).fit(X[:2], [0, 1]).predict(X)) == 12


def test_a_large_table_has_fewer_bags_and_sparse_input_is_taken():
    X, y = sample(n=6100, columns=3)
    model = auto("AutoForestRegressor").fit(sparse.csr_array(X.round()), y.round() > 0)
    assert np.isnan(model.oob_prediction_).mean() == pytest.approx(0.5, abs=0.01)
    assert model.oob_score_ == pytest.approx(model.score(X.round(), y.round() > 0), abs=0.03)


def test_a_long_table_boosts_its_network_twice_and_counts_it_once():
    X, y = sample(n=8100, columns=3)
    model = auto("AutoForestRegressor").fit(X[:6100], y[:6100])
    assert sum(name.startswith("network +") for name in model.components_["name"]) == 2
    assert model.oob_score_ == pytest.approx(model.score(X[6100:], y[6100:]), abs=0.02)


def test_progress_is_shown(capsys):
    auto("AutoForestRegressor", verbose=1).fit(*sample(n=30))
    assert "6/6" in capsys.readouterr().err


def test_the_small_difference_of_two_like_columns_is_followed():
    X = np.random.default_rng(0).normal(size=(1500, 4))
    X[:, 1] = X[:, 0] + X[:, 1] / 8
    y = np.cos(12 * (X[:, 0] - X[:, 1]))
    assert auto("AutoForestRegressor").fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.95


def test_steps_stay_sharp():
    X = np.random.default_rng(0).normal(size=(1500, 8)).round(1)
    y = 2.0 * (X[:, 0] > 0) * (X[:, 1] > 0.5) + (X[:, 2] > -1)
    assert auto("AutoForestRegressor").fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.99


@pytest.mark.parametrize("wild", [1000, -1e12])
def test_a_wild_target_spoils_no_prediction_but_is_still_scored(wild):
    X = np.random.default_rng(0).normal(size=(400, 3))
    y = X[:, 0] + X[:, 1] ** 2
    model = auto("AutoForestRegressor").fit(X[:200], np.r_[wild, y[1:200]])
    assert model.score(X[200:], y[200:]) > 0.85
    assert model.oob_score_ < 0.05
    assert np.ptp(model.predict_interval(X[:1], 0.995)) > abs(wild) / 10
