"""Packed trees rearranged to compress well. Files take the time for this; pickles do not."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import State, array, within
from ..model.packing import roots, unpack_shapes


def shrink(state: State) -> State:
    """Keep only how children stray from a usual order, and each column's thresholds together."""
    node_count, is_split = unpack_shapes(state)
    strays = {name: state["child"] - guess(node_count, is_split) for name, guess in _ORDERS.items()}
    order = min(strays, key=lambda name: np.count_nonzero(strays[name]))
    return state | {
        "order": order,
        "child": strays[order].astype(np.int32),
        "threshold": state["threshold"][_grouped(state["column"])],
    }


def expand(state: State) -> State:
    """Undo `shrink`. The result is still to be checked by unpacking."""
    guess = _ORDERS[state["order"]](*unpack_shapes(state))
    child = within(guess + array(state["child"], "child", np.int32, len(guess)), "child", 1, 2**31)
    column = array(state["column"], "column", np.uint32, len(guess))
    threshold = np.empty(len(guess))
    threshold[_grouped(column)] = array(state["threshold"], "threshold", float, len(guess))
    return state | {"child": child.astype(np.uint32), "threshold": threshold}


def _breadth_first(node_count: NDArray[np.uint32], is_split: NDArray[np.bool_]) -> NDArray[np.intp]:
    """How far ahead children are, if each pair of them belongs to the oldest childless split."""
    return _pairs(node_count) - np.flatnonzero(is_split)


def _depth_first(node_count: NDArray[np.uint32], is_split: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The same if each pair belongs to the newest, and to the left one of two siblings.

    Childless splits wait on a stack. The kth pair to find the stack at some height belongs to the
    kth split that was put at that height, so two sorts do the work of a loop over the nodes.
    """
    pairs = _pairs(node_count)
    splits = np.flatnonzero(is_split)
    right = is_split[1:][pairs]
    found_at = np.cumsum(is_split)[pairs - 1] - np.arange(len(pairs))
    height = np.int32(within(found_at, "the order of the nodes", 1, 2**31 - 2))
    put_at = np.empty(len(is_split), np.int32)
    put_at[roots(node_count)] = 1
    put_at[pairs], put_at[1:][pairs] = height + right, height
    left = np.empty_like(pairs)
    left[_grouped(put_at[splits])] = pairs[_grouped(found_at)]
    return left - splits


def _pairs(node_count: NDArray[np.uint32]) -> NDArray[np.intp]:
    """Where each pair of siblings begins."""
    roots_so_far = np.repeat(np.arange(1, len(node_count) + 1), node_count // 2)
    return roots_so_far + np.arange(0, 2 * len(roots_so_far), 2)


def _grouped(keys: NDArray[Any]) -> NDArray[np.intp]:
    """A stable order by key. NumPy sorts narrow integers in linear time."""
    return np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")


_ORDERS = {"depth": _depth_first, "breadth": _breadth_first}
