"""Work on Python's threads gets done, however few of them start."""

import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LinearRegression

from bagwood import BaggingRegressor, OutOfBag, RandomForestRegressor
from bagwood.data.threads import map_on_threads


@pytest.fixture(params=[0, 1])
def few_threads(request, monkeypatch):
    allowed, start = [None] * request.param, threading.Thread.start

    def start_or_refuse(thread):
        if not allowed:
            raise RuntimeError("can't start new thread")
        allowed.pop()
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_or_refuse)


def test_threads_work_at_once_and_results_keep_their_order():
    together = threading.Barrier(3, timeout=300)
    results = map_on_threads(lambda k: (k, together.wait())[0], range(9), 3)
    assert list(results) == list(range(9))


def test_the_first_error_is_raised_and_no_thread_is_left():
    before = set(threading.enumerate())
    with pytest.raises(ValueError, match="'a'"):
        list(map_on_threads(int, ["1", "a", "b", "2"], 3))
    assert set(threading.enumerate()) <= before  # other tests' threads may end meanwhile


@pytest.mark.usefixtures("few_threads")
def test_a_long_frame_needs_no_thread():
    X = pd.DataFrame({"a": np.linspace(0, 1, 50_000), "b": 1, "c": np.arange(50_000) % 9})
    model = RandomForestRegressor(3, n_jobs=3, random_state=0).fit(X[:300], X["c"][:300])
    assert_array_equal(model.predict(X)[:900], model.predict(X[:900]))


@pytest.mark.usefixtures("few_threads")
def test_other_learners_predict_and_are_analysed_with_no_thread():
    X = np.random.default_rng(0).normal(size=(60, 2))
    model = BaggingRegressor(LinearRegression(), 20, n_jobs=1, random_state=0).fit(X, X[:, 0])
    assert model.set_params(n_jobs=3).predict(X) == pytest.approx(X[:, 0])
    assert OutOfBag(model, X, X[:, 0]).importance().mean.argmax() == 0
