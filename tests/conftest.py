"""What keeps a test from depending on chance."""

import numpy as np
import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """An estimator with no `random_state` draws its seed from NumPy's global generator."""
    np.random.seed(0)
