"""Time the command line's start beside an import of scikit-learn's ensembles.

Run it from the repository's root: python -m benchmarks.start_up
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from sklearn.datasets import load_iris

from . import markdown

BAGWOOD = ["-m", "bagwood"]
COMMANDS = {
    'python -c "import sklearn.ensemble"': ["-c", "import sklearn.ensemble"],
    "bagwood predict, 150 rows": [*BAGWOOD, "predict", "iris.bagwood", "iris.csv"],
    "bagwood --help": [*BAGWOOD, "--help"],
}


def seconds(words: list[str], folder: str) -> tuple[float, float]:
    """The wall-clock and CPU time of one run, with bytecode cached as it is after an install."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    start, cpu = time.perf_counter(), sum(os.times()[2:4])
    command = [sys.executable, *words]
    subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    return time.perf_counter() - start, sum(os.times()[2:4]) - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        load_iris(as_frame=True).frame.to_csv(Path(folder) / "iris.csv", index=False)
        seconds([*BAGWOOD, "train", "iris.csv", "-o", "iris.bagwood"], folder)
        # The commands take turns, and the first round only fills the caches.
        runs = [[seconds(words, folder) for words in COMMANDS.values()] for _ in range(rounds + 1)]
    medians = [
        [median(run[at][clock] for run in runs[1:]) for clock in (0, 1)]
        for at in range(len(COMMANDS))
    ]
    rows = [
        [f"`{name}`"]
        + [
            f"{x:.2f}"
            for own, peer in zip(times, medians[0], strict=True)
            for x in (own, own / peer)
        ]
        for name, times in zip(COMMANDS, medians, strict=True)
    ]
    print(markdown.table(["Command", "Seconds", "Ratio", "CPU seconds", "Ratio"], rows))


if __name__ == "__main__":
    main()
