"""Which rows a model is fitted on and which it is scored on, given a table's times and groups."""

import numpy as np
import polars as pl

from ..analysis.folds import Fold, find_units, shuffled_folds
from ..data.arrays import Floats, Indices
from ..tables.dataset import Dataset
from ..tables.messages import option
from ..tables.row_roles import as_floats
from ..tasks import TASKS, Task

LATE_SHARE = 0.2
FORWARD_FOLDS = 5
_LEAST_ROWS, _LEAST_DATES = 50, 5  # for a score that nobody asked for
_IN_ORDER = 0.9


def ordering_date(X: pl.DataFrame) -> pl.Series | None:
    """The date column that the rows are sorted by, if any: up or down, roughly or in blocks."""
    dates = [column for column in X if column.dtype == pl.Datetime]
    best = max(dates, key=_order, default=None)
    return best if best is not None and _order(best) >= _IN_ORDER else None


def _order(dates: pl.Series) -> float:
    """From about 0 in random order, to 1."""
    known = dates.drop_nulls()
    if len(known) < max(_LEAST_ROWS, len(dates) / 2) or known.n_unique() < _LEAST_DATES:
        return 0
    steps = np.sign(np.diff(as_floats(known)))
    in_blocks = max((steps > 0).sum(), (steps < 0).sum()) / np.count_nonzero(steps)
    roughly = np.corrcoef(known.rank().to_numpy(), np.arange(len(known)))[0, 1]
    # Each block ends in one step back. With enough steps, blocks of five dates beat chance.
    in_blocks += 0.1 * (np.count_nonzero(steps) >= 100)
    return float(max(in_blocks, abs(roughly)))


def latest_fifth(time: pl.Series) -> Fold:
    """Rows of the same time stay on one side."""
    times = as_floats(time)
    (start,) = _starts(times, np.array([1 - LATE_SHARE]))
    return np.flatnonzero(times < start), np.flatnonzero(times >= start)


def _starts(times: Floats, shares: Floats) -> Floats:
    """The times that have most nearly these shares of the rows before them."""
    values, sizes = np.unique(times[~np.isnan(times)], return_counts=True)
    if len(values) < 2:
        return values
    before = sizes.cumsum()[:-1] / sizes.sum()
    return values[1:][np.unique([np.abs(before - share).argmin() for share in shares])]


def forward_folds(data: Dataset, n_folds: int | None) -> list[Fold]:
    """Each fold is a stretch of time, and its model is fitted on all that came before."""
    assert data.time is not None
    times = as_floats(first_seen(data, data.time))
    wanted = min(n_folds or FORWARD_FOLDS, len(times))
    starts = _starts(times, np.linspace(0, 1, wanted + 2)[1:-1])
    folds = [
        (np.flatnonzero(times < start), np.flatnonzero((times >= start) & (times < end)))
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True)
    ]
    if data.groups is not None:
        folds = [_without_shared_groups(fold, data.groups.to_numpy()) for fold in folds]
    folds = [fold for fold in folds if min(map(len, fold)) >= 2]
    if len(folds) < (n_folds or 2):
        raise ValueError(
            f"{option('time')}: column {data.time.name!r} has too few different values, or too few "
            f"rows for each, to make {n_folds or 2} forward folds."
        )
    return folds


def _without_shared_groups(fold: Fold, groups: Indices) -> Fold:
    early, late = fold
    if np.isin(groups[early], groups[late]).mean() > 0.5:
        # Most groups last, so only some can be held out, or nothing would be left to fit on.
        shuffled = np.random.default_rng(len(early)).permutation(np.unique(groups[late]))
        late = late[np.isin(groups[late], shuffled[::3])]
    return early[~np.isin(groups[early], groups[late])], late


def random_folds(data: Dataset, n_folds: int | None, n_repeats: int, most: int) -> list[Fold]:
    task, targets = learn_task(data)
    return shuffled_folds(
        data.X, task, targets, data.groups, n_folds=n_folds, n_repeats=n_repeats, most=most
    )


def learn_task(data: Dataset) -> tuple[Task, Floats]:
    return TASKS[data.task].learn(data.y.to_numpy()[:, None])


def first_seen(data: Dataset, time: pl.Series) -> pl.Series:
    """Each row's time. A copy gets that of its earliest twin, or it would pass for a new row."""
    if time.name in data.X.columns:  # then copies have the same time already
        return time
    rows = pl.DataFrame({"time": time, "unit": find_units(data.X, *learn_task(data))})
    return rows.select(pl.min("time").over("unit")).to_series().rename(time.name)
