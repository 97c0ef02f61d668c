"""Running under a cap on memory, such as that of `ulimit -v`.

Polars and OpenBLAS end the process when they cannot allocate or start a thread, and no Python
code can catch that. So a capped command runs in a child process, and its parent explains.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

from .terminal import note

_CHILD = "import sys; from bagwood.cli import main; main(sys.argv[1:])"
_BYTES_PER_THREAD = 1 << 30
# Below this the libraries cannot load, and OpenBLAS may try for ever.
_LEAST_BYTES = 256 << 20


def memory_cap() -> int | None:
    """The bytes that this process may use, if they are limited."""
    if sys.platform == "win32":
        return None
    import resource

    caps = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min((cap for cap in caps if cap != resource.RLIM_INFINITY), default=None)


def out_of_memory(symptom: BaseException | None = None) -> str:
    """The message for a command that ran out of memory, or failed as if it had."""
    if (cap := memory_cap()) is None:
        return "Error: there is not enough memory. Try fewer rows, columns or trees."
    failure = f" The failure was {repr(symptom)[:200]}." if symptom else ""
    return (
        f"Error: there is {'probably ' * bool(symptom)}not enough memory under the limit of "
        f"{cap >> 20:,} MB (ulimit -v or -d). Raise it, or try fewer rows, columns or trees."
        + failure
    )


def run_in_child(arguments: Sequence[str], cap: int) -> int:
    """Run a command, and give its exit status."""
    if cap < _LEAST_BYTES and not {"--help", "-h", "--version"}.intersection(arguments):
        note(out_of_memory())
        return 1
    # Each thread reserves address space that it may never use, and that counts against the cap.
    threads = str(max(1, min(cap // _BYTES_PER_THREAD, os.cpu_count() or 1)))
    pools = ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "MALLOC_ARENA_MAX")
    environment = dict.fromkeys(pools, threads) | {"RUST_BACKTRACE": "0"} | dict(os.environ)
    command = [sys.executable, "-P", "-c", _CHILD, *arguments]
    # Open files stay open for the shell's <(…).
    with subprocess.Popen(command, env=environment, close_fds=False) as child:
        signal.signal(signal.SIGTERM, lambda *_: child.terminate())
        signal.signal(signal.SIGINT, lambda *_: _interrupt(child))
        status = child.wait()
    if -status in (signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS, signal.SIGKILL) or status == 127:
        note(out_of_memory())  # 127 is the system's loader, when it cannot start a thread.
        return 1
    return status if status >= 0 else 128 - status


def _interrupt(child: "subprocess.Popen[bytes]") -> None:
    """Pass on an interrupt, unless it came from a terminal, which sends it to both."""
    with suppress(OSError):
        if os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp():
            return
    child.send_signal(signal.SIGINT)
