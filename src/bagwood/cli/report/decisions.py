"""For two classes: how well the probabilities rank the rows, and what each threshold would do."""

from typing import Any

import numpy as np
from sklearn.metrics import (
    average_precision_score,
    precision_recall_curve,
    roc_auc_score,
    roc_curve,
)

from ..held_out import HeldOut
from .charts import rate_curve

THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
RARE_THRESHOLDS = (0.01, 0.02, 0.05)  # for a class of under a tenth of the rows


def rarer_class(held_out: HeldOut) -> int | None:
    """Of two classes, the one that is usually looked for."""
    if len(held_out.classes) != 2:
        return None
    return int(held_out.mean(held_out.truth == 1) <= held_out.mean(held_out.truth == 0))


def decisions(held_out: HeldOut) -> dict[str, Any] | None:
    positive = rarer_class(held_out)
    if positive is None or not (truth := held_out.truth == positive).any():
        return None
    shares, weights = held_out.prediction[:, positive], held_out.data.row_weights
    false_alarms, found, _ = roc_curve(truth, shares, sample_weight=weights)
    precision, recall, _ = precision_recall_curve(truth, shares, sample_weight=weights)
    prevalence, rows = held_out.mean(truth), []
    for threshold in RARE_THRESHOLDS * (prevalence < 0.1) + THRESHOLDS:
        chosen = shares >= threshold
        flagged, hits = held_out.mean(chosen), held_out.mean(chosen & truth)
        rows.append(
            {
                "threshold": threshold,
                "flagged": flagged,
                "recall": hits / prevalence,
                "precision": hits / flagged if flagged else None,
                "accuracy": held_out.mean(chosen == truth),
            }
        )
    level = np.full(2, prevalence)
    return {
        "label": held_out.classes[positive],
        "auc": roc_auc_score(truth, shares, sample_weight=weights),
        "average_precision": average_precision_score(truth, shares, sample_weight=weights),
        "prevalence": prevalence,
        "roc": rate_curve(false_alarms, found, np.arange(2), "False alarms", "Found (recall)"),
        "precision_recall": rate_curve(
            recall[:-1], precision[:-1], level, "Found (recall)", "Right (precision)"
        ),
        "thresholds": rows,
    }
