"""The way in: `assess` a model by its training rows, or `evaluate` it on new ones."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from ..estimators.base import Model
from ..tables.cells import Cells
from ..tables.dataset import Dataset
from ..tables.messages import Note
from ..tables.row_roles import number_groups
from .assessment import Assessment
from .isolation import IsolationAssessment
from .plain import PlainAssessment
from .predictor import Predictor
from .survival import SurvivalAssessment
from .validation import Fit, fit_here

# By the name of the model's task.
ASSESSMENTS: dict[str, type[Assessment]] = {
    "classification": PlainAssessment,
    "regression": PlainAssessment,
    "survival": SurvivalAssessment,
    "isolation": IsolationAssessment,
}

_log = logging.getLogger("bagwood").info


def assess(estimator: Model, data: Dataset, fit: Fit = fit_here, note: Note = _log) -> Assessment:
    """Judge a model by the rows that it was fitted on. The model is left as it is."""
    model = Predictor.of(estimator)
    return ASSESSMENTS[model.task.name].of_training_rows(model, data, fit, note)


def evaluate(estimator: Model, data: Dataset, note: Note = _log) -> Assessment:
    model = Predictor.of(estimator)
    return ASSESSMENTS[model.task.name].of_new_rows(model, data, note)


def dataset_of(
    estimator: Model,
    X: Any,
    y: Any = None,
    *,
    time: str | None = None,
    groups: Iterable[object] | None = None,
    sample_weight: Iterable[float] | None = None,
) -> Dataset:
    """A frame or an array and its truth, as if they had been read from a file."""
    model = Predictor.of(estimator)
    if model.fitted.schema.names is None:
        X = pl.DataFrame(np.asarray(X, float), model.columns, orient="row")
    frame = pl.DataFrame(X).with_columns(
        (cs.categorical() | cs.enum()).cast(pl.String),
        cs.date().cast(pl.Datetime),
        cs.float().fill_nan(None),
    )
    columns = [column.tolist() for column in model.task.as_table(y, len(frame)).T]
    truth = pl.DataFrame(columns, orient="col")
    name = getattr(y, "name", None) or "y"
    target = truth.to_series().rename(name) if truth.width == 1 else truth.to_struct(name)
    cells = Cells.of(frame, "row", pl.int_range(len(frame), eager=True))
    data = Dataset("X", frame[model.columns], target, bool(model.classes), cells, {}, 0)
    return replace(
        data,
        labels={} if y is None else {"target": name},
        time=None if time is None else frame[time],
        groups=None if groups is None else number_groups(pl.Series("group", groups)),
        weights=None if sample_weight is None else pl.Series("weight", sample_weight, pl.Float64),
    )
