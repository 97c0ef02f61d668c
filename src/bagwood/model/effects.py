"""What a causal forest's training rows say of the effect: its average, and whether it differs."""

import math
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
import scipy  # which imports a subpackage when it is first used

from ..checks import fields_of
from ..data.arrays import Floats
from ..data.tables import as_values
from ..exports import PickledByName
from ..tasks import Effect
from .fitted import Fitted
from .overlap import Overlap
from .parts import Study

AMONG = ("all", "treated", "untreated", "overlap")
SHARES = np.arange(1, 21) / 20  # of the rows, at which the curve of the top rows is given
# Each row both trains the ranking of others and judges its own, so pairs of rows count twice.
_REUSE = math.sqrt(2)


@dataclass(frozen=True)
class Estimate(PickledByName):
    """A number and its uncertainty.

    Attributes
    ----------
    estimate, std_error : float
    lower, upper : float
        The ends of a 95% confidence interval.
    p_value : float
        Against a true value of 0.
    """

    estimate: float
    std_error: float
    lower: float
    upper: float
    p_value: float

    @classmethod
    def of(cls, estimate: float, influences: Floats, study: Study, sides: int = 2) -> "Estimate":
        """From each row's influence. Where a few units have most of it, the t has few degrees."""
        sums = np.bincount(study.units, influences)
        if (n := np.count_nonzero(sums)) == 0:
            return cls(estimate, 0.0, estimate, estimate, float(estimate == 0))
        unit = np.abs(sums).max()
        squares = (sums / unit) ** 2
        error = float(unit * np.sqrt(squares.sum() * n / max(n - 1, 1)))
        degrees = max(min(n - 1, 3 * squares.sum() ** 2 / (squares**2).sum()), 1)
        reach = error * float(scipy.special.stdtrit(degrees, 0.975))
        t = (abs(estimate) if sides == 2 else estimate) / error
        p_value = sides * float(scipy.special.stdtr(degrees, -t))
        return cls(estimate, error, estimate - reach, estimate + reach, p_value)

    def __str__(self) -> str:
        span = f"{self.lower:.4g} to {self.upper:.4g}"
        return f"{self.estimate:.4g} (95% interval {span}, p = {self.p_value:.2g})"


_UNKNOWN = Estimate(math.nan, math.inf, -math.inf, math.inf, 1.0)


@dataclass(frozen=True)
class AverageEffect(Estimate):
    """The average effect among some rows, as an `Estimate` with a two-sided p-value.

    Attributes
    ----------
    contrast : str
        What is compared with what.
    caveat : str or None
        Why these rows have no average, and for whom one can be given. The estimate is then NaN,
        and the interval is unbounded.
    """

    contrast: str
    caveat: str | None

    def __str__(self) -> str:
        return self.caveat or f"The average effect of {self.contrast} is {super().__str__()}."


@dataclass(frozen=True, eq=False)
class Heterogeneity(PickledByName):
    """Whether effects differ, judged by the training rows' out-of-bag predictions.

    Attributes
    ----------
    calibration : Estimate
        The slope of the true effects on the predicted ones: 1 if the predicted differences are
        right, and 0 if they are noise. Its p-value is one-sided.
    rank_weighted : Estimate
        How far the top rows' average effect exceeds that of all rows, averaged over every share
        that could be called the top (the AUTOC). Its p-value is one-sided.
    p_value : float
        That of `calibration`, against effects that do not differ.
    shares : ndarray of shape (20,)
        Of the rows, from the largest predicted effect down: 0.05, 0.1 and so on to 1.
    effects, lower, upper : ndarray of shape (20,)
        The average effect among each such share, and its 95% interval.
    caveat : str or None
        Says so if the ranking leaves out rows that lack overlap, or if nothing can be judged.
    """

    calibration: Estimate
    rank_weighted: Estimate
    shares: Floats
    effects: Floats
    lower: Floats
    upper: Floats
    caveat: str | None

    @property
    def p_value(self) -> float:
        return self.calibration.p_value

    def __str__(self) -> str:
        lines = f"Calibration: {self.calibration}", f"Rank-weighted effect: {self.rank_weighted}"
        return "\n".join([*lines, self.caveat] if self.caveat else lines)


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """A row's doubly robust score is its predicted effect plus its correction."""

    study: Study
    task: Effect
    overlap: Overlap
    dose: Floats  # the treatment, less its expected value
    corrections: Floats

    @classmethod
    def of(cls, fitted: Fitted) -> Self:
        study, task = fitted[Study], cast(Effect, fitted.task)
        overlap = Overlap(study, fitted.schema, bool(task.treatments))
        dose = study.treatment - study.propensity
        errors = study.outcome - study.effects * dose
        return cls(study, task, overlap, dose, dose / overlap.variance * errors)

    def average(self, among: Any) -> AverageEffect:
        study = self.study
        counts, chances = self._population(among)
        side = among if isinstance(among, str) else "all"
        caveat = self.overlap.obstacle(counts, side)
        found = _UNKNOWN if caveat else self._mean(study.weights * counts, study.weights * chances)
        return AverageEffect(**fields_of(found), contrast=self.task.contrast, caveat=caveat)

    def _population(self, among: Any) -> tuple[Floats, Floats]:
        """How much each row counts, and how much rows with its columns are expected to."""
        study = self.study
        if not isinstance(among, str):
            mask = as_values(among)
            if mask.dtype != bool or mask.shape != study.present.shape:
                raise ValueError(
                    f"among must be one of {AMONG}, or a boolean for each of the "
                    f"{len(study.present):,} training rows."
                )
            if len(np.unique(study.units[mask := mask[study.present]])) < 2:
                raise ValueError("An average needs at least 2 rows or groups, and among has fewer.")
            return mask * 1.0, mask * 1.0
        if among not in AMONG:
            raise ValueError(f"among must be one of {AMONG} or a mask of rows, not {among!r}.")
        if among == "all":
            return np.ones_like(self.dose), np.ones_like(self.dose)
        if among == "overlap":
            return self.dose**2, self.overlap.variance
        if not self.task.treatments:
            raise ValueError(f"among={among!r} needs a treatment of two values, not an amount.")
        if among == "treated":
            return study.treatment, self.overlap.chance
        return 1 - study.treatment, 1 - self.overlap.chance

    def _mean(self, counts: Floats, chances: Floats) -> Estimate:
        terms = (counts * self.study.effects + chances * self.corrections) / counts.sum()
        mean = float(terms.sum())
        return Estimate.of(mean, terms - mean * counts / counts.sum(), self.study)

    def heterogeneity(self) -> Heterogeneity:
        study, caveat = self.study, self.overlap.obstacle(self.dose**2, "overlap")
        if caveat:
            ends = np.full(len(SHARES), np.inf)
            return Heterogeneity(
                _UNKNOWN, _UNKNOWN, SHARES.copy(), ends * np.nan, -ends, ends, caveat
            )
        weights = study.weights
        if self.overlap.obstacle(np.ones_like(weights), "all"):
            weights = weights * self.overlap.rows
            caveat = f"Only the {self.overlap.rows.mean():.0%} of rows with overlap are ranked."
        weights = weights / weights.sum()

        # Rows of one prediction share their places, which run from `start` to `end`.
        place = np.unique(-study.effects, return_inverse=True)[1]
        ends = np.append(0, np.bincount(place, weights).cumsum())
        start, end = ends[place], ends[place + 1]
        width = np.maximum(end - start, 1e-300)
        tops = (weights * np.clip((share - start) / width, 0, 1) for share in SHARES)
        curve = [self._mean(top, top) for top in tops]
        priority = (scipy.special.entr(end) - scipy.special.entr(start)) / width  # -log(place) - 1
        scores = study.effects + self.corrections
        terms = weights * priority * (scores - (weights * scores).sum())
        area = float(terms.sum())
        ranked = Estimate.of(area, _REUSE * (terms - area * weights), study, 1)
        calibration = self._calibration()
        if np.ptp(study.effects) == 0:
            calibration = ranked = Estimate(0.0, math.inf, -math.inf, math.inf, 1.0)
        effects, lower, upper = np.transpose([(x.estimate, x.lower, x.upper) for x in curve])
        return Heterogeneity(calibration, ranked, SHARES.copy(), effects, lower, upper, caveat)

    def _calibration(self) -> Estimate:
        study, dose = self.study, self.dose
        weights = study.weights * dose**2
        mean = (study.weights * dose * study.outcome).sum() / weights.sum()
        leads = dose * (study.effects - np.average(study.effects, weights=weights))
        pulls = study.weights * leads / ((study.weights * leads**2).sum() or 1)
        errors = study.outcome - mean * dose
        slope = float((pulls * errors).sum())
        return Estimate.of(slope, _REUSE * pulls * (errors - slope * leads), study, 1)
