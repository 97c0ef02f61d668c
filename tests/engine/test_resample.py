"""Drawing rows by weight, held to a binary search."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bagwood.engine.bags import resample


@pytest.mark.parametrize("rows", [1, 2, 50, 5000])
@pytest.mark.parametrize("spread", [0, 1, 30])
@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_each_draw_falls_to_the_row_that_owns_it(rows, spread, scale):
    rng = np.random.default_rng(rows)
    weights = scale * np.exp(spread * rng.normal(size=rows)) * (rng.random(rows) < 0.7)
    weights[rows // 2] += scale
    ends = weights.cumsum()
    drawn = ends.searchsorted(np.random.default_rng(0).random(3000) * ends[-1], side="right")
    counts = resample(weights, 3000, np.random.default_rng(0))
    assert_array_equal(counts, np.bincount(drawn, minlength=rows))


@pytest.mark.threaded
def test_threads_draw_the_same_rows():
    weights = np.random.default_rng(0).lognormal(size=3000)
    alone, shared = (resample(weights, 50_001, np.random.default_rng(0), k) for k in (1, 3))
    assert_array_equal(alone, shared)
