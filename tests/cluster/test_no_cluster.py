"""With no client, the work is done in this process."""

import socket

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

import bagwood.dask
from bagwood import BaggingRegressor, IsolationForest, RandomForestClassifier


@pytest.fixture(autouse=True)
def _no_sockets_and_no_files_left(monkeypatch, tmp_path):
    monkeypatch.setattr(socket.socket, "__init__", lambda *_, **__: pytest.fail("a socket"))
    with dask.config.set({"temporary-directory": str(tmp_path)}):
        yield
    assert not list(tmp_path.iterdir())


def test_a_table_in_memory_gives_the_model_of_a_local_fit(table):
    X, y, _ = table
    model = RandomForestClassifier(9, random_state=0)
    fitted = bagwood.dask.fit(clone(model), X, dd.from_pandas(y, 2))
    shares = bagwood.dask.predict_proba(fitted, X).compute()
    np.testing.assert_array_equal(shares, model.fit(X, y).predict_proba(X))


def test_other_learners_and_samples(table):
    X = table[0][["a"]]
    lazy = dd.from_pandas(X, 3)
    model = BaggingRegressor(LinearRegression(), 4, oob_score=True)
    assert bagwood.dask.fit(model, lazy, 2 * lazy["a"], block_rows=300).oob_score_ > 0.999
    assert bagwood.dask.fit(IsolationForest(), lazy).predict([{"a": 9.0}]) == [-1]


def test_a_failure_leaves_no_file():
    X = da.ones((40, 2), chunks=10)
    with pytest.raises(ValueError, match="max_samples=30"):
        model = RandomForestClassifier(bootstrap=False, max_samples=30)
        bagwood.dask.fit(model, X, np.arange(40) % 2, block_rows=10)


@pytest.mark.parametrize("sampled", [100_000, 3000])
@pytest.mark.parametrize("natural", [False, True])
def test_copies_in_other_blocks_do_not_flatter_nor_do_natural_repeats_harm(
    natural, sampled, monkeypatch
):
    def sample(n):
        X = random.integers(6, size=(n, 3)) * 1.0 if natural else random.normal(size=(n, 3))
        return X, X.sum(axis=1) % 2 if natural else X[:, 0] + 2 * random.normal(size=n) > 0

    monkeypatch.setattr("bagwood.dask.oob.SAMPLE_ROWS", sampled)
    random = np.random.default_rng(0)
    X, y = sample(4000) if natural else (np.concatenate([x, x]) for x in sample(2000))
    model = RandomForestClassifier(60, oob_score=True, random_state=0)
    bagwood.dask.fit(model, da.from_array(X, 1000), y, block_rows=2000)
    assert model.oob_score_ == pytest.approx(model.score(*sample(4000)), abs=0.04)
