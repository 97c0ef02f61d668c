"""One job's use of a cluster: who the workers are, what they are sent, and clearing up after."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from importlib import import_module
from typing import Any

from dask.delayed import Delayed
from distributed import Client, Future, as_completed, get_client

import bagwood

from .payload import Payload, mismatch, upload

IDLE_BYTES = 250 << 20  # a worker that has only imported its libraries
USABLE_SHARE = 0.7  # of the memory limit: past this, Dask spills to disk
UNLIMITED_ROOM = 4 << 30  # for each thread of a worker that has no memory limit


def current_client() -> Client | None:
    try:
        return get_client()
    except ValueError:
        return None


def check_versions(client: Client) -> None:
    """Refuse a cluster that does not have this release of bagwood throughout."""

    def version() -> str | None:  # nested, so that it travels as code and not as a name in bagwood
        try:
            return str(import_module("bagwood").__version__)
        except ImportError:
            return None

    # A worker that does not answer is leaving, which is for Dask to deal with.
    found = {f"worker {at}": v for at, v in client.run(version, on_error="ignore").items()}
    found["the scheduler"] = client.run_on_scheduler(version)
    if others := {who: v for who, v in found.items() if v != bagwood.__version__}:
        raise mismatch(bagwood.__version__, others)


def room_of_task(limit: int | None, threads: int) -> int:
    """The bytes that one task may take in a process with this limit on its memory."""
    if not limit:
        return UNLIMITED_ROOM
    return int(max(USABLE_SHARE * limit - IDLE_BYTES, limit / 10) / threads)


class Job:
    """Tasks and data on a cluster that end together, however the job ends."""

    def __init__(self, client: Client) -> None:
        if client.asynchronous:
            raise ValueError("bagwood needs a Client that is not asynchronous.")
        self.client = client
        self._futures: list[Future] = []

    def wait_for_a_worker(self) -> None:
        if not self.client.nthreads():
            warnings.warn("The cluster has no workers yet. Waiting for one.", stacklevel=2)
            self.gather([self.submit(int)])  # an adaptive cluster grows only for a task

    def close(self) -> None:
        # The scheduler forgets whatever nobody wants. `Client.cancel` fails an assertion there if
        # tasks lie between two futures, and the client then loses its connection.
        while self._futures:
            self._futures.pop().release()

    def threads(self) -> list[str]:
        """A worker's address for each thread of the cluster, with the workers taking turns."""
        counts = self.client.nthreads()
        turns = range(max(counts.values(), default=0))
        return [address for turn in turns for address, n in counts.items() if turn < n]

    def room(self) -> int:
        """The bytes that one task may take on the tightest worker."""
        self.wait_for_a_worker()
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        return min(room_of_task(w["memory_limit"], w["nthreads"]) for w in workers)

    def send(self, content: Any) -> Future:
        """A `Payload` of the content, on the cluster."""
        self._futures.append(upload(self.client, Payload(content)))
        return self._futures[-1]

    def submit(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Future:
        self._futures.append(self.client.submit(function, *arguments, pure=False, **options))
        return self._futures[-1]

    def compute(self, tasks: Sequence[Delayed]) -> list[Future]:
        """Submit tasks as one graph, so that Dask can order them to save memory."""
        futures: list[Future] = self.client.compute(list(tasks))
        self._futures += futures
        return futures

    def results(self, futures: Sequence[Future]) -> Iterator[tuple[int, Any]]:
        """Each result, with its future's position, as soon as it is there. Workers then drop it."""
        position = {future.key: at for at, future in enumerate(futures)}
        for future in as_completed(futures, loop=self.client.loop):
            result = future.result()
            future.release()
            yield position[future.key], result

    def gather(
        self, futures: Sequence[Future], on_result: Callable[[int, Any], None] | None = None
    ) -> list[Any]:
        found = {}
        for at, result in self.results(futures):
            found[at] = result
            if on_result:
                on_result(at, result)
        return [found[at] for at in range(len(futures))]

    def run(
        self, tasks: Sequence[Delayed], on_result: Callable[[int, Any], None] | None = None
    ) -> list[Any]:
        """The tasks' results. `on_result` is told of each, with its position, as it comes."""
        return self.gather(self.compute(tasks), on_result)


@contextmanager
def start_job(client: Client) -> Iterator[Job]:
    if not isinstance(client, Client):
        raise TypeError(f"client must be a distributed.Client, not {client!r}.")
    with closing(Job(client)) as job:
        job.wait_for_a_worker()
        check_versions(client)
        yield job
