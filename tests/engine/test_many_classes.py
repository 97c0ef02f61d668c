"""With many classes the nodes' shares are sparse. The dense arrays are the oracle."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bagwood as bw
from bagwood.engine import nodes

pytestmark = pytest.mark.filterwarnings("ignore:The number of unique classes")
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(600, 3))
Y = (X[:, 0] * 30 + RANDOM.normal(size=600) * 3).astype(int)
WEIGHTS = RANDOM.integers(4, size=600)


def both_ways(monkeypatch, ask):
    found = []
    for limit in (1, 10**6):
        monkeypatch.setattr(nodes, "MANY_CLASSES", limit)
        found.append(ask())
    for sparse, dense in zip(*found, strict=True):
        assert_allclose(sparse, dense, atol=1e-12, strict=True)


@pytest.mark.parametrize("y", [Y, np.column_stack([Y, Y % 3]), 0 * Y])
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("options", [{}, {"min_samples_leaf": 4}, {"ccp_alpha": 0.003}])
def test_sparse_shares_give_the_same_tree(monkeypatch, y, criterion, options):
    def ask():
        model = bw.DecisionTreeClassifier(criterion=criterion, random_state=0, **options)
        tree = model.fit(X, y, WEIGHTS).tree_
        words = np.array(bw.export_text(model), "U").reshape(1).view(np.uint32)
        return tree.impurity, tree.value, tree.predict(X), model.feature_importances_, words

    both_ways(monkeypatch, ask)


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_sparse_shares_give_the_same_out_of_bag_leaves(monkeypatch, voting):
    def ask():
        model = bw.RandomForestClassifier(2, leaf_estimate="oob", voting=voting, random_state=0)
        tree = model.fit(X, Y, WEIGHTS)[0].tree_
        return model.predict_proba(X), tree.oob_value, tree.oob_count

    both_ways(monkeypatch, ask)


@pytest.mark.parametrize(
    "ask",
    [
        lambda model, *_: model.feature_importances_,
        lambda model, X, _: model.tree_.predict(X[:5]),
        lambda model, *_: bw.export_text(model, max_depth=3),
        lambda model, X, y: model.set_params(ccp_alpha=1e-6).fit(X, y),
        lambda model, X, y: model.cost_complexity_pruning_path(X, y),
        lambda _, X, y: bw.RandomForestClassifier(1, leaf_estimate="oob").fit(X, y)[0].tree_,
    ],
)
def test_no_array_of_nodes_by_classes_is_built(ask):
    X, y = np.random.default_rng(0).normal(size=(2000, 3)), np.arange(2000) % 1000
    model = bw.DecisionTreeClassifier(criterion="entropy", random_state=0).fit(X, y)
    bw.export_text  # noqa: B018 (imported before the count starts)
    tracemalloc.start()
    try:
        ask(model, X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < model.get_n_leaves() * 1000 * 8 / 4
