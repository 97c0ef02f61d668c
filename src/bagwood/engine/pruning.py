"""Minimal cost-complexity pruning (Breiman, Friedman, Olshen and Stone, 1984)."""

from dataclasses import replace
from heapq import heapify, heappop, heappush

import numpy as np

from ..data.arrays import Floats
from .nodes import NodeTable, parents, sum_leaves
from .trees import Trees


def prune(tree: Trees, alpha: float) -> Trees:
    """The smallest subtree that minimises its leaves' weighted impurity plus alpha for each."""
    table = NodeTable.of(tree)
    best = table.weight / table.weight[0] * table.impurity + alpha
    left = table.left.copy()
    for nodes in reversed(table.generations()):
        splits = nodes[left[nodes] >= 0]
        below = best[left[splits]] + best[table.right[splits]]
        # The margin lets an alpha from the pruning path make its cut, whatever the rounding.
        cut = best[splits] <= below * (1 + 1e-12)
        best[splits[~cut]] = below[~cut]
        left[splits[cut]] = -1
    return replace(table, left=left).to_tree(tree, keep_inner=len(tree.node_value) > 0)


def pruning_path(tree: Trees) -> tuple[Floats, Floats]:
    """The alpha at which each weakest link is cut, and the leaves' impurity after it."""
    table, parent = NodeTable.of(tree), parents(tree).tolist()
    cost = table.weight / table.weight[0] * table.impurity
    leaf = table.left < 0
    below, n_leaves = sum_leaves(tree, cost[leaf]), sum_leaves(tree, np.ones(leaf.sum()))
    strength = np.where(leaf, np.inf, (cost - below) / np.maximum(n_leaves - 1, 1))
    alphas, impurities = [0.0], [below[0]]
    # Each split has an entry that is no greater than its strength, which a cut below it raises.
    queue = list(zip(strength[~leaf].tolist(), table.splits.tolist(), strict=True))
    heapify(queue)
    while np.isfinite(strength[0]):
        entry, node = heappop(queue)
        if entry < strength[node]:
            heappush(queue, (float(strength[node]), node))
            continue
        alphas.append(max(strength[node], alphas[-1]))
        removed = [node]
        for split in removed:
            strength[split] = np.inf
            removed += [k for k in (table.left[split], table.right[split]) if strength[k] < np.inf]
        extra, fewer = cost[node] - below[node], n_leaves[node] - 1
        below[node] = cost[node]
        path = []
        while (node := parent[node]) >= 0:
            path.append(node)
        above = np.array(path, np.intp)
        below[above] += extra
        n_leaves[above] -= fewer
        before = strength[above]
        strength[above] = after = (cost[above] - below[above]) / (n_leaves[above] - 1)
        for node in above[after < before].tolist():  # by rounding
            heappush(queue, (float(strength[node]), node))
        impurities.append(below[0])
    return np.array(alphas), np.array(impurities)
