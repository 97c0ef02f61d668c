"""Boruta, and R's ranger and party. Each runs on one thread, and its answers are kept on disk."""

import io
import os
import subprocess
import time
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from benchmarks.selection.tables import proxies, simulate

RSCRIPT = os.environ.get("RSCRIPT", "Rscript")
cached = joblib.Memory(os.environ.get("PEER_CACHE", "build/selection"), verbose=0).cache

RANGER = """
if (length(unique(d$y)) == 2) d$y <- factor(d$y)
forest <- ranger::ranger(y ~ ., d, importance = "impurity_corrected", num.threads = 1, seed = 1)
cat(suppressWarnings(ranger::importance_pvalues(forest, method = "janitza"))[, "pvalue"])
"""
PARTY = """
set.seed(1)
forest <- party::cforest(y ~ ., d, controls = party::cforest_unbiased(ntree = 30, mtry = 3))
cat(party::varimp(forest), party::varimp(forest, conditional = TRUE, threshold = 0.95))
"""


def as_numbers(X: Any) -> Any:
    """Text as codes and gaps as the median, since the peers take no raw frame."""
    frame = pd.DataFrame(X).apply(lambda x: x if x.dtype.kind in "fb" else x.factorize()[0])
    return frame.fillna(frame.median()).to_numpy(float)


def run_r(script: str, X: Any, y: Any) -> Any:
    table = pd.DataFrame(as_numbers(X)).add_prefix("x").assign(y=1.0 * y).to_csv(index=False)
    command = [RSCRIPT, "-e", f'd <- read.csv(file("stdin")){script}']
    done = subprocess.run(command, input=table, capture_output=True, text=True, check=True)
    return np.loadtxt(io.StringIO(done.stdout))


@cached
def boruta(setting: str, seed: int) -> tuple[Any, float]:
    """The confirmed columns and the CPU seconds, with the depth that Boruta's README advises."""
    from boruta import BorutaPy

    X, y, *_ = simulate(setting, seed)
    kind = RandomForestClassifier if len(np.unique(y)) == 2 else RandomForestRegressor
    peer = BorutaPy(kind(max_depth=5, max_features="sqrt"), n_estimators="auto", random_state=0)
    start = time.process_time()
    return peer.fit(as_numbers(X), y).support_, time.process_time() - start


@cached
def ranger(setting: str, seed: int) -> Any:
    """Janitza's p-values."""
    X, y, *_ = simulate(setting, seed)
    return run_r(RANGER, X, y)


@cached
def party(seed: int, rows: int) -> Any:
    """Plain and conditional importance, as rises in squared error."""
    return run_r(PARTY, *proxies(seed, rows)).reshape(2, -1)
