"""The cluster that tests run on."""

from typing import Any

from distributed import LocalCluster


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
