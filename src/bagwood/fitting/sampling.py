"""From `bootstrap`, `max_samples`, `sampling` and `groups` to the rule that draws each bag."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import limits
from ..checks import is_whole
from ..data.arrays import Floats
from ..data.columns import factorize
from ..data.tables import as_values
from ..engine.bags import Bags
from ..model.training import Training
from .spec import BaggingSpec


def plan_bags(
    spec: BaggingSpec,
    data: Training,
    weights: Floats | None,
    groups: Any,
    seed: int,
    by_weight: bool,
) -> Bags:
    """Rows of weight zero are never drawn. A bootstrap draws the others by their weights."""
    n_rows = len(data.targets)
    rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    unit_of_row = None if groups is None else number_groups(groups, n_rows)
    units = rows if unit_of_row is None else np.unique(unit_of_row[rows])
    total = _count_draws(spec.max_samples, len(units), spec.bootstrap)

    sampling = spec.sampling
    sizes, draws = np.array([len(units)]), np.array([total])
    if sampling != "uniform":
        labels = _label_units(data, rows, unit_of_row, sampling)[units]
        units = units[np.argsort(labels, kind="stable")]
        sizes = np.unique(labels, return_counts=True)[1]
        if sampling == "stratified":
            draws = _apportion(total, sizes)
        else:
            each = max(total // len(sizes), 1)
            draws = np.full(len(sizes), each if spec.bootstrap else min(each, sizes.min()))
    in_order = np.array_equal(units, np.arange(len(units)))
    bags = Bags(
        seed,
        n_rows,
        spec.bootstrap,
        tuple(sizes.tolist()),
        tuple(draws.tolist()),
        None if in_order else units.astype(np.uint32),
        unit_of_row,
        _weigh_units(weights, unit_of_row, units, sizes) if spec.bootstrap and by_weight else None,
    )
    if bags.unit_weights is None or bags.expected_draws().max() <= 2:
        return bags
    # A heavy row would be in nearly every bag, and never be predicted out of bag. So each bag is
    # drawn from seven eighths of the rows, and is that much smaller unless its size was given.
    draws = draws if is_whole(spec.max_samples) else draws - draws // 8
    return replace(bags, stratum_draws=tuple(draws.tolist()), holds_out=True)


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


def least_left_out(bags: Bags) -> float:
    """The chance that a bag leaves out a row, in the stratum where it is least."""
    sizes, draws = np.array(bags.stratum_sizes), np.array(bags.stratum_draws)
    return float(np.min((1 - 1 / sizes) ** draws if bags.replace else 1 - draws / sizes))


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
