"""Running a case: each library in a process of its own, so that none disturbs or stops another."""

import multiprocessing
import os
import pickle
import platform
from collections.abc import Iterator
from dataclasses import asdict
from importlib import metadata
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import psutil
from joblib import cpu_count

from benchmarks.libraries import NotComparable, Settings
from benchmarks.measure import Figures
from benchmarks.suites import LIBRARIES, Case

TIME_LIMIT = 600  # seconds for one library on one case

# Children fork from a server that has imported everything and run nothing, so they start quickly.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload([__name__, *(kind.module for kind in LIBRARIES.values())])


def run(case: Case, wanted: set[str]) -> Iterator[Figures]:
    """Yield a record for each wanted library: its figures, or why it `failed` or was `skipped`."""
    data = case.load()
    facts = {
        "case": case.name,
        "rows": len(data.y),
        "columns": data.X.shape[1],
        "classes": data.n_classes,
        "mixed": data.mixed,
    } | asdict(case.settings)
    with TemporaryDirectory() as folder:
        path = Path(folder, "data.pickle")
        path.write_bytes(pickle.dumps(data, protocol=5))
        for library in case.libraries:
            if library in wanted:
                start = perf_counter()
                figures = _in_child(case.method, library, case.settings, path)
                yield facts | figures | {"library": library, "wall": perf_counter() - start}


def _in_child(*job: Any) -> Figures:
    receiver, sender = _processes.Pipe(duplex=False)
    child = _processes.Process(target=_measure, args=(sender, *job))
    child.start()
    sender.close()
    try:
        if receiver.poll(TIME_LIMIT):
            return receiver.recv()
        return {"failed": f"no result in {TIME_LIMIT} s"}
    except EOFError:
        child.join()
        return {"failed": f"the process ended with status {child.exitcode}"}
    finally:
        child.kill()
        child.join()


def _measure(
    sender: Connection, measure: Any, library: str, settings: Settings, path: Path
) -> None:
    os.dup2(2, 1)  # a library's chatter stays out of the report
    with path.open("rb") as file:
        data = pickle.load(file)
    try:
        figures = measure(LIBRARIES[library], settings, data)
    except NotComparable as reason:
        figures = {"skipped": str(reason)}
    except Exception as error:
        figures = {"failed": " ".join(f"{type(error).__name__}: {error}".split())[:300]}
    sender.send(figures)


def machine() -> dict[str, Any]:
    """Describe the hardware and the installed versions."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    packages = [kind.package for kind in LIBRARIES.values()] + ["fastforest", "numpy"]
    installed = {found.name.replace("_", "-"): found.version for found in metadata.distributions()}
    return {
        "processor": names[0] if names else platform.machine(),
        "cores": cpu_count(),
        "memory": psutil.virtual_memory().total,
        "system": f"{platform.system()} {platform.machine()}",
        "versions": {"Python": platform.python_version()}
        | {package: installed[package] for package in packages if package in installed},
    }
