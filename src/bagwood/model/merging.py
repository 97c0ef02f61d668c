"""One model from chosen members of others: merging, trimming, and replacing a member."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from .. import limits
from ..data.arrays import Indices
from ..data.columns import sort_levels
from ..data.encoders import UNSEEN
from ..data.schema import Schema
from ..engine.recoding import recode_columns
from ..engine.trees import Trees
from ..tasks import Task
from .fitted import Fitted
from .learners import Learners, Members, join
from .parts import Calibration, Draws
from .parts.draws import Origin


class Member(NamedTuple):
    model: Fitted
    place: int  # among the model's members
    origin: Origin
    columns: tuple[int, ...] | None = None  # where the model's columns are, if it has only some


def members_of(model: Fitted) -> list[Member]:
    draws = model.find(Draws) or Draws(0)
    return [Member(model, t, draws.origin(t)) for t in range(len(model.members))]


def gather(like: Fitted, members: Sequence[Member]) -> Fitted:
    """These members, in a model of the kind and columns of `like` that knows all their levels and
    classes. A calibration does not carry over, since it was made for other members."""
    if not members:
        raise ValueError("An ensemble needs at least one estimator.")
    limits.check(len(members), limits.MEMBERS, "Estimators")
    sources = {(x.model, x.columns): _find_columns(like.schema, x) for x in _firsts(members)}
    _check_leaf_data(like, [model for model, _ in sources])
    schema, task = like.schema, like.task
    for (model, _), columns in sources.items():
        _check_kind(members[0].model, model)
        schema = _add_levels(schema, model.schema, columns)
        task = _merge_tasks(task, model.task)
    limits.check_levels(schema.levels.values())
    limits.check(max(task.class_counts, default=0), limits.CLASSES, "Classes")
    for (model, _), columns in sources.items():
        for k in model.schema.levels:
            _check_new_levels(model.schema, k, schema, int(columns[k]))
    recoded = {key: _recode(key[0], columns, schema, task) for key, columns in sources.items()}
    picked = [recoded[x.model, x.columns][x.place : x.place + 1] for x in members]

    parts = {key: part for key, part in like.parts.items() if key != Calibration.key}
    fitted = replace(like, schema=schema, task=task, members=join(picked), parts=parts)
    if like.find(Draws):
        return fitted.with_parts(Draws.gather([x.origin for x in members]))
    return fitted


def _firsts(members: Sequence[Member]) -> list[Member]:
    return [next(run) for _, run in groupby(members, lambda x: (x.model, x.columns))]


def _check_kind(first: Fitted, other: Fitted) -> None:
    ours, theirs = first.members, other.members
    if type(ours) is not type(theirs):
        raise ValueError("bagwood's trees and other estimators cannot be mixed in one model.")
    if isinstance(ours, Trees) and isinstance(theirs, Trees):
        if ours.criterion != theirs.criterion:
            raise ValueError(
                f"The trees must have one criterion, not {ours.criterion!r} and "
                f"{theirs.criterion!r}."
            )
        if bool(len(ours.node_value)) != bool(len(theirs.node_value)):
            raise ValueError("Either all trees or none must have monotonic_cst.")


def _check_leaf_data(like: Fitted, models: Sequence[Fitted]) -> None:
    for kind in like.task.leaf_data:
        found = [model.members.find(kind) for model in models]
        if kind.setting and not all(found) and (any(found) or like.members.find(kind)):
            raise ValueError(f"Either all trees or none must have {kind.setting}.")


def _find_columns(schema: Schema, member: Member) -> Indices:
    """Where each of the member's columns is in the schema: by name, or else by position."""
    theirs = member.model.schema
    places = range(len(schema.kinds)) if member.columns is None else member.columns
    if len(theirs.kinds) != len(places):
        raise ValueError(f"An estimator has {len(theirs.kinds)} columns, but needs {len(places)}.")
    if theirs.names and schema.names:
        place = {schema.names[j]: j for j in places}
        if unknown := [name for name in theirs.names if name not in place]:
            raise ValueError(f"An estimator has the column {unknown[0]!r}, which the model lacks.")
        places = tuple(place[name] for name in theirs.names)
        if member.origin[0].column_draw and list(places) != sorted(places):
            raise ValueError("Estimators that drew their own columns need the same order.")
    for k, j in enumerate(places):
        if theirs.kinds[k] != schema.kinds[j] or theirs.origins.get(k) != schema.origins.get(j):
            raise ValueError(
                f"The trees read column {schema.label(j)} in different ways. Give it one type."
            )
    categories = [j for j in places if j in schema.levels]
    if len(set(categories)) < len(categories):
        raise ValueError("A tree that drew a categorical column twice cannot be replaced.")
    return np.array(places, np.intp)


def _add_levels(schema: Schema, other: Schema, columns: Indices) -> Schema:
    levels = dict(schema.levels)
    for k in other.levels:
        j = int(columns[k])
        if (theirs := other.levels_as_in(k, schema, j)) != levels[j]:
            levels[j] = sort_levels([*levels[j], *theirs])
    dtype = np.promote_types(schema.dtype, other.dtype).name
    moved = (replace(x, column=int(columns[x.column])) for x in other.expanders)
    expanders = schema.unite_expanders(moved)
    same = (levels, dtype, expanders) == (schema.levels, schema.dtype, schema.expanders)
    return schema if same else replace(schema, levels=levels, dtype=dtype, expanders=expanders)


def _check_new_levels(theirs: Schema, k: int, schema: Schema, j: int) -> None:
    """The trees will take others' levels of their column k as unseen. So must their own model,
    which may read "1" as 1, or "Plus" as "plus"."""
    if len(theirs.levels[k]) in (0, len(schema.levels[j])):
        return
    known = set(theirs.levels_as_in(k, schema, j))
    new = [level for level in schema.levels[j] if level not in known]
    # Levels are sorted with text last, and a model refuses a kind of level that it lacks.
    ends = [isinstance(x, str) for x in (theirs.levels[k][0], theirs.levels[k][-1])]
    if strangers := [level for level in new if isinstance(level, str) not in ends]:
        raise ValueError(
            f"Column {schema.label(j)} has categories such as {theirs.levels[k][0]!r} in some "
            f"trees, and {strangers[0]!r} in others. Give it one type."
        )
    codes = np.ravel(theirs.select([k]).encode(np.array(new, object)[:, None], warn=False))
    for at in np.flatnonzero(codes != UNSEEN):
        raise ValueError(
            f"Column {schema.label(j)} has the category {theirs.levels[k][int(codes[at])]!r} in "
            f"some trees, and {new[at]!r} in others. Give it one spelling."
        )


def _merge_tasks(task: Task, other: Task) -> Task:
    if type(task) is not type(other) or task.count != other.count:
        raise ValueError(
            f"The estimators must have one task and number of outputs, not {task.name} of "
            f"{task.count} and {other.name} of {other.count}."
        )
    return task.merge(other)


def _recode(model: Fitted, columns: Indices, schema: Schema, task: Task) -> Members:
    members = model.members
    if isinstance(members, Learners):
        if members.task is not model.task:  # its classes_ were renamed
            if task is not model.task:
                raise ValueError("Estimators whose classes_ were renamed cannot be merged.")
            task = members.task
        if np.array_equal(columns, range(len(schema.kinds))):
            return replace(members, task=task)
        drawn = members.columns or [None] * len(members)
        moved = [columns if x is None else columns[x] for x in drawn]
        return replace(members, task=task, columns=moved)
    if model.schema is not schema:
        levels = {}
        for k in model.schema.levels:
            old_levels = model.schema.levels_as_in(k, schema, int(columns[k]))
            place = {level: i for i, level in enumerate(schema.levels[int(columns[k])])}
            levels[k] = np.array([place[level] for level in old_levels], np.intp)
        features = schema.features.places_of(model.schema.features, columns)
        members = recode_columns(members, features, levels, schema.n_levels)
    members = members.detached()
    return members if model.task is task else task.take_over(members, model.task)
