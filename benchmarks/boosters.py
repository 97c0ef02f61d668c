"""AutoForest's booster beside LightGBM: the time that each takes to reach the same test loss.

python -m benchmarks.boosters FOLDER [TABLE ...]

Each library boosts the same two bags side by side, one on each of two threads, with the same rate,
leaves, penalty and columns for each node. Times include ranking or binning the table. The goal is
the higher of the two libraries' least losses. Ours draws half the rows for each tree. LightGBM is
run with all rows and with half, and its quicker run counts. For random cuts it has `extra_trees`.
With many classes we grow one tree for all, and LightGBM one for each.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from statistics import geometric_mean
from time import perf_counter
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from bagwood.engine.booster import Booster, Codes, Plan
from bagwood.engine.folds import Folds
from bagwood.engine.growing import Grower
from bagwood.engine.losses import LogLoss, Loss, SquaredError
from bagwood.fitting.auto.recipe import BEST_BOOSTER, RANDOM_BOOSTER
from bagwood.tasks import Regression
from benchmarks.data import Data
from benchmarks.folds import arguments, tables
from benchmarks.markdown import duration, table, times

BAGS, FOLDS, RATE, BATCH, TEST_ROWS = 2, 10, 0.1, 10, 4000

Curve = NDArray[np.float64]  # after each batch of rounds: the seconds so far, and the test loss


def ours(train: Data, test: Data, plan: Plan, batches: int) -> Curve:
    """Boost both bags."""
    n, columns = train.X.shape
    y, loss = train.y.astype(float), loss_of(train)
    start = perf_counter()
    folds = Folds(y, np.ones(n), (np.arange(n) % FOLDS).astype(np.uint8), BAGS)
    prior = loss.prior(y, folds.weights)
    codes = Codes(Grower(train.X, np.zeros(columns, np.uint32), Regression(1), y[:, None]), BAGS)
    booster = Booster(codes, folds, loss, plan, np.broadcast_to(prior, (BAGS, n, loss.width)), 0)
    grown = [(booster.grow(BATCH, BAGS)[0], perf_counter() - start) for _ in range(batches)]
    losses = [
        losses_of(
            (RATE * trees[first : first + BATCH].sums(test.X, BAGS) for trees, _ in grown),
            test,
            prior,
        )
        for first in range(0, BAGS * BATCH, BATCH)
    ]
    return np.column_stack([[seconds for _, seconds in grown], np.mean(losses, axis=0)])


def theirs(train: Data, test: Data, plan: Plan, batches: int, row_share: float) -> Curve:
    """Boost both bags with LightGBM, which bins the table once for both."""
    width = loss_of(train).width
    parameters = {
        "objective": "multiclass" if width > 1 else "binary" if train.n_classes else "regression",
        "num_class": width,
        "learning_rate": plan.rate,
        "num_leaves": plan.max_leaves,
        "min_data_in_leaf": plan.min_leaf_rows,
        "lambda_l2": plan.l2,
        "feature_fraction_bynode": plan.max_features / train.X.shape[1],
        "extra_trees": plan.random_cuts,
        "bagging_fraction": row_share,
        "bagging_freq": int(row_share < 1),
        "num_threads": 1,
        "verbose": -1,
    }
    start = perf_counter()
    rows = lightgbm.Dataset(train.X, train.y, params=parameters | {"num_threads": BAGS}).construct()
    fold = np.arange(len(train.y)) % FOLDS
    bags = [rows.subset(np.flatnonzero(fold != bag), parameters) for bag in range(BAGS)]

    def boost(bag: lightgbm.Dataset) -> tuple[lightgbm.Booster, list[float]]:
        model, seconds = lightgbm.Booster(parameters, bag), []
        for _ in range(batches * BATCH):
            model.update()
            seconds.append(perf_counter() - start)
        return model, seconds[BATCH - 1 :: BATCH]

    with ThreadPoolExecutor(BAGS) as pool:
        models, seconds = zip(*pool.map(boost, bags), strict=True)
    firsts = range(0, batches * BATCH, BATCH)
    losses = [
        losses_of((model.predict(test.X, k, BATCH, True, num_threads=BAGS) for k in firsts), test)
        for model in models
    ]
    return np.column_stack([np.max(seconds, axis=0), np.mean(losses, axis=0)])


def loss_of(data: Data) -> Loss:
    """Return what both libraries minimise."""
    return LogLoss(data.n_classes) if data.n_classes else SquaredError()


def losses_of(steps: Iterable[NDArray[Any]], test: Data, start: Any = 0) -> list[float]:
    """Return the squared error or Brier score after each step of the scores."""
    loss = loss_of(test)
    scores = start + np.cumsum([np.reshape(step, (-1, loss.width)) for step in steps], axis=0)
    return [float(np.mean((loss.means(x) - loss.encode(test.y)) ** 2)) for x in scores]


def seconds_to(goal: float, curve: Curve) -> float:
    """Return when the loss first falls to the goal."""
    return float(curve[curve[:, 1] <= goal, 0].min(initial=np.inf))


if __name__ == "__main__":
    parser = arguments(__doc__, rows=100_000)
    parser.add_argument("names", nargs="*", help="the tables to take; all by default")
    parser.add_argument("--rounds", type=int, default=150)
    args = parser.parse_args()
    lines, ratios, batches = [], [], args.rounds // BATCH
    for name, data in tables(args.folder):
        if args.names and name not in args.names:
            continue
        data = data[: args.rows].coded(keep_missing=True)
        if not data.n_classes:
            data = Data(data.X, (data.y - data.y.mean()) / data.y.std(), 0)
        train, test = data.split()
        for shape in BEST_BOOSTER, RANDOM_BOOSTER:
            plan = shape.plan(train.X.shape[1], RATE, row_share=0.5)
            task = train, test[:TEST_ROWS], plan, batches
            own, peers = ours(*task), [theirs(*task, share) for share in (1, 0.5)]
            least, peers_least = own[:, 1].min(), min(peer[:, 1].min() for peer in peers)
            goal = max(least, peers_least)
            seconds = seconds_to(goal, own)
            speed = min(seconds_to(goal, peer) for peer in peers) / seconds
            by_round = min(peer[-1, 0] for peer in peers) / own[-1, 0]
            ratios.append((speed, by_round, peers_least / least))
            cuts = "random" if shape.random_cuts else "best"
            lines.append([name, cuts, duration(seconds), *map(times, ratios[-1])])
    means = map(geometric_mean, zip(*ratios, strict=True))
    lines.append(["Geometric mean", "", "", *map(times, means)])
    peer = ["LightGBM's / ours, at equal loss", "at equal rounds", "Its least loss / ours"]
    print(table(["Table", "Cuts", "Our time", *peer], lines))
