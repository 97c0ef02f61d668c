"""The order of survival times, and Harrell's C.

A row's *key* is twice the rank of its time, plus 1 if it is censored, since it then outlives the
events at that time.
"""

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats
from .kernel import core

Keys = NDArray[np.uint32]


def time_keys(targets: Floats) -> tuple[Floats, Keys]:
    """The distinct times, and each row's key. A censored time has a minus sign in `targets`."""
    times, ranks = np.unique(np.abs(targets[:, 0]), return_inverse=True)
    return times, (2 * ranks + np.signbit(targets[:, 0])).astype(np.uint32)


class Pairs:
    """The comparable pairs among some rows, each weighted by the product of their weights."""

    def __init__(self, keys: Keys, weights: Floats | None) -> None:
        self._order = np.argsort(keys, kind="stable")
        self._keys = keys[self._order]
        self._weights = np.ones(len(keys)) if weights is None else weights[self._order]

    def concordance(self, risks: Floats) -> tuple[float, Floats]:
        """Harrell's C, which is NaN without a pair, and each row's influence on it.

        To first order, the error of C is the sum of the influences, and these are independent.
        """
        ranks = np.unique(risks[self._order], return_inverse=True)[1].astype(np.uint32)
        comparable, concordant, influence = np.empty((3, len(ranks)))
        core.count_pairs(self._keys, ranks, self._weights, comparable, concordant)
        total = (self._weights * comparable).sum()  # which counts each pair twice
        with np.errstate(invalid="ignore"):
            c = (self._weights * concordant).sum() / total
            influence[self._order] = 2 * self._weights * (concordant - c * comparable) / total
        return float(c), influence
