"""Workers that die. These run last, since a new worker has to import everything again."""

import os
from contextlib import suppress

import dask.array as da
import numpy as np
import pytest
from distributed import get_worker
from sklearn.linear_model import LinearRegression, Ridge

import bagwood.dask
from bagwood import BaggingRegressor


@pytest.fixture
def die_once(client, tmp_path):
    """A function that ends the first worker to call it, however Dask shares out the tasks."""

    def die():
        with suppress(FileExistsError):
            (tmp_path / "died").mkdir()
            os._exit(1)

    yield die
    assert (tmp_path / "died").exists()


def test_a_worker_that_dies_in_mid_fit_changes_nothing(client, die_once):
    class Fatal(Ridge):
        """Ends its worker's process at that worker's fifth member, once."""

        def fit(self, X, y, sample_weight=None):
            worker = get_worker()
            worker.fitted = getattr(worker, "fitted", 0) + 1
            if worker.fitted == 5:
                die_once()
            return super().fit(X, y, sample_weight)

    X = np.random.default_rng(0).normal(size=(200, 3))
    options = {"n_estimators": 40, "oob_score": True, "n_jobs": 1, "random_state": 0}
    ours = bagwood.dask.fit(BaggingRegressor(Fatal(), **options), X, X[:, 0] ** 2, client)
    local = BaggingRegressor(Ridge(), **options).fit(X, X[:, 0] ** 2)
    np.testing.assert_array_equal(ours.predict(X), local.predict(X))
    np.testing.assert_array_equal(ours.oob_prediction_, local.oob_prediction_)


def test_a_worker_that_dies_after_the_shuffle_changes_nothing(die_once):
    class Fatal(LinearRegression):
        def fit(self, X, y, sample_weight=None):
            die_once()
            return super().fit(X, y, sample_weight)

    rows = np.random.default_rng(0).normal(size=(400, 3))
    X, options = da.from_array(rows, 150), {"oob_score": True, "n_jobs": 1, "random_state": 0}
    calm, shaken = (
        bagwood.dask.fit(BaggingRegressor(learner, 8, **options), X, X[:, 0] ** 2, block_rows=50)
        for learner in (LinearRegression(), Fatal())
    )
    np.testing.assert_array_equal(shaken.predict(rows), calm.predict(rows))
    assert shaken.oob_score_ == calm.oob_score_
