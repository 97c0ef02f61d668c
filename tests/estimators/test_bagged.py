"""Bags, votes and out-of-bag estimates, which forests and Bagging share."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.ensemble
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import poisson
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import (
    brier_score_loss,
    f1_score,
    log_loss,
    make_scorer,
    r2_score,
    roc_auc_score,
)
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from support import ALL, BAGGING, FORESTS, answers, make, sample

from bagwood import BaggingClassifier, BaggingRegressor, DecisionTreeClassifier

BAGGED = FORESTS[:2] + BAGGING


def draws(model, n):
    return np.array([np.bincount(bag, minlength=n) for bag in model.estimators_samples_])


@pytest.mark.parametrize("name", ALL)
def test_parameters_and_defaults_are_scikit_learns(name):
    if name.startswith(("Bagging", "AdaBoostClassifier")):
        pytest.importorskip("sklearn", minversion="1.8")  # which changed their parameters
    theirs = getattr(sklearn.tree if name.startswith("Decision") else sklearn.ensemble, name)()
    ours = type(make(name))()
    # scikit-learn 1.10 has this parameter too, but its trees take no categories unless asked.
    expected = theirs.get_params() | {"categorical_features": "from_dtype"}
    assert expected.items() <= ours.get_params().items()
    X, y = sample(name, 40)
    ours.fit(X, y), theirs.fit(X, y)
    public = [
        name for name in dir(theirs) if name[0] != "_" and getattr(theirs, name, None) is not None
    ]
    assert [name for name in public if not hasattr(ours, name)] == []


def test_draws_follow_poisson_and_a_bag_holds_63_percent():
    X, y = sample(n=4000)
    counts = draws(make("RandomForestRegressor", n_estimators=40, max_depth=1).fit(X, y), 4000)
    assert (counts.sum(axis=1) == 4000).all()
    assert (counts > 0).mean() == pytest.approx(1 - 1 / np.e, abs=0.004)
    shares = np.bincount(counts.ravel())[:6] / counts.size
    assert_allclose(shares, poisson.pmf(range(6), 1), atol=0.004)


def test_bags_without_replacement_are_uniform():
    model = make("BaggingRegressor", n_estimators=900, bootstrap=False, max_samples=0.3)
    counts = draws(model.fit(*sample(n=20)), 20)
    assert counts.max() == 1 and (counts.sum(axis=1) == 6).all()
    assert_allclose(counts.mean(axis=0), 0.3, atol=0.05)


@pytest.mark.parametrize("bootstrap", [True, False])
@pytest.mark.parametrize(("sampling", "each"), [("stratified", [45, 5]), ("balanced", [25, 25])])
def test_sampling_by_class(sampling, each, bootstrap):
    X, y = sample(n=100)[0], np.arange(100) % 10 == 0
    model = make(FORESTS[0], sampling=sampling, max_samples=50, bootstrap=bootstrap).fit(X, y)
    each = [8, 8] if sampling == "balanced" and not bootstrap else each
    assert all(np.bincount(y[bag]).tolist() == each for bag in model.estimators_samples_)


def test_each_tree_is_the_tree_of_its_bag():
    X, y = sample()
    forest = make("RandomForestRegressor", min_samples_leaf=9).fit(X, y)
    for tree, counts in zip(forest, draws(forest, 150), strict=True):
        twin = sklearn.tree.DecisionTreeRegressor(min_samples_leaf=9).fit(X, y, counts)
        assert_allclose(tree.predict(X)[counts > 0], twin.predict(X)[counts > 0])


def test_balanced_subsample_balances_every_bag():
    X, y = sample(n=200)[0], np.arange(200) % 7 == 0
    forest = make(FORESTS[0], class_weight="balanced_subsample").fit(X, y)
    assert_allclose([tree.tree_.value[0, 0] for tree in forest], 0.5)


@pytest.mark.parametrize(
    ("name", "params"),
    [(name, {}) for name in BAGGED]
    + [
        (FORESTS[0], {"voting": "hard", "min_samples_leaf": 5}),
        (FORESTS[3], {"max_samples": 0.5}),
        (BAGGING[0], {"max_features": 3, "bootstrap_features": True}),
        (BAGGING[0], {"estimator": KNeighborsClassifier(), "max_features": 0.5}),
        (BAGGING[0], {"estimator": LogisticRegression(), "voting": "hard"}),
        (BAGGING[1], {"estimator": Ridge(), "bootstrap": False, "max_samples": 90}),
    ],
    ids=str,
)
def test_predictions_are_the_members_mean_in_and_out_of_bag(name, params):
    X, y = sample(name)
    with pytest.warns(UserWarning, match=r"\d+ of 150 rows were in every bootstrap"):
        model = make(name, n_estimators=4, oob_score=True, n_jobs=1, **params).fit(X, y)
    columns = getattr(model, "estimators_features_", [slice(None)] * 4)
    own = np.array([answers(member, X[:, j]) for member, j in zip(model, columns, strict=True)])
    own = np.eye(3)[own.argmax(axis=2)] if "voting" in params else own
    assert_allclose(answers(model, X), own.mean(axis=0))

    left_out = draws(model, 150) == 0
    judged = left_out.any(axis=0)
    expected = np.array([own[left_out[:, i], i].mean(axis=0) for i in np.flatnonzero(judged)])
    classifies = name.endswith("Classifier")
    oob = model.oob_decision_function_ if classifies else model.oob_prediction_
    assert_allclose(oob[judged], expected)
    assert np.isnan(oob[~judged]).all()
    score = (
        (expected.argmax(1) == y[judged]).mean() if classifies else r2_score(y[judged], expected)
    )
    assert model.oob_score_ == pytest.approx(score)


def test_oob_scores_by_name_and_by_metric():
    X, y = sample("Classifier", classes=2)
    weights = np.linspace(1, 3, 150)
    model = make(FORESTS[0], n_estimators=40, oob_score="roc_auc").fit(X, y, weights)
    shares = model.oob_decision_function_[:, 1]
    assert model.oob_score_ == pytest.approx(roc_auc_score(y, shares, sample_weight=weights), 1e-14)
    model.set_params(oob_score=f1_score).fit(X, y, weights)
    assert model.oob_score_ == f1_score(y, shares > 0.5, sample_weight=weights)
    model.set_params(oob_score="neg_brier_score").fit(X, np.array(["no", "yes"])[y], weights)
    assert model.oob_score_ == pytest.approx(-np.average((shares - y) ** 2, weights=weights))


@pytest.mark.parametrize("name", BAGGED)
def test_oob_score_tracks_the_held_out_score(name):
    X, y = sample(name, 9000)
    model = make(name, n_estimators=50, oob_score=True).fit(X[:3000], y[:3000])
    assert model.oob_score_ == pytest.approx(model.score(X[3000:], y[3000:]), abs=0.025)


@pytest.mark.parametrize("estimator", [None, KNeighborsClassifier(1)])
def test_groups_remove_the_optimism_of_repeated_rows(estimator):
    groups = np.repeat(np.arange(200), 4)
    X, y = sample(n=200)[0][groups], groups % 2
    X += np.random.default_rng(0).normal(size=X.shape) / 1e6  # measured again, and so no copies
    model = make(BAGGING[0], estimator=estimator, n_estimators=30, oob_score=True, n_jobs=1)
    assert model.fit(X, y).oob_score_ > 0.95
    assert model.fit(X, y, groups=groups.astype(str)).oob_score_ == pytest.approx(0.5, abs=0.12)


def test_levels_leak_nothing_into_the_oob_score():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"code": rng.integers(0, 600, 900).astype(str)}), rng.integers(0, 2, 900)
    model = make(FORESTS[0], n_estimators=40, oob_score=True).fit(X, y)
    assert model.oob_score_ == pytest.approx(0.5, abs=0.07)


def test_heavy_rows_are_out_of_bag_too():
    y = np.arange(300) < 9
    X = sample(n=300)[0] + 20 * y[:, None]
    model = make(FORESTS[0], n_estimators=40, class_weight="balanced", oob_score=True).fit(X, y)
    assert (draws(model, 300)[:, y] == 0).mean() == pytest.approx(1 / 8, abs=0.01)
    assert (model.oob_decision_function_[y, 1] > 0.5).all()


@pytest.mark.parametrize("name", [name for name in ALL if name.endswith("Classifier")])
def test_predict_is_the_first_most_likely_class(name):
    X, y = sample(name, 400, classes=5)
    model = make(name).fit(X[::2], y[::2])
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))


def test_several_outputs_with_their_own_classes():
    X, y = sample("Classifier")
    Y = np.column_stack([np.array(["a", "b", "c"])[y], np.where(X[:, 3] > 0, "up", "down")])
    model = make(FORESTS[0], n_estimators=40, oob_score=True).fit(X, Y)
    assert [p.shape for p in model.predict_proba(X)] == [(150, 3), (150, 2)]
    assert model.oob_decision_function_.shape == (150, 3, 2)
    assert (model.predict(X) == Y).mean() > 0.98


def test_pure_leaves_cost_the_same_however_many_classes_there_are():
    X, y = sample("Classifier", 600, classes=200)
    assert len(pickle.dumps(make(FORESTS[0]).fit(X, y))) < 40 * 600 * 10


def test_apply_and_decision_path_agree_with_the_members():
    X, y = sample()
    forest = make("ExtraTreesRegressor", max_depth=4).fit(X, y)
    passed, starts = forest.decision_path(X)
    for t, tree in enumerate(forest):
        assert_array_equal(forest.apply(X)[:, t], tree.apply(X))
        assert (passed[:, starts[t] : starts[t + 1]] != tree.decision_path(X)).nnz == 0


def test_a_warm_start_on_other_rows_gives_up_the_oob_estimates():
    X, y = sample()
    model = make(FORESTS[1], warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match="same data"):
        model.set_params(n_estimators=15, oob_score=True).fit(X[:99], y[:99])
    assert len(model) == 10
    assert len(model.set_params(oob_score=False).fit(X[:99], y[:99])) == 15


def test_a_scikit_learn_tree_stands_for_ours():
    X, y = sample("Classifier")
    kinds = (sklearn.tree.DecisionTreeClassifier, DecisionTreeClassifier)
    a, b = (make(BAGGING[0], estimator=kind(max_depth=3)).fit(X, y) for kind in kinds)
    assert type(a[0]) is DecisionTreeClassifier and a[0].get_depth() == 3
    assert_array_equal(a.predict_proba(X), b.predict_proba(X))


def test_a_pipeline_gets_frames_and_labels_as_given():
    X = pd.DataFrame({"town": ["Ulm", "Oslo", "Rome"] * 30, "x": np.arange(90.0)})
    y = np.where(X.town == "Oslo", "cold", "warm")
    encode = make_column_transformer((OneHotEncoder(), ["town"]))
    model = BaggingClassifier(make_pipeline(encode, LogisticRegression()), n_jobs=1).fit(X, y)
    assert list(model[0].classes_) == ["cold", "warm"]
    assert_array_equal(model.predict(X[["x", "town"]]), y)


def test_a_text_pipeline_gets_documents():
    texts, y = ["good fine", "bad poor"] * 20, [1, 0] * 20
    learner = make_pipeline(CountVectorizer(), LogisticRegression())
    model = BaggingClassifier(learner, 30, oob_score=True, n_jobs=1, random_state=0).fit(texts, y)
    assert model.oob_score_ == 1 and model.predict(["poor"]) == [0]


@pytest.mark.parametrize(
    "learner", [KNeighborsClassifier(1), LogisticRegression(C=1e4), LinearSVC(C=100)]
)
def test_a_bag_that_lacks_a_class_does_no_harm(learner):
    y = np.repeat([0, 1, 2], [20, 1, 20])
    X = np.eye(3)[y]
    model = make(BAGGING[0], estimator=learner, n_estimators=30, max_samples=6, n_jobs=1).fit(X, y)
    assert {len(member.classes_) for member in model} >= {2, 3}
    assert_array_equal(model.predict(X)[y != 1], y[y != 1])
    model.set_params(max_samples=1).fit(X, y)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("learner", [None, Ridge(), KNeighborsRegressor(1)])
def test_weights_reach_a_learner_whether_or_not_it_takes_them(learner):
    X, y = np.zeros((200, 1)), np.arange(200) % 2
    model = BaggingRegressor(learner, 40, n_jobs=1, random_state=0).fit(X, y, 1 + 98 * y)
    assert model.predict([[0]]) > 0.9


def test_processes_give_the_members_that_one_gives():
    X, y = sample()
    learner = sklearn.ensemble.GradientBoostingRegressor(n_estimators=3, subsample=0.5)
    one, two = (make(BAGGING[1], estimator=learner, n_jobs=n).fit(X, y) for n in (1, 2))
    assert_array_equal(one.predict(X), two.predict(X))


def test_the_decision_function_is_the_members_mean():
    X, y = sample("Classifier")
    model = make(BAGGING[0], estimator=LinearSVC(), n_jobs=1).fit(X, y)
    assert_allclose(model.decision_function(X), np.mean([m.decision_function(X) for m in model], 0))
    assert not hasattr(BaggingClassifier(), "decision_function")


class Shifted(Ridge):
    def fit(self, X, y, shift=0):
        return super().fit(X, y + shift)


@pytest.mark.parametrize("routing", [False, True])
def test_other_fit_arguments_are_cut_to_the_bag(routing):
    X, y = sample()
    with sklearn.config_context(enable_metadata_routing=routing):
        learner = Shifted().set_fit_request(shift=True) if routing else Shifted()
        model = BaggingRegressor(learner, n_jobs=1).fit(X, y, shift=5 - y)
    assert_allclose(model.predict(X), 5)


def test_grid_search_over_a_pipeline():
    X, y = sample("Classifier", 300)
    pipeline = make_pipeline(StandardScaler(), make(BAGGING[0], estimator=DecisionTreeClassifier()))
    search = GridSearchCV(pipeline, {"baggingclassifier__estimator__min_samples_leaf": [200, 2]})
    assert search.fit(X, y).best_index_ == 1


def test_verbose_shows_progress_on_standard_error(capsys):
    make(FORESTS[1], verbose=1).fit(*sample())
    shown = capsys.readouterr()
    assert "10/10" in shown.err and not shown.out


@pytest.mark.parametrize("start", [2**70, np.datetime64("2024-01-01", "ns")])
def test_groups_that_differ_in_the_last_digit_stay_apart(start):
    X, y = sample()
    groups = np.arange(len(y)) // 3
    model = make("RandomForestRegressor")
    expected = model.fit(X, y, groups=groups).predict(X)
    assert_array_equal(
        model.fit(X, y, groups=[start + k for k in groups.tolist()]).predict(X), expected
    )


def test_oob_score_takes_a_scorer():
    X, y = sample()
    scorer = make_scorer(roc_auc_score, response_method="predict_proba")
    model = make("RandomForestClassifier", n_estimators=40, oob_score=scorer).fit(X, y > 0)
    assert model.oob_score_ == roc_auc_score(y > 0, model.oob_decision_function_[:, 1])


def test_oob_log_loss_needs_no_judged_row_of_every_class():
    X, y = sample()
    labels = np.digitize(y, [-1, 1])
    model = make("RandomForestClassifier", n_estimators=40, oob_score="neg_log_loss")
    shares = model.fit(X, labels, labels > 0).oob_decision_function_[labels > 0]
    assert model.oob_score_ == pytest.approx(
        -log_loss(labels[labels > 0], shares, labels=[0, 1, 2])
    )


def test_the_brier_score_of_three_classes_sums_their_errors():
    X, y = np.arange(90.0)[:, None] % 7, np.arange(90) % 3
    weights = 1 + np.arange(90) % 4
    model = BaggingClassifier(n_estimators=30, oob_score="neg_brier_score", random_state=0)
    shares = model.fit(X, y, weights, groups=np.arange(90)).oob_decision_function_
    each = [brier_score_loss(y == k, shares[:, k], sample_weight=weights) for k in range(3)]
    assert model.oob_score_ == pytest.approx(-sum(each))
