"""The kernel's blocks, against a reader that was written from docs/file-format.md alone."""

import struct
from itertools import accumulate

import numpy as np
import pytest
from joblib import parallel_config

import bagwood as bw
from bagwood.engine.storing import decode_block, distinct_words, encode_block

RUN = 32_768


def signed(word):
    return -(word + 1) // 2 if word % 2 else word // 2


def read_plane(code, n):
    if len(code) in (1, n):
        return list(code) * (n // len(code))
    roots = list(code[1 : code[0] + 2])
    squares = list(accumulate(root * root for root in roots))
    present = list(accumulate(int(root > 0) for root in roots))
    spare = 4096 - present[-1]
    firsts = [0] + [k + s * spare // squares[-1] for k, s in zip(present, squares, strict=True)]
    owners = np.repeat(range(len(roots)), np.diff(firsts)).tolist()
    n_states, at = 4 if n < 8192 else 32, 1 + len(roots)
    states = list(struct.unpack_from(f"<{n_states}I", code, at))
    more, plane = struct.iter_unpack("<H", code[at + 4 * n_states :]), []
    for i in range(n):
        quotient, slot = divmod(states[i % n_states], 4096)
        plane.append(value := owners[slot])
        state = (firsts[value + 1] - firsts[value]) * quotient + slot - firsts[value]
        states[i % n_states] = state if state >= 65_536 else state * 65_536 + next(more)[0]
    return plane


def read_block(block, count):
    n_runs = -(-count // RUN)
    starts = accumulate(struct.unpack_from(f"<{n_runs}I", block), initial=4 * n_runs)
    words = []
    for first, at in zip(range(0, count, RUN), starts, strict=False):
        n, (steps, n_planes) = min(RUN, count - first), divmod(block[at], 128)
        run, at = [0] * n, at + 1
        for byte in range(n_planes):
            (size,) = struct.unpack_from("<H", block, at)
            plane = read_plane(block[at + 2 : at + 2 + size], n)
            run = [word | digit << 8 * byte for word, digit in zip(run, plane, strict=True)]
            at += 2 + size
        words += accumulate(map(signed, run)) if steps else run
    return words


def arrays(count):
    rng = np.random.default_rng(count)
    yield rng.geometric(0.02, count).astype("u2")
    yield rng.integers(0, 256, count).astype("u1")
    yield np.where(rng.random(count) < 0.002, rng.integers(-(2**31), 2**31, count), 0).astype("i4")
    yield np.cumsum(rng.geometric(0.3, count)).astype("u8")
    yield np.where(rng.random(count) < 0.05, 2**32 - 1, np.arange(count)).astype("u4")
    yield np.full(count, -128, "i1")
    yield np.zeros(count, "i8")


@pytest.mark.parametrize("count", [0, 1, 2, 100, 8191, 8192, RUN + 9001])
def test_the_manual_is_enough_to_read_a_block(count):
    for words in arrays(count):
        block = encode_block(words)
        stored = read_block(bytes(block), count)
        if words.dtype.kind == "i":
            stored = list(map(signed, stored))
        assert stored == words.tolist()
        assert decode_block(block, count, words.dtype).tolist() == words.tolist()


def test_common_values_cost_little_more_than_their_entropy():
    words = np.random.default_rng(0).geometric(0.7, 4 * RUN).astype("u4")
    shares = np.unique(words, return_counts=True)[1] / len(words)
    assert len(encode_block(words)) < 1.05 * len(words) * -(shares @ np.log2(shares)) / 8


@pytest.mark.parametrize("n_distinct", [1, 300, 150_000])
def test_words_are_stored_as_places_in_their_table(n_distinct):
    rng = np.random.default_rng(0)
    words = rng.choice(rng.normal(size=n_distinct), 200_000).view("u8")
    with parallel_config(n_jobs=3):
        table = distinct_words(words)
        block = encode_block(words, table)
    expected, places = np.unique(words, return_inverse=True)
    np.testing.assert_array_equal(table, expected)
    np.testing.assert_array_equal(decode_block(block, len(words), words.dtype), places)
    np.testing.assert_array_equal(decode_block(block, len(words), words.dtype, table), words)


def test_a_damaged_block_is_refused_or_gives_words_of_its_table():
    """The models of the fuzz test are too small to reach the decoder's vectors."""
    rng, table, refused = np.random.default_rng(0), np.arange(5, 300, dtype="u8"), 0
    words = table[rng.geometric(0.05, RUN + 9000) % len(table)]
    block = np.array(encode_block(words, table))
    for trial in range(600):
        damaged = block.copy()
        damaged[rng.integers(300 if trial % 2 else len(block), size=2)] = rng.integers(256, size=2)
        try:
            found = decode_block(damaged.data, len(words), words.dtype, table)
        except ValueError:
            refused += 1
        else:
            assert found.min() >= 5 and found.max() < 300
    assert refused > 500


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
