import datetime as dt
import enum
import errno
import json
import os
import pickle
import signal
import subprocess
import sys
import zlib
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
import zstandard
from model_zoo import RECIPES, answers, assert_same, fitted, new_rows, training
from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import bagwood as bw
from bagwood.estimators.base import annotate, fitted_of
from bagwood.format import container

posix = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.bagwood"


def reloaded(model, path):
    model.save(path)
    return bw.load(path)


@pytest.mark.parametrize("name", RECIPES)
def test_a_loaded_model_is_the_saved_one(name, path):
    model = fitted(name)
    loaded = reloaded(model, path)
    assert_same(model, loaded)
    assert_same(answers(model, new_rows()), answers(loaded, new_rows()))
    first = path.read_bytes()
    loaded.save(str(path))
    assert path.read_bytes() == first


def test_a_loaded_model_can_be_analysed_and_grown_further(path):
    X, y = training("forest")
    model = fitted("forest")
    loaded = reloaded(model, path)
    assert_same(bw.OutOfBag(loaded, X, y).prediction, model.oob_decision_function_)
    assert_same(bw.shap_values(loaded, X).values, bw.shap_values(model, X).values)
    loaded.set_params(warm_start=True, n_estimators=25).fit(X, y)
    whole = sklearn.clone(model).set_params(n_estimators=25).fit(X, y)
    assert_same(loaded.predict_proba(X), whole.predict_proba(X))


@pytest.mark.parametrize("name", ["forest", "bagging", "posteriors"])
def test_one_member_can_be_saved(name, path):
    member = fitted(name).estimators_[1]
    loaded = reloaded(member, path)
    assert_same(fitted_of(loaded).members, fitted_of(member).members)
    assert loaded.tree_.to_frame().equals(member.tree_.to_frame())


def test_large_trees_keep_the_order_of_their_nodes(path):
    X, y = make_friedman1(9000, 5, random_state=0)  # large enough to be grown in parts
    model = bw.RandomForestRegressor(2, random_state=0).fit(X, y)
    assert_same(model, reloaded(model, path))


def test_wide_sparse_data_and_huge_integers(path):
    X = sparse.random(50, 100_000, density=1e-3, random_state=0, format="csr")
    model = bw.RandomForestClassifier(3, bootstrap=False).fit(X, np.arange(50) % 2)
    assert_same(model, reloaded(model, path))
    X = np.arange(40, dtype=np.uint64)[:, None] + np.uint64(2**63)
    model = bw.DecisionTreeRegressor().fit(X, np.arange(40.0))
    assert reloaded(model, path).predict(X).tolist() == list(range(40))


@pytest.mark.parametrize(
    "labels",
    [
        *(np.array([0, 100], t) for t in ("i1", "u1", ">i4", "f2", "f4", "?", "m8[s]", "M8[D]")),
        np.array([-(2**63), 2**63 - 1]),
        np.array([0, 2**64 - 1], np.uint64),
        np.array(["", "猫\n\ud800"], "U9"),
        np.array([b"\xff", b"ab"]),
        np.array(["a", "b"], "T"),
        *(
            np.array(pair, object)
            for pair in (
                ["$", "nan"],
                [1, 2**80],
                [b"a", b"\x00"],
                [Decimal("1.10"), Decimal(2)],
                [dt.date(2020, 1, 1), dt.date(2021, 1, 1)],
                [dt.datetime(2020, 1, 1, tzinfo=dt.UTC), dt.datetime(2021, 1, 1, tzinfo=dt.UTC)],
            )
        ),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_type(labels, path):
    X = np.array([[0.0], [1.0]])
    model = bw.DecisionTreeClassifier().fit(X, labels)
    for twin in (reloaded(model, path), pickle.loads(pickle.dumps(model, protocol=5))):
        assert_same(twin.classes_, model.classes_)
        assert twin.predict(X).tolist() == labels.tolist()


def test_awkward_names_levels_and_notes(path):
    X = pd.DataFrame({"$": ["$", "", "\ud800", 1], "": [np.inf, 0.5, 2.0, -1.0]}, dtype=object)
    model = bw.DecisionTreeRegressor(categorical_features=[""]).fit(X, np.arange(4.0))
    annotate(model, **{"$": "array", "score": float("nan"), "rows": [{"value": None}]})
    assert_same(model, reloaded(model, path))


def test_parameters_of_other_libraries_become_plain(path):
    X, y = training("forest")
    model = bw.RandomForestClassifier(
        np.int64(2), max_features=np.float32(0.5), categorical_features=X.columns[4:5]
    )
    parameters = reloaded(model.fit(X, y), path).get_params()
    wanted = {"n_estimators": 2, "max_features": 0.5, "categorical_features": ["grade"]}
    assert_same({name: parameters[name] for name in wanted}, wanted)


def test_a_metric_and_a_generator_are_replaced_with_a_warning(path):
    X, y = training("regression")
    model = bw.RandomForestRegressor(
        20, oob_score=lambda truth, guess: np.float32(0.25), random_state=np.random.RandomState(0)
    ).fit(X, y)
    with pytest.warns(UserWarning, match="cannot hold (oob_score|random_state)") as caught:
        loaded = reloaded(model, path)
    assert [warning.filename for warning in caught] == [__file__] * 2
    assert (loaded.oob_score, loaded.oob_score_) == (True, 0.25)
    assert_same(sklearn.clone(loaded).fit(X, y).predict(X), model.predict(X))


def test_what_needs_code_is_refused_with_a_pointer_to_pickle(path):
    class Own(bw.DecisionTreeClassifier):
        pass

    X, y = make_classification(40, random_state=0)
    colours = np.array(list(enum.IntEnum("Colour", "red blue")), object)
    for model in (
        bw.BaggingClassifier(LogisticRegression(), 2, n_jobs=1).fit(X, y),
        Own().fit(X, y),
        bw.DecisionTreeClassifier().fit(X, colours[y]),
        bw.DecisionTreeClassifier().fit(X, np.fromiter(y.astype("M8[ns]"), object)),
    ):
        with pytest.raises(ValueError, match="Use pickle or joblib"):
            model.save(path)
    with pytest.raises(NotFittedError):
        bw.RandomForestClassifier().save(path)
    with pytest.raises(ValueError, match="'max_depth' parameter"):
        bw.DecisionTreeClassifier().fit(X, y).set_params(max_depth=-1).save(path)
    assert not list(path.parent.iterdir())


def test_files_are_a_tenth_of_scikit_learns_pickles(path):
    ratios = []
    for name, (X, y) in {
        "RandomForestClassifier": make_classification(1000, random_state=0),
        "RandomForestRegressor": make_friedman1(1000, noise=1, random_state=0),
    }.items():
        getattr(bw, name)(20, random_state=0).fit(X, y).save(path)
        theirs = getattr(sklearn.ensemble, name)(20, random_state=0).fit(X, y)
        ratios.append(len(pickle.dumps(theirs)) / path.stat().st_size)
    assert np.sqrt(np.prod(ratios)) > 10


def test_every_cut_and_every_changed_byte_is_noticed(path):
    fitted("stump").save(path)
    whole = path.read_bytes()
    for k in [*range(40), *range(40, len(whole), 13), len(whole) - 1]:
        path.write_bytes(whole[:k])
        with pytest.raises(ValueError, match=r"model\.bagwood is truncated"):
            bw.load(path)
        path.write_bytes(whole[:k] + bytes([whole[k] ^ 1]) + whole[k + 1 :])
        with pytest.raises(ValueError, match=r"damaged|newer"):
            bw.load(path)
    path.write_bytes(whole + b"\n")
    with pytest.raises(ValueError, match="damaged"):
        bw.load(path)


def test_other_files_are_named_for_what_they_are(path, monkeypatch):
    with pytest.raises(FileNotFoundError):
        bw.load(path)
    path.write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match="not a bagwood model file"):
        bw.load(path)
    path.write_bytes(pickle.dumps(fitted("tree")))
    with pytest.raises(ValueError, match="looks like a pickle"):
        bw.load(path)
    monkeypatch.setattr(container, "FORMAT", 99)
    with pytest.raises(ValueError, match=r"format 99, which is newer .* Upgrade bagwood"):
        reloaded(fitted("tree"), path)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX links and permissions")
def test_saving_keeps_links_and_permissions(path):
    fitted("stump").save(path)
    path.chmod(0o600)
    link = path.with_name("latest.bagwood")
    link.symlink_to(path)
    fitted("tree").save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert_same(bw.load(path), fitted("tree"))


@pytest.mark.skipif(sys.platform != "win32", reason="other systems replace such files")
def test_windows_keeps_a_file_that_is_open_and_says_why(path):
    fitted("stump").save(path)
    with path.open("rb"), pytest.raises(PermissionError, match="open in another program"):
        fitted("tree").save(path)
    assert list(path.parent.iterdir()) == [path]
    assert_same(bw.load(path), fitted("stump"))


def test_saving_names_a_bad_path(path):
    with pytest.raises(ValueError, match="folder"):
        fitted("tree").save(path.parent)
    with pytest.raises(FileNotFoundError, match=r"nowhere.+m\.bagwood"):
        fitted("tree").save(path.parent / "nowhere" / "m.bagwood")


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failure_as_the_file_reaches_the_disk_leaves_the_old_one(fault, path, monkeypatch):
    def fail(descriptor):
        raise fault

    fitted("stump").save(path)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(fault)):
        fitted("forest").save(path)
    assert list(path.parent.iterdir()) == [path]
    assert_same(bw.load(path), fitted("stump"))


# The limit on a file's size stops the write halfway, first with an error and then with a kill.
STOPPED_HALFWAY = """
import os, resource, signal, sys, bagwood
model = bagwood.load(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
try:
    model.save(sys.argv[2])
except OSError as error:
    print(error, len(os.listdir(os.path.dirname(sys.argv[2]))), flush=True)
signal.signal(signal.SIGXFSZ, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
model.save(sys.argv[2])
"""


@posix
def test_no_room_and_a_kill_halfway_leave_the_old_file(path):
    source = path.with_name("forest.bagwood")
    fitted("forest").save(source)
    fitted("stump").save(path)
    command = [sys.executable, "-B", "-c", STOPPED_HALFWAY, source, path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.stdout == f"[Errno {errno.EFBIG}] File too large: '{path}' 2\n"
    assert result.returncode == -signal.SIGKILL
    assert [draft.stat().st_size for draft in path.parent.glob(".*.tmp")] == [1000]
    assert_same(bw.load(path), fitted("stump"))


UNDER_A_CAP = """
import resource, sys
from bagwood import load
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**27, resource.RLIM_INFINITY))
for path in sys.argv[1:]:
    try:
        load(path)
    except ValueError as error:
        print(error)
"""


@posix
@pytest.mark.capped
def test_a_file_that_claims_too_much_is_refused_under_a_cap_on_memory(tmp_path):
    def write(name, count, block, n_arrays=1):
        entry = {"dtype": "<u8", "shape": [count]}
        arrays = [
            entry | {"words": {"count": count, "steps": False, "blocks": [k]}}
            for k in range(n_arrays)
        ]
        content = {"$": "array", "value": 0}
        document = {"content": content, "arrays": arrays, "blocks": [len(block)] * n_arrays}
        parts = container.seal(json.dumps(document).encode(), [block] * n_arrays)
        (tmp_path / name).write_bytes(b"".join(parts))
        return tmp_path / name

    zeros = zlib.compress(bytes(2**24))
    compressor = zlib.compressobj(1)
    endless = b"".join(compressor.compress(bytes(2**24)) for _ in range(10)) + compressor.flush()
    paths = [
        write("past_the_limit", 2**24, zeros, 257),
        write("claims_more_than_it_holds", 2**31, zeros),
        write("holds_more_than_it_claims", 8, endless),
        write("a_frame_claims_more", 2**31, zstandard.compress(bytes(2**24))),
    ]
    command = [sys.executable, "-c", UNDER_A_CAP, *paths]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.stdout.splitlines() == [
        f"Unpacked bytes of {paths[0]}: 34,493,956,096 is more than bagwood's limit of "
        "34,359,738,368.",
        f"{paths[1]} is damaged: a block is too short.",
        f"{paths[2]} is damaged: a block has the wrong length.",
        f"{paths[3]} is damaged: a block is too short.",
    ], result.stderr
