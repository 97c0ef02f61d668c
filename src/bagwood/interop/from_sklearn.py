"""scikit-learn's fitted trees and forests, as ours."""

from copy import deepcopy
from dataclasses import fields, replace
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from .. import exports
from ..data.arrays import Floats
from ..data.columns import Kind, plain, sort_levels
from ..data.schema import Schema
from ..engine.trees import Trees
from ..estimators import sklearn_layout
from ..estimators.base import adopt
from ..estimators.parameters import draw_seed
from ..estimators.tree import as_our_tree
from ..fitting.settings import SYNONYMS
from ..format.model_file import RESULTS
from ..model.fitted import Fitted
from ..model.packing import pack_trees, unpack_trees
from ..model.parts import Draws
from ..tasks import Classification, Regression, Task
from .level_sets import order_levels

_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)


def from_sklearn(model: Any) -> Any:
    """Turn a fitted scikit-learn tree or forest into bagwood's, with no retraining.

    Every row reaches the same leaf as before: thresholds are moved to allow for scikit-learn's
    rounding of X to float32. The bootstrap samples are not converted, so `OutOfBag` cannot use the
    result. Nodes are numbered afresh, so `apply` gives other numbers.

    Parameters
    ----------
    model : estimator
        A fitted decision tree, random forest or extra-trees ensemble. It is not changed.

    Returns
    -------
    estimator
        The bagwood estimator of the same kind, with the same parameters.

    Raises
    ------
    TypeError
        For any other model. A subclass is refused too, since it may predict in its own way.
    ValueError
        If a tree's splits on a column cannot be written as cuts in one order of its categories, or
        if this version of scikit-learn lays out its trees in a way that bagwood does not know.
    """
    is_forest = type(model) in _FORESTS
    ours: Any = exports.find(type(model).__name__)() if is_forest else as_our_tree(model)
    if ours is None or exports.is_estimator(type(model)):
        raise TypeError(
            "from_sklearn takes scikit-learn's own decision trees, random forests and extra trees, "
            f"not {type(model).__module__}.{type(model).__name__}."
        )
    check_is_fitted(model)
    sklearn_layout.check_layout()
    ours.set_params(**deepcopy(model.get_params(deep=False)))
    members = model.estimators_ if is_forest else [model]
    coded = sklearn_layout.read_levels(model)
    schema = _schema(model, coded)
    task = _task(model)
    trees = Trees.join([_tree(member, schema, task, coded) for member in members])
    try:  # the arrays were another library's, so they are checked like those of a file
        trees = unpack_trees(pack_trees(trees), task, schema.n_levels)
    except ValueError as error:
        raise ValueError(f"These trees cannot be imported: {error}.") from error
    fitted = Fitted(schema, task, trees)
    if is_forest:  # the seed is for the members that a warm start adds
        seed = members[0].random_state
        fitted = fitted.with_parts(Draws(draw_seed(None) if seed is None else int(seed)))
    adopt(ours, fitted, {k: deepcopy(v) for k, v in vars(model).items() if k in RESULTS})
    return ours


def _schema(model: Any, coded: dict[int, list[Any]]) -> Schema:
    names = tuple(map(str, getattr(model, "feature_names_in_", ()))) or None
    kinds: list[Kind] = [
        "category" if j in coded else "number" for j in range(model.n_features_in_)
    ]
    levels = {j: sort_levels(values) for j, values in coded.items()}
    schema = Schema(names, tuple(kinds), levels, dtype="float32")
    for j, values in coded.items():
        if odd := [level for level in values if plain(level) != level]:
            raise ValueError(
                f"Column {schema.label(j)} cannot be imported: its category {odd[0]!r} is neither "
                "text nor a number."
            )
    return schema


def _task(model: Any) -> Task:
    count = int(model.n_outputs_)
    if not is_classifier(model):
        return Regression(count)
    return Classification.of(
        tuple(map(np.array, [model.classes_] if count == 1 else model.classes_))
    )


def _tree(member: Any, schema: Schema, task: Task, coded: dict[int, list[Any]]) -> Trees:
    table, sets = sklearn_layout.read_tree(member)
    criterion = SYNONYMS.get(member.criterion, member.criterion)
    if not isinstance(criterion, str):
        raise ValueError("A tree with a criterion of your own cannot be imported.")
    if (table.weight <= 0).any():
        raise ValueError("A tree that was fitted with negative weights cannot be imported.")
    table, order = replace(table, threshold=_least_going_right(table.threshold)), []
    for j, levels in coded.items():
        sides = {node: left for node, left in sets.items() if table.column[node] == j}
        if (found := order_levels(table, sides, len(levels))) is None:
            raise ValueError(
                f"These trees cannot be imported: their splits on column {schema.label(j)} are "
                "sets that follow no one order of its categories, as a bagwood tree's do. Fit "
                "bagwood's estimator on the data instead."
            )
        table, places = found
        place_of = dict(zip(map(plain, levels), places, strict=True))
        order += [place_of[level] for level in schema.levels[j]]
    known = {
        "criterion": criterion,
        "n_outputs": task.count,
        "class_counts": task.class_counts,
        "n_levels": schema.n_levels,
        "level_order": np.array([order], np.int32),
        "leaf_data": (),
    }
    arrays: dict[str, Any] = {field.name: known.get(field.name) for field in fields(Trees)}
    underived = criterion == "absolute_error" or member.monotonic_cst is not None
    return table.to_tree(Trees(**arrays), keep_inner=underived)  # which fills in the others


def _least_going_right(thresholds: Floats) -> Floats:
    """The least x for which `float32(x) <= threshold` is false."""
    with np.errstate(over="ignore"):
        below = thresholds.astype(np.float32)
        below = np.where(below > thresholds, np.nextafter(below, -np.inf), below)
        middle = (below.astype(float) + np.nextafter(below, np.inf)) / 2
        # Halfway between two float32 numbers, rounding goes to the even one.
        return np.where(middle.astype(np.float32) == below, np.nextafter(middle, np.inf), middle)
