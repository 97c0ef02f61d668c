"""Opening a saved model, for `evaluate` and `predict`."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path

import bagwood

from .. import exports
from ..assessment.predictor import Predictor
from ..checks import is_whole, require
from ..format.model_file import SavedModel
from ..format.versions import reporting_damage
from ..tables.paths import TABLE_SUFFIXES
from ..tasks import Embedding


def open_model(
    command: str,
    path: Path,
    tables: Sequence[Path],
    with_estimator: bool,
    with_intervals: bool = True,
) -> Predictor:
    """Without its estimator a model can only predict, but scikit-learn need not be imported."""
    if path.suffix.lower() in TABLE_SUFFIXES and tables[0].suffix == ".bagwood":
        raise ValueError(f"The model comes first: bagwood {command} {tables[0]} {path}")
    model = Predictor.of(bagwood.load(path)) if with_estimator else _read(path, with_intervals)
    if model.task.count > 1:
        raise ValueError("This model has several targets. Use its predict method in Python.")
    if isinstance(model.task, Embedding):
        raise ValueError(f"{model.name} predicts nothing. Use its transform method in Python.")
    return without_respelling(model, with_estimator)


def without_respelling(model: Predictor, with_estimator: bool = True) -> Predictor:
    """For rows from files, whose reader has matched the levels' spellings as its options ask."""
    fitted = replace(model.fitted, schema=replace(model.fitted.schema, spellings={}))
    if not with_estimator:
        return replace(model, fitted=fitted)
    from ..estimators.base import adopt

    estimator = copy(model.estimator)
    adopt(estimator, fitted)
    return Predictor.of(estimator)


def _read(path: Path, with_intervals: bool) -> Predictor:
    saved = SavedModel.read(path, with_quantiles=with_intervals)
    with reporting_damage(str(path)):
        n_jobs = saved.parameters.get("n_jobs")
        require(saved.name in exports.ESTIMATORS, "its class is unknown")
        require(n_jobs is None or is_whole(n_jobs), "n_jobs is not a whole number")
    return Predictor(saved.name, saved.fitted, n_jobs)
