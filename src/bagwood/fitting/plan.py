"""Member t of a bagged ensemble is a pure function of (data, settings, seed, t). A `FitPlan` is
that function. Threads, warm start and Dask are ways to map it over t."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.parallel import delayed

from ..checks import is_whole
from ..data.arrays import Floats
from ..data.raw import take_columns
from ..engine.bags import Bags, stream
from ..engine.batches import batches
from ..engine.growing import Settings
from ..engine.kernel import naming_infinity
from ..engine.leaf_rows import LeafRows
from ..engine.random_trees import Subsamples, as_read_by, grow_at_random
from ..engine.trees import Trees
from ..model.learners import Learners, Members
from ..model.parts.draws import ColumnDraw
from ..model.training import Training
from ..progress import Progress, progress_bar
from .learners import fit_learner, run_in_order
from .sampling import plan_bags
from .settings import count_features, resolve, weigh_classes
from .spec import BaggingSpec


@dataclass(frozen=True, eq=False, repr=False)
class TreePlan:
    data: Training
    bags: Bags
    column_draw: ColumnDraw | None
    weights: Floats | None  # the rows' own, times their classes'
    settings: Settings
    max_features: float | str | None = None  # the tree's parameter
    low_memory: bool = False

    def make(self, members: range, threads: int, progress: Progress | None = None) -> Trees:
        columns = self.column_draw.draw(members) if self.column_draw else None
        features = self.data.schema.features
        if columns is None or not features.parts:
            return self._grow(self.settings, members, columns, threads, progress)
        # A column brings its parts, and one call grows members of equally many features.
        grown, done = [], 0
        for width, run in groupby(map(features.of, columns), len):
            drawn = np.array(list(run))
            settings = replace(self.settings, max_features=count_features(self.max_features, width))
            numbers = members[done : done + len(drawn)]
            grown.append(self._grow(settings, numbers, drawn, threads, None))
            done += len(drawn)
            if progress:
                progress(done)
        return Trees.join(grown)

    def _grow(
        self,
        settings: Settings,
        members: range,
        features: NDArray[np.uint32] | None,
        threads: int,
        progress: Progress | None,
    ) -> Trees:
        trees = self.data.grow(
            settings,
            self.bags.seed,
            members,
            threads,
            weights=self.bags.leftover(self.weights),
            bags=self.bags,
            columns=features,
            progress=progress,
        )
        return self._fill_leaves(trees, members, threads)

    def _fill_leaves(self, trees: Trees, members: range, threads: int) -> Trees:
        """Give the leaves their values, where those follow from the task's leaf data.

        They are filled from the rows that grew them. An honest forest would give other rows.
        """
        task = self.data.task
        if (kind := task.leaf_source) is None:
            return trees
        parts = []
        for batch in batches(len(trees), 4 * self.bags.n_rows, least=threads):
            part = trees[batch]
            part = part.filled(kind, self.in_bag_rows(part, members[batch], threads))
            part = task.set_leaf_values(part)
            parts.append(part.without(kind) if self.low_memory else part)
        return Trees.join(parts)

    def in_bag_rows(self, trees: Trees, members: range, threads: int) -> LeafRows:
        def find_leaves(batch: slice) -> NDArray[np.int32]:
            return self.in_bag_leaves(trees[batch], members[batch], threads)

        weights = self.bags.leftover(self.weights)
        return LeafRows(members, find_leaves, self.data.targets, weights, self.bags, threads)

    def in_bag_leaves(self, trees: Trees, members: range, threads: int) -> NDArray[np.int32]:
        """(members, rows): the leaf that each row of a bag was grown into; -1 for other rows."""
        bags, in_bag = self.bags, ~self.bags.masks(members, threads)
        leaves = trees.leaves(self.data.X, threads, in_bag)
        if self.settings.shuffle_levels or not trees.n_levels.any():
            return leaves
        weights = bags.leftover(self.weights)
        present = slice(None) if weights is None else weights > 0
        for k, t in enumerate(members):
            tree = trees[k : k + 1]
            counts = np.bincount(leaves[k, present], minlength=len(tree.nodes))
            if (counts[tree.nodes["left"] == 0] != tree.leaf_rows).any():
                X = self.data.grower.rows_as_grown(tree, self.settings, bags.seed, t, weights, bags)
                leaves[k] = tree.leaves(X, threads, in_bag[k : k + 1])[0]
        return leaves


@dataclass(frozen=True, eq=False, repr=False)
class LearnerPlan:
    data: Training
    bags: Bags
    column_draw: ColumnDraw | None
    learner: Any
    fit_params: Mapping[str, Any]

    def make(self, members: range, threads: int, progress: Progress | None = None) -> Learners:
        columns = self.column_draw.draw(members) if self.column_draw else None
        y = self.data.task.decode(self.data.targets)
        tasks = (
            delayed(self._fit)(t, y, None if columns is None else columns[t - members.start])
            for t in members
        )
        fitted: list[Any] = []
        for learner in run_in_order(tasks, min(threads, len(members))):
            fitted.append(learner)
            if progress:
                progress(len(fitted))
        return Learners(self.data.task, tuple(fitted), None if columns is None else list(columns))

    def _fit(self, t: int, y: NDArray[Any], columns: NDArray[np.uint32] | None) -> Any:
        data = self.data
        counts = self.bags.counts(t)
        weights = self.bags.leftover(data.weights)
        if weights is not None:
            counts, present = counts * (weights > 0), weights[weights > 0]
            # Weights are relative, but a penalised learner is not indifferent to their size.
            weights = None if (present == present[0]).all() else weights / present.mean()
        return fit_learner(
            self.learner,
            data.X if columns is None else take_columns(data.X, columns),
            y,
            counts,
            weights,
            stream(self.bags.seed, t),
            data.task,
            params=self.fit_params,
        )


@dataclass(frozen=True, eq=False, repr=False)
class RandomPlan:
    """Of completely random trees."""

    data: Training
    bags: Subsamples
    column_draw: ColumnDraw | None
    settings: Settings
    all_rows: bool  # as in an embedding, whose weights act in the nodes and not in draws

    @classmethod
    def of(
        cls,
        tree: BaseEstimator,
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


class Plan(Protocol):
    """A frozen dataclass that makes any members by their numbers."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def data(self) -> Training: ...
    @property
    def bags(self) -> Bags | Subsamples: ...
    def make(self, members: range, threads: int, progress: Progress | None = None) -> Members: ...


FitPlan = TreePlan | LearnerPlan
Make = Callable[[Plan, range, Progress], Members]
"""A plan's `make`, run somewhere else."""


def make_members(
    plan: Plan,
    numbers: range,
    threads: int,
    verbose: bool,
    make: Make | None,
    label: str = "Fitting",
) -> Members:
    with progress_bar(label, len(numbers), verbose) as progress:
        made = make(plan, numbers, progress) if make else plan.make(numbers, threads, progress)
        progress(len(numbers))
    return made


def plan_fit(
    spec: BaggingSpec,
    data: Training,
    groups: Any,
    fit_params: Mapping[str, Any],
    seed: int,
    threads: int | None = None,
) -> FitPlan:
    """With `threads`, the table is ranked at once, and the search for copied rows can use it."""
    learner, columns = spec.learner, plan_columns(spec, len(data.schema.kinds), seed)
    weighting = getattr(learner, "class_weight", None)
    by_bag = isinstance(weighting, str) and weighting == "balanced_subsample"
    weights = drawn = data.weights
    if data.encoded and not by_bag:
        weights = weigh_classes(learner, data, weights)
    if weights is not None:
        given = 1 if data.weights is None else data.weights
        drawn = weights if spec.draws_by_class else np.sign(weights) * given
    settings = resolve(learner, data, columns.size if columns else None) if data.encoded else None
    if settings and threads:
        with naming_infinity(data.schema, data.X):
            data.grower.rank(settings, threads)
    bags = plan_bags(spec, data, drawn, groups, seed)
    _check(spec, data, bags)
    if settings is None:
        return LearnerPlan(data, bags, columns, learner, fit_params)
    varied = bags.random or settings.random_cuts
    settings = replace(settings, shuffle_levels=varied, balance_classes=by_bag)
    return TreePlan(data, bags, columns, weights, settings, learner.max_features, spec.low_memory)


def plan_columns(spec: BaggingSpec, n_columns: int, seed: int) -> ColumnDraw | None:
    if (wanted := spec.member_features) is None:
        return None
    if is_whole(wanted) and wanted > n_columns:
        raise ValueError(f"max_features={wanted}, but X has {n_columns} columns.")
    if n_columns == 0:
        raise ValueError("max_features and bootstrap_features need X to have columns.")
    return ColumnDraw(seed, n_columns, count_features(wanted, n_columns), spec.bootstrap_features)


def _check(spec: BaggingSpec, data: Training, bags: Bags) -> None:
    needs = spec.needing_oob_rows()
    if needs and not bags.random:
        raise ValueError(
            f"Out of bag estimation ({needs[0]}) needs samples that leave rows out: set "
            "bootstrap=True, or max_samples below the number of rows."
        )
    if needs and spec.sampling == "balanced" and min(bags.stratum_sizes) == 1:
        raise ValueError(
            f'{needs[0]} cannot judge a class of one row or group, since sampling="balanced" puts '
            "it in every bootstrap sample."
        )
    if spec.oob_leaves and not data.encoded:
        raise ValueError('leaf_estimate="oob" applies only if the estimator is a tree.')
    if spec.oob_leaves and spec.learner.monotonic_cst is not None:
        raise ValueError('leaf_estimate="oob" cannot keep to monotonic_cst.')
    if spec.uncertainty and data.task.count > 1:
        raise ValueError("uncertainty=True needs y to have one output.")
