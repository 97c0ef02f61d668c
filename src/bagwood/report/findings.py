"""The figures and conclusions that the reports show."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..analysis.compare import Comparison, ModelScores
from ..analysis.importance import Importance
from ..assessment.held_out import HeldOut
from ..assessment.predictor import Facts
from ..data.arrays import Floats

MAX_CLASSES, MAX_BARS = 10, 15
# A gain in accuracy or R² below this is not worth twice the trees.
WORTHWHILE_GAIN = 0.003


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
        np.add.at(self.counts, (slot[truth], slot[held_out.scores.argmax(axis=1)]), 1)
        totals = self.counts.sum(axis=1)
        self.found = np.bincount(slot[truth], 1 - held_out.errors, size) / np.maximum(totals, 1)
        self.missed = [
            self.labels[k] for k in range(len(named)) if totals[k] and self.found[k] < 0.5
        ]


class Bar(NamedTuple):
    """A column's importance. `width`, `low` and `high` are shares of the longest bar."""

    name: str
    mean: float
    is_clear: bool
    width: float
    low: float
    high: float


def importance_bars(importance: Importance) -> Iterator[Bar]:
    means = importance.mean[:MAX_BARS]
    errors = np.nan_to_num(importance.std_error[:MAX_BARS])
    scale = (means + errors).max(initial=1e-12)
    for name, mean, error in zip(importance.names, means, errors, strict=False):
        shares = np.maximum([mean, mean - error, mean + error], 0) / scale
        yield Bar(name, mean, mean > 2 * error, *shares)


def error_within(held_out: HeldOut, share: float) -> float:
    """The size of error that this share of the rows stay within."""
    weights = held_out.data.row_weights
    return float(np.quantile(held_out.errors, share, weights=weights, method="inverted_cdf"))


def more_trees_would_help(curve: Floats) -> bool:
    """Going by what the last doubling gained."""
    n = len(curve)
    # The curve is noisy, so stretches of it are compared, and not points.
    middle, end = curve[n * 2 // 5 : n // 2 + 1], curve[n - 1 - n // 5 :]
    noise = 2 * max(middle.std(), end.std())
    return bool(n < 20 or end.mean() - middle.mean() > max(noise, WORTHWHILE_GAIN))


def training_scores(facts: Facts) -> Iterator[tuple[str, int, float, float]]:
    """Each score that training recorded: what it is of, its rows, itself and the baseline's."""
    unseen = f"Unseen values of {facts['group']}" if facts.get("group") else "Rows at random"
    labels = {
        "oob": f"{unseen}, out of bag",
        "cv": f"{unseen}, cross-validated",
        "future": f"The latest rows by {facts.get('future_column')}",
        "test": "The test file",
    }
    for key, label in labels.items():
        if (score := facts.get(f"{key}_score")) is not None:
            prefix = f"{key}_" if key in ("future", "test") else ""
            yield label, facts[f"{prefix}rows"], score, facts[f"{prefix}baseline_score"]


def close_to_best(comparison: Comparison, n_folds: int) -> Iterator[ModelScores]:
    """The other models that could be behind it only by chance."""
    best = comparison.best
    # Folds share most of their training rows. This is Nadeau and Bengio's correction for that.
    correction = np.sqrt(1 / len(best.scores) + 1 / (n_folds - 1))
    for result in comparison:
        behind = best.scores - result.scores
        if result is not best and behind.mean() <= 2 * correction * behind.std(ddof=1):
            yield result
