"""`train` and `predict` with --scheduler."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

try:
    import bagwood.dask
except ModuleNotFoundError as error:
    raise ValueError(f"--scheduler: {error}") from None

from distributed import Client, Future, KilledWorker

from ..assessment.held_out import best_guess
from ..assessment.plain import PlainAssessment
from ..assessment.predictor import Predictor
from ..assessment.validation import RecordedValidation, leaves_rows_out
from ..dask.blocks import check_fits_in_blocks, fit_blocks, needs_all_rows
from ..dask.cluster import Job, start_job
from ..dask.files import check_shared, read_partitions
from ..dask.fitting import check_spreads
from ..dask.payload import Payload, VersionMismatch
from ..dask.predicting import on_one_thread
from ..estimators.base import Model, annotate
from ..tables.dataset import Dataset
from ..tables.messages import Note, option_style
from ..tables.options import ReadOptions
from ..tables.overwriting import check_model_or_page, check_outputs
from ..tables.paths import STDIN, expand
from .inspect import describe, show_model
from .kinds import KINDS
from .kinds.kind import PredictFlags
from .options import as_flag, reasons_as_flags
from .predict import Predictions, predict_files
from .predict import run as run_predict
from .terminal import Notes, show_json
from .train import TrainFlags
from .train import run as run_train

# Up to this size on disk, and this share of one task's memory, files are read as with no cluster.
WHOLE_BYTES = 200_000_000
WHOLE_SHARE = 1 / 20
CONNECT_SECONDS = 10


@contextmanager
def connect(scheduler: str) -> Iterator[Job]:
    """A job on the cluster. What goes wrong with the cluster itself becomes one clear message."""
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"--scheduler: no Dask scheduler answers at {scheduler} ({error})."
        ) from None
    try:
        with client, start_job(client) as job:
            yield job
    except VersionMismatch as error:
        raise ValueError(str(error)) from None
    except KilledWorker as error:
        raise OSError(f"{error} The usual cause is too little memory for each thread.") from None


def train_on_cluster(scheduler: str, asked: TrainFlags) -> None:
    paths, spec, output = expand(asked.files), asked.spec, asked.output
    if spec.model == "auto":
        raise ValueError("--model auto is fitted on one machine. Leave out --scheduler.")
    if spec.model == "adaboost":
        check_spreads(bagwood.AdaBoostClassifier())
    with connect(scheduler) as job:
        size = sum(path.stat().st_size for path in paths if path.is_file())
        if STDIN in paths or size <= min(WHOLE_BYTES, WHOLE_SHARE * job.room()):
            run_train(asked, partial(_fit, job))
            return
        flags = {"--tune": spec.tune, "--report": asked.report, "--test": asked.test}
        flags |= {"--metric": asked.metric, "--miss-cost": asked.miss_cost is not None}
        given = [flag for flag, value in flags.items() if value]
        if spec.model in KINDS:
            given.append(f"--model {spec.model}")
        given += map(as_flag, asked.roles.of_rows)
        if given:
            raise needs_all_rows(given[0])
        check_outputs(paths, {"--output": output})
        check_model_or_page("--output", output, ".bagwood", asked.force)
        model, facts = _train_in_blocks(job, paths, asked)
    if asked.as_json:
        show_json(facts)
    else:
        show_model(model, facts)


def _fit(job: Job, model: Model, data: Dataset, **more: Any) -> Any:
    arguments = data.fit_arguments(model) | more
    return bagwood.dask.fit(model, data.to_fit, data.y, client=job.client, **arguments)


def _train_in_blocks(
    job: Job, paths: list[Path], asked: TrainFlags
) -> tuple[Model, dict[str, Any]]:
    spec, output = asked.spec, asked.output
    note = Notes()
    note("The table is too large to read here, so the workers read it and fit it in blocks.")
    sample, partitions, whole = read_partitions(job, paths, asked.roles, asked.options, note)
    model = spec.build(sample)
    if not leaves_rows_out(model):
        raise needs_all_rows("Cross-validation, which judges a model with bootstrap=False,")
    if spec.is_forest and not any("uncertainty" in setting for setting in spec.settings):
        model.set_params(uncertainty=False)
        note("A model that is fitted in blocks cannot serve predict --interval.")
    check_fits_in_blocks(check_spreads(model.set_params(oob_score=True, verbose=1)))
    start = time.perf_counter()
    fit_blocks(job, model, partitions, None)
    seconds = time.perf_counter() - start

    fitted = Predictor.of(model)
    validation = RecordedValidation(fitted, sample, best_guess(fitted, sample))
    facts = PlainAssessment(fitted, sample, True, validation).facts() | whole
    facts["left_out"] = reasons_as_flags(sample.left_out)
    annotate(model.set_params(verbose=0), training=facts, reading=sample.conventions.pack())
    model.save(output)
    note(f"Saved the model to {output}.")
    return model, describe(model) | {"seconds": seconds}


def predict_on_cluster(
    scheduler: str,
    model_path: Path,
    files: Sequence[str],
    options: ReadOptions,
    request: PredictFlags,
    output: Path | None,
    force: bool,
) -> None:
    with connect(scheduler) as job:
        run_predict(
            model_path, files, options, request, output, force, partial(_predict_files, job)
        )


def _predict_files(
    job: Job,
    model: Predictor,
    paths: Sequence[Path],
    options: ReadOptions,
    request: PredictFlags,
    note: Note,
) -> Predictions:
    """Each task predicts one file. Few are queued at a time, so that results do not pile up."""
    paths, payload = check_shared(job, paths), job.send(on_one_thread(model.estimator))
    waiting, ahead = iter(paths), 3 * len(job.threads()) + 1
    futures: list[Future] = []
    for at in range(len(paths)):
        for path in islice(waiting, at + ahead - len(futures)):
            futures.append(job.submit(_predict_file, payload, path, options, request))
        frames, notes = job.gather([futures[at]])[0].content
        for message in notes:
            note(message)
        for frame in frames:
            yield frame, at + 1


def _predict_file(
    model: Payload[Any], path: Path, options: ReadOptions, request: PredictFlags
) -> Payload[tuple[list[pl.DataFrame], list[str]]]:
    notes: list[str] = []
    answers = predict_files(Predictor.of(model.content), [path], options, request, notes.append)
    with option_style(as_flag):
        frames = [frame for frame, _ in answers]
    return Payload((frames, notes))
