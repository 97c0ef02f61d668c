"""Which equal rows are copies of one observation, and which repeat by nature.

A copy must stay in the same bag or fold as its twin, or it gives the answer away. But where rows
repeat by nature, new rows repeat them too, and holding them out together would mark the model down.
docs/algorithms.md gives the rules in words.
"""

import pickle
from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Indices, Matrix
from .kernel import core, view_of

FEWEST_ROWS = 12  # distinct ones, for a pattern in their counts to be no accident
OFTEN = 6


def hash_rows(X: Matrix, seed: int = 0) -> NDArray[np.uint64]:
    """Equal rows hash alike in any type or layout, dense or sparse."""
    hashes = np.empty(X.shape[0], np.uint64)
    view_of(X).hash_rows(seed, hashes)
    return hashes


def hash_items(items: Iterable[object]) -> Floats:
    """A matrix of one column, for rows that are documents, images or other objects."""
    digests = (blake2b(pickle.dumps(item), digest_size=6).digest() for item in items)
    return np.array([[float(int.from_bytes(digest))] for digest in digests])


def find_originals(
    X: Matrix,
    targets: Floats,
    has_classes: bool,
    *,
    careful: bool = False,
    table: "core.Table | None" = None,
) -> Indices | None:
    """For each row, the first row of which it is a copy, or itself. None if there are no copies.

    A few equal rows in a long table are taken for copies unexamined, unless `careful` is set. That
    saves time, and they can mark no score down by much. A ranked `table` of X saves more.
    """
    X = _without_row_numbers(X)
    n_rows = len(targets)
    originals = np.empty(n_rows, np.int64)
    view_of(X).find_equal_rows(hash_rows(targets, seed=1), originals)
    distinct = np.flatnonzero(originals == np.arange(n_rows))
    if not FEWEST_ROWS <= len(distinct) < n_rows:
        return None
    if not careful and len(distinct) > max(0.99 * n_rows, 1000):
        return originals

    sizes = np.bincount(originals)
    counts = sizes[distinct]
    repeated = np.flatnonzero(counts > 1)
    # About how many other rows would equal each repeated row by chance.
    chances = np.empty(len(repeated))
    features = np.empty(len(distinct), np.int64)
    view_of(X).estimate_coincidences(table, distinct, repeated, chances, features)
    y = targets[distinct, 0]
    shared = np.bincount(features)[features] > 1
    # Features that come with several targets have repeated by nature, and so may the others.
    chances = np.maximum(chances, shared[repeated].mean())
    if not has_classes and shared.any():
        chances *= _chance_of_equal_targets(y, counts, features, shared)
    # Tables are pasted in a few times, so one whose rows all repeat often needs more evidence.
    usual_count = np.median(counts) if 2 * len(repeated) >= len(distinct) else 1
    chances *= max(usual_count / 2, 1) ** 2
    if usual_count >= OFTEN and np.gcd.reduce(counts) == 1:
        chances[:] = 1  # A few things were met again and again, as products are in orders.

    classes = (y - y.min()).astype(np.intp) if has_classes else np.zeros(len(y), np.intp)
    class_sizes = np.bincount(classes).tolist()
    n_alone = len(distinct) - len(repeated)
    counts, classes = counts[repeated], classes[repeated]
    copies = np.ones_like(counts)
    for label in np.unique(classes):
        inside = classes == label
        copies[inside] = _count_copies(
            counts[inside], chances[inside], class_sizes[label], len(distinct), n_alone
        )
    if (copies == 1).all():
        return None

    # Equal rows take turns at being each observation, as they do in a table that was pasted twice.
    rows = np.flatnonzero(sizes[originals] > 1)
    rows = np.sort(originals[rows] * n_rows + rows) % n_rows  # grouped by their first equal row
    starts = np.repeat(counts.cumsum() - counts, counts)
    turns = (np.arange(len(rows)) - starts) % np.repeat(counts // copies, counts)
    originals[rows] = rows[starts + turns]
    return originals


def _without_row_numbers(X: Matrix) -> Matrix:
    """A column that only numbers or names the rows would hide every copy."""
    if not isinstance(X, np.ndarray) or len(X) < FEWEST_ROWS:
        return X
    head = X[:FEWEST_ROWS]
    head = np.where(np.abs(head) < 2**53, head, 0)  # no gaps, and nothing that overflows
    steps = np.diff(np.sort(head, axis=0), axis=0)
    numbering = []
    for j in np.flatnonzero(((steps >= 1) & (steps == steps.round())).all(axis=0)):
        column = X[:, j]
        if column.max() == column.min() + len(X) - 1 and (np.diff(np.sort(column)) == 1).all():
            numbering.append(j)
    return np.delete(X, numbering, axis=1) if 0 < len(numbering) < X.shape[1] else X


def _count_copies(
    counts: Indices, chances: Floats, n_in_class: int, n_distinct: int, n_alone: int
) -> Indices:
    """For the repeated rows of one class, how many times each observation stands in the table.

    The three numbers count distinct rows: in this class, in the table, and those that never repeat.
    """
    share = len(counts) / n_in_class
    enough = n_in_class >= FEWEST_ROWS
    n_others = n_distinct - n_in_class
    others_alone = n_alone - (n_in_class - len(counts))
    if enough and share > 0.9 and n_others >= n_in_class and others_alone > n_others / 4:
        return counts  # this class was oversampled
    factor = int(np.gcd.reduce(counts)) if share == 1 else 1
    pasted = enough and factor <= n_in_class / 4
    # Chance repeats about half that share of such rows. Copies repeat four times as often.
    unlikely = chances < min(share / 2, 0.25)
    # A row that all but stands alone in repeating so often is a usual value, such as all zeros.
    if len(counts) <= max(3, n_in_class / 20):
        unlikely &= counts < 4 * np.sort(np.append(counts, 2))[-2]
    return np.where(unlikely, counts, factor if pasted else 1)


def _chance_of_equal_targets(
    y: Floats, counts: Indices, features: Indices, shared: NDArray[np.bool_]
) -> float:
    """Of two rows with the same features, which are given as numbers. `shared` marks such rows."""
    rows = np.flatnonzero(shared)
    rows = rows[np.argsort(features[rows])]
    counts = counts[rows]
    starts = np.flatnonzero(np.append(True, np.diff(features[rows]) != 0))
    spans = np.maximum.reduceat(y[rows], starts) - np.minimum.reduceat(y[rows], starts)
    varies = spans > 0
    sizes = np.add.reduceat(counts, starts)[varies]
    pairs = np.add.reduceat(counts * (counts - 1), starts)[varies]
    if 2 * np.sum(pairs / (sizes * (sizes - 1))) >= len(sizes):  # the features mostly decide y
        return 1.0
    finest_step = np.diff(np.unique(y)).min()
    return 1 / (float(np.median(spans[varies])) / float(finest_step) + 1)
