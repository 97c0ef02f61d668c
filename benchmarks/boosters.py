"""AutoForest's best-cut booster beside LightGBM, at equal settings and on one thread.

python -m benchmarks.boosters FOLDER

Tables of many classes are left out: we grow one tree for all classes, and LightGBM one for each.
"""

from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from bagwood.engine.booster import Booster, Sampler
from bagwood.engine.folds import Folds
from bagwood.engine.growing import Grower
from bagwood.engine.losses import LogLoss, SquaredError
from bagwood.fitting.auto.recipe import BEST_BOOSTER
from bagwood.tasks import Regression
from benchmarks.data import Data
from benchmarks.folds import arguments, tables
from benchmarks.markdown import duration, table, times
from benchmarks.measure import paired

ROUNDS, RATE = 200, 0.1
ALL_ROWS = 4  # a share of the rows so large that each is sure to be drawn

Scores = Callable[[NDArray[Any]], NDArray[Any]]


def ours(train: Data) -> Scores:
    """Fit one bag that holds every row."""
    n, columns = train.X.shape
    y = train.y.astype(float)
    start = 0 if train.n_classes else y.mean()
    booster = Booster(
        Grower(train.X, np.zeros(columns, np.uint32), Regression(1), y[:, None]),
        BEST_BOOSTER.settings(columns),
        LogLoss(2) if train.n_classes else SquaredError(),
        Sampler(Folds(y, np.ones(n), np.ones(n, np.uint8), 1), ALL_ROWS, seed=0),
        RATE,
    )
    trees, _ = booster.grow(np.full((1, n, 1), start, float), range(ROUNDS), threads=1)
    return lambda X: start + RATE * trees.sums(X, 1)[:, 0]


def theirs(train: Data) -> Scores:
    """Fit LightGBM with the same leaves, penalty and columns for each node."""
    columns = train.X.shape[1]
    settings = BEST_BOOSTER.settings(columns)
    parameters = {
        "objective": "binary" if train.n_classes else "regression",
        "boost_from_average": not train.n_classes,
        "learning_rate": RATE,
        "num_leaves": settings.max_leaves,
        "min_data_in_leaf": settings.min_leaf_rows,
        "lambda_l2": BEST_BOOSTER.l2,
        "feature_fraction_bynode": settings.max_features / columns,
        "num_threads": 1,
        "verbose": -1,
    }
    model = lightgbm.train(parameters, lightgbm.Dataset(train.X, train.y), ROUNDS)
    return lambda X: np.asarray(model.predict(X, raw_score=True))


def loss(scores: Scores, test: Data) -> float:
    """Return the squared error or the Brier score."""
    raw = scores(test.X)
    return test.loss(np.column_stack([expit(-raw), expit(raw)]) if test.n_classes else raw)


if __name__ == "__main__":
    args = arguments(__doc__, rows=100_000).parse_args()
    lines, ratios = [], []
    for name, data in tables(args.folder):
        if data.n_classes > 2:
            continue
        train, test = data[: args.rows].coded().split()
        own, peer = paired(partial(ours, train), partial(theirs, train), budget=2)
        ratios.append((peer / own, loss(theirs(train), test) / loss(ours(train), test)))
        lines.append([name, duration(own), *map(times, ratios[-1])])
    lines.append(
        ["Geometric mean", "", *map(times, map(geometric_mean, zip(*ratios, strict=True)))]
    )
    print(table(["Table", "Our fit", "LightGBM's / ours", "Its test loss / ours"], lines))
