"""Each kind of leaf data follows its trees, and can be filled from rows that did not grow them."""

import numpy as np
import pytest
from model_zoo import assert_same, fitted

import bagwood as bw
from bagwood.engine.bags import Bags
from bagwood.engine.curves import Curves
from bagwood.engine.leaf_rows import LeafRows
from bagwood.engine.oob_leaves import OobLeaves
from bagwood.engine.quantiles import LeafTargets
from bagwood.engine.trees import Trees
from bagwood.estimators.base import fitted_of

KINDS = [("survival", Curves), ("posteriors", OobLeaves), ("intervals", LeafTargets)]


@pytest.mark.parametrize(("name", "kind"), KINDS)
def test_slices_are_sound_and_join_into_the_whole(name, kind):
    trees = fitted_of(fitted(name)).trees
    parts = [trees[:1], trees[1:1], trees[1:4], trees[4:]]
    assert_same(Trees.join(parts).get(kind), trees.get(kind))
    middle = parts[2]
    assert_same(kind.unpack(middle.get(kind).pack(), middle), middle.get(kind))
    assert Trees.join([parts[0].without(kind), middle]).find(kind) is None


def test_a_tree_does_not_take_its_forests_targets_with_it():
    forest = fitted("intervals")
    for model in (forest[0], bw.merge([forest, forest])):
        assert list(map(type, fitted_of(model).trees.leaf_data)) == [OobLeaves]


def honest(kind, targets):
    """A stump grown on 100 rows and filled from 100 others, with the leaves of those."""
    X = np.random.default_rng(0).normal(size=(200, 1))
    stump = bw.DecisionTreeRegressor(max_depth=1).fit(X[:100], X[:100, 0])
    tree = fitted_of(stump).trees
    others = Bags(0, 200, False, (100,), (100,), np.arange(100, 200, dtype=np.uint32))
    leaves = tree.leaves(X, 1, ~others.masks(range(1), 1))
    rows = LeafRows(range(1), lambda batch: leaves, targets[:, None], None, others, 1)
    return tree.filled(kind, rows).get(kind), leaves[0]


def test_means_can_be_filled_from_other_rows():
    y = np.random.default_rng(1).normal(size=200)
    data, leaves = honest(OobLeaves, y)
    assert data.rows.sum() == 100
    assert data.values == pytest.approx([y[leaves == node].mean() for node in (1, 2)])


def test_curves_can_be_filled_from_other_rows():
    times = np.random.default_rng(1).exponential(size=200)
    data, leaves = honest(Curves, times)
    for node in (1, 2):
        steps = slice(*data.step_start[node : node + 2])
        expected = np.sort(times[leaves == node])
        assert data.times[data.time_of[steps]].tolist() == expected.tolist()
        assert data.hazards[steps] == pytest.approx(1 / np.arange(len(expected), 0, -1))
