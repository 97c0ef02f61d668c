"""`bagwood train`."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..estimators.base import annotate
from ..tables.dataset import Dataset, load_dataset
from ..tables.labelled import read_labelled
from ..tables.options import ReadOptions, Roles
from ..tables.paths import STDIN, expand
from ..tables.ranges import ranges_of
from ..tables.writing import check_not_a_table, check_outputs
from .assessment import Assessment, assess
from .future import Fit, Future, split_by_time, try_on_later_rows
from .held_out import HeldOut, baseline
from .kinds import find_kind
from .kinds.kind import Facts, Kind
from .model_spec import ModelSpec
from .options import particular_flags, reasons_as_flags
from .pitfalls import find_pitfalls, unused_dates
from .predictor import Predictor
from .summary import describe, show
from .terminal import Notes, show_json

Verdict = tuple[Facts, Callable[[Path, Facts, Sequence[str]], None]]
"""What was found, and a function that writes the report from the summary and the notes."""


@dataclass(frozen=True)
class Training:
    """What the flags of `train` ask for."""

    files: Sequence[str]
    test: Sequence[str]
    roles: Roles
    options: ReadOptions
    spec: ModelSpec
    output: Path
    report: Path | None
    as_json: bool


def run(asked: Training, fit: Fit = lambda model, *data, **more: model.fit(*data, **more)) -> None:
    paths, test_paths, note = expand(asked.files), expand(asked.test), Notes()
    check_outputs([*paths, *test_paths], {"--output": asked.output, "--report": asked.report})
    check_not_a_table("--output", asked.output, ".bagwood")
    check_not_a_table("--report", asked.report, ".html")
    trained_on = {path.resolve() for path in paths}
    if both := [path for path in test_paths if path.resolve() in trained_on]:
        name = "standard input" if both[0] == STDIN else both[0]
        raise ValueError(f"--test: {name} is trained on too, so its score would flatter.")
    if kind := find_kind(asked.spec.model):
        others = {"--test": asked.test, "--trees auto": asked.spec.trees == "auto"}
        kind.check_flags(
            [*particular_flags(asked.roles), *(flag for flag, x in others.items() if x)]
        )
    elif asked.roles.event is not None:
        raise ValueError("--event goes with --model survival.")
    data = load_dataset(paths, asked.roles, asked.options, note, kind)
    timed, split = data.time is not None, None if kind else split_by_time(data)
    model = asked.spec.build(data.classify, calendar=timed and "date" in data.kinds.values())
    y, start = kind.y_of(data) if kind else data.y, time.perf_counter()
    model = fit(model.set_params(verbose=1), data.to_fit, y, **data.fit_arguments(model))
    seconds = time.perf_counter() - start
    model.set_params(verbose=0)

    annotate(model, reading=data.conventions.pack(), ranges=ranges_of(data.X))
    test = _read_test(model, data, test_paths, asked.options, note) if test_paths else None
    if kind:
        facts, write_report = _judge_kind(kind, model, data, test, note)
    else:
        facts, write_report = _judge(model, data, test, split, asked.report is not None, fit, note)
    annotate(model, training={k: x for k, x in facts.items() if not kind or k not in kind.unsaved})
    model.save(asked.output)
    note(f"Saved the model to {asked.output}.")
    summary = describe(model) | facts | {"seconds": seconds}
    if asked.report is not None:
        write_report(asked.report, summary, note.said[:-1])
        note(f"Wrote the report to {asked.report}.")
    (show_json if asked.as_json else show)(summary)
    for warning in facts["warnings"]:
        note(f"Warning: {warning}")


def _judge(
    model: Any,
    data: Dataset,
    test: Dataset | None,
    split: tuple[Dataset, Dataset] | None,
    in_full: bool,
    fit: Fit,
    note: Notes,
) -> Verdict:
    """Of a classifier or a regressor."""
    tested = HeldOut.by(Predictor.of(model), test, baseline(data)[1]) if test else None
    future = _try_future(model, split, data.time is not None, fit, note) if split else None
    trial = (future.model, future.held_out.data) if future else None
    assessment = assess(model, data, in_full, trial)
    for hint in () if future else unused_dates(data, assessment):
        note(hint)
    facts = training_facts(data, assessment, future, tested)
    facts["warnings"] = find_pitfalls(data, assessment, future)

    def write_report(path: Path, summary: Facts, notes: Sequence[str]) -> None:
        from .report.pages import write_training_report

        write_training_report(path, summary, model, data, assessment, future, notes)

    return facts, write_report


def _judge_kind(
    kind: Kind, model: Any, data: Dataset, test: Dataset | None, note: Notes
) -> Verdict:
    facts: Facts = _table_facts(data) | _role_facts(data) | {"labels": data.labels, "warnings": []}
    facts |= kind.judge(Predictor.of(model), data)
    annotate(model, training=facts)  # which a score may be compared with
    predictor = Predictor.of(model)
    tested: Facts = kind.score(predictor, test, note) | {"rows": len(test.y)} if test else {}
    facts |= {f"test_{key}": tested.get(key) for key in ("score", "baseline_score", "rows")}
    facts["warnings"] += [f"--test: {warning}" for warning in tested.get("warnings", ())]

    def write_report(path: Path, summary: Facts, notes: Sequence[str]) -> None:
        from .report.pages import write_report_of_kind

        write_report_of_kind(path, kind, summary, predictor, data, notes, trained=True)

    return facts, write_report


def _try_future(
    model: Any, split: tuple[Dataset, Dataset], asked: bool, fit: Fit, note: Notes
) -> Future | None:
    try:
        return try_on_later_rows(model, *split, asked, fit)
    except ValueError as error:  # such as a class weight for a class that comes late
        cause = f"no model could be fitted on the earlier rows. {error}"
        if asked:
            raise ValueError(f"--time: {cause}") from None
        note(f"There is no score on the latest rows, since {cause}")
        return None


def _read_test(
    model: Any, data: Dataset, paths: Sequence[Path], options: ReadOptions, note: Notes
) -> Dataset:
    def note_of_test(message: str) -> None:
        note(f"--test: {message}")

    annotate(model, training={"labels": data.labels})
    predictor, weight = Predictor.of(model), None if data.weights is None else data.weights.name
    try:
        reader, kind = (
            predictor.reader(options, note_of_test),
            find_kind(predictor.fitted.task.name),
        )
        return read_labelled(reader, paths, data.labels, weight, note_of_test, kind)
    except ValueError as error:
        raise ValueError(f"--test: {error}") from None


def _table_facts(data: Dataset) -> Facts:
    return {
        "target": data.labels.get("target"),
        "rows": len(data.y),
        "unlabelled_rows": data.unlabelled,
        "left_out": reasons_as_flags(data.left_out),
    }


def _role_facts(data: Dataset) -> Facts:
    roles = {"time": data.time, "group": data.groups, "weight": data.weights}
    return {role: None if column is None else column.name for role, column in roles.items()}


def training_facts(
    data: Dataset, assessment: Assessment, future: Future | None = None, test: HeldOut | None = None
) -> dict[str, Any]:
    """What the model file remembers of its training, for `inspect`."""
    baseline_score, answer = baseline(data)
    facts = {
        **_table_facts(data),
        "metric": data.metric,
        "oob_score": assessment.score if assessment.out_of_bag else None,
        "cv_score": None if assessment.out_of_bag else assessment.score,
        "baseline_score": baseline_score,
        "baseline_answer": answer,
        "importance": [asdict(column) for column in assessment.importance],
        **_role_facts(data),
        "future_column": future.time.name if future else None,
        "warnings": [],
    }
    for name, held_out in (("future", future.held_out if future else None), ("test", test)):
        facts[f"{name}_score"] = held_out.score if held_out else None
        facts[f"{name}_baseline_score"] = held_out.baseline_score if held_out else None
        facts[f"{name}_rows"] = len(held_out.truth) if held_out else None
    return facts
