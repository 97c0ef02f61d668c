"""The tables to measure on: generated ones, and Parquet files whose last column is the label."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types
from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1

MOST_INTEGER_CLASSES = 20  # an integer label with more values than this is a quantity


@dataclass(frozen=True)
class Data:
    """Shuffled rows, with classes as codes from 0. `n_classes` is 0 in regression."""

    X: Any
    y: NDArray[Any]
    n_classes: int
    weights: NDArray[np.float64] | None = None

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Self:
        X = self.X.iloc[rows] if isinstance(self.X, pd.DataFrame) else self.X[rows]
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, X=X, y=self.y[rows], weights=weights)

    def split(self) -> tuple[Self, Self]:
        """Return four fifths of the rows to train on, and the rest to test on."""
        cut = len(self.y) * 4 // 5
        return self[:cut], self[cut:]

    @property
    def mixed(self) -> bool:
        """Whether any column holds text or categories."""
        return isinstance(self.X, pd.DataFrame) and any(
            not (types.is_numeric_dtype(t) or types.is_datetime64_any_dtype(t))
            for t in self.X.dtypes
        )

    def coded(self, keep_missing: bool = False) -> Self:
        """Return a frame as a float32 array: text as level codes, and gaps filled by the median."""
        if not isinstance(self.X, pd.DataFrame):
            return self
        frame = self.X.apply(_as_numbers)
        if not keep_missing:
            frame = frame.fillna(frame.median()).fillna(0)
        return replace(self, X=np.ascontiguousarray(frame, dtype=np.float32))

    def loss(self, predicted: NDArray[Any]) -> float:
        """Return the squared error: of values, or of class probabilities (the Brier score)."""
        truth = np.eye(self.n_classes)[self.y] if self.n_classes else self.y
        return float(np.sum((predicted.reshape(truth.shape) - truth) ** 2) / len(truth))


def _as_numbers(column: pd.Series) -> pd.Series:
    if types.is_numeric_dtype(column):
        return column.astype(float)
    if types.is_datetime64_any_dtype(column):
        return (column - column.min()).dt.total_seconds()
    return column.astype("category").cat.codes.where(column.notna())


def read(path: Path) -> Data:
    """Read a Parquet file's labelled rows. Text, booleans and a few integers are classes."""
    frame = pd.read_parquet(path)
    frame = frame[frame.iloc[:, -1].notna()].sample(frac=1, random_state=0, ignore_index=True)
    X, label = frame.iloc[:, :-1], frame.iloc[:, -1]
    many = label.nunique() > MOST_INTEGER_CLASSES
    if types.is_float_dtype(label) or (types.is_integer_dtype(label) and many):
        return Data(X, label.to_numpy(float), n_classes=0)
    codes, classes = pd.factorize(label, sort=True)
    return Data(X, codes, len(classes))


def classes(rows: int, columns: int, n_classes: int = 2) -> Data:
    """Generate Gaussian clusters, enough for `rows` training rows."""
    X, y = make_classification(
        rows * 5 // 4,
        columns,
        n_informative=min(columns // 2, 20),
        n_classes=n_classes,
        random_state=0,
    )
    return Data(X.astype(np.float32), y, n_classes)


def friedman(rows: int, columns: int) -> Data:
    """Generate Friedman's first regression problem, enough for `rows` training rows."""
    X, y = make_friedman1(rows * 5 // 4, columns, noise=1, random_state=0)
    return Data(X.astype(np.float32), y, n_classes=0)


def weighted(rows: int, columns: int) -> Data:
    """Generate two classes with log-normal row weights."""
    data = classes(rows, columns)
    return replace(data, weights=np.random.default_rng(0).lognormal(size=len(data.y)))


def messy(rows: int) -> Data:
    """Generate a frame of six numeric and four text columns, with a twentieth of it missing."""
    data, rng = classes(rows, 10), np.random.default_rng(0)
    frame = pd.DataFrame(data.X).add_prefix("x")
    for name, levels in {"x0": 3, "x1": 10, "x2": 50, "x3": 500}.items():
        words = np.array([f"level {i}" for i in rng.permutation(levels)])
        frame[name] = words[pd.qcut(frame[name], levels, labels=False)]
    return replace(data, X=frame.mask(rng.random(frame.shape) < 0.05))


def sparse_words(rows: int, columns: int, density: float) -> Data:
    """Generate a sparse matrix, and two classes by the sign of a random linear score."""
    rng = np.random.default_rng(0)
    shape = (rows * 5 // 4, columns)
    X = sparse.random_array(shape, density=density, format="csr", dtype=np.float32, rng=rng)
    effects = rng.standard_t(2, columns)  # heavy tails: a few columns matter much
    return Data(X, (X @ effects > 0).astype(int), n_classes=2)
