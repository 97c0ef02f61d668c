"""Packages outside the `test` extra, tried for real. `make interop` runs this file."""

import shutil

import dtreeviz
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
import treelite
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

import bagwood as bw

X, Y = load_iris(return_X_y=True)
X32 = X.astype(np.float32)
WORDS = pd.DataFrame({"length": X[:, 0], "kind": np.array(["a", "b", "c"])[Y]})
TASKS = ("Classifier", "Regressor")
FORESTS = [family + task for family in ("RandomForest", "ExtraTrees") for task in TASKS]
OTHERS = [family + task for family in ("DecisionTree", "Bagging", "AdaBoost") for task in TASKS]


def fit(name, rows=X, **options):
    model = getattr(bw, name)(random_state=0, **options)
    model.set_params(**{} if "Decision" in name else {"n_estimators": 5})
    return model.fit(rows[::2], (Y if "Class" in name else X[:, 0] + Y)[::2])


def answers(model, rows):
    return getattr(model, "predict_proba", model.predict)(rows).ravel()


def in_onnx(model):
    options = {"zipmap": False} if hasattr(model, "predict_proba") else None
    graph = skl2onnx.to_onnx(model, X32[:1], options=options).SerializeToString()
    return onnxruntime.InferenceSession(graph).run(None, {"X": X32})[-1].ravel()


@pytest.mark.parametrize("name", FORESTS + OTHERS)
def test_skl2onnx_takes_a_converted_model(name):
    model = fit(name)
    assert_allclose(in_onnx(bw.to_sklearn(model)), answers(model, X32), atol=1e-5)
    with pytest.raises(Exception, match="Unable to find a shape calculator"):
        in_onnx(model)


def test_skl2onnx_takes_a_converted_pipeline():
    model = make_pipeline(MaxAbsScaler(), bw.ExtraTreesRegressor(5, random_state=0)).fit(X32, Y)
    assert_allclose(in_onnx(bw.to_sklearn(model)), answers(model, X32), atol=1e-5)


@pytest.mark.parametrize("name", FORESTS)
def test_treelite_takes_a_forest_as_it_is_or_converted(name):
    gaps = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    model = fit(name, gaps)
    for given, rows in ((model, gaps), (bw.to_sklearn(model), gaps.astype(np.float32))):
        found = treelite.gtil.predict(treelite.sklearn.import_model(given), rows.astype(float))
        assert_allclose(found.ravel(), answers(model, rows), atol=1e-12)


def test_treelite_is_refused_what_it_would_misread():
    name = "RandomForestClassifier"
    for model in (fit(name, WORDS), fit(name, voting="hard"), fit(name, leaf_estimate="oob")):
        with pytest.raises(ValueError, match=r"would misdescribe.*bagwood\.to_onnx"):
            treelite.sklearn.import_model(model)


@pytest.mark.parametrize("name", OTHERS[:2])
def test_dtreeviz_takes_a_tree_as_it_is_or_converted(name):
    model = fit(name, X32, max_depth=2)
    y = (Y if "Class" in name else X[:, 0] + Y)[::2]
    views = [
        dtreeviz.model(given, X32[::2], y, feature_names=list("abcd"), target_name="y")
        for given in (model, bw.to_sklearn(model))
    ]
    assert views[0].explain_prediction_path(X[60]) == views[1].explain_prediction_path(X[60])
    for view in views:
        rows = {leaf.id: len(leaf.samples()) for leaf in view.shadow_tree.leaves}
        assert rows == dict(zip(*np.unique(model.apply(X32[::2]), return_counts=True), strict=True))
        if shutil.which("dot"):
            assert "<svg" in view.view().svg()
    with pytest.raises(ValueError, match=r"would misdescribe.*bagwood\.plot\.tree"):
        view = dtreeviz.model(fit(name, WORDS), WORDS[::2], y, feature_names=list(WORDS))
        view.explain_prediction_path(WORDS.iloc[60].to_numpy())


def test_mlflow_logs_a_pipeline_and_a_search(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    import mlflow

    mlflow.set_tracking_uri((tmp_path / "runs").as_uri())
    mlflow.sklearn.autolog(serialization_format="cloudpickle")
    forest = bw.RandomForestClassifier(3, random_state=0)
    try:
        forest.fit(WORDS, Y)
        assert mlflow.last_active_run() is None  # it patches scikit-learn's own classes alone
        for model in (make_pipeline(forest), GridSearchCV(forest, {"max_depth": [1, 2]}, cv=2)):
            model.fit(WORDS, Y)
            run = mlflow.get_run(mlflow.last_active_run().info.run_id)
            assert run.data.metrics["training_score"] == model.score(WORDS, Y)
            loaded = mlflow.sklearn.load_model(f"runs:/{run.info.run_id}/model")
            assert_allclose(answers(loaded, WORDS), answers(model, WORDS))
    finally:
        mlflow.sklearn.autolog(disable=True)
