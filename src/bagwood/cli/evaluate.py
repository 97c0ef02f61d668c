"""`bagwood evaluate`, and the labelled files that it and `train --test` read."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..progress import progress_bar
from .dataset import Dataset
from .features import FeatureReader
from .held_out import HeldOut, baseline, class_codes
from .options import Note, ReadOptions
from .predictor import Predictor, check_order
from .reading.cells import Cells, count, listing
from .reading.files import open_table
from .reading.paths import are_large, expand
from .terminal import METRIC_NAMES, Notes, always, say, show_json, show_table
from .writing import check_not_a_table, check_outputs

COVERAGE = 0.9


def run(
    model_path: Path,
    files: Sequence[str],
    target: str | None,
    options: ReadOptions,
    report: Path | None,
    as_json: bool,
) -> None:
    paths, note = expand(files), Notes()
    check_outputs([model_path, *paths], {"--report": report})
    check_not_a_table("--report", report, ".html")
    check_order("evaluate", model_path, paths)
    model = Predictor.open(model_path, with_estimator=report is not None)
    trained = model.training
    if (target := target or trained.get("target")) is None:
        raise ValueError("This model was fitted in Python, so name the file's --target.")
    data = read_labelled(model, paths, target, trained.get("weight"), options, note)
    guess = trained["baseline_answer"] if "baseline_answer" in trained else baseline(data)[1]
    held_out = HeldOut.by(model, data, guess)
    if not data.classify and not np.ptp(held_out.truth):
        note("The target is the same in every row, so R² says nothing. Go by the mean error.")
    summary: dict[str, Any] = {
        "model": model.name,
        "task": data.task,
        "target": data.y.name,
        "rows": len(data.y),
        "unlabelled_rows": data.unlabelled,
        "metric": data.metric,
        "score": held_out.score,
        "baseline_score": held_out.baseline_score,
        "baseline_answer": guess,
        "mean_absolute_error": None if data.classify else held_out.mean(held_out.errors),
        "interval_coverage": _coverage(model, held_out),
        "warnings": _worse_than_in_training(held_out, trained),
    }
    if report is not None:
        from .report.pages import write_evaluation_report

        write_evaluation_report(report, summary, model, held_out, note.said)
        note(f"Wrote the report to {report}.")
    if as_json:
        show_json(summary)
    else:
        _show(summary, data, trained)
    for warning in summary["warnings"]:
        note(f"Warning: {warning}")


def _worse_than_in_training(held_out: HeldOut, trained: dict[str, Any]) -> list[str]:
    keys = ["future_score"] if trained.get("time") else ["oob_score", "cv_score"]
    return [
        f"{METRIC_NAMES[held_out.data.metric]} here is {held_out.score:.3f}, far below the "
        f"{trained[key]:.3f} in training, so these rows differ from those that were learnt from."
        for key in keys
        if trained.get(key) is not None and held_out.is_far_below(trained[key])
    ]


def read_labelled(
    model: Predictor,
    paths: Sequence[Path],
    target: str,
    weight: str | None,
    options: ReadOptions,
    note: Note,
) -> Dataset:
    """Files with the model's columns and its target, whole. The weights need not be there."""
    reader = FeatureReader(model, options, note, [target, weight] if weight else [target])
    identifiers, parts, origins, name = model.identifiers, [], [], ""
    with progress_bar("Reading", 100 * len(paths), are_large(paths)) as update:
        for index, path in enumerate(paths):
            with open_table(path, reader.options, reader.expected, note) as table:
                reader.start(table)
                name, source = name or table.name, reader.find_target(table, target)
                weighs = reader.find(table, weight) if weight else None
                if weight and not weighs:
                    note(f"{table.name} has no column {weight!r}, so each row has the weight 1.")
                shown = {own: found for own in identifiers if (found := reader.find(table, own))}
                for cells, done in table.batches:
                    y = reader.read_target(cells, source)
                    cells = cells.filter(y.is_not_null())
                    weights = reader.read_weights(cells, weighs)
                    parts.append((reader.read(cells), y.drop_nulls(), weights, y.null_count()))
                    frame = pl.DataFrame(
                        {k: cells.frame[v].cast(pl.String) for k, v in shown.items()}
                    )
                    origins.append(Cells(frame, cells.origin))
                    update(int(100 * (index + done)))
                reader.finish()
    if not sum(len(part[1]) for part in parts):
        raise ValueError(f"{name} has no row with a value in {target!r}.")
    frames, labels, each_weights, unlabelled = zip(*parts, strict=True)
    X = pl.concat(frames, how="vertical_relaxed")
    y, weights = pl.concat(labels).rename(target), pl.concat(each_weights)
    if not (weights > 0).any():
        raise ValueError(f"The weights of {name}, in {weight!r}, are 0 in every row.")
    if sum(unlabelled):
        note(f"Left out {count(sum(unlabelled), 'row')} with no value in {target!r}.")
    if model.classes:
        _check_classes(y, model.classes, name, note)
    if len(paths) > 1:
        name = f"{name} and {count(len(paths) - 1, 'other')}"
        origins = [replace(cells, frame=pl.DataFrame()) for cells in origins]
    cells = Cells.join(origins)
    left_out = dict.fromkeys(cells.frame.columns, "identifier")
    data = Dataset(name, X, y, bool(model.classes), cells, left_out, sum(unlabelled), {})
    return data if (weights == 1).all() else replace(data, weights=weights.rename(weight or ""))


def _check_classes(y: pl.Series, classes: list[Any], name: str, note: Note) -> None:
    new = y.filter(class_codes(y, classes) < 0)
    examples = listing(new.unique(maintain_order=True).to_list())
    if len(new) == len(y):
        raise ValueError(
            f"Column {y.name!r} of {name} holds {examples}, but the model's classes are "
            f"{listing(classes)}."
        )
    if len(new):
        note(f"The model cannot get {count(len(new), 'row')} right: it has not seen {examples}.")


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
