"""AutoForest against the best of several boosters on each table.

python -m benchmarks.auto_forest FOLDER...                every table, up to 4,000 training rows
python -m benchmarks.auto_forest FOLDER... --rows 20000   longer tables
python -m benchmarks.auto_forest FOLDER... --half 2       every second table, by name
python -m benchmarks.auto_forest --scaling                fit time up to a million rows
"""

import argparse
import io
import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import geometric_mean, mean, median
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

import bagwood
from benchmarks.data import Data, friedman, read
from benchmarks.markdown import duration, table

OURS = "AutoForest"
PEERS = ("ChimeraBoost", "ChimeraBoost-5", "CatBoost", "CatBoost-8")
MOST_TEST_ROWS = 6000
Measures = dict[str, float]


class BaggedCatBoost:
    """Eight CatBoosts, each stopped early on the fold that it leaves out, as TabArena has it."""

    def __init__(self, model: Any, n_classes: int) -> None:
        self.model, self.n_classes = model, n_classes
        model.set_params(iterations=3000, learning_rate=0.05, early_stopping_rounds=50)
        if n_classes > 2:
            model.set_params(classes_count=n_classes)

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> None:
        fold = np.argsort(np.argsort(y, kind="stable")) % 8
        self.members = [
            self.model.copy().fit(X[~out], y[~out], eval_set=(X[out], y[out]))
            for out in (fold == k for k in range(8))
        ]
        self.classes_ = np.arange(self.n_classes)

    def predict(self, X: pd.DataFrame) -> Any:
        return np.mean([member.predict(X) for member in self.members], axis=0)

    def predict_proba(self, X: pd.DataFrame) -> Any:
        return np.mean([member.predict_proba(X) for member in self.members], axis=0)


def make(name: str, train: Data, threads: int) -> Any:
    """Return a model with its library's defaults, but for what its name says."""
    kind = "Classifier" if train.n_classes else "Regressor"
    if name == OURS:
        return getattr(bagwood, name + kind)(n_jobs=threads, random_state=0)
    text = [j for j, dtype in enumerate(train.X.dtypes) if not types.is_numeric_dtype(dtype)]
    if name.startswith("CatBoost"):
        import catboost

        model = getattr(catboost, "CatBoost" + kind)(
            cat_features=text, thread_count=threads, verbose=0, allow_writing_files=False
        )
        return model if name == "CatBoost" else BaggedCatBoost(model, train.n_classes)
    quality = {} if name == "ChimeraBoost" else {"quality": 5, "ensemble_n_jobs": 1}
    return getattr(compiled_chimeraboost(), "ChimeraBoost" + kind)(
        cat_features=text or None, thread_count=threads, random_state=0, **quality
    )


@cache
def compiled_chimeraboost() -> Any:
    """Return the package with its kernels compiled, so that no fit pays for that."""
    import chimeraboost

    chimeraboost.warmup()
    return chimeraboost


def for_boosters(data: Data) -> Data:
    """Return the table with dates as numbers, and text as categories with a level for gaps."""

    def convert(column: pd.Series) -> pd.Series:
        if types.is_datetime64_any_dtype(column):
            return (column - column.min()).dt.total_seconds()
        if types.is_numeric_dtype(column):
            return column.astype(float)
        return column.astype(object).fillna("(missing)").astype(str).astype("category")

    columns = {f"x{j}": convert(column) for j, (_, column) in enumerate(data.X.items())}
    return replace(data, X=pd.DataFrame(columns))


def split(data: Data, most_rows: int) -> tuple[Data, Data]:
    """Return the training rows and the test rows, which are a quarter of a short table."""
    size = min(most_rows, len(data.y) * 3 // 4)
    return data[:size], data[size : size + MOST_TEST_ROWS]


def measure(name: str, train: Data, test: Data, threads: int, now: Callable[[], float]) -> Measures:
    """Return one fit's loss and times."""
    model, start = make(name, train, threads), now()
    model.fit(train.X, train.y)
    fitted = now()
    answers = model.predict_proba(test.X) if train.n_classes else model.predict(test.X)
    found = {"fit": fitted - start, "predict": (now() - fitted) / len(test.y)}
    if train.n_classes:
        shares = np.zeros((len(test.y), test.n_classes))
        shares[:, np.asarray(model.classes_, int)] = answers
        answers = shares
    found["loss"] = test.loss(answers)
    if name == OURS:
        found["oob gap"] = model.oob_score_ - model.score(test.X, test.y)
        model.save(file := io.BytesIO())
        found["bytes"] = file.tell()
    return found


def run(args: argparse.Namespace) -> dict[str, dict[str, Measures]]:
    """Return the measures by table and model. The peers' are kept in the cache, if any, and all
    that it holds are used."""
    paths = sorted((p for x in args.folders for p in x.glob("*.parquet")), key=lambda p: p.stem)
    known = json.loads(args.cache.read_text()) if args.cache and args.cache.exists() else {}
    clock, results = time.process_time if args.cpu else time.perf_counter, {}
    for path in paths[args.half - 1 :: 2] if args.half else paths:
        if path.stem in args.skip:
            continue
        data = read(path)
        peers = known.setdefault(f"{path.stem} {args.rows} {args.threads} {args.cpu}", {})
        for name in (name for name in args.peers if name not in peers):
            peers[name] = measure(name, *split(for_boosters(data), args.rows), args.threads, clock)
            if args.cache:
                args.cache.write_text(json.dumps(known))
        ours = measure(OURS, *split(data, args.rows), args.threads, clock)
        results[path.stem] = peers | {OURS: ours}
    return results


def report(results: dict[str, dict[str, Measures]]) -> str:
    """Return a table by data set and one by peer, of AutoForest's figures over the peer's."""
    lines = []
    for name, x in results.items():
        best = min((peer for peer in PEERS if peer in x), key=lambda peer: x[peer]["loss"])
        x["the best"] = x[best]
        ratio = x[OURS]["loss"] / x[best]["loss"]
        lines.append([name, best, f"{ratio:.3f}", duration(x[OURS]["fit"])])

    def ratios(peer: str, what: str) -> dict[str, float]:
        return {name: x[OURS][what] / x[peer][what] for name, x in results.items() if peer in x}

    summary = []
    for peer in (*PEERS, "the best"):
        if losses := ratios(peer, "loss"):
            worst = max(losses, key=losses.__getitem__)
            summary.append(
                [
                    peer,
                    str(len(losses)),
                    f"{geometric_mean(losses.values()):.3f}",
                    f"{median(losses.values()):.3f}",
                    f"{losses[worst]:.2f} ({worst})",
                    *(
                        f"{geometric_mean(ratios(peer, x).values()):.2f}"
                        for x in ("fit", "predict")
                    ),
                ]
            )
    ours = [x[OURS] for x in results.values()]
    header = ["Peer", "Tables", "Loss", "Median", "Worst", "Fit time", "Predict time"]
    return (
        f"{table(['Table', 'Best peer', 'Loss', 'Our fit'], lines)}\n\n"
        f"{table(header, summary)}\n\n"
        f"AutoForest: oob_score_ less the test score is {mean(x['oob gap'] for x in ours):+.4f} on "
        f"average. The median table takes {median(x['predict'] for x in ours) * 1e6:.0f} µs a "
        f"predicted row, and a file of {median(x['bytes'] for x in ours) / 1e6:.1f} MB."
    )


def scaling(threads: int, clock: Callable[[], float]) -> str:
    """Return AutoForest's fit time on Friedman's first problem, by the number of rows."""
    lines = []
    for rows in (10_000, 100_000, 1_000_000):
        found = measure(OURS, *friedman(rows, 10).split(), threads, clock)
        size = f"{found['bytes'] / 1e6:.0f} MB"
        lines.append([f"{rows:,}", duration(found["fit"]), f"{found['loss']:.3f}", size])
    return table(["Rows", "Fit", "Squared error", "File"], lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", help="of Parquet files, label last")
    parser.add_argument("--rows", type=int, default=4000, help="the most training rows")
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    parser.add_argument("--half", type=int, choices=(1, 2), help="alternate tables, by name")
    parser.add_argument("--skip", nargs="+", default=[], metavar="TABLE")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps the peers' results")
    parser.add_argument("--scaling", action="store_true")
    args = parser.parse_args()
    if args.scaling:
        print(scaling(args.threads, time.process_time if args.cpu else time.perf_counter))
    elif results := run(args):
        print(report(results))
    else:
        parser.error("give a folder that holds Parquet files")
