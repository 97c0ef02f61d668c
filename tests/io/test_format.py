"""A format is for ever, so never write its files again. A new format gets a new folder,
from `PYTHONPATH=tests python tests/io/test_format.py`."""

import copy
import gzip
import hashlib
import json
import pickle
import struct
import zlib
from itertools import accumulate
from pathlib import Path

import numpy as np
import pytest
import zstandard
from model_zoo import answers, assert_same, fitted, new_rows, selector_of_table, training

import bagwood as bw
from bagwood.estimators.base import fitted_of
from bagwood.format.versions import FORMAT

HERE = Path(__file__).parent
# By format, the models whose files are kept. All but the last two are kept as pickles too.
SAVED = {
    1: ["best_first", "pruned", "outputs", "monotonic", "balanced", "tuned", "grouped", "forest",
        "sets", "intervals", "adaboost", "adaboost_r2", "weighted", "bagging"],
    2: ["by_weight", "merged", "calendar", "auto", "auto_regression"],
    3: ["pruned", "forest", "balanced", "intervals", "tuned", "bagging", "adaboost", "adaboost_r2",
        "merged", "calendar", "survival", "isolation", "embedding", "auto_binary",
        "auto_regression"],
    4: ["pruned", "forest", "sets", "intervals", "bagging", "adaboost", "adaboost_r2", "survival",
        "isolation", "embedding", "threshold", "selector", "causal", "auto_text", "auto_tweedie",
        "auto", "auto_regression"],
}  # fmt: skip


def recorded(model, name):
    """Out-of-bag predictions show that the bags and the fingerprint still come out the same."""
    found = answers(model, new_rows(25))
    if hasattr(model, "feature_importances_"):
        found["importances"] = model.feature_importances_
    if name == "selector":
        found |= {"p_values": model.p_values_, "support": model.get_support()}
    if name == "isolation":
        found["bags"] = np.array(model.estimators_samples_)
    if name in ("forest", "balanced", "grouped", "bagging", "intervals", "by_weight", "merged"):
        found["out_of_bag"] = bw.OutOfBag(model, *training(name)).prediction
    if name == "bagging":
        found["columns"] = np.array(model.estimators_features_)
    return {f"{name}.{key}": value for key, value in found.items()}


@pytest.mark.filterwarnings("ignore:.*no out-of-bag prediction")
@pytest.mark.parametrize("version", SAVED)
def test_files_and_pickles_of_every_format_still_open(version):
    folder = HERE / f"format_{version}"
    pickled = pickle.loads(gzip.decompress((folder / "models.pickle.gz").read_bytes()))
    assert {path.read_bytes()[8] for path in folder.glob("*.bagwood")} == {version}
    models = {path.stem: bw.load(path) for path in folder.glob("*.bagwood")}
    found = {key: x for name in models for key, x in recorded(models[name], name).items()}
    expected = {}
    for path in folder.glob("*.npz"):  # a kind of model that came later has a file of its own
        with np.load(path) as arrays:
            expected.update(arrays)
    assert found.keys() == expected.keys()
    for key, value in found.items():
        if value.dtype.kind == "f":  # logarithms may differ in the last bit between machines
            rtol = 1e-10 if key == "causal.average_effect" else 1e-12  # an old SciPy's t is coarser
            np.testing.assert_allclose(value, expected[key], rtol=rtol, err_msg=key)
        else:
            assert value.tolist() == expected[key].tolist(), key
    for name in SAVED[version][:-2]:
        assert_same(pickled[name], models[name], name)


def gappy(X):
    return X.mask(np.random.default_rng(0).random(X.shape) < 0.2)


@pytest.mark.parametrize("version", [3, 4])
def test_an_imputer_still_opens(version):
    folder = HERE / f"format_{version}" / "imputer"
    filled = bw.load(folder / "imputer.bagwood").transform(gappy(new_rows(25)))
    assert filled.to_csv(index=False).split() == (folder / "filled.csv").read_text("utf-8").split()


def test_a_saved_model_keeps_its_widest_interval():
    model = bw.load(HERE / "format_1" / "intervals.bagwood")
    with pytest.warns(UserWarning, match="may cover less"):
        assert np.isfinite(model.predict_interval(new_rows(5), 0.9999)).all()


def read_as_documented(path, decompress):
    """The trees' arrays, by docs/file-format.md and with none of bagwood's code."""
    data = path.read_bytes()
    magic, _, n_text, n_blocks = struct.unpack_from("<8sIQQ", data)
    assert (magic, len(data)) == (b"\x89bagwood", 28 + n_text + n_blocks + 32)
    assert hashlib.sha256(data[:-32]).digest() == data[-32:]
    document = json.loads(data[28 : 28 + n_text])
    starts = list(accumulate(document["blocks"], initial=28 + n_text))

    def numbers(part):
        planes = [decompress(data[starts[k] : starts[k + 1]]) for k in part["blocks"]]
        found = [int.from_bytes(bytes(digits), "little") for digits in zip(*planes, strict=True)]
        return list(accumulate(found)) if part["steps"] else found

    def array(entry):
        words, dtype = numbers(entry["words"]), np.dtype(entry["dtype"])
        if "table" in entry:
            words = np.array(numbers(entry["table"]), "u8")[words]
        if dtype.kind == "b":
            return [word >> (7 - bit) & 1 for word in words for bit in range(8)]
        if dtype.kind == "i":
            return [-(word + 1) // 2 if word % 2 else word // 2 for word in words]
        return np.array(words, f"<u{dtype.itemsize}").view(dtype).tolist()

    trees = document["content"]["state"]["trees"]
    return {
        key: array(document["arrays"][x["value"]]) if isinstance(x, dict) else x
        for key, x in trees.items()
    }


@pytest.mark.parametrize(
    ("name", "order"), [("forest", "depth"), ("pruned", "breadth"), ("best_first", None)]
)
def test_the_manual_is_enough_to_read_the_trees(name, order, tmp_path):
    path = HERE / "format_1" / f"{name}.bagwood"
    stored, model = read_as_documented(path, zlib.decompress), bw.load(path)
    model.save(tmp_path / "today")
    today = read_as_documented(tmp_path / "today", zstandard.decompress)
    differs = np.not_equal(stored.pop("unseen_right"), stored["missing_right"]).tolist()
    assert today == stored | {"unseen_differs": differs}
    assert order is None or (stored["order"] == order and not any(stored["child"]))
    is_split, strays, children = iter(stored["is_split"]), iter(stored["child"]), []
    for size in stored["node_count"]:
        splits = [node for node in range(size) if next(is_split)]
        waiting, usual = splits[:1], {}
        for pair in range(1, size, 2):
            if stored["order"] == "depth":
                usual[waiting.pop()] = pair
                waiting += [node for node in (pair + 1, pair) if node in splits]
            else:
                usual[splits[pair // 2]] = pair
        children += [usual[node] + next(strays) for node in splits]
    by_column = sorted(range(len(children)), key=stored["column"].__getitem__)
    thresholds = np.array(stored["threshold"])[np.argsort(by_column)]

    members = [member.tree_ for member in getattr(model, "estimators_", [model])]

    def of_splits(attribute):
        return np.concatenate([getattr(x, attribute)[x.children_left >= 0] for x in members])

    assert children == of_splits("children_left").tolist()
    assert stored["column"] == of_splits("feature").tolist()
    nodes = fitted_of(model).trees.nodes
    assert thresholds.tolist() == nodes["threshold"][nodes["left"] > 0].tolist()


def test_every_forest_in_a_file_has_the_documented_layout(tmp_path):
    fitted("causal").save(tmp_path / "model")
    data = (tmp_path / "model").read_bytes()
    assert data.count(b'"unseen_differs"') == data.count(b'"node_count"') == 3


if __name__ == "__main__":
    (folder := HERE / f"format_{FORMAT}").mkdir()
    others = {"selector": selector_of_table(), "threshold": copy.deepcopy(fitted("weighted"))}
    others["threshold"].threshold_ = 0.15
    models = {name: others[name] if name in others else fitted(name) for name in SAVED[FORMAT]}
    for name, model in models.items():
        model.save(folder / f"{name}.bagwood")
    pickles = pickle.dumps({name: models[name] for name in SAVED[FORMAT][:-2]}, protocol=4)
    (folder / "models.pickle.gz").write_bytes(gzip.compress(pickles, mtime=0))
    expected = {key: x for name in models for key, x in recorded(models[name], name).items()}
    np.savez_compressed(folder / "answers.npz", **expected)
    (folder := folder / "imputer").mkdir()
    imputer = bw.ForestImputer(3, random_state=0).fit(gappy(training("forest")[0]))
    imputer.save(folder / "imputer.bagwood")
    imputer.transform(gappy(new_rows(25))).to_csv(folder / "filled.csv", index=False)
