"""`threshold_`: wherever a model gives a label, it is the second from that probability up."""

import copy
import io
import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score

import bagwood as bw
import bagwood.dask

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(2, 200, 3))
Y = np.where(X[:, 0] + RANDOM.normal(size=200) > 0.8, "yes", "no")
MODELS = {
    "tree": bw.DecisionTreeClassifier(min_samples_leaf=10),
    "forest": bw.RandomForestClassifier(10),
    "oob leaves": bw.RandomForestClassifier(10, leaf_estimate="oob"),
    "hard votes": bw.BaggingClassifier(voting="hard"),
    "learners": bw.BaggingClassifier(LogisticRegression(), 2),
    "adaboost": bw.AdaBoostClassifier(n_estimators=10),
    "auto": bw.AutoForestClassifier(),
}


def labels(probabilities, threshold=0.3):
    return np.where(probabilities[:, 1] >= threshold, "yes", "no")


def forest(threshold, y=Y, **parameters):
    model = bw.RandomForestClassifier(30, random_state=0, **parameters).fit(X, y)
    model.threshold_ = threshold
    return model


@pytest.mark.parametrize("name", MODELS)
def test_every_way_to_predict_follows_it(name):
    model = clone(MODELS[name]).set_params(random_state=0).fit(X, Y)
    twin, usual, wanted = copy.copy(model), model.predict(NEW), labels(model.predict_proba(NEW))
    assert model.threshold_ is None and (wanted != usual).any()
    model.threshold_ = np.float64(0.3)
    assert_array_equal(twin.predict(NEW), usual)

    twins = [model, copy.copy(model), pickle.loads(pickle.dumps(model))]
    if name != "learners":
        model.save(file := io.BytesIO())
        twins.append(bw.load(io.BytesIO(file.getvalue())))
        session = onnxruntime.InferenceSession(bw.to_onnx(model).SerializeToString())
        assert_array_equal(session.run(["label"], {"X": NEW})[0], wanted)
    for twin in twins:
        assert twin.threshold_ == 0.3
        assert_array_equal(twin.predict(NEW), wanted)
    assert [model.predict(row[None])[0] for row in NEW[:30]] == list(wanted[:30])
    assert model.score(NEW, wanted) == 1
    model.threshold_ = None
    assert_array_equal(model.predict(NEW), usual)


def test_records_stages_and_chunks_follow_it():
    frame = pd.DataFrame(X, columns=list("abc"))
    model = bw.AdaBoostClassifier(n_estimators=5).fit(frame, Y)
    model.threshold_ = 0.3
    wanted = labels(model.predict_proba(frame))
    assert_array_equal(model.predict(frame.to_dict("records")), wanted)
    assert_array_equal(bagwood.dask.predict(model, frame).compute(), wanted)
    assert_array_equal(
        list(model.staged_predict(frame)), list(map(labels, model.staged_predict_proba(frame)))
    )


@pytest.mark.parametrize("warm_start", [False, True])
def test_a_fit_resets_it(warm_start):
    model = forest(0.3, warm_start=warm_start)
    assert model.set_params(n_estimators=31).fit(X, Y).threshold_ is None


@pytest.mark.parametrize("value", [-0.1, 1.5, np.nan, "0.3", True, [0.3]])
def test_it_must_be_a_probability(value):
    model = forest(0.3)
    with pytest.raises(ValueError, match="threshold_ must be a probability"):
        model.threshold_ = value
    assert model.threshold_ == 0.3


def test_it_needs_two_classes():
    for y in (np.arange(200) % 3, np.column_stack([Y, Y])):
        with pytest.raises(ValueError, match="threshold_ needs a classifier of two classes"):
            forest(0.3, y)
    with pytest.raises(ValueError, match="has no classes"):
        bw.DecisionTreeRegressor().fit(X, X[:, 0]).threshold_ = 0.3
    with pytest.raises(NotFittedError):
        bw.RandomForestClassifier().threshold_ = 0.3


def test_it_is_kept_or_refused_by_name():
    model = forest(0.3)
    model.estimators_ = model.estimators_[:5]
    assert model.threshold_ == bw.merge([model, forest(0.3)]).threshold_ == 0.3
    for other in (forest(None), forest(0.4), forest(0.3, np.where(Y == "no", "maybe", Y))):
        with pytest.raises(ValueError, match="threshold_"):
            bw.merge([other, model])
    with pytest.raises(ValueError, match="threshold_"):
        bw.to_sklearn(model)


def test_out_of_bag_scores_follow_it():
    oob = bw.OutOfBag(forest(0.3), X, Y)
    wanted = labels(oob.prediction)
    assert oob.score() == oob.curve()[-1] == np.mean(wanted == Y)
    assert oob.score("recall_macro") == recall_score(Y, wanted, average="macro")
