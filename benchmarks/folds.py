"""Cross-validation over a folder of tables, for the benchmarks that measure accuracy."""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import bagwood
from benchmarks.data import Data, read

FOLDS = 5
ENOUGH_TEST_ROWS = 3000


def arguments(description: str | None, rows: int) -> argparse.ArgumentParser:
    """Return a parser for a folder and the most rows to take from each of its tables."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="Parquet files whose last column is the label")
    parser.add_argument("--rows", type=int, default=rows, help="the most rows of each table")
    return parser


def tables(folder: Path) -> Iterator[tuple[str, Data]]:
    """Yield each table's name and shuffled rows."""
    if not (paths := sorted(folder.glob("*.parquet"))):
        raise SystemExit(f"{folder} holds no Parquet files.")
    for path in paths:
        yield path.stem, read(path)


def folds(data: Data) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Yield the training and test rows of five folds, or of as many as test enough rows."""
    fold = np.arange(len(data.y)) % FOLDS
    for k in range(min(math.ceil(ENOUGH_TEST_ROWS * FOLDS / len(fold)), FOLDS)):
        yield np.flatnonzero(fold != k), np.flatnonzero(fold == k)


def forest(train: Data, library: Any = bagwood, **params: Any) -> Any:
    """Fit a library's random forest."""
    kind = library.RandomForestClassifier if train.n_classes else library.RandomForestRegressor
    return kind(random_state=0, **params).fit(train.X, train.y)


def loss(model: Any, test: Data) -> float:
    """Return a fitted model's squared error or Brier score."""
    if not test.n_classes:
        return test.loss(model.predict(test.X))
    shares = np.zeros((len(test.y), test.n_classes))
    shares[:, model.classes_] = model.predict_proba(test.X)
    return test.loss(shares)
