"""One decision tree."""

from typing import Any

from ..model.fitted import Fitted
from ..model.training import Training
from .settings import resolve, weigh_classes


def fit_tree(tree: Any, data: Training, seed: int, threads: int) -> Fitted:
    """`tree` has a decision tree's parameters."""
    settings, weights = resolve(tree, data), weigh_classes(tree, data, data.weights, by_rows=True)
    trees = data.grow(settings, seed, range(1), threads, weights=weights)
    return Fitted(data.schema, data.task, trees)
