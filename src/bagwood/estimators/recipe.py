"""Member t of a bagged ensemble is a pure function of (data, settings, seed, t). A recipe is that
function. Threads, warm start and Dask are ways to map it over t."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.parallel import Parallel, delayed

from ..data.targets import Floats
from ..engine.bags import Bags, stream
from ..engine.growing import Settings
from ..engine.trees import Trees
from .base import Members, naming_infinity
from .learners import Learners, fit_learner, take_columns
from .training import Training

Progress = Callable[[int], None]


@dataclass(frozen=True)
class ColumnDraw:
    """Bagging's subsets of the columns."""

    seed: int
    n_columns: int
    size: int
    replace: bool

    def draw(self, members: range) -> NDArray[np.uint32]:
        """(members, size), each row ascending. Columns are drawn just as rows are."""
        bags = Bags(
            self.seed ^ 2**63, self.n_columns, self.replace, (self.n_columns,), (self.size,)
        )
        return np.array([bags.rows(t) for t in members], np.uint32)


@dataclass(frozen=True, eq=False, repr=False)
class TreeRecipe:
    data: Training
    bags: Bags
    column_draw: ColumnDraw | None
    weights: Floats | None  # the rows' own, times their classes'
    settings: Settings

    def make(self, members: range, threads: int, progress: Progress | None = None) -> Trees:
        with naming_infinity(self.data):
            return self.data.grower.grow(
                self.settings,
                self.bags.seed,
                members,
                threads,
                weights=self.weights,
                bags=self.bags,
                columns=self.column_draw.draw(members) if self.column_draw else None,
                progress=progress,
            )


@dataclass(frozen=True, eq=False, repr=False)
class LearnerRecipe:
    data: Training
    bags: Bags
    column_draw: ColumnDraw | None
    learner: Any
    fit_params: Mapping[str, Any] = field(default_factory=dict)

    def make(self, members: range, threads: int, progress: Progress | None = None) -> Learners:
        columns = self.column_draw.draw(members) if self.column_draw else None
        y = self.data.outputs.decode(self.data.targets)
        tasks = (
            delayed(self._fit)(t, y, None if columns is None else columns[t - members.start])
            for t in members
        )
        fitted: list[Any] = []
        for learner in Parallel(min(threads, len(members)), return_as="generator")(tasks):
            fitted.append(learner)
            if progress:
                progress(len(fitted))
        return Learners(self.data.outputs, tuple(fitted), columns)

    def _fit(self, t: int, y: NDArray[Any], columns: NDArray[np.uint32] | None) -> Any:
        data = self.data
        # Weights are relative, but a penalised learner is not indifferent to their size.
        given = data.weights
        weights = (
            None if given is None or (given == given[0]).all() else given / given[given > 0].mean()
        )
        return fit_learner(
            self.learner,
            data.X if columns is None else take_columns(data.X, columns),
            y,
            self.bags.counts(t),
            weights,
            stream(self.bags.seed, t),
            classifies=bool(data.outputs.classes),
            params=self.fit_params,
        )


Recipe = TreeRecipe | LearnerRecipe
Make = Callable[[Recipe, range, Progress], Members]  # a recipe's `make`, wherever it runs
