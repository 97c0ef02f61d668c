"""Ensembles of other people's learners."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from support import make, sample

X, y = sample()


@pytest.mark.parametrize("wrap", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frames_columns_can_be_drawn_twice(wrap):
    frame = wrap(dict(zip("abcd", X.T, strict=True)))
    model = make("BaggingRegressor", estimator=Ridge(), bootstrap_features=True, n_jobs=1)
    expected = model.fit(X, y).predict(X)
    assert any(len(set(columns)) < 4 for columns in model.estimators_features_)
    assert_allclose(model.fit(frame, y).predict(frame), expected)


@pytest.mark.parametrize("name", ["BaggingClassifier", "AdaBoostClassifier"])
def test_a_regressors_values_are_not_taken_for_classes(name):
    with pytest.raises(ValueError, match=r"Ridge predicted .* not a class"):
        make(name, estimator=Ridge(), n_estimators=1).fit(X, (y > 0) * 1).predict(X)


def test_rows_may_be_lists_of_words():
    pipeline = make_pipeline(CountVectorizer(analyzer=list), LogisticRegression())
    documents = [["good"], ["not", "good"]] * 20
    model = make("BaggingClassifier", estimator=pipeline, n_jobs=1).fit(documents, [1, 0] * 20)
    assert_array_equal(model.predict(documents[:2]), [1, 0])


def test_a_fit_argument_that_is_not_by_row_arrives_whole():
    class Watched(Ridge):
        def fit(self, X, y, eval_set):
            self.eval_set_ = eval_set
            return super().fit(X, y)

    held_out = [(X, y)]
    model = make("BaggingRegressor", estimator=Watched(), n_jobs=1).fit(X, y, eval_set=held_out)
    assert model[0].eval_set_ is held_out


def test_under_routing_a_learner_gets_no_weights_that_nobody_asked_for():
    learner = CalibratedClassifierCV(LogisticRegression(), cv=2)
    with sklearn.config_context(enable_metadata_routing=True):
        model = make("BaggingClassifier", estimator=learner, n_estimators=2, n_jobs=1)
        assert model.fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0) > 0.9


def test_members_predict_under_the_callers_configuration():
    class Echo(Ridge):
        def predict(self, X):
            return np.full(len(X), sklearn.get_config()["working_memory"])

    model = make("BaggingRegressor", estimator=Echo(), n_jobs=1).fit(X, y).set_params(n_jobs=2)
    with sklearn.config_context(working_memory=7):
        assert_array_equal(model.predict(X), 7)


@pytest.mark.parametrize("name", ["RandomForestRegressor", "BaggingRegressor"])
def test_routed_groups_go_to_the_splitter_unless_the_model_asks(name):
    groups, model = np.arange(len(y)) // 5, make(name)
    expected = cross_val_predict(model, X, y, groups=groups, cv=GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=True):
        routed = cross_val_predict(model, X, y, params={"groups": groups}, cv=GroupKFold(2))
        asking = make_pipeline(make(name).set_fit_request(groups=True)).fit(X, y, groups=groups)
    assert_array_equal(routed, expected)
    assert_array_equal(asking.predict(X), model.fit(X, y, groups=groups).predict(X))


@pytest.mark.parametrize("kind", [Ridge, DecisionTreeRegressor])
def test_routed_weights_reach_a_learner_that_asks(kind):
    expected = make("BaggingRegressor", estimator=kind(), n_jobs=1).fit(X, y, y**2).predict(X)
    with sklearn.config_context(enable_metadata_routing=True):
        learner = kind().set_fit_request(sample_weight=True)
        pipeline = make_pipeline(make("BaggingRegressor", estimator=learner, n_jobs=1))
        assert_array_equal(pipeline.fit(X, y, sample_weight=y**2).predict(X), expected)


@pytest.mark.parametrize(
    "name", ["RandomForestRegressor", "BaggingRegressor", "AdaBoostRegressor", "IsolationForest"]
)
def test_weights_are_routed_unasked_if_they_are_to_scikit_learns_own(name):
    def is_routed(model):
        try:
            make_pipeline(model).fit(X, y, sample_weight=y**2)
        except UnsetMetadataPassedError:
            return False
        return True

    expected, model = make(name).fit(X, y, sample_weight=y**2), make(name)
    with sklearn.config_context(enable_metadata_routing=True):
        unasked = is_routed(DecisionTreeRegressor())
        assert is_routed(model) == unasked
    if unasked:
        assert_array_equal(model.predict(X), expected.predict(X))
