"""One case for each thing that the kernel takes on trust, since a short fuzz can miss some."""

import copy

import numpy as np
import pytest
from model_zoo import fitted


@pytest.mark.parametrize(
    ("name", "where", "value", "fault"),
    [
        ("forest", "trees.child.0", 0, "child is out of range"),
        ("forest", "trees.child.0", 2, "no parent"),
        ("forest", "trees.child.0", 100, "outside its tree"),
        ("forest", "trees.is_split.0", False, "wrong number of leaves"),
        ("forest", "trees.node_count.0", 0, "node_count is out of range"),
        ("forest", "trees.column.0", 6, "column is out of range"),
        ("forest", "trees.threshold.0", np.nan, "threshold is out of range"),
        ("forest", "trees.leaf_class.0", 3, "leaf_class is out of range"),
        ("tree", "trees.leaf_class.0", -1, "leaf_value has the wrong type or shape"),
        ("outputs", "trees.leaf_class.0", 0, "leaf_class is out of range"),
        ("forest", "trees.leaf_value.0.0", 1.5, "value is out of range"),
        ("regression", "trees.leaf_value.0.0", np.inf, "value is out of range"),
        ("forest", "trees.leaf_weight.0", 0, "leaf_weight is out of range"),
        ("forest", "trees.level_order.0.0", 6, "level_order is out of range"),
        ("forest", "trees.criterion", "poisson", "criterion does not suit"),
        ("forest", "columns.levels.0.1", ["a"], "level_order has the wrong type or shape"),
        ("forest", "columns.count", 7, "names do not suit"),
        ("forest", "outputs.classes.0.0", "top", "a label repeats"),
        ("forest", "bagging.bags.n_rows", 119, "a stratum is out of range"),
        ("forest", "bagging.bags.stratum_draws.0", 10**9, "number of draws"),
        ("extra", "bagging.bags.stratum_draws.0", 121, "draws is out of range"),
        ("balanced", "bagging.bags.units.0", 120, "units is out of range"),
        ("grouped", "bagging.bags.unit_of_row.0", 120, "unit_of_row is out of range"),
        ("bagging", "bagging.column_draw.size", 7, "draw of columns"),
        ("auto", "additive.weights", np.ones(3), "weights has the wrong type or shape"),
        ("auto", "additive.link", "logit", "link does not suit"),
        ("auto", "trees.criterion", "squared_error", "(wrong type or shape|does not suit|range)"),
        ("regression", "trees.criterion", "steps", "have no weights"),
        ("auto_regression", "error_sizes.trees.column.0", 99, "column is out of range"),
        ("adaboost", "boosting.weights", np.ones(7), "number of weights"),
        ("intervals", "trees.quantiles.ranks.0", 120, "targets are out of order"),
        ("intervals", "trees.oob_leaves.cells.0", -1, "outside its leaf"),
    ],
)
def test_a_broken_promise_is_named(name, where, value, fault):
    model = fitted(name)
    pickled = copy.deepcopy(model.__getstate__())
    *keys, last = (int(key) if key.isdigit() else key for key in where.split("."))
    holder = pickled["state"]
    for key in keys:
        holder = holder[key]
    holder[last] = value
    with pytest.raises(ValueError, match=f"is damaged: .*{fault}"):
        type(model)().__setstate__(pickled)
