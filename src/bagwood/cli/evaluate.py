"""`bagwood evaluate`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..tables.dataset import Dataset
from ..tables.labelled import read_labelled
from ..tables.messages import Note, count
from ..tables.options import ReadOptions
from ..tables.paths import expand
from ..tables.writing import check_not_a_table, check_outputs
from .held_out import HeldOut, baseline
from .kinds import find_kind
from .predictor import Predictor, check_order
from .terminal import METRIC_NAMES, Notes, always, say, show_json, show_table

COVERAGE = 0.9


def run(
    model_path: Path,
    files: Sequence[str],
    given: Mapping[str, str | None],
    options: ReadOptions,
    report: Path | None,
    as_json: bool,
) -> None:
    """`given` has the columns of the truth, by their flags' names."""
    paths, note = expand(files), Notes()
    check_outputs([model_path, *paths], {"--report": report})
    check_not_a_table("--report", report, ".html")
    check_order("evaluate", model_path, paths)
    model = Predictor.open(model_path, with_estimator=True)
    kind = find_kind(model.fitted.task.name)
    labels = model.labels | {role: name for role, name in given.items() if name}
    if "event" in labels and model.fitted.task.name != "survival":
        raise ValueError("--event needs a survival forest, from train --model survival.")
    if not (labels or kind):
        raise ValueError("This model was fitted in Python, so name the file's --target.")
    weight = model.training.get("weight")
    data = read_labelled(model.reader(options, note), paths, labels, weight, note, kind)
    summary: dict[str, Any] = {
        "model": model.name,
        "task": model.fitted.task.name,
        "target": labels.get("target"),
        "rows": len(data.y),
        "unlabelled_rows": data.unlabelled,
    }
    if kind:
        summary |= {"warnings": []} | kind.score(model, data, note)
    else:
        summary |= _score(model, held_out := _held_out(model, data), note)
    if report is not None:
        from .report.pages import write_evaluation_report, write_report_of_kind

        if kind:
            write_report_of_kind(report, kind, summary, model, data, note.said, trained=False)
        else:
            write_evaluation_report(report, summary, model, held_out, note.said)
        note(f"Wrote the report to {report}.")
    if as_json:
        show_json(summary)
    elif kind:
        kind.show_score(summary, data)
    else:
        _show(summary, data, model.training)
    for warning in summary["warnings"]:
        note(f"Warning: {warning}")


def _held_out(model: Predictor, data: Dataset) -> HeldOut:
    trained = model.training
    guess = trained["baseline_answer"] if "baseline_answer" in trained else baseline(data)[1]
    return HeldOut.by(model, data, guess)


def _score(model: Predictor, held_out: HeldOut, note: Note) -> dict[str, Any]:
    data = held_out.data
    if not data.classify and not np.ptp(held_out.truth):
        note("The target is the same in every row, so R² says nothing. Go by the mean error.")
    return {
        "metric": data.metric,
        "score": held_out.score,
        "baseline_score": held_out.baseline_score,
        "baseline_answer": held_out.guess,
        "mean_absolute_error": None if data.classify else held_out.mean(held_out.errors),
        "interval_coverage": _coverage(model, held_out),
        "warnings": _worse_than_in_training(held_out, model.training),
    }


def _worse_than_in_training(held_out: HeldOut, trained: dict[str, Any]) -> list[str]:
    keys = ["future_score"] if trained.get("time") else ["oob_score", "cv_score"]
    return [
        f"{METRIC_NAMES[held_out.data.metric]} here is {held_out.score:.3f}, far below the "
        f"{trained[key]:.3f} in training, so these rows differ from those that were learnt from."
        for key in keys
        if trained.get(key) is not None and held_out.is_far_below(trained[key])
    ]


def _coverage(model: Predictor, held_out: HeldOut) -> float | None:
    """How often the intervals, or the sets of classes, hold the truth."""
    if not model.has_intervals:
        return None
    rows, truth = model.read(held_out.data.X), held_out.truth
    if model.classes:
        return held_out.mean(
            model.sets(rows, COVERAGE)[np.arange(len(truth)), truth] & (truth >= 0)
        )
    lower, upper = model.intervals(rows, COVERAGE).T
    return held_out.mean((lower <= truth) & (truth <= upper))


def _show(summary: dict[str, Any], data: Dataset, trained: dict[str, Any]) -> None:
    say(f"{METRIC_NAMES[data.metric]} on {count(len(data.y), 'row')} of {data.name}", "bold")
    rows = [
        (f"{summary['score']:.3f}", "this model"),
        (f"{summary['baseline_score']:.3f}", always(summary["baseline_answer"], data.classify)),
    ]
    said = {"future_score": "on the latest rows", "oob_score": "out of bag"}
    rows += [
        (f"{trained[key]:.3f}", f"in training, {how}")
        for key, how in (said | {"cv_score": "cross-validated"}).items()
        if trained.get(key) is not None
    ]
    show_table(("", ""), rows, "rl")
    if not data.classify:
        say(f"\nThe predictions are off by {summary['mean_absolute_error']:.4g} on average.")
    if (coverage := summary["interval_coverage"]) is not None:
        kind = "sets of classes" if data.classify else "intervals"
        gap = "\n" if data.classify else ""
        say(f"{gap}The {COVERAGE:.0%} {kind} hold the truth in {coverage:.0%} of rows.")
