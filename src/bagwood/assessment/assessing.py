"""The way in: `assess` a model by its training rows, or `evaluate` it on new ones."""

from dataclasses import replace

from ..estimators.base import Model
from ..tables.dataset import Dataset
from ..tasks import Task
from .assessment import Assessment, Request, SupervisedAssessment
from .causal import CausalAssessment
from .isolation import IsolationAssessment
from .metrics import RARE, find_metric
from .plain import PlainAssessment
from .predictor import Predictor
from .survival import SurvivalAssessment
from .thresholds import check_miss_cost
from .training_rows import are_training_rows

# By the name of the model's task.
ASSESSMENTS: dict[str, type[Assessment]] = {
    "classification": PlainAssessment,
    "regression": PlainAssessment,
    "survival": SurvivalAssessment,
    "isolation": IsolationAssessment,
    "causal": CausalAssessment,
}


def assess(estimator: Model, data: Dataset, request: Request | None = None) -> Assessment:
    """Judge a model by the rows that it was fitted on. The model is left as it is."""
    request = request or Request()
    model = _with_metric(estimator, data, request)
    return ASSESSMENTS[model.task.name].of_training_rows(model, data, request)


def evaluate(estimator: Model, data: Dataset, request: Request | None = None) -> Assessment:
    """Judge a model by rows that it has not seen."""
    request = request or Request()
    model = _with_metric(estimator, data, request)
    found = ASSESSMENTS[model.task.name].of_new_rows(model, data, request)
    if isinstance(found, SupervisedAssessment) and are_training_rows(model, data):
        found.warnings.insert(
            0,
            "These are the rows that the model was fitted on, so the score flatters it. Evaluate "
            "it on other rows, or go by the score from training.",
        )
    return found


def check_request(request: Request, task: Task) -> None:
    if request.metric is not None:
        find_metric(request.metric, task)
    if request.miss_cost is not None:
        check_miss_cost(request.miss_cost, sum(task.class_counts))


def _with_metric(estimator: Model, data: Dataset, request: Request) -> Predictor:
    model = replace(Predictor.of(estimator), scoring=request.metric, names=data.X.columns)
    model = replace(model, verbose=request.verbose or bool(getattr(estimator, "verbose", 0)))
    check_request(request, model.task)
    if len(model.classes) != 2:
        return model
    shares = model.task.metric.guess(model.encode(data.y)[data.row_weights > 0], None)[0]
    if 0 < shares.min() < RARE:
        model = replace(model, scoring=request.metric or "roc_auc")
    # Of 0 and 1 it is 1 that is sought, but the order of "fraud" and "ok" means nothing.
    if isinstance(model.classes[0], str):
        return replace(model, positive=model.training.get("positive", int(shares[0] >= RARE)))
    return model
