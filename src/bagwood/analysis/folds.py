"""Folds in which a row stays with its copies and its group, as it does in the bags."""

from itertools import pairwise

import numpy as np
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold

from ..data.arrays import Floats, Indices
from ..data.schema import Schema
from ..fitting.sampling import join_copies, number_groups
from ..model.training import Training
from ..tasks import Task

Fold = tuple[Indices, Indices]  # the rows to fit on, and those to score
FORWARD_FOLDS = 5


def find_units(X: object, task: Task, targets: Floats, groups: object = None) -> Indices:
    """A number from 0 for each row, which it shares with its copies and its group."""
    rows = np.arange(len(targets))
    data = Training(Schema(None, ()), task, X, targets, None, encoded=False)
    units = join_copies(data, rows, None if groups is None else number_groups(groups, len(rows)))
    return rows if units is None else units.astype(np.intp)


def shuffled_folds(
    X: object,
    task: Task,
    targets: Floats,
    groups: object = None,
    *,
    n_folds: int | None = None,
    n_repeats: int = 1,
    most: int = 10,
) -> list[Fold]:
    """By default `most` folds, or as many as a tiny table allows."""
    units = find_units(X, task, targets, groups)
    y = targets[np.unique(units, return_index=True)[1], 0]  # of each unit
    stratify = bool(task.classes) and groups is None  # a group may hold several classes
    if groups is not None:
        possible, found = len(y), f"{len(y)} groups are too few"
        most = min(most, len(units) // 4)
    elif stratify:
        possible = int(np.bincount(y.astype(np.intp)).max())
        found = f"Too few rows: the largest class has {possible} distinct ones, not enough"
    else:  # R² needs two rows in a fold
        possible, found = len(y) // 2, f"Too few rows: {len(y)} distinct ones are not enough"
    if n_folds is None:
        n_folds = max(2, min(most, possible))
    if n_folds > possible:
        raise ValueError(f"{found} for {n_folds} folds.")
    splitter = RepeatedStratifiedKFold if stratify else RepeatedKFold
    splits = splitter(n_splits=n_folds, n_repeats=n_repeats, random_state=1).split(y, y)
    masks = (np.isin(units, tested) for _, tested in splits)
    return [(np.flatnonzero(~is_tested), np.flatnonzero(is_tested)) for is_tested in masks]


def forward_folds(
    times: Floats, copies: Indices, groups: Indices | None, n_folds: int | None, subject: str
) -> list[Fold]:
    """Each fold is a stretch of time, and its model is fitted on all that came before.

    `copies` are from `find_units`. An error speaks of the times as the `subject`.
    """
    first_seen = np.full(copies.max() + 1, np.nan)
    np.fmin.at(first_seen, copies, times)
    times = first_seen[copies]  # or a copy would pass for a new row
    wanted = min(n_folds or FORWARD_FOLDS, len(times))
    starts = time_starts(times, np.linspace(0, 1, wanted + 2)[1:-1])
    folds = [
        (np.flatnonzero(times < start), np.flatnonzero((times >= start) & (times < end)))
        for start, end in pairwise([*starts, np.inf])
    ]
    if groups is not None:
        folds = [_without_shared_groups(fold, groups) for fold in folds]
    folds = [fold for fold in folds if min(map(len, fold)) >= 2]
    if len(folds) < (n_folds or 2):
        raise ValueError(
            f"{subject} has too few different values, or too few rows for each, to make "
            f"{n_folds or 2} forward folds."
        )
    return folds


def time_starts(times: Floats, shares: Floats) -> Floats:
    """The times that have most nearly these shares of the rows before them."""
    values, sizes = np.unique(times[~np.isnan(times)], return_counts=True)
    if len(values) < 2:
        return values
    before = sizes.cumsum()[:-1] / sizes.sum()
    return values[1:][np.unique([np.abs(before - share).argmin() for share in shares])]


def _without_shared_groups(fold: Fold, groups: Indices) -> Fold:
    early, late = fold
    if len(early) and np.isin(groups[early], groups[late]).mean() > 0.5:
        # Most groups last, so only some can be held out, or nothing would be left to fit on.
        shuffled = np.random.default_rng(len(early)).permutation(np.unique(groups[late]))
        late = late[np.isin(groups[late], shuffled[::3])]
    return early[~np.isin(groups[early], groups[late])], late
