"""`bagwood predict`."""

import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..data.arrays import Indices
from ..progress import progress_bar
from ..tables.cells import Cells, find_column
from ..tables.features import FeatureReader
from ..tables.files import open_table
from ..tables.messages import count
from ..tables.options import ReadOptions
from ..tables.paths import are_large, expand
from ..tables.values.categories import Levels
from ..tables.values.missing import unmarked
from ..tables.writing import check_outputs, table_writer
from .kinds import find_kind
from .predictor import Predictor, check_order
from .reasons import explain, obstacle
from .terminal import Notes

EXPLAINED_AT_ONCE = 2000

Predictions = Iterator[tuple[pl.DataFrame, float]]
"""Batches of output, each with how many files are done."""


@dataclass(frozen=True)
class Request:
    """What to write beside the prediction."""

    probabilities: bool
    interval: float | None
    keep: Sequence[str]
    explain: int | None
    threshold: float | None
    positive: str | None
    at: Sequence[float] = ()

    def check(self, model: Predictor, note: Notes) -> None:
        """Refuse what the model cannot give, and say what the rest will mean."""
        if self.at and model.fitted.task.name != "survival":
            raise ValueError("--at needs a survival forest, from train --model survival.")
        if kind := find_kind(model.fitted.task.name):
            given = [x for x in ("interval", "threshold", "positive") if vars(self)[x] is not None]
            kind.check_flags(f"--{name}" for name in given + ["probabilities"] * self.probabilities)
        if self.probabilities and not model.classes:
            raise ValueError("--probabilities needs a classifier. For a range, use --interval 0.9.")
        if self.interval is not None and not 0 < self.interval < 1:
            raise ValueError(
                f"--interval lies between 0 and 1, such as 0.9, not {self.interval:g}."
            )
        if self.interval is not None and not model.is_calibrated:
            raise ValueError(
                "--interval needs a random forest or extra trees with uncertainty=True, as "
                "bagwood train makes them by default, or --model auto."
            )
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise ValueError(f"--threshold lies from 0 to 1, such as 0.3, not {self.threshold:g}.")
        if self.explain and (why := obstacle(model)):
            raise ValueError(f"--explain cannot serve this model: {why}.")
        positive = None if kind else self._positive(model)
        label = None if positive is None else model.classes[positive]
        if self.threshold is not None and self.positive is None and not kind:
            note(f"--threshold is for the probability of {label!r} (--positive picks the other).")
        if self.explain:
            of_class = "the predicted class" if positive is None else repr(label)
            raised = f"speaks for {of_class}" if model.classes else "raises the prediction"
            note(f"An effect above 0 {kind.effect if kind else raised}.")
        if self.explain and self.explain > len(model.columns):
            note(f"--explain: the model has only {count(len(model.columns), 'column')} to give.")

    def _positive(self, model: Predictor) -> int | None:
        """Which of two classes the threshold and the effects are for."""
        if len(model.classes) != 2:
            for flag, value in (("--threshold", self.threshold), ("--positive", self.positive)):
                if value is not None:
                    has = f"has {len(model.classes)}" if model.classes else "predicts a quantity"
                    raise ValueError(f"{flag} needs a model of two classes, and this one {has}.")
            return None
        if self.positive is None:
            return 1
        names = pl.Series(model.classes).cast(pl.String).to_list()
        label = Levels(names, match_case=False).respell(pl.Series([self.positive]))[0]
        if label not in names:
            raise ValueError(f"--positive takes {names[0]!r} or {names[1]!r}, not {label!r}.")
        return names.index(label)

    def answer(self, model: Predictor, X: pl.DataFrame) -> pl.DataFrame:
        """The output's columns for some rows, but for those that are kept."""
        rows = model.read(X)
        toward, sign = None, 1
        if kind := find_kind(model.fitted.task.name):
            columns, sign = kind.answer(model, rows, self), kind.effect_sign
        elif model.classes:
            columns, toward = self._classes(model, rows)
        else:
            columns = self._values(model, rows)
        answer = pl.DataFrame(columns)
        if not self.explain:
            return answer
        return answer.hstack(explain(model, X, toward, self.explain, sign))

    def _values(self, model: Predictor, rows: Any) -> dict[str, pl.Series]:
        columns = {"prediction": pl.Series(model.predict(rows))}
        if self.interval is not None:
            lower, upper = model.intervals(rows, self.interval).T
            columns |= {"lower": pl.Series(lower), "upper": pl.Series(upper)}
        return columns

    def _classes(self, model: Predictor, rows: Any) -> tuple[dict[str, pl.Series], Indices]:
        """The columns, and the class that each row's effects are for."""
        labels, shares = pl.Series(model.classes), model.predict(rows)
        names, chosen, positive = (
            labels.cast(pl.String),
            shares.argmax(axis=1),
            self._positive(model),
        )
        if positive is not None and (self.threshold, self.positive) != (None, None):
            reached = shares[:, positive] >= (0.5 if self.threshold is None else self.threshold)
            chosen = np.where(reached, positive, 1 - positive)
        columns = {"prediction": labels.gather(chosen)}
        if self.probabilities:
            pairs = zip(names, shares.T, strict=True)
            columns |= {f"probability_{label}": pl.Series(share) for label, share in pairs}
        if self.interval is not None:
            members = model.sets(rows, self.interval)
            members[np.arange(len(chosen)), chosen] = True
            sets, which = np.unique(members, axis=0, return_inverse=True)
            words = [" | ".join(names.filter(members)) for members in sets]
            columns["prediction_set"] = pl.Series(words).gather(which.ravel())
        return columns, chosen if positive is None else np.full(len(chosen), positive)


def predict_locally(
    model: Predictor, paths: Sequence[Path], options: ReadOptions, request: Request, note: Notes
) -> Predictions:
    """The output for one file after another."""
    features = model.reader(options, note)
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
    check_order("predict", model_path, paths)
    with_estimator = bool(request.explain) or predict_files is not predict_locally
    model = Predictor.open(model_path, with_estimator)
    request.check(model, note)
    n_rows = 0

    def frames(update: Callable[[int], None]) -> Iterator[pl.DataFrame]:
        nonlocal n_rows
        for frame, done in predict_files(model, paths, options, request, note):
            n_rows += frame.height
            yield frame
            update(int(100 * done))
        if not n_rows:
            raise ValueError(f"{paths[0]} has column names but no rows.")

    long = are_large(paths) or with_estimator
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
        for cells, done in _in_steps(table.batches) if request.explain else table.batches:
            answer = request.answer(model, features.read(cells))
            if clash := next((name for name in keep if name in answer.columns), None):
                raise ValueError(f"--keep: the output has its own column {clash!r}.")
            yield pl.DataFrame([*(unmarked(cells.frame[name]) for name in keep), *answer]), done
        if done is not None:
            features.finish()
            found = [own for name in features.identifiers if (own := features.find(table, name))]
            if found and not keep:
                flag = f"--keep {shlex.quote(found[0])}"
                note(f"To have the identifier {found[0]!r} in the output, give {flag}.")


def _in_steps(batches: Iterator[tuple[Cells, float]]) -> Iterator[tuple[Cells, float]]:
    """Smaller batches, so that the progress bar moves while reasons are found."""
    before = 0.0
    for cells, done in batches:
        for first in range(0, cells.frame.height, EXPLAINED_AT_ONCE):
            end = min(first + EXPLAINED_AT_ONCE, cells.frame.height)
            share = before + (done - before) * end / cells.frame.height
            yield Cells(cells.frame[first:end], cells.origin[first:end]), share
        before = done
