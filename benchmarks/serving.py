"""Time the reading of X: one record, a raw frame, many levels, and wide or sparse frames.

Run it from the repository's root: python -m benchmarks.serving
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import sklearn.ensemble
from scipy import sparse

import bagwood
from bagwood.estimators.base import read_rows

from . import markdown

THREADS = 2
LIBRARIES: dict[str, Callable[[pd.DataFrame], Any]] = {
    "pandas": lambda frame: frame,
    "Polars": pl.from_pandas,
    "Arrow": pa.Table.from_pandas,
}
Row = list[str]


def best_times(*jobs: Callable[[], Any], rounds: int, calls: int = 1) -> list[float]:
    """Seconds a call. The jobs take turns, so that a busy moment does not favour one."""
    best = [np.inf] * len(jobs)
    for _ in range(rounds):
        for k, job in enumerate(jobs):
            start = time.perf_counter()
            for _ in range(calls):
                job()
            best[k] = min(best[k], (time.perf_counter() - start) / calls)
    return best


def mixed(n_rows: int) -> tuple[pd.DataFrame, Any]:
    """8 columns of floats, 4 of integers, 6 of text and 2 of dates, and two classes."""
    rng = np.random.default_rng(0)
    columns: dict[str, Any] = {f"float{j}": rng.normal(size=n_rows) for j in range(8)}
    columns |= {f"int{j}": rng.integers(100, size=n_rows) for j in range(4)}
    signal = columns["float0"] + columns["float1"] * columns["float2"] + rng.normal(size=n_rows)
    for j, count in enumerate([2, 5, 10, 20, 50, 200]):
        codes = rng.integers(count, size=n_rows)
        columns[f"text{j}"] = np.array([f"level {k}" for k in range(count)])[codes]
        signal += rng.normal(scale=0.5, size=count)[codes]
    for j in range(2):
        columns[f"date{j}"] = (17 * 10**8 + rng.integers(10**8, size=n_rows)).astype("M8[s]")
    return pd.DataFrame(columns), signal > 0


def forest(trees: int = 100, **settings: Any) -> Any:
    return bagwood.RandomForestClassifier(trees, n_jobs=THREADS, random_state=0, **settings)


def numbers(model: Any, X: Any) -> Any:
    return np.ascontiguousarray(read_rows(model, X)[1])


def records() -> Iterator[Row]:
    yield ["One row of 20 columns", "µs", "Against an array row"]
    X, y = mixed(10_000)
    model, calendar = forest().fit(X, y), forest(date_features="calendar").fit(X, y)
    plain, row = forest().fit(numbers(model, X), y), numbers(model, X[:1])
    record = X.iloc[0].to_dict()
    text = {name: str(value) for name, value in record.items()}
    jobs = {
        "Array": partial(plain.predict, row),
        "Record": partial(model.predict, record),
        "Record, all values as text": partial(model.predict, text),
        "Record, with calendar parts": partial(calendar.predict, record),
        **{f"{k} frame": partial(model.predict, wrap(X[:1])) for k, wrap in LIBRARIES.items()},
    }
    times = best_times(*jobs.values(), rounds=20, calls=20)
    for name, seconds in zip(jobs, times, strict=True):
        yield [name, f"{seconds * 1e6:.0f}", f"{seconds / times[0]:.1f}"]


def batches() -> Iterator[Row]:
    yield ["Rows: time for a frame / for an array", *LIBRARIES]
    X, y = mixed(200_000)
    model = forest().fit(X[:10_000], y[:10_000])
    plain = forest().fit(numbers(model, X[:10_000]), y[:10_000])
    for rows in (X[:20_000], X):
        frames = [partial(model.predict, wrap(rows)) for wrap in LIBRARIES.values()]
        array, *times = best_times(partial(plain.predict, numbers(model, rows)), *frames, rounds=5)
        yield [f"{len(rows):,}", *(f"{seconds / array:.2f}" for seconds in times)]


def levels() -> Iterator[Row]:
    yield ["Levels: µs for one row of a categorical", *LIBRARIES]
    for count in (5, 25_000, 250_000):
        names = [f"s{k}" for k in range(count)]
        X = pd.DataFrame({"shop": pd.Categorical(names), "x": np.arange(count)})
        model = forest(2, max_depth=4).fit(X, X.x % 2)
        enum = pl.from_pandas(X[:1].astype({"shop": str})).cast({"shop": pl.Enum(names)})
        jobs = (partial(model.predict, row) for row in (X[:1], enum, pa.table(X[:1])))
        yield [f"{count:,}", *(f"{x * 1e6:.0f}" for x in best_times(*jobs, rounds=30))]


def wide() -> Iterator[Row]:
    yield ["Columns of mixed types: fit time / scikit-learn's", *LIBRARIES]
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    theirs = sklearn.ensemble.RandomForestClassifier(20, n_jobs=THREADS, random_state=0)
    for count in (2_000, 20_000):
        types = ["f8", "i8", "f4", "?"] * (count // 4)
        X = pd.DataFrame({f"x{j}": rng.poisson(2, 200).astype(t) for j, t in enumerate(types)})
        cells = []
        for frame in (wrap(X) for wrap in LIBRARIES.values()):
            times = best_times(*(partial(x.fit, frame, y) for x in (forest(20), theirs)), rounds=3)
            cells.append(f"{times[0] / times[1]:.2f}")
        yield [f"{count:,}", *cells]


def sparse_frames() -> Iterator[Row]:
    yield ["Rows of a sparse frame of 1,000 columns", "Peak MB of a fit", "MB if dense"]
    for count in (20_000, 200_000):
        matrix = sparse.random_array((count, 1000), density=0.002, rng=0, format="csc")
        X = pd.DataFrame.sparse.from_spmatrix(matrix).assign(dense=np.arange(count))
        X.columns = X.columns.astype(str)
        tracemalloc.start()
        forest(2, max_depth=5).fit(X, np.arange(count) % 2)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield [f"{count:,}", f"{peak / 1e6:.0f}", f"{X.size * 8 / 1e6:.0f}"]


TABLES = {table.__name__: table for table in (records, batches, levels, wide, sparse_frames)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    for name in parser.parse_args().only:
        header, *rows = TABLES[name]()
        print(markdown.table(header, rows), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
