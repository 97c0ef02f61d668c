"""Every setting, method, function and command, on a small and a large table, worst first.

python -m benchmarks.breadth [--only PATTERN]

Each figure is the other's time over bagwood's. A new feature gets a row here.
"""

import argparse
import re
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from joblib import cpu_count

from benchmarks.breadth import commands, fits, uses
from benchmarks.breadth.inputs import SIZES, Inputs
from benchmarks.breadth.rows import Job, Row
from benchmarks.markdown import duration, table, times

ROWS = [*fits.ROWS, *uses.ROWS, *commands.ROWS]
BUDGET = 0.15  # seconds after which a job is not repeated


def least_time(job: Job, inputs: Inputs) -> float:
    """A call that imports something only warms the job, and the timing then starts afresh."""
    began, spent = perf_counter(), []
    while not spent or perf_counter() - began < BUDGET:
        call = job(inputs)
        n_modules, start = len(sys.modules), perf_counter()
        call()
        spent.append(perf_counter() - start)
        if len(sys.modules) > n_modules:
            began, spent = perf_counter(), []
    return min(spent)


def measure(rows: list[Row], sizes: list[str], threads: int) -> list[list[tuple[float, float]]]:
    """By row and size: our time, and the other's over it."""
    found: list[list[tuple[float, float]]] = [[] for _ in rows]
    for size in sizes:
        with TemporaryDirectory() as folder:
            inputs = Inputs(SIZES[size], threads, Path(folder))
            for row, cells in zip(rows, found, strict=True):
                ours = least_time(row.ours, inputs)
                ratio = least_time(row.theirs, inputs) / ours
                cells.append((ours, ratio))
                print(size, row.name, duration(ours), times(ratio), sep=" | ", file=sys.stderr)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.breadth", description=__doc__)
    parser.add_argument("--only", default="", metavar="PATTERN", help="rows whose names match")
    parser.add_argument("--sizes", nargs="+", choices=list(SIZES), default=list(SIZES))
    parser.add_argument("--threads", type=int, default=cpu_count())
    options = parser.parse_args()
    if not (rows := [row for row in ROWS if re.search(options.only, row.name)]):
        parser.error(f"no row matches {options.only}")

    with warnings.catch_warnings(
        action="ignore"
    ):  # few trees leave some rows in every bootstrap sample
        found = measure(rows, options.sizes, options.threads)
    lines = []
    for row, cells in sorted(zip(rows, found, strict=True), key=lambda x: min(r for _, r in x[1])):
        figures = [f"{times(ratio)} ({duration(ours)})" for ours, ratio in cells]
        lines.append([row.name, row.against, *figures])
    print(table(["Job", "Against", *options.sizes], lines))


if __name__ == "__main__":
    main()
