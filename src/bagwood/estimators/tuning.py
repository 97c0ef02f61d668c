"""Settings chosen by out-of-bag loss: how many members, how many columns, how large a leaf.

The loss is squared error, which for classes is the Brier score. With T members it is expected to be
`limit + spread / T`, and a few members are enough to estimate both parts. So a small pilot forest
tells how a large one would do, and a growing one when to stop.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.targets import Floats
from ..engine.state import Arrays, require
from ..engine.trees import Trees
from .base import Members
from .recipe import Recipe, TreeRecipe

TUNABLE = ("max_features", "min_samples_leaf")
FEWEST_MEMBERS, MOST_MEMBERS = 64, 1000

Grow = Callable[[Recipe, range], Members]
Hearing = tuple[Floats, NDArray[Any]]  # (rows, width) sums of out-of-bag answers, and their counts
Judge = Callable[[Members, range], Hearing]  # the range holds the members' numbers


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Arrays):
    """The settings that were tried, in order."""

    max_features: NDArray[np.int64]
    min_samples_leaf: NDArray[np.int64]
    loss: Floats
    best: NDArray[np.int64]  # the place of the one chosen

    def chosen(self, name: str) -> int:
        return int(getattr(self, name)[self.best[0]])

    def check(self, trees: Trees) -> None:
        self.check_forms(loss=("f8", None), best=("i8", 1))
        size = len(self.loss)
        self.check_forms(max_features=("i8", size), min_samples_leaf=("i8", size))
        positive = (self.max_features > 0).all() and (self.min_samples_leaf > 0).all()
        require(positive and 0 <= self.best[0] < size, "the chosen settings were tried")


class Loss:
    """The out-of-bag loss of a growing ensemble, in units of `unit` squared.

    Two members' errors on a row are independent given the data, so the mean of their product is
    the squared error of an endless ensemble. Products are taken between panels of members.
    """

    def __init__(self, recipe: Recipe, judge: Judge) -> None:
        data, self._judge = recipe.data, judge
        n_rows, width = len(data.targets), data.outputs.width
        weights = recipe.weights if isinstance(recipe, TreeRecipe) else data.weights
        self._weights = np.ones(n_rows) if weights is None else weights / weights.max()
        present = data.targets[self._weights > 0]
        self._targets, self._labels, self.unit = data.targets, None, 1.0
        if data.outputs.classes:
            self._labels = data.targets.astype(np.intp)
            shares = np.bincount(present.astype(np.intp).ravel()) / len(present)
            self._variance = float((shares * (1 - shares)).sum())
        else:
            self.unit = float(np.ptp(present, axis=0).max()) or 1.0
            self._variance = float(((present - present[0]) / self.unit).var(axis=0).sum())
        self._tolerance = tolerance(len(present))

        self._members = 0
        self._errors = np.zeros((n_rows, width))
        self._counts, self._own_products, self._own_pairs = np.zeros((3, n_rows))

    def add(self, members: Members, panels: int = 8) -> None:
        """Hear the next members."""
        for start, end in pairwise(sorted({len(members) * k // panels for k in range(panels + 1)})):
            numbers = range(self._members + start, self._members + end)
            errors, counts = self._judge(members[start:end], numbers)
            if self._labels is None:
                errors = (errors - counts[:, None] * self._targets) / self.unit
            else:
                errors[np.arange(len(errors))[:, None], self._labels] -= counts[:, None]
            errors[self._weights == 0] = 0
            self._errors += errors
            self._counts += counts
            self._own_products += np.square(errors, out=errors).sum(axis=1)
            self._own_pairs += counts**2
        self._members += len(members)

    def parts(self) -> tuple[float, float]:
        """`limit` and `spread`; NaN if no two panels judged the same row."""
        pairs = self._counts**2 - self._own_pairs
        rows = np.flatnonzero((pairs > 0) & (self._weights > 0))
        if len(rows) == 0:
            return math.nan, math.nan
        counts, products = self._counts[rows], (self._errors[rows] ** 2).sum(axis=1)
        limits = (products - self._own_products[rows]) / pairs[rows]
        spreads = products / counts - limits * counts
        limit, spread = (np.average(x, weights=self._weights[rows]) for x in (limits, spreads))
        return max(float(limit), 0), max(float(spread), 0)

    def enough(self) -> int:
        """The members that bring the loss within the tolerance of its limit."""
        limit, spread = self.parts()
        # Where nearly everything is explained, a share of what is left is worth nothing.
        allowed = self._tolerance * max(limit, 0.05 * self._variance)
        needed = min(spread / allowed, MOST_MEMBERS) if allowed > 0 else 0
        return min(max(math.ceil(needed / 8) * 8, FEWEST_MEMBERS), MOST_MEMBERS)

    def expected(self, n_members: int | None) -> float:
        """The loss on new rows with this many members, or with enough."""
        limit, spread = self.parts()
        return limit + spread / (n_members or self.enough())


def tolerance(n_rows: int) -> float:
    """The share of the loss that is not worth more work. Work is dearer on more rows."""
    return min(max(n_rows / 16_000, 0.2), 1) / 100


def grow_enough(
    recipe: Recipe, grow: Grow, judge: Judge, kept: Members | None = None
) -> list[Members]:
    """Members to follow any that are kept, until more would no longer pay."""
    loss, parts = Loss(recipe, judge), []
    have, wanted = 0, FEWEST_MEMBERS
    if kept is not None:
        loss.add(kept)
        have, wanted = len(kept), FEWEST_MEMBERS if len(kept) < FEWEST_MEMBERS else loss.enough()
    while have < wanted:
        parts.append(grow(recipe, range(have, wanted)))
        loss.add(parts[-1], panels=1 if have else 8)
        have, wanted = wanted, min(loss.enough(), 3 * wanted)
    return parts


def tune(
    recipe: TreeRecipe, names: list[str], n_members: int | None, grow: Grow, judge: Judge
) -> Tuning:
    """Climb the ladders of these settings, one at a time, for as long as the loss falls.

    Every pilot has the same bags, so that their differences are not those of their luck.
    """
    data, settings = recipe.data, recipe.settings
    n_rows = len(data.targets) if recipe.weights is None else int(np.count_nonzero(recipe.weights))
    n_columns = len(data.schema.kinds)
    pilot = range(min(max(400_000 // n_rows, 24), 400))
    here = {"max_features": settings.max_features, "min_samples_leaf": settings.min_leaf_rows}
    usual = max(math.isqrt(n_columns) if data.outputs.classes else round(n_columns / 3), 1)
    here |= {name: usual if name == "max_features" else 1 for name in names}
    ladders = {  # each from the cheapest setting to the dearest
        "max_features": _column_ladder(usual, n_columns),
        "min_samples_leaf": [2**k - 1 for k in range(max(n_rows.bit_length() - 3, 1), 0, -1)],
    }
    tried: dict[tuple[int, ...], float] = {}
    unit = 1.0

    def loss_of(choice: Mapping[str, int]) -> float:
        nonlocal unit
        if (key := tuple(choice.values())) not in tried:
            loss = Loss(recipe, judge)
            loss.add(grow(settled(recipe, choice), pilot))
            tried[key], unit = loss.expected(n_members), loss.unit
        return tried[key]

    def climb(choice: dict[str, int], name: str, step: int) -> dict[str, int]:
        """The last rung in this direction that gains. A dearer one must pay its way."""
        ladder, price = ladders[name], tolerance(n_rows) if step > 0 else 0
        while 0 <= (rung := ladder.index(choice[name]) + step) < len(ladder):
            further = choice | {name: ladder[rung]}
            if not loss_of(further) < loss_of(choice) * (1 - price):
                break
            choice = further
        return choice

    luck = 0.2 / math.sqrt(n_rows)  # a smaller gain on so few rows seldom carries over to new ones
    loss_of(here)
    start = None
    while here != start:
        start = here
        for name, step in product(names, (1, -1)):
            if loss_of(there := climb(here, name, step)) < loss_of(here) * (1 - luck):
                here = there

    columns, leaves = np.array(list(tried), np.int64).T.copy()
    best = np.array([list(tried).index(tuple(here.values()))], np.int64)
    return Tuning(columns, leaves, np.array(list(tried.values())) * unit**2, best)


def settled(recipe: TreeRecipe, choice: Mapping[str, int]) -> TreeRecipe:
    settings = replace(
        recipe.settings,
        max_features=choice["max_features"],
        min_leaf_rows=choice["min_samples_leaf"],
    )
    return replace(recipe, settings=settings)


def _column_ladder(usual: int, n_columns: int) -> list[int]:
    """Halves and doubles of the usual number, from one column to all."""
    steps = n_columns.bit_length()
    rungs = {max(round(usual * 2.0**k), 1) for k in range(-steps, steps)}
    return sorted({usual, n_columns} | {rung for rung in rungs if rung < 0.75 * n_columns})
