"""For two classes: how well the probabilities rank the rows, and what each threshold would do."""

from collections.abc import Iterator
from typing import Self

from sklearn import metrics

from ..assessment.held_out import HeldOut
from .charts import rate_curve

THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
RARE_THRESHOLDS = (0.01, 0.02, 0.05)  # for a class of under a tenth of the rows


def rarer_class(held_out: HeldOut) -> int | None:
    """Of two classes, the one that is usually looked for."""
    if len(held_out.model.classes) != 2:
        return None
    return int(held_out.mean(held_out.truth == 1) <= held_out.mean(held_out.truth == 0))


class Decisions:
    def __init__(self, held_out: HeldOut, positive: int) -> None:
        self._mean = held_out.mean
        self._truth = held_out.truth == positive
        self._chances = held_out.scores[:, positive]
        self.label = held_out.model.classes[positive]
        self.prevalence = self._mean(self._truth)

        rows = (self._truth, self._chances)
        weights = held_out.data.row_weights
        self.auc = metrics.roc_auc_score(*rows, sample_weight=weights)
        self.average_precision = metrics.average_precision_score(*rows, sample_weight=weights)
        false_alarms, found, _ = metrics.roc_curve(*rows, sample_weight=weights)
        self.roc = rate_curve(false_alarms, found, [0, 1], "False alarms", "Found (recall)")
        precision, recall, _ = metrics.precision_recall_curve(*rows, sample_weight=weights)
        self.precision_recall = rate_curve(
            recall[:-1],
            precision[:-1],
            [self.prevalence] * 2,
            "Found (recall)",
            "Right (precision)",
        )

    @classmethod
    def of(cls, held_out: HeldOut) -> Self | None:
        """None unless there are two classes, and rows of both."""
        positive = rarer_class(held_out)
        if positive is None or positive not in held_out.truth:
            return None
        return cls(held_out, positive)

    def thresholds(self) -> Iterator[tuple[float, float, float, float]]:
        """Each with the shares of rows that are flagged, flagged rightly, and judged rightly."""
        for threshold in RARE_THRESHOLDS * (self.prevalence < 0.1) + THRESHOLDS:
            flagged = self._chances >= threshold
            hits = self._mean(flagged & self._truth)
            yield threshold, self._mean(flagged), hits, self._mean(flagged == self._truth)
