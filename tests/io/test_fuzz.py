"""Damage behind a valid checksum must raise ValueError, or leave a model that is safe to use.

For a long run, under a cap on memory:

    ulimit -v 3000000; BAGWOOD_FUZZ_SECONDS=600 pytest -s tests/io/test_fuzz.py
"""

import copy
import faulthandler
import json
import os
import random
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import accumulate, count, pairwise

import numpy as np
import pytest
import zstandard
from model_zoo import EVERY, answers, fitted, new_rows, training

import bagwood as bw
from bagwood import exports
from bagwood.estimators.base import fitted_of
from bagwood.format import container

SECONDS = float(os.environ.get("BAGWOOD_FUZZ_SECONDS", 0))
NUMBERS = [0, 1, -1, 2, 3, 255, 2**16, 2**29, 2**31 - 1, 2**31, 2**32 - 1, 10**9, 2**63, 2**70]
FLOATS = [np.nan, np.inf, -np.inf, 0.0, -1.0, 0.5, 1e300, 1e-300, 5e-324]
MODELS = {name: exports.find(name) for name in exports.ESTIMATORS}
OTHERS = [None, True, False, "", "gini", "breadth", "<U9999999", "|O", "<f4", [], {}, [[]], *MODELS]


def places(value):
    """Every (container, key) at any depth, with only a few items of each list."""
    keys = value if isinstance(value, dict) else range(len(value))[:8]
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def damage_array(array, draw):
    array = array.copy()
    flat, choice = array.reshape(-1), draw.random()
    if choice < 0.2 or not array.size or array.dtype.kind not in "biuf":
        others = [array[1:], array[:0], array[::-1], array[None], array.T, np.repeat(array, 2, 0)]
        return draw.choice([*others, np.zeros(array.shape, draw.choice("?BIiqfd"))])
    for _ in range(draw.choice([1, 1, 1, 2, 5])):
        i = draw.randrange(len(flat))
        j = draw.choice([draw.randrange(len(flat)), i - 1])
        if choice < 0.45:
            flat[[i, j]] = flat[[j, i]]
        elif choice < 0.65:
            flat[i] = np.array(float(flat[i]) + draw.choice([-2, -1, 1, 2])).astype(flat.dtype)
        elif choice < 0.8:
            flat.view(np.uint8)[draw.randrange(flat.nbytes)] ^= 1 << draw.randrange(8)
        else:
            flat[i] = np.array(float(draw.choice(NUMBERS + FLOATS))).astype(flat.dtype)
    return flat.reshape(array.shape)


def damage(root, draw):
    for _ in range(draw.choice([1, 1, 1, 2, 3])):
        found = list(places(root))
        arrays = [(x, key) for x, key in found if isinstance(x[key], np.ndarray) and x[key].ndim]
        if arrays and draw.random() < 0.6:
            holder, key = draw.choice(arrays)
            holder[key] = damage_array(holder[key], draw)
        elif found:
            (holder, key), (other, other_key) = draw.choices(found, k=2)
            if (choice := draw.random()) < 0.1:
                del holder[key]
            elif choice < 0.3:
                holder[key] = copy.deepcopy(other[other_key])
            elif choice < 0.7 and type(holder[key]) is int:
                holder[key] += draw.choice([-1, 1, 8])
            else:
                holder[key] = copy.deepcopy(draw.choice(NUMBERS + FLOATS + OTHERS))
    return root


def from_damaged_pickle(model, draw, path):
    pickled = copy.deepcopy(model.__getstate__())
    damage(pickled["state"], draw)
    twin = object.__new__(draw.choice([type(model)] * 150 + list(MODELS.values())))
    twin.__setstate__(pickled | ({} if type(twin) is type(model) else {"attributes": {}}))
    return twin


def from_damaged_content(model, draw, path):
    model.save(path)
    container.write(path, damage(container.read(path), draw))
    return bw.load(path)


def from_damaged_bytes(model, draw, path):
    model.save(path)
    with path.open("rb") as file:
        text, data = container._unseal(file, str(path))
    document = json.loads(text)
    blocks = [bytes(data[a:b]) for a, b in pairwise(accumulate(document["blocks"], initial=0))]
    k, choice = draw.randrange(len(blocks)), draw.random()

    def garbled(block):
        at = draw.randrange(len(block) + 1)
        return block[:at] + draw.randbytes(draw.choice([1, 1, 0])) + block[at + 1 :]

    if choice < 0.5:
        inside = choice < 0.45
        blocks[k] = (zstandard.compress if inside else bytes)(
            garbled(zstandard.decompress(blocks[k]) if inside else blocks[k])
        )
        document["blocks"][k] = len(blocks[k])
    elif choice < 0.95:
        damage(draw.choice([document, draw.choice(document["arrays"])]), draw)
    text = json.dumps(document).encode()
    path.write_bytes(b"".join(container.seal(text if choice < 0.95 else garbled(text), blocks)))
    return bw.load(path)


def assert_safe_for_the_kernel(model):
    """What the kernel takes on trust, checked the slow way. A stray read may not crash."""
    trees = fitted_of(model).members
    assert len(trees.n_levels) == len(fitted_of(model).schema.features)
    width = fitted_of(model).task.width
    assert trees.width == (1 if width == 2 and hasattr(model, "components_") else width)
    for t in range(len(trees)):
        tree = trees[t : t + 1]
        nodes, walked = tree.nodes.tolist(), [(0, 0)]
        for node, depth in walked:
            threshold, left, test = nodes[node]
            if left:
                assert test & 1 and test >> 3 < len(trees.n_levels)
                walked += [(node + left, depth + 1), (node + left + 1, depth + 1)]
            else:
                assert test == 0
                assert tree.scalar or -len(tree.values) <= threshold < tree.width
        assert sorted(node for node, _ in walked) == list(range(len(nodes)))
        assert tree.depth[0] == walked[-1][1]
        assert len(tree.leaf_rows) == len(tree.leaf_weight) == len(nodes) // 2 + 1


def use(model, rows, training_data, draw):
    """The rows may no longer suit the model, and a threshold may be too large to be a date."""
    if hasattr(model, "components_"):  # a blend shows no member
        member = fitted("tree")
    else:
        member = model[-1] if hasattr(model, "n_estimators") else model

    def out_of_bag():
        if hasattr(model, "oob_score"):
            oob = bw.OutOfBag(model, *training_data)
            draw.choice([oob.curve, oob.importance, oob.diversity, oob.outliers])()

    extras = [
        lambda: (member.tree_.value, member.decision_path(rows)),
        lambda: getattr(model, "feature_importances_", None),
        lambda: bw.shap_values(model, rows),
        lambda: bw.export_text(member),
        lambda: bw.to_onnx(model),
        out_of_bag,
    ]
    for action in (lambda: answers(model, rows), draw.choice(extras)):
        with suppress(ValueError):
            action()


@pytest.mark.filterwarnings("ignore")
def test_damage_is_refused_or_harmless(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    rows, data = new_rows(12), {name: training(name) for name in EVERY}
    makers = [from_damaged_pickle, from_damaged_content, from_damaged_bytes]
    outcomes, end = Counter(), time.monotonic() + SECONDS
    first = int(os.environ.get("BAGWOOD_FUZZ_SEED", 0))
    try:
        for seed in count(first):
            if seed >= first + 300 and time.monotonic() > end:
                break
            faulthandler.dump_traceback_later(60, exit=True, file=sys.__stderr__)  # a hang
            draw = random.Random(seed)
            make, name = makers[seed % 3], draw.choice(list(EVERY))
            try:
                model = make(fitted(name), draw, tmp_path / "model")
            except ValueError as error:
                assert any(word in str(error) for word in ("damaged", "limit", "newer")), seed
                outcomes[make.__name__, "refused"] += 1
                continue
            outcomes[make.__name__, "accepted"] += 1
            assert_safe_for_the_kernel(model)
            use(model, rows, data[name], draw)
    finally:
        faulthandler.cancel_dump_traceback_later()
        print(f"Seeds {first} to {seed}: {dict(outcomes)}")
    assert len(outcomes) == 2 * len(makers)


@pytest.mark.filterwarnings("ignore")
def test_damage_to_an_imputer_is_refused_or_harmless(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    imputer, refused = bw.ForestImputer(2, max_depth=3, random_state=0).fit(training("tree")[0]), 0
    for seed in range(100):
        make = from_damaged_content if seed % 4 == 0 else from_damaged_pickle
        try:
            twin = make(imputer, random.Random(seed), tmp_path / "model")
        except ValueError as error:
            assert any(word in str(error) for word in ("damaged", "limit", "newer")), seed
            refused += 1
            continue
        with suppress(ValueError):
            assert twin.transform(new_rows(12)).notna().all(axis=None)
    assert 0 < refused < 100
