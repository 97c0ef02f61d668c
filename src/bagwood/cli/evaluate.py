"""`bagwood evaluate`: read, assess and print, for every kind of model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ..assessment.assessing import evaluate
from ..assessment.assessment import Assessment, Request
from ..assessment.predictor import Predictor
from ..tables.features import saved_labels
from ..tables.labelled import read_labelled
from ..tables.messages import count
from ..tables.options import ReadOptions
from ..tables.overwriting import check_model_or_page, check_outputs
from ..tables.paths import expand
from . import terminal
from .kinds import check_flags, find_kind
from .options import as_flag
from .saved import open_model


def run(
    model_path: Path,
    files: Sequence[str],
    labels: Mapping[str, str],
    options: ReadOptions,
    report: Path | None,
    keep: Sequence[str],
    as_json: bool,
    force: bool,
    metric: str | None,
    miss_cost: float | None,
) -> None:
    """`labels` are the columns of the truth that flags name, by their roles."""
    paths = expand(files)
    note = terminal.Notes()
    check_outputs([model_path, *paths], {"--report": report})
    check_model_or_page("--report", report, ".html", force)
    model = open_model("evaluate", model_path, paths, with_estimator=True)
    kind = find_kind(model.task.name)
    if kind.no_evaluation:
        raise ValueError(kind.no_evaluation)
    check_keep(keep, report)
    check_flags(kind, {"event": labels.get("event"), "metric": metric, "miss_cost": miss_cost})

    request = Request(metric, miss_cost, note=note)
    assessment = evaluate_files(model, paths, labels, options, request, keep)
    write_report(report, assessment, note.said)

    facts = {"model": model.name, "task": model.task.name} | assessment.facts()
    if as_json:
        terminal.show_json(facts)
    else:
        where = f"{count(assessment.n_rows, 'row')} of {assessment.data.name}"
        kind.show_evaluation(model, facts, where)
    for warning in assessment.warnings:
        note(f"Warning: {warning}")


def evaluate_files(
    model: Predictor,
    paths: list[Path],
    given: Mapping[str, str],
    options: ReadOptions,
    request: Request,
    keep: Sequence[str] = (),
) -> Assessment:
    """The labels are those of training, unless they are `given`."""
    kind, note = find_kind(model.task.name), request.note
    trained = saved_labels(model.fitted.notes)
    labels = {**trained, **given}
    if missing := [as_flag(role) for role in kind.roles if role not in labels]:
        flags = " and ".join(missing)
        raise ValueError(f"This model was fitted in Python, so name the file's {flags}.")
    features = kind.feature_reader(model, options, note)
    weight = model.training.get("weight")
    data = read_labelled(features, paths, labels, weight, note, kind.label_reader(trained), keep)
    kind.check_labels(data)
    return evaluate(model.estimator, data, request)


def check_keep(keep: Sequence[str], report: Path | None) -> None:
    if keep and report is None:
        raise ValueError("--keep shows a column beside the rows of a report, so give --report too.")


def write_report(path: Path | None, assessment: Assessment, notes: Sequence[str]) -> None:
    if path is not None:
        from ..report import pages  # matplotlib is slow to import

        pages.write_report(path, assessment, notes)
        terminal.note(f"Wrote the report to {path}.")
