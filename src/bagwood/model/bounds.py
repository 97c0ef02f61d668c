"""The ends that a target cannot pass, such as 0 for prices. Bounds are an array: [low, high]."""

import numpy as np

from ..checks import array, require
from ..data.arrays import Floats

# The first of these that holds every target: shares, percentages, amounts, debts, and any number.
_RANGES = ((0, 1), (0, 100), (0, np.inf), (-np.inf, 0), (-np.inf, np.inf))
_PILE_ROWS, _PILE_SHARE = 10, 0.02


def unbounded() -> Floats:
    return np.array([-np.inf, np.inf])


def natural_bounds(y: Floats) -> Floats:
    """A least or greatest target on which rows pile up is an end too, as 5 is for ratings."""
    ends = np.array([y.min(), y.max()])
    usual = next((low, high) for low, high in _RANGES if low <= ends[0] and ends[1] <= high)
    piles = np.array([np.count_nonzero(y == end) for end in ends])
    return np.where(piles >= max(_PILE_ROWS, _PILE_SHARE * len(y)), ends, usual)


def check_bounds(value: object) -> Floats:
    bounds = array(value, "bounds", float, 2)
    low, high = bounds
    require(low <= high and low < np.inf and high > -np.inf, "the bounds are out of order")
    return bounds
