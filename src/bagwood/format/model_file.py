"""What a model file holds: an estimator by name, its parameters, its `Fitted` and its results."""

from dataclasses import dataclass, replace

import numpy as np

from .. import __version__
from ..checks import State, array, require
from ..model.fitted import Fitted
from . import container
from .state import pack, unpack
from .tree_codec import expand, shrink
from .versions import refuse_unknown, reporting_damage, requirements, stamp

RESULTS = ("oob_score_", "oob_prediction_", "oob_decision_function_")


@dataclass(frozen=True, eq=False, repr=False)
class SavedModel:
    name: str  # of the estimator's class
    parameters: State
    fitted: Fitted
    results: State

    def write(self, file: container.File) -> None:
        """Raises TypeError, before anything is written, if a value is not plain."""
        state = pack(self.fitted)
        version, added = stamp(requirements(state, self.parameters))
        content = {
            "bagwood": __version__,
            "class": self.name,
            "parameters": self.parameters,
            "state": state | {"trees": shrink(state["trees"])},
            "results": self.results,
        }
        container.write(file, content | added, version)

    @classmethod
    def read(cls, file: container.File) -> "SavedModel":
        refuse_unknown(content := container.read(file), container.name_of(file))
        with reporting_damage(container.name_of(file)):
            state, parameters = content["state"], dict(content["parameters"])
            fitted = unpack(state | {"trees": expand(state["trees"])})
            inner = (parameters.get("estimator") or {}).get("parameters", {})
            unknown = (inner | parameters).get("handle_unknown", "ignore")
            fitted = replace(fitted, hard=parameters.get("voting") == "hard", unknown=unknown)
            for name, value in content["results"].items():
                require(name in RESULTS, f"the result {name!r} is unknown")
                if name != "oob_score_":
                    array(value, name, float, *np.shape(value))
            return cls(content["class"], parameters, fitted, content["results"])
