"""Standard errors by the infinitesimal jackknife (Wager, Hastie and Efron, 2014).

A prediction's variance is the sum, over the training rows, of the squared covariance between a
row's count in a bag and that member's prediction. docs/out-of-bag.md says when to use it.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import require
from ..data.arrays import Floats
from ..engine.bags import Bags
from ..engine.batches import batches
from ..engine.links import softmax

GRID = 512  # possible errors


class Jackknife:
    """What the bags alone decide: one (members, min(members, units)) matrix, and three numbers."""

    def __init__(self, bags: Bags, n_members: int, averaged: bool) -> None:
        require(
            bags.replace or (np.divide(bags.stratum_draws, bags.stratum_sizes) <= 0.7).all(),
            "The jackknife would be far too large for samples that take over 70% of the rows, or "
            "of a class, without replacement. Leave out method.",
        )
        self._n_members = n_members
        counts = _unit_counts(bags, n_members)
        self._is_gram = counts.shape[1] > n_members
        self._matrix, squares = np.zeros((n_members, n_members if self._is_gram else 0)), []
        for columns in batches(counts.shape[1], 4 * n_members):
            block = _contrasts(counts[:, columns], averaged)
            squares.append((block**2).sum(axis=0))
            if self._is_gram:
                self._matrix += block @ block.T
            else:
                self._matrix = np.hstack([self._matrix, block])
        # For members whose predictions have a variance of 1: what chance adds to the estimate on
        # average, its spread around that, and the most that the true value can be.
        variances = np.concatenate(squares) / (n_members - 1)
        self._bias = variances.sum() / (n_members - 1)
        self._noise = math.sqrt(2 * (variances**2).sum()) / (n_members - 1)
        self._most = variances.max()

    def estimate(self, scores: Floats) -> Floats:
        """For centred (predictions, members): standard errors, and how uncertain each one is."""
        spread = scores.std(axis=1, ddof=1)
        standard = _on_grid(scores / np.where(spread, spread, 1)[:, None])
        products = standard @ self._matrix
        squares = (products * (standard if self._is_gram else products)).sum(axis=1)
        corrected = squares / (self._n_members - 1) ** 2 - self._bias
        # That can be negative. So take the mean of all possible errors, each by its likelihood.
        possible = (np.arange(GRID) + 0.5) / GRID * math.sqrt(self._most)
        chances = softmax(-(((corrected[:, None] - possible**2) / self._noise) ** 2) / 2)
        mean = (chances * possible).sum(axis=1)
        doubt = np.sqrt((chances * (possible - mean[:, None]) ** 2).sum(axis=1))
        return np.array([mean, doubt]) * spread


def _unit_counts(bags: Bags, n_members: int) -> NDArray[Any]:
    """(members, units), mostly in one byte each. A group counts once, by its first row."""
    groups = bags.unit_of_row
    rows = slice(None) if groups is None else np.unique(groups, return_index=True)[1]
    each = (bags.counts(t)[rows] for t in range(n_members))
    return np.array([counts.astype(np.min_scalar_type(counts.max())) for counts in each])


def _contrasts(counts: NDArray[Any], averaged: bool) -> Floats:
    """(members, units): a column's covariance with the predictions is that unit's effect."""
    drawn, left_out = counts.mean(axis=0), (counts == 0).mean(axis=0)
    require(
        left_out.all(),
        "The jackknife cannot tell the effect of a row that is in every bootstrap sample. Leave "
        "out method.",
    )
    # Mean over variance is 1 for a bootstrap. It makes up for bags whose counts vary less (drawn
    # without replacement) or more (with heavy rows held out).
    contrasts = (counts - drawn) * drawn / np.where(drawn, counts.var(axis=0), 1)
    if averaged:  # with the jackknife's effect: all members against those that left the unit out
        contrasts = (contrasts + 1 - (counts == 0) / left_out) / 2
    return _on_grid(contrasts)


def _on_grid(values: Floats) -> Floats:
    """Sums of products of these are exact, so no bit depends on how BLAS orders them."""
    return np.round(values * 2**10) / 2**10
