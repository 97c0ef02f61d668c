"""SHAP values against their definition, the shap package, and the predictions they add up to."""

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from scipy import sparse
from shap_reference import (
    by_definition,
    classes,
    close,
    mixed,
    new_rows,
    node_values,
    numbers,
    staircase,
    total,
)
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression

import bagwood
from bagwood import shap_values


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_a_regression_tree_matches_the_definition(criterion):
    frame, y = mixed()
    weights = np.random.default_rng(1).random(len(y))
    tree = bagwood.DecisionTreeRegressor(criterion=criterion, random_state=0).fit(frame, y, weights)
    close(shap_values(tree, new_rows()).values, by_definition(tree, new_rows())[:, :, 0])


@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_a_forest_matches_the_definition(voting, n_classes):
    frame, y = mixed()
    forest = bagwood.RandomForestClassifier(3, min_samples_leaf=3, voting=voting, random_state=0)
    forest.fit(frame, classes(y, n_classes))
    each = []
    for tree in forest.estimators_:
        shares = node_values(tree)
        votes = np.eye(n_classes)[shares.argmax(axis=1)]
        each.append(by_definition(tree, new_rows(), votes if voting == "hard" else shares))
    result = shap_values(forest, new_rows())
    close(result.values, np.mean(each, axis=0))
    close(total(result), forest.predict_proba(new_rows()))


def test_bagging_credits_the_columns_that_each_member_was_given():
    frame, y = mixed()
    model = bagwood.BaggingRegressor(n_estimators=4, max_features=2, random_state=0).fit(frame, y)
    desired = np.zeros((9, 4))
    for tree, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        desired[:, columns] += by_definition(tree, new_rows().iloc[:, columns])[:, :, 0] / 4
    close(shap_values(model, new_rows()).values, desired)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_adaboost_explains_its_decision_function(n_classes):
    frame, y = mixed()
    learner = bagwood.DecisionTreeClassifier(max_depth=3)
    model = bagwood.AdaBoostClassifier(learner, n_estimators=4, random_state=0)
    model.fit(frame, classes(y, n_classes))
    each = []
    for tree in model.estimators_:
        votes = np.eye(n_classes)[tree.tree_.value[:, 0].argmax(axis=1)]
        each.append(by_definition(tree, new_rows(), np.where(votes, 1, -1 / (n_classes - 1))))
    desired = np.average(each, axis=0, weights=model.estimator_weights_)
    result = shap_values(model, new_rows())
    close(result.values, desired[:, :, 1] - desired[:, :, 0] if n_classes == 2 else desired)
    close(total(result), model.decision_function(new_rows()))


@pytest.mark.parametrize("n_classes", [0, 2, 7])
def test_fully_grown_trees_match_the_shap_package(n_classes):
    shap = pytest.importorskip("shap")
    X, y = numbers(1500, 30)
    rows = numbers(37, 30, seed=1)[0]
    X[::7, 2] = rows[::5, :9] = np.nan
    kind = "ExtraTreesClassifier" if n_classes else "RandomForestRegressor"
    model = getattr(sklearn.ensemble, kind)(3, random_state=0)
    model.fit(X, classes(y, n_classes) if n_classes else y)
    explainer, result = shap.TreeExplainer(model), shap_values(bagwood.from_sklearn(model), rows)
    np.testing.assert_allclose(result.values, explainer.shap_values(rows), atol=1e-9)
    np.testing.assert_allclose(np.ravel(result.base_values[0]), explainer.expected_value)


@pytest.mark.parametrize("n", [26, 90, 300])
def test_many_columns_on_one_path_match_a_full_quadrature(n):
    tree, _ = staircase(n)
    nodes, random = tree.tree_, np.random.default_rng(0)
    assert nodes.max_depth == n - 1
    X = np.array([random.random(n) < share for share in (0, 0.02, 0.5, 1)], float)
    at, weights = np.polynomial.legendre.leggauss(n // 2 + 1)
    t, size = (at + 1) / 2, nodes.weighted_n_node_samples
    desired, pending = np.zeros(X.shape), [(0, [], [], [])]
    while pending:
        node, columns, shares, followed = pending.pop()
        if (j := nodes.feature[node]) >= 0:
            for side, child in enumerate((nodes.children_left[node], nodes.children_right[node])):
                share, follows = size[child] / size[node], X[:, j] == side
                pending.append((child, [*columns, j], [*shares, share], [*followed, follows]))
            continue
        zero, one = np.array(shares)[:, None, None], np.array(followed)[:, :, None]
        factors = zero * (1 - t) + one * t
        integrals = ((one - zero) * factors.prod(axis=0) / factors) @ weights / 2
        desired[:, columns] += nodes.value[node, 0, 0] * integrals.T
    np.testing.assert_allclose(shap_values(tree, X).values, desired, atol=1e-10)


def test_a_tree_thousands_of_levels_deep_adds_up():
    tree, X = staircase(3000)
    assert tree.get_depth() == 2999
    rows = sparse.vstack([X[:5], sparse.csr_array((1, 3000)), np.ones((1, 3000))])
    close(total(shap_values(tree, rows)), tree.predict(rows))


def test_one_column_tested_again_and_again_gets_all_the_credit():
    X, y = np.column_stack([np.arange(2000.0), np.zeros(2000)]), np.arange(2000) % 2
    tree = bagwood.DecisionTreeRegressor().fit(X, y)
    assert tree.get_depth() > 1000
    close(shap_values(tree, X[::37]).values, np.column_stack([y - 0.5, X[:, 1]])[::37])


def test_a_large_offset_and_extreme_weights_cost_no_precision():
    X, y = numbers()
    y = np.round(y * 8) / 8
    plain = bagwood.DecisionTreeRegressor(max_depth=1).fit(X, np.sign(X[:, 0]))
    offset = bagwood.DecisionTreeRegressor(max_depth=1).fit(X, np.sign(X[:, 0]) + 2.0**40)
    close(shap_values(offset, X).values, shap_values(plain, X).values)
    weights = 10.0 ** np.random.default_rng(0).uniform(-40, 40, len(y))
    tree = bagwood.DecisionTreeRegressor(random_state=0).fit(X, y, weights)
    close(total(shap_values(tree, X)), tree.predict(X))


def test_several_outputs():
    X, y = numbers()
    targets = np.column_stack([y, X[:, 3], -y])
    model = bagwood.RandomForestRegressor(3, random_state=0).fit(X, targets)
    result = shap_values(model, X)
    close(total(result), model.predict(X))
    close(result.values[:, :, 0], -result.values[:, :, 2])

    labels = np.column_stack([classes(y, 2), classes(X[:, 3], 3)])
    model = bagwood.RandomForestClassifier(3, max_depth=4, random_state=0).fit(X, labels)
    result = shap_values(model, X)
    close(total(result), np.hstack(model.predict_proba(X)))
    assert result.output_names == ["y0=0", "y0=1", "y1=0", "y1=1", "y1=2"]


@pytest.mark.parametrize(
    "model",
    [
        bagwood.RandomForestClassifier(4, monotonic_cst=[1, 0, 1, 0, 0, 0]),
        bagwood.RandomForestClassifier(4, class_weight={0: 1, 1: 9}, ccp_alpha=0.005),
        bagwood.RandomForestClassifier("auto", min_samples_leaf="oob"),
        bagwood.ExtraTreesClassifier(4, max_leaf_nodes=20),
        bagwood.BaggingClassifier(max_features=0.8, bootstrap_features=True),
        bagwood.DecisionTreeClassifier(min_samples_split=1000),
    ],
    ids=str,
)
def test_values_add_up(model):
    X, y = numbers()
    model.set_params(random_state=0).fit(X, y > 0)
    close(total(shap_values(model, X)), model.predict_proba(X))


def test_a_single_class_leaves_nothing_to_explain():
    X, _ = numbers()
    result = shap_values(bagwood.RandomForestClassifier(2).fit(X, ["a"] * len(X)), X)
    close(result.values, np.zeros((200, 6, 1)))
    close(result.base_values, np.ones((200, 1)))


def test_no_bit_depends_on_threads_batches_or_the_form_of_x():
    X, y = numbers(601)
    X[X < 0] = 0
    model = bagwood.RandomForestClassifier(3, n_jobs=1, random_state=0).fit(X, classes(y, 3))
    whole = shap_values(model, X).values
    model.set_params(n_jobs=5)
    for rows in (X, sparse.csc_matrix(X), np.asfortranarray(X, np.float32)):
        np.testing.assert_array_equal(shap_values(model, rows).values, whole)
    np.testing.assert_array_equal(shap_values(model, X[77:78]).values, whole[77:78])


def test_columns_are_matched_by_name():
    frame, y = mixed()
    model = bagwood.RandomForestRegressor(3, random_state=0).fit(frame, y)
    result = shap_values(model, frame[list("dcba")])
    assert result.names == list("abcd")
    close(result.values, shap_values(model, frame).values)


def test_to_shap_names_columns_classes_levels_and_dates():
    pytest.importorskip("shap")
    frame, y = mixed()
    rows = new_rows().assign(c=pd.Timestamp("2024-03-01"))
    frame["c"] = pd.date_range("2024-01-01", periods=len(y))
    model = bagwood.RandomForestClassifier(3, random_state=0).fit(
        frame, np.where(y > 0, "hi", "lo")
    )
    result = shap_values(model, rows)
    explanation = result.to_shap()
    assert explanation.feature_names == list("abcd")
    close(explanation[:, :, "lo"].values, result.values[:, :, 1])
    assert list(explanation.display_data[:, 3]) == [
        "unseen level",
        "missing",
        *rows["d"][2:].fillna("missing"),
    ]
    assert explanation.display_data[0, 2] == "2024-03-01"


def test_what_cannot_be_explained_is_refused():
    X, y = numbers()
    with pytest.raises(NotFittedError):
        shap_values(bagwood.RandomForestRegressor(), X)
    with pytest.raises(TypeError, match="from_sklearn"):
        shap_values(sklearn.ensemble.RandomForestRegressor(), X)
    with pytest.raises(ValueError, match="weighted median"):
        shap_values(bagwood.AdaBoostRegressor(n_estimators=2).fit(X, y), X)
    with pytest.raises(ValueError, match="estimators of this BaggingRegressor"):
        shap_values(bagwood.BaggingRegressor(LinearRegression(), 2, n_jobs=1).fit(X, y), X)
    tree = bagwood.DecisionTreeRegressor().fit(X, y)
    with pytest.raises(ValueError, match="5 features"):
        shap_values(tree, X[:, :5])
    X[3, 2] = np.inf
    with pytest.raises(ValueError, match="Column 2 of X contains infinity"):
        shap_values(tree, X)


def test_out_of_bag_leaves_are_refused_but_their_members_are_plain_trees():
    X, y = numbers()
    forest = bagwood.RandomForestRegressor(20, leaf_estimate="oob", random_state=0).fit(X, y)
    with pytest.raises(ValueError, match="leaf_estimate='oob'"):
        shap_values(forest, X)
    close(total(shap_values(forest[0], X)), forest[0].predict(X))


def test_a_result_too_large_to_hold_is_refused():
    tree = bagwood.DecisionTreeRegressor().fit(sparse.eye_array(2, 10_000), [0, 1])
    with pytest.raises(ValueError, match="SHAP values in one call"):
        shap_values(tree, sparse.csr_array((1_000_000, 10_000)))
