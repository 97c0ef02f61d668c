"""How data, plans and models travel between machines."""

import pickle
from io import BytesIO
from threading import Lock
from typing import Any, Generic, TypeVar
from uuid import uuid4

import cloudpickle
import dask
import numpy as np
from distributed import Client, Future
from narwhals.dependencies import is_polars_dataframe, is_polars_series
from numpy.typing import NDArray

import bagwood

T = TypeVar("T")
_State = tuple[str, str, int, list[Any] | None]

LARGE_BYTES = 1 << 20


class VersionMismatch(RuntimeError):
    """Part of the cluster has another release of bagwood, or none."""


def mismatch(ours: str, others: dict[str, str | None]) -> VersionMismatch:
    (who, theirs), more = next(iter(others.items())), len(others) - 1
    return VersionMismatch(
        f"The client has bagwood {ours}, but {who} has "
        + (f"bagwood {theirs}" if theirs else "no bagwood")
        + (f" (and {more} more differ)" if more else "")
        + ". Install the same version on the scheduler and on every worker."
    )


class Payload(Generic[T]):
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
            raise mismatch(self._version, {"a worker": bagwood.__version__})
        with self._lock:
            if self._packed is not None:
                head, *buffers = self._packed
                self._content = pickle.loads(head, buffers=map(_usable, buffers))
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


def _usable(part: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A large array arrives in a buffer of its own, and stays there. Others may be unaligned or
    read-only slices of a shared one."""
    stays = len(part) >= LARGE_BYTES and part.flags.writeable and part.ctypes.data % 16 == 0
    return part if stays else part.copy()


def _pack(content: Any) -> list[Any]:
    """A pickle, and the bytes of its arrays, which are not copied."""
    buffers: list[pickle.PickleBuffer] = []
    _Packer(head := BytesIO(), protocol=5, buffer_callback=buffers.append).dump(content)
    return [np.frombuffer(x, np.uint8) for x in (head.getbuffer(), *(b.raw() for b in buffers))]


class _Packer(cloudpickle.Pickler):
    """Polars data goes as Arrow. Its own pickling deadlocks with another thread's `to_numpy`."""

    def reducer_override(self, obj: Any) -> Any:
        if is_polars_dataframe(obj):
            return type(obj), (obj.to_arrow(),)
        if is_polars_series(obj):
            return type(obj), (obj.name, obj.to_arrow(), obj.dtype)
        return super().reducer_override(obj)


def upload(client: Client, payload: Payload[Any]) -> Future:
    """Put a payload on the cluster, where each worker that needs it fetches it once.

    It travels as a task and not by `scatter`: the scheduler can run a task again, so the job
    survives the loss of every worker that held it.
    """
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        return client.submit(_arrive, payload, key=f"bagwood-payload-{uuid4().hex}")


def _arrive(payload: Payload[T]) -> Payload[T]:
    return payload
