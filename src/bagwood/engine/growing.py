"""Growing trees: a table ranked once, and settings as resolved numbers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Matrix
from .bags import Bags
from .kernel import core, view_of
from .pruning import prune
from .trees import NODE, STEPS, Trees

NO_LIMIT = 2**31 - 1
_ROUTED_DEPTH = 8  # a deeper tree tests so many cells that a walk is the quicker
_ROUTED_LEVELS = 2**16  # of all nodes, each of which lists its levels' sides for every run of rows


@dataclass(frozen=True)
class Settings:
    """The kernel's settings, and the pruning that follows."""

    criterion: str
    max_features: int
    max_depth: int = NO_LIMIT
    max_leaves: int = 0
    min_split_rows: int = 2
    min_leaf_rows: int = 1
    min_split_weight: float = 0.0
    min_leaf_share: float = 0.0
    min_impurity_decrease: float = 0.0
    random_cuts: bool = False
    shuffle_levels: bool = False
    balance_classes: bool = False
    monotonic: tuple[int, ...] = ()
    method: str = "fastest"
    ccp_alpha: float = 0.0
    parameters: tuple[float, ...] = ()  # the criterion's own

    def view(self) -> "core.Settings":
        names = {"criterion": core.Criterion[self.criterion], "method": core.Method[self.method]}
        values: dict[str, Any] = vars(self) | names
        del values["ccp_alpha"]
        return core.Settings(**values)


class Outputs(Protocol):
    """What a `Task` says of the leaves."""

    @property
    def count(self) -> int: ...
    @property
    def width(self) -> int: ...
    @property
    def class_counts(self) -> tuple[int, ...]: ...


class Grower:
    """Training data, ranked on first use. Any number of trees can be grown from it."""

    def __init__(
        self, matrix: Matrix, n_levels: NDArray[np.uint32], task: Outputs, targets: Floats
    ) -> None:
        self.matrix, self.n_levels, self.task, self.targets = matrix, n_levels, task, targets
        self.table: core.Table | None = None
        self.team: core.Team | None = None
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Grower, (self.matrix, self.n_levels, self.task, self.targets)

    @contextmanager
    def keeping_threads(self) -> Iterator[None]:
        """For one caller's many short steps, each of which would start threads of its own."""
        self.team = team = core.Team()
        try:
            yield
        finally:
            self.team = None
            team.end()

    def grow(
        self,
        settings: Settings,
        seed: int,
        members: range,
        threads: int,
        *,
        weights: Floats | None = None,
        bags: Bags | None = None,
        columns: NDArray[np.uint32] | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> Trees:
        """These members of the seed's sequence of trees. `columns` has a row for each."""
        arrays = core.grow(
            self.rank(settings, threads),
            self.targets,
            self.task.width,
            weights,
            settings.view(),
            seed,
            members.start,
            len(members),
            bags.view if bags else None,
            columns,
            threads,
            progress,
            team=self.team,
        )
        task = self.task
        trees = as_trees(arrays, settings.criterion, task.count, task.class_counts, self.n_levels)
        if settings.ccp_alpha == 0:
            return trees
        return Trees.join([prune(trees[t : t + 1], settings.ccp_alpha) for t in range(len(trees))])

    def rows_as_grown(
        self,
        tree: Trees,
        settings: Settings,
        seed: int,
        member: int,
        weights: Floats | None = None,
        bags: Bags | None = None,
    ) -> Matrix:
        """The matrix that sends each training row down the path on which it grew this tree.

        A category of many levels ranks the rows out of fold (src/core/data/level_order.hpp). Each
        row here has the level whose place it was given.
        """
        if self.n_levels.max() <= core.FEW_LEVELS:
            return self.matrix
        matrix, view = self.matrix, bags.view if bags else None
        places = core.out_of_fold_places(
            self.rank(settings, 1), self.targets, self.task.width, weights, settings.view(),
            seed, member, view,
        )  # fmt: skip
        if places:
            matrix = matrix.copy(order="K")
        for j, place in places.items():
            order = tree.level_order[0, slice(*tree.level_start[j : j + 2])]
            level_at = np.argsort(order)[np.count_nonzero(order < 0) :]
            matrix[place >= 0, j] = level_at[place[place >= 0]]
        return matrix

    def predictions(self, tree: Trees, matrix: Matrix, threads: int) -> Floats:
        """One tree's value or class for each row of the training matrix, or of `rows_as_grown`."""
        levels = len(tree.nodes) * int(self.n_levels.max())
        is_small = tree.depth[0] <= _ROUTED_DEPTH and levels <= _ROUTED_LEVELS
        if is_small and matrix is self.matrix and self.table is not None:
            values = np.empty(matrix.shape[0])
            self.table.route(tree.view, values, threads, self.team)
            return values
        return tree.hard.nodes["threshold"][tree.leaves(matrix, threads)[0]]

    def grow_steps(
        self,
        settings: Settings,
        count: int,
        threads: int,
        gradients: Floats,
        hessians: Floats,
        weights: Floats,
        bags: Bags,
    ) -> Trees:
        """Trees of Newton steps, in place of the targets: see src/core/objective/newton.hpp."""
        n_rows, width = gradients.shape
        targets = np.zeros((n_rows, 2, 1 if width == 1 else -(-width // 4) * 4))
        np.negative(gradients, out=targets[:, 0, :width])
        targets[:, 1, :width] = hessians
        arrays = core.grow(
            self.rank(settings, threads), targets.reshape(n_rows, -1), width, weights,
            settings.view(), bags.seed, 0, count, bags.view, None, threads, None,
        )  # fmt: skip
        return as_trees(arrays, STEPS, width, (), self.n_levels)

    def rank(self, settings: Settings, threads: int) -> "core.Table":
        """The ranked table, made by the first caller. All must agree on `random_cuts`."""
        with self._lock:
            if self.table is None:
                matrix, random_cuts = fastest_form(self.matrix), settings.random_cuts
                if random_cuts and isinstance(matrix, np.ndarray):
                    matrix = np.ascontiguousarray(matrix)  # they read it in place, row by row
                self.table = core.Table(
                    view_of(matrix), self.n_levels.tolist(), random_cuts, threads
                )
            return self.table


def as_trees(
    arrays: dict[str, Any],
    criterion: str,
    n_outputs: int,
    class_counts: tuple[int, ...],
    n_levels: NDArray[np.uint32],
) -> Trees:
    """From the flat arrays that the kernel returns."""
    arrays["nodes"] = arrays["nodes"].view(NODE)
    arrays["level_order"] = arrays["level_order"].reshape(len(arrays["depth"]), -1)
    for name in ("values", "node_value"):
        arrays[name] = arrays[name].reshape(-1, sum(class_counts) or n_outputs)
    return Trees(criterion, n_outputs, class_counts, n_levels, **arrays)


def fastest_form(matrix: Matrix) -> Matrix:
    """A sparse matrix that is small or fairly full grows faster as a dense one."""
    if isinstance(matrix, np.ndarray):
        return matrix
    cells = matrix.shape[0] * matrix.shape[1]
    return matrix.toarray() if cells <= max(2**20, 8 * matrix.nnz) else matrix
