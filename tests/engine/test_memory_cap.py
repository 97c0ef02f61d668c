"""Under a cap on memory, threads fail to start and allocations fail. Neither may end Python."""

import sys

import pytest
from support import run_python

# Each trial is a forked child, whose cap leaves so many bytes free. It prints how it ended.
SCRIPT = """
    import os, resource
    import numpy as np
    import bagwood

    X = np.random.default_rng(0).normal(size=(20_000, 8))
    y = X[:, 0] + X[:, 1] ** 2

    def forest(trees, n_jobs):
        return bagwood.RandomForestRegressor(trees, max_features=2, n_jobs=n_jobs, random_state=0)

    model, by_column = forest(8, 1).fit(X, y), np.asfortranarray(X)
    calls = {
        "fit": lambda n_jobs: forest(8, n_jobs).fit(X, y).predict(X[:9]),
        "fit of few trees": lambda n_jobs: forest(2, n_jobs).fit(X, y).predict(X[:9]),
        "predict": lambda n_jobs: model.set_params(n_jobs=n_jobs).predict(by_column),
        "shap": lambda n_jobs: bagwood.shap_values(model.set_params(n_jobs=n_jobs), X[:32]).values,
    }
    for name, call in calls.items():
        expected = call(1)  # no thread has run yet, so none has left its memory to be reused
        for room in ROOMS:
            if os.fork() == 0:
                used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (used + room, resource.RLIM_INFINITY))
                try:
                    os._exit(0 if np.array_equal(call(8), expected) else 11)
                except MemoryError:
                    os._exit(10)
            code = os.waitstatus_to_exitcode(os.wait()[1])
            print(name, room, {0: "right", 10: "MemoryError"}.get(code, code), sep=":")
"""


@pytest.mark.capped
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_call_under_a_cap_gives_the_right_answer_or_a_memory_error():
    rooms = [megabytes << 20 for megabytes in (1, 9, 17, 26, 34, 43, 58, 66, 2000)]
    trials = run_python(SCRIPT.replace("ROOMS", str(rooms))).splitlines()
    assert {trial.split(":")[2] for trial in trials} == {"right", "MemoryError"}, trials
