"""The figures and conclusions that the reports show."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..assessment import Importance
from ..dataset import Dataset
from .charts import calibration, curve_chart, predicted_against_actual, residuals

MAX_CLASSES, MAX_BARS, MAX_SUSPECTS = 10, 15, 10
# A gain in accuracy or R² below this is not worth twice the trees.
WORTHWHILE_GAIN = 0.003


def class_errors(data: Dataset, shares: NDArray[Any], classes: list[Any]) -> dict[str, Any]:
    """Confusions, calibration and doubtful labels, from held-out class probabilities."""
    rows = np.flatnonzero(~np.isnan(shares).any(axis=1))
    shares = shares[rows]
    codes = data.y.replace_strict(classes, list(range(len(classes))), return_dtype=pl.Int64)
    truth = codes.to_numpy()[rows]
    answer, confidence = shares.argmax(axis=1), shares.max(axis=1)
    right = answer == truth

    # The commonest classes get a row and a column each. The rest share one.
    sizes = np.bincount(truth, minlength=len(classes))
    shown = np.sort(np.argsort(-sizes, kind="stable")[:MAX_CLASSES])
    slot = np.full(len(classes), len(shown))
    slot[shown] = np.arange(len(shown))
    labels = [classes[at] for at in shown] + ["(others)"] * (len(classes) > len(shown))
    matrix = np.zeros((len(labels), len(labels)), dtype=int)
    np.add.at(matrix, (slot[truth], slot[answer]), 1)
    found = np.bincount(slot[truth], right, len(labels)) / np.maximum(matrix.sum(axis=1), 1)

    lead = confidence - shares[np.arange(len(rows)), truth]
    suspects = [
        _suspect(data, rows[at], classes[answer[at]]) | {"confidence": confidence[at]}
        for at in np.argsort(-lead, kind="stable")[:MAX_SUSPECTS]
        if lead[at] > 0 and confidence[at] > 0.5
    ]
    return {
        "margin": 2 * np.sqrt(right.mean() * (1 - right.mean()) / len(right)),
        "labels": labels,
        "n_named": len(shown),
        # Long names over the columns would push the matrix off a narrow page.
        "numbered": sum(len(str(label)) for label in labels) > 30 and len(labels) > 2,
        "matrix": list(zip(labels, matrix.tolist(), found, strict=True)),
        "confidence": confidence.mean(),
        "right": right.mean(),
        "calibration": calibration(confidence, right),
        "suspects": suspects,
    }


def value_errors(data: Dataset, prediction: NDArray[Any]) -> dict[str, Any]:
    """The size of the errors and the rows with the largest, from held-out predictions."""
    rows = np.flatnonzero(~np.isnan(prediction))
    truth, prediction = data.y.to_numpy()[rows], prediction[rows]
    errors, spread = prediction - truth, truth - truth.mean()
    worst = np.argsort(-np.abs(errors), kind="stable")[:MAX_SUSPECTS]
    return {
        # Twice the standard error of R², taken as the mean gain of a row over the baseline.
        "margin": 2 * np.std(spread**2 - errors**2) / np.sqrt(len(rows)) / np.mean(spread**2),
        "typical": np.abs(errors).mean(),
        "baseline_typical": np.abs(spread).mean(),
        "most_within": np.quantile(np.abs(errors), 0.9),
        "scatter": predicted_against_actual(prediction, truth),
        "histogram": residuals(errors),
        "suspects": [_suspect(data, rows[at], prediction[at]) for at in worst],
    }


def _suspect(data: Dataset, row: int, answer: Any) -> dict[str, Any]:
    row = int(row)
    identifiers = [name for name, why in data.left_out.items() if why == "identifier"]
    return {
        "place": data.cells.place(row).removeprefix(f"{data.name}, "),
        "identifier": {name: data.cells.frame[name][row] for name in identifiers[:1]},
        "recorded": data.y[row],
        "answer": answer,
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
