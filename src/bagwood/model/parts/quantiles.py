"""The training targets in each leaf, from which a regressor predicts quantiles."""

import numpy as np

from ...engine.quantiles import LeafTargets
from ...engine.trees import Trees
from .part import ArrayPart, require


class Quantiles(LeafTargets, ArrayPart):
    key = "quantiles"

    def check(self, trees: Trees) -> None:
        size = int(trees.leaf_rows.sum(dtype=np.int64))
        self.check_forms(values=("f8", None), ranks=("u4", size), shares=("f8", size))
        require(trees.scalar and trees.leaf_rows.all(), "quantiles need one target in each leaf")
        values, ranks, shares = self.values, self.ranks, self.shares
        require(np.isfinite(values).all() and (values[1:] > values[:-1]).all(), "targets ascend")
        last = np.cumsum(trees.leaf_rows, dtype=np.int64) - 1
        ascends = (ranks[1:] >= ranks[:-1]) & (shares[1:] >= shares[:-1])
        ascends[last[:-1]] = True
        require(ascends.all() and (ranks < len(values)).all(), "a leaf's targets ascend")
        require((shares >= 0).all() and (shares[last] == 1).all(), "a leaf's shares reach 1")
