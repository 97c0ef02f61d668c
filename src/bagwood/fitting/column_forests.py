"""The imputer's forests, each of which predicts one column of a table from the others."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..checks import LARGEST_SEED
from ..data.arrays import Floats, Indices
from ..data.forms import Form
from ..data.schema import Schema
from ..engine.bags import stream, unpack
from ..engine.trees import Trees
from ..model.imputation import Cells, task_of
from ..model.training import Training
from ..tasks import Regression, Task
from .plan import TreePlan, plan_fit
from .spec import BaggingSpec

# A leaf of mixed classes holds a share for each, so memory grows with levels times rows. A column
# that is past both limits gets voting trees instead.
_MOST_CLASSES, _MOST_SHARES = 32, 2**19
_SCORES, _TREES_A_SCORING = 8, 20


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """The training rows."""

    schema: Schema
    forms: tuple[Form, ...]
    given: Floats  # with NaN in the gaps
    gaps: Cells
    weights: Floats | None
    seed: int
    threads: int

    def is_category(self, j: int) -> bool:
        return j in self.schema.levels or self.forms[j].name == "boolean"

    def known(self, j: int) -> Indices:
        return np.flatnonzero(~self.gaps[:, j])

    def grow(
        self, spec: BaggingSpec, j: int, rows: Indices, cells: Floats, n_trees: int, leaf: int = 1
    ) -> tuple[Trees, Cells]:
        """Column j's forest from these rows' `cells`, and (trees, all rows): which it left out.

        Its leaves have at least `leaf` rows.
        """
        # Bags are planned on the rows as given, since hiding cells at random makes copies differ.
        task, members = task_of(self.schema, self.forms, j), range(n_trees)
        plan = self.plan(spec, j, rows, self.given[rows], self.given[rows, j], task)
        data = replace(plan.data, X=np.delete(cells, j, axis=1))
        leaf = max(leaf, plan.settings.min_leaf_rows)
        plan = replace(plan, data=data, settings=replace(plan.settings, min_leaf_rows=leaf))
        if task.width > max(_MOST_CLASSES, _MOST_SHARES // len(self.given)):
            parts = [members[t : t + _TREES_A_SCORING] for t in members[::_TREES_A_SCORING]]
            trees = Trees.join([_grow_voting(plan, part, self.threads) for part in parts])
        else:
            trees = plan.make(members, self.threads)
        left_out = np.ones((n_trees, len(self.given)), bool)
        left_out[:, rows] = unpack(plan.bags.masks(members, self.threads), len(rows))
        return trees, left_out

    def plan(
        self, spec: BaggingSpec, j: int, rows: Indices, cells: Floats, targets: Floats, task: Task
    ) -> TreePlan:
        """For trees that see all these rows' `cells` but column j's."""
        data = Training(
            self.schema.select([k for k in range(len(self.forms)) if k != j]),
            task,
            np.delete(cells, j, axis=1),
            targets[:, None],
            None if self.weights is None else self.weights[rows],
        )
        plan = plan_fit(spec, data, None, {}, (self.seed + j) & LARGEST_SEED)
        assert isinstance(plan, TreePlan)
        return plan

    def distance(
        self, j: int, rows: Indices, one: Floats, other: Floats, odds: Floats | float = 1.0
    ) -> float:
        """Between two sets of values for these rows: the share of levels that differ, or the root
        mean squared difference over the column's standard deviation."""
        weights = np.ones(len(self.given)) if self.weights is None else self.weights
        weights, known = weights / weights.max(), self.known(j)
        if self.is_category(j):
            return float(np.average(one != other, weights=weights[rows] * odds))
        square = np.average((one - other) ** 2, weights=weights[rows] * odds)
        values, weights = self.given[known, j], weights[known]
        variance = np.average((values - np.average(values, weights=weights)) ** 2, weights=weights)
        return math.sqrt(square / variance) if np.ptp(values) and variance else 0.0


def _grow_voting(plan: TreePlan, members: range, threads: int) -> Trees:
    """Trees for a column of many levels, whose leaves hold just their commonest level.

    They regress on a few random scores for each level. On average over the scores, a cut then
    gains what it would by Gini, at a cost that does not grow with the number of levels.
    """
    levels = plan.data.targets[:, 0].astype(np.int64)
    size = int(levels.max()) + 1
    scores = stream(plan.bags.seed, members.start).random((size, _SCORES))
    data = replace(plan.data, task=Regression(_SCORES), targets=scores[levels])
    plan = replace(plan, data=data, settings=replace(plan.settings, criterion="squared_error"))
    trees = plan.make(members, threads)
    nodes = trees.nodes.copy()
    for k, leaves in enumerate(plan.in_bag_leaves(trees, members, threads)):
        drawn = leaves >= 0
        pairs = leaves[drawn].astype(np.int64) * size + levels[drawn]
        pairs, place = np.unique(pairs, return_inverse=True)
        leaf, level = np.divmod(pairs, size)
        votes = np.bincount(place, plan.bags.counts(members[k])[drawn])
        order = np.lexsort((scores[level, 0], -votes, leaf))
        best = order[np.diff(leaf, prepend=-1) > 0]
        nodes["threshold"][trees.node_start[k] + leaf[best]] = level[best]
    empty, none = np.empty((0, 1)), np.zeros_like(trees.value_count)
    return replace(
        trees, nodes=nodes, n_outputs=1, values=empty, node_value=empty, value_count=none
    )
