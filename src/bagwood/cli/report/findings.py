"""The figures and conclusions that the reports show."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..assessment import Importance
from ..held_out import HeldOut
from .charts import calibration, curve_chart, predicted_against_actual, residuals

MAX_CLASSES, MAX_BARS = 10, 15
# A gain in accuracy or R² below this is not worth twice the trees.
WORTHWHILE_GAIN = 0.003


def class_errors(held_out: HeldOut) -> dict[str, Any]:
    """Confusions and calibration."""
    classes, truth, shares = held_out.classes, held_out.truth, held_out.prediction
    answer, confidence = shares.argmax(axis=1), shares.max(axis=1)
    right = answer == truth

    # The commonest classes get a row and a column each. The rest share one, with any that the
    # model does not know, whose code is -1.
    sizes = np.bincount(truth[truth >= 0], minlength=len(classes))
    shown = np.sort(np.argsort(-sizes, kind="stable")[:MAX_CLASSES])
    slot = np.full(len(classes) + 1, len(shown))
    slot[shown] = np.arange(len(shown))
    has_others = len(classes) > len(shown) or bool((truth < 0).any())
    labels = [classes[at] for at in shown] + ["(others)"] * has_others
    matrix = np.zeros((len(labels), len(labels)), dtype=int)
    np.add.at(matrix, (slot[truth], slot[answer]), 1)
    found = np.bincount(slot[truth], right, len(labels)) / np.maximum(matrix.sum(axis=1), 1)

    return {
        "labels": labels,
        "n_named": len(shown),
        # Long names over the columns would push the matrix off a narrow page.
        "numbered": sum(len(str(label)) for label in labels) > 30 and len(labels) > 2,
        "matrix": list(zip(labels, matrix.tolist(), found, strict=True)),
        "missed": [
            x for at, x in enumerate(labels[: len(shown)]) if matrix[at].any() and found[at] < 0.5
        ],
        "confidence": held_out.mean(confidence),
        "right": held_out.mean(right),
        "calibration": calibration(confidence, right),
    }


def value_errors(held_out: HeldOut) -> dict[str, Any]:
    """The size of the errors."""
    errors, weights = held_out.errors, held_out.data.row_weights
    return {
        "typical": held_out.mean(errors),
        "baseline_typical": held_out.mean(held_out.guess_errors),
        "most_within": np.quantile(errors, 0.9, weights=weights, method="inverted_cdf"),
        "scatter": predicted_against_actual(held_out.prediction, held_out.truth),
        "histogram": residuals(held_out.prediction - held_out.truth),
    }


def growth(curve: NDArray[Any] | None, classify: bool) -> dict[str, Any] | None:
    """Whether more trees would help, going by what the last doubling gained."""
    if curve is None or len(curve) < 2:
        return None
    n = len(curve)
    # The curve is noisy, so stretches of it are compared, and not points.
    middle, end = curve[n * 2 // 5 : n // 2 + 1], curve[n - 1 - n // 5 :]
    noise = 2 * max(middle.std(), end.std())
    return {
        "chart": curve_chart(curve, "Accuracy" if classify else "R²", classify),
        "more_would_help": n < 20 or end.mean() - middle.mean() > max(noise, WORTHWHILE_GAIN),
    }


def importance_bars(importance: Sequence[Importance]) -> list[dict[str, Any]]:
    """The top columns, with their bars and error bars as shares of the widest."""
    top = [(c, float(np.nan_to_num(c.std_error))) for c in importance[:MAX_BARS]]
    scale = max([1e-12, *(column.mean + error for column, error in top)])
    return [
        {
            "column": column,
            "bar": max(column.mean, 0) / scale,
            "low": max(column.mean - error, 0) / scale,
            "high": max(column.mean + error, 0) / scale,
            "clear": column.mean > 2 * error,
        }
        for column, error in top
    ]


def folds(summary: dict[str, Any]) -> dict[str, Any]:
    """Each model's fold scores on one scale, and whether it is clearly behind the best."""
    results = summary["results"]
    best = max(results, key=lambda result: result["mean"])
    scores = np.array([result["scores"] for result in results])
    low, high = scores.min(), scores.max()
    span = (high - low) or 1.0
    # Folds share most of their training rows. This is Nadeau and Bengio's correction for that.
    correction = np.sqrt(1 / scores.shape[1] + 1 / (summary["folds"] - 1))
    rows = []
    for result, own in zip(results, scores, strict=True):
        behind = np.array(best["scores"]) - own
        placed = {"dots": (own - low) / span, "mark": (result["mean"] - low) / span}
        close = behind.mean() <= 2 * correction * behind.std(ddof=1)
        rows.append(result | placed | {"best": result is best, "close": close})
    return {"rows": rows, "best": best, "low": low, "high": high}
