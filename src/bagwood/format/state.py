"""A `Fitted` as plain values and arrays, and back. Files and pickles both carry this state."""

from ..checks import State, require
from ..engine.trees import Trees
from ..model.fitted import Fitted
from ..model.learners import Learners, Members
from ..model.parts import PARTS, Blend, Calibration, Linear
from ..tasks import TASKS, Regression
from .packing import pack_trees, unpack_trees
from .schema import pack_schema, unpack_schema


def pack(fitted: Fitted) -> State:
    members = fitted.members
    state: State = {
        "columns": pack_schema(fitted.schema),
        "outputs": fitted.task.pack(),
        "notes": dict(fitted.notes),
    }
    if isinstance(members, Trees):
        state["trees"] = pack_trees(members)
    else:
        state["learners"] = {"fitted": list(members.fitted), "columns": members.columns}
        if members.task is not fitted.task:  # classes_ was assigned, and they know the old labels
            state["learners"]["classes"] = members.task.pack()["classes"]
    return state | {kind.key: part.pack() for kind in PARTS if (part := fitted.find(kind))}


def unpack(state: State) -> Fitted:
    """The model that the state describes, if that is sound."""
    schema, outputs = unpack_schema(state["columns"]), state["outputs"]
    # Format 1 has two tasks, and names neither.
    name = outputs.get("task", "classification" if len(outputs["classes"]) else "regression")
    task = TASKS[name].unpack(outputs)
    members: Members
    if "trees" in state:
        require(schema.kinds, "the trees have no columns")
        # A blend's leaves hold plain numbers: one for each class, or one for both of two.
        leaves = Regression(task.width if task.width > 2 else 1) if Blend.key in state else task
        members = unpack_trees(state["trees"], leaves, schema.n_levels)
    else:
        learners = state["learners"]
        columns = learners["columns"]
        own = task.unpack(outputs | learners) if "classes" in learners else task
        members = Learners(
            own, tuple(learners["fitted"]), None if columns is None else list(columns)
        )
    require(isinstance(state["notes"], dict), "the notes have the wrong type")
    require(task.count == 1 or Calibration.key not in state, "a calibrated model has one output")
    require((Blend.key in state) == (Linear.key in state), "a blend has a linear term")
    parts = {x.key: x.unpack(state[x.key], schema, members) for x in PARTS if x.key in state}
    return Fitted(schema, task, members, parts, state["notes"])
