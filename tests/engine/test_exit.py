"""Python exits cleanly whatever a daemon thread is doing in the kernel."""

import subprocess
import sys

import pytest

PROGRAM = """
import ctypes, sys, threading, time
if sys.platform == "linux":  # linger after the kernel's static objects have been destroyed too
    libc = ctypes.CDLL(None)
    libc["__cxa_atexit"](libc.usleep, ctypes.c_void_p(300_000), None)

import numpy as np
import bagwood
from bagwood.data.columns import factorize
from bagwood.estimators.averaging import spec_of
from bagwood.fitting.plan import plan_fit

X = np.random.default_rng(0).random((5000, 4))
model = bagwood.RandomForestRegressor(5, n_jobs=2).fit(X, X[:, 0])
spec = spec_of(model)
plan = plan_fit(spec, spec.reader.read(X, X[:, 0], None), None, {}, 0)
called = threading.Semaphore(0)

def linger(_):
    called.release()
    while True:
        time.sleep(0.001)

class Level:
    __hash__ = linger

class Slow:  # to be freed while Python exits, which gives every thread time to ask for the GIL
    def __del__(self, sleep=time.sleep):
        sleep(0.3)

def repeat(call):
    called.release()
    while True:
        call()

calls = [
    lambda: model.predict(X),
    lambda: model.predict(X[:1]),
    lambda: plan.make(range(10_000), 1),
    lambda: plan.make(range(10_000), 2, linger),
    lambda: factorize(np.array([Level()])),
]
for call in calls:
    threading.Thread(target=repeat, args=[call], daemon=True).start()
for _ in range(len(calls) + 2):
    called.acquire()
time.slow = Slow()
"""


@pytest.mark.xfail(
    sys.platform == "win32", reason="Python frees the thread's stack, which its team still reads"
)
def test_daemon_threads_that_work_report_progress_or_hash_levels():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, timeout=600)
    assert (done.returncode, done.stderr) == (0, b"")
