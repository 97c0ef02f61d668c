"""The assessment of an isolation forest: how many rows are outliers, and what makes them so.

It speaks of the paper's anomaly score, which is higher for odder rows.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self, cast

import numpy as np
from sklearn.metrics import roc_auc_score

from ..data.arrays import Floats
from ..tables.dataset import Dataset
from ..tables.messages import Note, listing, option
from ..tasks import Isolation
from .assessment import Assessment, Request
from .predictor import Facts, Predictor
from .reasons import MOST_QUOTED, effects_of, free_texts, quote_rows

MOST_EXPLAINED, MOST_COLUMNS = 300, 10
SHARES = (0.001, 0.01, 0.05, 0.1)  # of outliers, for which the report gives the threshold


@dataclass
class IsolationAssessment(Assessment):
    template = "isolation"
    private_facts = ("oddest",)

    against_truth: Facts = field(default_factory=dict)  # where y marks the rows known to be odd

    @classmethod
    def of_training_rows(cls, model: Predictor, data: Dataset, request: Request) -> Self:
        return cls(model, data, trained=True)

    @classmethod
    def of_new_rows(cls, model: Predictor, data: Dataset, request: Request) -> Self:
        found = cls(model, data, trained=False)
        share, usual = found.score, found.baseline_score
        if usual is not None and share > 2 * usual + 3 * np.sqrt(max(usual, 0.01) / found.n_rows):
            found.warnings.append(
                f"{share:.1%} of these rows are outliers, against {usual:.1%} in training, so they "
                "differ as a whole from those that were learnt from."
            )
        if data.labels:
            found.against_truth = found._find_known_rows(request.note)
        return found

    @cached_property
    def anomaly_scores(self) -> Floats:
        scores = self.model.scores(self.model.read(self.data.X))
        return -cast(Isolation, self.model.task).normality(scores)

    @property
    def threshold(self) -> float:
        return -cast(Isolation, self.model.task).offset

    @property
    def score(self) -> float:
        """The share of outliers, unless there is a truth to give an AUC."""
        share = self._count_above(self.threshold) / self.n_rows
        return float(self.against_truth.get("score", share))

    @property
    def baseline_score(self) -> float | None:
        return 0.5 if self.against_truth else self.model.training.get("outlier_share")

    def other_thresholds(self) -> dict[float, int]:
        """Each with the outliers that it gives."""
        shares = [share for share in SHARES if share * self.n_rows >= 1]
        cuts = [round(np.quantile(self.anomaly_scores, 1 - share), 4) for share in shares]
        return {cut: self._count_above(cut) for cut in cuts}

    def findings(self) -> Facts:
        n_outliers = self._count_above(self.threshold)
        counts = {"outliers": n_outliers, "outlier_share": n_outliers / self.n_rows}
        facts: Facts = {"metric": "outlier_share", "threshold": self.threshold}
        return facts | counts | self._explanation | self.against_truth

    @cached_property
    def _explanation(self) -> Facts:
        n_explained = np.clip(self._count_above(self.threshold), MOST_QUOTED, MOST_EXPLAINED)
        rows = np.argsort(-self.anomaly_scores, kind="stable")[:n_explained]
        odd = self.data.take(rows)
        effects = np.maximum(-effects_of(self.model, odd.X), 0)
        shares = effects.sum(axis=0) / (effects.sum() or 1)
        top = [j for j in np.argsort(-shares, kind="stable")[:MOST_COLUMNS] if shares[j]]
        texts = free_texts(self.model, self.data)
        oddest = [
            vars(quoted) | {"anomaly_score": score, "reasons": list(quoted.reasons)}
            for quoted, score in zip(
                quote_rows(odd, effects, texts), self.anomaly_scores[rows].tolist(), strict=False
            )
        ]
        return {
            "explained_rows": len(rows),
            "odd_columns": [{"name": odd.X.columns[j], "share": float(shares[j])} for j in top],
            "oddest": oddest,
        }

    def _count_above(self, threshold: float) -> int:
        return int(np.count_nonzero(self.anomaly_scores > threshold))

    def _find_known_rows(self, note: Note) -> Facts:
        y = self.data.y
        values = y.unique().sort().to_list()
        if len(values) != 2:
            raise ValueError(
                f"{option('target')}: column {y.name!r} must hold two values, one for the odd rows "
                f"and one for the rest, but it holds {listing(values)}."
            )
        odd = min(reversed(values), key=lambda value: (y == value).sum())
        note(f"The rows where {y.name!r} is {odd!r}, the rarer value, are taken as the odd ones.")
        truth = (y == odd).to_numpy()
        flagged = self.anomaly_scores > self.threshold
        return {
            "metric": "roc_auc",
            "score": float(roc_auc_score(truth, self.anomaly_scores)),
            "odd": odd,
            "recall": float(flagged[truth].mean()),
            "precision": float(truth[flagged].mean()) if flagged.any() else None,
        }
