"""The causal forest, on simulated studies whose true effects are known."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from model_zoo import assert_same
from scipy.special import expit

import bagwood as bw


def study(n=1000, seed=0, chance=lambda X: expit(X[:, 1]), effect=lambda X: 1 + 2 * (X[:, 0] > 0)):
    """Column 1 raises both the chance of treatment and the outcome."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    treated = (rng.random(n) < chance(X)) * 1
    effects = effect(X) + np.zeros(n)
    return X, 2 * X[:, 1] + treated * effects + rng.normal(size=n), treated, effects


def fit(*arguments, treated=None, n_jobs=1, **options):
    model = bw.CausalForest(100, treated=treated, n_jobs=n_jobs, random_state=0)
    return model.fit(*arguments, **options)


@cache
def usual():
    return fit(*study()[:3])


def holds(found, truth):
    return abs(found.estimate - truth) < 3 * found.std_error < 1


def test_effects_and_intervals_follow_the_truth_despite_confounding():
    X, _, _, effects = study(seed=1)
    predicted, (lower, upper) = usual().predict(X), usual().predict_interval(X).T
    assert np.mean((predicted - effects) ** 2) < 0.12
    assert np.mean((usual().oob_prediction_ - study()[3]) ** 2) < 0.15
    assert np.abs(usual().propensity_ - expit(study()[0][:, 1])).mean() < 0.06
    assert ((lower < predicted) & (predicted < upper)).all()
    assert np.mean((lower < effects) & (effects < upper)) > 0.9 and np.mean(upper - lower) < 1.6
    assert (usual().predict_interval(X, 0.5)[:, 0] > lower).all()


def test_a_product_of_two_columns_is_found_though_neither_matters_alone():
    X, y, treated, effects = study(effect=lambda X: X[:, 0] * X[:, 2])
    assert np.mean((fit(X, y, treated).predict(X) - effects) ** 2) < effects.var() / 5


def test_a_slope_in_one_half_is_found_from_few_treated_rows():
    X, y, treated, effects = study(2000, 0, lambda X: 0.1, lambda X: X[:, 0] * (X[:, 2] > 0))
    assert np.mean((fit(X, y, treated).predict(X) - effects) ** 2) < 0.15


def test_out_of_bag_effects_do_not_run_against_the_rows_own_noise():
    slopes = []
    for seed in range(8):
        X, y, treated, _ = study(200, seed, lambda X: 0.5, lambda X: 0)
        found = fit(X, y, treated).heterogeneity().calibration
        slopes.append(found.estimate / found.std_error)
    assert abs(np.mean(slopes)) < 0.8


def test_a_slanted_border_is_followed_by_a_network_of_its_two_columns():
    X, y, treated, effects = study(effect=lambda X: 3.0 * (X[:, 0] + X[:, 2] > 0))
    model = fit(X, y, treated)
    weights = dict(zip(model.components_["name"], model.components_["weight"], strict=True))
    assert weights["network"] > 0.5 and np.mean((model.predict(X) - effects) ** 2) < 0.45
    shap = bw.shap_values(model, X[:20])
    np.testing.assert_allclose(shap.values.sum(1) + shap.base_values, model.predict(X[:20]))
    assert np.abs(shap.values[:, [1, 3]]).mean() < 0.03


def test_an_effect_far_above_the_noise_is_not_shrunk_by_errors_in_the_propensity():
    X, y, treated, _ = study(500, effect=lambda X: 1000)
    assert holds(fit(X, y, treated).average_effect(), 1000)


def test_a_trial_of_few_groups_is_not_taken_to_be_confounded():
    rng, groups = np.random.default_rng(0), np.arange(300) % 20
    X, y = rng.normal(size=(20, 3))[groups], rng.normal(size=300)
    models = [fit(X, y, rng.permutation(20)[groups] % 2, groups=groups) for _ in range(5)]
    assert np.median([model.propensity_.std() for model in models]) < 0.05


def test_each_population_has_its_own_average():
    X, y, treated, effects = study(2000, effect=lambda X: 1 + X[:, 1])
    model, chance = fit(X, y, treated), expit(X[:, 1])
    assert holds(model.average_effect(), effects.mean())
    assert holds(model.average_effect("treated"), effects[treated == 1].mean())
    assert holds(model.average_effect("untreated"), effects[treated == 0].mean())
    assert holds(
        model.average_effect("overlap"), np.average(effects, weights=chance * (1 - chance))
    )
    assert holds(model.average_effect(X[:, 1] > 0), effects[X[:, 1] > 0].mean())


def test_a_trial_of_noise_gives_the_difference_of_means_and_its_standard_error():
    X, _, treated, _ = study(chance=lambda X: 0.3)
    y = np.random.default_rng(5).normal(size=len(X)) + treated / 10
    model = fit(X, y, treated, propensity=0.3)
    found, test = model.average_effect(), scipy.stats.ttest_ind(y[treated == 1], y[treated == 0])
    assert (model.propensity_ == 0.3).all()
    np.testing.assert_allclose([found.lower, found.upper], test.confidence_interval(), atol=0.02)
    assert found.p_value == pytest.approx(test.pvalue, abs=0.1)
    assert model.heterogeneity().p_value > 0.05


def test_heterogeneity_finds_the_half_that_gains_more():
    found = usual().heterogeneity()
    assert found.p_value < 1e-6 and holds(found.calibration, 1)
    assert holds(found.rank_weighted, np.log(2))  # the area under min(1, 1 / share - 1)
    assert found.effects[7] == pytest.approx(3, abs=0.35) and found.shares[7] == 0.4
    assert found.effects[-1] == pytest.approx(usual().average_effect().estimate)


def test_an_amount_has_the_effect_of_one_unit():
    X, y, _, _ = study(effect=lambda X: 0)
    dose = 100 * (X[:, 1] + np.random.default_rng(1).normal(size=len(X)))
    model = fit(X, y + dose * (X[:, 0] > 0) / 100, dose)
    assert np.abs(100 * model.predict(X) - (X[:, 0] > 0)).mean() < 0.15
    assert model.average_effect().estimate == pytest.approx(0.005, abs=0.001)
    with pytest.raises(ValueError, match="not an amount"):
        model.average_effect("treated")


def test_a_raw_frame_with_labels_is_explained_by_the_column_that_matters():
    X, _, treated, effects = study(1500)
    frame = pd.DataFrame(
        {
            "town": np.where(
                X[:, 0] > 0, *np.array([["a", "b"], ["c", "d"]])[:, np.arange(1500) % 2]
            ),
            "age": np.where(X[:, 2] > 1, np.nan, X[:, 1]),
            "day": pd.to_datetime((X[:, 3] * 99).round(), unit="D"),
        }
    )
    bought = np.random.default_rng(1).random(1500) < 0.2 + treated * (effects - 1) / 4
    model = fit(frame, np.where(bought, "yes", "no"), np.where(treated, "drug", "placebo"))
    assert (model.treatments_, model.outcomes_) == (("placebo", "drug"), ("no", "yes"))
    assert "'drug' in place of 'placebo', on the chance of 'yes'" in str(model.average_effect())
    assert holds(model.average_effect(), 0.25) and model.feature_importances_.argmax() == 0
    shap = bw.shap_values(model, frame[:50])
    assert np.abs(shap.values).mean(axis=0).argmax() == 0
    np.testing.assert_allclose(shap.values.sum(1) + shap.base_values, model.predict(frame[:50]))
    assert np.ptp(bw.partial_dependence(model, frame[:50], "town").average) > 0.3


def test_the_direction_of_two_labels_is_known_given_or_stated():
    X, y, treated, _ = study(200)
    with pytest.warns(UserWarning, match="those of 'red' in place of 'blue'"):
        assert fit(X, y, np.where(treated, "red", "blue")).average_effect().lower > 0
    assert fit(X, y, np.where(treated, "red", "blue"), treated="blue").average_effect().upper < 0
    assert fit(X, y, np.where(treated, "email", "No email")).treatments_ == ("No email", "email")
    assert fit(X, y, np.where(treated, "drug", "usual care")).treatments_ == ("usual care", "drug")
    labels = np.where(treated, "standard therapy", "untreated")
    assert fit(X, y, labels).treatments_ == ("untreated", "standard therapy")


def test_without_overlap_only_the_rows_that_have_it_get_an_average():
    X, y, treated, _ = study(
        chance=lambda X: 0.5 + 0.5 * (X[:, 2] > 0.5), effect=lambda X: 1 + 4 * (X[:, 2] > 0.5)
    )
    with pytest.warns(UserWarning, match="lack overlap.*column 2"):
        model = fit(X, y, treated)
    for among in ("all", "treated", X[:, 2] > 0):
        with pytest.warns(UserWarning, match="among=model.overlap_"):
            found = model.average_effect(among)
        assert np.isnan(found.estimate) and (found.lower, found.upper) == (-np.inf, np.inf)
    assert np.mean(model.overlap_ == (X[:, 2] <= 0.5)) > 0.9
    assert all(holds(model.average_effect(x), 1) for x in ("untreated", "overlap", model.overlap_))
    assert np.mean(np.isinf(model.predict_interval(X)[:, 0]) == (X[:, 2] > 0.5)) > 0.95


@pytest.mark.filterwarnings("ignore:No effect can be estimated")
def test_a_column_that_decides_the_treatment_leaves_no_estimate():
    X, y, treated, _ = study(chance=lambda X: X[:, 1] > 0)
    model = fit(X, y, treated)
    assert all(np.isnan(model.average_effect(x).estimate) for x in ("all", "overlap"))
    assert model.heterogeneity().caveat and np.isinf(model.predict_interval(X)).all()
    with pytest.warns(UserWarning, match="mean nothing"):
        assert np.abs(model.predict(X)).max() < np.ptp(y)


def test_a_rare_treatment_in_a_trial_has_overlap():
    X, y, treated, effects = study(2000, chance=lambda X: 0.03)
    assert holds(fit(X, y, treated).average_effect(), effects.mean())


def test_weights_choose_the_population_and_a_weight_of_zero_removes_a_row():
    X, y, treated, effects = study()
    weights = np.where(X[:, 0] > 0, 9.0, 1) * (np.arange(len(y)) >= 100)
    model = fit(X, np.where(weights, y, 1e6), treated, weights)
    assert holds(model.average_effect(), np.average(effects, weights=weights))
    assert np.isnan(model.oob_prediction_[:100]).all() and not model.overlap_[:100].any()
    assert_same(model.predict(X), fit(X[100:], y[100:], treated[100:], weights[100:]).predict(X))


@pytest.mark.parametrize("are_copies", [False, True])
def test_rows_that_belong_together_count_as_one(are_copies):
    X, y, treated, _ = study(200, chance=lambda X: 0.5)
    rows = np.repeat(np.arange(200), 4)
    jitter = 0 if are_copies else np.random.default_rng(1).normal(size=(800, 4)) / 100
    model = fit(X[rows] + jitter, y[rows], treated[rows], groups=None if are_copies else rows)
    alone = fit(X, y, treated).average_effect()
    assert model.average_effect().std_error == pytest.approx(alone.std_error, rel=0.25)


def test_threads_change_no_bit_and_results_pickle():
    model = fit(*study()[:3], n_jobs=3)
    assert_same(model.set_params(n_jobs=1), usual())
    for result in (model.average_effect(), model.heterogeneity()):
        assert_same(pickle.loads(pickle.dumps(result)), result)


def test_a_progress_bar_shows_the_steps(capsys):
    bw.CausalForest(8, verbose=1).fit(*study(100, chance=lambda X: 0.5)[:3])
    assert "8/8" in capsys.readouterr().err


X, Y, TREATED, _ = study(100)
BAD = {
    "nothing to compare": {"treatment": np.ones(100)},
    "treatment is also among the columns": {"X": np.column_stack([X, 5 - 2 * TREATED])},
    "as 'arm'": {"X": pd.DataFrame({"a": X[:, 0], "arm": np.where(TREATED, "x", "y")})},
    "treatment is also": {"X": scipy.sparse.csr_array(X), "treatment": X[:, 2]},
    "outcome y is also": {"y": X[:, 0]},
    "y is the same in every row": {"y": np.r_[5, np.ones(99)], "sample_weight": np.arange(100)},
    "one side has 2": {"treatment": np.arange(100) < 2},
    "one side has 0": {"sample_weight": TREATED},
    "5 groups": {"groups": np.arange(100) % 3},
    "3 labels": {"treatment": np.array(["a", "b", "c"])[np.arange(100) % 3]},
    "two classes": {"y": np.array(["a", "b", "c"])[np.arange(100) % 3]},
    "treatment is missing": {"treatment": np.where(X[:, 0] > 1, np.nan, TREATED)},
    "take it out of X": {"treatment": "arm"},
    "treatment has shape": {"treatment": TREATED[1:]},
    "treated='a'": {"treated": "a"},
    "from 0 to 1": {"propensity": 50},
    "one for each row": {"propensity": [0.5, 0.5]},
    "does not fit": {"propensity": 0.02},
    "one for one": {"propensity": expit(-3 * X[:, 1])},
    "infinity": {"X": np.where(X > 2, np.inf, X)},
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_refused_with_its_cause(message):
    with pytest.raises(ValueError, match=message):
        fit(**{"X": X, "y": Y, "treatment": TREATED} | BAD[message])


@pytest.mark.parametrize("among", ["everyone", [0, 1], np.ones(1000), np.zeros(1000, bool)])
def test_a_bad_population_is_refused(among):
    with pytest.raises(ValueError, match="among"):
        usual().average_effect(among)
