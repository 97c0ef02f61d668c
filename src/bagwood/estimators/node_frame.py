"""A tree's nodes as the columns of a table, with each split in the user's own terms."""

from decimal import Decimal
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats
from ..data.columns import Level
from ..engine.nodes import NodeTable, node_depths
from ..engine.oob_leaves import OobLeaves
from ..model.fitted import Fitted


def node_columns(fitted: Fitted, table: NodeTable) -> dict[str, NDArray[Any]]:
    """The columns of `tree_.to_frame()`."""
    columns = {
        "node": np.arange(len(table.left)),
        "depth": node_depths(fitted.trees).astype(np.intp),
        "left": table.left,
        "right": table.right,
        **_split_columns(fitted, table),
        "rows": table.rows,
        "weight": table.weight,
        "impurity": table.impurity,
        **dict(zip(_value_names(fitted), table.value[:].T, strict=True)),
    }
    if oob := fitted.trees.find(OobLeaves):
        columns["oob_count"] = oob.counts(fitted.trees)
    return columns


def left_levels(fitted: Fitted, table: NodeTable, node: int) -> list[Level]:
    tree, column = fitted.trees, int(table.column[node])
    order = tree.level_order[0, slice(*tree.level_start[column : column + 2])]
    goes_left = np.where(order < 0, ~table.unseen_right[node], order < table.threshold[node])
    levels = fitted.schema.levels[column]
    return [levels[k] for k in np.flatnonzero(goes_left).tolist()]


def _split_columns(fitted: Fitted, table: NodeTable) -> dict[str, NDArray[Any]]:
    schema, is_split = fitted.schema, table.left >= 0
    features = schema.features
    names = np.array(schema.column_names, object)
    parts = np.array([None] * features.n_columns + [x for _, x in features.parts.values()], object)
    # By feature, the column of the table that holds its splits.
    homes = ["integer" if j in schema.origins else kind for j, kind in enumerate(schema.kinds)]
    homes += [features.expander_of[j].kind_of(part) for j, part in features.parts.values()]
    home = np.where(is_split, np.array(homes)[table.column], "")
    # An infinite threshold parts present values from missing ones, whatever their kind.
    home[is_split & np.isinf(table.threshold) & (home != "category")] = "number"

    empty = np.full(len(home), None)
    columns = {"column": np.where(is_split, names[features.columns[table.column]], empty)}
    if features.parts:
        columns["part"] = np.where(is_split, parts[table.column], empty)
    columns["threshold"] = np.where(home == "number", table.threshold, np.nan)
    for kind, dtype in (("date", "M8"), ("duration", "m8")):
        if kind in homes:
            columns[kind] = _as_times(np.where(home == kind, table.threshold, np.nan), dtype)
    if schema.origins:
        columns["integer"] = empty.copy()
        for node in np.flatnonzero(home == "integer").tolist():
            origin = schema.origins[table.column[node]]
            columns["integer"][node] = Decimal(origin + ceil(table.threshold[node]))
    if schema.levels:
        columns["levels"] = empty.copy()
        is_mixed = len({type(x) for levels in schema.levels.values() for x in levels}) > 1
        for node in np.flatnonzero(home == "category").tolist():
            levels = left_levels(fitted, table, node)
            columns["levels"][node] = list(map(str, levels)) if is_mixed else levels
        columns["unseen_left"] = (home == "category") & ~table.unseen_right
    columns["missing_left"] = is_split & ~table.missing_right
    return columns


def _as_times(microseconds: Floats, dtype: str) -> NDArray[Any]:
    """The first moment that is not below each. In nanoseconds, if that tells more and they fit."""
    whole = np.floor(microseconds)
    fraction = microseconds - whole
    if (fraction > 0).any() and np.nanmax(abs(whole)) < 2**63 / 1000 - 1:
        return whole.astype(f"{dtype}[us]") + np.ceil(fraction * 1000).astype("m8[ns]")
    return np.ceil(microseconds).astype(f"{dtype}[us]")


def _value_names(fitted: Fitted) -> list[str]:
    task = fitted.task
    outputs = ["value"] if task.count == 1 else [f"value {k}" for k in range(task.count)]
    by_class = [f"{outputs[k]} {x}" for k, labels in enumerate(task.classes) for x in labels]
    return by_class or outputs
