"""Time each kind of SHAP value against the shap package on the very same trees.

Run it from the repository's root: python -m benchmarks.shap_speed
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import shap
from sklearn.datasets import make_classification, make_friedman1

import bagwood

from . import markdown

TRAINING_ROWS, COLUMNS, TREES = 10_000, 30, 10
BACKGROUND_ROWS = 100  # the most that shap takes without sampling
ROWS = {"path-dependent": 64, "interventional": 256, "interactions": 4}


def forests() -> Iterator[tuple[str, Any, Any]]:
    """Yield each case's name, its fitted forest, and rows that the forest has not seen."""
    cases = [
        ("Regression, fully grown", 0, {}),
        ("2 classes, fully grown", 2, {}),
        ("10 classes, fully grown", 10, {}),
        ("100 classes, fully grown", 100, {}),
        ("100 classes, 20 rows a leaf", 100, {"min_samples_leaf": 20}),
        ("Regression, depth 6", 0, {"max_depth": 6}),
        ("Regression, fully grown on 8 columns", 0, {"columns": 8}),
    ]
    for name, n_classes, settings in cases:
        size = 2 * TRAINING_ROWS, settings.pop("columns", COLUMNS)
        if n_classes:
            X, y = make_classification(*size, n_informative=15, n_classes=n_classes, random_state=0)
        else:
            X, y = make_friedman1(*size, noise=1, random_state=0)
        X = X.astype(np.float32)  # which is all the precision that the shap package keeps
        kind = bagwood.RandomForestClassifier if n_classes else bagwood.RandomForestRegressor
        forest = kind(TREES, n_jobs=1, random_state=0, **settings).fit(X[::2], y[::2])
        yield name, forest, X[1::2]


def peer(forest: Any, background: Any = None) -> Any:
    """Return the shap package's explainer of this forest."""
    trees = [
        {
            "children_left": nodes.children_left,
            "children_right": nodes.children_right,
            "children_default": nodes.children_left,
            "features": nodes.feature,
            "thresholds": at_most_in_float32(nodes.threshold),
            "values": nodes.value[:, 0] / len(forest),
            "node_sample_weight": nodes.weighted_n_node_samples.copy(),  # shap writes to it
        }
        for nodes in (tree.tree_ for tree in forest.estimators_)
    ]
    return shap.TreeExplainer({"trees": trees}, background)


def at_most_in_float32(thresholds: Any) -> Any:
    """Round down. Against a background, shap rounds to the nearest, which may be a row's value."""
    near = thresholds.astype(np.float32)
    return np.where(near > thresholds, np.nextafter(near, -np.inf), near).astype(float)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """Return the shortest of up to five runs, as many as begin within a second, and the result."""
    seconds: list[float] = []
    while len(seconds) < 5 and sum(seconds) < 1:
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def contenders(kind: str, forest: Any, background: Any) -> tuple[Any, Any]:
    """Return shap's function of the rows, and ours."""
    if kind == "interactions":
        explain = peer(forest).shap_interaction_values
        return explain, lambda rows: bagwood.shap_interaction_values(forest, rows).values
    background = background if kind == "interventional" else None
    theirs = partial(peer(forest, background).shap_values, check_additivity=False)
    return theirs, lambda rows: bagwood.shap_values(forest, rows, background).values


def measure(theirs: Any, ours: Any, rows: Any) -> list[str]:
    """Return one line of the table, without its name."""
    their_time, their_values = timed(lambda: theirs(rows))
    our_time, values = timed(lambda: ours(rows))
    return [
        markdown.duration(their_time),
        markdown.duration(our_time),
        markdown.times(their_time / our_time),
        markdown.times(timed(lambda: theirs(rows[:1]))[0] / timed(lambda: ours(rows[:1]))[0]),
        f"{np.abs(values - their_values).max():.0e}",
    ]


def main() -> None:
    """Print a table for each kind of value."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", nargs="+", choices=list(ROWS), default=list(ROWS))
    parser.add_argument("--rows", type=int, help=f"how many rows to explain (default: {ROWS})")
    options = parser.parse_args()
    print(
        f"{TREES} trees grown on {TRAINING_ROWS:,} synthetic rows of {COLUMNS} columns; "
        f"{BACKGROUND_ROWS} background rows. CPU time on one core, beside shap {shap.__version__}."
    )
    cases = list(forests())
    header = ["Forest", "shap", "bagwood", "Speed-up", "For one row", "Largest difference"]
    for kind in options.kind:
        count = options.rows or ROWS[kind]
        lines = [
            [name, *measure(*contenders(kind, forest, rows[-BACKGROUND_ROWS:]), rows[:count])]
            for name, forest, rows in cases
            if kind == "path-dependent" or not name.startswith("100")  # shap would take minutes
        ]
        print(f"\n{kind.capitalize()}, {count} rows:\n\n{markdown.table(header, lines)}")


if __name__ == "__main__":
    main()
