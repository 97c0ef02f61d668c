"""A second model, fitted on the earlier rows, to see how the first will do on rows yet to come."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ..estimators.base import adopt, fitted_of
from ..format.model_file import RESULTS
from ..model.parts import Calibration
from ..tables.dataset import Dataset
from .assessment import LARGE_ROWS, SLOW_FROM_ROWS
from .folds import latest_fifth, ordering_date
from .held_out import HeldOut, baseline
from .model_spec import leaves_rows_out, trial_copy
from .predictor import Predictor

LEAST_TREES = 25

Fit = Callable[..., Any]
"""Takes an estimator and the arguments of its `fit`, and gives it back fitted."""


@dataclass(frozen=True)
class Future:
    time: pl.Series  # of the later rows
    model: Predictor
    held_out: HeldOut


def split_by_time(data: Dataset) -> tuple[Dataset, Dataset] | None:
    """The earlier and the later rows: by --time, or else by a date that the file is sorted by."""
    time = ordering_date(data.X) if data.time is None else data.time
    if time is None:
        return None
    weighed = data.row_weights > 0
    early, late = (rows[weighed[rows]] for rows in latest_fifth(time))
    if min(len(early), len(late)) >= 2:
        return replace(data, time=time).take(early), replace(data, time=time).take(late)
    if data.time is not None:
        raise ValueError(f"--time: too few rows to score the latest fifth by {time.name!r}.")
    return None


def try_on_later_rows(model: Any, early: Dataset, late: Dataset, asked: bool, fit: Fit) -> Future:
    """`model` is fitted on all rows. If --time asked for this, it is calibrated on the later."""
    twin, known = trial_copy(model), model.get_params()
    changes = {"verbose": int(len(early.y) > SLOW_FROM_ROWS), "oob_score": False}
    if not asked:
        changes["uncertainty"] = False
    tuned = [name for name in ("max_features", "min_samples_leaf") if known.get(name) == "oob"]
    changes |= {name: getattr(model, f"{name}_") for name in tuned}
    is_large = len(early.y) > LARGE_ROWS  # then it gets a quarter of the first one's work
    if leaves_rows_out(model):
        size = len(fitted_of(model).members)
        changes["n_estimators"] = min(size, max(size // 4, LEAST_TREES)) if is_large else size
    elif is_large:
        early = early.sample(max(len(early.y) // 4, LARGE_ROWS))
    # A number of draws that suits the whole table may be too many for a part.
    if isinstance(draws := known.get("max_samples"), int):
        changes["max_samples"] = max(draws * len(early.y) // (len(early.y) + len(late.y)), 1)
    twin.set_params(**{name: value for name, value in changes.items() if name in known})

    with warnings.catch_warnings(action="ignore"):  # they would be taken for the saved model's
        predictor = Predictor.of(fit(twin, early.to_fit, early.y, **early.fit_arguments(twin)))
    held_out = HeldOut.by(predictor, late, baseline(early)[1])
    if asked and predictor.is_calibrated:
        old = fitted_of(model)[Calibration]
        misses = _misses(predictor, held_out)
        calibration = Calibration.of(misses, held_out.data.row_weights, old.floor[0])
        calibration = replace(calibration, bounds=old.bounds)
        results = {name: getattr(model, name) for name in RESULTS if hasattr(model, name)}
        adopt(model, fitted_of(model).with_parts(calibration), results)
    assert late.time is not None
    return Future(late.time, predictor, held_out)


def _misses(model: Predictor, later: HeldOut) -> np.ndarray:
    """How far each row's truth lies from its prediction, on the scale of `Calibration`."""
    truth, prediction = later.truth, later.prediction
    if model.classes:
        own = np.where(truth < 0, 0, prediction[np.arange(len(truth)), truth])
        return np.maximum(1 - own, 0)
    # With every score at 1, an interval is as wide as it is before it is scaled.
    ones = Calibration.of(np.ones(2), None, model.fitted[Calibration].floor[0])
    unscaled = replace(model, fitted=model.fitted.with_parts(ones))
    lower, upper = unscaled.intervals(model.read(later.data.X), 0.5).T
    reach = np.where(truth < prediction, prediction - lower, upper - prediction)
    return later.errors / np.where(reach > 0, reach, np.inf)
