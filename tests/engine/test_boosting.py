"""Newton trees, boosting rounds and linear fits, against NumPy and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, log_softmax
from sklearn.linear_model import LogisticRegression, Ridge

from bagwood.engine.bags import Bags
from bagwood.engine.booster import Booster, Sampler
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


@pytest.mark.parametrize("n_classes", [0, 2, 5])
@pytest.mark.parametrize("form", ["best", "random", "sparse"])
def test_a_boosters_scores_are_those_of_its_trees_and_owe_nothing_to_its_fold(n_classes, form):
    rng = np.random.default_rng(1)
    X, n_levels = np.column_stack([rng.normal(size=400), rng.integers(300, size=400)]), [0, 300]
    X[rng.random(X.shape) < 0.1] = np.nan
    folds = folds_of(X, n_classes, rng)
    if form == "sparse":
        X, n_levels = sparse.hstack([X, sparse.csr_array((400, 3000))], format="csr"), None
    settings = Settings("newton", 2, max_leaves=8, random_cuts=form == "random", parameters=(1,))

    def run(folds):
        scores = np.zeros((3, 400, loss_of(n_classes).width))
        sampler = Sampler(folds, row_share=0.5, seed=0)
        booster = Booster(grower(X, n_levels), settings, loss_of(n_classes), sampler, rate=0.2)
        return *booster.grow(scores, range(6), threads=2), scores

    trees, loss, scores = run(folds)
    for bag in range(3):
        assert scores[bag] == pytest.approx(0.2 * trees[6 * bag : 6 * bag + 6].sums(X, 1))
    assert loss == pytest.approx(oob_loss(folds, n_classes, scores))
    assert loss < oob_loss(folds, n_classes, 0 * scores)
    others = run(replace(folds, y=np.where(folds.fold == 1, 0, folds.y)))[2]
    assert (others[1] == scores[1]).all() and (others[0] != scores[0]).any()


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_linear_fits_are_scikit_learns(n_classes):
    rng = np.random.default_rng(2)
    X, level = rng.normal(size=(400, 5)), rng.integers(3, size=400)
    folds, design = folds_of(X, n_classes, rng), np.column_stack([X, np.eye(3)[level]])
    values, coefficients = (
        np.pad(X, [(0, 0), (1, 1)], constant_values=1),
        np.zeros((3, loss_of(n_classes).width, 9)),
    )
    loss = folds.fit_linear(loss_of(n_classes), values, 6 + level[:, None], 4.0, coefficients, 2)
    scores = design @ coefficients[:, :, 1:].swapaxes(1, 2) + coefficients[:, None, :, 0]
    assert loss == pytest.approx(oob_loss(folds, n_classes, scores))
    bag = folds.fold != 1
    peer = LogisticRegression(C=1 / 4, tol=1e-8) if n_classes else Ridge(4)
    peer.fit(design[bag], folds.y[bag], folds.weights[bag])
    if n_classes == 0:
        ours, theirs = scores[1, :, 0], peer.predict(design)
    else:
        ours = expit(scores[1]) if n_classes == 2 else np.exp(log_softmax(scores[1], 1))
        theirs = peer.predict_proba(design)[:, -loss_of(n_classes).width :]
    assert ours == pytest.approx(theirs, abs=0.03)
