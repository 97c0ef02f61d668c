"""For two classes: how well the probabilities rank the rows, and what each threshold would do."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

from ..assessment.held_out import HeldOut
from ..assessment.metrics import RARE
from ..assessment.plain import PlainAssessment

THRESHOLDS = [k / 10**n for n in (4, 3, 2) for k in (1, 2, 5)] + [k / 10 for k in range(1, 10)]
MISS_COSTS = [k * 10**n for n in range(5) for k in (2, 5, 10)]
LEAST_FLAGGED = 10  # rows, for a threshold to be listed


def rarer_class(held_out: HeldOut) -> int | None:
    """Of two classes, the one that is usually looked for."""
    if len(held_out.model.classes) != 2:
        return None
    return int(held_out.mean(held_out.truth == 1) <= held_out.mean(held_out.truth == 0))


def rare_class(held_out: HeldOut) -> int | None:
    """The same, if it is so rare that the share of wrong answers says little."""
    positive = rarer_class(held_out)
    is_rare = positive is not None and 0 < held_out.mean(held_out.truth == positive) < RARE
    return positive if is_rare else None


class Outcome(NamedTuple):
    """Of acting from a threshold on the rarer class's probability."""

    threshold: float
    flagged: float
    recall: float
    precision: float  # NaN if no row is flagged
    accuracy: float
    is_own: bool


class Decisions:
    def __init__(self, held_out: HeldOut, positive: int) -> None:
        self._held_out, self.positive = held_out, positive
        self._truth = held_out.truth == positive
        self._chances = held_out.scores[:, positive]
        self.label = held_out.model.classes[positive]
        self.prevalence = held_out.mean(self._truth)
        self.is_rare = self.prevalence < RARE
        self.n_events = int(self._truth.sum())

        # All of these follow from one sort of the rows.
        weights = held_out.data.row_weights
        self.false_alarms, self.recall, _ = roc_curve(
            self._truth, self._chances, sample_weight=weights, drop_intermediate=False
        )
        hits = self.prevalence * self.recall
        flagged = hits + (1 - self.prevalence) * self.false_alarms
        self.precision = hits[1:] / flagged[1:]
        self.auc = np.trapezoid(self.recall, self.false_alarms)
        self.average_precision = np.diff(self.recall) @ self.precision
        self.in_top_tenth = np.interp(0.1, flagged, self.recall)

    @classmethod
    def of(cls, held_out: HeldOut) -> Self | None:
        """None unless there are two classes, and rows of both."""
        positive = rarer_class(held_out)
        if positive is None or positive not in held_out.truth:
            return None
        return cls(held_out, positive)

    def thresholds(self) -> list[Outcome]:
        """The model's own, and round ones from half the base rate that each flag other rows."""
        own = self._held_out.model.fitted.threshold
        chosen = self._held_out.model.task.choose(self._held_out.scores)[:, 0] == self.positive
        outcomes = [self._outcome(self._turned(0.5 if own is None else own), chosen, is_own=True)]
        sizes = {len(chosen)}
        for threshold in THRESHOLDS:
            flagged = self._chances >= threshold
            size = int(flagged.sum())
            is_new = size not in sizes and not np.isclose(threshold, outcomes[0].threshold)
            if is_new and size >= LEAST_FLAGGED and threshold >= min(self.prevalence / 2, 0.1):
                sizes.add(size)
                outcomes.append(self._outcome(threshold, flagged))
        return sorted(outcomes)

    def by_cost(self, found: PlainAssessment) -> Iterator[tuple[int, Outcome]]:
        """The best threshold at a few costs of a miss. Far beyond the odds, it flags all."""
        odds = 1 / self.prevalence - 1
        own = Decisions(rows := found.deciding.held_out, self.positive)
        for cost in [x for x in MISS_COSTS if x <= max(2 * odds, 5)][-4:]:
            threshold = found.best_threshold(
                cost if self.positive == found.model.positive else 1 / cost
            )
            flagged = (rows.scores[:, 1] >= threshold) == self.positive
            yield cost, own._outcome(self._turned(threshold), flagged)

    def _turned(self, threshold: float) -> float:
        """A model's threshold is on the second class, which may be the common one."""
        return threshold if self.positive else 1 - threshold

    def _outcome(
        self, threshold: float, flagged: NDArray[np.bool_], is_own: bool = False
    ) -> Outcome:
        mean = self._held_out.mean
        share, hits = mean(flagged), mean(flagged & self._truth)
        precision = hits / share if share else np.nan
        accuracy = mean(flagged == self._truth)
        return Outcome(threshold, share, hits / self.prevalence, precision, accuracy, is_own)
