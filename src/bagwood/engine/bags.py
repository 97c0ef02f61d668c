"""Bags are never stored: member t's is drawn again from (seed, t) whenever it is needed."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import NDArray

from ..checks import fields_of
from ..data.arrays import Floats
from .kernel import core

Counts = NDArray[np.uint32]
Masks = NDArray[np.uint8]
"""(members, bytes): one bit for each row, lowest first, set where a member predicts the row."""


@dataclass(frozen=True, eq=False, repr=False)
class Bags:
    """A unit is what one draw picks: a row, or a group of rows. Strata are drawn separately."""

    seed: int
    n_rows: int
    replace: bool
    stratum_sizes: tuple[int, ...]
    stratum_draws: tuple[int, ...]
    units: Counts | None = None  # stratum by stratum; None for 0, 1, 2 and so on
    unit_of_row: Counts | None = None  # None where units are rows
    unit_weights: Floats | None = None  # along `units`; None where all are equally likely
    holds_out: bool = False  # whether each such bag passes over an eighth of the units

    __getstate__ = fields_of

    @property
    def random(self) -> bool:
        """Whether bags differ, and so leave rows out."""
        return self.replace or self.stratum_draws != self.stratum_sizes

    @cached_property
    def view(self) -> "core.Bags":
        return core.Bags(
            self.seed,
            self.n_rows,
            self.replace,
            np.arange(sum(self.stratum_sizes), dtype=np.uint32)
            if self.units is None
            else self.units,
            np.array(self.stratum_sizes, np.uint32),
            np.array(self.stratum_draws, np.uint32),
            np.empty(0, np.uint32) if self.unit_of_row is None else self.unit_of_row,
            np.empty(0) if self.unit_weights is None else self.unit_weights,
            self.holds_out,
        )

    def leftover(self, weights: Floats | None) -> Floats | None:
        """What the draws do not express of the rows' weights, and so is left to the members: how
        rows differ within a group, and strata from each other."""
        if weights is None or self.unit_weights is None:
            return weights
        drawn = self.unit_weights
        if len(self.stratum_sizes) > 1:
            drawn = drawn / self._stratum_means(drawn)
        return weights / self._by_row(drawn)

    def oob_weights(self, weights: Floats | None) -> Floats | None:
        """The weights under which one member's out-of-bag rows stand for all the rows. Draws by
        weight seldom leave out a heavy row, so each is divided by about its chance of that."""
        if weights is None or self.unit_weights is None:
            return weights
        from scipy.special import exp2  # NumPy's differs between processors in its last bit

        held = self.holds_out / 8
        missed = exp2(-self.expected_draws() / (1 - held) / math.log(2))
        return weights / self._by_row(np.maximum(held + (1 - held) * missed, 1e-6))

    def expected_draws(self) -> Floats:
        """By unit, of bags that are drawn by weight."""
        weights = cast(Floats, self.unit_weights)
        rates = np.repeat(np.divide(self.stratum_draws, self.stratum_sizes), self.stratum_sizes)
        return weights / self._stratum_means(weights) * rates

    def _stratum_means(self, by_unit: Floats) -> Floats:
        sizes = np.array(self.stratum_sizes)
        return np.repeat(np.add.reduceat(by_unit, sizes.cumsum() - sizes) / sizes, sizes)

    def _by_row(self, by_unit: Floats) -> Floats:
        """1 for a row that is never drawn."""
        values = np.ones(self.n_rows)
        values[slice(len(by_unit)) if self.units is None else self.units] = by_unit
        return values if self.unit_of_row is None else values[self.unit_of_row]

    def counts(self, member: int) -> Counts:
        """How many times the member draws each row."""
        counts = np.empty(self.n_rows, np.uint32)
        self.view.counts(member, counts)
        return counts

    def rows(self, member: int) -> NDArray[np.intp]:
        """The rows drawn, ascending and with their repeats."""
        return np.repeat(np.arange(self.n_rows), self.counts(member))

    def masks(self, members: range, threads: int) -> Masks:
        """The rows that each of these members leaves out."""
        masks = np.empty((len(members), (self.n_rows + 7) // 8), np.uint8)
        self.view.masks(members.start, masks, threads)
        return masks


@dataclass(frozen=True, eq=False, repr=False)
class PickedBags(Bags):
    """The bags of members that were gathered from several fits on the same rows."""

    picks: tuple[tuple[Bags, int], ...] = ()  # by member: its fit's bags, and its number there

    @classmethod
    def of(cls, seed: int, picks: tuple[tuple[Bags, int], ...]) -> "PickedBags":
        return replace(cls(**fields_of(picks[0][0])), seed=seed, picks=picks)

    @property
    def random(self) -> bool:
        return any(bags.random for bags, _ in self.picks)

    def counts(self, member: int) -> Counts:
        bags, number = self.picks[member]
        return bags.counts(number)

    def masks(self, members: range, threads: int) -> Masks:
        picks = (self.picks[t] for t in members)
        return np.concatenate([bags.masks(range(k, k + 1), 1) for bags, k in picks])


def unpack(mask: Masks, n_rows: int) -> NDArray[np.bool_]:
    """One mask, or several, with a boolean for each row."""
    return np.unpackbits(mask, axis=-1, count=n_rows, bitorder="little").view(bool)


def count_masks(masks: Masks, n_rows: int) -> NDArray[np.int64]:
    """How many of the masks have each row."""
    counts = np.zeros(n_rows, np.int64)
    for first in range(0, len(masks), 32):
        counts += unpack(masks[first : first + 32], n_rows).sum(axis=0, dtype=np.uint8)
    return counts


def resample(
    weights: Floats,
    size: int,
    random: np.random.Generator,
    threads: int = 1,
    team: "core.Team | None" = None,
) -> NDArray[np.int64]:
    """How often each row comes up in `size` draws by weight."""
    counts = np.zeros(len(weights), np.int64)
    core.count_draws(weights, random.random(size), counts, threads, team)
    return counts


def stream(seed: int, member: int) -> np.random.Generator:
    """Random numbers for whatever else one member draws."""
    return np.random.Generator(np.random.PCG64([seed, member]))
