"""AutoForest against the defaults of CatBoost and LightGBM, and against our plain forest.

python -m benchmarks.auto_forest FOLDER...                every table, up to 4,000 training rows
python -m benchmarks.auto_forest FOLDER... --half 2       every second table, by name
python -m benchmarks.auto_forest --scaling                fit time up to a million rows
"""

import argparse
import io
import json
import pickle
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean, mean, median
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

import bagwood
from benchmarks.data import Data, friedman, read
from benchmarks.markdown import duration, table

MODELS = ("CatBoost", "LightGBM", "RandomForest", "AutoForest")
MOST_TEST_ROWS = 6000
Measures = dict[str, float]


def make(model: str, train: Data, threads: int) -> Any:
    """Return a model with its library's defaults."""
    kind = "Classifier" if train.n_classes else "Regressor"
    if model == "CatBoost":
        import catboost

        text = [name for name, column in train.X.items() if not types.is_numeric_dtype(column)]
        return getattr(catboost, model + kind)(
            cat_features=text, thread_count=threads, verbose=0, allow_writing_files=False
        )
    if model == "LightGBM":
        import lightgbm

        return getattr(lightgbm, "LGBM" + kind)(n_jobs=threads, verbose=-1, random_state=0)
    return getattr(bagwood, model + kind)(n_jobs=threads, random_state=0)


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


def splits(data: Data, most_rows: int, folds: int) -> Iterator[tuple[Data, Data]]:
    """Yield training and test rows. A small table tests a quarter, in several folds if tiny."""
    if len(data.y) > most_rows * 5 // 4:
        yield data[:most_rows], data[most_rows : most_rows + MOST_TEST_ROWS]
        return
    fold = np.arange(len(data.y)) % 4
    for k in range(folds if len(fold) <= 1500 else 1):
        train, test = np.flatnonzero(fold != k), np.flatnonzero(fold == k)
        yield data[train[:most_rows]], data[test[:MOST_TEST_ROWS]]


def measure(name: str, train: Data, test: Data, threads: int, now: Callable[[], float]) -> Measures:
    """Return one fit's losses, times and size."""
    model, start = make(name, train, threads), now()
    model.fit(train.X, train.y)
    fitted = now()
    answers = model.predict_proba(test.X) if train.n_classes else model.predict(test.X)
    found = {"fit": fitted - start, "predict": (now() - fitted) / len(test.y)}
    if train.n_classes:
        shares = np.zeros((len(test.y), test.n_classes))
        shares[:, np.asarray(model.classes_, int)] = answers
        answers, right = shares, shares[np.arange(len(shares)), test.y]
        found["log loss"] = -np.log(np.maximum(right, 1e-6)).mean()
    found["loss"] = test.loss(answers)
    if name == "AutoForest":
        found["oob gap"] = model.oob_score_ - model.score(test.X, test.y)
    if name in MODELS[:2]:
        return found | {"bytes": len(pickle.dumps(model))}
    model.save(file := io.BytesIO())
    return found | {"bytes": file.tell()}


def run(args: argparse.Namespace) -> dict[str, dict[str, Measures]]:
    """Return the mean measures by table and model. The peers' are kept in the cache, if any."""
    paths = sorted((p for x in args.folders for p in x.glob("*.parquet")), key=lambda p: p.stem)
    known = json.loads(args.cache.read_text()) if args.cache and args.cache.exists() else {}
    clock, results = time.process_time if args.cpu else time.perf_counter, {}
    for path in paths[args.half - 1 :: 2] if args.half else paths:
        if path.stem in args.skip:
            continue
        data, results[path.stem] = read(path), {}
        for name in MODELS:
            key = f"{path.stem} {name} {args.rows} {args.folds} {args.threads} {args.cpu}"
            if name not in MODELS[:2] or key not in known:
                own = for_boosters(data) if name in MODELS[:2] else data
                pairs = splits(own, args.rows, args.folds)
                each = [measure(name, *pair, args.threads, clock) for pair in pairs]
                known[key] = {x: mean(float(found[x]) for found in each) for x in each[0]}
            results[path.stem][name] = known[key]
        if args.cache:
            args.cache.write_text(json.dumps(known))
    return results


def report(results: dict[str, dict[str, Measures]]) -> str:
    """Return a table by data set and one by model, with every figure divided by CatBoost's."""

    def ratios(model: str, what: str) -> dict[str, float]:
        tables = {name: x for name, x in results.items() if what in x[model]}
        return {name: x[model][what] / x[MODELS[0]][what] for name, x in tables.items()}

    columns = [ratios(model, "loss") for model in MODELS[1:]] + [ratios(MODELS[-1], "fit")]
    lines = [[name, *(f"{column[name]:.3f}" for column in columns)] for name in results]
    summary = []
    for model in MODELS[1:]:
        losses = ratios(model, "loss")
        worst = max(losses, key=losses.__getitem__)
        others = (ratios(model, x).values() for x in ("log loss", "fit", "predict", "bytes"))
        summary.append(
            [
                model,
                f"{geometric_mean(losses.values()):.3f}",
                f"{median(losses.values()):.3f}",
                f"{losses[worst]:.2f} ({worst})",
                *(f"{geometric_mean(x):.3g}" if x else "" for x in others),
            ]
        )
    ours = [x[MODELS[-1]] for x in results.values()]
    header = ["Model", "Loss", "Median", "Worst", "Log loss", "Fit time", "Predict time", "Size"]
    return (
        f"{table(['Table', *MODELS[1:], 'AutoForest fit time'], lines)}\n\n"
        f"{table(header, summary)}\n\n"
        f"AutoForest: oob_score_ less the test score is {mean(x['oob gap'] for x in ours):+.4f} on "
        f"average. The median table takes {median(x['predict'] for x in ours) * 1e6:.0f} µs a "
        f"predicted row, and a file of {median(x['bytes'] for x in ours) / 1e6:.1f} MB."
    )


def scaling(threads: int, clock: Callable[[], float]) -> str:
    """Return AutoForest's fit time on Friedman's first problem, by the number of rows."""
    lines = []
    for rows in (10_000, 100_000, 1_000_000):
        found = measure(MODELS[-1], *friedman(rows, 10).split(), threads, clock)
        size = f"{found['bytes'] / 1e6:.0f} MB"
        lines.append([f"{rows:,}", duration(found["fit"]), f"{found['loss']:.3f}", size])
    return table(["Rows", "Fit", "Squared error", "File"], lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", help="of Parquet files, label last")
    parser.add_argument("--rows", type=int, default=4000, help="the most training rows")
    parser.add_argument("--folds", type=int, default=3, choices=range(1, 5), help="if small")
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
