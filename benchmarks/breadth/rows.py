"""A row of the table: one job for bagwood, and the job that it is measured against."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

from sklearn import ensemble, tree

import bagwood
from benchmarks.breadth.inputs import Inputs

Call = Callable[[], object]
Job = Callable[[Inputs], Call]  # prepares, untimed, the call that is timed

SKLEARN: Any = SimpleNamespace(**vars(ensemble) | vars(tree))


@dataclass(frozen=True)
class Row:
    name: str
    ours: Job
    against: str
    theirs: Job


def beside_sklearn(name: str, job: Callable[[Any, Inputs], Call]) -> Row:
    """The same code with the other import."""
    return Row(name, partial(job, bagwood), "scikit-learn", partial(job, SKLEARN))


def build(library: Any, kind: str, inputs: Inputs, **params: Any) -> Any:
    """An estimator with the inputs' number of trees and threads."""
    model = getattr(library, kind)(random_state=0)
    shared = {"n_estimators": inputs.size.trees, "n_jobs": inputs.threads}
    known = model.get_params()
    return model.set_params(**{k: x for k, x in shared.items() if k in known} | params)


def fitted(library: Any, kind: str, inputs: Inputs, X: str, y: str, **params: Any) -> Any:
    """A model of the named table and target. It is fitted once."""
    key = (library is bagwood, kind, X, y, repr(params))
    if key not in inputs.models:
        model = build(library, kind, inputs, **params)
        inputs.models[key] = model.fit(getattr(inputs, X), getattr(inputs, y))
    return inputs.models[key]
