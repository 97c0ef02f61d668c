"""The kernel's part in model files and pickles. docs/file-format.md describes the arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import State
from ..data.arrays import Floats
from .kernel import core
from .threads import threads_for
from .trees import NODE, Trees, starts_of

NO_TABLE = np.empty(0, np.uint64)
_ORDERS = {"depth": core.ChildOrder.depth, "breadth": core.ChildOrder.breadth}


def distinct_words(words: NDArray[Any]) -> NDArray[np.uint64]:
    """Of a flat array of uint64, ascending."""
    kept: Any = core.thin_words(words, threads_for(len(words)))
    kept.sort()
    return kept[np.append(True, kept[1:] != kept[:-1])]


def places_in(table: NDArray[np.uint64], words: NDArray[Any]) -> NDArray[np.uint32]:
    """`table.searchsorted(words)`, where the table has every word."""
    places = np.empty(len(words), np.uint32)
    core.find_places(words, table, places, threads_for(len(words)))
    return places


def join_planes(
    planes: NDArray[np.uint8], steps: bool, table: NDArray[np.uint64], word: np.dtype[Any]
) -> NDArray[Any]:
    """An array's words, from (planes, words) bytes."""
    words = np.empty(planes.shape[1], word)
    signed, threads = word.kind == "i", threads_for(len(words))
    core.join_planes(planes, steps, table, signed, words.view(np.uint8), word.itemsize, threads)
    return words


def pack_nodes(trees: Trees) -> tuple[State, Floats]:
    """The arrays of the splits, and what each leaf's node holds."""
    n_nodes = len(trees.nodes)
    n_splits = (n_nodes - len(trees)) // 2
    is_split = np.empty(n_nodes, np.uint8)
    child, column = np.empty(n_splits, np.uint32), np.empty(n_splits, np.uint32)
    threshold, codes = np.empty(n_splits), np.empty(n_nodes - n_splits)
    missing_right, unseen_right = np.empty(n_splits, np.uint8), np.empty(n_splits, np.uint8)
    core.pack_nodes(
        trees.node_start, trees.node_bytes, is_split, child, column, threshold, missing_right,
        unseen_right, codes, threads_for(n_nodes),
    )  # fmt: skip
    splits = {
        "is_split": is_split.view(bool),
        "child": child,
        "column": column,
        "threshold": threshold,
        "missing_right": missing_right.view(bool),
        "unseen_right": unseen_right.view(bool),
    }
    return splits, codes


def shrink(state: State) -> State:
    """Packed trees, rearranged to compress well: with only how children stray from a usual order,
    where unseen levels part from missing values, and each column's thresholds together.

    Files take the time for this; pickles do not."""
    start, is_split = starts_of(state["node_count"]), state["is_split"].view(np.uint8)
    child, column, threads = state["child"], state["column"], threads_for(len(is_split))

    def strays(order: str, first: int, end: int) -> NDArray[np.int32]:
        ahead = child[(start[first] - first) // 2 : (start[end] - end) // 2]
        found = np.empty(len(ahead), np.int32)
        marks, own_start = is_split[start[first] : start[end]], start[first : end + 1]
        core.find_strays(own_start - start[first], marks, ahead, _ORDERS[order], found, threads)
        return found

    largest = int(state["node_count"].argmax())
    order = min(_ORDERS, key=lambda order: np.count_nonzero(strays(order, largest, largest + 1)))
    grouped, n_columns = np.empty(len(column)), int(column.max(initial=0)) + 1
    core.group_thresholds(start, column, n_columns, state["threshold"], grouped, threads)
    return {key: value for key, value in state.items() if key != "unseen_right"} | {
        "order": order,
        "child": strays(order, 0, len(start) - 1),
        "threshold": grouped,
        "unseen_differs": state["unseen_right"] ^ state["missing_right"],
    }


class NodeBuilder:
    """Makes nodes in three passes, so that only one pass's arrays need be in memory beside them.

    With an `order`, the arrays are as `shrink` leaves them.
    """

    def __init__(self, node_count: NDArray[np.uint32], order: str | None) -> None:
        self._start = starts_of(node_count)
        self._order = core.ChildOrder.none if order is None else _ORDERS[order]
        self._threads = threads_for(int(self._start[-1]))
        self.depth, self.value_count = np.empty_like(node_count), np.empty_like(node_count)

    def link(self, is_split: NDArray[np.bool_], child: NDArray[Any]) -> None:
        """Raises ValueError unless each node but a root is the child of one earlier node."""
        self.nodes = np.empty(len(is_split), NODE)
        core.link_nodes(
            self._start, is_split.view(np.uint8), child.view(np.uint32), self._order,
            self.nodes.view(np.uint8), self.depth, self._threads,
        )  # fmt: skip

    def set_splits(
        self,
        column: NDArray[np.uint32],
        threshold: Floats,
        missing_right: NDArray[np.bool_],
        unseen_right: NDArray[np.bool_],
    ) -> None:
        n_groups = 0 if self._order == core.ChildOrder.none else int(column.max(initial=0)) + 1
        core.set_splits(
            self._start, column, n_groups, threshold, missing_right.view(np.uint8),
            unseen_right.view(np.uint8), self.nodes.view(np.uint8), self._threads,
        )  # fmt: skip

    def set_leaves(self, values: Floats | None, classes: NDArray[np.int32] | None) -> None:
        nodes = self.nodes.view(np.uint8)
        core.set_leaves(self._start, values, classes, nodes, self.value_count, self._threads)
