"""Fitting copies of another library's learner."""

from collections.abc import Iterable, Mapping
from multiprocessing import current_process
from typing import Any

import numpy as np
from joblib.parallel import get_active_backend
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.parallel import Parallel
from sklearn.utils.validation import has_fit_parameter

from ..data.arrays import Floats
from ..data.raw import take_rows
from ..engine.bags import resample
from ..tasks import Task


def run_in_order(tasks: Iterable[Any], n_jobs: int) -> Iterable[Any]:
    """The results of joblib's delayed calls: one by one, if the active backend can give them so."""
    # A daemon, such as a Dask worker, may not start processes.
    hints: dict[str, Any] = {"prefer": "threads"} if current_process().daemon else {}
    streams = get_active_backend(**hints)[0].supports_return_generator
    results: Iterable[Any] = Parallel(
        n_jobs, return_as="generator" if streams else "list", **hints
    )(tasks)
    return results


def fit_learner(
    template: Any,
    X: Any,
    y: NDArray[Any],
    counts: NDArray[Any],
    weights: Floats | None,
    random: np.random.Generator,
    task: Task,
    params: Mapping[str, Any] | None = None,
) -> Any:
    """A fresh copy of the template, fitted on each row `counts` times and with these weights."""
    learner = clone(template, safe=False)
    names = learner.get_params() if hasattr(learner, "get_params") else ()
    for name in sorted(names):
        if name.rpartition("__")[2] == "random_state":
            learner.set_params(**{name: int(random.integers(2**31))})

    mass = counts * (1.0 if weights is None else weights)
    extra = {}
    if _takes_weights(learner):
        rows = np.flatnonzero(mass)
        extra["sample_weight"] = mass[rows]
    else:
        if weights is not None:
            counts = resample(mass, int(counts[mass > 0].sum()), random)
        rows = np.repeat(np.arange(len(y)), counts)
    if task.classifies and (y[rows] == y[rows[0]]).all():  # many learners refuse a single class
        return DummyClassifier().fit(rows[:, None], y[rows])
    for name, value in (params or {}).items():
        shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
        extra[name] = take_rows(value, rows) if shape[:1] == (len(y),) else value
    learner.fit(take_rows(X, rows), y[rows], **extra)
    return learner


def _takes_weights(learner: Any) -> bool:
    """Under metadata routing, a learner that only passes weights on needs someone to want them."""
    if get_config()["enable_metadata_routing"]:
        routing = get_routing_for_object(learner)
        if isinstance(routing, MetadataRouter):
            return bool(routing.consumes("fit", ["sample_weight"]))
    return bool(has_fit_parameter(learner, "sample_weight"))
