"""Settings chosen by out-of-bag loss: how many members, how many columns, how large a leaf.

The loss is squared error, which for classes is the Brier score. With T members it is expected to be
`limit + spread / T`, and a few members are enough to estimate both parts. So a small pilot forest
tells how a large one would do, and a growing one when to stop.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise, product
from typing import Any

import numpy as np

from ..model.learners import Members
from ..model.oob import OobSums
from ..model.parts import Tuning
from .plan import FitPlan, TreePlan

FEWEST_MEMBERS, MOST_MEMBERS = 64, 1000

Grow = Callable[[FitPlan, range], Members]
PredictOob = Callable[[Members, int], OobSums]  # takes members, and the number of the first


class OobLoss:
    """The out-of-bag loss of a growing ensemble, in units of `unit` squared.

    Two members' errors on a row are independent given the data, so the mean of their product is
    the squared error of an endless ensemble. Products are taken between groups of members.
    """

    def __init__(self, plan: FitPlan, predict: PredictOob) -> None:
        data, self._predict = plan.data, predict
        n_rows, width = len(data.targets), data.task.width
        weights = plan.weights if isinstance(plan, TreePlan) else data.weights
        self._weights = np.ones(n_rows) if weights is None else weights / weights.max()
        present = data.targets[self._weights > 0]
        self._targets, self._labels, self.unit = data.targets, None, 1.0
        self._is_lopsided = data.task.is_lopsided(data.targets, self._weights)
        if data.task.classifies:
            self._labels = data.targets.astype(np.intp)
            shares = data.task.metric.guess(data.targets, self._weights)
            self._variance = float((shares * (1 - shares)).sum())
        else:
            self.unit = float(np.ptp(present, axis=0).max()) or 1.0
            self._variance = float(((present - present[0]) / self.unit).var(axis=0).sum())
        self._tolerance = tolerance(len(present))

        self._members = 0
        self._errors = np.zeros((n_rows, width))
        self._counts, self._group_products, self._group_pairs = np.zeros((3, n_rows))

    def add(self, members: Members, groups: int = 8) -> None:
        """Add the next members, in so many groups."""
        for start, end in pairwise(sorted({len(members) * k // groups for k in range(groups + 1)})):
            oob = self._predict(members[start:end], self._members + start)
            errors, counts = oob.sums, oob.counts * oob.counted
            errors[~oob.counted] = 0
            if self._labels is None:
                errors = (errors - counts[:, None] * self._targets) / self.unit
            else:
                errors[np.arange(len(errors))[:, None], self._labels] -= counts[:, None]
            errors[self._weights == 0] = 0
            self._errors += errors
            self._counts += counts
            self._group_products += np.square(errors, out=errors).sum(axis=1)
            self._group_pairs += counts**2
        self._members += len(members)

    def parts(self) -> tuple[float, float]:
        """`limit` and `spread`; NaN if no two groups left out the same row."""
        pairs = self._counts**2 - self._group_pairs
        rows = np.flatnonzero((pairs > 0) & (self._weights > 0))
        if len(rows) == 0:
            return math.nan, math.nan
        counts, products = self._counts[rows], (self._errors[rows] ** 2).sum(axis=1)
        limits = (products - self._group_products[rows]) / pairs[rows]
        spreads = products / counts - limits * counts
        limit, spread = (np.average(x, weights=self._weights[rows]) for x in (limits, spreads))
        return max(float(limit), 0), max(float(spread), 0)

    def at_stake(self, loss: float) -> float:
        """What a gain is measured against. Most of a rare event's loss is chance, beside which any
        gain looks small, so there it is the part that the model removes."""
        if not self._is_lopsided:
            return loss
        return min(loss, max(self._variance - loss, 0.05 * self._variance))

    def enough(self) -> int:
        """The members that bring the loss within the tolerance of its limit."""
        limit, spread = self.parts()
        # Where nearly everything is explained, a share of what is left is worth nothing.
        allowed = self._tolerance * max(self.at_stake(limit), 0.05 * self._variance)
        needed = min(spread / allowed, MOST_MEMBERS) if allowed > 0 else 0
        return min(max(math.ceil(needed / 8) * 8, FEWEST_MEMBERS), MOST_MEMBERS)

    def expected(self, n_members: int | None) -> float:
        """The loss on new rows with this many members, or with enough."""
        limit, spread = self.parts()
        return limit + spread / (n_members or self.enough())


def tolerance(n_rows: int) -> float:
    """The share of the loss that is not worth more work. Work costs more on more rows."""
    return min(max(n_rows / 16_000, 0.2), 1) / 100


def grow_enough(
    plan: FitPlan, grow: Grow, predict: PredictOob, kept: Members | None = None
) -> list[Members]:
    """Members to follow any that are kept, until more would no longer pay."""
    loss, parts = OobLoss(plan, predict), []
    have, wanted = 0, FEWEST_MEMBERS
    if kept is not None:
        loss.add(kept)
        have, wanted = len(kept), FEWEST_MEMBERS if len(kept) < FEWEST_MEMBERS else loss.enough()
    while have < wanted:
        parts.append(grow(plan, range(have, wanted)))
        loss.add(parts[-1], groups=1 if have else 8)
        have, wanted = wanted, min(loss.enough(), 3 * wanted)
    return parts


def tune(
    plan: TreePlan, names: Sequence[str], n_members: int | None, grow: Grow, predict: PredictOob
) -> Tuning:
    """Step through a grid of each of these settings in turn, for as long as the loss falls.

    Every pilot has the same bags, so that their differences are not due to the draw.
    """
    data, settings = plan.data, plan.settings
    n_rows = len(data.targets) if plan.weights is None else int(np.count_nonzero(plan.weights))
    n_columns = len(data.schema.features)
    pilot = range(min(max(400_000 // n_rows, 24), 400))
    here = {"max_features": settings.max_features, "min_samples_leaf": settings.min_leaf_rows}
    usual = data.task.usual_max_features(n_columns)
    here |= {name: usual if name == "max_features" else 1 for name in names}
    grids = {  # each from the quickest setting to the slowest
        "max_features": _column_grid(usual, n_columns),
        "min_samples_leaf": [2**k - 1 for k in range(max(n_rows.bit_length() - 3, 1), 0, -1)],
    }
    tried: dict[tuple[int, ...], float] = {}
    stakes: dict[tuple[int, ...], float] = {}
    unit = 1.0

    def loss_of(choice: Mapping[str, int]) -> float:
        nonlocal unit
        if (key := tuple(choice.values())) not in tried:
            loss = OobLoss(plan, predict)
            loss.add(grow(with_settings(plan, choice), pilot))
            tried[key], unit = loss.expected(n_members), loss.unit
            stakes[key] = loss.at_stake(tried[key])
        return tried[key]

    def descend(choice: dict[str, int], name: str, step: int) -> dict[str, int]:
        """The last value in this direction that gains. A slower one must gain more."""
        grid, price = grids[name], tolerance(n_rows) if step > 0 else 0
        while 0 <= (place := grid.index(choice[name]) + step) < len(grid):
            further = choice | {name: grid[place]}
            if not loss_of(further) < loss_of(choice) - price * stakes[tuple(choice.values())]:
                break
            choice = further
        return choice

    noise = 0.2 / math.sqrt(n_rows)  # a smaller gain on so few rows seldom carries over to new ones
    loss_of(here)
    start = None
    while here != start:
        start = here
        for name, step in product(names, (1, -1)):
            if loss_of(there := descend(here, name, step)) < loss_of(here) * (1 - noise):
                here = there

    columns, leaves = np.array(list(tried), np.int64).T.copy()
    best = np.array([list(tried).index(tuple(here.values()))], np.int64)
    return Tuning(columns, leaves, np.array(list(tried.values())) * unit**2, best)


def with_settings(plan: TreePlan, choice: Mapping[str, int]) -> TreePlan:
    fields = {"max_features": "max_features", "min_samples_leaf": "min_leaf_rows"}
    changes: dict[str, Any] = {fields[name]: value for name, value in choice.items()}
    return replace(plan, settings=replace(plan.settings, **changes))


def _column_grid(usual: int, n_columns: int) -> list[int]:
    """Halves and doubles of the usual number, from one column to all."""
    steps = n_columns.bit_length()
    counts = {max(round(usual * 2.0**k), 1) for k in range(-steps, steps)}
    return sorted({usual, n_columns} | {count for count in counts if count < 0.75 * n_columns})
