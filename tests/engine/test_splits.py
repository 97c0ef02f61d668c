"""Every search method, held to the NumPy reference and to the other methods."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import audit
from scipy import sparse

from bagwood.engine import growing
from bagwood.engine.growing import Grower, Settings
from bagwood.engine.kernel import core
from bagwood.engine.nodes import NodeTable
from bagwood.tasks import Classification, Regression

METHODS = ["scan", "lanes", "histogram"]
COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "few": lambda rng, n: rng.integers(-2, 3, n),
    "some": lambda rng, n: rng.integers(0, 300, n),
    "zeros": lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.3),
    "rare": lambda rng, n: rng.integers(-3, 4, n) * (rng.random(n) < 0.1),
    "mostly gaps": lambda rng, n: np.where(rng.random(n) < 0.9, np.nan, rng.normal(size=n)),
    "gaps": lambda rng, n: np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n)),
    "flag": lambda rng, n: np.where(rng.random(n) < 0.5, np.nan, 1),
    "constant": lambda rng, n: np.ones(n),
}
WEIGHTS = {
    "equal": lambda rng, n: np.ones(n),
    "counts": lambda rng, n: rng.poisson(1, n).astype(float),
    "real": lambda rng, n: rng.exponential(size=n),
    "extreme": lambda rng, n: 10 ** rng.uniform(-14, 0, n),
}
# Criterion, classes (0 in regression) and outputs.
TASKS = [
    ("gini", 2, 1),
    ("gini", 5, 1),
    ("gini", 20, 1),
    ("gini", 3, 2),
    ("entropy", 2, 1),
    ("entropy", 6, 1),
    ("entropy", 3, 2),
    ("squared_error", 0, 1),
    ("squared_error", 0, 2),
    ("absolute_error", 0, 1),
    ("absolute_error", 0, 2),
    ("poisson", 0, 1),
    ("poisson", 0, 5),
    ("squared_error", 0, 7),
    ("gini", 2, 6),
    ("entropy", 2, 3),
    ("gini", 14, 2),
]


def problem(task, seed, n, columns, weights):
    criterion, classes, n_outputs = task
    rng = np.random.default_rng(seed)
    X = np.column_stack([COLUMNS[kind](rng, n) for kind in columns]).astype(float)
    signal = np.nan_to_num(X[:, :1], nan=1).argsort(0).argsort(0) / n * rng.choice([0, 2, 20])
    y = signal + rng.standard_t(3, size=(n, n_outputs))
    if classes:
        y = y.argsort(0).argsort(0) * classes // n
    elif criterion == "poisson":
        y = np.maximum(np.round(y), 0) + (np.arange(n) == 0)[:, None]
    w = WEIGHTS[weights](rng, n)
    w[0] = w[0] or 1
    return X, *(Classification if classes else Regression).learn(y), w


def grow(X, outputs, targets, w, settings, threads=1):
    grower = Grower(X, np.zeros(X.shape[1], np.uint32), outputs, targets)
    return grower.grow(settings, 0, range(1), threads, weights=w)


def dense_targets(outputs, targets):
    return (
        np.eye(outputs.width)[targets.astype(int)].sum(axis=1) if outputs.class_counts else targets
    )


def searches(*arguments):
    """How many columns each method searches in growing a tree."""
    counts = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(growing, "fastest_form", lambda matrix: matrix)
        patch.setattr(core, "grow", partial(core.grow, searches=counts))
        grow(*arguments)
    return {method.name: count for method, count in counts.items()}


def can_force(method, task, random_cuts=False):
    criterion, _, n_outputs = task
    if method == "histogram" and (n_outputs > 1 or criterion in ("absolute_error", "poisson")):
        return False
    return not (random_cuts and method in ("lanes", "histogram"))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("task", TASKS, ids=str)
@pytest.mark.parametrize("random_cuts", [False, True])
def test_a_forced_method_runs_or_is_refused(task, method, random_cuts):
    data = problem(task, 0, 128, ["normal", "gaps", "some"], "real")
    settings = Settings(task[0], 3, max_depth=1, random_cuts=random_cuts, method=method)
    if can_force(method, task, random_cuts):
        assert searches(*data, settings) == {method: 3}
    else:
        with pytest.raises(ValueError, match=method):
            searches(*data, settings)


@pytest.mark.parametrize(
    ("task", "n", "options", "expected"),
    [
        (TASKS[7], 2, {}, {"two_rows": 1}),
        (TASKS[7], 128, {}, {"lanes": 2}),
        (TASKS[7], 129, {}, {"histogram": 2}),
        (TASKS[1], 3000, {}, {"histogram": 2}),
        (TASKS[5], 3000, {}, {"histogram": 2}),
        (TASKS[5], 200, {}, {"scan": 2}),  # too few rows for 16 bins of six classes
        (TASKS[8], 3000, {}, {"scan": 2}),
        (TASKS[11], 3000, {}, {"scan": 2}),
        (TASKS[7], 3000, {"monotonic": (1, 0)}, {"scan": 1, "histogram": 1}),
        (TASKS[7], 3000, {"random_cuts": True}, {"random_cuts": 2}),
        (TASKS[7], 129, {"method": "lanes"}, {"scan": 2}),
    ],
)
def test_which_method_searches_the_root(task, n, options, expected):
    data = problem(task, 0, n, ["normal"] * 2, "equal")
    assert searches(*data, Settings(task[0], 2, max_depth=1, **options)) == expected


def test_a_sparse_column_needs_a_zero_and_an_ill_conditioned_node_is_scanned():
    X, outputs, targets, w = problem(TASKS[7], 0, 3000, ["zeros", "normal"], "real")
    settings = Settings("squared_error", 2, max_depth=1)
    found = searches(sparse.csr_array(X), outputs, targets, w, settings)
    assert found == {"sparse": 1, "histogram": 1}
    targets[0], w[0] = 1e9, 1e-30
    assert searches(X, outputs, targets, w, settings) == {"scan": 2}


def test_the_kernel_refuses_settings_that_it_would_ignore():
    data = problem(TASKS[7], 0, 9, ["normal"], "equal")
    with pytest.raises(ValueError, match="can be forced"):
        grow(*data, Settings("squared_error", 1, method="sparse"))
    with pytest.raises(ValueError, match="Criterion"):
        core.Criterion(len(core.Criterion))
    with pytest.raises(ValueError, match="parameters"):
        grow(*data, Settings("squared_error", 1, parameters=(1.0,)))


@pytest.mark.parametrize(
    ("task", "method"),
    [(task, way) for task in TASKS for way in [*METHODS, "sparse"] if can_force(way, task)],
    ids=str,
)
@hypothesis_settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 2**32),
    n=st.sampled_from([2, 3, 9, 25, 60]),
    columns=st.lists(st.sampled_from(sorted(COLUMNS)), min_size=1, max_size=3),
    weights=st.sampled_from(sorted(WEIGHTS)),
    min_leaf_rows=st.sampled_from([1, 1, 4]),
    min_leaf_share=st.sampled_from([0, 0, 0.1]),
    random_cuts=st.sampled_from([False, False, False, True]),
)
def test_every_node_takes_its_best_split(
    task, method, seed, n, columns, weights, min_leaf_rows, min_leaf_share, random_cuts
):
    if task[0] == "absolute_error" and weights == "extreme":
        weights = "real"  # the reference could not tell which value is the median
    X, outputs, targets, w = problem(task, seed, n, columns, weights)
    settings = Settings(
        task[0],
        max_features=len(columns),
        max_depth=5,
        min_leaf_rows=min_leaf_rows,
        min_leaf_share=min_leaf_share,
        random_cuts=random_cuts and can_force(method, task, random_cuts),
        method="fastest" if method == "sparse" else method,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(growing, "fastest_form", lambda matrix: matrix)
        tree = grow(sparse.csr_array(X) if method == "sparse" else X, outputs, targets, w, settings)
    audit(NodeTable.of(tree), X, dense_targets(outputs, targets), w, settings, outputs.count)


@pytest.mark.parametrize("task", [task for task in TASKS if task[2] == 1][:6], ids=str)
@hypothesis_settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 2**32),
    n=st.sampled_from([300, 2000, 9000]),
    columns=st.lists(st.sampled_from(sorted(COLUMNS)), min_size=1, max_size=11),
    weights=st.sampled_from(["equal", "counts", "real"]),
    min_leaf_rows=st.sampled_from([1, 1, 7]),
    min_leaf_share=st.sampled_from([0, 0, 0.01]),
    max_features=st.sampled_from([1, 3, 11]),
    random_cuts=st.sampled_from([False, False, False, True]),
)
def test_all_methods_grow_the_same_large_tree(task, seed, n, columns, weights, **rest):
    """The plain scan, which the reference vouches for, in turn vouches for the bounds."""
    data = problem(task, seed, n, columns, weights)
    settings = Settings(task[0], **rest)
    expected = grow(*data, replace(settings, method="scan"))
    for method in ["fastest"] if settings.random_cuts else ["lanes", "histogram", "fastest"]:
        nodes = grow(*data, replace(settings, method=method)).nodes
        assert_array_equal(nodes[["left", "test"]], expected.nodes[["left", "test"]])
        assert_allclose(nodes["threshold"], expected.nodes["threshold"], rtol=1e-12)


@pytest.mark.parametrize("task", [TASKS[0], TASKS[4], TASKS[6], *TASKS[7:]], ids=str)
@pytest.mark.parametrize("random_cuts", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_amounts_grow_the_tree_of_the_plain_scan(task, random_cuts, form, monkeypatch):
    monkeypatch.setattr(growing, "fastest_form", lambda matrix: matrix)
    columns = ["normal", "few", "some", "zeros", "rare", "gaps"]
    X, *rest = problem(task, 1, 900, columns, "real" if random_cuts else "counts")
    monotonic = (1, -1, 0, 1, -1, 0) if task[2] == 1 and task[1] <= 2 else ()
    for limits in [{}, {"monotonic": monotonic, "min_leaf_rows": 3, "min_leaf_share": 0.002}]:
        settings = Settings(task[0], 5, max_depth=9, random_cuts=random_cuts, **limits)
        expected = grow(form(X), *rest, replace(settings, method="scan")).nodes
        nodes = grow(form(X), *rest, settings).nodes
        assert_array_equal(nodes[["left", "test"]], expected[["left", "test"]])
        assert_allclose(nodes["threshold"], expected["threshold"], rtol=1e-9, atol=1e-12)


@pytest.mark.threaded
@pytest.mark.parametrize("task", [task for task in TASKS if task[2] == 1] + [TASKS[8]], ids=str)
def test_a_table_too_large_for_the_cache_grows_the_same_tree(task):
    """Its small nodes read a copy of their rows."""
    columns = ["some", "gaps", "few", "rare"] + ["normal"] * 96
    X, outputs, targets, w = problem(task, 0, 12_000, columns, "counts")
    X[:, 2] += 2
    n_levels = np.array([300, 0, 5] + [0] * 97, np.uint32)
    grower = Grower(X, n_levels, outputs, targets)
    settings = Settings(task[0], max_features=9, min_split_rows=20, max_depth=16)
    expected = grower.grow(replace(settings, method="scan"), 0, range(1), 1, weights=w).nodes
    nodes = grower.grow(settings, 0, range(1), 2, weights=w).nodes
    assert_array_equal(nodes[["left", "test"]], expected[["left", "test"]])
    assert_allclose(nodes["threshold"], expected["threshold"], rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("task", [TASKS[0], TASKS[1], TASKS[5], TASKS[7]], ids=str)
@pytest.mark.parametrize("frequent", [-9, 0, 9])
def test_a_most_frequent_bin_of_almost_no_weight_changes_nothing(task, frequent):
    """Its sums come by subtraction, and late rounds of boosting make it this light."""
    X, outputs, targets, w = problem(task, 0, 3000, ["rare", "normal"], "real")
    w[X[:, 0] == 0] *= 1e-16
    X[X[:, 0] == 0, 0] = frequent
    settings = Settings(task[0], max_features=2, max_depth=3)
    expected = grow(X, outputs, targets, w, replace(settings, method="scan"))
    nodes = grow(X, outputs, targets, w, settings).nodes
    assert_array_equal(nodes[["left", "test"]], expected.nodes[["left", "test"]])


@pytest.mark.parametrize("rows", [1, 2, 9, 256, 257, 1024])
def test_a_short_and_wide_table_is_ranked_as_a_long_one(rows):
    """Columns that rounding to float32 would blur take the longer way through its ranking."""
    rng = np.random.default_rng(rows)
    kinds = [*COLUMNS.values(), *LONG_COLUMNS.values()]
    X = np.column_stack([kind(rng, rows) for kind in kinds] + [np.full(rows, np.nan)])[::-1]
    outputs, targets = Regression.learn(rng.normal(size=(rows, 1)))
    for x in X.T:
        wide = np.zeros((rows, rows + 3))
        wide[:, -1] = x
        trees = [
            grow(M, outputs, targets, None, Settings("squared_error", 1))
            for M in (x[:, None].copy(), wide)
        ]
        assert_array_equal(trees[0].nodes["left"], trees[1].nodes["left"])
        assert_allclose(trees[0].nodes["threshold"], trees[1].nodes["threshold"], rtol=1e-12)
    wide[0, 0] = -np.inf
    with pytest.raises(ValueError, match="infinity"):
        grow(wide, outputs, targets, None, Settings("squared_error", 1))


@pytest.mark.parametrize("kind", ["spread", "few", "two far groups"])
@pytest.mark.parametrize("weights", ["counts", "real"])
def test_absolute_error_finds_the_best_cut_of_a_large_node(kind, weights):
    """A side's median must cross wide gaps among the ranks of the node's targets."""
    rng = np.random.default_rng(0)
    n = 5000
    x = rng.integers(0, 25, n).astype(float)
    y = {
        "spread": x / 9 + rng.normal(size=n),
        "few": rng.poisson(1 + x / 9),
        "two far groups": np.where(x < 3, rng.choice([-50, 50], n), 0) + rng.normal(x / 99),
    }[kind]
    w = WEIGHTS[weights](rng, n)

    def cost(rows):
        order = np.argsort(y[rows])
        values, shares = y[rows][order], w[rows][order]
        return shares @ np.abs(values - values[shares.cumsum().searchsorted(shares.sum() / 2)])

    settings = Settings("absolute_error", 1, max_depth=1)
    cut = grow(x[:, None], *Regression.learn(y[:, None]), w, settings).nodes["threshold"][0]
    least = min(cost(x < value) + cost(x >= value) for value in range(1, 25))
    assert cost(x < cut) + cost(x >= cut) == pytest.approx(least, rel=1e-9)


LONG_COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "float32": lambda rng, n: rng.normal(size=n).astype(np.float32),
    "all sizes": lambda rng, n: rng.normal(size=n) * 10 ** rng.uniform(-200, 200, n),
    "one outlier": lambda rng, n: np.append(1 + rng.random(n - 1) * 1e-9, 1e30),
    "one cluster": lambda rng, n: np.append(1 + rng.random(n - 1) / 99, 1e30).astype(np.float32),
    "repeats": lambda rng, n: rng.integers(0, 6000, n) * (rng.random(n) < 0.6) * 1.0,
}


@pytest.mark.parametrize("rows", [70_000, 140_000])  # the longer is sorted by highest digit first
@pytest.mark.parametrize("kind", LONG_COLUMNS)
def test_a_long_column_is_cut_between_all_its_values(kind, rows):
    x = LONG_COLUMNS[kind](np.random.default_rng(0), rows)
    values, ranks = np.unique(x.astype(float), return_inverse=True)
    outputs, targets = Regression.learn(ranks[:, None])
    nodes = grow(x[:, None], outputs, targets, None, Settings("squared_error", 1)).nodes
    cuts = np.sort(nodes["threshold"][nodes["left"] > 0])
    assert_array_equal(values.searchsorted(cuts), np.arange(1, len(values)))


def test_the_reference_notices_a_worse_split():
    X, outputs, targets, w = problem(TASKS[7], 0, 60, ["normal"] * 3, "equal")
    settings = Settings("squared_error", max_features=1)
    table = NodeTable.of(grow(X, outputs, targets, w, settings))
    with pytest.raises(AssertionError, match="a better split was missed"):
        audit(table, X, targets, w, settings, 1)
