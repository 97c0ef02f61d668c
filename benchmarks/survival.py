"""Survival forests beside scikit-survival, comprisk and R's ranger, of those that are installed.

Run it from the repository's root: python -m benchmarks.survival
The real tables are those that scikit-survival ships. ranger needs Rscript on the PATH.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedKFold, train_test_split

import bagwood
from bagwood.tasks import Survival

from . import markdown

# The settings of the others, except that ranger's sizes of nodes count repeated rows.
RANGER = """
a <- commandArgs(TRUE); train <- read.csv(a[1]); test <- read.csv(a[2])
grow <- function() ranger::ranger(
  dependent.variable.name = "time", status.variable.name = "event", data = train,
  num.trees = as.integer(a[3]), num.threads = as.integer(a[4]), min.node.size = 5, min.bucket = 3,
  oob.error = FALSE, verbose = FALSE, seed = 1)
invisible(loadNamespace("ranger"))
seconds <- system.time(forest <- grow())[["elapsed"]]
cat(seconds, rowSums(predict(forest, test)$chf))
"""

MOST_ROWS = {"scikit-survival": 5000, "ranger": 2000}  # beyond which they take minutes

Fit = Callable[[Any, Any, Any, int, int], tuple[float, Any]]
"""From X, y, new rows, trees and threads to the seconds that a fit takes, and the rows' risks."""


def generated(n_rows: int) -> tuple[Any, Any]:
    """Return 20 columns, of which 5 matter, and distinct times, of which a third are censored."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 20)).astype(np.float32)
    log_hazard = X[:, 0] + X[:, 1] * X[:, 2] / 2 + (X[:, 3] > 0) - np.abs(X[:, 4]) / 2
    event, end = random.exponential(np.exp(-log_hazard)), random.exponential(2.5, n_rows)
    return X, np.rec.fromarrays([event <= end, np.minimum(event, end)], names="event,time")


def real_tables() -> Iterator[tuple[str, Any, Any]]:
    """Yield scikit-survival's tables, with categories one-hot and gaps filled for every library."""
    from sksurv import datasets

    for name in ("gbsg2", "whas500", "veterans_lung_cancer", "aids", "breast_cancer", "flchain"):
        X, y = getattr(datasets, f"load_{name}")()
        X = pd.get_dummies(X.drop(columns="chapter", errors="ignore"), drop_first=True)  # of death
        y = np.rec.fromarrays([y[field] for field in y.dtype.names], names="event,time")
        step = -(-len(y) // 2000)  # for at most so many rows
        yield name, X.fillna(X.median()).to_numpy(np.float32)[::step], y[::step]


def concordance(y: Any, risks: Any) -> float:
    task, targets = Survival.learn(Survival.as_table(y, len(y)))
    return task.metric.value(risks[:, None], targets, None)


def in_python(kind: Any, X: Any, y: Any, new: Any, trees: int, threads: int) -> tuple[float, Any]:
    """Take the shortest of up to five fits, as many as begin within half a second."""
    seconds: list[float] = []
    while len(seconds) < 5 and sum(seconds) < 0.5:
        start = time.perf_counter()
        model = kind(n_estimators=trees, n_jobs=threads, random_state=0).fit(X, y)
        seconds.append(time.perf_counter() - start)
    return min(seconds), getattr(model, "predict_risk", model.predict)(new)


def in_r(X: Any, y: Any, new: Any, trees: int, threads: int) -> tuple[float, Any]:
    with tempfile.TemporaryDirectory() as folder:
        script, train, test = (Path(folder, name) for name in ("fit.R", "train.csv", "test.csv"))
        script.write_text(RANGER)
        pd.DataFrame(X).assign(time=y["time"], event=y["event"] * 1).to_csv(train, index=False)
        pd.DataFrame(new).to_csv(test, index=False)
        command = ["Rscript", *map(str, (script, train, test, trees, threads))]
        numbers = np.array(subprocess.check_output(command).split(), float)
    return numbers[0], numbers[1:]


def peers() -> dict[str, Fit]:
    found: dict[str, Fit] = {}
    if find_spec("sksurv"):
        from sksurv.ensemble import RandomSurvivalForest

        found["scikit-survival"] = partial(in_python, RandomSurvivalForest)
    if find_spec("comprisk"):
        from comprisk import CompetingRiskForest

        def fit(X: Any, y: Any, *rest: Any) -> tuple[float, Any]:
            """By default it tries 10 cuts of a column, on 10 bins of time, down to depth 15."""
            y = y.astype([("event", int), ("time", float)])
            return in_python(partial(CompetingRiskForest, samptype="swr"), X, y, *rest)

        found["comprisk"] = fit
        X, y = generated(200)
        fit(X, y, X, 2, 1)  # which compiles it
    has_ranger = ["Rscript", "-e", "library(ranger)"]
    if shutil.which("Rscript") and subprocess.run(has_ranger, capture_output=True).returncode == 0:
        found["ranger"] = in_r
    return found


def speed(threads: int) -> str:
    """Fit on four fifths of each table, and score on up to 2,000 other rows."""
    real = real_tables() if find_spec("sksurv") else ()
    tables = [(name, X, y, 100) for name, X, y in real if name in ("gbsg2", "flchain")]
    tables += [("generated", *generated(n_rows), 6) for n_rows in (2500, 6250, 125_000)]
    others, lines = peers(), []
    for name, X, y, trees in tables:
        order = np.random.default_rng(0).permutation(len(y))
        train, test = order[: len(y) * 4 // 5], order[len(y) * 4 // 5 :][:2000]
        arguments = X[train], y[train], X[test], trees, threads
        ours, risks = in_python(bagwood.RandomSurvivalForest, *arguments)
        line = [f"{name}, {len(train):,} rows, {trees} trees"]
        line.append(f"{markdown.duration(ours)} ({concordance(y[test], risks):.3f})")
        for peer, fit in others.items():
            if len(train) > MOST_ROWS.get(peer, len(train)):
                line.append("–")
                continue
            seconds, risks = fit(*arguments)
            line.append(f"{markdown.times(seconds / ours)} ({concordance(y[test], risks):.3f})")
        lines.append(line)
    return markdown.table(["Table", "bagwood", *others], lines)


def accuracy(threads: int, repeats: int) -> str:
    """Tables with few events have noisy scores, so they are split more often."""
    from sksurv import ensemble

    names, lines = ["RandomSurvivalForest", "ExtraSurvivalTrees"], []
    for table, X, y in real_tables():
        folds = RepeatedKFold(n_repeats=repeats * max(400 // y["event"].sum(), 1), random_state=0)
        lines.append([f"{table}, {len(y):,} rows"])
        for name in names:
            scores = np.empty((2, folds.get_n_splits()))
            for k, (train, test) in enumerate(folds.split(X)):
                for own, home in zip(scores, (bagwood, ensemble), strict=True):
                    model = getattr(home, name)(n_jobs=threads, random_state=k, low_memory=True)
                    own[k] = concordance(y[test], model.fit(X[train], y[train]).predict(X[test]))
            leads = scores[0] - scores[1]
            error = leads.std(ddof=1) / np.sqrt(len(leads))
            lines[-1] += [f"{scores[0].mean():.3f}", f"{leads.mean():+.3f} ± {error:.3f}"]
    return markdown.table(["Table", *(x for name in names for x in (name, "Lead"))], lines)


def worked_example(threads: int) -> float:
    """That of scikit-survival's guide, for which it gives 0.67. The frame is taken as it is."""
    from sksurv.datasets import load_gbsg2

    X, y = load_gbsg2()
    y.dtype.names = "event", "time"
    X, new, y, truth = train_test_split(X, y, test_size=0.25, random_state=20)
    sizes = {"min_samples_split": 10, "min_samples_leaf": 15}
    model = bagwood.RandomSurvivalForest(1000, n_jobs=threads, random_state=20, **sizes)
    return model.fit(X, y).score(new, truth)


def memory(threads: int) -> str:
    """In a process of its own, since a peak is never forgotten."""
    script = f"""if True:
        import time, bagwood, benchmarks.survival as own
        X, y = own.generated(100_000)
        start = time.perf_counter()
        bagwood.RandomSurvivalForest(n_jobs={threads}, oob_score=True).fit(X, y)
        peak = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
        print(time.perf_counter() - start, int(peak) * 1024)
    """
    seconds, peak = map(float, subprocess.check_output([sys.executable, "-c", script]).split())
    return f"{markdown.duration(seconds)}, and {markdown.size(peak)} for the whole process"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["speed", "accuracy", "memory"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=1, help="of the cross-validation")
    options = parser.parse_args()
    if "speed" in options.only:
        print(f"Our fit on {options.threads} threads, the peers as multiples, and (held-out C):\n")
        print(speed(options.threads), end="\n\n", flush=True)
    if "accuracy" in options.only and find_spec("sksurv"):
        print("C of 100 trees in 5-fold cross-validation, and its lead over scikit-survival's:\n")
        print(accuracy(options.threads, options.repeats), end="\n\n", flush=True)
        print(f"C in its worked example on GBSG2: {worked_example(options.threads):.3f}.\n")
    if "memory" in options.only and sys.platform == "linux":
        print(f"100 trees on 100,000 distinct times, with OOB score: {memory(options.threads)}.")


if __name__ == "__main__":
    main()
