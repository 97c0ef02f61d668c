"""How much members owe to their sample, measured by fitting more of them on disjoint parts of it.

Members vary *within* a sample, by their bags, and their mean varies *between* samples. The ratio
of the two variances changes only slowly with the number of rows, so parts of the data can show it.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats
from ..data.raw import take_rows
from ..engine.bags import Bags
from ..estimators.averaging import spec_of
from ..estimators.base import fitted_of
from ..fitting.plan import FitPlan, TreePlan, plan_fit
from ..fitting.tuning import with_settings
from ..model.parts import Tuning
from .oob_data import OobData

FOLDS = 9  # eight make the parts, and the last is predicted
_ENSEMBLES = 4  # in each part; their differences show the variance within it
_MOST_PREDICTED = 4096
_FEWEST_ROUNDS, _MOST_ROUNDS, _PRECISION = 6, 64, 0.05


def between_over_within(oob: OobData) -> Floats:
    """The ratio for the whole sample: one for each of a regressor's outputs, or one for classes."""
    plan = _plan(oob)
    if not isinstance(plan, TreePlan):  # other learners may be slow, or fail on a few rows
        return _ratio(oob, plan, n_parts=2, size=1)
    halves, eighths = _ratio(oob, plan, n_parts=2, size=8), _ratio(oob, plan, n_parts=8, size=2)
    # The ratio goes about as a power of the rows. From eighths to halves they double twice, and
    # from halves to the whole once more.
    trend = np.divide(halves, eighths, out=np.ones_like(halves), where=eighths > 0)
    return halves * np.sqrt(trend.clip(1 / 4, 2))


def _plan(oob: OobData) -> FitPlan:
    """How the model's own members were made."""
    spec = spec_of(oob.model)
    apart = np.arange(oob.n_rows)  # its bags will be replaced, so no copies need be sought
    plan = plan_fit(spec, oob.data, apart, {}, seed=0)
    if isinstance(plan, TreePlan) and (tuning := fitted_of(oob.model).find(Tuning)):
        return with_settings(plan, tuning.chosen)
    return plan


def _ratio(oob: OobData, plan: FitPlan, n_parts: int, size: int) -> Floats:
    """Deals the units again and again, until the ratio is known well enough."""
    random = np.random.default_rng(n_parts)
    rounds: list[Floats] = []
    while len(rounds) < _MOST_ROUNDS:
        means = _predict_from_parts(oob, plan, n_parts, size, len(rounds), random)
        means = means - means[0, 0]  # so that ensembles that agree give exactly 0
        chance = means.var(axis=1, ddof=1).mean(axis=0)
        apart = means.mean(axis=1).var(axis=0, ddof=1) - chance / _ENSEMBLES
        axes = (1, 2) if oob.task.classifies else 1
        rounds.append(np.array([apart, chance * size]).mean(axis=axes).reshape(2, -1))
        between, within = np.mean(rounds, axis=0)
        doubt = np.std(rounds, axis=0)[0] / np.sqrt(len(rounds))
        known = doubt <= _PRECISION * (between + within / len(oob))
        if len(rounds) >= _FEWEST_ROUNDS and known.all():
            break
    # Where no two members differed, take the ratio that a bootstrap of a mean has.
    return np.divide(between.clip(0), within, out=np.ones_like(within), where=within > 0)


def _predict_from_parts(
    oob: OobData, plan: FitPlan, n_parts: int, size: int, turn: int, random: np.random.Generator
) -> Floats:
    """(parts, ensembles, rows, width): what ensembles of `size` members say of rows in no part."""
    bags, hard = oob.bags, fitted_of(oob.model).hard
    units = np.arange(sum(bags.stratum_sizes)) if bags.units is None else bags.units
    strata = np.repeat(np.arange(len(bags.stratum_sizes)), bags.stratum_sizes)
    folds = np.empty(len(units), int)
    folds[np.lexsort([random.random(len(units)), strata])] = (np.arange(len(units)) + turn) % FOLDS
    aside = folds == FOLDS - 1
    rows = units[aside]
    if bags.unit_of_row is not None:
        rows = np.flatnonzero(np.isin(bags.unit_of_row, rows))
    X = take_rows(oob.data.X, random.permutation(rows)[:_MOST_PREDICTED])
    count, sums = _ENSEMBLES * size, []
    for part in range(n_parts):
        part_bags = _bags_of(bags, units, strata, ~aside & (folds % n_parts == part))
        first = (turn * n_parts + part) * count
        members = replace(plan, bags=part_bags).make(range(first, first + count), oob.threads)
        voters = members.hard if hard else members
        sums.append([voters[t : t + size].sums(X, oob.threads) for t in range(0, count, size)])
    return np.array(sums) / size


def _bags_of(
    bags: Bags, units: NDArray[np.integer], strata: NDArray[np.intp], chosen: NDArray[np.bool_]
) -> Bags:
    """Bags that are drawn by the same rule from the chosen units, and are smaller in proportion."""
    present, sizes = np.unique(strata[chosen], return_counts=True)
    rates = np.divide(bags.stratum_draws, bags.stratum_sizes)[present]
    most = None if bags.replace else np.maximum(sizes - 1, 1)  # or all bags would be the same
    draws = np.rint(rates * sizes).clip(1, most).astype(int)
    return Bags(
        0,
        bags.n_rows,
        bags.replace,
        tuple(sizes.tolist()),
        tuple(draws.tolist()),
        units[chosen].astype(np.uint32),
        bags.unit_of_row,
        None if bags.unit_weights is None else bags.unit_weights[chosen],
        bags.holds_out,
    )
