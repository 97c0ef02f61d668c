"""What is beyond chance. benchmarks/verdicts.py counts how often each conclusion is wrong."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy import stats

from ..analysis.compare import Comparison, ModelScores
from ..assessment.assessment import SupervisedAssessment
from ..assessment.held_out import LEAST_ROWS, HeldOut
from ..data.arrays import Floats
from ..tasks import Metric
from .reliability import CHANCE, CalibrationCheck

NEARLY_PERFECT = 0.01  # of the way from a perfect score to a blind guess's


class Gain(NamedTuple):
    """Of one model's score over another's, on the same rows."""

    value: float
    std_error: float
    room: float  # how far the other's is from perfect

    @classmethod
    def of(cls, metric: Metric, rows: HeldOut, before: Floats, after: Floats) -> Self:
        measure = metric.measure(rows.targets, rows.data.row_weights)
        (old, of_old), (new, of_new) = measure(before), measure(after)
        error = float(np.linalg.norm(np.bincount(rows.units, of_new - of_old)))
        return cls(new - old, error, metric.best - old)

    @classmethod
    def over_guess(cls, rows: HeldOut) -> Self:
        guess = rows.guess.repeat(len(rows.scores), axis=0)
        gain = cls.of(rows.model.metric, rows, guess, rows.scores)
        return gain._replace(value=rows.score - rows.baseline_score)  # which heeds no threshold

    @property
    def is_clear(self) -> bool:
        return self.value > 2 * self.std_error


def beats_guess(held_out: HeldOut, n_events: int | None = None) -> bool:
    """By two standard errors, or more where these rest on few rows or events."""
    if held_out.deviances and held_out.model.scoring is None:
        # A few large amounts rule R², and hide what a model has found.
        held_out = replace(held_out, model=held_out.model.judged_by(held_out.deviances[-1]))
    size = np.count_nonzero(np.bincount(held_out.units))
    if held_out.model.classes and held_out.model.metric.name != "accuracy":
        n_events = len(held_out.truth) - np.unique(held_out.truth, return_counts=True)[1].max()
    if size < LEAST_ROWS or n_events in (0, 1):
        return False
    gain = Gain.over_guess(held_out)
    reach = stats.t.isf(CHANCE / 2, min(size, n_events or size) - 1)
    return bool(gain.value > reach * gain.std_error)


def is_green(found: SupervisedAssessment, check: CalibrationCheck | None) -> bool:
    """Whether the score is good, and nothing speaks against relying on it."""
    # With more classes, to be too modest or too sure favours none of them.
    is_shifted = check and len(found.model.classes) == 2 and check.overall.is_off
    return beats_guess(found.headline.held_out) and not (found.warnings or is_shifted)


def is_nearly_perfect(held_out: HeldOut) -> bool:
    best = held_out.model.metric.best
    return best - held_out.score < NEARLY_PERFECT * (best - held_out.baseline_score)


def clear_columns(found: SupervisedAssessment) -> list[str]:
    """The most important comes first. The more columns there are, the more chance can do."""
    importance = found.validation.importance
    is_clear = (importance.p_values < CHANCE / max(found.data.X.width, 1)) & (importance.mean > 0)
    return [name for name, clear in zip(importance.names, is_clear, strict=True) if clear]


def leads(ahead: Floats, n_folds: int) -> bool:
    """Whether these differences between two scores, one for each fold, are beyond chance."""
    # Folds share most of their training rows. This is Nadeau and Bengio's correction for that.
    error = ahead.std(ddof=1) * np.sqrt(1 / len(ahead) + 1 / (n_folds - 1))
    return bool(ahead.mean() > stats.t.isf(CHANCE / 2, len(ahead) - 1) * error)


def close_to_best(comparison: Comparison, n_folds: int) -> Iterator[ModelScores]:
    """The other models that could be behind it only by chance."""
    best = comparison.best
    return (x for x in comparison if x is not best and not leads(best.scores - x.scores, n_folds))
