"""Conditional importance and columns shuffled together, against slow references."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import Ridge

import bagwood as bw
from bagwood.analysis import conditional
from bagwood.analysis.importance import SHUFFLES
from bagwood.engine.bags import stream

NAMES = ["cause", "proxy1", "proxy2", "proxy3", "proxy4", "weak", "noise"]


def proxies(rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 7))
    X[:, 1:5] = X[:, :1] + 0.4 * X[:, 1:5]
    return X, 2 * X[:, 0] + 0.5 * X[:, 5] + random.normal(size=rows)


def out_of_bag(X, y, trees=4, **params):
    model = bw.RandomForestRegressor(trees, max_features=2, random_state=0, **params).fit(X, y)
    return model, bw.OutOfBag(model, X, y)


def slow_importance(model, X, y, sets, order_of=lambda tree, columns, rows: rows):
    """Each row borrows from the next in an order, and is predicted again."""
    falls = np.zeros((len(model), len(sets)))
    for t, (member, bag) in enumerate(zip(model, model.estimators_samples_, strict=True)):
        rows = stream(SHUFFLES, t).permutation(np.setdiff1d(np.arange(len(y)), bag))
        for k, columns in enumerate(sets):
            order = order_of(member, columns, rows)
            shuffled = X[order]
            shuffled[:, columns] = np.roll(shuffled[:, columns], -1, axis=0)
            errors = [np.mean((member.predict(x) - y[order]) ** 2) for x in (shuffled, X[order])]
            falls[t, k] = (errors[0] - errors[1]) / y.var()
    return falls.mean(axis=0)


def in_grid_order(X):
    """For trees so small that all their splits are examined, on all rows."""

    def order_of(member, columns, rows):
        tree = member.tree_
        splits = sorted(
            np.flatnonzero(tree.children_left >= 0),
            key=lambda at: (tree.feature[at], -tree.n_node_samples[at]),
        )
        sides = np.array([X[:, tree.feature[at]] > tree.threshold[at] for at in splits])
        own = np.isin(tree.feature[splits], columns)
        if own.all() or not own.any():
            return rows
        chi_squared = (len(X) * np.corrcoef(sides)[own][:, ~own] ** 2).max(axis=0)
        strongest = np.argsort(-chi_squared.round(9), kind="stable")
        grid = sides[~own][strongest[chi_squared[strongest] > conditional.CHI_SQUARED]]
        return np.array(sorted(rows, key=lambda row: grid[:, row].tolist()))

    return order_of


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("is_conditional", [False, True])
def test_sets_and_grids_equal_predicting_shuffled_rows_again(form, is_conditional):
    X, y = proxies(500)
    X[abs(X) < 0.3] = 0
    model, oob = out_of_bag(form(X), y, max_leaf_nodes=12)
    together = {"a": [0, "x1"], "overlapping": np.array([1, 2, 5]), "all": range(6)}
    order = [in_grid_order(X)] * is_conditional
    for given, sets in [
        (None, [[j] for j in range(7)]),
        (together, [[0, 1], [1, 2, 5], list(range(6)), [6]]),
    ]:
        found = oob.importance(conditional=is_conditional, together=given)
        assert_allclose(found.mean, slow_importance(model, X, y, sets, *order), atol=1e-9)
    assert found.names == ["a", "overlapping", "all", "x6"]
    assert found.p_values[2] < 1e-20 and found.p_values[:2].max() < 0.05 < found.p_values[3]


def test_the_weaker_cause_rises_above_proxies_of_any_kind():
    X, y = proxies(1000)
    X = pd.DataFrame(X, columns=NAMES)
    X["proxy2"] = pd.qcut(X["proxy2"], 8, labels=list("hcagdbfe")).astype(str)
    X["proxy3"] = X["proxy3"].mask(X.index % 9 == 0)
    X["proxy4"] = pd.to_datetime((100 * X["proxy4"]).round(), unit="D")
    model, oob = out_of_bag(X, y, 20, date_features="calendar", n_jobs=1)
    plain, found = oob.importance(), oob.importance(conditional=True)
    assert plain.mean[1:5].max() > 2 * plain.mean[5]
    assert found.mean[[0, 5]].min() > 1.5 * found.mean[1:5].max()
    assert found.mean[5] == pytest.approx(plain.mean[5], rel=0.15)
    assert_array_equal(found.p_values, plain.p_values)
    again = bw.OutOfBag(model.set_params(n_jobs=3), X, y).importance(conditional=True)
    assert_array_equal([again.mean, again.p_values], [found.mean, found.p_values])


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_other_learners_shuffle_sets_too(form):
    X, y = proxies(200)
    model = bw.BaggingRegressor(Ridge(tol=1e-12), 3, random_state=0, n_jobs=1).fit(form(X), y)
    oob = bw.OutOfBag(model, form(X), y)
    found = oob.importance(together={"related": range(5)})
    assert_allclose(found.mean, slow_importance(model, X, y, [list(range(5)), [5], [6]]))
    with pytest.raises(ValueError, match="needs the estimators to be trees"):
        oob.importance(conditional=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"together": {"a": ["cause", "absent"]}}, r"together\['a'\] names 'absent', which is not"),
        ({"together": {"a": [7]}}, "names 7, which"),
        ({"together": {"a": [True]}}, "names True, which"),
        ({"together": {"a": [[0]]}}, r"names \[0\], which"),
        ({"together": {"a": []}}, r"together\['a'\] has no columns"),
        ({"together": {"a": "cause"}}, "must be a list of columns, not 'cause'"),
        ({"together": {"weak": [0]}}, r"together\['weak'\] has the name of a column"),
        ({"together": [["cause"]]}, "must be a dict"),
        ({"conditional": "no"}, "must be True or False"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    X, y = proxies(30)
    with pytest.raises((ValueError, TypeError), match=message):
        out_of_bag(pd.DataFrame(X, columns=NAMES), y)[1].importance(**arguments)
