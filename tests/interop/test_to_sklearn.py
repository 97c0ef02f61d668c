import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
import sklearn.tree
from model_zoo import RECIPES, targets
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

import bagwood as bw

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(150, 3)) * [1, 1e-3, 1e30], columns=["size", "b", "c"])
Y = targets(np.round(180 + 30 * X["size"].to_numpy().clip(-3, 3) + 2e4 * X.b.to_numpy(), 1))


def around_thresholds(model):
    """Rows of float32 whose values lie on either side of the thresholds, or are missing."""
    trees = [member.tree_ for member in getattr(model, "estimators_", [model])]
    cuts = np.concatenate([tree.threshold for tree in trees]).astype(np.float32)
    cuts = cuts[np.isfinite(cuts)]
    values = np.concatenate([cuts, *(np.nextafter(cuts, x) for x in (-np.inf, np.inf))])
    rows = np.tile(X.to_numpy(np.float32), (10, 1))
    rows = np.where(RANDOM.random(rows.shape) < 0.5, RANDOM.choice(values, rows.shape), rows)
    if get_tags(bw.to_sklearn(model)).input_tags.allow_nan:
        rows[RANDOM.random(rows.shape) < 0.1] = np.nan
    return pd.DataFrame(rows, columns=X.columns)


def assert_alike(theirs, ours, rows):
    assert type(theirs).__module__.startswith("sklearn.")
    assert type(theirs).__name__ == type(ours).__name__
    if not hasattr(ours, "predict_proba"):
        return assert_allclose(theirs.predict(rows), ours.predict(rows), rtol=1e-12, strict=True)
    assert_array_equal(theirs.predict(rows), ours.predict(rows))
    assert_allclose(*(np.hstack(x.predict_proba(rows)) for x in (theirs, ours)), atol=1e-12)


@pytest.mark.filterwarnings("ignore:.*out-of-bag")
@pytest.mark.parametrize("name", RECIPES)
def test_every_kind_of_model_predicts_the_same(name):
    model, target = RECIPES[name]
    if not hasattr(sklearn.ensemble, kind := type(model).__name__) and "Decision" not in kind:
        pytest.skip("scikit-learn has no such estimator")
    ours = clone(model).set_params(random_state=0).fit(X.mask(X.b > 1e-3), Y[target])
    if getattr(ours, "leaf_estimate", "") == "oob":
        with pytest.raises(ValueError, match=r'leaf_estimate="oob".*bagwood\.to_onnx'):
            bw.to_sklearn(ours)
        return
    theirs, rows = pickle.loads(pickle.dumps(bw.to_sklearn(ours))), around_thresholds(ours)
    assert_alike(theirs, ours, rows)
    assert getattr(theirs, "oob_score_", None) == getattr(ours, "oob_score_", None)
    if hasattr(theirs, "apply"):
        assert_array_equal(theirs.apply(rows), ours.apply(rows))
        assert_allclose(theirs.feature_importances_, ours.feature_importances_, atol=1e-9)
        assert_alike(theirs, bw.from_sklearn(theirs), rows)
    if name != "extra":  # whose bags without replacement scikit-learn refuses to draw
        assert len(clone(theirs).fit(X, Y[target]).predict(X)) == len(X)


def test_a_pipeline_keeps_its_other_steps():
    inner = make_pipeline(bw.RandomForestRegressor(3))
    rows = X.astype(np.float32)[["size", "b"]]
    ours = make_pipeline(StandardScaler(), "passthrough", inner).fit(rows, Y["value"])
    theirs = bw.to_sklearn(ours)
    assert_alike(theirs, ours, rows)
    assert type(theirs[-1][0]) is sklearn.ensemble.RandomForestRegressor
    assert type(ours[-1][0]) is bw.RandomForestRegressor and theirs[0] is ours[0]


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (bw.BaggingRegressor(Ridge(), 3, max_features=1), Y["value"]),
        (bw.BaggingRegressor(bw.RandomForestRegressor(2), 2), Y["value"]),
        (bw.BaggingClassifier(GaussianNB(), 3), Y["class"]),
        (bw.BaggingClassifier(RidgeClassifier(), 3), Y["binary"].astype(int)),
        (bw.AdaBoostClassifier(GaussianNB(), n_estimators=3), Y["class"]),
        (bw.AdaBoostRegressor(Ridge(), n_estimators=3), Y["value"]),
        (bw.AdaBoostClassifier(), X["size"] > 0),  # which stops after one member
    ],
)
def test_ensembles_of_other_learners(model, y):
    rows = X.to_numpy(np.float32)[:, :2].astype(float)
    assert_alike(bw.to_sklearn(model.set_params(random_state=0).fit(rows, y)), model, rows)


def test_what_would_not_be_faithful_is_refused():
    class Own(bw.DecisionTreeRegressor):
        def predict(self, X):
            return super().predict(X) + 1

    rows = X.to_numpy()[:, :2]
    for model, reason in (
        (Own().fit(X, Y["value"]), "its own predict"),
        (bw.BaggingClassifier(GaussianNB(), 2).fit(X, Y["class"]), "fitted on a frame"),
        (bw.BaggingClassifier(GaussianNB(), 2, voting="hard").fit(rows, Y["class"]), "hard"),
        (bw.BaggingClassifier(RidgeClassifier(), 2).fit(rows, Y["class"]), "0, 1, 2"),
    ):
        with pytest.raises(ValueError, match=f"cannot hold .*{reason}"):
            bw.to_sklearn(model)
    with pytest.raises(NotFittedError):
        bw.to_sklearn(bw.RandomForestRegressor())
    with pytest.raises(TypeError, match="takes a bagwood model"):
        bw.to_sklearn(Ridge())


def test_a_later_scikit_learn_is_judged_by_its_layout(monkeypatch):
    ours, theirs = (x.DecisionTreeRegressor().fit(X, Y["value"]) for x in (bw, sklearn.tree))
    monkeypatch.setattr(sklearn, "__version__", "7.0.0")
    np.testing.assert_allclose(bw.to_sklearn(ours).predict(X), ours.predict(X))
    np.testing.assert_allclose(bw.from_sklearn(theirs).predict(X), theirs.predict(X))
    fields = [(name, "f8") for name in (*sklearn.tree._tree.NODE_DTYPE.names, "oblique")]
    monkeypatch.setattr(sklearn.tree._tree, "NODE_DTYPE", np.dtype(fields))
    for convert, model in ((bw.to_sklearn, ours), (bw.from_sklearn, theirs)):
        with pytest.raises(ValueError, match="does not know how scikit-learn"):
            convert(model)
