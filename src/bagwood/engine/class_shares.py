"""The class shares of a tree's nodes, where a dense (nodes, classes) array would be too large."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy  # which imports a subpackage when it is first used

from ..data.arrays import Floats, Indices

MANY_CLASSES = 100  # up to here a dense array is quicker, and costs little


@dataclass(frozen=True, eq=False, repr=False)
class ClassShares:
    """Indexed by nodes like the dense array. Only the leaves' shares are kept, and sparsely."""

    left: Indices  # -1 in a leaf; the right child is the next node
    generations: Sequence[Indices]  # the nodes at each depth, with siblings adjacent
    weight: Floats  # by node
    leaf_shares: "scipy.sparse.csr_array"  # (nodes, classes), with nothing in a split

    def __getitem__(self, nodes: Any) -> Floats:
        if isinstance(nodes, slice):
            nodes = np.arange(len(self.left))[nodes]
        shares = self.of(np.ravel(nodes)).toarray()
        return shares.reshape(*np.shape(nodes), shares.shape[1])

    def of(self, nodes: Indices) -> "scipy.sparse.csr_array":
        """These nodes' shares, in time that follows the number of leaves below them."""
        first, count, leaves = self._leaves_below
        counts = count[nodes]
        starts = np.concatenate([[0], np.cumsum(counts)])
        below = leaves[np.arange(starts[-1]) + np.repeat(first[nodes] - starts[:-1], counts)]
        # A leaf's own shares are not weighted and divided again, which could change a bit.
        factors = np.where(np.repeat(counts > 1, counts), self.weight[below], 1)
        shares = (
            scipy.sparse.csr_array((factors, below, starts), (len(nodes), len(self.left)))
            @ self.leaf_shares
        )
        totals = np.where((counts > 1) & (self.weight[nodes] > 0), self.weight[nodes], 1)
        shares.data /= np.repeat(totals, np.diff(shares.indptr))
        return shares

    @cached_property
    def _leaves_below(self) -> tuple[Indices, Indices, Indices]:
        """The leaves from left to right, after the start and length of each node's run of them."""
        left, is_leaf = self.left, self.left < 0
        first = np.zeros(len(left), np.intp)
        count = is_leaf.astype(np.intp)
        splits = [nodes[~is_leaf[nodes]] for nodes in self.generations]
        for nodes in reversed(splits):
            count[nodes] = count[left[nodes]] + count[left[nodes] + 1]
        for nodes in splits:
            first[left[nodes]] = first[nodes]
            first[left[nodes] + 1] = first[nodes] + count[left[nodes]]
        return first, count, np.flatnonzero(is_leaf)[np.argsort(first[is_leaf])]
