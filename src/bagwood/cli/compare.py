"""`bagwood compare`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import make_classification

from ..analysis.compare import LINE_UP, Comparison, compare_on_folds, line_up
from ..analysis.folds import Fold
from ..assessment.folds import forward_folds, learn_task, random_folds
from ..assessment.metrics import find_metric
from ..assessment.predictor import Facts
from ..assessment.validation import SLOW_FROM_ROWS
from ..data.arrays import Floats
from ..tables.cells import Cells
from ..tables.dataset import Dataset, load_dataset
from ..tables.messages import count, listing
from ..tables.options import ReadOptions, Roles
from ..tables.overwriting import check_model_or_page, check_outputs
from ..tables.paths import expand
from ..tasks import Metric
from .model_spec import wants_calendar
from .options import reasons_as_flags
from .terminal import Notes, say, show_json, show_table


def run(
    files: Sequence[str],
    roles: Roles,
    options: ReadOptions,
    models: Sequence[str],
    n_folds: int | None,
    n_repeats: int | None,
    seed: int,
    report: Path | None,
    as_json: bool,
    force: bool,
    metric_name: str | None,
) -> None:
    paths = expand(files)
    note = Notes()
    check_outputs(paths, {"--report": report})
    check_model_or_page("--report", report, ".html", force)
    if roles.time is not None and n_repeats not in (None, 1):
        raise ValueError("--repeats does not go with --time: forward folds are always the same.")
    n_repeats = n_repeats or (3 if roles.time is None else 1)
    has_auto = not models or "auto" in models
    if paths:
        data = load_dataset(paths, roles, options, note, texts="auto" if has_auto else ())
    elif (roles, options) != (Roles(), ReadOptions()):
        raise ValueError("The flags for columns and reading need a FILE.")
    else:
        data = _example()
        note("No file was given, so this is the built-in example. Try: bagwood compare data.csv")

    y = data.y.to_numpy()
    task, targets = learn_task(data)
    if metric_name is not None:
        find_metric(metric_name, task)  # to refuse it before any model is fitted
    timed = data.time is not None
    folds = forward_folds(data, n_folds) if timed else random_folds(data, n_folds, n_repeats, 10)
    everyone: list[tuple[str, int | str]] = [*LINE_UP, ("auto", "auto")]
    entries = [entry for entry in everyone if not models or entry[0] in ("tree", *models)]
    if len(y) > SLOW_FROM_ROWS and n_folds is None:
        fits = len(entries) * len(folds)
        note(f"This takes {fits} fits. For a quicker look, use --folds 3 --repeats 1.")
    named = line_up(entries, data.classify, seed, wants_calendar(data))
    if has_auto and data.categories:  # which it might take for free text
        named[-1][1].set_params(categorical_features=list(data.categories))
    groups = None if data.groups is None else data.groups.to_numpy()
    X = data.to_fit
    runs = [(named, X)]
    if has_auto and 0 < len(texts := data.texts) < X.width:
        note(f"Only AutoForest reads free text, so the other models go without {listing(texts)}.")
        runs = [(named[:-1], X.drop(texts)), (named[-1:], X)]
    parts = [compare_on_folds(*x, y, folds, metric_name, groups, verbose=1) for x in runs]
    comparison = Comparison(parts[0].metric, tuple(x for part in parts for x in part))
    metric = find_metric(comparison.metric, task)

    keys = ("n_estimators", "mean", "std", "seconds", "scores")
    all_rows = np.arange(len(y))
    facts = {
        "metric": comparison.metric,
        "results": [{"model": x.name} | {key: getattr(x, key) for key in keys} for x in comparison],
        "task": data.task,
        "target": data.y.name,
        "rows": len(y),
        "columns": data.kinds,
        "left_out": reasons_as_flags(data.left_out),
        "folds": len(folds) // n_repeats,
        "repeats": n_repeats,
        "baseline_score": _baseline(metric, targets, folds if timed else [(all_rows, all_rows)]),
        "time": None if data.time is None else data.time.name,
        "group": None if data.groups is None else data.groups.name,
    }
    if report is not None:
        from ..report.pages import write_page

        shown = {"facts": facts, "comparison": comparison, "metric": metric}
        write_page(report, "compare", data, note.said, **shown)
        note(f"Wrote the report to {report}.")
    if as_json:
        show_json(facts)
    else:
        _show(facts, data, comparison, metric)


def _show(facts: Facts, data: Dataset, comparison: Comparison, metric: Metric) -> None:
    size = f"{count(facts['rows'], 'row')}, {count(data.X.width, 'feature')}"
    say(f"{data.task.capitalize()} of {data.y.name!r} in {data.name}: {size}", "bold")
    how = f"{facts['folds']}-fold cross-validation, {count(facts['repeats'], 'round')}"
    if facts["time"]:
        how = f"{facts['folds']} forward folds by {facts['time']!r}"
    say(how + (f", with each {facts['group']!r} kept whole" if facts["group"] else "") + "\n")
    rows = []
    for result in comparison:
        score = f"{result.mean:.3f} ± {result.std:.3f}"
        mark = "best" if result is comparison.best else ""
        rows.append((result.name, result.n_estimators, score, f"{result.seconds:.2f}", mark))
    show_table(("Model", "Trees", f"{metric.heading} ± SD", "Seconds", ""), rows, "lrrrl")
    always = "the commonest class" if data.classify else "the mean"
    say(f"\nBaseline: always answering {always} scores {facts['baseline_score']:.3f}.")


def _baseline(metric: Metric, targets: Floats, folds: Sequence[Fold]) -> float:
    """The mean score of the answer that each fold's fitting rows suggest."""
    scores = []
    for fitting, tested in folds:
        guess = metric.guess(targets[fitting], None)
        scores.append(metric.baseline(guess, targets[tested], None))
    return float(np.nanmean(scores))  # a fold of one class has no AUC


def _example() -> Dataset:
    """The generated table of a well-known tutorial on Bagging and random forests."""
    X, y = make_classification(
        n_samples=1000, n_features=20, n_informative=15, n_redundant=5, random_state=5
    )
    frame = pl.DataFrame(X, schema=[f"x{n}" for n in range(1, 21)], orient="row")
    name = "the built-in example"
    cells = Cells.of(frame, "row", pl.int_range(1, len(y) + 1, eager=True))
    return Dataset(name, frame, pl.Series("class", y), True, cells, {}, 0)
