"""The cluster that tests run on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import dask
from distributed import LocalCluster

PATIENCE = 300  # seconds: on a busy machine, a new worker is slow to import its libraries
_TIMEOUTS = ("comm.timeouts.connect", "comm.timeouts.tcp", "deploy.lost-worker-timeout")


@contextmanager
def local_cluster(**options: Any) -> Iterator[LocalCluster]:
    """A cluster that listens on loopback alone, with no dashboard, and leaves nothing behind."""
    with (
        patch.dict(os.environ),  # Dask sets OMP_NUM_THREADS, which later tests would obey
        dask.config.set({f"distributed.{name}": f"{PATIENCE}s" for name in _TIMEOUTS}),
        TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        dask.config.set(temporary_directory=folder),
        LocalCluster(
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address=None,
            # The scheduler serves HTTP even with no dashboard, by default on a fixed port.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            **options,
        ) as cluster,
    ):
        yield cluster
