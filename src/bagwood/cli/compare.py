"""`bagwood compare`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import make_classification

from ..analysis.compare import LINE_UP, compare, line_up
from ..tables.cells import Cells
from ..tables.conventions import Conventions
from ..tables.dataset import Dataset, load_dataset
from ..tables.messages import count
from ..tables.options import ReadOptions, Roles
from ..tables.paths import expand
from ..tables.writing import check_not_a_table, check_outputs
from .assessment import SLOW_FROM_ROWS
from .folds import Fold, forward_folds, shuffled_folds
from .held_out import HeldOut, baseline
from .options import reasons_as_flags
from .terminal import METRIC_NAMES, Notes, say, show_json, show_table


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
) -> None:
    paths, note = expand(files), Notes()
    check_outputs(paths, {"--report": report})
    check_not_a_table("--report", report, ".html")
    if roles.time is not None and n_repeats not in (None, 1):
        raise ValueError("--repeats does not go with --time: forward folds are always the same.")
    n_repeats = n_repeats or (3 if roles.time is None else 1)
    if paths:
        data = load_dataset(paths, roles, options, note)
    elif (roles, options) != (Roles(), ReadOptions()):
        raise ValueError("The flags for columns and reading need a FILE.")
    else:
        data = _example()
        note("No file was given, so this is the built-in example. Try: bagwood compare data.csv")

    y = data.y.to_numpy()
    timed = data.time is not None
    folds = forward_folds(data, n_folds) if timed else shuffled_folds(data, n_folds, n_repeats, 10)
    everyone: list[tuple[str, int | str]] = [*LINE_UP, ("auto", "auto")]
    entries = [entry for entry in everyone if not models or entry[0] in ("tree", *models)]
    if len(y) > SLOW_FROM_ROWS and n_folds is None:
        fits = len(entries) * len(folds)
        note(f"This takes {fits} fits. For a quicker look, use --folds 3 --repeats 1.")
    named = line_up(entries, data.classify, seed)
    if timed and "date" in data.kinds.values():
        named = [(name, model.set_params(date_features="calendar")) for name, model in named]
    comparison = compare(data.to_fit, y, named, folds, verbose=1)

    summary = {
        "metric": comparison.metric,
        "results": [
            {
                "model": result.name,
                "n_estimators": result.n_estimators,
                "mean": result.mean,
                "std": result.std,
                "seconds": result.seconds,
                "scores": result.scores.tolist(),
            }
            for result in comparison
        ],
        "task": data.task,
        "target": data.y.name,
        "rows": len(y),
        "columns": data.kinds,
        "left_out": reasons_as_flags(data.left_out),
        "folds": len(folds) // n_repeats,
        "repeats": n_repeats,
        "baseline_score": _baseline_ahead(data, folds) if timed else baseline(data)[0],
        "time": None if data.time is None else data.time.name,
        "group": None if data.groups is None else data.groups.name,
    }
    if report is not None:
        from .report.pages import write_comparison_report

        write_comparison_report(report, summary, data, note.said)
        note(f"Wrote the report to {report}.")
    if as_json:
        show_json(summary)
        return

    size = f"{count(len(y), 'row')}, {count(data.X.width, 'feature')}"
    say(f"{data.task.capitalize()} of {data.y.name!r} in {data.name}: {size}", "bold")
    how = f"{summary['folds']}-fold cross-validation, {count(n_repeats, 'round')}"
    if timed:
        how = f"{summary['folds']} forward folds by {summary['time']!r}"
    say(how + (f", with each {summary['group']!r} kept whole" if summary["group"] else "") + "\n")
    rows = [
        (
            result.name,
            result.n_estimators,
            f"{result.mean:.3f} ± {result.std:.3f}",
            f"{result.seconds:.2f}",
            "best" if result is comparison.best else "",
        )
        for result in comparison
    ]
    metric = METRIC_NAMES[comparison.metric]
    show_table(("Model", "Trees", f"{metric} ± SD", "Seconds", ""), rows, "lrrrl")
    always = "the commonest class" if data.classify else "the mean"
    say(f"\nBaseline: always answering {always} scores {summary['baseline_score']:.3f}.")


def _baseline_ahead(data: Dataset, folds: Sequence[Fold]) -> float:
    """The mean score of the answer that each fold's earlier rows suggest."""
    scores = []
    for early, late in folds:
        guess, later = baseline(data.take(early))[1], data.take(late)
        guessed = HeldOut(later, np.empty(0), [guess] * data.classify, guess)
        scores.append(guessed.baseline_score)
    return float(np.mean(scores))


def _example() -> Dataset:
    """The generated table of a well-known tutorial on Bagging and random forests."""
    X, y = make_classification(
        n_samples=1000, n_features=20, n_informative=15, n_redundant=5, random_state=5
    )
    frame = pl.DataFrame(X, schema=[f"x{n}" for n in range(1, 21)], orient="row")
    name = "the built-in example"
    cells = Cells.of(frame, "row", pl.int_range(1, len(y) + 1, eager=True))
    return Dataset(name, frame, pl.Series("class", y), True, cells, {}, 0, Conventions())
