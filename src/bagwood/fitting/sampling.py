"""From `bootstrap`, `max_samples`, `sampling`, groups and copies to the rule that draws bags."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import limits
from ..checks import is_whole
from ..data.arrays import Floats, Indices
from ..data.columns import factorize
from ..data.tables import as_values
from ..engine.bags import Bags, Counts
from ..model.training import Training
from .spec import BaggingSpec


def plan_bags(
    spec: BaggingSpec, data: Training, weights: Floats | None, groups: Any, seed: int
) -> Bags:
    """Rows of weight zero are never drawn. A bootstrap draws the others by their weights.

    A unit is what one draw picks: a row with its copies, or a group.
    """
    n_rows = len(data.targets)
    rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    given = None if groups is None else number_groups(groups, n_rows)
    units, sizes = _stratify(data, rows, given, spec.sampling)
    draws = _draws_by_stratum(spec, sizes)
    unit_of_row = given
    if spec.bootstrap or (draws != sizes).any():
        unit_of_row = join_copies(data, rows, given)
    if unit_of_row is not given:
        # There are fewer units, which hold more rows each. A bag keeps its expected size.
        before = sizes
        units, sizes = _stratify(data, rows, unit_of_row, spec.sampling)
        draws = np.maximum(draws * sizes // before, 1)

    balanced = spec.sampling == "balanced"
    if spec.sampling != "uniform" and not spec.bootstrap and (draws != sizes).any():
        draws = _spare_small_strata(draws, sizes, balanced)
    unit_weights = _weigh_units(weights, unit_of_row, units, sizes) if spec.bootstrap else None
    if unit_weights is None and spec.bootstrap and balanced and (draws > 2 * sizes).any():
        unit_weights = np.ones(len(units))  # only draws by weight can pass over units
    in_order = np.array_equal(units, np.arange(len(units)))
    bags = Bags(
        seed,
        n_rows,
        spec.bootstrap,
        tuple(sizes.tolist()),
        tuple(draws.tolist()),
        None if in_order else units.astype(np.uint32),
        unit_of_row,
        unit_weights,
    )
    if unit_weights is None or bags.expected_draws().max() <= 2:
        return bags
    # A heavy or rare row would be in nearly every bag, and never be predicted out of bag. So each
    # bag is drawn from seven eighths of the rows, and is smaller unless its size was given.
    draws = draws if is_whole(spec.max_samples) else draws - draws // 8
    return replace(bags, stratum_draws=tuple(draws.tolist()), holds_out=True)


def join_copies(data: Training, rows: Indices, groups: Counts | None) -> Counts | None:
    """Each row's unit, once every copy among these rows has joined that of its original.

    Returns `groups` itself if nothing changes. Groups of one row each say that there are no copies.
    """
    n_rows = len(data.targets)
    if groups is not None and groups.max() == n_rows - 1:
        return groups
    originals = data.find_originals(rows, careful=groups is not None)
    if originals is None:
        return groups
    units = np.arange(n_rows, dtype=np.uint32) if groups is None else groups.copy()
    if (units[rows] == units[originals]).all():
        return groups
    units[rows] = units[originals]
    is_used = np.bincount(units) > 0
    return (is_used.cumsum(dtype=np.uint32) - 1)[units]


def _stratify(
    data: Training, rows: Indices, unit_of_row: Counts | None, sampling: str
) -> tuple[Indices, Indices]:
    """The units that hold these rows, stratum by stratum, and the size of each stratum."""
    units = rows if unit_of_row is None else np.flatnonzero(np.bincount(unit_of_row[rows]))
    if sampling == "uniform":
        return units, np.array([len(units)])
    labels = _label_units(data, rows, unit_of_row, sampling)[units]
    return units[np.argsort(labels, kind="stable")], np.unique(labels, return_counts=True)[1]


def _draws_by_stratum(spec: BaggingSpec, sizes: Indices) -> Indices:
    total = _count_draws(spec.max_samples, int(sizes.sum()), spec.bootstrap)
    if spec.sampling != "balanced":
        return _apportion(total, sizes)
    each = max(total // len(sizes), 1)
    return np.full(len(sizes), each if spec.bootstrap else min(each, sizes.min()))


def _spare_small_strata(draws: Indices, sizes: Indices, balanced: bool) -> Indices:
    """Fewer draws without replacement, where they would take all or nearly all of a class."""
    most = np.maximum(sizes * 7 // 8, 1)
    if balanced:
        return np.maximum(draws * min((most / draws).min(), 1), 1).round().astype(np.intp)
    return np.where(draws == sizes, np.maximum(sizes - 1, 1), draws)


def _weigh_units(
    weights: Floats | None,
    unit_of_row: NDArray[Any] | None,
    units: NDArray[Any],
    sizes: NDArray[Any],
) -> Floats | None:
    """A group weighs as its heaviest row. None if no stratum's units differ."""
    if weights is None:
        return None
    if unit_of_row is not None:
        np.maximum.at(by_group := np.zeros(len(weights)), unit_of_row, weights)
        weights = by_group
    weights, starts = weights[units], sizes.cumsum() - sizes
    equal = np.minimum.reduceat(weights, starts) == np.maximum.reduceat(weights, starts)
    return None if equal.all() else weights


def _count_draws(max_samples: float | None, n_units: int, replace: bool) -> int:
    if max_samples is None:
        return n_units
    draws = int(max_samples) if is_whole(max_samples) else max(int(max_samples * n_units), 1)
    if draws > n_units and not replace:
        raise ValueError(
            f"max_samples={max_samples} asks for {draws:,} draws without replacement, but there "
            f"are only {n_units:,} rows or groups."
        )
    limits.check(draws, limits.draws(n_units), "Draws for max_samples")
    return draws


def _apportion(total: int, sizes: NDArray[Any]) -> NDArray[Any]:
    """Draws in proportion to the sizes, by largest remainder, and at least one from each."""
    draws, remainders = np.divmod(total * sizes, sizes.sum())
    draws[np.argsort(-remainders, kind="stable")[: total - draws.sum()]] += 1
    return np.maximum(draws, 1)


def number_groups(groups: Any, n_rows: int) -> NDArray[np.uint32]:
    groups = as_values(groups)
    if groups.shape != (n_rows,):
        raise ValueError(f"groups has shape {groups.shape}, but X has {n_rows} rows.")
    if groups.dtype.kind in "biufMm":  # as they are: no two may be rounded into one
        codes = np.where(groups == groups, np.unique(groups, return_inverse=True)[1], -1)
    else:
        codes = factorize(groups).codes
    if codes.min() < 0:
        raise ValueError(f"groups has a missing value in row {codes.argmin()}.")
    # Numbered by first appearance, so that what the groups are called does not matter.
    first_rows = np.unique(codes, return_index=True)[1]
    return first_rows.argsort().argsort()[codes].astype(np.uint32)


def _label_units(
    data: Training, rows: NDArray[Any], unit_of_row: NDArray[Any] | None, sampling: str
) -> Floats:
    if data.task.count > 1:
        raise ValueError(f"sampling={sampling!r} needs y to have one output.")
    by_row = data.targets[:, 0]
    if unit_of_row is None:
        return by_row
    by_unit = np.zeros(len(by_row))
    by_unit[unit_of_row[rows]] = by_row[rows]
    if (by_unit[unit_of_row[rows]] != by_row[rows]).any():
        raise ValueError(f"sampling={sampling!r} needs each of the groups to have one class.")
    return by_unit
