"""AutoForest's Poisson, gamma and Tweedie losses, against simulations with known means."""

from functools import cache

import numpy as np
import pytest
from sklearn.metrics import mean_tweedie_deviance, r2_score

import bagwood as bw

POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}


def auto(loss, **params):
    return bw.AutoForestRegressor(loss=loss, random_state=0, n_jobs=1, **params)


def policies(loss, n, seed):
    """X, the rate, the exposure and the true mean. The exposure grows with the last column."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    means = 3 * np.exp(0.8 * X[:, 0].clip(-2, 2) + (X[:, 1] > 0) * np.tanh(2 * X[:, 2]))
    exposure = rng.uniform(0.1, 1, n) * (1 + (X[:, 3] > 0))
    if loss == "poisson":
        amounts = rng.poisson(means * exposure)
    elif loss == "gamma":
        amounts = rng.gamma(4 * exposure, means / 4)
    else:
        amounts = rng.gamma(rng.poisson(np.sqrt(means) * exposure), np.sqrt(means))
    return X, amounts / exposure, exposure, means


@cache
def fitted(loss):
    return auto(loss).fit(*policies(loss, 2000, 0)[:3])


@pytest.mark.parametrize("loss", POWERS)
def test_it_finds_the_means_and_the_total_and_knows_its_own_score(loss):
    model, (X, y, exposure, means) = fitted(loss), policies(loss, 8000, 1)

    def deviance(predicted):
        return mean_tweedie_deviance(y, predicted, sample_weight=exposure, power=POWERS[loss])

    _, seen, weights, expected = policies(loss, 2000, 0)
    predicted, luck = model.predict(X), (seen @ weights) / (expected @ weights)
    assert deviance(predicted) < 1.1 * deviance(means)
    assert predicted @ exposure == pytest.approx(means @ exposure * luck, rel=0.025)
    assert model.components_["oob_loss"].min() == pytest.approx(deviance(predicted), rel=0.1)
    assert 0 < r2_score(seen, expected, sample_weight=weights) - model.oob_score_ < 0.06
    low, high = model.predict_interval(X, 0.9).T
    assert 0.87 < np.average((low <= y) & (y <= high), weights=exposure) < 0.94
    assert low.min() >= 0


@pytest.mark.parametrize("seed", range(2))
def test_a_large_table_gives_the_total_of_all_its_rows_and_not_of_those_out_of_bag(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(32_000, 2))
    means = np.exp(X[:, 0].clip(-2, 2) - 3)
    y = rng.gamma(rng.poisson(means), 1)[:16_000]
    predicted = auto("tweedie").fit(X[:16_000], y).predict(X[16_000:])
    luck = y.sum() / means[:16_000].sum()
    assert predicted.sum() == pytest.approx(means[16_000:].sum() * luck, rel=0.01)


@pytest.mark.parametrize("loss", ["poisson", "squared_error", "log_loss"])
def test_a_large_table_with_few_events_does_not_rule_them_out(loss):
    X = np.random.default_rng(0).normal(size=(7000, 2))
    y = np.zeros(7000)
    y[np.argsort(X[:, 0])[-40::10]] = 1
    if loss == "log_loss":
        model = bw.AutoForestClassifier(random_state=0, n_jobs=1)
        predicted = model.fit(X, y).predict_proba(X)[:, 1]
    else:
        predicted = auto(loss).fit(X, y).predict(X)
    assert predicted.sum() == pytest.approx(4, rel=0.5)


def test_shap_values_add_up_to_the_logarithm():
    model, X = fitted("poisson"), policies("poisson", 12, 1)[0]
    logs = np.log(model.predict(X))
    for found in (bw.shap_values(model, X), against := bw.shap_values(model, X, X[:5])):
        assert found.base_values + found.values.sum(axis=1) == pytest.approx(logs)
    assert against.base_values == pytest.approx(logs[:5].mean())
    assert against.reasons(1)["effect_1"].abs().to_numpy() == pytest.approx(
        abs(against.values).max(1)
    )


def test_partial_dependence_is_the_mean_prediction():
    model, X = fitted("gamma"), policies("gamma", 20, 1)[0]
    means = [model.predict(np.c_[np.full(20, x), X[:, 1:]]).mean() for x in (-1, 1)]
    assert bw.partial_dependence(model, X, 0, [-1, 1]).average[0] == pytest.approx(means)


@pytest.mark.parametrize("unit", [2.0**-300, 2.0**300])
def test_the_unit_of_y_only_scales_the_predictions(unit):
    X, y, *_ = policies("tweedie", 100, 0)
    plain, scaled = (auto("tweedie").fit(X, y * k).predict(X) for k in (1, unit))
    assert scaled / unit == pytest.approx(plain)


def test_the_power_runs_from_poisson_to_gamma():
    X, y, *_ = policies("gamma", 100, 0)
    for loss in ("poisson", "gamma"):
        ours = auto("tweedie", power=POWERS[loss]).fit(X, y).predict(X)
        assert (ours == auto(loss).fit(X, y).predict(X)).all()


@pytest.mark.parametrize("loss", POWERS)
def test_odd_targets_give_sane_predictions(loss):
    X = np.random.default_rng(0).normal(size=(60, 3))
    assert auto(loss).fit(X, np.full(60, 7)).predict(X) == pytest.approx(7)
    for y in (np.r_[1e9, np.full(59, float(loss == "gamma"))], np.exp(20 * X[:, 0])):
        predicted = auto(loss).fit(X, y).predict(np.r_[X, 1e9 * X])
        assert 0 < predicted.min() <= predicted.max() <= 2.01 * y.max()


@pytest.mark.parametrize(
    ("params", "y", "message"),
    [
        ({"loss": "poisson"}, [1, -2, 3], "below 0 in 1 of its rows, down to -2"),
        ({"loss": "tweedie"}, [0, 0, 0], "0 in every row"),
        ({"loss": "gamma"}, [1, 0, 3], "tweedie loss allows zeros"),
        ({"loss": "tweedie", "power": 0.5}, [1, 2, 3], "from 1 to 2"),
        ({"loss": "squared_error", "power": 1.2}, [1, 2, 3], 'needs loss="tweedie"'),
        ({"loss": "linear"}, [1, 2, 3], "'poisson', 'gamma'"),
    ],
)
def test_bad_targets_and_settings_are_refused(params, y, message):
    with pytest.raises(ValueError, match=message):
        auto(**params).fit([[0], [1], [2]], y)
