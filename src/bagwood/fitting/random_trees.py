"""Isolation forests and embeddings: completely random trees, which need no target."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..engine.growing import Settings
from ..engine.kernel import naming_infinity
from ..engine.random_trees import Subsamples, as_read_by, grow_at_random
from ..engine.trees import Trees
from ..model.fitted import Fitted
from ..model.learners import Members, join
from ..model.parts import Draws
from ..model.parts.draws import ColumnDraw
from ..model.training import Training
from ..progress import Progress, progress_bar
from .bagging import numbers_wanted
from .settings import resolve


@dataclass(frozen=True, eq=False, repr=False)
class RandomPlan:
    """As in a `FitPlan`, member t depends on these and t alone."""

    data: Training
    bags: Subsamples
    column_draw: ColumnDraw | None
    settings: Settings
    all_rows: bool  # as in an embedding, whose weights act in the nodes and not in draws

    @classmethod
    def of(
        cls,
        tree: Any,
        data: Training,
        seed: int,
        size: int | None = None,
        bootstrap: bool = False,
        column_draw: ColumnDraw | None = None,
    ) -> "RandomPlan":
        """`tree` has a decision tree's parameters. With no `size`, each tree has all the rows."""
        weights = data.weights
        if weights is not None and (weights == weights[0]).all():
            weights = None
        bags = Subsamples(seed, len(data.targets), size or data.n_present, bootstrap, weights)
        data = replace(data, X=as_read_by(bags, data.X))
        return cls(data, bags, column_draw, resolve(tree, data), size is None)

    def make(self, members: range, threads: int, progress: Progress | None = None) -> Trees:
        X, schema, allowed = self.data.X, self.data.schema, None
        if self.column_draw:
            allowed = np.zeros((len(members), len(schema.kinds)), np.uint8)
            np.put_along_axis(allowed, self.column_draw.draw(members), 1, axis=1)
            allowed = allowed.take(schema.features.columns, axis=1)
        with naming_infinity(schema, X):
            return grow_at_random(
                X, schema.n_levels, self.bags, self.settings, self.all_rows, members, allowed,
                threads, progress,
            )  # fmt: skip


MakeRandom = Callable[[RandomPlan, range, Progress], Members]
"""A plan's `make`, run somewhere else."""


def fit_random_trees(
    plan: RandomPlan,
    n_estimators: int,
    kept: Fitted | None,
    threads: int,
    verbose: bool,
    make: MakeRandom | None,
) -> Fitted:
    """A warm start extends the `kept` model."""
    members = [kept.members] if kept else []
    if numbers := numbers_wanted(n_estimators, sum(map(len, members))):
        with progress_bar("Fitting", len(numbers), verbose) as progress:
            made = make(plan, numbers, progress) if make else plan.make(numbers, threads, progress)
            progress(len(numbers))
        members.append(made)
    draws = Draws(plan.bags.seed, plan.column_draw, subsamples=plan.bags)
    if kept:
        old = kept[Draws]
        same_rows = old.subsamples and old.subsamples.equals(plan.bags)
        if not (same_rows and old.column_draw == draws.column_draw):  # each keeps its own bag
            origins = [*map(old.origin, range(numbers.start)), *map(draws.origin, numbers)]
            draws = Draws.gather(origins)
    return Fitted(plan.data.schema, plan.data.task, join(members)).with_parts(draws)
