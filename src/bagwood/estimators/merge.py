"""`merge`: one forest from several."""

from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean
from typing import Any

from sklearn.base import clone

from .. import limits
from ..model.fitted import Fitted
from ..model.merging import gather, members_of
from ..model.rarity import measure_merged_rarity
from ..tasks import Isolation
from .averaging import AveragingEnsemble
from .base import adopt, fitted_of
from .random_trees import RandomTrees


def merge(models: Iterable[Any]) -> Any:
    """Combine the estimators of several forests, or Bagging models, into one model.

    They need the same columns and criterion. Their categories and classes may differ: a tree treats
    a category that it never saw as unknown, and gives no vote to a class that it never saw. Each
    estimator keeps its bootstrap sample, so `OutOfBag` can use the result if all were fitted on the
    same data.

    All or none must have `monotonic_cst`, and likewise ``leaf_estimate="oob"``. A warm start can
    add trees to the result, but not with `oob_score` or another setting that uses out-of-bag rows.

    Parameters
    ----------
    models : list of fitted forests or Bagging models
        They are not changed.

    Returns
    -------
    estimator
        It has the first model's class and parameters, and `n_estimators` is the total. It has no
        `oob_score_` and no calibrated intervals, since those belonged to the parts. A
        `threshold_` is kept, and must be the same in all.
    """
    models = [models] if isinstance(models, AveragingEnsemble | RandomTrees) else list(models)
    if not models:
        raise ValueError("merge needs at least one model.")
    for model in models:
        if not isinstance(model, AveragingEnsemble | RandomTrees):
            raise TypeError(
                "merge takes bagwood's forests and Bagging models, not "
                f"{type(model).__module__.partition('.')[0]}'s {type(model).__name__}."
            )
    limits.check(
        sum(len(fitted_of(model).members) for model in models), limits.MEMBERS, "Estimators"
    )
    members = [member for model in models for member in members_of(fitted_of(model))]
    offsets = [model.offset_ for model in models if hasattr(model, "offset_")]
    differ = len(set(offsets)) > 1
    if differ and any(getattr(model, "contamination", "auto") != "auto" for model in models):
        raise ValueError(
            "These isolation forests differ in offset_, which contamination sets for each one's "
            'own trees. Fit them with contamination="auto", and assign offset_ after merging.'
        )
    _check_thresholds([fitted_of(model) for model in models])
    merged = clone(models[0]).set_params(n_estimators=len(members))
    fitted = gather(fitted_of(models[0]), members)
    new_levels = any(fitted_of(model).schema.levels != fitted.schema.levels for model in models)
    if new_levels and isinstance(fitted.task, Isolation):
        fitted = replace(fitted, task=measure_merged_rarity(fitted.trees, fitted.task))
    adopt(merged, fitted)
    if differ:  # each is an estimate of one threshold
        merged.offset_ = fmean(offsets, [len(model) for model in models])
    return merged


def _check_thresholds(models: list[Fitted]) -> None:
    rules = {x.threshold is not None and (x.threshold, x.task.score_names[1]) for x in models}
    if len(rules) > 1:
        raise ValueError(
            "These models differ in threshold_. Set it to None in each, and assign it after "
            "merging."
        )
