"""The way in: `assess` a model by its training rows, or `evaluate` it on new ones."""

import logging

from ..estimators.base import Model
from ..tables.dataset import Dataset
from ..tables.messages import Note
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
    """Judge a model by rows that it has not seen."""
    model = Predictor.of(estimator)
    return ASSESSMENTS[model.task.name].of_new_rows(model, data, note)
