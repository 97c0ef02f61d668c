import numpy as np
import pandas as pd
import pytest
import sklearn
from model_zoo import assert_same, targets
from scipy import sparse
from sklearn import ensemble, tree
from sklearn.exceptions import NotFittedError

import bagwood as bw

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 4)) * [1, 1e-3, 1e6, 1e30]
Y = targets(np.round(180 + 30 * X[:, 0].clip(-3, 3) + 2e4 * X[:, 1], 1))
WEIGHTS = RANDOM.random(200) * (RANDOM.random(200) < 0.9)
WITH_GAPS = np.where(RANDOM.random(X.shape) < 0.1, np.nan, X)

CASES = [
    (tree.DecisionTreeClassifier(), "class", WITH_GAPS),
    (tree.DecisionTreeClassifier(criterion="log_loss", max_leaf_nodes=9), "classes", X),
    (tree.ExtraTreeRegressor(), "values", WITH_GAPS),
    (tree.DecisionTreeRegressor(criterion="absolute_error", max_depth=4), "value", X),
    (tree.DecisionTreeRegressor(criterion="poisson", max_depth=4), "value", X),
    (tree.DecisionTreeRegressor(min_samples_split=1000), "value", X),
    (ensemble.RandomForestClassifier(4, class_weight="balanced"), "class", WITH_GAPS),
    (ensemble.RandomForestClassifier(4, monotonic_cst=[1, 0, 0, 0]), "binary", X),
    (ensemble.RandomForestRegressor(4, ccp_alpha=1.0), "value", WITH_GAPS),
    (ensemble.ExtraTreesClassifier(4, min_samples_leaf=3), "classes", X),
    (ensemble.ExtraTreesRegressor(4), "value", X),
]


def on_the_edges(members):
    """Rows with each threshold's column on, and just beside, where float32 rounds either way."""
    rows = [WITH_GAPS]
    for member in members:
        own, paths = member.tree_, member.decision_path(X).tocsc()
        for node in np.flatnonzero((own.feature >= 0) & np.isfinite(own.threshold)):
            near = np.float32(own.threshold[node])
            sides = np.nextafter(near, np.float32([-np.inf, np.inf])).astype(float)
            edges = np.array([own.threshold[node], near, *sides, *(sides + near) / 2])
            values = np.concatenate([edges, *(np.nextafter(edges, x) for x in (-np.inf, np.inf))])
            block = np.tile(X[paths[:, node].toarray().argmax()], (len(values), 1))
            block[:, own.feature[node]] = values
            rows.append(block)
    return np.vstack(rows)


@pytest.mark.parametrize(("theirs", "target", "rows"), CASES)
def test_an_imported_model_predicts_as_before(theirs, target, rows, tmp_path):
    theirs.set_params(random_state=0).fit(rows, Y[target], WEIGHTS)
    ours = bw.from_sklearn(theirs)
    members = getattr(theirs, "estimators_", [theirs])
    edges = on_the_edges(members)
    if rows is X and tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 9):
        edges = edges[
            ~np.isnan(edges).any(axis=1)
        ]  # with some parameters, it took no missing values
    assert_same(ours.predict(edges), theirs.predict(edges))
    if hasattr(theirs, "predict_proba"):
        assert_same(*(np.hstack(model.predict_proba(edges)) for model in (ours, theirs)))
    assert ours.get_params().items() >= {("random_state", 0), ("criterion", theirs.criterion)}
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    ours.save(tmp_path / "model")
    assert_same(bw.load(tmp_path / "model"), ours)


def test_names_results_sparse_rows_and_explanations():
    frame = pd.DataFrame(X, columns=list("abcd"))
    theirs = ensemble.RandomForestRegressor(30, max_depth=3, oob_score=True, random_state=0)
    ours = bw.from_sklearn(theirs.fit(frame, Y["value"]))
    assert type(ours) is bw.RandomForestRegressor
    assert_same(ours.predict(frame[list("dcba")]), theirs.predict(frame))
    assert ours.oob_score_ == theirs.oob_score_
    explained = bw.shap_values(ours, frame)
    np.testing.assert_allclose(
        explained.values.sum(axis=1) + explained.base_values, theirs.predict(frame)
    )
    with pytest.raises(ValueError, match="bootstrap samples"):
        bw.OutOfBag(ours, frame, Y["value"])
    ours.set_params(warm_start=True, oob_score=False, n_estimators=32).fit(frame, Y["value"])
    assert len(ours) == 32
    rows = sparse.csr_matrix(X * (X > 0))
    assert_same(bw.from_sklearn(theirs.fit(rows, Y["value"])).predict(rows), theirs.predict(rows))


def test_a_categorical_of_integers_is_numbers_as_it_was_to_scikit_learn():
    frame = pd.DataFrame({"size": pd.Categorical([40, 10, None, 20] * 50), "x": X[:, 0]})
    theirs = ensemble.RandomForestRegressor(3, random_state=0).fit(frame, Y["value"])
    assert_same(bw.from_sklearn(theirs).predict(frame), theirs.predict(frame))


def test_other_models_are_refused():
    class Own(ensemble.RandomForestRegressor):
        pass

    for model in (ensemble.GradientBoostingRegressor(), Own(), bw.DecisionTreeRegressor(), None):
        with pytest.raises(TypeError, match="takes scikit-learn's own"):
            bw.from_sklearn(model)
    with pytest.raises(NotFittedError):
        bw.from_sklearn(ensemble.RandomForestRegressor())


with_categories = pytest.mark.skipif(
    "categorical_features" not in tree.DecisionTreeRegressor().get_params(),
    reason="scikit-learn's trees take categories from version 1.10",
)


def levels_table(n_levels, n_rows=600):
    random = np.random.default_rng(n_levels)
    codes = random.integers(n_levels, size=n_rows)
    frame = pd.DataFrame(
        {
            "x": random.normal(size=n_rows),
            "town": pd.Categorical([f"t{k}" for k in codes]),
            "size": pd.Categorical(random.choice([30, 4], n_rows)),
        }
    )
    y = random.normal(size=n_levels)[codes] * (1 + frame.x) + (frame["size"] == 4)
    return frame.assign(town=frame.town.mask(frame.index % 11 == 0)), y


@with_categories
@pytest.mark.parametrize("kind", [ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor])
@pytest.mark.parametrize(
    ("n_levels", "columns", "depth"),
    [(2, ["x", "town", "size"], None), (90, ["town"], None), (9, ["x", "town", "size"], 1)],
)
def test_splits_on_categories_are_converted(kind, n_levels, columns, depth):
    frame, y = levels_table(n_levels)
    theirs = kind(4, max_depth=depth, categorical_features="from_dtype", random_state=0)
    ours = bw.from_sklearn(theirs.fit(frame[columns], y))
    unseen = levels_table(n_levels + 3)[0][columns]
    assert_same(ours.predict(unseen), theirs.predict(unseen))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


@with_categories
def test_sets_that_follow_no_order_are_refused():
    frame, y = levels_table(9)
    theirs = tree.DecisionTreeRegressor(categorical_features="from_dtype").fit(frame, y)
    with pytest.raises(ValueError, match="column 'town' are sets that follow no one order"):
        bw.from_sklearn(theirs)
    words = np.array([["a"], [None], ["b"]], object)
    with pytest.raises(ValueError, match="category None"):
        bw.from_sklearn(tree.DecisionTreeRegressor(categorical_features=[0]).fit(words, [1, 2, 3]))
