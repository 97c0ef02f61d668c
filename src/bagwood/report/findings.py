"""The figures that the reports show."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..assessment.assessment import SupervisedAssessment
from ..assessment.held_out import HeldOut
from ..assessment.predictor import Facts
from .verdicts import clear_columns

MAX_CLASSES, MAX_BARS = 10, 15
LEAST_MISSED = 5  # rows of a class, to say that most are missed


class Confusions:
    """The commonest classes get a row and a column each. The rest share one, with any that the
    model does not know."""

    def __init__(self, held_out: HeldOut) -> None:
        classes = held_out.model.classes
        truth = held_out.truth.astype(np.intp)
        sizes = np.bincount(truth[truth >= 0], minlength=len(classes))
        named = np.sort(np.argsort(-sizes, kind="stable")[:MAX_CLASSES])
        has_others = len(classes) > len(named) or bool((truth < 0).any())
        self.n_named = len(named)
        self.labels = [classes[at] for at in named] + ["(others)"] * has_others

        size = len(self.labels)
        slot = np.full(len(classes) + 1, len(named))  # the last is for the code -1
        slot[named] = np.arange(len(named))
        self.counts = np.zeros((size, size), int)
        answers = held_out.model.task.choose(held_out.scores)[:, 0].astype(np.intp)
        np.add.at(self.counts, (slot[truth], slot[answers]), 1)
        totals = self.counts.sum(axis=1)
        self.found = np.bincount(slot[truth], 1 - held_out.errors, size) / np.maximum(totals, 1)
        self.missed = [
            self.labels[k]
            for k in range(len(named))
            if totals[k] >= LEAST_MISSED and self.found[k] < 0.5
        ]


class Bar(NamedTuple):
    """A column's importance. `width`, `low` and `high` are shares of the longest bar."""

    name: str
    share: float  # of all the columns' importance
    is_clear: bool
    width: float
    low: float
    high: float


def importance_bars(found: SupervisedAssessment) -> Iterator[Bar]:
    importance, clear = found.validation.importance, clear_columns(found)
    total = np.maximum(importance.mean, 0).sum() or 1
    means = importance.mean[:MAX_BARS]
    errors = 2 * np.nan_to_num(importance.std_error[:MAX_BARS])
    scale = (means + errors).max(initial=1e-12)
    for name, mean, error in zip(importance.names, means, errors, strict=False):
        shares = np.maximum([mean, mean - error, mean + error], 0) / scale
        yield Bar(name, max(mean, 0) / total, name in clear, *shares)


def error_within(held_out: HeldOut, share: float) -> float:
    """The size of error that this share of the rows stay within."""
    weights = held_out.data.row_weights
    return float(np.quantile(held_out.errors, share, weights=weights, method="inverted_cdf"))


def means_at_ends(held_out: HeldOut) -> list[float]:
    """Of the truth, in the fifths of the rows with the lowest and the highest predictions."""
    predicted, weights = held_out.scores[:, 0], held_out.data.row_weights
    low, high = np.quantile(predicted, [0.2, 0.8], weights=weights, method="inverted_cdf")
    ends = predicted <= low, predicted >= high
    return [float(np.average(held_out.truth[rows], weights=weights[rows])) for rows in ends]


def training_scores(facts: Facts, metric: str) -> Iterator[tuple[str, int, float, float]]:
    """Each that training recorded by this metric: its label, rows, value and the baseline's."""
    if facts.get("headline", {}).get("metric") == metric:
        facts = facts | facts["headline"]
    if facts.get("metric") != metric:
        return
    unseen = f"Unseen values of {facts['group']}" if facts.get("group") else "Rows at random"
    labels = {
        "oob": f"{unseen}, out of bag",
        "cv": f"{unseen}, cross-validated",
        "future": f"The latest rows by {facts.get('future_column')}",
        "group": f"Unseen values of {facts.get('group_column')}",
        "test": "The test file",
    }
    for key, label in labels.items():
        if (score := facts.get(f"{key}_score")) is not None:
            prefix = f"{key}_" if key in ("future", "group", "test") else ""
            yield label, facts[f"{prefix}rows"], score, facts[f"{prefix}baseline_score"]
