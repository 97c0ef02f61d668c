"""Trees as plain arrays that owe nothing to their layout in memory, and back.

The kernel trusts every index that it is given, so unpacking checks each one.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import limits
from ..checks import State, array, integer, require, within
from ..data.arrays import Floats
from ..engine.nodes import node_depths
from ..engine.trees import FLAG_BITS, MISSING_RIGHT, NODE, SPLIT, STEPS, UNSEEN_RIGHT, Trees
from ..tasks import Regression, Task

_AS_THEY_ARE = (
    "criterion",
    "node_count",
    "level_order",
    "leaf_rows",
    "leaf_weight",
    "leaf_impurity",
    "node_value",
    "node_impurity",
)


class _Steps(Regression):
    """Leaves of plain numbers, whatever the model's own task is."""

    criteria = (STEPS,)  # type: ignore[assignment]


def pack_trees(trees: Trees) -> State:
    is_split = trees.nodes["left"] > 0
    splits = trees.nodes.take(np.flatnonzero(is_split))
    codes = trees.nodes.take(np.flatnonzero(~is_split))["threshold"]
    if trees.scalar:
        leaf_class = np.empty(0, np.int32)
        leaf_value = codes[:, None].copy()
    else:
        mixed = np.flatnonzero(codes < 0)
        tree = np.searchsorted(trees.leaf_start, mixed, side="right") - 1
        leaf_value = trees.values[trees.value_start[tree] - 1 - codes[mixed].astype(np.intp)]
        leaf_class = np.maximum(codes, -1).astype(np.int32)
    test = splits["test"].copy()
    return {name: getattr(trees, name) for name in _AS_THEY_ARE} | {
        "is_split": is_split,
        "child": splits["left"].copy(),
        "column": test >> FLAG_BITS,
        "threshold": splits["threshold"].copy(),
        "missing_right": test & MISSING_RIGHT > 0,
        "unseen_right": test & UNSEEN_RIGHT > 0,
        "leaf_class": leaf_class,
        "leaf_value": leaf_value,
        **{data.key: data.pack() for data in trees.leaf_data},
    }


def unpack_trees(state: State, task: Task, n_levels: NDArray[np.uint32]) -> Trees:
    node_count, is_split = unpack_shapes(state)
    splits = np.flatnonzero(is_split)
    leaves = np.flatnonzero(~is_split)
    nodes = np.zeros(len(is_split), NODE)
    nodes["left"][splits] = _children(state, node_count, splits)
    nodes["test"][splits] = _tests(state, len(splits), len(n_levels))
    thresholds = array(state["threshold"], "threshold", float, len(splits))
    nodes["threshold"][splits] = within(thresholds, "threshold", -np.inf, np.inf)
    nodes["threshold"][leaves], values, value_count = _leaves(state, node_count, task)

    def part(name: str, dtype: Any, *shape: int) -> NDArray[Any]:
        return array(state[name], name, dtype, *shape)

    require(state["criterion"] in task.criteria, "the criterion does not suit the outputs")
    n_inner = len(nodes) if len(state["node_value"]) else 0
    n_impure = 0 if n_inner or task.classifies else len(leaves)
    order = part("level_order", np.int32, len(node_count), int(n_levels.sum()))
    places = np.repeat(n_levels, n_levels)
    require(((order >= -1) & (order < places)).all(), "level_order is out of range")
    trees = Trees(
        criterion=state["criterion"],
        n_outputs=task.count,
        class_counts=task.class_counts,
        n_levels=n_levels,
        node_count=node_count,
        value_count=value_count,
        depth=np.zeros_like(node_count),
        level_order=order,
        nodes=nodes,
        values=values,
        leaf_rows=within(part("leaf_rows", np.uint32, len(leaves)), "leaf_rows", 1, limits.ROWS),
        leaf_weight=within(part("leaf_weight", float, len(leaves)), "leaf_weight", 5e-324, 1e300),
        leaf_impurity=part("leaf_impurity", float, n_impure),
        node_value=_values(part("node_value", float, n_inner, task.width), task),
        node_impurity=part("node_impurity", float, n_inner),
    )
    depth = np.maximum.reduceat(node_depths(trees), trees.node_start[:-1])
    leaf_data = tuple(x.unpack(state[x.key], trees) for x in task.leaf_data if x.key in state)
    return replace(trees, depth=depth, leaf_data=leaf_data)


def unpack_steps(state: State, n_levels: NDArray[np.uint32]) -> Trees:
    width = array(state["leaf_value"], "leaf_value", float, None, None).shape[1]
    return unpack_trees(state, _Steps(integer(width, "the width", 1, limits.CLASSES)), n_levels)


def unpack_shapes(state: State) -> tuple[NDArray[np.uint32], NDArray[np.bool_]]:
    """Each tree's count of nodes, and which nodes are splits: one fewer than are leaves."""
    node_count = array(state["node_count"], "node_count", np.uint32, None)
    integer(len(node_count), "the number of trees", 1, limits.MEMBERS)
    within(node_count, "node_count", 1, 2**31 - 1)
    is_split = array(state["is_split"], "is_split", bool, int(node_count.sum(dtype=np.int64)))
    is_split = is_split.view(np.uint8) > 0  # a pickle's booleans can hold any byte
    n_splits = np.add.reduceat(is_split, roots(node_count), dtype=np.uint32)
    require((2 * n_splits + 1 == node_count).all(), "a tree has the wrong number of leaves")
    return node_count, is_split


def roots(node_count: NDArray[np.uint32]) -> NDArray[np.int64]:
    return np.cumsum(node_count, dtype=np.int64) - node_count


def _children(
    state: State, node_count: NDArray[np.uint32], splits: NDArray[np.intp]
) -> NDArray[np.uint32]:
    """Every node but the root must be the child of exactly one earlier node of its own tree."""
    ahead = within(array(state["child"], "child", np.uint32, len(splits)), "child", 1, 2**31)
    left, first = splits + ahead, roots(node_count)
    if (branched := node_count > 1).any():
        n_splits = node_count // 2
        last = np.maximum.reduceat(left, roots(n_splits)[branched]) + 1
        require((last < (first + node_count)[branched]).all(), "a child is outside its tree")
    # There are as many children as places for them, so none is left over only if none repeats.
    reached = np.zeros(len(node_count) + 2 * len(splits), bool)
    reached[first] = reached[left] = reached[1:][left] = True
    require(reached.all(), "a node has no parent")
    return ahead


def _tests(state: State, n_splits: int, n_columns: int) -> NDArray[np.uint32]:
    column = array(state["column"], "column", np.uint32, n_splits)
    tests = within(column, "column", 0, n_columns - 1) << FLAG_BITS | SPLIT
    for name, flag in (("missing_right", MISSING_RIGHT), ("unseen_right", UNSEEN_RIGHT)):
        tests |= (array(state[name], name, bool, n_splits).view(np.uint8) > 0) * np.uint8(flag)
    return tests


def _leaves(
    state: State, node_count: NDArray[np.uint32], task: Task
) -> tuple[NDArray[Any], Floats, NDArray[np.uint32]]:
    """What each leaf's node holds, the values that do not fit there, and their count by tree."""
    leaf_count = node_count // 2 + 1
    n_leaves = int(leaf_count.sum(dtype=np.int64))
    if task.width == 1 and not task.classifies:
        values = _values(array(state["leaf_value"], "leaf_value", float, n_leaves, 1), task)
        return values[:, 0], np.empty((0, 1)), np.zeros_like(node_count)
    codes = array(state["leaf_class"], "leaf_class", np.int32, n_leaves).copy()
    within(codes, "leaf_class", -1, task.width - 1 if task.count == 1 else -1)
    mixed = np.flatnonzero(codes < 0)
    values = array(state["leaf_value"], "leaf_value", float, len(mixed), task.width)
    value_start = np.searchsorted(mixed, roots(leaf_count))
    value_count = np.diff(value_start, append=len(mixed))
    codes[mixed] = np.repeat(value_start, value_count) - 1 - np.arange(len(mixed))
    return codes, _values(values, task), value_count.astype(np.uint32)


def _values(values: Floats, task: Task) -> Floats:
    return within(values, "a node's value", *task.score_range)
