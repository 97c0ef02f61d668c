"""One cluster of two worker processes on loopback serves all these tests."""

import time

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from loopback import PATIENCE, local_cluster


@pytest.fixture(scope="package")
def cluster():
    with local_cluster(n_workers=2, threads_per_worker=1, memory_limit="2GB") as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=PATIENCE)
        yield client
        client.wait_for_workers(2, timeout=PATIENCE)  # the cluster must not close in mid-restart


@pytest.fixture
def leftovers(client):
    """A function that gives the cluster a moment to clear up, and returns the keys it keeps."""

    def find(besides=()):
        for _ in range(1200):
            keys = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))
            held = client.run(lambda dask_worker: [*dask_worker.state.tasks, *dask_worker.data])
            if not (keys := list(set(keys).union(*held.values()).difference(besides))):
                break
            time.sleep(0.05)
        return keys

    return find


@pytest.fixture(scope="package")
def table():
    """Numbers with gaps, text and dates; three classes, and a quantity."""
    random, n = np.random.default_rng(0), 900
    X = pd.DataFrame(
        {
            "a": random.normal(size=n),
            "b": np.where(random.random(n) < 0.1, np.nan, random.normal(size=n)),
            "colour": random.choice(["red", "green", "blue"], n),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 99, n), "D"),
        }
    )
    amount = X["a"] + 2 * (X["colour"] == "red") + random.normal(scale=0.2, size=n)
    label = pd.Series(np.array(["low", "middling", "top"])[np.digitize(amount, [0, 1.2])])
    return X, label.rename("label"), amount.rename("amount")
