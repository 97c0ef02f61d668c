"""Time `shap_values` against the shap package on the very same trees.

Run it from the repository's root: python -m benchmarks.shap_speed
"""

import argparse
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import shap
from sklearn.datasets import make_classification, make_friedman1

import bagwood

from . import markdown

TRAINING_ROWS, COLUMNS, TREES = 10_000, 30, 10


def forests() -> Iterator[tuple[str, Any, Any]]:
    """Yield each case's name, its fitted forest, and rows that the forest has not seen."""
    cases = [
        ("Regression, fully grown", 0, {}),
        ("2 classes, fully grown", 2, {}),
        ("10 classes, fully grown", 10, {}),
        ("100 classes, fully grown", 100, {}),
        ("100 classes, 20 rows a leaf", 100, {"min_samples_leaf": 20}),
        ("Regression, depth 6", 0, {"max_depth": 6}),
    ]
    for name, n_classes, settings in cases:
        size = 2 * TRAINING_ROWS, COLUMNS
        if n_classes:
            X, y = make_classification(*size, n_informative=15, n_classes=n_classes, random_state=0)
        else:
            X, y = make_friedman1(*size, noise=1, random_state=0)
        X = X.astype(np.float32)  # which is all the precision that the shap package keeps
        kind = bagwood.RandomForestClassifier if n_classes else bagwood.RandomForestRegressor
        forest = kind(TREES, random_state=0, **settings).fit(X[::2], y[::2])
        yield name, forest, X[1::2]


def peer(forest: Any) -> Any:
    """Return the shap package's explainer of this forest."""
    trees = [
        {
            "children_left": nodes.children_left,
            "children_right": nodes.children_right,
            "children_default": nodes.children_left,
            "features": nodes.feature,
            "thresholds": nodes.threshold,
            "values": nodes.value[:, 0] / len(forest),
            "node_sample_weight": nodes.weighted_n_node_samples,
        }
        for nodes in (tree.tree_ for tree in forest.estimators_)
    ]
    return shap.TreeExplainer({"trees": trees})


def timed(explain: Callable[[Any], Any], rows: Any) -> tuple[float, Any]:
    """Return the shortest of up to five runs, as many as begin within a second, and the values."""
    seconds: list[float] = []
    while len(seconds) < 5 and sum(seconds) < 1:
        start = time.perf_counter()
        values = explain(rows)
        seconds.append(time.perf_counter() - start)
    return min(seconds), values


def measure(forest: Any, rows: Any) -> list[str]:
    """Return one line of the table, without its name."""
    explainer = peer(forest)

    def theirs(rows: Any) -> Any:
        return explainer.shap_values(rows, check_additivity=False)

    def ours(rows: Any) -> Any:
        return bagwood.shap_values(forest, rows).values

    their_time, their_values = timed(theirs, rows)
    forest.set_params(n_jobs=-1)
    all_cores, values = timed(ours, rows)
    forest.set_params(n_jobs=1)
    one_core = timed(ours, rows)[0]
    return [
        markdown.duration(their_time),
        markdown.duration(one_core),
        markdown.times(their_time / one_core),
        markdown.times(their_time / all_cores),
        markdown.times(timed(theirs, rows[:1])[0] / timed(ours, rows[:1])[0]),
        f"{np.abs(values - their_values).max():.0e}",
    ]


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=64, help="how many rows to explain")
    count = parser.parse_args().rows
    print(
        f"{count} rows explained; {TREES} trees grown on {TRAINING_ROWS:,} synthetic rows of "
        f"{COLUMNS} columns. shap {shap.__version__} uses one core.\n"
    )
    header = ["Forest", "shap", "bagwood, one core", "Speed-up", "On all cores", "For one row"]
    lines = [[name, *measure(forest, rows[:count])] for name, forest, rows in forests()]
    print(markdown.table([*header, "Largest difference"], lines))


if __name__ == "__main__":
    main()
