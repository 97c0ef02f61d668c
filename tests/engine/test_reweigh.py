"""AdaBoost's passes over its weights, held to exact sums."""

from math import fsum

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bagwood.engine.kernel import core


@pytest.mark.parametrize("rows", [1, 7, 8, 9, 256, 257, 1000, 8191, 100_003])
@pytest.mark.parametrize("spread", [0, 3])
def test_a_round_s_error_and_weights(rows, spread):
    rng = np.random.default_rng(rows)
    weights = rng.lognormal(sigma=spread, size=rows) / rows
    predicted, classes = rng.integers(3, size=(2, rows)).astype(float)
    wrong = predicted != classes
    # AdaBoost allows 1e-14 for rounding when it asks whether a member is better than chance.
    error = core.mark_wrong(predicted, classes, weights)
    assert abs(error - fsum(weights[wrong]) / fsum(weights)) < 3e-15
    assert_array_equal(predicted, wrong)

    expected = np.where(wrong, weights, weights * 0.3)
    core.reweigh(weights, predicted, 0.3)
    assert_allclose(weights, expected / fsum(expected), rtol=3e-15)
