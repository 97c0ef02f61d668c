"""A second model, fitted on the earlier rows, to see how the first will do on rows yet to come."""

import warnings
from dataclasses import replace

import numpy as np

from ..data.arrays import Floats
from ..model.parts import Calibration
from ..tables.dataset import Dataset
from ..tables.messages import Note, option
from .folds import first_seen, latest_fifth, ordering_date
from .held_out import HeldOut
from .predictor import Predictor
from .validation import LARGE_ROWS, SLOW_FROM_ROWS, Fit, Validation, leaves_rows_out, refit

LEAST_TREES = 25


def try_on_later_rows(model: Predictor, data: Dataset, fit: Fit, note: Note) -> Validation | None:
    """By the rows' time if they have one, or else by any date that they are sorted by."""
    asked = data.time is not None
    time = ordering_date(data.X) if data.time is None else first_seen(data, data.time)
    if time is None:
        return None
    timed = replace(data, time=time)
    early, late = (timed.take(rows[data.row_weights[rows] > 0]) for rows in latest_fifth(time))
    if min(len(early.y), len(late.y)) < 2:
        if not asked:
            return None
        raise ValueError(
            f"{option('time')}: too few rows to score the latest fifth by {time.name!r}."
        )
    try:
        return _fit_on_earlier_rows(model, early, late, fit, asked)
    except ValueError as error:  # such as a class weight for a class that comes late
        cause = f"no model could be fitted on the earlier rows. {error}"
        if asked:
            raise ValueError(f"{option('time')}: {cause}") from None
        note(f"There is no score on the latest rows, since {cause}")
        return None


def _fit_on_earlier_rows(
    model: Predictor, early: Dataset, late: Dataset, fit: Fit, with_intervals: bool
) -> Validation:
    parameters = model.estimator.get_params()
    changes = {"verbose": int(len(early.y) > SLOW_FROM_ROWS), "oob_score": False}
    if not with_intervals:
        changes["uncertainty"] = False
    for name in ("max_features", "min_samples_leaf"):
        if parameters.get(name) == "oob":
            changes[name] = getattr(model.estimator, f"{name}_")
    is_large = len(early.y) > LARGE_ROWS  # then it gets a quarter of the first model's work
    if leaves_rows_out(model.estimator):
        size = len(model.fitted.members)
        changes["n_estimators"] = min(size, max(size // 4, LEAST_TREES)) if is_large else size
    elif is_large:
        early = early.sample(max(len(early.y) // 4, LARGE_ROWS))
    # A number of draws that suits the whole table may be too many for a part.
    if isinstance(draws := parameters.get("max_samples"), int):
        changes["max_samples"] = max(draws * len(early.y) // (len(early.y) + len(late.y)), 1)
    with warnings.catch_warnings(action="ignore"):  # they would be taken for the first model's
        return refit(model, early, late, fit, **changes)


def calibrate(model: Predictor, later: HeldOut) -> Calibration:
    """The model's calibration, with the second model's misses in place of those out of bag."""
    misses = np.maximum(1 - later.chance_of_truth, 0) if model.classes else _scaled_errors(later)
    found = Calibration.of(misses, later.data.row_weights)
    return replace(model.fitted[Calibration], scores=found.scores, weights=found.weights)


def _scaled_errors(later: HeldOut) -> Floats:
    """Each row's error, in units of how far its interval reaches before that is calibrated."""
    fitted, prediction = later.model.fitted, later.scores[:, 0]
    ones = Calibration.of(np.ones(2), None, fitted[Calibration].floor[0])
    unscaled = replace(later.model, fitted=fitted.with_parts(ones))
    lower, upper = unscaled.intervals(unscaled.read(later.data.X), 0.5).T
    reach = np.where(later.truth < prediction, prediction - lower, upper - prediction)
    return later.errors / np.where(reach > 0, reach, np.inf)
