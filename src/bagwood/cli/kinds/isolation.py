"""`--model isolation`: odd rows, in a table with no target."""

from collections.abc import Mapping
from typing import cast

import polars as pl

from ...assessment.predictor import Facts, Predictor
from ...data.arrays import Matrix
from ...tables.cells import Cells, Table
from ...tables.columns import ColumnReader
from ...tables.messages import Note, count
from ...tables.options import Roles
from ...tasks import Isolation
from ..terminal import say, show_figures, show_table
from .kind import ModelKind, PredictFlags


class NoTarget:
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


class IsolationKind(ModelKind):
    title = "--model isolation"
    estimator = "IsolationForest"
    roles = ()
    flags = ("threshold",)
    unseen_levels = "count as rare"
    effect_sign = -1  # since a shorter path is odder

    def label_reader(self, trained: Mapping[str, str]) -> NoTarget:
        return NoTarget()

    def show_training(self, model: Predictor, facts: Facts) -> None:
        shares = [_share_in(facts, "the training rows")]
        if facts["test_score"] is not None:
            where = f"of the {count(facts['test_rows'], 'row')} of the test file"
            shares.append((facts["test_score"], where))
        show_figures("\nOutliers", shares, ".1%")
        if "contamination" not in facts["parameters"]:
            say("  To choose the share yourself, train with --set contamination=0.01, say.")
        _show_reasons(facts)

    def show_evaluation(self, model: Predictor, facts: Facts, where: str) -> None:
        shares = [_share_in(facts, "these rows")]
        if facts["metric"] == "outlier_share" and facts["baseline_score"] is not None:
            shares.append((facts["baseline_score"], "of the training rows"))
        show_figures(f"Outliers among {where}", shares, ".1%")
        if facts["metric"] == "roc_auc":
            say(f"\nFinding the rows where {facts['target']!r} is {facts['odd']!r}", "bold")
            rows = [(f"{facts['score']:.3f}", "AUC, where a blind guess has 0.5")]
            rows.append((f"{facts['recall']:.1%}", "of them are outliers"))
            if facts["precision"] is not None:
                rows.append((f"{facts['precision']:.1%}", "of the outliers are such rows"))
            show_table(("", ""), rows, "rl")
        _show_reasons(facts)

    def check_predict_flags(self, model: Predictor, flags: PredictFlags, note: Note) -> None:
        if flags.explain:
            note("An effect above 0 makes the row odder.")

    def predict(self, model: Predictor, rows: Matrix, flags: PredictFlags) -> dict[str, pl.Series]:
        task = cast(Isolation, model.task)
        scores = -task.normality(model.scores(rows))
        is_odd = scores > (-task.offset if flags.threshold is None else flags.threshold)
        return {"prediction": pl.Series(1 - 2 * is_odd), "anomaly_score": pl.Series(scores)}


KIND = IsolationKind()


def _share_in(facts: Facts, where: str) -> tuple[float, str]:
    rule = f"{facts['outliers']:,} with an anomaly score above {facts['threshold']:.3f}"
    return facts["outlier_share"], f"of {where}: {rule}"


def _show_reasons(facts: Facts) -> None:
    if columns := facts["odd_columns"]:
        say(f"\nWhat makes the {count(facts['explained_rows'], 'oddest row')} odd", "bold")
        show_table(("", ""), [(x["name"], f"{x['share']:.0%}") for x in columns], "lr")
    if oddest := facts.get("oddest"):
        say("\nThe oddest rows", "bold")
        rows = []
        for row in oddest:
            where = (row["place"], *row["identifier"].values())
            rows.append((*where, f"{row['anomaly_score']:.3f}", ", ".join(row["reasons"])))
        headings = ("Where", *oddest[0]["identifier"], "Score", "Why")
        show_table(headings, rows, "l" * len(headings))
