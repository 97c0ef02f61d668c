"""Intervals, class sets and quantiles, the last against the quantile-forest package.

python -m benchmarks.uncertainty FOLDER            coverage and pinball loss on every table
python -m benchmarks.uncertainty FOLDER --speed    time, on regressions of 10,000 rows and more
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from quantile_forest import RandomForestQuantileRegressor

from benchmarks.data import Data
from benchmarks.folds import arguments, folds, forest, tables
from benchmarks.libraries import candidates
from benchmarks.markdown import number, table, times

COVERAGE = 0.9
LEVELS = [0.05, 0.5, 0.95]
LARGE = 10_000
KEPT = {"every target": None, "one target a leaf (its default)": 1}


def pinball(y: NDArray[Any], quantiles: NDArray[Any]) -> float:
    """Return the mean pinball loss of predictions at `LEVELS`."""
    errors = y[:, None] - quantiles
    return float(np.mean(errors * (np.array(LEVELS) - (errors < 0))))


def peer(train: Data, **params: Any) -> Any:
    """Fit the package's forest, which by default keeps one target of each leaf."""
    return RandomForestQuantileRegressor(random_state=0, **params).fit(train.X, train.y)


def intervals(data: Data) -> list[str]:
    """Return one regression's cells: ours beside intervals of constant width, and the peer."""
    coded, results, pinballs = data.coded(), [], np.zeros(2)
    for train, test in folds(data):
        model = forest(data[train], uncertainty=True, oob_score=True)
        X, y = data[test].X, data[test].y
        predicted, (low, high) = model.predict(X), model.predict_interval(X, COVERAGE).T
        reach = np.quantile(abs(model.oob_prediction_ - data[train].y), COVERAGE)
        inside = [(low <= y) & (y <= high), abs(y - predicted) <= reach]
        results.append([predicted, *inside, (high - low) / (2 * reach)])
        theirs = peer(coded[train]).predict(coded[test].X, LEVELS)
        pinballs += pinball(y, model.predict_quantiles(X, LEVELS)), pinball(y, theirs)
    predicted, ours, constant, width = np.hstack(results)
    top = predicted >= np.quantile(predicted, 2 / 3)
    shares = [f"{x.mean():.1%}" for x in (ours, ours[top], constant[top])]
    return [f"{len(ours):,}", *shares, f"{width.mean():.2f}", f"{pinballs[0] / pinballs[1]:.2f}"]


def sets(data: Data) -> list[str]:
    """Return one classification's cells."""
    results = []
    for train, test in folds(data):
        model, X, y = forest(data[train], uncertainty=True), data[test].X, data[test].y
        chosen = model.predict_set(X, COVERAGE)
        held = (chosen & (model.classes_ == y[:, None])).any(axis=1)
        results.append([model.predict(X) == y, held, chosen.sum(axis=1)])
    accuracy, coverage, size = np.hstack(results).mean(axis=1)
    return [f"{accuracy:.1%}", f"{coverage:.1%}", f"{size:.2f}"]


def accuracy(folder: Path, most_rows: int) -> str:
    """Return a table for the regressions, and one for the classifications."""
    found = [(name, data[:most_rows]) for name, data in tables(folder)]
    values = table(
        ["Table", "Test rows", "Covered", "Top third", "Top third, constant", "Width", "Pinball"],
        ([name, *intervals(data)] for name, data in found if not data.n_classes),
    )
    classes = table(
        ["Table", "Accuracy", "Covered", "Classes in a set"],
        ([name, *sets(data)] for name, data in found if data.n_classes),
    )
    return f"{values}\n\n{classes}"


def measure(fit: Callable[[], Callable[[Any], NDArray[Any]]], test: Data) -> NDArray[np.float64]:
    """Return the seconds to fit, the seconds to predict, and the pinball loss."""
    start = perf_counter()
    predict = fit()
    middle = perf_counter()
    predicted = predict(test.X)
    return np.array([middle - start, perf_counter() - middle, pinball(test.y, predicted)])


def race(data: Data, leaf: int) -> dict[str, NDArray[np.float64]]:
    """Return the peer's figures over ours: with all of a leaf's targets, and with one."""
    coded, half = data.coded(), len(data.y) // 2
    train, test = coded[:half], coded[half:]
    equal = {
        "n_estimators": 50,
        "max_features": candidates(train),
        "min_samples_leaf": leaf,
        "n_jobs": 2,
    }

    def ours() -> Callable[[Any], NDArray[Any]]:
        return partial(forest(train, uncertainty=True, **equal).predict_quantiles, quantiles=LEVELS)

    def theirs(kept: int | None) -> Callable[[Any], NDArray[Any]]:
        model = peer(train, max_samples_leaf=kept, **equal)
        return partial(model.predict, quantiles=LEVELS, weighted_leaves=kept is None)

    own = measure(ours, test)
    return {name: measure(partial(theirs, kept), test) / own for name, kept in KEPT.items()}


def speed(folder: Path, most_rows: int) -> str:
    """Return geometric means at equal settings: 50 trees, d/3 columns and 2 threads."""
    found = [
        data[:most_rows]
        for _, data in tables(folder)
        if not data.n_classes and len(data.y) >= LARGE
    ]
    if not found:
        raise SystemExit(f"{folder} holds no regression of {LARGE:,} rows.")
    lines = []
    for leaf in (1, 5):
        races = [race(data, leaf) for data in found]
        for name in KEPT:
            fit, predict, loss = map(geometric_mean, np.transpose([x[name] for x in races]))
            lines.append([name, leaf, times(fit), times(predict), number(1 / loss)])
    return table(
        ["quantile-forest keeps", "Least leaf", "Fit", "Predict", "Pinball loss ratio"], lines
    )


if __name__ == "__main__":
    parser = arguments(__doc__, rows=20_000)
    parser.add_argument("--speed", action="store_true")
    args = parser.parse_args()
    print((speed if args.speed else accuracy)(args.folder, args.rows))
