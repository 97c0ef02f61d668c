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
from ..engine.storing import NodeBuilder, pack_nodes
from ..engine.trees import STEPS, Trees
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
    splits, codes = pack_nodes(trees)
    if trees.scalar:
        leaf_class, leaf_value = np.empty(0, np.int32), codes[:, None]
    else:
        leaf_class = codes.astype(np.int32)
        mixed = np.flatnonzero(leaf_class < 0)
        first_row = np.repeat(trees.value_start[:-1], np.diff(mixed.searchsorted(trees.leaf_start)))
        leaf_value = trees.values.take(first_row - 1 - leaf_class[mixed], axis=0)
        leaf_class[mixed] = -1
    return {name: getattr(trees, name) for name in _AS_THEY_ARE} | {
        **splits,
        "leaf_class": leaf_class,
        "leaf_value": leaf_value,
        **{data.key: data.pack() for data in trees.leaf_data},
    }


def unpack_trees(state: State, task: Task, n_levels: NDArray[np.uint32]) -> Trees:
    """From what `pack_trees` gives, or what `shrink` makes of that."""

    def part(name: str, dtype: Any, *shape: int | None) -> NDArray[Any]:
        return array(state[name], name, dtype, *shape)

    node_count = within(part("node_count", np.uint32, None), "node_count", 1, 2**31 - 1)
    integer(len(node_count), "the number of trees", 1, limits.MEMBERS)
    n_nodes = int(node_count.sum(dtype=np.int64))
    n_splits = int((node_count // 2).sum(dtype=np.int64))
    n_leaves = n_nodes - n_splits
    built = NodeBuilder(node_count, state.get("order"))
    child_type = np.uint32 if state.get("order") is None else np.int32
    built.link(part("is_split", bool, n_nodes), part("child", child_type, n_splits))
    _set_splits(built, state, n_splits, len(n_levels))
    values = _set_leaves(built, state, n_leaves, task)

    require(state["criterion"] in task.criteria, "the criterion does not suit the outputs")
    node_value = _values(part("node_value", float, None, task.width), task)
    n_inner = len(node_value)
    require(n_inner in (0, n_nodes), "node_value has the wrong type or shape")
    n_impure = 0 if n_inner or task.classifies else n_leaves
    order = part("level_order", np.int32, len(node_count), int(n_levels.sum()))
    places = np.repeat(n_levels, n_levels)
    require(((order >= -1) & (order < places)).all(), "level_order is out of range")
    trees = Trees(
        criterion=state["criterion"],
        n_outputs=task.count,
        class_counts=task.class_counts,
        n_levels=n_levels,
        node_count=node_count,
        value_count=built.value_count,
        depth=built.depth,
        level_order=order,
        nodes=built.nodes,
        values=values,
        leaf_rows=within(part("leaf_rows", np.uint32, n_leaves), "leaf_rows", 1, limits.ROWS),
        leaf_weight=within(part("leaf_weight", float, n_leaves), "leaf_weight", 5e-324, 1e300),
        leaf_impurity=part("leaf_impurity", float, n_impure),
        node_value=node_value,
        node_impurity=part("node_impurity", float, n_inner),
    )
    leaf_data = tuple(x.unpack(state[x.key], trees) for x in task.leaf_data if x.key in state)
    return replace(trees, leaf_data=leaf_data)


def unpack_steps(state: State, n_levels: NDArray[np.uint32]) -> Trees:
    values = array(state["leaf_value"], "leaf_value", float, None, None)
    width = integer(values.shape[1], "the width", 1, limits.CLASSES)
    return unpack_trees(state | {"leaf_value": values}, _Steps(width), n_levels)


def _set_splits(built: NodeBuilder, state: State, n_splits: int, n_columns: int) -> None:
    def part(name: str, dtype: Any) -> NDArray[Any]:
        return array(state[name], name, dtype, n_splits)

    missing_right = part("missing_right", bool)
    if "unseen_differs" in state:
        unseen_right = missing_right ^ part("unseen_differs", bool)
    else:
        unseen_right = part("unseen_right", bool)
    column = within(part("column", np.uint32), "column", 0, n_columns - 1)
    threshold = within(part("threshold", float), "threshold", -np.inf, np.inf)
    built.set_splits(column, threshold, missing_right, unseen_right)


def _set_leaves(built: NodeBuilder, state: State, n_leaves: int, task: Task) -> Floats:
    """Returns the values that do not fit in their nodes."""

    def values(count: int) -> Floats:
        return _values(array(state["leaf_value"], "leaf_value", float, count, task.width), task)

    if task.width == 1 and not task.classifies:
        built.set_leaves(values(n_leaves), None)
        return np.empty((0, 1))
    classes = array(state["leaf_class"], "leaf_class", np.int32, n_leaves)
    within(classes, "leaf_class", -1, task.width - 1 if task.count == 1 else -1)
    built.set_leaves(None, classes)
    return values(int(built.value_count.sum(dtype=np.int64)))


def _values(values: Floats, task: Task) -> Floats:
    return within(values, "a node's value", *task.score_range)
