"""What a fit leaves in a model, as plain values and arrays. Files and pickles both carry this."""

from dataclasses import fields
from typing import Any

import numpy as np

from .. import limits
from ..data.columns import Kind
from ..data.schema import Schema, sort_levels
from ..data.targets import Outputs
from ..engine.packing import State, pack_bags, pack_trees, unpack_bags, unpack_trees
from ..engine.posteriors import Posteriors
from ..engine.quantiles import LeafTargets
from ..engine.trees import Trees
from ..storage.checks import array, integer, require, within
from .adaboost import AdaBoost
from .bagged import Bagged
from .base import Members, Model
from .ensemble import Ensemble, WrapsLearner
from .forest import Forest
from .learners import Learners
from .posteriors import EstimatesNodes
from .recipe import ColumnDraw
from .training import Fingerprint
from .tree import DecisionTree
from .tuning import Tuning
from .uncertainty import Calibration, PredictsIntervals, Uncertain

# What only some fits leave, as arrays that check themselves, and the models that can hold it.
_EXTRAS: dict[str, tuple[Any, Any]] = {
    "posteriors": (Posteriors, EstimatesNodes | DecisionTree),
    "quantiles": (LeafTargets, PredictsIntervals),
    "calibration": (Calibration, Uncertain),
    "tuning": (Tuning, Forest),
}

# The attributes that the state stands for, besides public results such as `oob_score_`.
COVERED = (
    "_schema",
    "_outputs",
    "_members",
    "_notes",
    "_cache",
    "n_classes_",
    "_seed",
    "_bags",
    "_fingerprint",
    "_column_draw",
    "estimator_weights_",
    "estimator_errors_",
    *(f"_{name}" for name in _EXTRAS),
)
_SEEDS = (0, 2**64 - 1)


def capture(model: Model) -> State:
    members, outputs = model._members, model._outputs
    state: State = {
        "columns": _pack_schema(model._schema),
        "outputs": {"count": outputs.count, "classes": list(outputs.classes)},
        "notes": model._notes,
    }
    if isinstance(members, Trees):
        state["trees"] = pack_trees(members)
    else:
        state["learners"] = {"fitted": list(members.fitted), "columns": members.columns}
    if isinstance(model, Bagged):
        state["bagging"] = _pack_bagging(model)
    if isinstance(model, AdaBoost):
        state["boosting"] = {"weights": model.estimator_weights_, "errors": model.estimator_errors_}
    for name in _EXTRAS:
        if (extra := vars(model).get(f"_{name}")) is not None:
            state[name] = {field.name: getattr(extra, field.name) for field in fields(extra)}
    return state


def restore(model: Model, state: State) -> None:
    """Make the model the fitted one that the state describes, if that is sound."""
    schema, outputs = _unpack_schema(state["columns"]), _unpack_outputs(state["outputs"], model)
    members: Members
    if "trees" in state:
        require(schema.kinds, "the trees have no columns")
        members = unpack_trees(state["trees"], outputs, schema.n_levels)
        require(len(members) == 1 or isinstance(model, Ensemble), "a tree has several members")
    else:
        require(isinstance(model, WrapsLearner), "the trees are missing")
        learners = state["learners"]
        members = Learners(outputs, tuple(learners["fitted"]), learners["columns"])
    model._adopt(schema, outputs, members)
    require(isinstance(state["notes"], dict), "the notes have the wrong type")
    model._notes = state["notes"]
    if isinstance(model, Bagged):
        _restore_bagging(model, state["bagging"])
    if isinstance(model, AdaBoost):
        _restore_boosting(model, state["boosting"])
    _restore_extras(model, state)


def _pack_schema(schema: Schema) -> State:
    kinds = schema.kinds
    return {
        "count": len(kinds),
        "names": list(schema.names) if schema.names else None,
        "levels": [[j, list(levels)] for j, levels in schema.levels.items()],
        "dates": [j for j, kind in enumerate(kinds) if kind == "date"],
        "durations": [j for j, kind in enumerate(kinds) if kind == "duration"],
        "origins": [list(pair) for pair in schema.origins.items()],
        "dtype": schema.dtype,
    }


def _unpack_schema(state: State) -> Schema:
    count = integer(state["count"], "the number of columns", 0, limits.COLUMNS)
    names = None if state["names"] is None else tuple(state["names"])
    require(
        names is None or (len(names) == count and all(isinstance(x, str) for x in names)),
        "the names do not suit the columns",
    )
    kinds: list[Kind] = ["number"] * count

    def column(j: Any, kind: Kind) -> int:
        require(kinds[integer(j, "a column", 0, count - 1)] == "number", "a column has two kinds")
        kinds[j] = kind
        return int(j)

    origins = {
        column(j, "number"): integer(origin, "an origin", -(2**63), 2**64)
        for j, origin in state["origins"]
    }
    levels = {column(j, "category"): tuple(own) for j, own in state["levels"]}
    require(all(own == sort_levels(own) for own in levels.values()), "levels are out of order")
    integer(sum(map(len, levels.values())), "the number of levels", 0, limits.LEVELS)
    for j in state["dates"]:
        column(j, "date")
    for j in state["durations"]:
        column(j, "duration")
    require(state["dtype"] in ("float32", "float64"), "the columns have an unknown type")
    return Schema(names, tuple(kinds), levels, origins, state["dtype"])


def _unpack_outputs(state: State, model: Model) -> Outputs:
    most = limits.OUTPUTS if model._multiple_outputs else 1
    outputs = Outputs(
        integer(state["count"], "the number of outputs", 1, most),
        tuple(map(np.asarray, state["classes"])),
    )
    require(len(outputs.classes) == outputs.count * model._classifies, "classes are missing")
    integer(outputs.width, "the number of classes", 1, limits.CLASSES * 2)
    for labels in outputs.classes:
        require(
            labels.ndim == 1 and 0 < len(labels) == len(set(labels.tolist())), "a label repeats"
        )
    return outputs


def _pack_bagging(model: Bagged) -> State:
    bags, data, draw = model._bags, model._fingerprint, model._column_draw
    return {
        "seed": model._seed,
        "bags": bags and pack_bags(bags),
        "fingerprint": data
        and {"columns": data.columns, "targets": data.targets, "weights": data.weights},
        "column_draw": draw and {"size": draw.size, "replace": draw.replace},
    }


def _restore_bagging(model: Bagged, state: State) -> None:
    seed = model._seed = integer(state["seed"], "the seed", *_SEEDS)
    n_columns, ours = len(model._schema.kinds), isinstance(model._members, Trees)
    model._bags = model._fingerprint = model._column_draw = None
    if state["bags"] is not None:
        model._bags, data = unpack_bags(state["bags"], seed), state["fingerprint"]
        model._fingerprint = Fingerprint(
            model._bags.n_rows,
            array(data["columns"], "the fingerprint", np.uint64, n_columns if ours else None),
            integer(data["targets"], "the fingerprint", *_SEEDS),
            integer(data["weights"], "the fingerprint", *_SEEDS),
        )
    if (draw := state["column_draw"]) is not None:
        size = integer(draw["size"], "the draw of columns", 1, n_columns)
        model._column_draw = ColumnDraw(seed, n_columns, size, bool(draw["replace"]))


def _restore_boosting(model: AdaBoost, state: State) -> None:
    weights = within(array(state["weights"], "weights", float, None), "weights", 0, 1e300)
    integer(len(weights), "the number of weights", len(model._members), limits.MEMBERS)
    model.estimator_weights_ = weights
    model.estimator_errors_ = array(state["errors"], "errors", float, len(weights))


def _restore_extras(model: Model, state: State) -> None:
    for name, (kind, holder) in _EXTRAS.items():
        if name in state:
            require(isinstance(model, holder), f"this kind of model has no {name}")
            parts = {key: array(x, key, x.dtype.str[1:], None) for key, x in state[name].items()}
            extra = kind(**parts)
            extra.check(model._trees())
            setattr(model, f"_{name}", extra)
    require("calibration" not in state or model._outputs.count == 1, "there are too many outputs")
    if isinstance(model, PredictsIntervals):
        require(("calibration" in state) == ("quantiles" in state), "intervals lack a part")
