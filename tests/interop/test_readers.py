"""Packages that take our models for scikit-learn's get the right answer, or an error."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import shap
import sklearn.ensemble
import sklearn.tree
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import RFECV, SelectFromModel
from sklearn.inspection import partial_dependence
from sklearn.tree._tree import Tree

import bagwood as bw

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 3))
Y = X[:, 0] + X[:, 1] * X[:, 2]
LABELS = np.array(["a", "b", "c"])[np.digitize(Y, [-0.5, 0.5])]
TABLES = {
    "floats": X,
    "float32": X.astype(np.float32),
    "tenths": X.round(1),  # new rows lie right on thresholds
    "integers": (X * 9).astype(int),
    "gaps": np.where((RANDOM.random(X.shape) < 0.3) & (Y[:, None] > 0), np.nan, X),
}
CLOSE = {"seconds": (X * 9).astype(int) + 1_700_000_000, "fractions": 1 + X * 1e-10}
UNSAYABLE = {
    "sets of categories": pd.DataFrame({"a": LABELS}),
    "by sets": pd.DataFrame({"a": pd.Categorical(np.digitize(Y, [-1, 0, 1]))}),
    "dates": pd.DataFrame({"a": pd.to_datetime((Y * 9).round(), unit="D")}),
    "durations": pd.DataFrame({"a": pd.to_timedelta((Y * 9).round(), unit="s")}),
    "too large": pd.DataFrame({"a": (Y * 9).astype(int) + 2**60}),
}


def plot_tree(tree):
    axes = FigureCanvasAgg(Figure()).figure.add_subplot()
    return [box.get_text() for box in sklearn.tree.plot_tree(tree, ax=axes)]


PICTURES = [sklearn.tree.export_text, sklearn.tree.export_graphviz, plot_tree]
NAMES = [
    a + b
    for a in ("DecisionTree", "RandomForest", "ExtraTrees")
    for b in ("Classifier", "Regressor")
]


def fit(name, rows, **options):
    model = getattr(bw, name)(random_state=0, **options)
    model.set_params(**{} if "Decision" in name else {"n_estimators": 3})
    return model.fit(rows[:100], (LABELS if "Class" in name else Y)[:100])


def answers(model, rows):
    return getattr(model, "predict_proba", model.predict)(rows)


@pytest.mark.parametrize("name", NAMES)
def test_models_pass_for_scikit_learns_and_trees_still_copy(name):
    model = fit(name, X)
    assert isinstance(model, getattr(sklearn.tree, name, None) or getattr(sklearn.ensemble, name))
    tree = getattr(model, "estimators_", [model])[0].tree_
    for twin in (tree, copy.deepcopy(tree), pickle.loads(pickle.dumps(tree))):
        assert isinstance(twin, Tree) and "left_levels" in dir(twin)
        assert_array_equal(twin.threshold, tree.threshold)


@pytest.mark.parametrize("rows", (TABLES | CLOSE).values(), ids=TABLES | CLOSE)
@pytest.mark.parametrize("name", NAMES)
def test_shap_agrees_with_ours(name, rows):
    model = fit(name, rows)
    ours = bw.shap_values(model, rows)
    for explainer in (shap.TreeExplainer(model), shap.Explainer(model)):
        assert_allclose(explainer(rows).values, ours.values, atol=1e-12)
        assert_allclose(explainer.expected_value, ours.base_values[0], atol=1e-12)


@pytest.mark.parametrize("size", [1, 100])
@pytest.mark.parametrize("rows", (TABLES | CLOSE).values(), ids=TABLES | CLOSE)
@pytest.mark.parametrize("name", ["RandomForestRegressor", "RandomForestClassifier"])
def test_shap_with_a_background_adds_up_to_our_predictions(name, rows, size):
    model = fit(name, rows)
    found = shap.Explainer(model, rows[-size:])(rows)
    assert_array_equal(found.data, rows)
    assert_allclose(found.base_values[0], answers(model, rows[-size:]).mean(axis=0), atol=1e-6)
    assert_allclose(found.base_values + found.values.sum(axis=1), answers(model, rows), atol=1e-5)


def test_shap_reads_added_members_by_the_forests_columns_and_classes():
    frame = pd.DataFrame(X, columns=list("abc"))
    model = fit("RandomForestClassifier", frame)
    other = bw.RandomForestClassifier(2).fit(frame[list("cab")], np.where(Y > 0, "b", "z"))
    part = bw.BaggingClassifier(n_estimators=2, max_features=2).fit(frame, LABELS)
    model.estimators_ += other.estimators_ + part.estimators_
    found = shap.TreeExplainer(model)(frame).values
    assert_allclose(found, bw.shap_values(model, frame).values, atol=1e-12)
    rows = frame.astype(np.float32)
    assert_allclose(bw.to_sklearn(model).predict_proba(rows), model.predict_proba(rows))


def test_a_background_routes_rows_on_and_beside_each_threshold():
    model = fit("ExtraTreesRegressor", X, max_depth=4)
    rows = []
    for member in model:
        for node in np.flatnonzero(member.tree_.feature >= 0):
            row = X[member.decision_path(X)[:, node].toarray().argmax()]
            for x in (cut := member.tree_.threshold[node], np.nextafter(cut, np.inf)):
                rows.append(np.where(np.arange(3) == member.tree_.feature[node], x, row))
    rows, explainer = np.array(rows), shap.TreeExplainer(model, X[:20])
    ours = bw.shap_values(model, rows, background=X[:20]).values
    for each in (explainer, pickle.loads(pickle.dumps(explainer))):
        assert_allclose(each.shap_values(rows), ours, atol=1e-6)
        assert_allclose(each.shap_values(rows[0]), ours[0], atol=1e-6)


def test_rows_to_explain_may_have_nullable_columns_and_stay_unchanged():
    rows = TABLES["gaps"].copy()
    explainer = shap.TreeExplainer(fit("RandomForestRegressor", rows), rows[:5])
    nullable = pd.DataFrame(rows).astype("Float64")
    assert_array_equal(explainer.shap_values(nullable), explainer.shap_values(rows))
    assert_array_equal(rows, TABLES["gaps"])


def test_a_background_serves_a_forest_with_no_split():
    model = bw.RandomForestRegressor(2).fit(X, np.ones(200))
    assert_array_equal(shap.TreeExplainer(model, X[:5]).shap_values(X[:2]), np.zeros((2, 3)))


def test_shap_is_not_adjusted_for_scikit_learns_own_models():
    explainer = shap.TreeExplainer(bw.to_sklearn(fit("RandomForestRegressor", X)), X[:5])
    assert explainer.model.input_dtype == np.float32 and "shap_values" not in vars(explainer)


def test_shap_refuses_several_outputs_of_classes():
    for explainer in (shap.TreeExplainer, shap.Explainer):
        with pytest.raises(ValueError, match=r"outputs.*bagwood\.shap_values"):
            explainer(bw.DecisionTreeClassifier().fit(X, X > 0))


def mean_of_the_arrays(forest, rows):
    """What any package does that takes the forest for scikit-learn's."""
    total = 0
    for member in forest.estimators_:
        tree, nodes = member.tree_, np.zeros(len(rows), int)
        for _ in range(tree.max_depth):
            left = rows[np.arange(len(rows)), tree.feature[nodes]] <= tree.threshold[nodes]
            child = np.where(left, tree.children_left[nodes], tree.children_right[nodes])
            nodes = np.where(child < 0, nodes, child)
        total = total + tree.value[nodes, 0]
    return total / len(forest.estimators_)


@pytest.mark.parametrize("option", [{"voting": "hard"}, {"leaf_estimate": "oob"}], ids=str)
def test_values_refuse_where_the_forest_is_not_their_mean(option):
    model = fit("RandomForestClassifier", X, min_samples_leaf=5, **option)
    reason = rf"{next(iter(option))}.*to_frame"
    for each in (model, pickle.loads(pickle.dumps(model))):
        for read in (shap.TreeExplainer, lambda x: mean_of_the_arrays(x, X)):
            with pytest.raises(ValueError, match=reason):
                read(each)
    with pytest.raises(ValueError, match=reason):
        _ = copy.deepcopy(model[0].tree_).value
    shares = model[0].tree_.to_frame().select("value a", "value b", "value c").to_numpy()
    assert_array_equal(shares[model[0].apply(X)], model[0].predict_proba(X))


def test_the_refusal_follows_the_voting_of_the_forest_that_holds_the_tree():
    soft = fit("RandomForestClassifier", X, min_samples_leaf=5)
    hard = fit("ExtraTreesClassifier", X, min_samples_leaf=5, voting="hard")
    soft.estimators_.append(hard[0])
    hard.estimators_ = [soft[0]]
    assert_allclose(mean_of_the_arrays(soft, X), soft.predict_proba(X))
    with pytest.raises(ValueError, match="hard"):
        mean_of_the_arrays(hard, X)
    soft.estimators_.pop()
    soft.voting, hard.voting = "hard", "soft"
    assert_allclose(mean_of_the_arrays(hard, X), hard.predict_proba(X))
    with pytest.raises(ValueError, match="hard"):
        mean_of_the_arrays(soft, X)


def test_an_appended_tree_is_read_by_the_forests_columns_and_classes_at_once():
    frame = pd.DataFrame(X, columns=list("abc"))
    model = fit("RandomForestClassifier", frame)
    tree = bw.DecisionTreeClassifier().fit(frame[list("cab")], np.where(Y > 0, "b", "z"))
    model.estimators_.append(tree)
    assert_allclose(mean_of_the_arrays(model, X), model.predict_proba(frame))
    assert tree.classes_.tolist() == ["b", "z"]


@pytest.mark.parametrize("reason", UNSAYABLE)
def test_thresholds_refuse_everyone_where_they_cannot_say_the_split(reason):
    rows = UNSAYABLE[reason]
    forest = fit("RandomForestRegressor", rows)
    tree = forest[0].tree_
    for read in (shap.TreeExplainer, *PICTURES, lambda x: x.tree_.threshold):
        with pytest.raises(ValueError, match=rf"{reason}.*to_frame.*bagwood\.shap_values"):
            read(forest[0])
    with pytest.raises(TypeError, match="not callable"):  # it hides our error behind its own
        shap.Explainer(forest)
    with pytest.raises(ValueError, match=rf"{reason}.*bagwood\.to_onnx"):
        bw.to_sklearn(forest)
    assert tree.node_count == 2 * tree.n_leaves - 1 == len(tree.to_frame())
    assert_array_equal(tree.value[tree.apply(rows), 0, 0], forest[0].predict(rows))


@pytest.mark.parametrize("rows", CLOSE.values(), ids=CLOSE)
def test_to_sklearn_refuses_splits_that_float32_blurs(rows):
    with pytest.raises(ValueError, match=r"float32.*column \d"):
        bw.to_sklearn(fit("RandomForestRegressor", rows))


def test_no_members_seed_draws_a_false_bag():
    model = fit("RandomForestRegressor", X)
    for member in (*model, *bw.to_sklearn(model), *bw.from_sklearn(bw.to_sklearn(model))):
        with pytest.raises(ValueError, match="Seed must be"):
            np.random.RandomState(member.random_state)


def test_a_threshold_at_zero_is_read_where_underflow_raises():
    model = bw.DecisionTreeRegressor().fit([[-1.0], [1.0]], [0, 1])
    with np.errstate(all="raise"):
        assert -1e-300 < model.tree_.threshold[0] < 0
        assert bw.to_sklearn(model).predict([[0.0]]) == 1


def test_calendar_parts_are_refused_and_leave_the_recursion_right():
    frame = pd.DataFrame({"a": X[:, 0], "day": pd.to_datetime(np.arange(200), unit="D")})
    y = 9.0 * (frame.day.dt.day_of_week > 4) + (frame.a > 0)
    model = bw.DecisionTreeRegressor(random_state=0)
    model.date_features = "calendar"
    model.fit(frame, y)
    for read in (shap.TreeExplainer, *PICTURES):
        with pytest.raises(ValueError, match=r"'day' by its weekday.*to_frame"):
            read(model)
    with pytest.raises(ValueError, match="'day' by dates"):
        bw.to_sklearn(model)
    for column in frame:
        asked = {"grid_resolution": 300 if column == "day" else 5}
        auto, brute = (
            partial_dependence(model, frame, [column], method=x, **asked) for x in ("auto", "brute")
        )
        assert_allclose(auto.average, brute.average)


@pytest.mark.parametrize("draw", PICTURES)
@pytest.mark.parametrize("name", NAMES[:2])
def test_pictures_are_those_of_scikit_learns_own_tree(name, draw):
    theirs = getattr(sklearn.tree, name)(max_leaf_nodes=3, random_state=0)
    theirs.fit(X[:100], (LABELS if "Class" in name else Y)[:100])
    assert draw(fit(name, X, max_leaf_nodes=3)) == draw(theirs)


@pytest.mark.parametrize("features", [[0], [2, 0], [0, 1, 2]])
@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "RandomForestRegressor"])
def test_the_recursion_is_scikit_learns(name, features):
    rows = TABLES["integers"].astype(float)
    model = fit(name, rows)
    ours, theirs = (partial_dependence(x, rows, features) for x in (model, bw.to_sklearn(model)))
    assert_allclose(ours.average, theirs.average, atol=1e-12, strict=True)


def test_the_recursion_serves_each_output_and_finds_columns_by_name():
    frame = pd.DataFrame(X, columns=list("abc")).assign(d=LABELS)
    model = bw.RandomForestRegressor(3, random_state=0).fit(frame, np.column_stack([Y, -Y]))
    found = partial_dependence(model, frame, ["a"]).average
    assert_allclose(found[1], -found[0], atol=1e-12)
    assert_array_equal(partial_dependence(model, frame[list("dcba")], ["a"]).average, found)
    assert np.ptp(partial_dependence(model, frame.assign(e=Y), ["e"]).average, axis=1).max() == 0


def test_partial_dependence_averages_over_rows_where_a_walk_cannot_serve():
    frame = pd.DataFrame({"a": X[:, 0], "b": LABELS})
    for options, features in (({}, ["b"]), ({}, ["a", "b"]), ({"leaf_estimate": "oob"}, ["a"])):
        model = fit("RandomForestRegressor", frame, **options)
        asked = {"categorical_features": ["b"], "grid_resolution": 4}
        auto, brute = (
            partial_dependence(model, frame, features, method=x, **asked) for x in ("auto", "brute")
        )
        assert_array_equal(auto.average, brute.average)


def test_select_from_model_takes_a_raw_frame():
    frame = pd.DataFrame({"noise": RANDOM.normal(size=200), "word": LABELS})
    selector = SelectFromModel(bw.RandomForestRegressor(3, random_state=0))
    frame["day"] = pd.to_datetime(RANDOM.integers(99, size=200), unit="D")
    assert list(selector.set_output(transform="pandas").fit_transform(frame, Y)) == ["word"]


def test_rfecv_takes_a_frame_with_gaps():
    frame = pd.DataFrame({"noise": RANDOM.normal(size=200), "y": np.where(Y > 2, np.nan, Y)})
    assert RFECV(bw.RandomForestRegressor(3, random_state=0), cv=2).fit(frame, Y).support_[1]
