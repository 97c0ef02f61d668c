"""Whether a classifier's probabilities can be taken at face value."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy import stats

from ..assessment.held_out import HeldOut
from ..data.arrays import Floats, Indices
from .decisions import rarer_class

CHANCE = 0.05
MOST_BANDS, EVENTS_IN_BAND = 6, 20
# A gap matters from 5 points, or from a quarter of a small chance.
WIDE_GAP, WIDE_SHARE = 0.05, 0.25


class Band(NamedTuple):
    """Rows that were given about the same probability, and the share in which it came true."""

    given: float
    had: float
    low: float  # the true share lies from here
    high: float  # to here
    tolerance: float

    @property
    def gap(self) -> float:
        return abs(self.had - self.given)

    @property
    def is_off(self) -> bool:
        """By more than matters, and by more than chance."""
        return self.gap > self.tolerance and not self.low <= self.given <= self.high

    @property
    def is_near(self) -> bool:
        """With no gap that matters, and rows enough to rule out a gross one."""
        return self.gap <= self.tolerance and (self.high - self.low) / 2 <= 3 * self.tolerance


@dataclass(frozen=True)
class CalibrationCheck:
    """Of two classes, it goes by the chance of the rarer. Of more, by that of the answer."""

    bands: list[Band]
    overall: Band

    @classmethod
    def of(cls, held_out: HeldOut) -> Self:
        if (positive := rarer_class(held_out)) is None:
            given, happened = held_out.scores.max(axis=1), held_out.errors == 0
        else:
            given, happened = held_out.scores[:, positive], held_out.truth == positive
        weights, units = held_out.data.row_weights, held_out.units
        usual = min(rate := held_out.mean(happened), 1 - rate)
        n_bands = int(np.clip(usual * len(given) // EVENTS_IN_BAND, 2, MOST_BANDS))

        def band(rows: Indices) -> Band:
            own = weights[rows]
            mean, had = (float(np.average(x[rows], weights=own)) for x in (given, happened))
            # Uneven weights are worth fewer rows, and a group or a row's copies count as one.
            size = own.sum() ** 2 / (np.bincount(units[rows], own) ** 2).sum()
            tolerance = min(WIDE_SHARE * max(min(mean, 1 - mean), usual, 1e-3), WIDE_GAP)
            return Band(mean, had, *_interval(had, size, CHANCE / n_bands), tolerance)

        bands = [band(rows) for rows in _split(given, usual, n_bands)]
        return cls(bands, band(np.arange(len(given))))

    @property
    def verdict(self) -> Literal["high", "low", "off", "hold", "unsure"]:
        """The first two are of the probabilities as a whole."""
        if self.overall.is_off:
            return "high" if self.overall.given > self.overall.had else "low"
        if any(band.is_off for band in self.bands):
            return "off"
        return "hold" if all(band.is_near for band in self.bands) else "unsure"

    @property
    def worst(self) -> Band:
        return max(self.bands, key=lambda band: (band.is_off, band.gap))


def _split(given: Floats, usual: float, n_bands: int) -> list[Indices]:
    """Bands with about as many events each. With as many rows each, the few rows that a rare event
    is likely in would be lost in the top one. Rows of equal probability stay together."""
    evidence = np.abs(given * (1 - given)) + usual / 4 + 1e-9
    cuts = np.arange(1, n_bands) / n_bands
    edges = np.quantile(given, cuts, weights=evidence, method="inverted_cdf")
    edges = np.minimum(edges, np.nextafter(given.max(), 0))
    places = edges.searchsorted(given)
    return [np.flatnonzero(places == k) for k in np.unique(places)]


def _interval(share: float, size: float, level: float) -> tuple[float, float]:
    """Clopper and Pearson's, which holds for a few events too."""
    events, others = share * size, (1 - share) * size
    low = stats.beta.ppf(level / 2, events, others + 1) if events > 0 else 0
    high = stats.beta.isf(level / 2, events + 1, others) if others > 0 else 1
    return float(low), float(high)
