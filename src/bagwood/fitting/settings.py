"""A tree's parameters, resolved against the data into the engine's settings."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ..checks import is_whole
from ..data.arrays import Floats
from ..data.schema import Schema
from ..data.weights import rescale
from ..engine.growing import NO_LIMIT, Settings
from ..model.training import Training
from ..tasks import Classification

# Friedman's improvement ranks splits exactly as squared error does.
SYNONYMS = {"log_loss": "entropy", "friedman_mse": "squared_error"}


def resolve(tree: BaseEstimator, data: Training, n_features: int | None = None) -> Settings:
    """`tree` has a decision tree's parameters, and may use `n_features` of the features."""
    n_rows = data.n_present
    if tree.criterion == "poisson" and (
        data.targets.min() < 0 or not data.targets.any(axis=0).all()
    ):
        raise ValueError("criterion='poisson' needs y to be 0 or more, and somewhere positive.")

    def rows(amount: float) -> int:
        return min(int(amount) if is_whole(amount) else math.ceil(amount * n_rows), NO_LIMIT)

    return Settings(
        criterion=SYNONYMS.get(tree.criterion, tree.criterion),
        max_features=count_features(tree.max_features, n_features or len(data.schema.features)),
        max_depth=min(int(tree.max_depth or NO_LIMIT), NO_LIMIT),
        max_leaves=min(int(tree.max_leaf_nodes or 0), NO_LIMIT),
        min_split_rows=rows(tree.min_samples_split),
        min_leaf_rows=rows(tree.min_samples_leaf),
        min_leaf_share=float(tree.min_weight_fraction_leaf),
        min_impurity_decrease=float(tree.min_impurity_decrease),
        random_cuts=tree.splitter == "random",
        monotonic=constraints(tree.monotonic_cst, data),
        ccp_alpha=float(tree.ccp_alpha),
    )


def count_features(max_features: float | str | None, n_columns: int) -> int:
    if max_features is None:
        return n_columns
    if isinstance(max_features, str):
        return max(
            math.isqrt(n_columns) if max_features == "sqrt" else n_columns.bit_length() - 1, 1
        )
    if is_whole(max_features):
        return min(int(max_features), n_columns)
    return max(int(max_features * n_columns), 1)


def weigh_classes(
    tree: BaseEstimator, data: Training, weights: Floats | None, *, by_rows: bool = False
) -> Floats | None:
    """These row weights, times the tree's `class_weight` if it has one.

    As in scikit-learn, "balanced" evens out a forest's classes by weight, and a tree's `by_rows`.
    """
    class_weight = getattr(tree, "class_weight", None)
    if class_weight is None or not isinstance(data.task, Classification):
        return weights
    sizes = np.sign(data.weights) if by_rows and data.weights is not None else data.weights
    by_class = data.task.class_weights(class_weight, data.targets, sizes)
    return rescale(by_class if weights is None else by_class * weights, "class_weight")


def constraints(given: Any, data: Training) -> tuple[int, ...]:
    """`monotonic_cst` by feature, or empty if none is constrained."""
    if given is None:
        return ()
    schema = data.schema
    signs = np.asarray(_by_position(given, schema) if isinstance(given, Mapping) else given)
    if signs.shape != (len(schema.kinds),) or not np.isin(signs, (-1, 0, 1)).all():
        raise ValueError(
            f"monotonic_cst must hold -1, 0 or 1 for each of X's {len(schema.kinds)} features."
        )
    if data.task.count > 1 or data.task.width > 2:
        raise ValueError("monotonic_cst is not supported with multiclass or multiple outputs.")
    for j, levels in schema.levels.items():
        if signs[j] and levels:
            raise ValueError(
                f"Column {schema.label(j)} is a category, so monotonic_cst cannot order it."
            )
    for j, part in schema.features.parts.values():  # which an earlier fit has left
        if signs[j]:
            raise ValueError(
                f"Column {schema.label(j)} is split by its {part}, against monotonic_cst."
            )
    return tuple(map(int, signs[schema.features.columns])) if signs.any() else ()


def _by_position(by_name: Mapping[str, int], schema: Schema) -> list[int]:
    if unknown := by_name.keys() - (schema.names or ()):
        raise ValueError(f"monotonic_cst names {unknown.pop()!r}, which is not a column of X.")
    return [by_name.get(name, 0) for name in schema.names or schema.kinds]
