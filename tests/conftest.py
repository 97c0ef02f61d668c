"""What keeps a test from depending on chance."""

import numpy as np
import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """An estimator with no `random_state` draws its seed from NumPy's global generator."""
    np.random.seed(0)


@pytest.fixture
def no_charts(monkeypatch):
    """A report's charts are set up but not drawn, which takes most of its time."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *args, **kwargs: None)
