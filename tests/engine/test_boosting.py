"""Newton trees, boosting rounds and linear fits, against NumPy and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, log_softmax
from sklearn.linear_model import LogisticRegression, Ridge

from bagwood.engine.bags import Bags
from bagwood.engine.booster import Booster, Codes, Plan
from bagwood.engine.folds import Folds
from bagwood.engine.growing import Grower, Settings
from bagwood.engine.losses import LogLoss, SquaredError
from bagwood.tasks import Regression


def grower(X, n_levels=None):
    n_levels = np.array(n_levels or [0] * X.shape[1], np.uint32)
    return Grower(X, n_levels, Regression(1), np.zeros((X.shape[0], 1)))


def step(X, settings, residuals, hessians, weights):
    everyone = Bags(0, len(X), False, (len(X),), (len(X),))
    return grower(X).grow_steps(settings, 1, 1, -residuals, hessians, weights, everyone)


@pytest.mark.parametrize("seed", range(24))
def test_a_newton_stump_takes_the_best_cut_if_it_pays(seed):
    rng = np.random.default_rng(seed)
    n, l2 = [40, 3000][seed % 2], [0, 3, 100][seed % 3]
    X = rng.normal(size=(n, 3)) * (rng.random((n, 3)) < [1, 0.2, 0.5])
    h, w = rng.uniform(0.1, 1, n), rng.uniform(0.5, 2, n)
    g = h * (X[:, seed % 3] / 5 + rng.normal(size=n) + rng.normal())
    settings = Settings("newton", 3, max_depth=1, parameters=(l2,))
    tree = step(X, settings, g[:, None], h[:, None], w)

    best = -np.inf
    for x in X.T:
        order = x.argsort()
        G, H = np.cumsum((w * g)[order]), np.cumsum((w * h)[order])
        gains = G[:-1] ** 2 / (H[:-1] + l2) + (G[-1] - G[:-1]) ** 2 / (H[-1] - H[:-1] + l2)
        best = max(best, gains[np.diff(x[order]) > 0].max())
    leaves = tree.leaves(X, 1)[0]
    G, H, W = (np.bincount(leaves, w * x)[np.unique(leaves)] for x in (g, h, 1))
    assert (G**2 / (H + l2)).sum() == pytest.approx(max(best, G.sum() ** 2 / (H.sum() + l2)))
    assert tree.leaf_values()[:, 0] == pytest.approx(G / (H + l2))
    assert tree.leaf_weight == pytest.approx(W)


@pytest.mark.parametrize("random_cuts", [False, True])
def test_leaves_of_several_scores_hold_a_step_for_each_and_all_methods_agree(random_cuts):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 4))
    g, h = X[:, [0, 1, 1, 2, 0]] + rng.normal(size=(2000, 5)), rng.uniform(0.1, 1, (2000, 5))
    settings = Settings("newton", 4, max_leaves=40, random_cuts=random_cuts, parameters=(2,))
    tree = step(X, settings, g, h, np.ones(2000))
    inside = np.equal.outer(np.unique(leaves := tree.leaves(X, 1)[0]), leaves)
    assert tree.leaf_values() == pytest.approx(inside @ g / (inside @ h + 2))
    assert set(tree.used_columns()) >= {0, 1, 2}
    scanned = step(X, replace(settings, method="scan"), g, h, np.ones(2000))
    assert (scanned.leaves(X, 1) == leaves).all()


def folds_of(X, n_classes, rng):
    y = np.nan_to_num(X[:, 0]) + rng.normal(size=len(X))
    y = y.argsort().argsort() * n_classes // len(y) if n_classes else y
    fold = (np.arange(len(y)) % 4).astype(np.uint8)
    return Folds(y.astype(float), rng.uniform(0.5, 2, len(y)), fold, 3)


def loss_of(n_classes):
    return LogLoss(n_classes) if n_classes else SquaredError()


def oob_loss(folds, n_classes, scores):
    scores, oob = folds.out_of_bag(scores), folds[folds.oob_rows]
    if not n_classes:
        return oob.weights @ (oob.y - scores[:, 0]) ** 2 / 2
    logits = np.pad(scores, [(0, 0), (int(n_classes == 2), 0)])
    return -oob.weights @ log_softmax(logits, 1)[np.arange(len(logits)), oob.y.astype(int)]


def booster(X, folds, n_classes=0, n_levels=None, start=0.0, **changes):
    plan = replace(Plan(8, X.shape[1], 1, 1.0, False, rate=0.2, row_share=1), **changes)
    start = np.broadcast_to(start, (folds.n_bags, X.shape[0], loss_of(n_classes).width))
    return Booster(Codes(grower(X, n_levels), 2), folds, loss_of(n_classes), plan, start, 0)


def one_bag(y, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    return Folds(y, weights, np.ones(len(y), np.uint8), 1)


def widened(X):
    """So wide that it stays sparse."""
    return sparse.hstack([X, sparse.csr_array((len(X), 2**21 // len(X)))], format="csr")


def slow_leaves(X, g, h, n_leaves, least, l2):
    """The sets of rows in a tree that always splits the leaf which gains most."""

    def worth(rows):
        return g[rows].sum() ** 2 / (h[rows].sum() + l2)

    def best_split(rows):
        sides = [
            rows & ((x <= cut) | (np.isnan(x) & missing_left))
            for x in X.T
            for cut in np.unique(x[rows])
            for missing_left in (False, True)
        ]
        sides = [left for left in sides if least <= left.sum() <= rows.sum() - least]
        gains = [worth(left) + worth(rows & ~left) - worth(rows) for left in sides]
        return (max(gains), sides[np.argmax(gains)]) if sides else (0, None)

    leaves = [np.ones(len(X), bool)]
    while len(leaves) < n_leaves:
        splits = [best_split(rows) for rows in leaves]
        k = np.argmax([gain for gain, _ in splits])
        leaves[k : k + 1] = splits[k][1], leaves[k] & ~splits[k][1]
    return leaves


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("seed", range(3))
def test_where_each_value_has_a_bin_the_booster_is_a_slow_numpy_one(seed, n_classes):
    rng = np.random.default_rng(seed)
    X = rng.integers(-6, 6, size=(301, 5)) / 3
    X[:, 1:3][rng.random((301, 2)) < 0.2] = np.nan
    y = np.sin(X[:, 0]) + np.nan_to_num(X[:, 1], nan=seed - 1) + rng.normal(size=301)
    y, w = (y > 0) * 1.0 if n_classes else y, rng.lognormal(size=301)
    trees, _ = booster(X, one_bag(y, w), n_classes, max_leaves=5, min_leaf_rows=9).grow(3, 1)
    scores = np.zeros(301)
    for _ in range(3):
        p = expit(scores)
        g, h = (w * (y - p), w * p * (1 - p)) if n_classes else (w * (y - scores), w)
        for rows in slow_leaves(X, g, h, 5, 9, 1):
            scores[rows] += 0.2 * g[rows].sum() / (h[rows].sum() + 1)
    assert 0.2 * trees.sums(X, 1)[:, 0] == pytest.approx(scores, abs=1e-5)


def messy(form, rng, n=403):
    """With negative, missing and zero values, and categories of few levels and of many."""
    X = np.column_stack([rng.normal(size=(n, 7)), rng.integers([300, 5, 2], size=(n, 3))])
    X[rng.random(X.shape) < 0.2] = 0
    X[rng.random(X.shape) < [0.1, 0] * 5] = np.nan
    return X, None if form == "sparse" else [0] * 7 + [300, 5, 2]


@pytest.mark.parametrize("n_classes", [0, 2, 11])
@pytest.mark.parametrize("form", ["best", "random", "sparse"])
def test_each_leaf_takes_the_newton_step_of_its_rows_however_uneven_they_are(n_classes, form):
    rng = np.random.default_rng(3)
    X, n_levels = messy(form, rng)
    X[:, 7] %= 20  # so that no row is coded out of fold
    y = folds_of(X, n_classes, rng).y if n_classes else rng.standard_cauchy(len(X)) ** 3
    w, loss = rng.lognormal(sigma=3, size=len(X)), loss_of(n_classes)
    start = rng.normal(size=(len(X), loss.width))
    X, n_levels = (widened(X), None) if form == "sparse" else (X, [0] * 7 + [20, 5, 2])
    settings = {"random_cuts": form == "random", "max_leaves": 30, "min_leaf_rows": 3}
    tree, _ = booster(X, one_bag(y, w), n_classes, n_levels, start, **settings).grow(1, 1)
    inside = np.equal.outer(np.unique(leaves := tree.leaves(X, 1)[0]), leaves)
    means = loss.means(start)
    G, H = inside * w @ (loss.encode(y) - means), inside * w @ loss.hessians(means)
    assert tree.leaf_values() == pytest.approx(G / (H + 1), rel=1e-3, abs=1e-4)
    assert tree.leaf_weight == pytest.approx(inside @ w)
    assert (tree.leaf_rows == inside.sum(axis=1)).all() and tree.leaf_rows.min() >= 3
    assert len(inside) > 10


@pytest.mark.parametrize("n_classes", [0, 2, 5])
@pytest.mark.parametrize("form", ["best", "random", "sparse"])
def test_a_boosters_scores_are_those_of_its_trees_and_owe_nothing_to_its_fold(n_classes, form):
    rng = np.random.default_rng(1)
    X, n_levels = messy(form, rng, 403 if n_classes else 6001)  # or more values than codes
    folds = folds_of(X, n_classes, rng)
    X = widened(X) if form == "sparse" else X

    def run(folds, threads):
        settings = {"random_cuts": form == "random", "row_share": 0.5, "max_features": 6}
        model = booster(X, folds, n_classes, n_levels, max_leaves=16, **settings)
        trees, loss = model.grow(6, threads)
        scores = 0.2 * np.array([trees[first : first + 6].sums(X, 1) for first in (0, 6, 12)])
        assert model.out_of_bag() == pytest.approx(folds.out_of_bag(scores), abs=1e-5)
        return loss, scores

    loss, scores = run(folds, 2)
    assert loss == pytest.approx(oob_loss(folds, n_classes, scores), rel=1e-5)
    assert loss < oob_loss(folds, n_classes, 0 * scores)
    assert (run(folds, 1)[1] == scores).all()
    others = run(replace(folds, y=np.where(folds.fold == 1, 0, folds.y)), 3)[1]
    assert (others[1] == scores[1]).all() and (others[0] != scores[0]).any()


def test_drawn_rows_are_weighted_to_stand_for_all():
    rng = np.random.default_rng(4)
    y, w = rng.exponential(size=4000) ** 2, rng.lognormal(size=4000)
    model = booster(np.zeros((4000, 1)), one_bag(y, w), rate=0, row_share=0.2)
    trees, _ = model.grow(200, 1)
    assert trees.leaf_values().mean() == pytest.approx(np.average(y, weights=w), rel=0.01)
    assert trees.leaf_weight.mean() == pytest.approx(w.sum(), rel=0.01)
    assert 0.15 < trees.leaf_rows.mean() / 4000 <= 0.2


@pytest.mark.parametrize("random_cuts", [False, True])
def test_a_category_of_noise_with_a_level_for_each_row_does_not_crowd_out_a_number(random_cuts):
    rng = np.random.default_rng(5)
    X = np.column_stack([rng.normal(size=2000), rng.permutation(2000)])
    folds = one_bag(X[:, 0] / 2 + rng.normal(size=2000))
    model = booster(X, folds, 0, [0, 2000], max_leaves=2, random_cuts=random_cuts, rate=0)
    trees, _ = model.grow(20, 1)
    assert sum(list(trees[t : t + 1].used_columns()) == [0] for t in range(20)) >= 16


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_linear_fits_are_scikit_learns(n_classes):
    rng = np.random.default_rng(2)
    X, level = rng.normal(size=(400, 5)), rng.integers(3, size=400)
    folds, design = folds_of(X, n_classes, rng), np.column_stack([X, np.eye(3)[level]])
    values, coefficients = (
        np.pad(X, [(0, 0), (1, 1)], constant_values=1).astype(np.float32),
        np.zeros((3, 9, loss_of(n_classes).width)),
    )
    loss = folds.fit_linear(loss_of(n_classes), values, 6 + level[:, None], 4.0, coefficients, 2)
    scores = design @ coefficients[:, 1:] + coefficients[:, :1]
    assert loss == pytest.approx(oob_loss(folds, n_classes, scores), rel=1e-5)
    bag = folds.fold != 1
    peer = LogisticRegression(C=1 / 4, tol=1e-8) if n_classes else Ridge(4)
    peer.fit(design[bag], folds.y[bag], folds.weights[bag])
    if n_classes == 0:
        ours, theirs = scores[1, :, 0], peer.predict(design)
    else:
        ours = expit(scores[1]) if n_classes == 2 else np.exp(log_softmax(scores[1], 1))
        theirs = peer.predict_proba(design)[:, -loss_of(n_classes).width :]
    assert ours == pytest.approx(theirs, abs=0.03)
