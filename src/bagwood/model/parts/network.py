"""An additive model's smooth term: the sum of a few small neural networks, one from each bag."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...checks import State, array, fields_of, require, within
from ...data.arrays import Floats, Indices, Matrix
from ...engine.networks import run_layers
from ...engine.trees import Trees
from .linear import Linear

BATCH_CELLS = 2**19  # of the units' inputs, that are held at a time
_UNITS = (32, 64, 96, 128)  # that the kernel takes
_LARGEST = 1e300


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A bag has two layers of units. A unit turns its input x into x * clip(x / 4 + 1 / 2, 0, 1).

    The first layer's inputs are a linear term, so they are 0 on average, and flat beyond the range
    of the training rows.
    """

    first: Linear  # with a score for each bag and unit
    biases: Floats  # (bags, 2, units): added to the inputs of each layer
    middle: Floats  # (bags, units of the first layer, units of the second)
    last: Floats  # (bags, width, units)
    usual: Floats  # (features, width): the training rows' mean `credits`

    def times(self, factor: float) -> Self:
        return replace(self, last=self.last * factor, usual=self.usual * factor)

    def scores(self, matrix: Matrix, threads: int) -> Floats:
        """(rows, width)."""
        return _sum_bags(self.scores_by_bag(matrix, threads))

    def scores_by_bag(self, matrix: Matrix, threads: int) -> Floats:
        """(rows, bags, width)."""
        scores = np.empty((matrix.shape[0], *self.last.shape[:2]))
        for span in self.spans(matrix.shape[0], 1):
            inputs = self.first.scores(matrix[span], threads=threads)
            scores[span] = run_layers(inputs, self.biases, self.middle, self.last, threads)
        return scores

    def finish(self, inputs: Floats, threads: int) -> Floats:
        """From the first layer's inputs, (..., bags x units), the scores: (..., width)."""
        return _sum_bags(run_layers(inputs, self.biases, self.middle, self.last, threads))

    def spans(self, n_rows: int, inputs_each: int) -> Iterator[slice]:
        """Batches of rows, for each of which the first layer gets so many sets of inputs."""
        size = max(BATCH_CELLS // (inputs_each * self.first.slopes.shape[1]), 1)
        return (slice(first, first + size) for first in range(0, n_rows, size))

    def credits(self, start: Floats, moves: Floats, order: Indices, threads: int) -> Floats:
        """(rows, columns, width): what each column adds to the scores, as one after another moves
        the inputs from `start`. The `moves` are (rows, columns, bags x units).

        It is the mean of this order and its reverse, and so is the Shapley value unless three
        columns interact."""
        path = np.zeros((len(moves), len(order) + 1, moves.shape[2]))
        for k, column in enumerate(order):
            np.add(path[:, k], moves[:, column], out=path[:, k + 1])
        rising = self.finish(start + path, threads)
        falling = self.finish(start + path[:, -1:] - path, threads)
        return np.diff(rising - falling, axis=1)[:, np.argsort(order)] / 2

    def pack(self) -> State:
        return fields_of(self) | {"first": self.first.pack()}

    @classmethod
    def unpack(cls, state: State, trees: Trees) -> Self:
        def numbers(name: str, *shape: int | None) -> Floats:
            return within(array(state[name], name, float, *shape), name, -_LARGEST, _LARGEST)

        last = numbers("last", None, trees.width, None)
        bags, _, units = last.shape
        require(bags and units in _UNITS, "the network has the wrong number of units")
        return cls(
            Linear.unpack(state["first"], trees, bags * units),
            numbers("biases", bags, 2, units),
            numbers("middle", bags, units, units),
            last,
            numbers("usual", len(trees.n_levels), trees.width),
        )


def _sum_bags(scores: Floats) -> Floats:
    """In one order for any number of rows."""
    return np.asarray(sum(np.moveaxis(scores, -2, 0)))
