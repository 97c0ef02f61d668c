"""`--model isolation`: odd rows, in a table with no target.

The commands speak of the paper's anomaly score, which is higher for odder rows.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import polars as pl

from ...data.arrays import Floats
from ...tables.cells import Cells, Table
from ...tables.columns import ColumnReader
from ...tables.messages import Note, count, listing
from ...tables.options import Roles
from ...tasks import Isolation
from ..predictor import Predictor
from ..reasons import effects_of, strongest
from ..terminal import say, show_table
from .kind import Asked, Facts, Kind

if TYPE_CHECKING:
    from ...tables.dataset import Dataset

MOST_ROWS, MOST_EXPLAINED, MOST_COLUMNS, REASONS = 10, 300, 10, 3
SHARES = (0.001, 0.01, 0.05, 0.1)  # for which the report gives the threshold


class IsolationKind(Kind):
    name = "isolation"
    estimator = "IsolationForest"
    flags = ("--weight", "--test", "--threshold")
    unsaved = ("oddest",)
    effect, effect_sign = "makes the row odder", -1

    def choose_labels(
        self, table: Table, roles: Roles, dropped: set[str], taken: set[str], note: Note
    ) -> dict[str, str]:
        return {}

    def read_labels(
        self, reader: ColumnReader, cells: Cells, labels: Mapping[str, str]
    ) -> pl.Series:
        """Only `evaluate --target` has any: a column that marks the rows known to be odd."""
        if labels:
            return reader.categories(cells, labels["target"])
        return pl.zeros(len(cells.origin), pl.Int8, eager=True)

    def y_of(self, data: "Dataset") -> None:
        return None

    def judge(self, model: Predictor, data: "Dataset") -> Facts:
        return {"metric": "outlier_share"} | _findings(model, data, _scores(model, data))

    def score(self, model: Predictor, data: "Dataset", note: Note) -> Facts:
        scores = _scores(model, data)
        facts = _findings(model, data, scores)
        share, usual = facts["outlier_share"], model.training.get("outlier_share")
        if usual is not None and share > 2 * usual + 3 * np.sqrt(max(usual, 0.01) / len(scores)):
            facts["warnings"] = [
                f"{share:.1%} of these rows are outliers, against {usual:.1%} in training, so they "
                "differ as a whole from those that were learnt from."
            ]
        if not data.labels:
            return facts | {"metric": "outlier_share", "score": share, "baseline_score": usual}
        return facts | _against_truth(data, scores, facts["threshold"], note)

    def show(self, summary: Facts) -> None:
        say("\nOutliers", "bold")
        rows = [_share_in(summary, "the training rows")]
        if summary["test_score"] is not None:
            where = f"of the {count(summary['test_rows'], 'row')} of the test file"
            rows.append((f"{summary['test_score']:.1%}", where))
        show_table(("", ""), rows, "rl")
        if "contamination" not in summary["parameters"]:
            say("  To choose the share yourself, train with --set contamination=0.01, say.")
        _show_reasons(summary)

    def show_score(self, summary: Facts, data: "Dataset") -> None:
        say(f"Outliers among {count(summary['rows'], 'row')} of {data.name}", "bold")
        rows = [_share_in(summary, "these rows")]
        if summary["metric"] == "outlier_share" and summary["baseline_score"] is not None:
            rows.append((f"{summary['baseline_score']:.1%}", "of the training rows"))
        show_table(("", ""), rows, "rl")
        if summary["metric"] == "roc_auc":
            say(f"\nFinding the rows where {summary['target']!r} is {summary['odd']!r}", "bold")
            rows = [
                (f"{summary['score']:.3f}", "AUC, where a blind guess has 0.5"),
                (f"{summary['recall']:.1%}", "of them are outliers"),
            ]
            if summary["precision"] is not None:
                rows.append((f"{summary['precision']:.1%}", "of the outliers are such rows"))
            show_table(("", ""), rows, "rl")
        _show_reasons(summary)

    def page(self, model: Predictor, data: "Dataset", summary: Facts, trained: bool) -> Facts:
        from ..report.charts import histogram

        scores = _scores(model, data)
        cuts = [round(np.quantile(scores, 1 - x), 4) for x in SHARES if x * len(scores) >= 1]
        return {
            "chart": histogram(scores, "Anomaly score", summary["threshold"]),
            "thresholds": {cut: int(np.count_nonzero(scores > cut)) for cut in cuts},
        }

    def answer(self, model: Predictor, rows: Any, asked: Asked) -> dict[str, pl.Series]:
        scores, threshold = _anomaly_scores(model, rows), asked.threshold
        is_odd = scores > (-_task(model).offset if threshold is None else threshold)
        return {"prediction": pl.Series(1 - 2 * is_odd), "anomaly_score": pl.Series(scores)}


KIND = IsolationKind()


def _task(model: Predictor) -> Isolation:
    return cast(Isolation, model.fitted.task)


def _anomaly_scores(model: Predictor, rows: Any) -> Floats:
    return -_task(model).normality(model.scores(rows))


def _scores(model: Predictor, data: "Dataset") -> Floats:
    return _anomaly_scores(model, model.read(data.X))


def _findings(model: Predictor, data: "Dataset", scores: Floats) -> Facts:
    """How many rows are outliers, and what makes the oddest so."""
    threshold = -_task(model).offset
    n_odd = int(np.count_nonzero(scores > threshold))
    rows = np.argsort(-scores, kind="stable")[: np.clip(n_odd, MOST_ROWS, MOST_EXPLAINED)]
    odd = data.take(rows)
    effects = np.maximum(-effects_of(model.estimator, model.table(odd.X), None), 0)
    shares = effects.sum(axis=0) / (effects.sum() or 1)
    names = [name for name, why in data.left_out.items() if why == "identifier"]
    return {
        "threshold": threshold,
        "outliers": n_odd,
        "outlier_share": n_odd / len(scores),
        "explained_rows": len(rows),
        "odd_columns": [
            {"name": odd.X.columns[j], "share": float(shares[j])}
            for j in np.argsort(-shares, kind="stable")[:MOST_COLUMNS].tolist()
            if shares[j]
        ],
        "oddest": [
            {
                "place": odd.place(at),
                "identifier": {name: odd.cell_column(name)[at] for name in names[:1]},
                "anomaly_score": float(scores[rows[at]]),
                "reasons": [x for x, effect in zip(own[::2], own[1::2], strict=True) if effect],
            }
            for at, own in enumerate(strongest(odd.X, effects, REASONS).rows()[:MOST_ROWS])
        ],
    }


def _against_truth(data: "Dataset", scores: Floats, threshold: float, note: Note) -> Facts:
    from sklearn.metrics import roc_auc_score

    values = data.y.unique().sort().to_list()
    if len(values) != 2:
        raise ValueError(
            f"--target: column {data.y.name!r} must hold two values, one for the odd rows and one "
            f"for the rest, but it holds {listing(values)}."
        )
    odd = min(reversed(values), key=lambda value: (data.y == value).sum())
    note(f"The rows where {data.y.name!r} is {odd!r}, the rarer value, are taken as the odd ones.")
    truth, flagged = (data.y == odd).to_numpy(), scores > threshold
    return {
        "metric": "roc_auc",
        "score": float(roc_auc_score(truth, scores)),
        "baseline_score": 0.5,
        "odd": odd,
        "recall": float(flagged[truth].mean()),
        "precision": float(truth[flagged].mean()) if flagged.any() else None,
    }


def _share_in(summary: Facts, where: str) -> tuple[str, str]:
    rule = f"{summary['outliers']:,} with an anomaly score above {summary['threshold']:.3f}"
    return f"{summary['outlier_share']:.1%}", f"of {where}: {rule}"


def _show_reasons(summary: Facts) -> None:
    if columns := summary["odd_columns"]:
        say(f"\nWhat makes the {count(summary['explained_rows'], 'oddest row')} odd", "bold")
        show_table(("", ""), [(x["name"], f"{x['share']:.0%}") for x in columns], "lr")
    if oddest := summary.get("oddest"):
        say("\nThe oddest rows", "bold")
        rows = []
        for row in oddest:
            score, reasons = f"{row['anomaly_score']:.3f}", ", ".join(row["reasons"])
            rows.append((row["place"], *row["identifier"].values(), score, reasons))
        headings = ("Where", *oddest[0]["identifier"], "Score", "Why")
        show_table(headings, rows, "l" * len(headings))
