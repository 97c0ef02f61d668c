"""Which equal rows are copies of one observation, and which repeat by nature.

A copy must stay in the same bag or fold as its twin, or it gives the answer away. But where rows
repeat by nature, new rows repeat them too, and holding them out together would mark the model down.
docs/algorithms.md gives the rules in words.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Indices, Matrix
from .hashing import fold_columns, hash_rows, scramble

MOST_COLUMNS = 32  # that are compared one by one
FEWEST_ROWS = 12  # distinct ones, for a pattern in their counts to be no accident


def find_originals(
    X: Matrix, targets: Floats, has_classes: bool, *, careful: bool = False
) -> Indices | None:
    """For each row, the first row of which it is a copy, or itself. None if there are no copies.

    A few equal rows in a long table are taken for copies unexamined, unless `careful` is set. That
    saves time, and they can mark no score down by much.
    """
    keys = _keys(X, targets)
    if keys is None:
        return None
    order = np.argsort(keys)
    starts = np.flatnonzero(np.append(True, np.diff(keys[order]) != 0))
    counts = np.diff(starts, append=len(keys))
    if len(counts) < FEWEST_ROWS:
        return None
    first = np.minimum.reduceat(order, starts)
    if not careful and len(counts) > max(0.99 * len(keys), 1000):
        originals = np.empty_like(order)
        originals[order] = np.repeat(first, counts)
        return originals

    targets = targets[first]
    columns = fold_columns(X, first, MOST_COLUMNS)
    chances = _chances(columns, counts, None if has_classes else targets[:, 0])
    # Tables are pasted in a few times, so one whose rows all repeat often needs more evidence.
    chances *= max(np.median(counts) / 2, 1) ** 2
    classes = targets[:, 0] if has_classes else np.zeros(len(first))
    copies = np.ones_like(counts)
    for label in np.unique(classes[counts > 1]):
        inside = classes == label
        copies[inside] = _count_copies(counts[inside], chances[inside], counts[~inside])
    if (copies == 1).all():
        return None
    # Equal rows take turns at being each observation, as they do in a table that was pasted twice.
    twins = np.repeat(np.arange(len(counts)), counts)
    order = np.sort(twins * len(keys) + order) % len(keys)
    turns = (np.arange(len(keys)) - starts[twins]) % (counts // copies)[twins]
    originals = np.empty_like(order)
    originals[order] = order[starts[twins] + turns]
    return originals


def _keys(X: Matrix, targets: Floats) -> NDArray[np.uint64] | None:
    """A number that equal rows share. None if all rows differ, as a few columns mostly show."""
    step = -(-X.shape[1] // 8) if isinstance(X, np.ndarray) else 1
    of_targets = hash_rows(targets, seed=1)
    keys = hash_rows(X[:, ::step] if step > 1 else X) + of_targets
    if step > 1 and len(rows := _repeated(keys)):
        keys[rows] = hash_rows(X[rows]) + of_targets[rows]
    ordered = np.sort(keys)
    return keys if (ordered[1:] == ordered[:-1]).any() else None


def _repeated(keys: NDArray[np.uint64]) -> Indices:
    """The rows whose key is not theirs alone."""
    ordered = np.sort(keys)
    same = ordered[1:] == ordered[:-1]
    if not same.any():
        return np.empty(0, np.intp)
    return np.argsort(keys)[np.append(same, False) | np.append(False, same)]


def _count_copies(counts: Indices, chances: Floats, others: Indices) -> Indices:
    """For the distinct rows of one class, how many times each observation stands in the table."""
    repeated = float(np.mean(counts > 1))
    enough = len(counts) >= FEWEST_ROWS
    if enough and repeated > 0.9 and len(others) >= len(counts) and np.mean(others == 1) > 0.25:
        return counts  # this class was oversampled
    factor = int(np.gcd.reduce(counts))
    pasted = enough and factor <= len(counts) / 4
    # Chance repeats about half that share of such rows. Copies repeat four times as often.
    unlikely = chances < min(repeated / 2, 0.25)
    # A row that all but stands alone in repeating so often is a usual value, such as all zeros.
    fourth_most = np.sort(counts)[-4] if len(counts) >= 4 else 1
    unlikely &= counts < max(4 * fourth_most, 8)
    return np.where(unlikely, counts, factor if pasted else 1)


def _chances(columns: Iterable[Floats], counts: Indices, y: Floats | None) -> Floats:
    """For each distinct row that repeats, about how many others would equal it by chance.

    Columns depend on each other, so the product of their values' shares would be far too small.
    Instead the rows are sorted, and each is compared with its neighbours. The rows that agree with
    it for longest could have been its twins, had they also agreed from there on.
    """
    repeats = np.flatnonzero(counts > 1)
    codes, shares = _describe(columns, repeats)
    order = np.argsort(codes.view(f"V{codes[0].nbytes}")[:, 0], kind="stable")
    codes = codes[order]
    # Entry i compares sorted row i with the one before it. The two ends have no neighbour.
    n_rows, n_columns = codes.shape
    differs = np.ones((n_rows + 1, n_columns + 1), bool)
    differs[1:-1, :-1] = codes[1:] != codes[:-1]
    agreed = differs.argmax(axis=1)

    places = np.empty_like(order)
    places[order] = np.arange(n_rows)
    places = places[repeats]
    nearest = places + (agreed[places + 1] > agreed[places])
    lengths = agreed[nearest]
    found = np.zeros(len(repeats))
    for length in np.unique(lengths):
        runs = np.cumsum(agreed[:-1] < length)
        found[lengths == length] = np.bincount(runs)[runs[places[lengths == length]]] - 1
    for j, share in enumerate(shares):
        # Past their first difference, neighbours agree by luck, or as this column follows others.
        past = agreed[1:-1] < j
        follows = np.count_nonzero(past & ~differs[1:-1, j]) / (np.count_nonzero(past) or 1)
        share = np.where(differs[nearest, j], share, np.maximum(share, follows))
        found *= np.where(lengths <= j, share, 1)
    if y is not None:
        starts = np.flatnonzero(agreed[:-1] < n_columns)
        found *= _chance_of_equal_targets(y[order], counts[order], starts)
    chances = np.full(n_rows, np.inf)
    chances[repeats] = found
    return chances


def _describe(columns: Iterable[Floats], repeats: Indices) -> tuple[NDArray[np.uint32], Floats]:
    """A code for each cell, and by column the shares of the repeated rows' values.

    The most varied columns come first, since the others may follow from them.
    """
    codes, shares, varieties = [], [], []
    for column in columns:
        ordered = np.sort(column)
        codes.append((scramble(column) >> np.uint64(32)).astype(np.uint32))
        shares.append(_share_of(column[repeats], ordered))
        varieties.append(np.count_nonzero(np.diff(ordered)))
    order = np.argsort(np.negative(varieties), kind="stable")
    return np.column_stack([codes[j] for j in order]), np.array(shares)[order]


def _share_of(values: Floats, column: Floats) -> Floats:
    """The chance that another row has each value, given the sorted column."""
    others = np.searchsorted(column, values, "right") - np.searchsorted(column, values) - 1
    return np.maximum(others / len(column), 1 / _count_steps(column[-1] - column[0], column))


def _chance_of_equal_targets(y: Floats, counts: Indices, starts: Indices) -> float:
    """Of two rows with the same features. Each run of such rows begins at one of the `starts`."""
    spans = np.maximum.reduceat(y, starts) - np.minimum.reduceat(y, starts)
    varies = spans > 0
    sizes = np.add.reduceat(counts, starts)[varies]
    pairs = np.add.reduceat(counts * (counts - 1), starts)[varies]
    if 2 * np.sum(pairs / (sizes * (sizes - 1))) >= len(sizes):  # the features mostly decide y
        return 1.0
    return 1 / _count_steps(float(np.median(spans[varies])), np.sort(y))


def _count_steps(span: float, ordered: Floats) -> float:
    """How many values fit in the span, at the finest step that is seen among these."""
    steps = np.diff(ordered)
    return float(span) / float(steps[steps > 0].min(initial=np.inf)) + 1
