import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import sklearn.ensemble
from model_zoo import RECIPES, fitted, new_rows, table
from onnx.reference import ReferenceEvaluator
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

import bagwood as bw
from bagwood.interop import onnx_trees


def feed(X, missing_text=""):
    """As the manual says to."""
    if isinstance(X, np.ndarray):
        return {"X": X}
    inputs = {}
    for name, column in X.items():
        if column.dtype.kind in "Mm":
            origin = pd.Timestamp(0) if column.dtype.kind == "M" else pd.Timedelta(0)
            values = ((column - origin) / pd.Timedelta(microseconds=1)).to_numpy(float)
        elif any(isinstance(value, str) for value in column):
            values = column.fillna(missing_text).to_numpy(object)
        else:
            values = column.to_numpy(float)
        inputs[name] = values[:, None]
    return inputs


def in_onnxruntime(exported, inputs):
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(exported.SerializeToString(), options).run(None, inputs)


def assert_predicts_as(model, X, results):
    labels = model.predict(X)
    if not hasattr(model, "predict_proba"):
        return np.testing.assert_allclose(*results, labels, rtol=1e-13, strict=True)
    shares = model.predict_proba(X)
    for k, own in enumerate(shares if isinstance(shares, list) else [shares]):
        assert results[2 * k].tolist() == labels.reshape(len(X), -1)[:, k].tolist()
        np.testing.assert_allclose(results[2 * k + 1], own, rtol=1e-13, strict=True)


def check(model, X):
    assert_predicts_as(model, X, in_onnxruntime(bw.to_onnx(model), feed(X)))


@pytest.mark.parametrize("name", [x for x in RECIPES if x not in ("adaboost_r2", "auto_text")])
def test_onnxruntime_gives_our_predictions(name):
    check(fitted(name), pd.concat([new_rows(300), table()[0]]))


@pytest.mark.parametrize("name", ["forest", "stump", "adaboost"])
def test_the_standards_own_evaluator_agrees(name):
    X = new_rows()
    assert X["grade"].isna().any()
    results = ReferenceEvaluator(bw.to_onnx(fitted(name))).run(None, feed(X))
    assert_predicts_as(fitted(name), X, results)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_array_is_one_input_and_neighbouring_numbers_stay_apart(dtype):
    X = (1 + np.finfo(dtype).eps * np.arange(40)).astype(dtype)[:, None]
    model = bw.DecisionTreeClassifier().fit(X, np.arange(40) % 3)
    (described,) = bw.to_onnx(model).graph.input
    assert onnx.helper.tensor_dtype_to_np_dtype(described.type.tensor_type.elem_type) == dtype
    check(model, X)


@pytest.mark.parametrize("n_levels", [3, 30, 400])
@pytest.mark.parametrize("kind", [bw.RandomForestClassifier, bw.ExtraTreesClassifier])
def test_levels_in_an_array_whether_seen_by_a_tree_or_not(kind, n_levels):
    random = np.random.default_rng(n_levels)
    X = random.integers(-1, [n_levels, 50, n_levels], (1500, 3)).astype(np.float32)
    X[random.random(X.shape) < 0.1] = np.nan
    X[500:] += random.random((1000, 3)) < 0.2
    X[::2] = np.where(X[::2] == 0, -0.0, X[::2])
    model = kind(4, categorical_features=[0, 2], random_state=0)
    check(model.fit(X[:500], random.integers(5, size=500)), X)


@pytest.mark.parametrize(
    "model",
    [
        bw.RandomForestRegressor(3),
        bw.ExtraTreesClassifier(3, min_samples_leaf=3),
        bw.RandomForestClassifier(3, leaf_estimate="oob"),
        bw.AdaBoostClassifier(bw.DecisionTreeClassifier(max_depth=7), n_estimators=6),
    ],
)
def test_many_levels_are_looked_up_and_keep_the_graph_small(model):
    random = np.random.default_rng(0)
    shop, kind = random.integers(1000, size=9000), random.choice(["a", "b", None], 9000)
    X = pd.DataFrame({"shop": shop, "kind": kind, "x": random.normal(size=9000)})
    y = np.digitize(random.normal(size=1000)[shop] + X.x + (kind == "a"), [-1, 0, 1])
    X["shop"] = X.shop.mask(X.index % 17 == 0)
    X.loc[8000::5, "shop"] = 5000
    model.set_params(random_state=0)
    training = X[:8000], y[:8000], 1 + random.random(8000)  # with weights, so that no classes tie
    as_numbers = bw.to_onnx(model.fit(*training)).ByteSize()
    exported = bw.to_onnx(model.set_params(categorical_features=[0]).fit(*training))
    assert "GatherND" in {node.op_type for node in exported.graph.node}
    assert exported.ByteSize() < 2 * as_numbers + 50_000
    assert_predicts_as(model, X, in_onnxruntime(exported, feed(X)))


def test_one_class_a_constant_zero_and_an_empty_category():
    X = pd.DataFrame({"a": np.arange(6.0), "b": pd.Categorical([None] * 6)})
    check(bw.RandomForestClassifier(2).fit(X, ["only"] * 6), X)
    check(bw.AdaBoostClassifier().fit(X, [7] * 6), X)
    check(bw.RandomForestRegressor(2).fit(X, np.zeros(6)), X)


def test_an_imported_forest_can_be_exported():
    X = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
    theirs = sklearn.ensemble.RandomForestRegressor(3, random_state=0).fit(X[:99], X[:99, 0])
    assert_predicts_as(theirs, X, in_onnxruntime(bw.to_onnx(bw.from_sklearn(theirs)), feed(X)))


def test_names_of_inputs_and_outputs():
    graph = bw.to_onnx(fitted("forest")).graph
    assert [value.name for value in graph.input] == list(new_rows())
    assert [value.name for value in graph.output] == ["label_", "probabilities"]
    X = np.array([["a", 1.5], ["b", 2.5]], object)
    graph = bw.to_onnx(bw.DecisionTreeRegressor().fit(X, [0, 1])).graph
    assert [value.name for value in [*graph.input, *graph.output]] == ["x0", "x1", "prediction"]


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, pd.NaT], ids=str)
@pytest.mark.parametrize("kind", [bw.RandomForestRegressor, bw.AutoForestRegressor])
def test_a_gap_among_text_is_missing_without_being_filled(kind, gap):
    X = pd.DataFrame({"a": np.resize(np.array(["x", "x", "y", None]), 80)})
    model = kind(random_state=0).fit(X, np.resize([1, 1, 2, 9], 80))
    cells = np.array([["x"], [gap], ["unseen"]], object)
    results = in_onnxruntime(bw.to_onnx(model), {"a": cells})
    assert_predicts_as(model, pd.DataFrame(cells, columns=["a"]), results)
    assert results[0][1] == pytest.approx(9, abs=0.1)


@pytest.mark.parametrize("kind", [bw.RandomForestRegressor, bw.AutoForestRegressor])
def test_text_is_read_as_predict_reads_it(kind):
    plans = np.resize(["basic", "basic", "plus", "plus", "pLUS.", "AA", "Aa"], 140)
    X = pd.DataFrame({"plan": plans, "fee": np.arange(140).astype(str), "day": "2024-01-02"})
    model = kind(random_state=0).fit(X, np.resize([0, 0, 50, 50, 50, 90, 20], 140) + X.index / 9)
    new = X[:9].assign(plan=["Plus", "plus ", " PLUS ", "pLUS.", "AA ", "Aa", "aa", "gold", None])
    typed = new.assign(fee=new["fee"].astype(float), day=pd.to_datetime(new["day"]))
    assert_predicts_as(model, new, in_onnxruntime(bw.to_onnx(model), feed(typed)))


def test_a_level_that_spells_a_gap_stays_a_level():
    X = pd.DataFrame({"a": ["None", "nan", "x", None]})
    check(bw.DecisionTreeRegressor().fit(X, [0, 1, 2, 3]), X)


def test_empty_text_can_be_a_level():
    X = pd.DataFrame({"a": ["", "x", None]})
    model = bw.DecisionTreeRegressor().fit(X, [0, 1, 2])
    with pytest.raises(ValueError, match="'a' has the category '', so choose another"):
        bw.to_onnx(model)
    results = in_onnxruntime(bw.to_onnx(model, missing_text="?"), feed(X, "?"))
    assert results[0].tolist() == [0, 1, 2]


def test_what_would_not_be_faithful_is_refused(monkeypatch):
    class Own(bw.DecisionTreeRegressor):
        def predict(self, X):
            return super().predict(X) + 1

    X, y, huge = np.array([[0.0], [1.0]]), [0, 1], np.array([[2**60], [2**60 + 1]])
    for model, reason in (
        (fitted("adaboost_r2"), "weighted median"),
        (bw.BaggingRegressor(Ridge(), 1, n_jobs=1).fit(X, y), "not bagwood's trees"),
        (Own().fit(X, y), "its own predict"),
        (bw.DecisionTreeRegressor().fit(huge, y), "integers too large"),
        (bw.DecisionTreeRegressor(categorical_features=[0]).fit(huge, y), "categories too large"),
        (bw.DecisionTreeRegressor().fit(np.array([["a"], [1]], object), y), "mixes text"),
        (bw.DecisionTreeClassifier().fit(X, np.array(y, "M8[ns]")), "labels such as"),
    ):
        with pytest.raises(ValueError, match=f"cannot be exported to ONNX: .*{reason}"):
            bw.to_onnx(model)
    with pytest.raises(NotFittedError):
        bw.to_onnx(bw.RandomForestRegressor())
    with pytest.raises(TypeError, match="not Ridge"):
        bw.to_onnx(Ridge())
    monkeypatch.setattr(onnx_trees, "_MOST_BYTES", 1000)
    with pytest.raises(ValueError, match="2 GB"):
        bw.to_onnx(fitted("forest"))
