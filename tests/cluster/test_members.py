"""Data that fits on each worker: the local fit is the oracle, bit for bit."""

import subprocess
import sys
import time

import numpy as np
import pytest
from distributed import wait
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.neighbors import KNeighborsClassifier

import bagwood
import bagwood.dask
from bagwood import (
    AdaBoostClassifier,
    BaggingClassifier,
    BaggingRegressor,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from bagwood.dask.payload import Payload

pytestmark = pytest.mark.filterwarnings("ignore:.*were in every bootstrap")


def assert_same(ours, local, X):
    method = "predict_proba" if hasattr(local, "classes_") else "predict"
    np.testing.assert_array_equal(getattr(ours, method)(X), getattr(local, method)(X))
    assert vars(ours).keys() == vars(local).keys()
    for name in vars(local):
        if name.endswith("_"):
            np.testing.assert_equal(getattr(ours, name), getattr(local, name))
    np.testing.assert_equal(ours.estimators_samples_, local.estimators_samples_)


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(37, oob_score=True, class_weight="balanced"),
        RandomForestClassifier(3, sampling="balanced", voting="hard", ccp_alpha=0.01),
        RandomForestClassifier("auto", max_features="oob", min_samples_leaf="oob"),
        RandomForestRegressor(20, leaf_estimate="oob", oob_score=True),
        ExtraTreesRegressor(20),
        BaggingClassifier(n_estimators=20, max_features=0.5, oob_score="neg_log_loss"),
    ],
    ids=repr,
)
def test_trees_have_the_bits_of_a_local_fit(client, table, model):
    X, label, amount = table
    y = label if hasattr(model, "predict_proba") else amount
    extra = {"sample_weight": np.arange(len(y)) % 3}
    ours = clone(model).set_params(random_state=1)
    local = clone(ours).fit(X, y, **extra)
    assert bagwood.dask.fit(ours, X, y, client, **extra) is ours
    assert_same(ours, local, X)


def test_groups_warm_starts_intervals_and_sparse_rows(client, leftovers):
    X = sparse.random(300, 20, 0.3, "csr", random_state=0)
    y, groups = X @ np.arange(20), np.arange(300) // 3
    local = RandomForestRegressor(30, uncertainty=True, random_state=0).fit(X, y, groups=groups)
    ours = clone(local).set_params(n_estimators=9, warm_start=True)
    bagwood.dask.fit(ours, X, y, groups=groups)  # on the current client
    bagwood.dask.fit(ours.set_params(n_estimators=30), X, y, groups=groups)
    assert_same(ours, local, X)
    np.testing.assert_array_equal(ours.predict_interval(X), local.predict_interval(X))
    assert leftovers() == []


def test_other_learners_have_the_bits_of_a_local_fit(client, table):
    X, y = table[0][["a", "b"]].fillna(0), table[1]
    model = BaggingClassifier(
        KNeighborsClassifier(), 7, max_features=1, oob_score=True, n_jobs=1, random_state=0
    )
    assert_same(bagwood.dask.fit(clone(model), X, y, client), model.fit(X, y), X)


def test_each_worker_receives_and_ranks_the_data_once(client, table):
    def start_counting(dask_worker):
        from bagwood.engine.kernel import core

        dask_worker.ranked, dask_worker.Table = [], core.Table
        core.Table = lambda *x: dask_worker.ranked.append(1) or dask_worker.Table(*x)
        dask_worker.transfer_incoming_log.clear()

    def stop_counting(dask_worker):
        from bagwood.engine.kernel import core

        core.Table = dask_worker.Table
        return len(dask_worker.ranked), len(dask_worker.transfer_incoming_log)

    client.run(start_counting)
    try:
        bagwood.dask.fit(RandomForestClassifier(200), *table[:2], client)
    finally:
        counts = client.run(stop_counting)
    assert sorted(counts.values()) == [(1, 0), (1, 1)]  # one had it from the scheduler


def test_a_learners_exception_arrives_as_itself(client, leftovers):
    class Refusal(Exception):
        pass

    class Refuses(DummyRegressor):
        def fit(self, X, y, reason):
            raise Refusal(reason)

    model = BaggingRegressor(Refuses())
    with pytest.raises(Refusal, match="not today"):
        bagwood.dask.fit(model, np.eye(9), np.arange(9), client, reason="not today")
    assert not model.__sklearn_is_fitted__()
    assert leftovers() == []


def test_infinity_is_named(client, table):
    X, y, _ = table
    with pytest.raises(ValueError, match="Column 'b' of X contains infinity"):
        bagwood.dask.fit(RandomForestClassifier(4), X.fillna({"b": np.inf}), y, client)


def test_an_interrupted_fit_leaves_nothing(client, leftovers, monkeypatch):
    class Slow(DummyRegressor):
        def fit(self, X, y):
            time.sleep(0.01)
            return super().fit(X, y)

    def interrupt(payload):
        assert client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)) > 5
        raise KeyboardInterrupt

    monkeypatch.setattr(Payload, "content", property(interrupt))  # as the first members arrive
    with pytest.raises(KeyboardInterrupt) as held:  # whose traceback keeps the futures alive
        bagwood.dask.fit(BaggingRegressor(Slow(), 320), np.eye(9), np.arange(9), client)
    assert leftovers() == [] and held


def test_another_version_is_named(client, table):
    def become(version):
        import bagwood

        bagwood.__version__ = version

    worker = min(client.nthreads())
    early = client.submit(lambda payload: payload, Payload("sent before"))
    wait(early)
    client.run(become, "0.0.1", workers=[worker])
    try:
        with pytest.raises(RuntimeError, match=f"worker {worker} has bagwood 0.0.1"):
            bagwood.dask.fit(RandomForestClassifier(), *table[:2], client)
        with pytest.raises(RuntimeError, match=r"a worker has bagwood 0\.0\.1"):
            client.submit(lambda payload: payload.content, early, workers=[worker]).result()
    finally:
        client.run(become, bagwood.__version__)


def test_refusals_name_their_reason(table):
    X, y, _ = table
    with pytest.raises(ValueError, match="AdaBoost is sequential"):
        bagwood.dask.fit(AdaBoostClassifier(), X, y)
    with pytest.raises(TypeError, match="not sklearn's RandomForestClassifier"):
        bagwood.dask.fit(ensemble.RandomForestClassifier(), X, y)
    with pytest.raises(ValueError, match="'max_depth' parameter"):
        bagwood.dask.fit(RandomForestClassifier(max_depth=0), X, y)
    with pytest.raises(ValueError, match="block_rows applies only"):
        bagwood.dask.fit(RandomForestClassifier(), X, y, block_rows=10)
    with pytest.raises(TypeError, match="unexpected keyword argument 'weights'"):
        bagwood.dask.fit(RandomForestClassifier(), X, y, weights=1)
    with pytest.raises(TypeError, match=r"client must be a distributed\.Client"):
        bagwood.dask.fit(RandomForestClassifier(), X, y, "an address")


def test_importing_bagwood_does_not_import_dask():
    code = "import sys, bagwood; sys.exit('dask' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
