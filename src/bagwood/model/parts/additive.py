"""A model that is a sum of its members. Predictions, SHAP values and ONNX all read this."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ...checks import State, array, fields_of, within
from ...data.arrays import Floats
from ...data.schema import Schema
from ...engine.links import IDENTITY, LINKS, Link
from ...engine.runs import LEAST_ROWS, Runs
from ...engine.trees import Trees
from ..bounds import check_bounds
from ..combine import Combine
from ..learners import Members, Rows, trees_of
from .linear import Linear
from .network import Network
from .part import Part

_LARGEST = 1e300


@dataclass(frozen=True, eq=False, repr=False)
class Additive(Combine, Part):
    """The weighted members, a linear term, a network and an intercept, added up within bounds.

    A forest's is just a mean, which `Fitted` makes when it is needed. AutoForest's is a part.
    """

    key = "additive"

    members: Members
    weights: Floats | None = None  # by member; None where each is 1
    link: Link = IDENTITY
    is_mean: bool = True  # whether the sum is divided by that of the weights, and has no other term
    linear: Linear | None = None
    intercept: Floats | float = 0.0  # by sum
    bounds: Floats | None = None
    network: Network | None = None

    @property
    def trees(self) -> Trees:
        return trees_of(self.members)

    @property
    def divisor(self) -> float:
        """A mean divides once. Weights of 1 / n would change its last bit."""
        if not self.is_mean:
            return 1.0
        return float(len(self.members) if self.weights is None else self.weights.cumsum()[-1])

    @property
    def tree_weights(self) -> Floats:
        """What each tree's value counts for in the sum."""
        weights = np.ones(len(self.members)) if self.weights is None else self.weights
        return weights / weights.sum() if self.is_mean else weights

    __getstate__ = fields_of

    @cached_property
    def runs(self) -> Runs:
        return Runs.of(self.trees)

    def scores(self, rows: Rows, threads: int, *, once: bool = False) -> Floats:
        """`once` is for a model's only batch, if that is too short to pay for building the runs."""
        if isinstance(self.members, Trees) and rows.shape[0] >= LEAST_ROWS and not once:
            sums = self.runs.sums(rows, threads, self.weights)
        else:
            sums = self.members.sums(rows, threads, None, self.weights)
        if self.is_mean and (divisor := self.divisor) != 1:
            sums /= divisor
        if self.linear:
            sums += self.linear.scores(rows, threads=threads)
        if self.network:
            sums += self.network.scores(rows, threads)
        return self.finish(sums)

    def finish(self, sums: Floats) -> Floats:
        """The scores, from the sums of the members and the other terms, which it overwrites."""
        if not self.is_mean:
            sums += self.intercept
        if self.bounds is not None:
            sums = np.minimum(np.maximum(sums, self.bounds[0]), self.bounds[1])
        return self.link.scores(sums)

    def stages(self, rows: Rows, threads: int) -> Iterator[Floats]:
        assert self.weights is not None
        sums = np.zeros(1)
        for t, total in enumerate(self.weights.cumsum()):
            member = self.members[t : t + 1]
            sums = sums + member.sums(rows, threads, None, self.weights[t : t + 1])
            yield sums / total

    def try_scores(self, X: Floats) -> Floats | None:
        return self.members.try_means(X, self.weights) if self.is_mean else None

    def pack(self) -> State:
        return {
            "weights": self.weights,
            "link": self.link.name,
            "linear": self.linear and self.linear.pack(),
            "intercept": self.intercept,
            "bounds": self.bounds,
            "network": self.network and self.network.pack(),
        }

    @classmethod
    def unpack(cls, state: State, schema: Schema, members: Members) -> Self:
        trees = trees_of(members)
        weights = array(state["weights"], "weights", float, len(trees))
        intercept = array(state["intercept"], "intercept", float, trees.width)
        bounds, network = state["bounds"], state.get("network")
        return cls(
            trees,
            within(weights, "weights", 0, _LARGEST),
            LINKS[state["link"]],
            is_mean=False,
            linear=Linear.unpack(state["linear"], trees, trees.width),
            intercept=within(intercept, "intercept", -_LARGEST, _LARGEST),
            bounds=None if bounds is None else check_bounds(bounds),
            network=None if network is None else Network.unpack(network, trees),
        )
