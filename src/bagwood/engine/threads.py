"""How many threads a call takes. docs/limits.md gives the rules in order."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from .. import limits
from ..checks import is_whole

_ITEMS_A_THREAD = 2**15  # of a pass over an array: fewer take less time than a thread does to start
_N_JOBS: ContextVar[int | None] = ContextVar("n_jobs", default=None)


def count_threads(n_jobs: int | None) -> int:
    """Threads for an `n_jobs`. None leaves the choice to Dask, joblib or OMP_NUM_THREADS."""
    if n_jobs is None:
        n_jobs = threads_of_task() or _joblib_jobs() or min(_usable_cores(), _openmp_limit())
    if n_jobs > 0:
        return min(int(n_jobs), limits.THREADS)
    return max(_usable_cores() + 1 + int(n_jobs), 1)


def threads_for(n_items: int) -> int:
    """Threads for a pass over a model's own arrays, by the `n_jobs` of `passes_on`."""
    most = n_items // _ITEMS_A_THREAD
    return min(most, count_threads(_N_JOBS.get())) if most > 1 else 1


@contextmanager
def passes_on(n_jobs: Any) -> Iterator[None]:
    """A model's `n_jobs`, for the passes within. One that is unsound counts as None."""
    token = _N_JOBS.set(n_jobs if is_whole(n_jobs) else None)
    try:
        yield
    finally:
        _N_JOBS.reset(token)


def threads_of_task() -> int | None:
    """In a task on a Dask worker, an equal share of that worker's threads."""
    if (module := sys.modules.get("distributed.worker")) is None:
        return None
    try:
        state = module.get_worker().state
    except (AttributeError, ValueError):  # another thread is importing it; this is no task
        return None
    return max(int(state.nthreads) // max(state.executing_count + len(state.ready), 1), 1)


def _joblib_jobs() -> int | None:
    """What an enclosing `joblib.parallel_config` asks for."""
    if (joblib := sys.modules.get("joblib")) is None:
        return None
    # With a hint from the context, joblib would answer 1 whatever the context's n_jobs.
    backend, n_jobs = joblib.parallel.get_active_backend(prefer=None, require=None)
    return 1 if isinstance(backend, joblib.parallel.SequentialBackend) else n_jobs


def _openmp_limit() -> int:
    allowed = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(allowed) if allowed.isdecimal() and int(allowed) else limits.THREADS


@cache
def _usable_cores() -> int:
    """Cached, since joblib reads the container's quota from files."""
    import joblib

    return int(joblib.cpu_count())
