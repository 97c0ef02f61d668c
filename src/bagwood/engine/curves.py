"""The leaves of survival trees. Each lists just its own event times, so memory follows the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..checks import State, array, require, within
from ..data.arrays import Floats, Matrix
from .batches import batches
from .kernel import core
from .leaf_rows import LeafRows
from .survival import time_keys
from .trees import LeafData, Trees, unite_values


@dataclass(frozen=True, eq=False, repr=False)
class Curves(LeafData):
    """A leaf has a step at each of its event times, in order."""

    key = "curves"

    times: Floats  # ascending
    step_count: NDArray[np.uint32]  # by node
    time_of: NDArray[np.uint32]  # by step: its place among the times
    hazards: Floats  # by step: the share of the leaf's rows at risk that had the event then

    @cached_property
    def step_start(self) -> NDArray[np.int64]:
        """By node, and the end."""
        return np.concatenate([[0], np.cumsum(self.step_count, dtype=np.int64)])

    @classmethod
    def fill(cls, trees: Trees, rows: LeafRows) -> Self:
        times, keys = time_keys(rows.targets)
        latest_first = np.argsort(~keys, kind="stable").astype(np.uint32)
        parts = []
        for batch, leaves in rows.batches():
            node_start = trees[batch].node_start
            counts = np.zeros(node_start[-1], np.uint32)
            steps = core.find_steps(
                leaves, node_start, rows.bags.view, rows.members[batch.start], latest_first, keys,
                rows.weights, counts, rows.threads,
            )  # fmt: skip
            parts.append(cls(times, counts, *steps))
        return cls.join(parts, trees.width)

    def slice(self, trees: Trees, first: int, end: int) -> Self:
        first_node, end_node = trees.node_start[[first, end]]
        steps = slice(self.step_start[first_node], self.step_start[end_node])
        counts = self.step_count[first_node:end_node]
        return type(self)(self.times, counts, self.time_of[steps], self.hazards[steps])

    @classmethod
    def join(cls, parts: Sequence[Self], width: int) -> Self:
        times, time_of = unite_values([x.times for x in parts], [x.time_of for x in parts])
        counts = np.concatenate([x.step_count for x in parts])
        return cls(times, counts, time_of, np.concatenate([x.hazards for x in parts]))

    def sums(self, times: Floats) -> Floats:
        """By node: its cumulative hazard, summed over these ascending times."""
        reached = len(times) - times.searchsorted(self.times)
        nodes = np.repeat(np.arange(len(self.step_count)), self.step_count)
        sums = np.bincount(nodes, self.hazards * reached[self.time_of], len(self.step_count))
        return sums.astype(float, copy=False)

    @classmethod
    def unpack(cls, state: State, trees: Trees) -> Self:
        times = array(state["times"], "times", float, None)
        require((times[1:] > times[:-1]).all(), "the curves' times are out of order")
        counts = array(state["step_count"], "step_count", np.uint32, len(trees.nodes))
        size = int(counts.sum(dtype=np.int64))
        time_of = array(state["time_of"], "time_of", np.uint32, size)
        hazards = array(state["hazards"], "hazards", float, size)
        within(times, "a curve's time", 0, np.inf)
        within(time_of, "time_of", 0, len(times) - 1)
        return cls(times, counts, time_of, within(hazards, "a hazard", 0, 1))


def mean_curves(trees: Trees, X: Matrix, times: Floats, threads: int, *, survival: bool) -> Floats:
    """(rows, ascending times): the mean of the leaves' survival, or else cumulative hazard."""
    curves = trees.get(Curves)
    means = np.empty((X.shape[0], len(times)))
    places = times.searchsorted(curves.times).astype(np.uint32)
    for rows in batches(len(means), len(trees)):
        core.mean_curves(
            trees.leaves(X[rows], threads), trees.node_start, curves.step_start, curves.time_of,
            curves.hazards, places, survival, means[rows], threads,
        )  # fmt: skip
    return means
