"""Time `partial_dependence` against scikit-learn's brute force on the very same model and grid.

Run it from the repository's root: python -m benchmarks.dependence_speed
"""

import argparse
from collections.abc import Iterator
from typing import Any

import joblib
import numpy as np
import pandas as pd
import sklearn.inspection
from sklearn.datasets import make_friedman1

import bagwood

from . import markdown
from .shap_speed import timed

TRAINING_ROWS, COLUMNS, TREES = 10_000, 20, 30


def cases(n_rows: int) -> Iterator[tuple[str, Any, Any, list[str], int]]:
    """Yield each case's name, fitted model, new rows, columns and points for each."""
    numbers, y = make_friedman1(TRAINING_ROWS + n_rows, COLUMNS, noise=1, random_state=0)
    X = pd.DataFrame(numbers).add_prefix("x")
    X["level"] = pd.Categorical((X.pop("x4") * 20).astype(int).map("level {}".format))
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta((X.pop("x2") * 1000).round(), "D")
    rows, X, y = X[TRAINING_ROWS:], X[:TRAINING_ROWS], y[:TRAINING_ROWS]
    labels = np.digitize(y, np.quantile(y, [0.25, 0.5, 0.75]))

    forest = bagwood.RandomForestRegressor(TREES, random_state=0).fit(X, y)
    yield "Regression forest, its strongest column", forest, rows, ["x3"], 100
    yield "Regression forest, a column of noise", forest, rows, ["x9"], 100
    yield "Regression forest, a date", forest, rows, ["day"], 100
    yield "Regression forest, 20 levels", forest, rows, ["level"], 100
    yield "Regression forest, a pair, 20 × 20", forest, rows, ["x0", "x1"], 20
    for name, model, target in (
        ("Forest of 4 classes", bagwood.RandomForestClassifier(TREES), labels),
        ("AdaBoost of 4 classes", bagwood.AdaBoostClassifier(), labels),
        ("AdaBoost for regression", bagwood.AdaBoostRegressor(), y),
    ):
        model.set_params(random_state=0).fit(X, target)
        yield f"{name}, its strongest column", model, rows, ["x3"], 100


def measure(model: Any, rows: Any, columns: list[str], points: int) -> list[str]:
    """Return one line of the table, without its name."""
    ours, result = timed(lambda: bagwood.partial_dependence(model, rows, columns, points))
    grid = dict(zip(columns, result.grid_values, strict=True))
    theirs, expected = timed(
        lambda: sklearn.inspection.partial_dependence(
            model, rows, columns, custom_values=grid, method="brute"
        )
    )
    difference = np.abs(result.average - expected["average"]).max()
    times = map(markdown.duration, (theirs, ours))
    return [*times, markdown.times(theirs / ours), f"{difference:.0e}"]


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="how many rows to average over")
    n_rows = parser.parse_args().rows
    print(
        f"{n_rows:,} new rows; forests of {TREES} trees grown on {TRAINING_ROWS:,} synthetic rows "
        f"of {COLUMNS} columns. CPU time on one core.\n"
    )
    with joblib.parallel_config(n_jobs=1):
        lines = [[name, *measure(*case)] for name, *case in cases(n_rows)]
    print(
        markdown.table(["Case", "Brute force", "bagwood", "Speed-up", "Largest difference"], lines)
    )


if __name__ == "__main__":
    main()
