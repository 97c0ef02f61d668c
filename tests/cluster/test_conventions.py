"""Threads and backends, as Dask and joblib set them."""

import joblib
import numpy as np
import pytest
from distributed import Client
from loopback import local_cluster
from sklearn.linear_model import LinearRegression

from bagwood import BaggingRegressor
from bagwood.engine.threads import count_threads

X = np.random.default_rng(0).normal(size=(40, 2))


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr("bagwood.engine.threads._usable_cores", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.mark.parametrize(
    ("config", "threads"),
    [
        ({"n_jobs": 3}, 3),
        ({"n_jobs": -2}, 7),
        ({"n_jobs": 3, "prefer": "threads"}, 3),
        ({"backend": "threading"}, 8),
        ({"backend": "sequential"}, 1),
    ],
    ids=str,
)
def test_joblib_stands_in_for_an_absent_n_jobs(eight_cores, config, threads):
    with joblib.parallel_config(**config):
        assert (count_threads(None), count_threads(5)) == (threads, 5)


def test_a_task_takes_the_threads_of_its_worker(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with (
        local_cluster(n_workers=1, threads_per_worker=3, processes=False) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        assert client.submit(count_threads, None).result() == 3


def test_the_variable_is_obeyed_though_dask_may_have_set_it(eight_cores, monkeypatch):
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert count_threads(None) == 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    "config",
    [{"backend": name} for name in ("multiprocessing", "threading", "sequential", "dask")]
    + [{"require": "sharedmem"}, {"backend": "threading", "prefer": "processes"}],
    ids=str,
)
def test_other_learners_on_every_backend(config, request):
    model = BaggingRegressor(LinearRegression(), 3, n_jobs=1, random_state=0)
    expected = model.fit(X, X[:, 0] ** 2).predict(X)
    if config.get("backend") == "dask":
        request.getfixturevalue("client")
    with joblib.parallel_config(**config):
        found = model.set_params(n_jobs=2).fit(X, X[:, 0] ** 2).predict(X)
    np.testing.assert_allclose(found, expected)
