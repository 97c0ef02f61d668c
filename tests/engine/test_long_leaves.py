"""Survival curves at a few times, where leaves have many more steps than that."""

import numpy as np
import pytest

import bagwood


@pytest.mark.parametrize("method", ["survival_function", "cumulative_hazard_function"])
def test_a_few_times_agree_with_the_whole_curve_in_any_batch(method):
    random = np.random.default_rng(0)
    X = random.random((400, 3))
    y = np.rec.fromarrays([random.random(400) < 0.8, random.exponential(1 + X[:, 0])])
    model = bagwood.RandomSurvivalForest(5, max_depth=3, random_state=0).fit(X, y)
    predict = getattr(model, f"predict_{method}")
    times = np.sort(y["f1"])
    few = predict(X, times=times[[30, 250]])
    np.testing.assert_allclose(few, predict(X, times=times)[:, [30, 250]], atol=1e-12)
    np.testing.assert_array_equal(predict(X[5:6], times=times[[30, 250]]), few[5:6])
