"""Tables that are never gathered."""

import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from distributed import futures_of
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LinearRegression

import bagwood
import bagwood.dask
from bagwood import BaggingRegressor, RandomForestClassifier, RandomForestRegressor
from bagwood.dask.cluster import Job, start_job
from bagwood.dask.partitions import pair_up, survey
from bagwood.dask.shuffle import Layout, shuffle
from bagwood.estimators.base import fitted_of
from bagwood.model.training import Reader
from bagwood.tasks import Classification


def from_parts(*frames):
    return dd.from_delayed([dask.delayed(f) for f in frames], frames[-1][:0], verify_meta=False)


def test_calendar_parts_are_those_that_vary_in_the_whole_table(client):
    hours = pd.Series(pd.date_range("2024-03-08", periods=72, freq="h", tz="America/New_York"))
    frame = pd.DataFrame({"at": hours, "y": 1.0 * (hours.dt.day_of_week == 5)})[:71]
    table = from_parts(*(day for _, day in frame.groupby(hours.dt.day)))
    model = RandomForestRegressor(4, date_features="calendar", random_state=0)
    whole = fitted_of(clone(model).fit(frame[["at"]], frame.y)).schema
    bagwood.dask.fit(model, table[["at"]], table.y, client=client, block_rows=40)
    assert fitted_of(model).schema == whole
    assert len(whole.features) == 5  # all but the month
    assert model.score(frame[["at"]], frame.y) > 0.9


def test_blocks_share_out_each_row_once_and_each_class_evenly(client):
    ids = np.arange(1000.0)
    y, weights = np.digitize(ids, [14, 600]), np.where(ids % 10 == 9, 0, ids + 1)
    X = da.from_array(np.column_stack([ids, -ids]), chunks=((3, 0, 700, 297), 1))
    with start_job(client) as job:
        partitions = pair_up(job, X, da.from_array(y, chunks=450), weights)
        table, counts = survey(job, Reader(Classification, True), partitions, False)
        layout = Layout(table.schema, table.task, 0)
        records = job.gather(job.compute(shuffle(job, layout, partitions, counts, 7)))
    blocks = [layout.collect(block, at) for at, block in enumerate(records)]
    rows = [block.X[:, 0].astype(int) for block in blocks]
    np.testing.assert_array_equal(np.sort(np.concatenate(rows)), np.flatnonzero(weights))
    for own, block in zip(rows, blocks, strict=True):
        np.testing.assert_array_equal(block.X[:, 1], -own)
        np.testing.assert_array_equal(block.targets[:, 0], y[own])
        np.testing.assert_array_equal(block.weights, weights[own])
    assert np.ptp([len(own) for own in rows]) <= 1
    assert np.ptp([np.bincount(y[own]) for own in rows], axis=0).max() <= 2


def test_files_sorted_by_class_do_no_harm(client, tmp_path, leftovers):
    X, y = make_classification(16_000, 8, n_informative=5, n_classes=4, random_state=0)
    frame = pd.DataFrame(X).add_prefix("x").assign(label=y)
    train, test = frame[:12_000].sort_values("label"), frame[12_000:]
    for k in range(4):
        train[3000 * k : 3000 * (k + 1)].to_parquet(tmp_path / f"{k}.parquet")
    table = dd.read_parquet(tmp_path)
    model = RandomForestClassifier(40, oob_score=True, random_state=0)
    local = clone(model).fit(train.drop(columns="label"), train["label"])
    bagwood.dask.fit(model, table.drop(columns="label"), table["label"], client, block_rows=3000)
    accuracy = model.score(test, test["label"])
    assert accuracy == pytest.approx(local.score(test, test["label"]), abs=0.03)
    assert model.oob_score_ == pytest.approx(accuracy, abs=0.02)
    assert {len(model), len(local)} == {40}
    assert {tree.tree_.weighted_n_node_samples[0] for tree in model} == {3000}
    assert leftovers() == []


@pytest.mark.parametrize("block_rows", [None, 700])
def test_no_member_judges_a_row_that_it_saw(client, block_rows):
    random = np.random.default_rng(0)
    X, noise = da.from_array(random.normal(size=(2000, 3)), 600), random.integers(2, size=2000)
    model = RandomForestClassifier(30, oob_score="roc_auc", random_state=0)
    bagwood.dask.fit(model, X, noise, client, block_rows=block_rows)
    assert model.oob_score_ == pytest.approx(0.5, abs=0.05)
    assert model.score(X.compute(), noise) > 0.65


def test_partitions_agree_on_the_schema_of_a_local_fit(client, table, tmp_path):
    X, y, _ = table
    frame = X.assign(label=y, big=2**60 + np.arange(len(y)) % 2).sort_values(["colour", "label"])
    frame["note"] = np.where(frame["colour"] == "red", "late", None)
    parts = [frame[:300].astype({"note": float}), frame[:0], frame[300:600], frame[600:]]
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = from_parts(*parts)
    model = RandomForestClassifier(30, class_weight="balanced", oob_score=True, random_state=0)
    local = clone(model).fit(frame.drop(columns="label"), frame["label"])
    bagwood.dask.fit(model, lazy.drop(columns="label"), lazy["label"], client, block_rows=400)
    assert (fitted_of(model).schema.kinds, fitted_of(model).schema.levels) == (
        fitted_of(local).schema.kinds,
        fitted_of(local).schema.levels,
    )
    assert fitted_of(model).schema.origins.keys() == fitted_of(local).schema.origins.keys()
    assert model.classes_.tolist() == ["low", "middling", "top"]
    assert model.score(frame, frame["label"]) > 0.85

    again = bagwood.dask.fit(
        clone(model), lazy.drop(columns="label"), lazy["label"], block_rows=400
    )
    model.save(tmp_path / "model.bagwood")
    for other in (again, bagwood.load(tmp_path / "model.bagwood")):
        np.testing.assert_array_equal(other.predict_proba(frame), model.predict_proba(frame))
        assert other.oob_score_ == model.oob_score_
    with pytest.raises(ValueError):
        bagwood.OutOfBag(model, frame.drop(columns="label"), frame["label"])


def test_only_the_columns_in_use_are_read(client, tmp_path):
    path, values = tmp_path / "t.parquet", np.arange(40.0)
    pd.DataFrame({"x": values, "y": values, "spare": values}).to_parquet(path)
    spare = pq.read_metadata(path).row_group(0).column(2)
    with path.open("r+b") as file:  # so that reading this column fails
        file.seek(spare.dictionary_page_offset)
        file.write(bytes(spare.total_compressed_size))
    table = dd.read_parquet(path)
    model = bagwood.dask.fit(RandomForestRegressor(2), table[["x"]], table["y"], client)
    assert model.score(pd.DataFrame({"x": values}), values) > 0.9
    assert len(bagwood.dask.predict(model, table).compute()) == 40


def test_rows_stay_paired_however_they_are_partitioned(client):
    frame = pd.DataFrame({"x": np.arange(90), "y": np.arange(90), "key": np.arange(90) % 7})
    shuffled = dd.from_pandas(frame, 3).shuffle("key")
    for X, y in (
        (dd.from_pandas(frame[["x"]], 2), from_parts(frame[:10], frame[10:])["y"]),
        (shuffled[["x"]], shuffled["y"]),
        (shuffled[["x"]], shuffled["y"].repartition(npartitions=2)),
    ):
        with start_job(client) as job:
            parts = job.gather(job.compute(pair_up(job, X, y, None)))
        assert sum(len(labels) for _, labels, _ in parts) == 90
        for rows, labels, _ in parts:
            np.testing.assert_array_equal(rows["x"], labels)


def test_an_identifier_is_judged_by_all_the_rows(client):
    X, forest = np.arange(2400.0)[:, None], RandomForestClassifier(1, max_depth=1)
    bagwood.dask.fit(forest, da.from_array(X, 1200), np.arange(2400) % 1100, client)
    assert len(forest.classes_) == 1100
    with pytest.raises(ValueError, match="2,400 distinct labels in 2,400 rows"):
        bagwood.dask.fit(forest, da.from_array(X, 800), np.arange(2400), client)


def test_text_is_read_as_it_is_in_memory(client):
    text, plans = [f"{k}.5" for k in range(40)], ["Plus"] * 20 + ["plus ", "basic"] * 10
    X = pd.DataFrame({"price": text, "code": pd.Categorical(text), "id": text, "plan": plans})
    forest = RandomForestRegressor(1, categorical_features=["id"], handle_unknown="error")
    bagwood.dask.fit(forest, dd.from_pandas(X, 2), np.arange(40), client)
    schema = fitted_of(forest).schema
    assert schema.kinds == ("number", "category", "category", "category")
    assert schema.levels[3] == ("Plus", "basic")
    assert len(forest.predict(X)) == 40


def test_other_learners_and_several_outputs(client):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["u", "v"])
    y = X.to_numpy() @ [[2, 0], [-1, 3]]
    model = BaggingRegressor(LinearRegression(), 6, oob_score=True, n_jobs=1)
    bagwood.dask.fit(model, dd.from_pandas(X, 3), da.from_array(y, 70), client, block_rows=100)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-9)
    assert model.oob_score_ == pytest.approx(1)
    assert model[0].feature_names_in_.tolist() == ["u", "v"]


def test_blocks_are_as_large_as_memory_allows_and_none_goes_unused(client, monkeypatch):
    X = da.from_array(np.random.default_rng(0).normal(size=(4000, 2)), 1000)
    model = bagwood.dask.fit(RandomForestRegressor(2, max_depth=1), X, X[:, 0], client)
    assert model[0].tree_.weighted_n_node_samples[0] == 4000
    monkeypatch.setattr("bagwood.dask.cluster.Job.room", lambda job: 450_000)
    with pytest.raises(ValueError, match=r"makes 4 blocks.*n_estimators=2 .*at least 4"):
        bagwood.dask.fit(model, X, X[:, 0], client)
    bagwood.dask.fit(model.set_params(n_estimators=4), X, X[:, 0], client)
    assert model[0].tree_.weighted_n_node_samples[0] == 1000


@pytest.mark.parametrize(
    "parameter",
    [
        {"n_estimators": "auto"},
        {"max_features": "oob"},
        {"min_samples_leaf": "oob"},
        {"leaf_estimate": "oob"},
        {"uncertainty": True},
    ],
    ids=str,
)
def test_what_needs_all_rows_is_refused_by_name(parameter):
    with pytest.raises(ValueError, match=f"{next(iter(parameter))}=.* needs all the rows"):
        bagwood.dask.fit(RandomForestRegressor(**parameter), da.eye(4), np.arange(4))


def test_bad_tables_are_named(client, leftovers):
    good, y = pd.DataFrame({"a": [1.0, 2.0]}), np.arange(4.0)
    forest = RandomForestRegressor(2)
    for other, message in (
        (pd.DataFrame({"a": ["x", "y"]}), "Column 'a' is a number in one partition"),
        (pd.DataFrame({"a": [1, np.inf]}), "(?s)Column 'a' of X contains infinity.*partition 1"),
        (good[:1], "X has 3 rows, but y has 4"),
    ):
        with (
            dask.config.set({"dataframe.convert-string": False}),
            pytest.raises(ValueError, match=message),
        ):
            bagwood.dask.fit(forest, from_parts(good, other), y, client)
    X = from_parts(good, good)
    for gappy in ([1, 2, np.nan, 4], np.ma.array(y, mask=y == 2)):
        with pytest.raises(ValueError, match="y contains NaN"):
            bagwood.dask.fit(forest, X, gappy, client)
    with pytest.raises(ValueError, match="weight zero"):
        bagwood.dask.fit(forest, X, y, client, sample_weight=0 * y)
    with pytest.raises(ValueError, match="groups needs all the rows"):
        bagwood.dask.fit(forest, X, y, client, groups=y)
    with pytest.raises(ValueError, match="Column 't' does not hold plain numbers"):
        bagwood.dask.fit(BaggingRegressor(LinearRegression()), X.assign(t="x"), y, client)
    assert not forest.__sklearn_is_fitted__()
    assert leftovers() == []


def test_an_interrupted_shuffle_leaves_nothing_of_ours_and_all_of_the_users(
    client, leftovers, monkeypatch
):
    def interrupt(job, futures):
        if len(futures) < 8:  # the survey
            return results(job, futures)
        while not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks) > 20):
            time.sleep(0.001)
        raise KeyboardInterrupt

    results = Job.results
    monkeypatch.setattr(Job, "results", interrupt)
    X = da.random.default_rng(0).random((4000, 3), chunks=(1000, 3)).persist()
    with pytest.raises(KeyboardInterrupt) as held:  # whose traceback keeps the futures alive
        bagwood.dask.fit(RandomForestRegressor(), X, X[:, 0], client, block_rows=500)
    theirs = {future.key for future in futures_of(X)}
    assert leftovers(besides=theirs) == [] and held
    assert X.compute().shape == (4000, 3)
