"""Threads, processes, instruction sets and Ctrl-C."""

import gc
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.dummy import DummyRegressor
from support import ALL, answers, make, run_python, sample

import bagwood
from bagwood.engine import kernel
from bagwood.engine.threads import count_threads
from bagwood.estimators.base import adopt, fitted_of


@pytest.mark.threaded
@pytest.mark.parametrize("name", ALL)
def test_threads_change_no_bit(name, monkeypatch):
    """Large enough for threads within a node, within a tree, and between trees."""
    X, y = sample(name, 24_000, columns=8)
    X[::7, 0], X[:, 3] = np.nan, X[:, 3].round()
    weights = np.random.default_rng(0).random(len(y))
    size = {} if name.startswith("Decision") else {"n_estimators": 2}
    monkeypatch.setattr("bagwood.engine.threads._usable_cores", lambda: 5)
    results = []
    for threads in "125":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        model = make(name, categorical_features=[3], **size).fit(X, y, weights)
        results.append(fitted_of(model).members.nodes.tobytes() + answers(model, X).tobytes())
    assert results[0] == results[1] == results[2]


@pytest.mark.threaded
@pytest.mark.parametrize("constrained", [False, True])
def test_threads_that_share_nodes_or_help_with_the_last_tree_change_no_bit(constrained):
    """More columns than threads search at once, and trees that do not divide among them."""
    X, y = sample(n=9000, columns=40)
    X[::9, 0] = np.nan
    params = {"monotonic_cst": [0, 0, 0, 1] * 10, "max_depth": 8} if constrained else {}
    for trees in (1, 3):
        fits = (
            make("RandomForestRegressor", n_estimators=trees, n_jobs=threads, **params).fit(X, y)
            for threads in (1, 2, 7)
        )
        assert len({fitted_of(model).trees.nodes.tobytes() for model in fits}) == 1


def test_a_tree_does_not_depend_on_the_last_one_that_its_thread_grew():
    """Random cuts read most columns side by side, and here some are drawn twice."""
    X, y = sample(n=400, columns=12)
    X[:, :6] = X[:, :6] > 0.8
    tree = bagwood.DecisionTreeRegressor(splitter="random")
    params = {"bootstrap_features": True, "random_state": 0, "n_jobs": 1}
    at_once = bagwood.BaggingRegressor(tree, 8, **params).fit(X, y)
    in_steps = bagwood.BaggingRegressor(tree, warm_start=True, **params)
    for size in range(1, 9):
        in_steps.set_params(n_estimators=size).fit(X, y)
    assert_array_equal(in_steps.predict(X), at_once.predict(X))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_adaboost_keeps_its_threads_between_rounds_and_no_longer():
    script = """
        import os
        import numpy as np
        from bagwood import AdaBoostClassifier
        from bagwood.engine import threads
        from bagwood.engine.growing import Grower

        def is_running(task):
            # A joined thread stays listed until it next gets a core, with the flag PF_EXITING.
            try:
                return not int(open(f"/proc/self/task/{task}/stat").read().split()[8]) & 4
            except OSError:
                return False

        def tasks():
            return set(filter(is_running, os.listdir("/proc/self/task")))

        def predictions(*args, real=Grower.predictions):
            seen.append(frozenset(tasks() - before))
            if len(seen) == 5:
                raise KeyError
            return real(*args)

        threads._usable_cores, os.environ["OMP_NUM_THREADS"] = lambda: 2, "2"
        X = np.random.default_rng(0).normal(size=(20_000, 10))
        fit = lambda: AdaBoostClassifier(n_estimators=3).fit(X, X.sum(axis=1) > 0)
        fit()
        Grower.predictions, seen, before = predictions, [], tasks()
        fit()
        print(len(set(seen)), len(seen[0]), len(tasks() - before))
        try:
            fit()
        except KeyError:
            print(len(tasks() - before))
    """
    assert run_python(script).split() == ["1", "1", "0", "0"]


@pytest.mark.parametrize(
    ("n_jobs", "allowed", "threads"),
    [(None, "", 8), (None, "3", 3), (None, "4,2", 4), (None, "99", 8), (-2, "1", 7), (2, "1", 2)],
)
def test_the_number_of_threads(n_jobs, allowed, threads, monkeypatch):
    monkeypatch.setattr("bagwood.engine.threads._usable_cores", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", allowed)
    assert count_threads(n_jobs) == threads


@pytest.mark.skipif(not kernel.core.has_avx2(), reason="only one build runs here")
def test_instruction_sets_change_no_bit():
    script = f"""
        import hashlib, sys
        sys.path.insert(0, {str(Path(__file__).parents[1])!r})
        import numpy as np
        from support import ALL, answers, make, sample
        from bagwood.engine.kernel import core
        from bagwood.estimators.base import fitted_of

        digest = hashlib.sha256()
        cases = [(name, {{}}) for name in ALL] + [
            (name, {{"criterion": "entropy" if name.endswith("Classifier") else "poisson"}})
            for name in ALL[:6]
        ]
        for name, params in cases:
            X, y = sample(name, 3000, classes=7, columns=9)
            X[::5, 1] = np.nan
            model = make(name, **params).fit(X, np.abs(y), np.linspace(1, 2, 3000))
            digest.update(fitted_of(model).trees.nodes.tobytes())
            digest.update(answers(model, X + 0.1).tobytes())
        print(core.__name__, digest.hexdigest())
    """
    numpys = " ".join(np.show_config(mode="dicts")["SIMD Extensions"]["found"])
    plain = {"BAGWOOD_BASELINE": "1", "NPY_DISABLE_CPU_FEATURES": numpys}
    runs = [
        run_python(script, env=os.environ | env).split()
        for env in ({"BAGWOOD_BASELINE": "0"}, plain)
    ]
    assert [run[0] for run in runs] == ["bagwood._core_avx2", "bagwood._core"]
    assert runs[0][1] == runs[1][1]


@pytest.mark.threaded
def test_many_threads_predict_from_one_model():
    X, y = sample("Classifier", 3000)
    X[:, 3] = X[:, 3].round()
    params = {"n_jobs": 2, "voting": "hard", "max_depth": 6, "categorical_features": [3]}
    model, twin = (make("RandomForestClassifier", **params).fit(X, y) for _ in range(2))
    sizes = [1, 5, 3000, 100] * 16
    with ThreadPoolExecutor(16) as pool:
        for size, got in zip(
            sizes, pool.map(lambda n: model.predict_proba(X[:n]), sizes), strict=True
        ):
            assert_array_equal(got, twin.predict_proba(X)[:size])


@pytest.mark.threaded
def test_out_of_bag_analysis_on_threads():
    X, y = sample(n=6000)
    results = []
    for threads in (1, 3):
        model = make("RandomForestRegressor", n_estimators=30, n_jobs=threads, uncertainty=True)
        oob = bagwood.OutOfBag(model.fit(X, y), X, y)
        parts = [oob.curve(), oob.importance().mean, oob.outliers(), model.predict_interval(X)]
        parts.append(bagwood.shap_values(model, X[:70]).values)
        results.append(np.concatenate([np.ravel(part) for part in parts]))
    assert_array_equal(*results)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_use_threads_after_its_parent_did():
    script = """
        import os, signal
        import numpy as np
        from bagwood import RandomForestRegressor

        X = np.random.default_rng(0).normal(size=(3000, 4))
        work = lambda: RandomForestRegressor(8, n_jobs=2, random_state=0).fit(X, X[:, 0]).predict(X)
        expected = work()
        if os.fork() == 0:
            signal.alarm(600)
            os._exit(int((work() != expected).any()))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_python(script).strip() == "0"


def chain(n):
    """Alternating labels make a tree as deep as it has rows."""
    return np.arange(float(n))[:, None], np.arange(n) % 2


def repeat_members(model, times):
    fitted = fitted_of(model)
    adopt(model, replace(fitted, members=fitted.trees.join([fitted.trees] * times)))


def long_fit(name, n, **params):
    return lambda: lambda: make(name, **params).fit(*chain(n))


def long_use(use, **params):
    def prepare():
        X, y = chain(2000)
        model = make("RandomForestClassifier", bootstrap=False, n_estimators=2, **params).fit(X, y)
        repeat_members(model, 200)
        return lambda: use(model, np.tile(X, (100, 1)))

    return prepare


def long_importance():
    X, y = sample(n=20, columns=4000)
    model = make("BaggingRegressor", estimator=DummyRegressor(), n_estimators=30, n_jobs=1)
    model.fit(X, y)
    oob = bagwood.OutOfBag(model, X, y)
    return lambda: oob.importance(lambda truth, guess: 0 * sum(range(10**6)))


def long_intervals():
    X, y = sample()
    model = make("RandomForestRegressor", n_estimators=3000, max_depth=1, uncertainty=True)
    model.fit(X, y)
    return lambda: model.predict_interval(np.tile(X, (5000, 1)))


def long_outliers():
    X, y = sample(n=50_000)
    model = make("RandomForestRegressor", n_estimators=1, max_depth=1).fit(X, y)
    repeat_members(model, 1000)
    return bagwood.OutOfBag(model, X, y).outliers


LONG_CALLS = {  # each would take minutes
    "one tree": long_fit("DecisionTreeClassifier", 400_000),
    "forest": long_fit("RandomForestClassifier", 400_000, bootstrap=False, n_jobs=2),
    "many trees": long_fit("ExtraTreesClassifier", 5000, n_estimators=10**6, max_depth=6),
    "medians": long_fit("DecisionTreeRegressor", 200_000, criterion="absolute_error"),
    "boosting": long_fit("AdaBoostClassifier", 100_000, n_estimators=10**6),
    "auto": lambda: (
        lambda: bagwood.AutoForestClassifier(n_jobs=2).fit(*sample("Classifier", 30_000, 50))
    ),
    "predict": long_use(lambda model, X: model.predict(X)),
    "shap": long_use(bagwood.shap_values),
    "intervals": long_intervals,
    "tuning": long_fit(
        "RandomForestClassifier", 400_000, max_features="oob", max_samples=399_999, bootstrap=False
    ),
    "compare": lambda: lambda: bagwood.compare(*chain(400_000)),
    "importance": long_importance,
    "outliers": long_outliers,
}


@pytest.mark.parametrize("call", LONG_CALLS)
def test_ctrl_c_ends_a_long_call(call):
    """Time is the processor's, so that a busy machine changes nothing."""
    work, ended = LONG_CALLS[call](), threading.Event()

    def interrupt():
        while not ended.wait(0.02):
            if time.process_time() - start > 0.3:
                return signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.disable()  # Python drops an interrupt that lands in a finaliser or a collector's callback
    start = time.process_time()
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=interrupt).start()
            work()
    finally:
        ended.set()
        gc.enable()
        signal.signal(signal.SIGINT, previous)
    assert time.process_time() - start < 30


@pytest.mark.capped
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_thousand_fits_leave_nothing_behind():
    """In a process of its own, where nothing that other tests left can take memory."""
    script = """
        import gc, os
        import numpy as np
        from bagwood import RandomForestRegressor

        X = np.random.default_rng(0).normal(size=(600, 4))

        def resident_after(fits):
            for _ in range(fits):
                RandomForestRegressor(3, max_features=1).fit(X, X[:, 0]).predict(X)
            gc.collect()
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

        before = resident_after(50)
        print(resident_after(1000) - before)
    """
    assert int(run_python(script)) < 4 << 20  # the models come to 50 MB
