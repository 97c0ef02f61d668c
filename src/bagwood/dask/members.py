"""Making members on workers. Each is a function of its number alone, so any worker will do."""

from dataclasses import replace
from typing import Any

import numpy as np
from distributed import Future, get_worker
from sklearn import config_context, get_config

from ..checks import fields_of
from ..engine.kernel import naming_infinity
from ..engine.threads import count_threads, threads_of_task
from ..fitting.plan import Plan, TreePlan
from ..model.learners import Members, join
from ..progress import Progress
from .cluster import Job
from .payload import Payload

# Dask cannot stop a running task, so each is kept short: to one member, or this many rows in all.
ROWS_PER_TASK = 2**19
TASKS_PER_THREAD = 8  # so that no thread waits long for the last one


class ClusterMake:
    """Stands in for `plan.make` in a fit whose data every worker can hold."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._sent: tuple[Plan, Future] | None = None

    def __call__(self, plan: Plan, members: range, progress: Progress) -> Members:
        job, threads = self._job, self._job.threads()
        if self._sent is None or self._sent[0].data is not plan.data:
            self._sent = plan, job.send(_as_read(plan))
        first, payload = self._sent
        # Tuning tries other settings on the same data, and only those travel again.
        changes = Payload({k: v for k, v in fields_of(plan).items() if v is not getattr(first, k)})
        spans = split(members, plan.bags.n_rows, len(threads))
        futures = []
        for at, span in enumerate(spans):
            # Dask spreads a large group of tasks evenly, but keeps a small one near its data.
            hint = {}
            if len(spans) <= 2 * len(threads):
                hint = {"workers": threads[at % len(threads)], "allow_other_workers": True}
            futures.append(job.submit(_make_changed, payload, changes, span, get_config(), **hint))
        parts, done = {}, 0
        for at, part in job.results(futures):
            parts[at] = part.content
            progress(done := done + len(parts[at]))
        return join([parts[at] for at in sorted(parts)])


def _as_read(plan: Plan) -> Plan:
    """The plan with X laid out as its trees read it, so that no worker needs a second copy."""
    X = plan.data.X
    if not (isinstance(plan, TreePlan) and isinstance(X, np.ndarray)):
        return plan
    if X.flags.f_contiguous and not plan.settings.random_cuts:
        return plan
    return replace(plan, data=replace(plan.data, X=np.ascontiguousarray(X)))


def split(members: range, n_rows: int, n_threads: int) -> list[range]:
    """Runs of members, one for each task."""
    step = min(len(members) // (TASKS_PER_THREAD * max(n_threads, 1)), ROWS_PER_TASK // n_rows) or 1
    return [members[first : first + step] for first in range(0, len(members), step)]


def make(plan: Plan, members: range, config: dict[str, Any]) -> Members:
    """On a worker, under the client's configuration of scikit-learn."""
    if isinstance(plan, TreePlan):
        # The first task ranks the data. The worker's other tasks wait, so it takes their threads.
        share = threads_of_task()  # None with no cluster
        threads = get_worker().state.nthreads if share else count_threads(None)
        with naming_infinity(plan.data.schema, plan.data.X):
            plan.data.grower.rank(plan.settings, threads)
        return plan.make(members, share or 1)
    with config_context(**config):
        return plan.make(members, 1)


def _make_changed(
    plan: Payload[Plan], changes: Payload[dict[str, Any]], members: range, config: dict[str, Any]
) -> Payload[Members]:
    return Payload(make(replace(plan.content, **changes.content), members, config))
