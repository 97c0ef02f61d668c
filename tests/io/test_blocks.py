"""Arrays as compressed blocks, and the threads that files and pickles take."""

import copy

import numpy as np
import pytest
import zstandard
from joblib import parallel_config

import bagwood as bw
from bagwood.engine import threads
from bagwood.format import arrays


def stored(array):
    blocks = []
    return arrays.encode(array, blocks), [memoryview(block) for block in blocks]


def examples(count):
    rng = np.random.default_rng(count)
    yield rng.geometric(0.02, count).astype("u2")
    yield rng.integers(0, 256, count).astype("u1")
    yield rng.integers(-(2**63), 2**63, count)
    yield np.cumsum(rng.geometric(0.3, count)).astype("u8")
    yield -np.arange(count, dtype="i4")
    yield np.full(count, -128, "i1")
    yield np.zeros(count)
    yield np.sort(rng.random(count).round(2))


@pytest.mark.parametrize("count", [0, 1, 513, 100_001])
def test_arrays_come_back_whole(count):
    with parallel_config(n_jobs=3):
        for array in examples(count):
            np.testing.assert_array_equal(arrays.decode(*stored(array)), array, strict=True)


@pytest.mark.parametrize("n_distinct", [2, 300, 100_000])
def test_repeated_floats_are_stored_as_places_in_their_table(n_distinct):
    rng = np.random.default_rng(0)
    array = rng.choice(rng.normal(size=n_distinct), 200_000)
    with parallel_config(n_jobs=3):
        entry, blocks = stored(array)
    planes = [
        np.frombuffer(zstandard.decompress(blocks[k]), "u1") for k in entry["words"]["blocks"]
    ]
    table, places = np.unique(array.view("u8"), return_inverse=True)
    assert entry["table"]["count"] == len(table)
    np.testing.assert_array_equal(256 ** np.arange(len(planes)) @ planes, places)


@pytest.mark.parametrize(
    ("block", "fault"),
    [
        (zstandard.compress(bytes(99)), "wrong length"),
        (zstandard.compress(bytes(101)), "wrong length"),
        (zstandard.compress(bytes(100))[:-2], "wrong length"),
        (zstandard.compress(bytes(100))[:4], "cannot be unpacked"),
        (zstandard.compress(bytes([2] * 100)), "outside its table"),
        (b"", "too short"),
    ],
    ids=range(6),
)
def test_a_damaged_block_is_refused(block, fault):
    entry, blocks = stored(np.arange(100.0) % 2)
    blocks[-1] = memoryview(block)
    with pytest.raises(ValueError, match=fault):
        arrays.decode(entry, blocks)


@pytest.mark.parametrize("kind", [bw.RandomForestRegressor, bw.ForestImputer])
def test_files_pickles_and_importances_obey_n_jobs(kind, tmp_path, monkeypatch):
    X = np.random.default_rng(0).normal(size=(100, 3))
    model = kind(n_estimators=5, n_jobs=1).fit(X, X[:, 0])
    asked = set()
    monkeypatch.setattr(threads, "_ITEMS_A_THREAD", 1)
    monkeypatch.setattr(threads, "count_threads", lambda n_jobs: asked.add(n_jobs) or 1)
    model.save(tmp_path / "model")
    getattr(copy.deepcopy(bw.load(tmp_path / "model")), "feature_importances_", None)
    assert asked == {1}


@pytest.mark.parametrize("kind", [bw.ExtraTreesRegressor, bw.ExtraTreesClassifier])
def test_threads_change_no_byte_of_a_file_and_no_importance(kind, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 4))
    X[:1000] = X[1000:2000]  # so that some leaves are mixed
    model, found = kind(19, random_state=0).fit(X, rng.integers(5, size=len(X))), []
    for n_jobs in (1, 3):
        with parallel_config(n_jobs=n_jobs):
            model.save(path := tmp_path / "model")
            loaded = bw.load(path)
            found.append((path.read_bytes(), loaded.feature_importances_.tolist()))
        np.testing.assert_array_equal(loaded.apply(X[:300]), model.apply(X[:300]))
        np.testing.assert_array_equal(loaded.predict(X[900:1200]), model.predict(X[900:1200]))
    assert found[0] == found[1]
