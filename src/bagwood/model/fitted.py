"""All that a fit leaves. An estimator is its parameters and one of these."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Indices, Matrix
from ..data.raw import arrange
from ..data.schema import Schema
from ..engine.kernel import InfiniteValue, naming_infinity
from ..engine.links import VOTE
from ..engine.nodes import importances
from ..engine.oob_leaves import OobLeaves
from ..engine.threads import count_threads
from ..engine.trees import Trees
from ..tasks import Classification, Isolation, Task
from .combine import Combine, MeanOfCounted, WeightedMedian
from .learners import Members, Rows, trees_of
from .parts import AdaBoostWeights, Additive, Blend, Draws, Part, Threshold
from .rarity import with_rarity

P = TypeVar("P", bound=Part)


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    schema: Schema
    task: Task
    members: Members
    parts: Mapping[str, Part] = field(default_factory=dict)  # by their keys
    notes: Mapping[str, Any] = field(default_factory=dict)  # plain values, for the command line
    hard: bool = False  # whether each member gives one class its whole vote
    unknown: str = "ignore"  # the estimator's handle_unknown

    def __post_init__(self) -> None:
        if Threshold.key in self.parts and (counts := self.task.class_counts) != (2,):
            found = " and ".join(map(str, counts)) or "no"
            raise ValueError(
                f"threshold_ needs a classifier of two classes, and this model has {found} classes."
            )

    def find(self, kind: type[P]) -> P | None:
        return cast("P | None", self.parts.get(kind.key))

    def __getitem__(self, kind: type[P]) -> P:
        """A part that this kind of model always has."""
        return cast(P, self.parts[kind.key])

    def with_parts(self, *parts: Part) -> Self:
        return replace(self, parts={**self.parts, **{part.key: part for part in parts}})

    def with_threshold(self, probability: float | None) -> Self:
        if probability is not None:
            return self.with_parts(Threshold.of(probability))
        return replace(self, parts={k: x for k, x in self.parts.items() if k != Threshold.key})

    @cached_property
    def threshold(self) -> float | None:
        part = self.find(Threshold)
        return part.probability if part else None

    @cached_property
    def acting(self) -> Task:
        """The task whose decisions, from probabilities, follow the threshold."""
        if self.threshold is None:
            return self.task
        return replace(cast(Classification, self.task), threshold=self.threshold)

    @property
    def trees(self) -> Trees:
        return trees_of(self.members)

    @property
    def voters(self) -> Members:
        return self.members.hard if self.hard else self.members

    @cached_property
    def combine(self) -> Combine:
        if additive := self.find(Additive):
            return additive
        if boosting := self.find(AdaBoostWeights):
            weights = boosting.member_weights(len(self.members))
            if self.task.classifies:
                return Additive(self.members.hard, weights, VOTE)
            return WeightedMedian(self.members, weights)
        if isinstance(self.task, Isolation) and self.task.rarity:
            return with_rarity(self.trees, self.task)
        # One member on its own keeps its estimates for `tree_`, and predicts from its bag.
        if self.members.find(OobLeaves) and self.find(Draws):
            return MeanOfCounted(self.trees, self.hard)
        return Additive(self.voters)

    @cached_property
    def importances(self) -> Floats:
        """By column."""
        blend = self.find(Blend)
        by_feature = blend.importances if blend else importances(self.trees)
        return self.schema.features.sum_by_column(by_feature)

    def read(
        self, X: Any, owner: str = "The model", *, warn: bool = True, n_jobs: int | None = 1
    ) -> Rows:
        """New rows, in the form that the members take. Messages speak of the `owner`."""
        if isinstance(self.members, Trees):
            return self.schema.encode(
                X, owner, warn=warn, unknown=self.unknown, threads=lambda: count_threads(n_jobs)
            )
        return arrange(X, self.schema, owner)

    def scores(self, rows: Rows, threads: int) -> Floats:
        """(rows, width), for rows from `read`."""
        try:  # as `naming_infinity` does, but a context manager would slow one row by a tenth
            return self.combine.scores(rows, threads)
        except InfiniteValue:
            raise self.schema.infinity_error(rows) from None

    def decide(self, scores: Floats) -> NDArray[Any]:
        """What `predict` returns."""
        return self.acting.decide(scores if self.threshold is None else self.combine.link(scores))

    def leaves(self, rows: Matrix, threads: int) -> Indices:
        """(trees, rows): the node at which each row ends."""
        with naming_infinity(self.schema, rows):
            return self.trees.leaves(rows, threads).astype(np.intp)

    def split(self, own_columns: bool) -> list["Fitted"]:
        """Each tree as a model. Without `own_columns`, even one that drew some takes them all."""
        trees = self.trees.detached()
        draws = self.find(Draws) if own_columns else None
        models = []
        for t in range(len(trees)):
            tree, schema = trees[t : t + 1], self.schema
            if draws and (columns := draws.columns(t)) is not None:
                tree = tree.on_columns(schema.features.of(columns))
                schema = schema.select(columns.tolist())
            models.append(Fitted(schema, self.task.of_member, tree, unknown=self.unknown))
        return models
