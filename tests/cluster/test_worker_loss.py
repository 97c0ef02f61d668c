"""Workers that die. These run last, since a new worker has to import everything again."""

import os
import time

import dask.array as da
import numpy as np
from distributed import Event, get_worker
from sklearn.linear_model import LinearRegression, Ridge

import bagwood.dask
from bagwood import BaggingRegressor


def test_a_worker_that_dies_in_mid_fit_changes_nothing(client):
    class Fatal(Ridge):
        """Ends its worker's process at that worker's fifth member, once."""

        def fit(self, X, y, sample_weight=None):
            worker = get_worker()
            worker.fitted = getattr(worker, "fitted", 0) + 1
            if worker.address == victim and worker.fitted == 5:
                Event("died").set()
                os._exit(1)
            time.sleep(0.02)
            return super().fit(X, y, sample_weight)

    victim = min(client.nthreads())
    X = np.random.default_rng(0).normal(size=(200, 3))
    options = {"n_estimators": 40, "oob_score": True, "n_jobs": 1, "random_state": 0}
    ours = bagwood.dask.fit(BaggingRegressor(Fatal(), **options), X, X[:, 0] ** 2, client)
    assert Event("died").is_set() and victim not in client.nthreads()
    local = BaggingRegressor(Ridge(), **options).fit(X, X[:, 0] ** 2)
    np.testing.assert_array_equal(ours.predict(X), local.predict(X))
    np.testing.assert_array_equal(ours.oob_prediction_, local.oob_prediction_)


def test_a_worker_that_dies_after_the_shuffle_changes_nothing(client):
    class Fatal(LinearRegression):
        def fit(self, X, y, sample_weight=None):
            if get_worker().address == victim:
                os._exit(1)
            return super().fit(X, y, sample_weight)

    victim = min(client.nthreads())
    rows = np.random.default_rng(0).normal(size=(400, 3))
    X, options = da.from_array(rows, 150), {"oob_score": True, "n_jobs": 1, "random_state": 0}
    calm, shaken = (
        bagwood.dask.fit(BaggingRegressor(learner, 8, **options), X, X[:, 0] ** 2, block_rows=50)
        for learner in (LinearRegression(), Fatal())
    )
    assert victim not in client.nthreads()
    np.testing.assert_array_equal(shaken.predict(rows), calm.predict(rows))
    assert shaken.oob_score_ == calm.oob_score_
