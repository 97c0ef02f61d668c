import joblib
import pytest


@pytest.fixture(autouse=True)
def learners_on_threads():
    """Starting worker processes would take longer than all of these fits together."""
    with joblib.parallel_config(backend="threading"):
        yield
