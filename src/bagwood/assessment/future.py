"""Second models, to see how the first will do on rows yet to come, or on new groups."""

import warnings
from dataclasses import replace

import numpy as np
import polars as pl

from ..data.arrays import Floats
from ..model.parts import Blend, Calibration
from ..tables.dataset import Dataset
from ..tables.messages import option
from .assessment import Request
from .dates import time_of_rows
from .folds import first_seen, latest_fifth
from .held_out import HeldOut
from .predictor import Predictor
from .validation import (
    LARGE_ROWS,
    LEAST_TREES,
    SLOW_FROM_ROWS,
    Fit,
    Validation,
    bags_of,
    refit,
    validate,
)


def split_by_time(model: Predictor, data: Dataset) -> tuple[Dataset, Dataset] | None:
    """The earlier rows and the latest fifth, by their time or else a date that seems to be it."""
    if (time := time_of_rows(model, data) if data.time is None else data.time) is None:
        return None
    timed = replace(data, time=(time := first_seen(data, time)))
    early, late = (timed.take(rows[data.row_weights[rows] > 0]) for rows in latest_fifth(time))
    return (early, late) if min(len(early.y), len(late.y)) >= 2 else None


def try_on_later_rows(model: Predictor, data: Dataset, request: Request) -> Validation | None:
    if (parts := split_by_time(model, data)) is None:
        if data.time is None:
            return None
        raise ValueError(
            f"{option('time')}: too few rows to score the latest fifth by {data.time.name!r}."
        )
    early, late = parts
    try:
        return _fit_second(model, early, late, request.fit, len(early.y) + len(late.y))
    except ValueError as error:  # such as a class weight for a class that comes late
        cause = f"no model could be fitted on the earlier rows. {error}"
        if data.time is not None:
            raise ValueError(f"{option('time')}: {cause}") from None
        request.note(f"There is no score on the latest rows, since {cause}")
        return None


def try_on_new_groups(model: Predictor, data: Dataset, groups: pl.Series, fit: Fit) -> Validation:
    """As if the model had been fitted with these groups."""
    grouped = replace(data, groups=groups)
    if not (bags_of(model) or model.fitted.find(Blend)):  # its folds can hold them out
        return validate(model, grouped)
    if not bags_of(model):
        grouped = grouped.sample(LARGE_ROWS)
    return validate(_fit_second(model, grouped, grouped, fit, len(grouped.y)).model, grouped)


def _fit_second(
    model: Predictor, fitting: Dataset, tested: Dataset, fit: Fit, n_rows: int
) -> Validation:
    """`n_rows` are those of the table that the fitted rows are a part of."""
    parameters = model.estimator.get_params()
    changes: dict[str, object] = {
        "verbose": int(model.verbose and len(fitting.y) > SLOW_FROM_ROWS),
        "oob_score": False,
    }
    if model.classes:  # their sets need only the probabilities
        changes["uncertainty"] = False
    for name in ("max_features", "min_samples_leaf"):
        if parameters.get(name) == "oob":
            changes[name] = getattr(model.estimator, f"{name}_")
    is_large = len(fitting.y) > LARGE_ROWS  # then it gets a quarter of the first model's work
    if bags_of(model):
        size = len(model.fitted.members)
        changes["n_estimators"] = min(size, max(size // 4, LEAST_TREES)) if is_large else size
    elif is_large:
        fitting = fitting.sample(max(len(fitting.y) // 4, LARGE_ROWS))
    # A number of draws that suits the whole table may be too many for a part, or for its groups.
    if isinstance(draws := parameters.get("max_samples"), int):
        is_regrouped = fitting is tested
        share = min(draws / n_rows, 1.0)
        changes["max_samples"] = share if is_regrouped else max(int(share * len(fitting.y)), 1)
    with warnings.catch_warnings(action="ignore"):  # they would be taken for the first model's
        return refit(model, fitting, tested, fit, **changes)


def calibrate(first: Validation, second: Validation) -> Calibration:
    """A model's calibration, with a second model's misses in place of its own."""
    model, held_out = first.model, second.held_out
    weights = held_out.data.row_weights
    if model.classes:
        shares = np.zeros((len(weights), len(model.classes)))  # it may not have seen them all
        shares[:, [model.classes.index(label) for label in second.model.classes]] = held_out.scores
        return Calibration.of_sets(shares, model.encode(held_out.data.y)[:, 0], weights)
    own = model.fitted[Calibration]
    if second.key == Validation.key:
        # The trees' spread says nothing of the error that time adds, so every row gets that alike.
        added = held_out.mean(held_out.errors) - first.held_out.mean(first.held_out.errors)
        own = replace(own, floor=own.floor + max(added, 0))
        found = Calibration.of(_scaled_errors(held_out, own.floor[0]), weights)
    else:  # on new groups, out of bag
        found = second.model.fitted[Calibration]
    return replace(own, scores=found.scores, weights=found.weights)


def _scaled_errors(later: HeldOut, floor: float) -> Floats:
    """Each row's error, in units of how far its interval reaches before that is calibrated."""
    fitted, prediction = later.model.fitted, later.scores[:, 0]
    ones = Calibration.of(np.ones(2), None, floor)
    unscaled = replace(later.model, fitted=fitted.with_parts(ones))
    lower, upper = unscaled.intervals(unscaled.read(later.data.X), 0.5).T
    reach = np.where(later.truth < prediction, prediction - lower, upper - prediction)
    return later.errors / np.where(reach > 0, reach, np.inf)
