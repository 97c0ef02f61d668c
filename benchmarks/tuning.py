"""A self-tuned forest against the defaults of scikit-learn and fastforest.

python -m benchmarks.tuning FOLDER            test loss on every table
python -m benchmarks.tuning FOLDER --speed    time, on the tables of 20,000 rows and more
"""

import json
from pathlib import Path
from statistics import geometric_mean, median_low
from time import perf_counter

import numpy as np
from sklearn import ensemble

from benchmarks.data import Data
from benchmarks.folds import arguments, folds, forest, loss, tables
from benchmarks.libraries import FastForest, Settings
from benchmarks.markdown import duration, number, table, times

TUNED = {"n_estimators": "auto", "max_features": "oob", "min_samples_leaf": "oob"}
LARGE = 20_000


def peer_losses(data: Data) -> list[float]:
    """Return the mean test loss of scikit-learn's defaults, and of fastforest's."""
    coded, losses = data.coded(keep_missing=True), []
    for train, test in folds(data):
        fast = FastForest(Settings(), data[train])
        fast.fit()
        predicted = fast.all_classes(fast.predict(data[test].X))
        losses.append(
            [loss(forest(coded[train], ensemble), coded[test]), data[test].loss(predicted)]
        )
    return np.mean(losses, axis=0).tolist()


def accuracy(folder: Path, most_rows: int, shuffle: int, cache: Path | None) -> str:
    """Return a table of losses, each divided by the better peer's."""
    known = json.loads(cache.read_text()) if cache and cache.exists() else {}
    lines, ratios = [], []
    for name, data in tables(folder):
        if shuffle:
            data = data[np.random.default_rng(shuffle).permutation(len(data.y))]
        data = data[:most_rows]
        if (key := f"{name} {len(data.y)} {shuffle}") not in known:
            known[key] = peer_losses(data)
            if cache:
                cache.write_text(json.dumps(known))
        losses, choices = [], []
        for train, test in folds(data):
            tuned = forest(data[train], **TUNED)
            losses.append([loss(model, data[test]) for model in (forest(data[train]), tuned)])
            choices.append([getattr(tuned, setting + "_") for setting in TUNED])
        ratios.append(np.array([*known[key], *np.mean(losses, axis=0)]) / min(known[key]))
        lines.append(
            [name, *(f"{x:.3f}" for x in ratios[-1]), *map(median_low, zip(*choices, strict=True))]
        )
    means = [f"**{geometric_mean(column):.3f}**" for column in np.transpose(ratios)]
    header = ["Table", "scikit-learn", "fastforest", "bagwood", "tuned", "Trees", "Columns", "Leaf"]
    return table(header, [*lines, ["**Geometric mean**", *means, "", "", ""]])


def speed(folder: Path, most_rows: int) -> str:
    """Return a table of the time of one tuned fit, and of one default fit by scikit-learn."""
    lines = []
    for name, data in tables(folder):
        if len(data.y) < LARGE:
            continue
        data = data[:most_rows]
        (train, test), (coded, coded_test) = data.split(), data.coded(keep_missing=True).split()
        start = perf_counter()
        ours = forest(train, **TUNED)
        middle = perf_counter()
        theirs = forest(coded, ensemble)
        our_time, their_time = middle - start, perf_counter() - middle
        timings = [duration(their_time), duration(our_time), times(their_time / our_time)]
        ratio = loss(ours, test) / loss(theirs, coded_test)
        lines.append([name, f"{len(train.y):,}", *timings, len(ours), number(ratio)])
    header = ["Table", "Rows", "scikit-learn", "tuned", "Speed-up", "Trees", "Loss ratio"]
    return table(header, lines)


if __name__ == "__main__":
    parser = arguments(__doc__, rows=25_000)
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--shuffle", type=int, default=0, help="a seed for other folds")
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps the peers' losses")
    args = parser.parse_args()
    print(
        speed(args.folder, args.rows)
        if args.speed
        else accuracy(args.folder, args.rows, args.shuffle, args.cache)
    )
