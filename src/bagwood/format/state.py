"""A `Fitted` as plain values and arrays, and back. Files and pickles both carry this state."""

from ..checks import State, require
from ..data.schema import Schema
from ..engine.trees import STEPS, Trees
from ..model.fitted import Fitted
from ..model.learners import Learners
from ..model.packing import pack_trees, unpack_steps, unpack_trees
from ..model.parts import PARTS, Additive, Calibration
from ..tasks import TASKS, Task
from .migrations import upgrade
from .schema import pack_schema, unpack_schema


def pack(fitted: Fitted) -> State:
    members = fitted.members
    state: State = {
        "columns": pack_schema(fitted.schema),
        "outputs": {"task": fitted.task.name} | fitted.task.pack(),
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
    state = upgrade(state)
    schema = unpack_schema(state["columns"])
    task = TASKS[state["outputs"]["task"]].unpack(state["outputs"])
    members = (
        _unpack_trees(state, schema, task) if "trees" in state else _unpack_learners(state, task)
    )
    require(isinstance(state["notes"], dict), "the notes have the wrong type")
    require(task.count == 1 or Calibration.key not in state, "a calibrated model has one output")
    parts = {x.key: x.unpack(state[x.key], schema, members) for x in PARTS if x.key in state}
    return Fitted(schema, task, members, parts, state["notes"])


def _unpack_trees(state: State, schema: Schema, task: Task) -> Trees:
    require(schema.kinds, "the trees have no columns")
    if state["trees"]["criterion"] != STEPS:
        return unpack_trees(state["trees"], task, schema.n_levels)
    require(Additive.key in state, "trees of steps have no weights")
    return unpack_steps(state["trees"], schema.n_levels)


def _unpack_learners(state: State, task: Task) -> Learners:
    learners = state["learners"]
    if "classes" in learners:
        task = task.unpack(state["outputs"] | learners)
    columns = learners["columns"]
    return Learners(task, tuple(learners["fitted"]), None if columns is None else list(columns))
