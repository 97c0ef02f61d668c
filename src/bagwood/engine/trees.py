"""A fitted ensemble as a few flat arrays. Slicing, joining and saving are array operations."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..checks import State, fields_of
from ..data.arrays import Floats, Indices, Matrix
from .bags import Masks
from .kernel import core, view_of
from .leaf_rows import LeafRows

NODE = np.dtype([("threshold", "f8"), ("left", "u4"), ("test", "u4")])
"""In a split, `x < threshold` goes to the node `left` places ahead, and the rest to the next one;
`test` is the column, shifted above the flags. In a leaf both are 0, and `threshold` holds the value
of a one-output regression, or a pure leaf's class, or -1 - (its row among the tree's `values`)."""

SPLIT, MISSING_RIGHT, UNSEEN_RIGHT, FLAG_BITS = 1, 2, 4, 3
_FLAGS = (1 << FLAG_BITS) - 1

STEPS = "steps"
"""The criterion of trees whose leaves hold plain numbers to be added up, whatever the task is."""

_FEW_STEPS = 2**17  # of rows down trees: fewer than the kernel starts a thread for
# The fields that are not arrays along the trees.
_SHARED = ("criterion", "n_outputs", "class_counts", "n_levels", "leaf_data")


@dataclass(frozen=True, eq=False, repr=False)
class LeafData(ABC):
    """What leaves hold beside their values. It follows its trees when they are sliced or joined."""

    key: ClassVar[str]  # in the model file
    # The setting that makes predictions depend on it, so that all members must have it, or none.
    setting: ClassVar[str | None] = None
    portable: ClassVar[bool] = True  # whether it stays with a tree that is taken from its forest

    @classmethod
    @abstractmethod
    def fill(cls, trees: "Trees", rows: LeafRows) -> Self: ...

    @abstractmethod
    def slice(self, trees: "Trees", first: int, end: int) -> Self:
        """The part that belongs to `trees[first:end]`."""

    @classmethod
    @abstractmethod
    def join(cls, parts: Sequence[Self], width: int) -> Self: ...

    def recode_classes(self, places: Indices, width: int) -> Self:
        """For trees of `width` classes, among which the present ones have these places."""
        return self

    def pack(self) -> State:
        return fields_of(self)

    @classmethod
    @abstractmethod
    def unpack(cls, state: State, trees: "Trees") -> Self:
        """Raises ValueError unless the state is sound, since the kernel trusts every index."""


L = TypeVar("L", bound=LeafData)


@dataclass(frozen=True, eq=False, repr=False)
class Trees:
    """Immutable. Inner nodes' statistics follow from the leaves': see `engine.nodes`."""

    criterion: str
    n_outputs: int
    class_counts: tuple[int, ...]  # by output; none in regression
    n_levels: NDArray[np.uint32]  # by column; 0 for a number

    node_count: NDArray[np.uint32]  # by tree
    value_count: NDArray[np.uint32]
    depth: NDArray[np.uint32]
    # (trees, levels of all categories): the number that a tree's thresholds take each level for,
    # or -1 if its bag lacked the level, which then follows the larger child.
    level_order: NDArray[np.int32]

    nodes: NDArray[np.void]  # parents before children
    values: Floats  # (leaves whose value does not fit in their node, width)
    leaf_rows: NDArray[np.uint32]  # by leaf, in the order of the nodes
    leaf_weight: Floats
    leaf_impurity: Floats  # in regression; empty where node_impurity is not
    # Empty, except for medians and under monotonic constraints, where they cannot be derived.
    node_value: Floats
    node_impurity: Floats
    leaf_data: tuple[LeafData, ...] = ()  # at most one of each kind

    def __len__(self) -> int:
        return len(self.node_count)

    def __getitem__(self, span: slice) -> "Trees":
        """Consecutive trees, sharing this memory."""
        first, end, _ = span.indices(len(self))
        nodes = slice(self.node_start.item(first), self.node_start.item(end))
        leaves = slice(self.leaf_start.item(first), self.leaf_start.item(end))
        trees = slice(first, end)
        return Trees(
            self.criterion,
            self.n_outputs,
            self.class_counts,
            self.n_levels,
            self.node_count[trees],
            self.value_count[trees],
            self.depth[trees],
            self.level_order[trees],
            self.nodes[nodes],
            self.values[self.value_start.item(first) : self.value_start.item(end)],
            self.leaf_rows[leaves],
            self.leaf_weight[leaves],
            self.leaf_impurity[leaves],
            self.node_value[nodes],
            self.node_impurity[nodes],
            tuple(data.slice(self, first, end) for data in self.leaf_data),
        )

    __getstate__ = fields_of

    @staticmethod
    def join(parts: Sequence["Trees"]) -> "Trees":
        """A kind of leaf data is kept only if every part has it."""
        if len(parts) == 1:
            return parts[0]
        names = [name for name in fields_of(parts[0]) if name not in _SHARED]
        joined: State = {name: np.concatenate([getattr(x, name) for x in parts]) for name in names}
        leaf_data = []
        for first in parts[0].leaf_data:
            found = [data for part in parts if (data := part.find(type(first)))]
            if len(found) == len(parts):
                leaf_data.append(first.join(found, parts[0].width))
        return replace(parts[0], leaf_data=tuple(leaf_data), **joined)

    def find(self, kind: type[L]) -> L | None:
        return next((data for data in self.leaf_data if isinstance(data, kind)), None)

    def get(self, kind: type[L]) -> L:
        """Leaf data that these trees are known to have."""
        if (data := self.find(kind)) is None:
            raise KeyError(kind.key)
        return data

    def filled(self, kind: type[LeafData], rows: LeafRows) -> "Trees":
        return replace(self, leaf_data=(*self.leaf_data, kind.fill(self, rows)))

    def without(self, *kinds: type[LeafData]) -> "Trees":
        return replace(self, leaf_data=tuple(x for x in self.leaf_data if type(x) not in kinds))

    def bare(self) -> "Trees":
        """Without leaf data, a slice of which can take a pass over all the nodes."""
        return replace(self, leaf_data=())

    def detached(self) -> "Trees":
        """As they are outside their forest."""
        return replace(self, leaf_data=tuple(x for x in self.leaf_data if x.portable))

    @property
    def width(self) -> int:
        return sum(self.class_counts) or self.n_outputs

    @property
    def scalar(self) -> bool:
        """Whether every leaf holds its own value."""
        return not self.class_counts and self.n_outputs == 1

    @cached_property
    def node_start(self) -> NDArray[np.int64]:
        return starts_of(self.node_count)

    @cached_property
    def value_start(self) -> NDArray[np.int64]:
        return starts_of(self.value_count)

    @cached_property
    def leaf_start(self) -> NDArray[np.int64]:
        return starts_of(self.node_count // 2 + 1)

    @cached_property
    def row_start(self) -> NDArray[np.int64]:
        """Where each node's training rows begin, if those of all leaves are listed in turn."""
        counts = np.zeros(len(self.nodes), np.uint32)
        counts[np.flatnonzero(self.nodes["left"] == 0)] = self.leaf_rows
        return starts_of(counts)

    @cached_property
    def level_start(self) -> NDArray[np.int64]:
        """Where each column's levels begin in a row of `level_order`."""
        return starts_of(self.n_levels)

    @cached_property
    def few_rows(self) -> int:
        """A batch of up to so many rows takes one thread."""
        return max(_FEW_STEPS // int(self.depth.sum() + 2 * len(self) + 1), 1)

    @property
    def node_bytes(self) -> NDArray[np.uint8]:
        """The nodes as the kernel takes them."""
        nodes = self.nodes
        return (nodes if nodes.flags.c_contiguous and nodes.flags.aligned else nodes.copy()).view(
            np.uint8
        )

    @cached_property
    def view(self) -> "core.Trees":
        """The kernel's view of these arrays."""
        return core.Trees(
            self.node_bytes,
            self.node_start,
            self.depth,
            self.values,
            self.value_start,
            self.scalar,
            self.n_levels,
            self.level_order,
        )

    @cached_property
    def hard(self) -> "Trees":
        """The same trees, with each leaf giving its whole vote to its first most likely class."""
        if len(self.values) == 0:
            return replace(self)
        if self.n_outputs == 1:
            nodes = self.nodes.copy()
            mixed = (nodes["left"] == 0) & (nodes["threshold"] < 0)
            first = np.repeat(self.value_start[:-1], self.node_count)[mixed]
            rows = first - 1 - nodes["threshold"][mixed].astype(np.int64)
            nodes["threshold"][mixed] = self.values.argmax(axis=1)[rows]
            none = np.zeros_like(self.value_count)
            return replace(self, nodes=nodes, values=self.values[:0], value_count=none)
        return replace(self, values=self.votes(self.values))

    def votes(self, shares: Floats) -> Floats:
        """Rows of class shares, with each output's all given to its first most likely class."""
        votes = np.zeros_like(shares)
        for start, end in pairwise(accumulate(self.class_counts, initial=0)):
            votes[np.arange(len(votes)), start + shares[:, start:end].argmax(axis=1)] = 1
        return votes

    def sums(
        self,
        matrix: Matrix,
        threads: int,
        masks: Masks | None = None,
        weights: Floats | None = None,
    ) -> Floats:
        """(rows, width): the leaves' values, each times its tree's weight, added in tree order."""
        sums = np.zeros((matrix.shape[0], self.values.shape[1]))
        self.view.add_values(view_of(matrix), sums, threads, masks, weights)
        return sums

    def try_means(self, X: Floats, weights: Floats | None) -> Floats | None:
        """For a small array that nothing has checked. None if it must be read first."""
        means = np.zeros((len(X), self.values.shape[1]))
        return means if self.view.find_means(X, means, weights) else None

    def predictions(self, matrix: Matrix, threads: int) -> Floats:
        """(trees, rows): each tree's own prediction, in one-output regression."""
        values = np.empty((len(self), matrix.shape[0]))
        self.view.find_values(view_of(matrix), values, threads)
        return values

    def medians(self, matrix: Matrix, threads: int, weights: Floats) -> Floats:
        """For each row, the weighted median of `predictions`, which are never all held at once."""
        medians = np.empty(matrix.shape[0])
        self.view.find_medians(view_of(matrix), weights, medians, threads)
        return medians

    def leaves(self, matrix: Matrix, threads: int, masks: Masks | None = None) -> NDArray[np.int32]:
        """(trees, rows): the node at which each row ends, counted from its root; -1 if masked."""
        leaves = np.full((len(self), matrix.shape[0]), -1, np.int32)
        self.view.find_leaves(view_of(matrix), leaves, threads, masks)
        return leaves

    def leaf_values(self) -> Floats:
        """(leaves, width)."""
        codes = self.nodes["threshold"][self.nodes["left"] == 0]
        if self.scalar:
            return codes[:, None]
        codes = codes.astype(np.int64)
        values = np.zeros((len(codes), self.width))
        pure = codes >= 0
        values[pure, codes[pure]] = 1
        first = np.repeat(self.value_start[:-1], np.diff(self.leaf_start))
        values[~pure] = self.values[(first - 1 - codes)[~pure]]
        return values

    def used_columns(self) -> NDArray[np.uint32]:
        """Those that the splits test, ascending."""
        return np.unique(self.nodes["test"][self.nodes["left"] > 0] >> FLAG_BITS)

    def renumbered(self, place: NDArray[Any]) -> NDArray[np.void]:
        """A copy of the nodes in which a split on column j tests column `place[j]`."""
        nodes = self.nodes.copy()
        test = nodes["test"]
        columns = place[test >> FLAG_BITS].astype(np.uint32)
        nodes["test"] = np.where(nodes["left"], columns << FLAG_BITS | test & _FLAGS, 0)
        return nodes

    def on_columns(self, columns: NDArray[Any]) -> "Trees":
        """The same trees for a table of just these columns, which include all that they use."""
        place = np.zeros(len(self.n_levels), np.uint32)
        place[columns[::-1]] = np.arange(len(columns))[::-1]
        nodes = self.renumbered(place)
        start = self.level_start
        levels = [k for j in columns[self.n_levels[columns] > 0] for k in range(*start[j : j + 2])]
        order = np.ascontiguousarray(self.level_order[:, levels])
        return replace(self, nodes=nodes, n_levels=self.n_levels[columns], level_order=order)


def unite_values(
    values: Sequence[Floats], places: Sequence[NDArray[np.uint32]]
) -> tuple[Floats, NDArray[np.uint32]]:
    """From each part's ascending values and its places among them, those of all parts together."""
    distinct = {id(x): x for x in values}  # slices of the same trees share theirs
    if len(distinct) == 1:
        return values[0], np.concatenate(places)
    united = np.unique(np.concatenate(list(distinct.values())))
    moves = {key: united.searchsorted(x).astype(np.uint32) for key, x in distinct.items()}
    return united, np.concatenate([moves[id(x)][at] for x, at in zip(values, places, strict=True)])


def starts_of(counts: NDArray[np.uint32]) -> NDArray[np.int64]:
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, dtype=np.int64, out=starts[1:])
    return starts
