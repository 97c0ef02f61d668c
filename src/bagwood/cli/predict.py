"""`bagwood predict`: read, predict and write in batches, for every kind of model."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from ..assessment.predictor import Predictor
from ..assessment.reasons import effects_of, obstacle, strongest
from ..progress import progress_bar
from ..tables.cells import Cells, find_column
from ..tables.copying import copy_of, typed
from ..tables.features import FeatureReader
from ..tables.files import open_table
from ..tables.messages import Note, count
from ..tables.options import ReadOptions
from ..tables.overwriting import check_outputs, check_table
from ..tables.paths import are_large, expand
from ..tables.writing import table_writer
from .kinds import check_flags, find_kind
from .kinds.kind import PredictFlags
from .options import as_flag
from .saved import open_model
from .terminal import Notes

EXPLAINED_AT_ONCE, MOST_SHAP_VALUES = 2000, 2**22
_SHEET = "predictions"

Batches = Iterator[tuple[Cells, float]]
Predictions = Iterator[tuple[pl.DataFrame, float]]
"""Batches of output, each with how many files are done."""

PredictFiles = Callable[[Predictor, Sequence[Path], ReadOptions, PredictFlags, Note], Predictions]


def run(
    model_path: Path,
    files: Sequence[str],
    options: ReadOptions,
    flags: PredictFlags,
    output: Path | None,
    force: bool,
    on_cluster: PredictFiles | None = None,
) -> None:
    paths = expand(files)
    note = Notes()
    output = None if output == Path("-") else output
    check_outputs([model_path, *paths], {"--output": output})
    write = table_writer(output, _SHEET, paths[0])
    flags = replace(flags, to_sheet=output is not None and output.suffix.lower() == ".xlsx")
    with_estimator = bool(on_cluster)
    model = open_model("predict", model_path, paths, with_estimator, flags.interval is not None)
    _check(model, flags, note)
    n_rows = 0

    def frames(update: Callable[[int], None]) -> Iterator[pl.DataFrame]:
        nonlocal n_rows
        for frame, done in (on_cluster or predict_files)(model, paths, options, flags, note):
            if output is not None and not force and not n_rows:
                check_table(output, _SHEET, frame.columns)
            n_rows += frame.height
            yield frame
            update(int(100 * done))
        if not n_rows:
            raise ValueError(f"{paths[0]} has column names but no rows.")

    long = are_large(paths) or bool(flags.explain or on_cluster)
    # A bar would tangle with rows that are written to the same terminal.
    show = long and (output is not None or not sys.stdout.isatty())
    with progress_bar("Predicting", 100 * len(paths), show) as update:
        write(frames(update))
    if output is not None:
        note(f"Wrote {count(n_rows, 'prediction')} to {output}.")


def _check(model: Predictor, flags: PredictFlags, note: Note) -> None:
    kind = find_kind(model.task.name)
    check_flags(kind, vars(flags))
    if flags.interval is not None and not 0 < flags.interval < 1:
        raise ValueError(f"--interval lies between 0 and 1, such as 0.9, not {flags.interval:g}.")
    if flags.threshold is not None and not 0 <= flags.threshold <= 1:
        raise ValueError(f"--threshold lies from 0 to 1, such as 0.3, not {flags.threshold:g}.")
    if flags.explain and (why := obstacle(model)):
        raise ValueError(f"--explain cannot serve this model: {why}.")
    kind.check_predict_flags(model, flags, note)
    if flags.explain > len(model.columns):
        note(f"--explain: the model has only {count(len(model.columns), 'column')} to give.")


def predict_files(
    model: Predictor, paths: Sequence[Path], options: ReadOptions, flags: PredictFlags, note: Note
) -> Predictions:
    features = find_kind(model.task.name).feature_reader(model, options, note)
    for index, path in enumerate(paths):
        for frame, done in _predict_file(model, features, path, flags, note):
            yield frame, index + done


def _predict_file(
    model: Predictor, features: FeatureReader, path: Path, flags: PredictFlags, note: Note
) -> Predictions:
    kind = find_kind(model.task.name)
    with open_table(path, features.options, features.expected, note) as table:
        features.start(table)
        keep = {find_column(name, table.columns, "--keep"): None for name in flags.keep}
        done = None
        for cells, done in _in_steps(model, table.batches) if flags.explain else table.batches:
            X = features.read(cells)
            answer = pl.DataFrame(kind.predict(model, model.read(X), flags))
            if flags.explain:
                toward = kind.explained_classes(model, answer["prediction"], flags)
                effects = kind.effect_sign * effects_of(model, X, toward)
                answer = answer.hstack(strongest(X, effects, flags.explain))
            if clash := next((name for name in keep if name in answer.columns), None):
                raise ValueError(f"--keep: the output has its own column {clash!r}.")
            kept = [copy_of(cells, name) for name in keep]
            if flags.to_sheet and table.format == "text":
                kept = [typed(x) if x.dtype == pl.String else x for x in kept]
            yield pl.DataFrame([*kept, *answer]), done
        if done is not None:
            features.finish()
            found = [own for name in features.identifiers if (own := features.find(table, name))]
            if found and not keep:
                flag = as_flag("keep", found[0])
                note(f"To have the identifier {found[0]!r} in the output, give {flag}.")


def _in_steps(model: Predictor, batches: Batches) -> Batches:
    """Smaller batches, so that their SHAP values fit in memory and the progress bar moves."""
    values_per_row = len(model.columns) * model.task.width
    size = max(min(MOST_SHAP_VALUES // values_per_row, EXPLAINED_AT_ONCE), 1)
    before = 0.0
    for cells, done in batches:
        for first in range(0, cells.frame.height, size):
            end = min(first + size, cells.frame.height)
            share = before + (done - before) * end / cells.frame.height
            yield cells.slice(first, end), share
        before = done
