"""Lazy predictions are the model's own."""

import datetime as dt
from decimal import Decimal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import bagwood.dask
from bagwood import AdaBoostRegressor, RandomForestClassifier
from bagwood.estimators.base import fitted_of


@pytest.fixture(scope="module")
def forest(table):
    return RandomForestClassifier(10, random_state=0).fit(*table[:2])


def test_a_frame_keeps_its_index(client, table, forest, leftovers):
    X = table[0].assign(spare=np.arange(900)).set_axis(np.arange(900) * 2).iloc[:, ::-1]
    lazy = dd.from_pandas(X, 4)
    lazy, X = lazy[lazy["spare"] > 300], X[X["spare"] > 300]  # which empties a partition
    labels, shares = bagwood.dask.predict(forest, lazy), bagwood.dask.predict_proba(forest, lazy)
    assert leftovers() == []
    expected = pd.Series(forest.predict(X), X.index, name="prediction")
    pd.testing.assert_series_equal(labels.compute(), expected)
    expected = pd.DataFrame(forest.predict_proba(X), X.index, forest.classes_)
    pd.testing.assert_frame_equal(shares.compute(), expected, check_exact=True)
    assert lazy.assign(label=labels)["label"].compute().tolist() == forest.predict(X).tolist()


def test_classes_that_are_numbers_name_columns_and_go_to_parquet(table, tmp_path):
    X, _, amount = table
    model = RandomForestClassifier(2).fit(X, (amount > 0).astype(int))
    shares = bagwood.dask.predict_proba(model, dd.from_pandas(X, 2))
    shares.to_parquet(tmp_path)
    for found in (shares[1].compute(), pd.read_parquet(tmp_path)["1"]):
        np.testing.assert_array_equal(found, model.predict_proba(X)[:, 1])


def test_arrays_with_several_outputs_and_unknown_lengths(client):
    X = np.random.default_rng(0).normal(size=(90, 3))
    model = RandomForestClassifier(5).fit(
        X, np.digitize(X[:, :2], [0, 1]) * [1, 0] + (X[:, 1:] > 0)
    )
    lazy = da.from_array(X, (25, 2))
    labels = bagwood.dask.predict(model, lazy)
    assert labels.shape == (90, 2) and labels.dtype == model.predict(X).dtype
    np.testing.assert_array_equal(labels.compute(), model.predict(X))
    shares = dask.compute(*bagwood.dask.predict_proba(model, lazy[lazy[:, 0] > 0]))
    np.testing.assert_equal(list(shares), model.predict_proba(X[X[:, 0] > 0]))


def test_no_client_is_needed_and_a_later_fit_changes_nothing(table):
    X, _, y = table
    model = AdaBoostRegressor(n_estimators=3).fit(X, y)
    lazy, expected = bagwood.dask.predict(model, X), model.predict(X)
    model.fit(X, -y)
    np.testing.assert_array_equal(lazy.compute(), expected)


@pytest.mark.parametrize("large", ["1 GB", "10 kB"])
def test_each_worker_gets_the_model_once(client, table, forest, large):
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": large}):
        lazy = bagwood.dask.predict(forest, dd.from_pandas(table[0], 20))
    client.run(lambda dask_worker: dask_worker.transfer_incoming_log.clear())
    computed = lazy.persist()
    computed.map_partitions(len).compute()
    logs = client.run(lambda dask_worker: [t["keys"] for t in dask_worker.transfer_incoming_log])
    sizes = [size for log in logs.values() for keys in log for size in keys.values()]
    assert sum(size > fitted_of(forest).members.nodes.nbytes for size in sizes) <= 1
    assert computed.compute().tolist() == forest.predict(table[0]).tolist()


def test_mistakes_are_named_before_any_computing(table, forest):
    X = dd.from_pandas(table[0], 2)
    with pytest.raises(ValueError, match=r"lacks columns .* 'colour'"):
        bagwood.dask.predict(forest, X.drop(columns="colour"))
    with pytest.raises(ValueError, match="X has 2 features"):
        bagwood.dask.predict(forest, da.zeros((5, 2)))
    with pytest.raises(NotFittedError):
        bagwood.dask.predict(RandomForestClassifier(), X)
    with pytest.raises(TypeError, match="AdaBoostRegressor has no predict_proba"):
        bagwood.dask.predict_proba(AdaBoostRegressor(), X)


@pytest.mark.parametrize(
    "values",
    [
        (True, False),
        (2**60, 2**60 + 1),
        (Decimal("-1.5"), 2e-9),
        (dt.date(2024, 1, 2), dt.date(2024, 2, 1)),
        (dt.datetime(2024, 1, 2, 3, tzinfo=dt.UTC), dt.datetime(2024, 1, 2, 4, tzinfo=dt.UTC)),
        (dt.timedelta(hours=-3), dt.timedelta(days=2, seconds=1)),
        (dt.time(9), dt.time(9, 30)),
        (True, 7, "many"),
    ],
    ids=str,
)
def test_objects_that_dask_turns_into_text_are_read_as_in_training(values):
    y = np.arange(60) % (len(values) + 1)
    X = pd.DataFrame({"x": pd.Series([[*values, None][k] for k in y], dtype=object)})
    model = RandomForestClassifier(5, random_state=0).fit(X, y)
    lazy = bagwood.dask.predict(model, dd.from_pandas(X, 2))
    np.testing.assert_array_equal(lazy.compute(scheduler="sync"), y)


def test_real_text_in_a_column_of_numbers_is_named(table, forest):
    lazy = bagwood.dask.predict(forest, dd.from_pandas(table[0].assign(a="tall"), 2))
    with pytest.raises(ValueError, match="'a'"):
        lazy.compute(scheduler="sync")


def test_a_model_fitted_on_booleans_that_dask_turned_into_text_takes_booleans():
    y = np.arange(60) % 3
    X = pd.DataFrame({"x": pd.Series([[False, True, None][k] for k in y], dtype=object)})
    model = bagwood.dask.fit(RandomForestClassifier(5, random_state=0), dd.from_pandas(X, 2), y)
    np.testing.assert_array_equal(model.predict(X), y)
    assert model.predict(pd.DataFrame({"x": [True, False]})).tolist() == [1, 0]
    assert [model.predict({"x": x})[0] for x in (False, True, None)] == [0, 1, 2]
    with pytest.raises(ValueError, match="'x' holds values such as 2"):
        model.predict({"x": 2})
