"""Shapley values by their definition, and small tables and trees to try them on."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
from scipy import sparse

import bagwood


def numbers(rows=200, columns=6, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns)).astype(np.float32).astype(float)
    return X, X[:, 0] * X[:, 1] + X[:, 2] + random.normal(size=rows)


def classes(y, count):
    return np.digitize(y, np.quantile(y, np.linspace(0, 1, count + 1)[1:-1]))


def mixed(rows=120, seed=0):
    X, y = numbers(rows, 4, seed)
    random = np.random.default_rng(seed + 100)
    frame = pd.DataFrame(X, columns=list("abcd"))
    frame["b"] = frame["b"].mask(random.random(rows) < 0.2)
    frame["d"] = np.array([*"pqrstuvw", None], object)[random.integers(9, size=rows)]
    return frame, y + 2 * frame["d"].isin(["p", "s"]).to_numpy() + frame["b"].isna().to_numpy()


def node_values(tree):
    """(nodes, classes), or one column of values."""
    return tree.tree_.to_frame().select("^value.*$").to_numpy()


def worths(tree, frame, value=None):
    """For each row, the expected value by set of known columns, from the tree's table of nodes."""
    nodes, n = tree.tree_, frame.shape[1]
    threshold = nodes.to_frame()["threshold"].to_numpy()
    value = node_values(tree) if value is None else value
    weight = nodes.weighted_n_node_samples

    def goes_left(node, x):
        if pd.isna(x):
            return nodes.missing_go_to_left[node]
        if x == "new":
            return weight[nodes.children_left[node]] > weight[nodes.children_right[node]]
        return x in nodes.left_levels(node) if isinstance(x, str) else x < threshold[node]

    def expected(row, known, node=0):
        left, right, j = nodes.children_left[node], nodes.children_right[node], nodes.feature[node]
        if left < 0:
            return value[node]
        if j in known:
            return expected(row, known, left if goes_left(node, row[j]) else right)
        return sum(weight[k] * expected(row, known, k) for k in (left, right)) / weight[node]

    sets = [frozenset(s) for size in range(n + 1) for s in combinations(range(n), size)]
    return [{s: expected(row, s) for s in sets} for row in frame.to_numpy(object)]


def shapley(worth, n):
    """From the worth of each set of the n columns, with the columns on the first axis."""
    values = np.zeros((n, *np.shape(worth[frozenset()])))
    for s in worth:
        for j in set(range(n)) - s:
            values[j] += (worth[s | {j}] - worth[s]) / (n * comb(n - 1, len(s)))
    return values


def by_definition(tree, frame, value=None):
    return np.array([shapley(worth, frame.shape[1]) for worth in worths(tree, frame, value)])


def new_rows():
    frame = mixed(9, seed=5)[0]
    frame.loc[0, "d"], frame.loc[1, "d"], frame.loc[2, ["a", "b"]] = "new", None, np.nan
    return frame


def close(actual, desired):
    assert np.shape(actual) == np.shape(desired)
    np.testing.assert_allclose(actual, desired, rtol=0, atol=1e-12)


def total(result):
    return result.base_values + result.values.sum(axis=1)


def staircase(n):
    """A tree n - 1 splits deep, each on a column of its own."""
    X, y = sparse.eye_array(n, format="csr"), np.random.default_rng(0).normal(size=n)
    return bagwood.DecisionTreeRegressor(random_state=0).fit(X, y), X
