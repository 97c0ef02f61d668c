"""One job's use of a cluster: who the workers are, what they are sent, and clearing up after."""

import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from importlib import import_module
from logging import ERROR
from threading import Lock
from typing import Any, Generic, TypeVar
from uuid import uuid4

import cloudpickle
import dask
import numpy as np
from dask.delayed import Delayed
from distributed import Client, Future, LocalCluster, as_completed, get_client

import bagwood

T = TypeVar("T")
_State = tuple[str, str, int, list[Any] | None]

IDLE_BYTES = 250 << 20  # a worker that has only imported its libraries
USABLE_SHARE = 0.7  # of the memory limit: past this, Dask spills to disk
UNLIMITED_ROOM = 4 << 30  # for each thread of a worker that has no memory limit


class VersionMismatch(RuntimeError):
    """Part of the cluster has another release of bagwood, or none."""


class Parcel(Generic[T]):
    """An object that Dask is to move whole: it knows its size, and is never searched or hashed.

    It is unpickled only when a task opens it, so that a failure to do so is that task's error.
    """

    def __init__(self, content: T, size: int | None = None) -> None:
        self._content, self._lock = content, Lock()
        self._version, self._token = bagwood.__version__, uuid4().hex
        self._size = sum(part.nbytes for part in _pack(content)) if size is None else size
        self._packed: list[Any] | None = None

    @property
    def content(self) -> T:
        if self._version != bagwood.__version__:  # as in a worker that joined in mid-job
            raise _mismatch(self._version, {"a worker": bagwood.__version__})
        with self._lock:
            if self._packed is not None:
                # Arrays arrive as unaligned, perhaps read-only, slices of a network buffer.
                head, *buffers = self._packed
                self._content = pickle.loads(head, buffers=[part.copy() for part in buffers])
                self._packed = None
        return self._content

    def __sizeof__(self) -> int:
        return self._size

    def __dask_tokenize__(self) -> str:
        return self._token

    def __getstate__(self) -> _State:
        return self._version, self._token, self._size, self._packed or _pack(self._content)

    def __setstate__(self, state: _State) -> None:
        self._version, self._token, self._size, self._packed = state
        self._lock = Lock()


def _pack(content: Any) -> list[Any]:
    """A pickle, and the bytes of its arrays, which are not copied."""
    buffers: list[pickle.PickleBuffer] = []
    head = cloudpickle.dumps(content, protocol=5, buffer_callback=buffers.append)
    return [np.frombuffer(part, np.uint8) for part in (head, *(b.raw() for b in buffers))]


def upload(client: Client, parcel: Parcel[Any]) -> Future:
    """Put a parcel on the cluster, where each worker that needs it fetches it once.

    It travels as a task and not by `scatter`: the scheduler can run a task again, so the job
    survives the loss of every worker that held it.
    """
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        return client.submit(_arrive, parcel, key=f"bagwood-parcel-{uuid4().hex}")


def _arrive(parcel: Parcel[T]) -> Parcel[T]:
    return parcel


def local_cluster(**options: Any) -> LocalCluster:
    """A cluster that listens on loopback alone, with no dashboard."""
    return LocalCluster(
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address=None,
        # The scheduler serves HTTP even with no dashboard, by default on a fixed port.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        **options,
    )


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
        raise _mismatch(bagwood.__version__, others)


def _mismatch(ours: str, others: dict[str, str | None]) -> VersionMismatch:
    (who, theirs), more = next(iter(others.items())), len(others) - 1
    return VersionMismatch(
        f"The client has bagwood {ours}, but {who} has "
        + (f"bagwood {theirs}" if theirs else "no bagwood")
        + (f" (and {more} more differ)" if more else "")
        + ". Install the same version on the scheduler and on every worker."
    )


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

        def room(limit: int | None, threads: int) -> float:
            if not limit:
                return UNLIMITED_ROOM
            return max(USABLE_SHARE * limit - IDLE_BYTES, limit / 10) / threads

        self.wait_for_a_worker()
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        return int(min(room(w["memory_limit"], w["nthreads"]) for w in workers))

    def send(self, content: Any) -> Future:
        """A `Parcel` of the content, on the cluster."""
        self._futures.append(upload(self.client, Parcel(content)))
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

    def gather(self, futures: Sequence[Future]) -> list[Any]:
        found = dict(self.results(futures))
        return [found[at] for at in range(len(futures))]


@contextmanager
def start_job(client: Client | None, *, processes: bool = True) -> Iterator[Job]:
    """A job on this client, or on the current one, or on a loopback cluster that ends with it."""
    with ExitStack() as stack:
        if client is None and (client := current_client()) is None:
            cluster = stack.enter_context(local_cluster(processes=processes, silence_logs=ERROR))
            client = stack.enter_context(Client(cluster, set_as_default=False))
        if not isinstance(client, Client):
            raise TypeError(f"client must be a distributed.Client, not {client!r}.")
        job = stack.enter_context(closing(Job(client)))
        job.wait_for_a_worker()
        check_versions(client)
        yield job
