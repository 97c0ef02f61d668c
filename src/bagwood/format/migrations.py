"""What formats 1 and 2 hold, as today's state. The rest of bagwood reads only today's.

An old state is known by its keys, so today's keeps all its values. No argument is changed.
"""

from dataclasses import replace

import numpy as np

from ..checks import State
from ..engine.trees import STEPS
from ..model.bounds import unbounded
from ..model.fitted import Fitted
from ..model.packing import pack_trees, unpack_steps
from ..tasks import Classification, Regression
from .schema import unpack_schema

_DEFAULTS: dict[str, State] = {
    "columns": {"spellings": []},
    "outputs": {"rarity": []},
    "calibration": {"bounds": unbounded(), "strict": np.array([False])},
    "imputation": {"first_forests": [], "voting": [], "identifiers": []},
}


def upgrade(state: State) -> State:
    """The state of a `Fitted`, or of an `Imputation`."""
    state = state | {key: added | state[key] for key, added in _DEFAULTS.items() if key in state}
    if calendars := state["columns"].get("calendars"):  # which did not say if they take zones
        state["columns"]["calendars"] = [[*x, None] if len(x) == 4 else x for x in calendars]
    if "outputs" in state:  # a classifier or a regressor did not name its task
        task = "classification" if len(state["outputs"]["classes"]) else "regression"
        state["outputs"] = {"task": task} | state["outputs"]
    if "imputation" in state:
        state["imputation"] = _upgrade_imputation(state["imputation"])
    if "bagging" in state:
        state["bagging"] = _upgrade_draws(state["bagging"])
    for old, new in (("posteriors", "oob_leaves"), ("quantiles", "quantiles")):
        if old in state:  # these stood beside the trees
            state["trees"] = state["trees"] | {new: state.pop(old)}
    if "linear" in state:
        state |= _upgrade_blend(state)
    return state


def _upgrade_imputation(saved: State) -> State:
    """A form was a name and a step. There were no first forests, and the others made up for that
    by running twice more. No file holds `repeats`, so it is worked out at every load."""
    forms = [[*form, (), "", ()] if len(form) == 2 else form for form in saved["forms"]]
    return saved | {"forms": forms, "repeats": 0 if saved["first_forests"] else 2}


def _upgrade_draws(draws: State) -> State:
    if "fits" in draws:
        return draws | {"fits": [_upgrade_draws(fit) for fit in draws["fits"]]}
    return draws | {"bags": draws["bags"] and {"weights": None, "holds_out": False} | draws["bags"]}


def _upgrade_blend(state: State) -> State:
    """AutoForest's terms were in two parts, and its trees of error sizes followed the others."""
    blend = state["blend"]
    packed = state["trees"] | {"criterion": STEPS}
    additive = {
        "weights": blend["tree_weights"],
        "linear": state["linear"],
        "intercept": blend["intercept"],
        "bounds": None,
    }
    if classes := state["outputs"]["classes"]:
        link = "logit" if len(classes[0]) == 2 else "softmax"
        return {"trees": packed, "additive": additive | {"link": link}}
    trees = unpack_steps(packed, unpack_schema(state["columns"]).n_levels)
    n_weighted = len(blend["tree_weights"])
    return {
        "trees": pack_trees(trees[:n_weighted]),
        "additive": additive | {"link": "identity"},
        "error_sizes": {"trees": pack_trees(trees[n_weighted:])},
    }


def tree_of_first_release(attributes: State) -> Fitted:
    """Release 0.1.0 pickled a `tree_` as its attributes."""
    count, classes = attributes["_outputs"].count, attributes["_outputs"].classes
    task = Classification(count, classes) if classes else Regression(count)
    leaf_data = tuple(filter(None, [attributes["_posteriors"]]))
    return Fitted(attributes["_schema"], task, replace(attributes["_tree"], leaf_data=leaf_data))


def upgrade_out_of_bag(attributes: State) -> State:
    """Release 0.1.0 pickled the inner objects of an `OutOfBag`."""
    kept = {name: x for name, x in attributes.items() if name not in ("_panel", "_tally")}
    if panel := attributes.get("_panel"):
        return kept | {"_model": panel.model, "_data": vars(panel.data)}
    return kept
