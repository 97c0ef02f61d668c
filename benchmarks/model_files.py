"""Model files and pickles against scikit-learn's pickle of a like forest: size and time.

python -m benchmarks.model_files [FOLDER]

FOLDER holds Parquet files whose last column is the label. Without it, the data are generated.
"""

import argparse
import pickle
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from sklearn import ensemble
from sklearn.datasets import make_classification, make_friedman1

import bagwood

from .data import Data, read
from .markdown import size, table, times

COLUMNS = (
    "Smaller than their pickle",
    "Our pickle: smaller",
    "Saving: faster than our fit",
    "Loading: faster than our fit",
    "Loading: faster than their unpickling",
    "Pickling there and back: faster than theirs",
)


def tables(folder: Path | None) -> Iterator[tuple[str, Data]]:
    """Yield each table by name."""
    if folder:
        yield from ((path.stem, read(path).coded()) for path in sorted(folder.glob("*.parquet")))
    else:
        X, y = make_classification(10_000, random_state=0)
        yield "generated classes", Data(X, y, n_classes=2)
        X, y = make_friedman1(10_000, noise=1, random_state=0)
        yield "generated values", Data(X, y, n_classes=0)


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """Return the best time of a few."""
    spans = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        spans.append(time.perf_counter() - start)
    return min(spans)


def measure(data: Data, path: Path, **settings: Any) -> tuple[int, list[float]]:
    """Return the size of our file, and a ratio for each of the columns."""
    kind = "RandomForestClassifier" if data.n_classes else "RandomForestRegressor"
    ours, theirs = (getattr(library, kind)(**settings) for library in (bagwood, ensemble))
    fit = seconds(lambda: ours.fit(data.X, data.y), repeats=1)
    theirs.fit(data.X, data.y)
    save, load = seconds(lambda: ours.save(path)), seconds(lambda: bagwood.load(path))
    their_pickle, n_bytes = pickle.dumps(theirs, protocol=5), path.stat().st_size

    def there_and_back(model: Any) -> float:
        return seconds(lambda: pickle.loads(pickle.dumps(model, protocol=5)))

    return n_bytes, [
        len(their_pickle) / n_bytes,
        len(their_pickle) / len(pickle.dumps(ours, protocol=5)),
        fit / save,
        fit / load,
        seconds(lambda: pickle.loads(their_pickle)) / load,
        there_and_back(theirs) / there_and_back(ours),
    ]


def main() -> None:
    """Print a Markdown table. Every ratio above 1 favours bagwood."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--rows", type=int, default=20_000, help="the most rows of each table")
    parser.add_argument("--min-samples-leaf", type=int, default=1)
    options = parser.parse_args()
    settings = {"n_estimators": options.trees, "min_samples_leaf": options.min_samples_leaf}
    rows, by_task = [], dict[str, list[list[float]]]()
    with tempfile.TemporaryDirectory() as folder:
        for name, data in tables(options.folder):
            path, task = Path(folder, "model"), "classification" if data.n_classes else "regression"
            n_bytes, ratios = measure(
                data[: options.rows], path, n_jobs=-1, random_state=0, **settings
            )
            rows.append([name, size(n_bytes), *map(times, ratios)])
            by_task.setdefault(task, []).append(ratios)
    by_task["all"] = [ratios for own in by_task.values() for ratios in own]
    for task, own in by_task.items():
        means = map(statistics.geometric_mean, zip(*own, strict=True))
        rows.append([f"Geometric mean: {task}", "", *map(times, means)])
    print(table(["Data", "Our file", *COLUMNS], rows))


if __name__ == "__main__":
    main()
