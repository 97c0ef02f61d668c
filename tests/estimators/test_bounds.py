"""Predictions and intervals stay where the target can be."""

import io
from functools import cache

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.special import expit

import bagwood as bw

# Each makes a target of a signal, and has its least and greatest possible value.
TARGETS = {
    "prices": (lambda z: 20 * np.exp(z), 0, np.inf),
    "zero or more": (lambda z: 100 * np.maximum(z, 0), 0, np.inf),
    "debts": (lambda z: -np.exp(z), -np.inf, 0),
    "shares": (lambda z: expit(3 * z), 0, 1),
    "percentages": (lambda z: 100 * expit(3 * z), 0, 100),
    "ratings": (lambda z: np.clip(2 * z + 3, 1, 5).round(), 1, 5),
}


def rows(name):
    rng = np.random.default_rng(1)
    X = np.column_stack([rng.normal(size=(1400, 3)), np.ones(1400)])
    y = TARGETS[name][0](1.5 * X[:, 0] + 0.5 * X[:, 1] + rng.normal(0, 0.3, 1400))
    return X[:400], y[:400], X[400:], y[400:]


@cache
def auto(name):
    return bw.AutoForestRegressor(n_jobs=1, random_state=0).fit(*rows(name)[:2])


def reloaded(model):
    model.save(file := io.BytesIO())
    return bw.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("name", TARGETS)
def test_predictions_and_intervals_keep_to_the_targets_range_and_still_cover(name):
    (X, y, new, truth), (_, least, most) = rows(name), TARGETS[name]
    forest = bw.RandomForestRegressor(uncertainty=True, random_state=0).fit(X, y)
    assert least <= auto(name).oob_prediction_.min() <= auto(name).oob_prediction_.max() <= most
    for model in map(reloaded, (auto(name), forest)):
        (low, high), predictions = model.predict_interval(new).T, model.predict(new)
        assert ((least <= low) & (low <= predictions)).all()
        assert ((predictions <= high) & (high <= most)).all()
        assert np.mean((low <= truth) & (truth <= high)) > 0.86


def test_no_price_is_zero_and_a_row_of_no_weight_lifts_no_bound():
    X, y, new, _ = rows("prices")
    y[0] = -5
    model = bw.AutoForestRegressor(random_state=0).fit(X, y, np.arange(400) > 0)
    assert model.predict(new).min() > 0


def test_a_target_of_both_signs_is_not_clipped():
    X = np.random.default_rng(0).normal(size=(300, 4))
    model = bw.AutoForestRegressor(random_state=0).fit(X, X.sum(axis=1))
    assert model.predict(np.full((1, 4), -2.2)) < X.sum(axis=1).min()


@pytest.mark.parametrize("name", ["prices", "shares"])
def test_explanations_and_onnx_follow_the_clipped_prediction(name):
    model, new = auto(name), rows(name)[2]
    new = new[np.argsort(model.predict(new))[::40]]
    predictions = model.predict(new)
    assert predictions[0] == predictions[1]  # both are clipped

    for background in (None, new[:9]):
        found = bw.shap_values(model, new, background)
        assert found.base_values + found.values.sum(axis=1) == pytest.approx(predictions)
        assert not found.values[:, 3].any()
    assert found.base_values[0] == pytest.approx(predictions[:9].mean())
    pairs = bw.shap_interaction_values(model, new).values
    assert pairs.sum(axis=2) == pytest.approx(bw.shap_values(model, new).values)
    assert pairs == pytest.approx(pairs.swapaxes(1, 2))

    means = [model.predict(np.where([1, 0, 0, 0], x, new)).mean() for x in (-2, 2)]
    assert bw.partial_dependence(model, new, 0, [-2.0, 2.0]).average[0] == pytest.approx(means)
    session = onnxruntime.InferenceSession(bw.to_onnx(model).SerializeToString())
    assert session.run(None, {"X": new})[0] == pytest.approx(predictions)


def test_a_coverage_that_the_rows_cannot_vouch_for_rules_nothing_out():
    X, y, new, _ = rows("prices")
    classifier = bw.AutoForestClassifier(random_state=0).fit(X[:30], y[:30] > 20)
    with pytest.warns(UserWarning, match="400 out-of-bag rows"):
        assert (auto("prices").predict_interval(new, 0.999) == [0, np.inf]).all()
    with pytest.warns(UserWarning, match="30 out-of-bag rows"):
        assert classifier.predict_set(new, 0.99).all()


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize(("n_numbers", "n_categories"), [(4, 0), (4, 1), (0, 9), (1, 2)])
def test_a_loaded_auto_forest_gives_the_same_bits(n_classes, n_numbers, n_categories):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(150, n_numbers + n_categories))).add_prefix("x")
    y = X.sum(axis=1) + rng.normal(size=150)
    X = X.assign(**{x: np.sign(X[x]).astype("category") for x in X.columns[n_numbers:]})
    kind = bw.AutoForestClassifier if n_classes else bw.AutoForestRegressor
    model = kind(n_jobs=1, random_state=0).fit(X, pd.qcut(y, n_classes, False) if n_classes else y)
    ours, loaded = (getattr(x, "predict_proba", x.predict) for x in (model, reloaded(model)))
    assert (ours(X) == loaded(X)).all() and (ours(X[:1]) == loaded(X)[:1]).all()
    values = [bw.shap_values(x, X[:5]).values for x in (model, reloaded(model))]
    assert np.array_equal(*values)
