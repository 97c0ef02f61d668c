"""`bagwood predict`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from ..progress import progress_bar
from .features import FeatureReader
from .options import ReadOptions
from .predictor import Predictor
from .reading.cells import count, find_column
from .reading.files import open_table
from .reading.missing import unmarked
from .reading.paths import TABLE_SUFFIXES, are_large, expand
from .terminal import Notes
from .writing import check_outputs, table_writer

Predictions = Iterator[tuple[pl.DataFrame, float]]
"""Batches of output, each with how many files are done."""


@dataclass(frozen=True)
class Request:
    """What to write beside the prediction."""

    probabilities: bool
    interval: float | None
    keep: Sequence[str]

    def check(self, model: Predictor) -> None:
        if model.fitted.task.count > 1:
            raise ValueError("This model has several targets. Use its predict method in Python.")
        if self.probabilities and not model.classes:
            raise ValueError("--probabilities needs a classifier. For a range, use --interval 0.9.")
        if self.interval is None:
            return
        if not 0 < self.interval < 1:
            raise ValueError(
                f"--interval lies between 0 and 1, such as 0.9, not {self.interval:g}."
            )
        if not model.is_calibrated:
            raise ValueError(
                "--interval needs a random forest or extra trees with uncertainty=True, as "
                "bagwood train makes them by default."
            )

    def answer(self, model: Predictor, X: pl.DataFrame) -> pl.DataFrame:
        """The output's columns for some rows, but for those that are kept."""
        rows = model.read(X)
        if not model.classes:
            columns = {"prediction": pl.Series(model.predict(rows))}
            if self.interval is not None:
                lower, upper = model.intervals(rows, self.interval).T
                columns |= {"lower": pl.Series(lower), "upper": pl.Series(upper)}
            return pl.DataFrame(columns)

        labels, shares = pl.Series(model.classes), model.predict(rows)
        names = labels.cast(pl.String)
        columns = {"prediction": labels.gather(shares.argmax(axis=1))}
        if self.probabilities:
            pairs = zip(names, shares.T, strict=True)
            columns |= {f"probability_{label}": pl.Series(share) for label, share in pairs}
        if self.interval is not None:
            sets, which = np.unique(model.sets(rows, self.interval), axis=0, return_inverse=True)
            words = [" | ".join(names.filter(members)) for members in sets]
            columns["prediction_set"] = pl.Series(words).gather(which.ravel())
        return pl.DataFrame(columns)


def predict_locally(
    model: Predictor, paths: Sequence[Path], options: ReadOptions, request: Request, note: Notes
) -> Predictions:
    """The output for one file after another."""
    features = FeatureReader(model, options, note)
    for index, path in enumerate(paths):
        for frame, done in predict_file(model, features, path, request, note):
            yield frame, index + done


def run(
    model_path: Path,
    files: Sequence[str],
    options: ReadOptions,
    request: Request,
    output: Path | None,
    predict_files: Callable[..., Predictions] = predict_locally,
) -> None:
    paths, note = expand(files), Notes()
    output = None if output == Path("-") else output
    check_outputs([model_path, *paths], {"--output": output})
    write = table_writer(output)
    if model_path.suffix.lower() in TABLE_SUFFIXES and paths[0].suffix == ".bagwood":
        raise ValueError(f"The model comes first: bagwood predict {paths[0]} {model_path}")
    model = Predictor.open(model_path, with_estimator=predict_files is not predict_locally)
    request.check(model)
    n_rows = 0

    def frames(update: Callable[[int], None]) -> Iterator[pl.DataFrame]:
        nonlocal n_rows
        for frame, done in predict_files(model, paths, options, request, note):
            n_rows += frame.height
            yield frame
            update(int(100 * done))
        if not n_rows:
            raise ValueError(f"{paths[0]} has column names but no rows.")

    long = are_large(paths) or predict_files is not predict_locally
    # A bar would tangle with rows that are written to the same terminal.
    show = long and (output is not None or not sys.stdout.isatty())
    with progress_bar("Predicting", 100 * len(paths), show) as update:
        write(frames(update))
    if output is not None:
        note(f"Wrote {count(n_rows, 'prediction')} to {output}.")


def predict_file(
    model: Predictor, features: FeatureReader, path: Path, request: Request, note: Notes
) -> Predictions:
    """The output for a file in batches, each with the share of the file that is done."""
    with open_table(path, features.options, features.expected, note) as table:
        features.start(table)
        keep = {find_column(name, table.columns, "--keep"): None for name in request.keep}
        done = None
        for cells, done in table.batches:
            answer = request.answer(model, features.read(cells))
            if clash := next((name for name in keep if name in answer.columns), None):
                raise ValueError(f"--keep: the output has its own column {clash!r}.")
            yield pl.DataFrame([*(unmarked(cells.frame[name]) for name in keep), *answer]), done
        if done is not None:
            features.finish()
