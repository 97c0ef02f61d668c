"""A job with no cluster. Dask's threads run it in this process, so no port is opened."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask
from dask.delayed import Delayed
from distributed import Client
from distributed.system import MEMORY_LIMIT

from .cluster import Job, current_client, room_of_task, start_job
from .payload import Payload


class LocalJob:
    """What a fit on partitions needs of a `Job`, and a folder that lasts as long."""

    def __init__(self, threads: int, folder: Path) -> None:
        self._threads, self.folder = threads, folder

    def threads(self) -> range:
        return range(self._threads)

    def room(self) -> int:
        return room_of_task(MEMORY_LIMIT, self._threads)

    def send(self, content: Any) -> Payload[Any]:
        return Payload(content, 0)

    def run(
        self, tasks: Sequence[Delayed], on_result: Callable[[int, Any], None] | None = None
    ) -> list[Any]:
        position = {task.key: at for at, task in enumerate(tasks)}

        def after(key: Any, result: Any, *_: Any) -> None:
            if on_result and key in position:
                on_result(position[key], result)

        callbacks = [(None, None, None, after, None)]
        # A pool of our own is waited for, so that no task outlives the folder.
        with ThreadPoolExecutor(self._threads) as pool:
            return list(dask.compute(*tasks, scheduler="threads", pool=pool, callbacks=callbacks))


AnyJob = Job | LocalJob


@contextmanager
def start_any_job(client: Client | None, threads: int) -> Iterator[AnyJob]:
    """A job on this client, or on the current one, or else on so many threads here."""
    if client is None and (client := current_client()) is None:
        parent = dask.config.get("temporary-directory", None)
        with TemporaryDirectory(prefix="bagwood-", dir=parent) as folder:
            yield LocalJob(threads, Path(folder))
    else:
        with start_job(client) as job:
            yield job
