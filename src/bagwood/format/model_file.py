"""What a model file holds: an estimator by name, its parameters, its `Fitted` and its results."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import __version__
from ..checks import State, array, require
from ..engine.quantiles import LeafTargets
from ..engine.storing import shrink
from ..engine.threads import passes_on
from ..model.fitted import Fitted
from ..model.parts import PARTS
from . import container
from .state import pack, unpack
from .versions import reporting_damage

RESULTS = ("oob_score_", "oob_prediction_", "oob_decision_function_")
# The classes that hold no `Fitted`: the key that marks each one's state, and what it does.
_STANDALONE = {
    "ForestImputer": ("imputation", "fills gaps and has no target"),
    "ForestSelector": ("selection", "chooses columns and predicts nothing"),
}


@dataclass(frozen=True, eq=False, repr=False)
class SavedModel:
    name: str  # of the estimator's class
    parameters: State
    fitted: Fitted
    results: State

    def write(self, file: container.File) -> None:
        """Raises TypeError, before anything is written, if a value is not plain."""
        with passes_on(self.parameters.get("n_jobs")):
            state = _shrink_trees(pack(self.fitted))
            write_content(file, self.name, self.parameters, state, self.results)

    @classmethod
    def read(cls, file: container.File, *, with_quantiles: bool = True) -> "SavedModel":
        """Only quantiles and intervals need the leaves' targets, which are a fifth of a forest."""
        content, subject = container.read(file, defer_trees=True), container.name_of(file)
        if not with_quantiles and not standalone_in(content):
            with reporting_damage(subject):
                content["state"]["trees"].pop(LeafTargets.key, None)
        return cls.of(content, subject)

    @classmethod
    def of(cls, content: State, subject: str) -> "SavedModel":
        if name := standalone_in(content):
            raise ValueError(f"{subject} holds a {name}, which {_STANDALONE[name][1]}.")
        with reporting_damage(subject):
            state, parameters = content["state"], dict(content["parameters"])
            with passes_on(parameters.get("n_jobs")):
                fitted = unpack(state)
            inner = (parameters.get("estimator") or {}).get("parameters", {})
            unknown = (inner | parameters).get("handle_unknown", "ignore")
            fitted = replace(fitted, hard=parameters.get("voting") == "hard", unknown=unknown)
            for name, value in content["results"].items():
                require(name in RESULTS, f"the result {name!r} is unknown")
                if name != "oob_score_":
                    array(value, name, float, *np.shape(value))
            return cls(content["class"], parameters, fitted, content["results"])


def _shrink_trees(state: State) -> State:
    """The model's trees, and those of any part that has some."""

    def shrunk(holder: State) -> State:
        return {key: shrink(x) if key.endswith("trees") else x for key, x in holder.items()}

    return shrunk(state) | {x.key: shrunk(state[x.key]) for x in PARTS if x.key in state}


def write_content(
    file: container.File, name: str, parameters: State, state: State, results: State
) -> None:
    content = {
        "bagwood": __version__,
        "class": name,
        "parameters": parameters,
        "state": state,
        "results": results,
    }
    container.write(file, content)


def standalone_in(content: Any) -> str | None:
    """The name of the class, if the content is that of one with no `Fitted`."""
    state = content.get("state") if isinstance(content, dict) else None
    keys = state if isinstance(state, dict) else {}
    return next((name for name, (key, _) in _STANDALONE.items() if key in keys), None)
