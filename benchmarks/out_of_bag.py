"""What out-of-bag analysis costs beside a fit: python -m benchmarks.out_of_bag [--help]."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.datasets import make_classification, make_friedman1
from sklearn.inspection import permutation_importance

import bagwood

from . import markdown


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The least time of some runs, and a result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def tasks(n_rows: int) -> list[tuple[str, Any, Any, dict[str, Any]]]:
    classes = make_classification(n_rows, 20, n_informative=10, random_state=0)
    values = make_friedman1(n_rows, 20, noise=1, random_state=0)
    return [
        ("RandomForestClassifier", *classes, {"random_state": 0, "n_jobs": -1}),
        ("RandomForestRegressor", *values, {"random_state": 0, "n_jobs": -1, "max_features": 6}),
    ]


def beside_the_fit(name: str, X: Any, y: Any, settings: dict[str, Any]) -> list[str]:
    model = getattr(bagwood, name)(**settings)

    def score_and_curve() -> bagwood.OutOfBag:
        oob = bagwood.OutOfBag(model, X, y)
        oob.score(), oob.curve()
        return oob

    fit, _ = timed(lambda: model.fit(X, y), 2)
    curve, oob = timed(score_and_curve, 3)
    others = [timed(work)[0] for work in (oob.importance, oob.diversity)]
    return [name, markdown.duration(fit), *(markdown.times(t / fit) for t in (curve, *others))]


def beside_scikit_learn(name: str, X: Any, y: Any, settings: dict[str, Any]) -> list[str]:
    """It has no out-of-bag importance. Its users shuffle held-out rows, here once for a column."""
    (X, held_X), (y, held_y) = np.split(X, [len(X) * 3 // 4]), np.split(y, [len(y) * 3 // 4])
    ours, theirs = (getattr(home, name)(**settings).fit(X, y) for home in (bagwood, ensemble))
    our_time, found = timed(lambda: bagwood.OutOfBag(ours, X, y).importance(), 3)
    their_time, peer = timed(
        lambda: permutation_importance(theirs, held_X, held_y, n_repeats=1, random_state=0)
    )
    agreement = np.corrcoef(found.mean, peer.importances_mean)[0, 1]
    times = map(markdown.duration, (our_time, their_time))
    return [name, *times, markdown.times(their_time / our_time), f"{agreement:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--peer-rows", type=int, default=10_000)
    options = parser.parse_args()

    print(f"100 trees on {options.rows:,} rows of 20 columns, as multiples of the fit's time:\n")
    header = ["Model", "Fit", "Score and curve", "Importance", "Diversity"]
    print(markdown.table(header, [beside_the_fit(*task) for task in tasks(options.rows)]))
    print(f"\nImportance on {options.peer_rows:,} rows, a quarter held out for scikit-learn:\n")
    header = ["Model", "bagwood", "scikit-learn", "Speed-up", "Correlation of importances"]
    print(markdown.table(header, [beside_scikit_learn(*task) for task in tasks(options.peer_rows)]))


if __name__ == "__main__":
    main()
