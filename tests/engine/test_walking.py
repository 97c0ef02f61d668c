"""Every way of sending rows down trees, held to a plain loop."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from bagwood import RandomForestRegressor
from bagwood.engine.bags import unpack
from bagwood.engine.kernel import InfiniteValue
from bagwood.engine.trees import FLAG_BITS, MISSING_RIGHT, UNSEEN_RIGHT
from bagwood.estimators.base import fitted_of

ROWS = 1501


def plain_leaves(trees, X):
    leaves = np.zeros((len(trees), len(X)), int)
    for t, at in enumerate(leaves):
        nodes = trees[t : t + 1].nodes
        while (left := nodes["left"][at]).any():
            test = nodes["test"][at]
            x = X[np.arange(len(X)), test >> FLAG_BITS]
            right = np.where(np.isnan(x), test & MISSING_RIGHT > 0, x >= nodes["threshold"][at])
            right = np.where(np.isinf(x), test & UNSEEN_RIGHT > 0, right)
            at += left + (right & (left > 0))
    return leaves


def plain_leaves_of_levels(trees, codes):
    leaves = []
    for t in range(len(trees)):
        places = codes.copy()
        for j in np.flatnonzero(trees.n_levels):
            order = trees.level_order[t, slice(*trees.level_start[j : j + 2])]
            order = np.append(np.where(order < 0, np.inf, order), np.inf)  # the last is for -1
            known = ~np.isnan(codes[:, j])
            places[known, j] = order[codes[known, j].astype(int)]
        leaves.append(plain_leaves(trees[t : t + 1], places)[0])
    return np.array(leaves)


@pytest.fixture(scope="module", params=[(7, 0), (7, 0.1), (1100, 0), (1100, 0.1)], ids=str)
def case(request):
    """Columns that range from full to almost empty, in numbers that float32 holds."""
    columns, missing = request.param
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, columns)).astype(np.float32).astype(float)
    X[rng.random(X.shape) < missing] = np.nan
    X[rng.random(X.shape) > 3 / np.arange(1, columns + 1)] = 0
    forest = RandomForestRegressor(12, max_features=0.3, random_state=0)
    trees = fitted_of(forest.fit(X[:600], np.nansum(X[:600], axis=1))).trees
    return X, trees, plain_leaves(trees, X)


LAYOUTS = {
    "rows": np.ascontiguousarray,
    "float32 rows": lambda X: X.astype(np.float32),
    "columns": np.asfortranarray,
    "float32 columns": lambda X: np.asfortranarray(X, np.float32),
    "rows with infinity between": lambda X: np.hstack([X, X + np.inf])[:, : X.shape[1]],
    "rows backwards": lambda X: X[::-1].astype(np.float32)[::-1],
    "every other column": lambda X: X.repeat(2, axis=1)[:, ::2],
    "sparse": sparse.csr_array,
    "float32 sparse": lambda X: sparse.csr_array(X, dtype=np.float32),
}


@pytest.mark.threaded
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rows", [1, 5, 70, ROWS])
def test_rows_reach_their_leaves(case, layout, rows):
    X, trees, expected = case
    matrix, expected = LAYOUTS[layout](X[-rows:]), expected[:, -rows:]
    assert_array_equal(trees.leaves(matrix, 2), expected)
    masks = np.random.default_rng(0).integers(0, 256, (len(trees), (rows + 7) // 8), np.uint8)
    masks[3] = 0
    assert_array_equal(trees.leaves(matrix, 2, masks), np.where(unpack(masks, rows), expected, -1))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_infinity_is_refused_wherever_it_stands(case, layout):
    X, trees, _ = case
    for rows, cell in [(200, (0, 0)), (200, (-1, -1)), (ROWS, (-1, -1))]:
        spoilt = X[:rows].copy()
        spoilt[cell] = np.inf
        with pytest.raises(InfiniteValue):
            trees.leaves(LAYOUTS[layout](spoilt), 1)


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("depth", [1, 10, 11, None])
def test_rows_reach_their_leaves_in_shallow_and_large_trees(depth, missing):
    """Counts of rows on either side of where walkers are replaced, and nodes are prefetched."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 3))
    X[rng.random(X.shape) < missing] = np.nan
    forest = RandomForestRegressor(2, max_depth=depth, random_state=0)
    trees = fitted_of(forest.fit(X, rng.normal(size=len(X)))).trees
    expected = plain_leaves(trees, X[:2100])
    for rows in [1, 31, 32, 33, 63, 64, 65, 129, 511, 513, 1023, 1024, 1025, 2100]:
        assert_array_equal(trees.leaves(X[:rows], 1), expected[:, :rows])


@pytest.mark.parametrize("rows", [1, 5, 300, ROWS])
def test_each_tree_reads_levels_in_its_own_order(rows):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, k, ROWS) for k in (4, 50, 200)]).astype(float)
    X[rng.random(X.shape) < 0.1] = np.nan
    forest = RandomForestRegressor(6, categorical_features=[0, 2], random_state=0)
    fitted = fitted_of(forest.fit(X[:600], rng.normal(size=600)))
    trees, codes = fitted.trees, fitted.read(X[-rows:])
    assert_array_equal(trees.leaves(codes, 2), plain_leaves_of_levels(trees, codes))


@pytest.mark.parametrize("scale", [1e-300, 1e-44, 1, 2e38, 1e300])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_packed_trees_tell_a_threshold_from_its_neighbours(scale, dtype):
    """A large batch is compared as float32 keys, which these numbers share or overflow."""
    rng = np.random.default_rng(0)
    X = rng.integers(-40, 40, (600, 2)) / 20 * scale
    trees = fitted_of(RandomForestRegressor(3, random_state=0).fit(X, rng.random(600))).trees
    limit = float(np.finfo(dtype).max) / 2
    cuts = trees.nodes["threshold"][trees.nodes["left"] > 0].clip(-limit, limit).astype(dtype)
    near = [cuts, -cuts * 0, np.nextafter(cuts, dtype(np.inf)), np.nextafter(cuts, dtype(-np.inf))]
    rows = rng.choice(np.concatenate(near), (2500, 2))
    rows[:1100] = limit  # ties among the first rows would stop the packing
    assert_array_equal(trees.leaves(rows[::-1], 1), plain_leaves(trees, rows[::-1]))
    assert_array_equal(trees.leaves(rows, 1), plain_leaves(trees, rows))


@pytest.mark.parametrize("digits", [1, 2, 5, 7, 9])
@pytest.mark.parametrize("odd_one", [0, np.nan, 1 / 3, 1e-8, -(2.0**30) / 100, 1e300])
def test_packed_trees_compare_decimals_exactly(digits, odd_one):
    """Many equal a midpoint of two others, or miss it by a bit. Some thresholds are far outside."""
    rng = np.random.default_rng(0)
    X = rng.integers([-200, -200, 0], [200, 200, 30], (2400, 3)) / [10**digits, 10**digits, 1]
    X[:20, 0] = rng.choice([-1e12, 1e12, 1e300, np.nan], 20)
    forest = RandomForestRegressor(3, categorical_features=[2], random_state=0)
    fitted = fitted_of(forest.fit(X[:400], rng.random(400)))
    X[-1, 1] = odd_one
    codes = fitted.read(X[20:])
    assert_array_equal(fitted.trees.leaves(codes, 1), plain_leaves_of_levels(fitted.trees, codes))
    codes[:100] = 1  # the first rows now pass for float32
    assert_array_equal(fitted.trees.leaves(codes, 1), plain_leaves_of_levels(fitted.trees, codes))


@pytest.mark.threaded
@pytest.mark.parametrize("layout", LAYOUTS)
def test_medians_of_trees_match_sorting(case, layout):
    X, trees, leaves = case
    weights = np.arange(1.0, len(trees) + 1)
    values = trees.nodes["threshold"][trees.node_start[:-1, None] + leaves]
    middle = (weights[values.argsort(axis=0)].cumsum(axis=0) >= weights.sum() / 2).argmax(axis=0)
    expected = np.sort(values, axis=0)[middle, np.arange(len(X))]
    assert_array_equal(trees.medians(LAYOUTS[layout](X), 3, weights), expected)


@pytest.mark.threaded
@pytest.mark.parametrize("layout", [name for name in LAYOUTS if "sparse" not in name])
def test_packed_trees_send_each_kind_of_gap_its_own_way(layout):
    """Columns with no gaps, missing values, unseen levels and both, in blocks that differ."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, [5, 5, 5, 5, 300, 90, 90], (16_000, 7)).astype(float)
    X[:12_000, [1, 3, 5]] += np.where(rng.random((12_000, 3)) < 0.2, np.nan, 0)
    forest = RandomForestRegressor(3, categorical_features=[0, 1, 2, 3, 4], random_state=0)
    fitted = fitted_of(forest.fit(X[:600], rng.normal(size=600)))
    X[:, 2:4] += rng.random((len(X), 2)) < 0.2
    trees, codes = fitted.trees, fitted.read(X)
    expected = plain_leaves_of_levels(trees, codes)
    assert_array_equal(trees.leaves(LAYOUTS[layout](codes), 4), expected)
    masks = rng.integers(0, 256, (len(trees), len(X) // 8), np.uint8)
    masks[1] = 0
    leaves = trees.leaves(LAYOUTS[layout](codes), 2, masks)
    assert_array_equal(leaves, np.where(unpack(masks, len(X)), expected, -1))
    for column in (0, 6):
        spoilt = codes.copy()
        spoilt[-1, column] = np.inf
        with pytest.raises(InfiniteValue):
            trees.leaves(LAYOUTS[layout](spoilt), 2)
