"""AdaBoost's passes over its weights, held to NumPy's bit for bit."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bagwood.engine.kernel import core


@pytest.mark.parametrize("rows", [1, 7, 8, 9, 128, 129, 1000, 8191, 100_003])
def test_a_round_s_error_and_weights_are_numpy_s(rows):
    rng = np.random.default_rng(rows)
    weights = rng.lognormal(sigma=3, size=rows)
    predicted, classes = rng.integers(3, size=(2, rows)).astype(float)
    wrong = predicted != classes
    assert core.mark_wrong(predicted, classes, weights) == (wrong * weights).sum() / weights.sum()
    assert_array_equal(predicted, wrong)

    expected = np.where(wrong, weights, weights * 0.3)
    core.reweigh(weights, predicted, 0.3)
    assert_array_equal(weights, expected / expected.sum())
