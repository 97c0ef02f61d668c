import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from support import BOOSTING, answers, make, sample

from bagwood import AdaBoostClassifier, AdaBoostRegressor, DecisionTreeClassifier
from bagwood.engine.kernel import weighted_medians


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("learning_rate", [1.0, 0.3])
def test_stumps_give_scikit_learns_model(classes, learning_rate):
    X, y = sample("Classifier", 900, classes)
    X, weights = X.astype(np.float32), np.random.default_rng(0).uniform(1, 2, 600)
    ours, theirs = (
        kind(n_estimators=25, learning_rate=learning_rate).fit(X[:600], y[:600], weights)
        for kind in (AdaBoostClassifier, sklearn.ensemble.AdaBoostClassifier)
    )
    for name in ["estimator_weights_", "estimator_errors_", "feature_importances_"]:
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-9)
    for name in ["predict", "predict_proba", "decision_function"]:
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-9)
        stages = [list(getattr(model, f"staged_{name}")(X)) for model in (ours, theirs)]
        assert_allclose(*stages, atol=1e-9)
    assert list(ours.staged_score(X, y)) == list(theirs.staged_score(X, y))


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
@pytest.mark.parametrize("estimator", [None, LinearRegression()])
def test_regression_follows_druckers_formulas(loss, estimator):
    X, y = sample(n=500)
    model = make(BOOSTING[1], estimator=estimator, loss=loss, learning_rate=0.7).fit(X, y)
    own = np.array([member.predict(X) for member in model])
    weights = np.full(500, 1 / 500)
    for t, values in enumerate(own):
        losses = np.abs(values - y) / np.abs(values - y).max()
        losses = {"linear": losses, "square": losses**2, "exponential": 1 - np.exp(-losses)}[loss]
        beta = weights @ losses / (1 - weights @ losses)
        assert model.estimator_weights_[t] == pytest.approx(-0.7 * np.log(beta))
        weights = weights * beta ** (0.7 * (1 - losses))
        weights /= weights.sum()
    stages = list(model.staged_predict(X))
    assert len(stages) == len(own) > 1
    for t, stage in enumerate(stages, 1):
        says = model.estimator_weights_[:t]
        assert_array_equal(stage, np.quantile(own[:t], 0.5, 0, method="inverted_cdf", weights=says))
    assert_array_equal(model.predict(X), stages[-1])


@pytest.mark.parametrize("rows", [1, 2, 3, 1030])
def test_weighted_medians_with_ties_and_extremes(rows):
    rng = np.random.default_rng(rows)
    values = rng.choice([-1e150, -1, 0, 5e-324, 1, 1 + 2e-16, 7], (9, rows))
    weights = rng.integers(1, 4, 9).astype(float)
    expected = np.quantile(values, 0.5, axis=0, method="inverted_cdf", weights=weights)
    assert_array_equal(weighted_medians(values, weights, 2), expected)


def test_regression_is_as_good_as_scikit_learns():
    X, y = sample(n=3000)
    ours, theirs = (
        kind(random_state=0).fit(X[:1500], y[:1500]).score(X[1500:], y[1500:])
        for kind in (AdaBoostRegressor, sklearn.ensemble.AdaBoostRegressor)
    )
    assert ours == pytest.approx(theirs, abs=0.04)


@pytest.mark.filterwarnings("error", "default::ResourceWarning")
@pytest.mark.parametrize("name", BOOSTING)
@pytest.mark.parametrize("learning_rate", [1e-320, 1e-9, 40.0, 1e6, 1e308])
def test_any_learning_rate_stays_finite(name, learning_rate):
    X, y = sample(name)
    model = make(name, n_estimators=40, learning_rate=learning_rate).fit(X, y)
    for values in (model.estimator_weights_, model.feature_importances_, answers(model, X)):
        assert np.isfinite(values).all()


def test_another_learner_gives_scikit_learns_model():
    X, y = sample("Classifier", 300)
    kinds = (AdaBoostClassifier, sklearn.ensemble.AdaBoostClassifier)
    ours, theirs = (kind(LogisticRegression(), n_estimators=8).fit(X, y) for kind in kinds)
    assert_allclose(ours.estimator_weights_, theirs.estimator_weights_, atol=1e-6)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


def test_a_learner_that_takes_no_weights_is_boosted_by_resampling():
    X = np.random.default_rng(0).normal(size=(600, 2))
    y = np.where((X > -0.5).all(axis=1), "in", "out")
    stump = make_pipeline(DecisionTreeClassifier(max_depth=1))
    scores = list(make(BOOSTING[0], estimator=stump, n_estimators=20).fit(X, y).staged_score(X, y))
    assert scores[0] < 0.85 and scores[-1] > 0.98


def test_a_perfect_member_ends_the_boosting():
    X = pd.DataFrame({"soil": ["clay", None, "sand", "loam"] * 9})
    model = make(BOOSTING[0]).fit(X, y := [0, 1, 1, 0] * 9)
    assert len(model) == 1 and model.score(X, y) == 1
    assert_array_equal(model.estimator_weights_, [1] + [0] * 9)


def test_a_learner_no_better_than_chance_is_refused():
    with pytest.raises(ValueError, match="no better than chance"):
        AdaBoostClassifier(DummyClassifier()).fit(*sample("Classifier"))


def test_rounds_on_a_large_table_judge_rows_as_predict_does():
    """There a round reads only the columns that its member uses."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 20))
    X[:, [3, 11]] = rng.integers(0, 6, (8000, 2))
    y = (X[:, 11] % 2 + X[:, 17] + X[:, 3] % 3 + rng.normal(size=8000)) > 1.5
    X[::7, 17] = np.nan
    model = AdaBoostClassifier(n_estimators=6, categorical_features=[3, 11], random_state=0)
    model.fit(X, y)
    assert {member.tree_.feature[0] for member in model.estimators_} == {3, 11, 17}
    weights = np.ones(len(y))
    for member, error in zip(model.estimators_, model.estimator_errors_, strict=True):
        wrong = member.predict(X) != y
        assert error == pytest.approx(np.average(wrong, weights=weights), rel=1e-12)
        weights[wrong] *= (1 - error) / error
