"""Tweedie losses and monotonic limits, in the booster and in the linear fit."""

import numpy as np
import pytest
from scipy.optimize import lsq_linear
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance

from bagwood.engine.booster import Booster, Codes, Plan
from bagwood.engine.folds import Folds
from bagwood.engine.growing import Grower
from bagwood.engine.losses import SquaredError, Tweedie
from bagwood.tasks import Regression


def stump(X, y, loss, monotonic=()):
    codes = Codes(Grower(X, np.zeros(X.shape[1], np.uint32), Regression(1), y[:, None]), 1)
    folds = Folds(y, np.ones(len(y)), np.ones(len(y), np.uint8), 1)
    plan = Plan(2, X.shape[1], 1, 1e-6, False, 1, 1, monotonic)
    booster = Booster(codes, folds, loss, plan, np.zeros((1, len(y), 1)), 0)
    return booster.grow(1, 1)[0].sums(X, 1)[:, 0]


def test_a_constraint_takes_the_best_cut_that_obeys_it():
    X, y = np.arange(4.0)[:, None], np.array([9.0, 0, 0, 5])
    assert stump(X, y, SquaredError(), (-1,)) == pytest.approx([9, 5 / 3, 5 / 3, 5 / 3], 1e-4)
    assert stump(X, y, SquaredError(), (1,)) == pytest.approx([3, 3, 3, 5], 1e-4)


def test_a_step_towards_a_huge_count_is_capped():
    steps = stump(np.arange(3.0)[:, None], np.array([0.5, 0.5, 1000]), Tweedie(1))
    assert steps == pytest.approx([-0.5, -0.5, Tweedie.longest_step], 1e-4)


def fit_linear(X, y, loss, signs=()):
    """The coefficients of a bag of the first 300 rows, and the loss of the others."""
    folds = Folds(y, np.ones(len(y)), (np.arange(len(y)) < 300).astype(np.uint8), 1)
    values = np.c_[np.ones(len(y)), X].astype(np.float32)
    coefficients, terms = np.zeros((1, values.shape[1], 1)), np.empty((len(y), 0), int)
    loss = folds.fit_linear(loss, values, terms, 1e-3, coefficients, 1, signs)
    return coefficients.ravel(), loss


@pytest.mark.parametrize("power", [1, 1.001, 1.5, 1.9, 2])
def test_tweedie_fits_and_deviances_are_scikit_learns(power):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = rng.gamma(2, np.exp(X[:, 0] - X[:, 1] / 2) / 4) * (rng.random(400) < 0.7 + (power == 2))
    found, loss = fit_linear(X, y, Tweedie(power))
    peer = TweedieRegressor(power=power, alpha=0, link="log", tol=1e-8).fit(X[:300], y[:300])
    assert found == pytest.approx([peer.intercept_, *peer.coef_], abs=0.03)
    means = np.exp(found[0] + X[300:] @ found[1:])
    deviance = mean_tweedie_deviance(y[300:], means, power=power)
    assert loss / 50 == pytest.approx(deviance, rel=2e-3)
    losses = Tweedie(power).values(means[:, None], y[300:, None])
    assert 2 * losses.mean() == pytest.approx(deviance)


@pytest.mark.parametrize("seed", range(6))
def test_a_linear_fit_with_signs_is_bounded_least_squares(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 8)) + rng.normal(size=(400, 1))
    y = X @ rng.normal(size=8) + rng.normal(size=400)
    signs = np.r_[0, rng.integers(-1, 2, 8)]
    found, _ = fit_linear(X, y, SquaredError(), signs)
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    best = lsq_linear(design := np.c_[np.ones(300), X[:300]], y[:300], bounds)
    assert (signs * found).min() >= 0
    assert ((design @ found - y[:300]) ** 2).sum() / 2 == pytest.approx(best.cost, rel=2e-3)
