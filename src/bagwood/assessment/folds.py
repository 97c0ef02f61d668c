"""Which rows a model is fitted on and which it is scored on, given a table's times and groups."""

import numpy as np
import polars as pl

from ..analysis import folds
from ..analysis.folds import Fold, find_units, shuffled_folds, time_starts
from ..data.arrays import Floats
from ..tables.dataset import Dataset
from ..tables.given import native
from ..tables.messages import option
from ..tables.row_roles import as_floats
from ..tasks import TASKS, Survival, Task

LATE_SHARE = 0.2


def latest_fifth(time: pl.Series) -> Fold:
    """Rows of the same time stay on one side."""
    times = as_floats(time)
    (start,) = time_starts(times, np.array([1 - LATE_SHARE]))
    return np.flatnonzero(times < start), np.flatnonzero(times >= start)


def forward_folds(data: Dataset, n_folds: int | None) -> list[Fold]:
    assert data.time is not None
    copies = find_units(native(data.X), *learn_task(data))
    groups = None if data.groups is None else data.groups.to_numpy()
    subject = f"{option('time')}: column {data.time.name!r}"
    return folds.forward_folds(as_floats(data.time), copies, groups, n_folds, subject)


def random_folds(data: Dataset, n_folds: int | None, n_repeats: int, most: int) -> list[Fold]:
    task, targets = learn_task(data)
    return shuffled_folds(
        native(data.X), task, targets, data.groups, n_folds=n_folds, n_repeats=n_repeats, most=most
    )


def learn_task(data: Dataset) -> tuple[Task, Floats]:
    if data.y.dtype == pl.Struct:
        return Survival.learn(data.y.to_numpy())
    return TASKS[data.task].learn(data.y.to_numpy()[:, None])


def first_seen(data: Dataset, time: pl.Series) -> pl.Series:
    """Each row's time. A copy gets that of its earliest twin, or it would pass for a new row."""
    if time.name in data.X.columns:  # then copies have the same time already
        return time
    rows = pl.DataFrame({"time": time, "unit": find_units(native(data.X), *learn_task(data))})
    return rows.select(pl.min("time").over("unit")).to_series().rename(time.name)
