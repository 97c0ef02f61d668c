"""An additive model's linear term: a sum of effects, each of one feature."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...checks import State, array, fields_of, require, within
from ...data.arrays import Floats, Indices, Matrix
from ...engine.kernel import core, view_of
from ...engine.trees import Trees

_BATCH_CELLS = 2**18
_LARGEST = 1e308


@dataclass(frozen=True, eq=False, repr=False)
class Linear:
    """Every effect has a mean of 0 over the training rows, and so is its own SHAP value.

    A ramp rises from 0 at `low` to 1 at `high`, and is flat beyond, so that a wild value gives no
    wild prediction. A missing value gives `fill`. One whose ends are equal just marks those.
    """

    feature: NDArray[np.uint32]  # by ramp
    low: Floats
    high: Floats
    fill: Floats
    mean: Floats
    slopes: Floats  # (ramps, width)

    category: NDArray[np.uint32]  # features
    n_levels: NDArray[np.uint32]  # by category
    # (rows, width). Each category has a row for a missing or unseen level, then one for each level.
    level_effects: Floats

    @classmethod
    def join(cls, terms: Sequence[Self]) -> Self:
        """Their sum."""
        states = [term.pack() for term in terms]
        return cls(**{name: np.concatenate([x[name] for x in states]) for name in states[0]})

    @cached_property
    def features(self) -> Indices:
        """The feature of each effect: the ramps', then the categories'."""
        return np.concatenate([self.feature, self.category]).astype(np.intp)

    @cached_property
    def level_start(self) -> Indices:
        sizes = self.n_levels.astype(np.intp) + 1
        return np.cumsum(sizes) - sizes

    @cached_property
    def spans(self) -> Floats:
        return np.where(self.high > self.low, self.high - self.low, 1)

    @cached_property
    def view(self) -> "core.LinearTerm":
        return core.LinearTerm(**fields_of(self))

    __getstate__ = fields_of

    def inputs(self, matrix: Matrix) -> tuple[Floats, Indices]:
        """Each row's ramps less their means, and its row of `level_effects` for each category."""
        n_ramps = len(self.feature)
        places = np.arange(self.n_levels.sum() + len(self.category), dtype=float)
        plain = replace(self, slopes=np.ones((n_ramps, 1)), level_effects=places[:, None])
        found = plain._sums(matrix, np.arange(len(self.features)), len(self.features))[:, :, 0]
        return found[:, :n_ramps].copy(), found[:, n_ramps:].astype(np.intp)

    def effects(self, matrix: Matrix) -> Iterator[tuple[slice, Floats]]:
        """Batches of rows, each with its effects: (rows, effects, width)."""
        count = len(self.features)
        size = max(_BATCH_CELLS // max(count * self.slopes.shape[1], 1), 1)
        for first in range(0, matrix.shape[0], size):
            span = slice(first, first + size)
            yield span, self._sums(matrix[span], np.arange(count), count)

    def scores(
        self, matrix: Matrix, only: NDArray[np.bool_] | None = None, threads: int = 1
    ) -> Floats:
        """(rows, width): the sum of the effects, or of some of them."""
        slots = np.zeros(len(self.features), np.int64) if only is None else np.where(only, 0, -1)
        return self._sums(matrix, slots, 1, threads)[:, 0]

    def by_column(self, matrix: Matrix, column_of: Indices) -> Floats:
        """(rows, columns, width): each column's effects, given the column of each feature."""
        return self._sums(matrix, column_of[self.features], int(column_of.max()) + 1)

    def _sums(self, matrix: Matrix, slots: Indices, n_slots: int, threads: int = 1) -> Floats:
        """(rows, slots, width), with each effect added in its slot, unless that is negative."""
        sums = np.zeros((matrix.shape[0], n_slots, self.slopes.shape[1]))
        self.view.add(view_of(matrix), slots, sums, threads)
        return sums

    def pack(self) -> State:
        return fields_of(self)

    @classmethod
    def unpack(cls, state: State, trees: Trees, width: int) -> Self:
        def features(name: str) -> NDArray[np.uint32]:
            numbers = array(state[name], name, np.uint32, None)
            return within(numbers, name, 0, len(trees.n_levels) - 1)

        def numbers(name: str, *shape: int) -> Floats:
            return within(array(state[name], name, float, *shape), name, -_LARGEST, _LARGEST)

        feature = features("feature")
        category = features("category")
        low, high, fill, mean = (numbers(x, len(feature)) for x in ("low", "high", "fill", "mean"))
        require((low <= high).all(), "a ramp's low end is above its high end")
        n_levels = array(state["n_levels"], "n_levels", np.uint32, len(category))
        require((n_levels == trees.n_levels[category]).all(), "the linear term lacks levels")
        slopes = numbers("slopes", len(feature), width)
        effects = numbers("level_effects", int(n_levels.sum()) + len(category), width)
        return cls(feature, low, high, fill, mean, slopes, category, n_levels, effects)
