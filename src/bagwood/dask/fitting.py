"""`fit`: on a table that each worker holds whole, or on blocks of a larger one."""

from typing import Any, TypeVar

import dask
from distributed import Client

from ..checks import is_whole
from ..estimators.adaboost import AdaBoostClassifier, AdaBoostRegressor
from ..estimators.averaging import AveragingEnsemble, fit_averaging, spec_of
from ..estimators.bagging import routed
from ..estimators.base import threads_of
from ..estimators.causal import CausalForest, fit_effects
from ..estimators.random_trees import RandomTrees, fit_at_random, reader_of
from .blocks import check_fits_in_blocks, fit_blocks, needs_all_rows
from .cluster import Job
from .local import AnyJob, start_any_job
from .members import ClusterMake
from .partitions import pair_up
from .sample import fit_on_sample

Estimator = TypeVar("Estimator")


def fit(
    estimator: Estimator,
    X: Any,
    y: Any = None,
    client: Client | None = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    block_rows: int | None = None,
    **fit_params: Any,
) -> Estimator:
    """Fit a forest, extra trees or Bagging on a Dask cluster.

    An X in memory goes to each worker once, and the model is identical to that of a local fit.
    A Dask array or frame is never gathered: its rows are shuffled into blocks, and each estimator
    draws its bootstrap sample from one block. `IsolationForest` and `RandomTreesEmbedding` are
    fitted on just one block, which is a fair sample.

    Parameters
    ----------
    estimator : forest, extra trees or Bagging
        It is fitted in place. With `verbose=1` it shows progress.
    X : frame, array-like, sparse matrix, or Dask array or frame, of shape (n_rows, n_features)
    y : array-like or Dask collection of shape (n_rows,) or (n_rows, n_outputs)
        Matched to the rows of X by position. A model with no target ignores it.
    client : distributed.Client, optional
        By default the current one or, if there is none, no cluster: the work is done on this
        machine, with the estimator's `n_jobs`, and no port is opened.
    sample_weight : array-like or Dask collection of shape (n_rows,), optional
    groups : array-like of shape (n_rows,), optional
        As in the estimator's `fit`, for an X in memory.
    block_rows : int, optional
        For a Dask X, the maximum number of rows in a block. By default, as many as the workers'
        memory allows.
    **fit_params
        With an X in memory: for the `fit` of Bagging's base estimator, or the `treatment` and
        `propensity` of a `CausalForest`, whose honest trees are grown on the cluster.

    Returns
    -------
    estimator
        An ordinary fitted estimator, which no longer needs the cluster.
    """
    in_blocks = dask.is_dask_collection(X)
    if block_rows is not None and not in_blocks:
        raise ValueError("block_rows applies only where X is a Dask array or frame.")
    if block_rows is not None and not (is_whole(block_rows) and block_rows > 0):
        raise ValueError(f"block_rows must be an integer of at least 1, not {block_rows!r}.")
    if isinstance(estimator, RandomTrees):
        for name in fit_params if groups is None else ["groups"]:
            raise TypeError(f"{type(estimator).__name__} takes no {name}.")
        _fit_random_trees(estimator, X, sample_weight, client, block_rows)
        return estimator
    if isinstance(estimator, CausalForest):
        if in_blocks:
            raise needs_all_rows("CausalForest")
        given = {"y": y, "sample_weight": sample_weight, "groups": groups, "treatment": None}
        with start_any_job(client, threads_of(estimator)) as job:
            columns = {name: _in_memory(job, x) for name, x in (given | fit_params).items()}
            fit_effects(estimator, X, **columns, make=_maker(job))
        return estimator
    model = check_spreads(estimator)
    params = routed(model, "fit", fit_params)
    if in_blocks:
        check_fits_in_blocks(model)
        if groups is not None or params:
            raise needs_all_rows("groups" if groups is not None else next(iter(params)))
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")

    with start_any_job(client, threads_of(model)) as job:
        if in_blocks:
            fit_blocks(job, model, pair_up(job, X, y, sample_weight), block_rows)
        else:
            y, sample_weight, groups = (_in_memory(job, x) for x in (y, sample_weight, groups))
            fit_averaging(model, X, y, sample_weight, groups, params, _maker(job))
    return estimator


def _fit_random_trees(
    model: RandomTrees, X: Any, weights: Any, client: Client | None, block_rows: int | None
) -> None:
    reader_of(model)  # which checks the parameters before any work
    with start_any_job(client, threads_of(model)) as job:
        if dask.is_dask_collection(X):
            fit_on_sample(job, model, pair_up(job, X, None, weights), block_rows)
        else:
            fit_at_random(model, X, _in_memory(job, weights), _maker(job))


def _in_memory(job: AnyJob, values: Any) -> Any:
    if not dask.is_dask_collection(values):
        return values
    return values.compute(scheduler=job.client if isinstance(job, Job) else "threads")


def _maker(job: AnyJob) -> ClusterMake | None:
    return ClusterMake(job) if isinstance(job, Job) else None


def check_spreads(estimator: Any) -> AveragingEnsemble:
    """The estimator, if its members are independent and its parameters are in order."""
    if isinstance(estimator, AdaBoostClassifier | AdaBoostRegressor):
        raise ValueError(
            "AdaBoost is sequential: each estimator learns from the errors of the one before, so "
            "they cannot be spread over a cluster. Fit it on one machine."
        )
    if not isinstance(estimator, AveragingEnsemble):
        kind = type(estimator)
        raise TypeError(
            "A cluster fits bagwood's random forests, extra trees and Bagging, not "
            f"{kind.__module__.partition('.')[0]}'s {kind.__name__}. Any model can be the "
            "estimator of bagwood.BaggingClassifier or BaggingRegressor."
        )
    spec_of(estimator)
    return estimator
