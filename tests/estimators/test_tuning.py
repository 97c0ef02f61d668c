"""Settings chosen by out-of-bag loss."""

from functools import partial

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge

from bagwood import (
    BaggingRegressor,
    ExtraTreesClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from bagwood.estimators.averaging import fit_averaging, spec_of
from bagwood.estimators.base import fitted_of
from bagwood.fitting import tuning
from bagwood.fitting.bagging import oob_sums
from bagwood.fitting.plan import plan_fit
from bagwood.model.parts.tuning import TUNABLE, Tuning

ALL = {"n_estimators": "auto", "max_features": "oob", "min_samples_leaf": "oob", "random_state": 0}
X, Y = make_friedman1(150, 6, noise=2, random_state=0)


@pytest.fixture(scope="module")
def tuned():
    return RandomForestRegressor(**ALL).fit(X, Y)


@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(**ALL),
        RandomForestRegressor(20, max_features="oob", min_samples_leaf=0.05, random_state=0),
        RandomForestClassifier(**ALL, class_weight="balanced", voting="hard"),
        RandomForestClassifier(20, min_samples_leaf="oob", leaf_estimate="oob", random_state=0),
        ExtraTreesClassifier(**ALL, bootstrap=True),
    ],
)
def test_a_tuned_model_is_the_plain_fit_with_the_chosen_values(model):
    y = Y > 15 if hasattr(model, "predict_proba") else Y
    given = model.get_params()
    model.fit(X, y)
    assert model.get_params() == given
    chosen = {name: getattr(model, name + "_") for name in ALL if name != "random_state"}
    plain = clone(model).set_params(**chosen, n_jobs=1).fit(X, y)
    np.testing.assert_array_equal(model.apply(X), plain.apply(X))
    np.testing.assert_array_equal(model.predict(X), plain.predict(X))
    assert model[0].max_features_ == model.max_features_


def test_results_list_each_trial_once_and_the_choice_is_near_the_least(tuned):
    results = tuned.tuning_results_
    trials = list(zip(results["max_features"], results["min_samples_leaf"], strict=True))
    assert len(set(trials)) == len(trials) > 2
    chosen = results["loss"][trials.index((tuned.max_features_, tuned.min_samples_leaf_))]
    assert chosen <= results["loss"].min() * 1.02
    fitted = fitted_of(tuned)
    damaged = fitted[Tuning].pack() | {"best": np.array([99])}
    with pytest.raises(ValueError, match="were not tried"):
        Tuning.unpack(damaged, fitted.schema, fitted.members)


def test_noise_gets_large_leaves_and_one_clean_column_gets_many_draws():
    rng = np.random.default_rng(0)
    X = rng.random((300, 16))
    noisy = RandomForestClassifier(30, min_samples_leaf="oob", random_state=0)
    assert noisy.fit(X, rng.integers(2, size=300)).min_samples_leaf_ >= 7
    clean = RandomForestClassifier(30, max_features="oob", random_state=0)
    assert clean.fit(X, X[:, 0] > 0.5).max_features_ == 16


def test_a_pilot_foretells_the_loss_of_small_and_large_forests():
    X, y = make_friedman1(1500, 6, noise=2, random_state=0)
    model = RandomForestRegressor(400, max_features=2, oob_score=True, random_state=0).fit(X, y)
    spec = spec_of(model)
    plan = plan_fit(spec, spec.reader.read(X, y, None), None, {}, 0)
    loss = tuning.OobLoss(plan, partial(oob_sums, spec, plan.data, plan.bags, 1))
    loss.add(fitted_of(model).trees[:24])
    # Each row is judged by the 37% of the members that left it out.
    large = np.mean((model.oob_prediction_ - y) ** 2)
    assert loss.expected(147) * loss.unit**2 == pytest.approx(large, rel=0.06)
    single = [
        np.delete((tree.predict(X) - y) ** 2, bag).mean()
        for tree, bag in zip(model[:24], model.estimators_samples_, strict=False)
    ]
    assert loss.expected(1) * loss.unit**2 == pytest.approx(np.mean(single), rel=0.06)


def test_auto_stops_where_more_members_no_longer_pay():
    X_new, y_new = make_friedman1(2000, 6, noise=2, random_state=1)
    auto, endless = (
        RandomForestRegressor(size, min_samples_leaf=10, random_state=0).fit(X, Y)
        for size in ("auto", 3000)
    )
    errors = [np.mean((model.predict(X_new) - y_new) ** 2) for model in (auto, endless)]
    assert errors[0] < 1.02 * errors[1]
    assert tuning.FEWEST_MEMBERS < auto.n_estimators_ == len(auto) < tuning.MOST_MEMBERS


def test_a_stable_learner_needs_few_members():
    model = BaggingRegressor(Ridge(), "auto", random_state=0, n_jobs=1).fit(X, Y)
    assert model.n_estimators_ == tuning.FEWEST_MEMBERS


def test_members_made_elsewhere_in_pieces_give_the_same_model(tuned):
    def make(recipe, members, progress):
        parts = [recipe.make(members[k : k + 50], 1) for k in range(0, len(members), 50)]
        return type(parts[0]).join(parts)

    fit_averaging(model := clone(tuned), X, Y, None, None, {}, make)
    np.testing.assert_array_equal(model.predict(X), tuned.predict(X))


@pytest.mark.parametrize("scale", [2.0**-600, 2.0**480])
def test_the_targets_unit_does_not_matter(tuned, scale):
    np.testing.assert_array_equal(clone(tuned).fit(X, Y * scale).apply(X), tuned.apply(X))


def test_rows_of_weight_zero_have_no_say(tuned):
    more = np.vstack([X, X[:20]]), np.append(Y, np.full(20, 1e9)), np.arange(170) < 150
    np.testing.assert_array_equal(clone(tuned).fit(*more).apply(X), tuned.apply(X))


def test_a_warm_start_keeps_the_choice_and_a_plain_refit_drops_it():
    model = RandomForestRegressor(**ALL | {"n_estimators": 10}, warm_start=True).fit(X, Y)
    chosen = {name: getattr(model, name + "_") for name in TUNABLE}
    model.set_params(n_estimators="auto").fit(X, Y)
    plain = RandomForestRegressor(len(model), random_state=0, **chosen).fit(X, Y)
    assert len(model) > 10
    np.testing.assert_array_equal(model.predict(X), plain.predict(X))
    assert not hasattr(model.set_params(**plain.get_params()).fit(X, Y), "tuning_results_")


@pytest.mark.parametrize("y", [[1.0], [1.0, 2.0], [5.0] * 30])
def test_data_with_nothing_to_learn_still_fits(y):
    model = RandomForestRegressor(**ALL).fit(X[: len(y)], y)
    assert min(y) <= model.predict(X[:1])[0] <= max(y)


@pytest.mark.parametrize("name", ["n_estimators", *TUNABLE])
def test_bags_must_leave_rows_out(name):
    with pytest.raises(ValueError, match=f"{name}.*bootstrap=True"):
        ExtraTreesClassifier(**{name: ALL[name]}).fit(X, Y > 15)


def test_a_rare_event_gets_the_trees_that_its_ranking_needs():
    """Here more trees take under 1% off the Brier score, but that is much of what can be had."""
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 3))
    rare = random.random(4000) < 1 / (1 + np.exp(4.5 - X[:, 0]))
    model = RandomForestClassifier("auto", min_samples_leaf=30, random_state=0)
    assert len(model.fit(X, rare)) > 3 * len(model.fit(X, X[:, 0] + random.normal(size=4000) > 0))
