"""Whether a table is the one that a model was fitted on, by the checksums that it keeps."""

import math

from ..engine.trees import Trees
from ..fitting.scoring import score
from ..model.parts import Blend, Draws
from ..model.training import Fingerprint, Training
from ..tables.dataset import Dataset
from .predictor import Predictor


def difference_from_training(model: Predictor, data: Dataset) -> str | None:
    """In words. None too if the model keeps no checksums, as one from another library does not."""
    if kept := _kept_by(model):
        return kept.difference(_fingerprint(model, data), model.fitted.schema)
    if not model.fitted.find(Blend):
        return None
    # An older AutoForest has none, and its own predictions must not be paired with other rows.
    scores = getattr(model.estimator, model.task.oob_attribute)
    if len(scores) != len(data.y):
        return f"X has {len(data.y):,} rows, not {len(scores):,}"
    targets, scores = model.encode(data.y), scores.reshape(len(scores), -1)
    again = score(None, model.fitted.task, targets, scores, data.row_weights)
    return None if math.isclose(again, model.estimator.oob_score_) else "y has other values"


def are_training_rows(model: Predictor, data: Dataset) -> bool:
    """Whether X is the same, whatever the targets and weights."""
    if (kept := _kept_by(model)) is None or kept.n_rows != len(data.y):
        return False
    return kept.columns.tolist() == _fingerprint(model, data).columns.tolist()


def count_training_rows(model: Predictor) -> int | None:
    return kept.n_rows if (kept := _kept_by(model)) else None


def _kept_by(model: Predictor) -> Fingerprint | None:
    if draws := model.fitted.find(Draws):
        return draws.fingerprint
    return Fingerprint.from_notes(model.fitted.notes)


def _fingerprint(model: Predictor, data: Dataset) -> Fingerprint:
    fitted, weights = model.fitted, None if data.weights is None else data.weights.to_numpy()
    rows, is_matrix = model.read(data.X), isinstance(fitted.members, Trees)
    table = Training(fitted.schema, fitted.task, rows, model.encode(data.y), weights, is_matrix)
    found = table.fingerprint(model.threads(len(data.y)))
    return found if fitted.find(Draws) else found.brief()
