"""`bagwood train`: read, fit, assess, save and print, for every kind of model."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..assessment.assessing import assess, check_request
from ..assessment.assessment import Assessment, Request
from ..assessment.folds import learn_task
from ..assessment.predictor import Facts, Predictor
from ..assessment.validation import Fit, fit_here, leaves_rows_out
from ..estimators.base import Model, adopt, annotate, fitted_of
from ..format.model_file import RESULTS
from ..tables.cells import find_column
from ..tables.dataset import load_dataset
from ..tables.options import ReadOptions, Roles
from ..tables.overwriting import check_model_or_page, check_outputs
from ..tables.paths import STDIN, expand
from ..tables.ranges import ranges_of
from . import terminal
from .evaluate import check_keep, evaluate_files, write_report
from .inspect import describe, show_model
from .kinds import check_flags, find_kind
from .model_spec import ModelSpec
from .options import reasons_as_flags
from .saved import without_respelling
from .terminal import Notes, show_json


@dataclass(frozen=True)
class TrainFlags:
    files: Sequence[str]
    test: Sequence[str]
    roles: Roles
    options: ReadOptions
    spec: ModelSpec
    output: Path
    report: Path | None
    as_json: bool
    keep: Sequence[str]
    force: bool
    metric: str | None = None
    miss_cost: float | None = None


def run(flags: TrainFlags, fit: Fit = fit_here) -> None:
    """With --scheduler, `cluster.py` passes another `fit`."""
    paths, test_paths = expand(flags.files), expand(flags.test)
    kind = find_kind(flags.spec.model)
    note = Notes()
    _check_paths(flags, paths, test_paths)
    check_keep(flags.keep, flags.report)
    judging = {"metric": flags.metric, "miss_cost": flags.miss_cost}
    check_flags(kind, vars(flags.roles) | judging | {"trees auto": flags.spec.trees == "auto"})
    if test_paths and kind.no_evaluation:
        raise ValueError(f"--test: {kind.no_evaluation}")

    own = kind.label_reader(trained={})
    data = load_dataset(paths, flags.roles, flags.options, note, own, flags.spec.texts)
    kind.check_labels(data)
    columns = data.cells.frame.columns
    data = replace(data, kept=[find_column(name, columns, "--keep") for name in flags.keep])
    request = Request(flags.metric, flags.miss_cost, note=note, fit=fit, verbose=True)
    if flags.metric is not None or flags.miss_cost is not None:  # before the fit is spent
        check_request(request, learn_task(data)[0])

    estimator = flags.spec.build(data).set_params(verbose=1)
    # To calibrate itself, a forest predicts its rows out of bag. It lends those to the assessment.
    calibrates = leaves_rows_out(estimator) and getattr(estimator, "uncertainty", False)
    if lends := calibrates and not estimator.oob_score:
        estimator.set_params(oob_score=True)
    start = time.perf_counter()
    estimator = kind.fit(fit, estimator, data, flags.roles, note)
    seconds = time.perf_counter() - start
    estimator.set_params(verbose=0)  # or the saved model would show a progress bar too

    assessment = assess(estimator, data, request)
    if lends:
        adopt(estimator.set_params(oob_score=False), fitted_of(estimator))
    facts = _record(estimator, assessment)
    if assessment.calibration and data.time is None:
        note("--interval is calibrated on the errors behind the lower score, and not out of bag.")
    if test_paths:  # They are read and judged by that record, and then become part of it.
        assessment.test = _test(estimator, test_paths, flags.options, request)
        assessment.warnings += [f"--test: {warning}" for warning in assessment.test.warnings]
        facts = _record(estimator, assessment)

    estimator.save(flags.output)
    terminal.note(f"Saved the model to {flags.output}.")  # which the report need not repeat
    write_report(flags.report, assessment, note.said)

    facts = describe(estimator) | facts | {"seconds": seconds}
    if flags.as_json:
        show_json(facts)
    else:
        show_model(estimator, facts)
    for warning in assessment.warnings:
        note(f"Warning: {warning}")


def _record(estimator: Model, assessment: Assessment) -> Facts:
    """Give the model what its file is to remember: how its table was read, and how good it is."""
    data = assessment.data
    if assessment.request.miss_cost is not None:
        estimator.threshold_ = assessment.model.fitted.threshold
    if assessment.calibration:  # from later rows or new subjects, in place of that out of bag
        results = {name: getattr(estimator, name) for name in RESULTS if hasattr(estimator, name)}
        adopt(estimator, fitted_of(estimator).with_parts(assessment.calibration), results)
    facts = assessment.facts() | {"left_out": reasons_as_flags(data.left_out)}
    saved = {key: facts[key] for key in facts if key not in assessment.private_facts}
    annotate(estimator, reading=data.conventions.pack(), ranges=ranges_of(data.X), training=saved)
    return facts


def _check_paths(flags: TrainFlags, paths: list[Path], test_paths: list[Path]) -> None:
    check_outputs([*paths, *test_paths], {"--output": flags.output, "--report": flags.report})
    check_model_or_page("--output", flags.output, ".bagwood", flags.force)
    check_model_or_page("--report", flags.report, ".html", flags.force)
    trained_on = {path.resolve() for path in paths}
    if both := [path for path in test_paths if path.resolve() in trained_on]:
        name = "standard input" if both[0] == STDIN else both[0]
        raise ValueError(f"--test: {name} is trained on too, so its score would flatter.")


def _test(estimator: Model, paths: list[Path], options: ReadOptions, asked: Request) -> Assessment:
    model = without_respelling(Predictor.of(estimator))
    request = Request(asked.metric, note=lambda said: asked.note(f"--test: {said}"))
    try:
        return evaluate_files(model, paths, {}, options, request)
    except ValueError as error:
        raise ValueError(f"--test: {error}") from None
