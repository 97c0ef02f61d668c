"""Interaction values and interventional values, against their definitions and the shap package."""

from itertools import combinations, product
from math import comb

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from scipy import sparse
from shap_reference import (
    classes,
    close,
    mixed,
    new_rows,
    numbers,
    shapley,
    staircase,
    total,
    worths,
)

import bagwood
from bagwood import shap_interaction_values, shap_values
from bagwood.engine.shap import Explainer
from bagwood.estimators.base import fitted_of


def interactions(worth, n):
    values = np.zeros((n, n, *np.shape(worth[frozenset()])))
    for s, (j, k) in product(worth, combinations(range(n), 2)):
        if not s & {j, k}:
            gain = worth[s | {j, k}] - worth[s | {j}] - worth[s | {k}] + worth[s]
            values[[j, k], [k, j]] += gain / (2 * (n - 1) * comb(n - 2, len(s)))
    values[range(n), range(n)] = shapley(worth, n) - values.sum(axis=1)
    return values


def against(predict, rows, background):
    """Interventional values, from the predictions for every mixture of a row and the background."""
    n, worth = rows.shape[1], {}
    own = rows.iloc[np.repeat(range(len(rows)), len(background))].reset_index(drop=True)
    other = pd.concat([background] * len(rows), ignore_index=True)
    for s in (frozenset(s) for size in range(n + 1) for s in combinations(range(n), size)):
        answers = predict(other.assign(**{own.columns[j]: own.iloc[:, j] for j in s}))
        worth[s] = answers.reshape(len(rows), len(background), *answers.shape[1:]).mean(axis=1)
    return shapley(worth, n).swapaxes(0, 1)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_interactions_match_the_definition(n_classes):
    frame, y = mixed()
    kind = bagwood.RandomForestClassifier if n_classes else bagwood.RandomForestRegressor
    forest = kind(2, min_samples_leaf=2, random_state=0)
    forest.fit(frame, classes(y, n_classes) if n_classes else y)
    each = [[interactions(worth, 4) for worth in worths(tree, new_rows())] for tree in forest]
    result = shap_interaction_values(forest, new_rows())
    close(result.values, np.mean(each, axis=0)[..., slice(None) if n_classes else 0])
    close(result.base_values, shap_values(forest, new_rows()).base_values)


@pytest.mark.parametrize(
    ("model", "n_classes", "method"),
    [
        (bagwood.RandomForestRegressor(3), 0, "predict"),
        (bagwood.BaggingRegressor(n_estimators=3, max_features=2), 0, "predict"),
        (bagwood.ExtraTreesClassifier(3, min_samples_leaf=3), 4, "predict_proba"),
        (bagwood.RandomForestClassifier(3, max_depth=3, voting="hard"), 2, "predict_proba"),
        (bagwood.AdaBoostClassifier(n_estimators=9), 2, "decision_function"),
        (bagwood.AdaBoostClassifier(n_estimators=9), 3, "decision_function"),
    ],
    ids=str,
)
def test_interventional_values_match_the_definition(model, n_classes, method):
    frame, y = mixed()
    model.set_params(random_state=0).fit(frame, classes(y, n_classes) if n_classes else y)
    background = pd.concat([mixed(65, seed=9)[0], new_rows()[:3]])  # more than one word of bits
    result, predict = shap_values(model, new_rows(), background), getattr(model, method)
    close(result.values, against(predict, new_rows(), background))
    close(total(result), predict(new_rows()))


@pytest.mark.parametrize("n_classes", [0, 3])
def test_both_match_the_shap_package(n_classes):
    shap = pytest.importorskip("shap")
    (X, y), rows, background = numbers(600, 20), numbers(5, 20, 1)[0], numbers(90, 20, 2)[0]
    kind = "ExtraTreesClassifier" if n_classes else "RandomForestRegressor"
    theirs = getattr(sklearn.ensemble, kind)(2, random_state=0)
    model = bagwood.from_sklearn(theirs.fit(X, classes(y, n_classes) if n_classes else y))
    expected = shap.TreeExplainer(theirs).shap_interaction_values(rows)
    np.testing.assert_allclose(shap_interaction_values(model, rows).values, expected, atol=1e-9)
    expected = shap.TreeExplainer(theirs, background).shap_values(rows)  # partly in float32
    np.testing.assert_allclose(shap_values(model, rows, background).values, expected, atol=1e-6)


def test_many_columns_on_one_path():
    tree, X = staircase(120)
    rows = (np.random.default_rng(0).random((6, 120)) < [[0], [0], [0.02], [0.1], [0.5], [1]]) * 1.0
    pairs = shap_interaction_values(tree, rows).values
    close(pairs.sum(axis=2), shap_values(tree, rows).values)
    close(pairs, pairs.swapaxes(1, 2))
    close(total(shap_values(tree, rows, X)), tree.predict(rows))
    # A row of zeros differs from a row of X in one column, which gets the whole difference.
    expected = (tree.predict(rows[:1]) - tree.predict(X)) / 120
    close(shap_values(tree, rows[:1], X).values[0], expected)


def test_features_of_one_column_are_one_player():
    X, y = numbers(150, 4)
    tree = bagwood.DecisionTreeRegressor(random_state=0).fit(X, y)
    explainer = Explainer(fitted_of(tree).trees, np.ones(1), np.array([0, 1, 2, 0]), 1)
    for row, worth in zip(X[:3, None], worths(tree, pd.DataFrame(X[:3])), strict=True):
        joint = {s - {3}: x for s, x in worth.items() if (0 in s) == (3 in s)}
        close(explainer.values(row)[0], shapley(joint, 3))
        close(explainer.values(row, pairs=True)[0], interactions(joint, 3))
        known = {s: np.isin([0, 1, 2, 0], list(s)) for s in joint}
        joint = {s: tree.predict(np.where(known[s], row, X)).mean(keepdims=True) for s in joint}
        close(explainer.values_against(row, X)[0], shapley(joint, 3))


def test_no_bit_depends_on_threads_batches_or_the_form_of_x():
    X, y = numbers(1100)
    X[X < 0] = 0
    model = bagwood.RandomForestClassifier(2, max_depth=7, random_state=0).fit(X, classes(y, 3))
    for explain in (shap_interaction_values, lambda model, rows: shap_values(model, rows, X)):
        whole = explain(model.set_params(n_jobs=1), X[:300]).values
        model.set_params(n_jobs=5)
        np.testing.assert_array_equal(explain(model, sparse.csr_array(X[:300])).values, whole)
        np.testing.assert_array_equal(explain(model, X[77:78]).values, whole[77:78])
    close(total(shap_values(model, X[:9], X)), model.predict_proba(X[:9]))


def test_mistakes_are_named():
    X, y = numbers()
    tree = bagwood.DecisionTreeRegressor().fit(X, y)
    for background, cause in ((X[:, :5], "5 features"), (X[:0], "0 sample"), (X * np.inf, "inf")):
        with pytest.raises(ValueError, match=f"^background .*{cause}"):
            shap_values(tree, X, background)
    with pytest.raises(ValueError, match="shap_interaction_values explains sums"):
        shap_interaction_values(bagwood.AdaBoostRegressor(n_estimators=2).fit(X, y), X)
    wide = bagwood.DecisionTreeRegressor().fit(sparse.eye_array(2, 70_000), [0, 1])
    with pytest.raises(ValueError, match="rows × columns × columns"):
        shap_interaction_values(wide, sparse.csr_array((1, 70_000)))


def test_a_date_and_its_calendar_parts_are_one_column():
    frame, y = mixed()
    frame["c"] = pd.date_range("2024-01-01", periods=len(y))
    model = bagwood.RandomForestRegressor(3, date_features="calendar", random_state=0)
    rows = frame[::17]
    model.fit(frame, y + frame["c"].dt.day_of_week)
    close(shap_values(model, rows, frame[:20]).values, against(model.predict, rows, frame[:20]))
    result, pairs = shap_values(model, rows), shap_interaction_values(model, rows)
    assert pairs.values.shape == (8, 4, 4)
    close(pairs.values.sum(axis=2), result.values)
    close(total(result), model.predict(rows))
