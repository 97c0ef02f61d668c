"""A slow decision tree in NumPy, written from the definitions. It audits the engine's trees."""

import numpy as np


def centre(criterion, y, w):
    """A node's value: y is one-hot for classes."""
    if criterion != "absolute_error":
        return w @ y / w.sum()
    medians = []
    for column in y.T:
        costs = np.abs(column[:, None] - column) @ w
        best = column[costs <= costs.min() * (1 + 1e-13)]
        medians.append((best.min() + best.max()) / 2)
    return np.array(medians)


def cost(criterion, y, w):
    """Weight x impurity, summed over outputs."""
    value = centre(criterion, y, w)
    if criterion in ("gini", "squared_error"):
        return w @ ((y - value) ** 2).sum(axis=1)
    if criterion == "absolute_error":
        return w @ np.abs(y - value).sum(axis=1)
    ratios = np.divide(y, value, out=np.ones_like(y), where=y > 0)
    return w @ (y * np.log(ratios)).sum(axis=1) / (np.log(2) if criterion == "entropy" else 1)


def cuts(x):
    """Every way in which one column can send rows left."""
    missing = np.isnan(x)
    for value in np.unique(x[~missing]):
        yield x <= value
        if missing.any():
            yield (x <= value) | missing


def gain(settings, y, w, left, min_weight):
    """None for a cut that is not allowed."""
    for side in (left, ~left):
        if side.sum() < settings.min_leaf_rows or w[side].sum() < min_weight * (1 - 1e-12):
            return None
        if settings.criterion == "poisson" and not y[side].any(axis=0).all():
            return None
    parts = sum(cost(settings.criterion, y[side], w[side]) for side in (left, ~left))
    return cost(settings.criterion, y, w) - parts


def audit(table, X, y, w, settings, n_outputs):
    """Assert that each node of a NodeTable is what the definition asks for, given its rows."""
    min_weight = settings.min_leaf_share * w.sum()
    pending = [(0, np.flatnonzero(w), 0)]
    while pending:
        node, rows, depth = pending.pop()
        own = (y[rows], w[rows])
        own_cost = cost(settings.criterion, *own)
        slack = 1e-9 * own_cost + 1e-13 * w[rows].sum()
        assert table.rows[node] == len(rows)
        np.testing.assert_allclose(table.weight[node], w[rows].sum(), rtol=1e-12)
        np.testing.assert_allclose(table.value[node], centre(settings.criterion, *own), atol=1e-9)
        assert abs(table.impurity[node] * table.weight[node] * n_outputs - own_cost) <= slack

        gains = []
        if (y[rows] != y[rows[0]]).any() and depth < settings.max_depth:
            gains = [gain(settings, *own, left, min_weight) for x in X[rows].T for left in cuts(x)]
            gains = [g for g in gains if g is not None]
        if table.left[node] < 0:
            assert not gains or settings.random_cuts, "a leaf could have been split"
            continue

        x, threshold = X[rows, table.column[node]], table.threshold[node]
        left = np.where(np.isnan(x), ~table.missing_right[node], x < threshold)
        made = gain(settings, *own, left, min_weight)
        assert gains and made is not None, "a split is not allowed"
        if not settings.random_cuts:
            assert made >= max(gains) - slack, "a better split was missed"
            if np.isfinite(threshold):
                assert threshold == (x[x < threshold].max() + x[x >= threshold].min()) / 2
        pending += [(table.left[node], rows[left], depth + 1)]
        pending += [(table.right[node], rows[~left], depth + 1)]
