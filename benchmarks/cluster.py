"""bagwood.dask on worker processes of this machine: python -m benchmarks.cluster [WHICH]

speed     two one-thread workers against one, on a fit of just over 30 seconds (the default)
memory    a table of more than three times a worker's memory limit, and what it costs
accuracy  partitions sorted by class, against a local fit
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import bagwood.dask
from bagwood import RandomForestClassifier
from bagwood.estimators.base import fitted_of

from .markdown import table

COLUMNS = 40
MB = 10**6


def make_rows(n_rows: int, seed: int, label: int | None = None) -> pd.DataFrame:
    """Four classes, each of three overlapping clusters in a quarter of the columns."""
    centres = np.random.default_rng(0).normal(size=(4, 3, COLUMNS // 4))
    random = np.random.default_rng([1, seed])
    labels = random.integers(4, size=n_rows) if label is None else np.full(n_rows, label)
    X = random.normal(size=(n_rows, COLUMNS))
    X[:, : COLUMNS // 4] += centres[labels, random.integers(3, size=n_rows)]
    return pd.DataFrame(X, copy=False).add_prefix("x").assign(label=labels)


def features_and_target(rows: Any) -> tuple[Any, Any]:
    return rows.drop(columns="label"), rows["label"]


@contextmanager
def two_workers(memory_limit: int | str = "auto") -> Iterator[Client]:
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit=memory_limit,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # it serves HTTP all the same
    )
    with cluster, Client(cluster) as client:
        yield client


def speed() -> str:
    X, y = features_and_target(make_rows(200_000, 0))

    def seconds(n_trees: int, client: Client | None) -> tuple[float, Any]:
        model = RandomForestClassifier(n_trees, n_jobs=1, random_state=0)
        start = time.perf_counter()
        bagwood.dask.fit(model, X, y, client) if client else model.fit(X, y)
        return time.perf_counter() - start, model

    with two_workers() as client:
        bagwood.dask.fit(RandomForestClassifier(8), X[:100], y[:100], client)  # workers import
        few, more = seconds(2, None)[0], seconds(14, None)[0]
        n_trees = int(31.5 / ((more - few) / 12))
        two, on_two = seconds(n_trees, client)
        client.cluster.scale(1)
        while len(client.cluster.workers) > 1:
            time.sleep(0.05)
        one, on_one = seconds(n_trees, client)
        assert len(client.nthreads()) == 1

    same = np.array_equal(on_one.predict_proba(X[:5000]), on_two.predict_proba(X[:5000]))
    rows = [["1", f"{one:.1f}", "1.00"], ["2", f"{two:.1f}", f"{one / two:.2f}"]]
    return (
        f"{n_trees} trees on {len(X):,} rows of {COLUMNS} columns. The models are "
        f"{'identical' if same else 'DIFFERENT'}."
        f"{'' if one >= 30 else ' One worker took under 30 seconds: run it again.'}\n\n"
        + table(["One-thread workers", "Seconds", "Speed-up"], rows)
    )


def peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def write_file(number: int, n_files: int, n_rows: int, folder: Path) -> None:
    rows = make_rows(n_rows, number + 1, label=4 * number // n_files)
    rows.to_parquet(folder / f"{number:03}.parquet", use_dictionary=False)


def growing_seconds(dask_scheduler: Any) -> float:
    """The CPU time of the tasks that rank blocks and grow trees."""
    metrics = dict(dask_scheduler.cumulative_worker_metrics)
    return float(metrics["execute", "make", "thread-cpu", "seconds"])


def memory() -> str:
    limit, n_files, per_file, n_trees = 800 * MB, 80, 100_000, 100
    n_rows = n_files * per_file
    size = n_rows * (COLUMNS + 1) * 8
    with tempfile.TemporaryDirectory() as folder, two_workers(limit) as client:
        options = {"n_files": n_files, "n_rows": per_file, "folder": Path(folder)}
        client.gather(client.map(write_file, range(n_files), **options))
        X, y = features_and_target(dd.read_parquet(folder))
        processes, idle = client.run(os.getpid), peak_bytes()
        worker_start, client_start = (
            sum(client.run(time.process_time).values()),
            time.process_time(),
        )

        model = RandomForestClassifier(n_trees, oob_score=True, random_state=0)
        bagwood.dask.fit(model, X, y, client)

        ours, our_peak = time.process_time() - client_start, peak_bytes()
        theirs = sum(client.run(time.process_time).values()) - worker_start
        time.sleep(1)  # for the workers' last heartbeats
        growing = client.run_on_scheduler(growing_seconds)
        restarted = len(processes.items() - client.run(os.getpid).items())
        their_peak = max(client.run(peak_bytes).values())
        model.save(path := Path(folder) / "model.bagwood")
        on_disk = path.stat().st_size

    block = int(model[0].tree_.weighted_n_node_samples[0])
    test = make_rows(100_000, 0)
    start = time.process_time()
    accuracy = model.set_params(n_jobs=1).score(*features_and_target(test))
    predicting = (time.process_time() - start) / len(test) / n_trees
    in_memory = sum(getattr(x, "nbytes", 0) for x in vars(fitted_of(model).members).values())
    rows = [
        ["Table", f"{n_rows:,} rows, {size / MB:,.0f} MB, {size / limit:.1f} × a worker's limit"],
        ["Blocks", f"{round(n_rows / block)} of {block:,} rows"],
        ["Workers killed", str(restarted)],
        ["A worker's peak memory", f"{their_peak / MB:.0f} of {limit / MB:.0f} MB"],
        ["Client and scheduler's peak", f"{our_peak / MB:.0f} MB ({idle / MB:.0f} before the fit)"],
        ["Model", f"{in_memory / MB:.0f} MB in memory, {on_disk / MB:.0f} MB saved"],
        ["Accuracy", f"{model.oob_score_:.4f} out of bag, {accuracy:.4f} on new rows"],
        ["CPU to read twice and shuffle", f"{(theirs - growing) / n_rows * 1e6:.2f} µs a row"],
        ["CPU to rank and grow", f"{growing / block / n_trees * 1e6:.2f} µs a tree and block row"],
        ["CPU to predict", f"{predicting * 1e6:.3f} µs a tree and row"],
        ["CPU of client and scheduler", f"{ours:.0f} s"],
    ]
    return table(["", "Measured"], rows)


def accuracy() -> str:
    train = make_rows(120_000, 1).sort_values("label", ignore_index=True)
    test = features_and_target(make_rows(100_000, 0))
    X, y = features_and_target(dd.from_pandas(train, npartitions=4))

    def forest() -> RandomForestClassifier:
        return RandomForestClassifier(oob_score=True, random_state=0)

    models = {"Local fit": forest().fit(*features_and_target(train))}
    with two_workers() as client:
        models["Cluster, default: one block"] = bagwood.dask.fit(forest(), X, y, client)
        for n_blocks in (4, 20):
            model = bagwood.dask.fit(forest(), X, y, client, block_rows=len(train) // n_blocks)
            models[f"Cluster, {n_blocks} blocks"] = model
    rows = [
        [name, f"{model.score(*test):.2%}", f"{model.oob_score_:.2%}"]
        for name, model in models.items()
    ]
    return table(["100 trees", "Accuracy on new rows", "Out of bag"], rows)


def main() -> None:
    runs = {run.__name__: run for run in (speed, memory, accuracy)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("which", nargs="?", choices=runs, default="speed")
    print(runs[parser.parse_args().which]())


if __name__ == "__main__":
    main()
