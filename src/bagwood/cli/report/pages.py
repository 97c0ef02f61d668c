"""Self-contained HTML pages for `train`, `evaluate` and `compare`.

Whatever shows a user's text is HTML, which Jinja escapes and the browser can wrap and set in
any script. Only charts of bare numbers are drawn by matplotlib.
"""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import polars as pl

import bagwood

from ...atomic_write import replacing
from ...tables.dataset import Dataset
from ..assessment import Assessment, Importance, shuffled_importance
from ..future import Future
from ..held_out import HeldOut
from ..kinds.kind import Kind
from ..model_spec import leaves_rows_out
from ..predictor import Predictor
from .decisions import decisions, rarer_class
from .findings import class_errors, folds, growth, importance_bars, value_errors
from .segments import effects, errors_by_segment, errors_over_time
from .worst_rows import worst_rows

MOST_EFFECTS, MOST_SEGMENTED, SAMPLE_ROWS = 6, 4, 50_000


def write_training_report(
    path: Path,
    summary: dict[str, Any],
    estimator: Any,
    data: Dataset,
    assessment: Assessment,
    future: Future | None,
    notes: Sequence[str],
) -> None:
    """With --time the errors are those on the later rows, and otherwise those out of bag."""
    model, headline = Predictor.of(estimator), None
    by_tree = assessment.out_of_bag and leaves_rows_out(estimator)
    if future and data.time is not None:
        held_out, unseen = future.held_out, "the latest rows, which it had not seen"
        worst = worst_rows(held_out, future.model, out_of_bag=False)
    else:
        held_out = HeldOut.of(
            data, assessment.prediction, model.classes, summary["baseline_answer"]
        )
        unseen, headline = "rows that it has not seen", assessment.score
        worst = worst_rows(held_out, model, by_tree)
    metric = "accuracy" if data.classify else "R²"
    whose = "a tree's" if by_tree else "the"
    _write(
        path,
        "train.html",
        **_findings(model, data, held_out, assessment.importance, summary["future_column"]),
        summary=summary,
        data=data,
        notes=notes,
        headline=headline,
        unseen=unseen,
        warnings=summary["warnings"],
        scores=_training_scores(summary),
        importance_means=f"the fall in {whose} {metric} when that column is shuffled",
        worst=worst,
        can_balance="sampling" in estimator.get_params(),
        assessment=assessment,
        growth=growth(assessment.curve, data.classify),
    )


def write_evaluation_report(
    path: Path, summary: dict[str, Any], model: Predictor, held_out: HeldOut, notes: Sequence[str]
) -> None:
    """Every figure is of the file that the model is tested on."""
    data, trained = held_out.data, model.training
    time = trained.get("future_column")
    own = ("This file", summary["rows"], summary["score"], summary["baseline_score"])
    earlier = [
        (f"In training: {x[0][0].lower()}{x[0][1:]}", *x[1:]) for x in _training_scores(trained)
    ]
    metric = "accuracy" if data.classify else "R²"
    _write(
        path,
        "evaluate.html",
        **_findings(model, data, held_out, shuffled_importance(model, data), time),
        summary=summary,
        data=data,
        notes=notes,
        headline=None,
        unseen="these rows",
        warnings=summary["warnings"],
        scores=[own, *earlier],
        importance_means=f"the fall in {metric} when that column is shuffled",
        worst=worst_rows(held_out, model, out_of_bag=False),
        can_balance=False,
    )


def _findings(
    model: Predictor,
    data: Dataset,
    held_out: HeldOut,
    importance: Sequence[Importance],
    time_column: str | None,
) -> dict[str, Any]:
    top = [column.name for column in importance if column.mean > 0]
    X, time = held_out.data.X, held_out.data.time
    dates = [
        x for x in (time_column, *top, *X.columns) if x in X.columns and X[x].dtype == pl.Datetime
    ]
    time = X[dates[0]] if time is None and dates else time
    others = [name for name in top if time is None or name != time.name]
    positive = rarer_class(held_out) if held_out.classes == model.classes else None
    return {
        "held_out": held_out,
        "errors": (class_errors if data.classify else value_errors)(held_out),
        "ranking": decisions(held_out),
        "importance": importance_bars(importance),
        "effects": list(effects(model, data.sample(SAMPLE_ROWS), top[:MOST_EFFECTS], positive)),
        "segments": errors_by_segment(held_out, others[:MOST_SEGMENTED]),
        "over_time": None if time is None else errors_over_time(held_out, time),
    }


def _training_scores(facts: dict[str, Any]) -> list[tuple[str, int, float, float]]:
    """Each score that `train` recorded: what it is of, its rows, itself and the baseline's."""
    unseen = f"Unseen values of {facts['group']}" if facts.get("group") else "Rows at random"
    labels = {
        "oob_": f"{unseen}, out of bag",
        "cv_": f"{unseen}, cross-validated",
        "future_": f"The latest rows by {facts.get('future_column')}",
        "test_": "The test file",
    }
    return [
        (
            label,
            facts.get(f"{key}rows", facts["rows"]),
            facts[f"{key}score"],
            facts.get(f"{key}baseline_score", facts["baseline_score"]),
        )
        for key, label in labels.items()
        if facts.get(f"{key}score") is not None
    ]


def write_comparison_report(
    path: Path, summary: dict[str, Any], data: Dataset, notes: Sequence[str]
) -> None:
    """Write how each model did, fold by fold."""
    _write(path, "compare.html", summary=summary, data=data, notes=notes, **folds(summary))


def write_imputation_report(
    path: Path, summary: dict[str, Any], data: Dataset, notes: Sequence[str]
) -> None:
    _write(path, "impute.html", summary=summary, data=data, notes=notes)


def write_report_of_kind(
    path: Path,
    kind: Kind,
    summary: dict[str, Any],
    model: Predictor,
    data: Dataset,
    notes: Sequence[str],
    trained: bool,
) -> None:
    """For `train` and for `evaluate`."""
    own = kind.page(model, data, summary, trained) | {"trained": trained}
    _write(path, f"{kind.name}.html", summary=summary, data=data, notes=notes, **own)


def _write(path: Path, template: str, *, data: Dataset, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": _percent,
        "score": _percent if data.classify else "{:z.3f}".format,
        "count": "{:,}".format,
        "figure": _figure,
        "amount": _percent if data.classify else _figure,
        "quoted": lambda label: shlex.quote(str(label)),
    }
    page = environment.get_template(template).render(
        data=data, version=bagwood.__version__, **values
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _percent(share: float, decimals: int = 1) -> str:
    return f"{share:z.{decimals}%}"


def _figure(value: float) -> str:
    """Four significant digits, with no exponent at everyday sizes."""
    return f"{value:,.0f}" if 1000 <= np.abs(value) < 1e15 else f"{value:.4g}"
