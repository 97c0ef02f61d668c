"""The honest forest, against slow NumPy that is written from the definitions."""

import numpy as np
import pytest
from reference import cost, cuts

from bagwood.data.learning import learn_schema
from bagwood.engine.nodes import NodeTable
from bagwood.engine.trees import Trees
from bagwood.fitting.causal.honest import LEAST_SPREAD, PRIOR_ROWS, HonestPlan
from bagwood.model.training import Training
from bagwood.tasks import Effect


def plan_for(kind, n=600, shift=None):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 3)).round(1)
    X[rng.random(n) < 0.2, 1] = np.nan
    w = rng.normal(size=n) * np.exp(X[:, 2]) if kind == "amount" else (rng.random(n) < 0.4) - 0.4
    y = w * (X[:, 0] > 0) * 2 + rng.normal(size=n) + (0 if shift is None else shift)
    weights = rng.uniform(0.2, 3, n) if kind == "weighted" else np.ones(n)
    schema, X = learn_schema(X)
    data = Training(schema, Effect(1), X, np.column_stack([y * w, y, w]), weights)
    return HonestPlan.of(data, np.arange(n, dtype=np.uint32) // 2, 3, seed=1)


def squares(values, weights):
    return cost("squared_error", values[:, None], weights)


def gain(y, w, weights, left, least_rows):
    """None for a cut that is not allowed."""
    y, w = (x - np.average(x, weights=weights) for x in (y, w))
    for side in (left, ~left):
        if min((w[side] > 0).sum(), (w[side] <= 0).sum()) < least_rows:
            return None
        if squares(w[side], weights[side]) <= LEAST_SPREAD * squares(w, weights):
            return None
    labels = w * (y - w * (weights @ (w * y)) / (weights @ w**2))
    return squares(labels, weights) - sum(squares(labels[x], weights[x]) for x in (left, ~left))


@pytest.mark.parametrize("kind", ["binary", "amount", "weighted"])
def test_splits_are_the_best_allowed_and_leaves_come_from_the_other_rows(kind):
    plan, tree = plan_for(kind), 4
    X, weights, (_, y, w) = plan.data.X, plan.data.weights, plan.data.targets.T
    table = NodeTable.of(plan.make(range(tree, tree + 1), 1))
    splitting = plan.split_bags(1).counts(tree) > 0
    filling = (plan.bags.counts(1) > 0) & ~splitting
    assert splitting.sum() == filling.sum() == 150 and len(table.splits) >= 4
    prior, least = PRIOR_ROWS * np.mean(weights * w**2), plan.settings.parameters[0]

    pending = [(0, np.ones(len(y), bool), 0.0)]
    while pending:
        node, inside, parent = pending.pop()
        fill, rows = inside & filling, inside & splitting
        effect = ((weights * w * y)[fill].sum() + prior * parent) / (
            weights @ (fill * w**2) + prior
        )
        own = y[rows], w[rows], weights[rows]
        gains = [gain(*own, left, least) for x in X[rows].T for left in cuts(x)]
        gains = [g for g in gains if g is not None]
        if table.left[node] < 0:
            assert not gains, "a leaf could have been split"
            assert table.value[node, 0] == pytest.approx(effect, rel=1e-9)
            continue
        x = X[:, table.column[node]]
        left = np.where(np.isnan(x), ~table.missing_right[node], x < table.threshold[node])
        assert gain(*own, left[rows], least) == pytest.approx(max(gains), rel=1e-8)
        pending += [(table.left[node], inside & left, effect)]
        pending += [(table.right[node], inside & ~left, effect)]


def test_a_tree_depends_on_its_number_alone():
    plan = plan_for("binary")
    parts = [plan.make(range(*ends), 2) for ends in [(0, 1), (1, 5), (5, 9)]]
    assert Trees.join(parts).nodes.tobytes() == plan.make(range(9), 1).nodes.tobytes()


def test_a_groups_outcomes_do_not_reach_its_out_of_bag_effects():
    found = []
    for shift in (0, 50):
        plan = plan_for("binary", shift=shift * (np.arange(600) < 2))
        found.append(plan.out_of_bag(plan.make(range(24), 1), 1))
    assert (found[0][:2] == found[1][:2]).all() and found[0][:2].all()
    assert (found[0][2:] != found[1][2:]).mean() > 0.5
