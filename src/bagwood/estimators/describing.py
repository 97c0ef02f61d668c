"""An unfitted estimator as a name and plain parameters, for a model file, and back."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import sklearn.tree

from .. import exports
from ..checks import State
from ..model.fitted import Fitted
from ..model.parts import Draws
from .parameters import LIST

# An ensemble's `estimator` may be one of these too. The names are part of the format.
_SKLEARN_TREES = {
    f"sklearn.{family}{task}": getattr(sklearn.tree, family + task)
    for family in ("DecisionTree", "ExtraTree")
    for task in ("Classifier", "Regressor")
}


@contextmanager
def advising_pickle(estimator: Any) -> Iterator[None]:
    """While saving, a TypeError means that the model holds something that a file cannot."""
    try:
        yield
    except TypeError as error:
        if isinstance(error, ValueError):  # a bad parameter, which says so itself
            raise
        raise ValueError(
            f"This {type(estimator).__name__} cannot be saved as a model file: {error}. "
            "Use pickle or joblib."
        ) from None


def describe(estimator: Any, fitted: Fitted | None = None) -> tuple[str, State]:
    """Raises TypeError for an estimator that only pickle can hold."""
    kind = type(estimator)
    name = kind.__name__ if exports.is_estimator(kind) else f"sklearn.{kind.__name__}"
    if name not in exports.ESTIMATORS and _SKLEARN_TREES.get(name) is not kind:
        raise TypeError(f"loading runs no code, so it cannot make a {kind.__name__}")
    parameters = {key: _plain(value) for key, value in estimator.get_params(deep=False).items()}
    if parameters.get("estimator") is not None:
        inner_name, inner = describe(parameters["estimator"])
        parameters["estimator"] = {"class": inner_name, "parameters": inner}
    # Neither of these plays any part once the model is fitted.
    if callable(parameters.get("oob_score")):
        _substitute(parameters, "oob_score", True)
    if isinstance(parameters["random_state"], np.random.RandomState | np.random.Generator):
        draws = fitted.find(Draws) if fitted else None
        _substitute(parameters, "random_state", draws.seed if draws else None)
    return name, parameters


def build(name: str, parameters: State) -> Any:
    if (inner := parameters.get("estimator")) is not None:
        parameters = parameters | {"estimator": build(inner["class"], dict(inner["parameters"]))}
    kind = exports.find(name) if name in exports.ESTIMATORS else _SKLEARN_TREES[name]
    return kind(**parameters)


def _plain(value: Any) -> Any:
    """Any mapping as a dict, and a range, a set or a frame's columns as a list."""
    if isinstance(value, Mapping):
        return dict(value)
    if LIST.allows(value) and not isinstance(value, tuple | np.ndarray):
        return [_plain(item) for item in value]
    return value


def _substitute(parameters: State, name: str, value: Any) -> None:
    warnings.warn(
        f"A model file cannot hold {name}={parameters[name]!r}, so it has {name}={value!r}. "
        "Predictions and fitted attributes are the same.",
        stacklevel=4,
    )
    parameters[name] = value
