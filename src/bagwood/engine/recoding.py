"""The same trees for a model with more columns, levels or classes, in another order."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Indices
from .trees import Trees


def recode_columns(
    trees: Trees, columns: Indices, levels: Mapping[int, Indices], n_levels: NDArray[np.uint32]
) -> Trees:
    """`columns` has each old column's new place, and `levels`, by old column, those of its levels.
    The trees take any other level as unseen."""
    nodes = trees.renumbered(columns)
    order = np.full((len(trees), int(n_levels.sum())), -1, np.int32)
    start = np.cumsum(n_levels, dtype=np.intp) - n_levels
    for j, places in levels.items():
        old = slice(*trees.level_start[j : j + 2])
        order[:, start[columns[j]] + places] = trees.level_order[:, old]
    return replace(trees, nodes=nodes, n_levels=n_levels, level_order=order)


def recode_classes(trees: Trees, places: Indices, class_counts: tuple[int, ...]) -> Trees:
    """`places` has each old class's new place. Any other class gets a share of 0."""

    def widened(shares: Floats) -> Floats:
        wide = np.zeros((len(shares), sum(class_counts)))
        wide[:, places] = shares
        return wide

    nodes = trees.nodes.copy()
    pure = (nodes["left"] == 0) & (nodes["threshold"] >= 0)
    nodes["threshold"][pure] = places[nodes["threshold"][pure].astype(np.intp)]
    return replace(
        trees,
        class_counts=class_counts,
        nodes=nodes,
        values=widened(trees.values),
        node_value=widened(trees.node_value),
        leaf_data=tuple(x.recode_classes(places, sum(class_counts)) for x in trees.leaf_data),
    )
