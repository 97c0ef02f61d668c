"""Which models can be explained, and why the others cannot."""

from typing import Any

from ..engine.trees import Trees
from ..estimators.base import Model, fitted_of
from ..estimators.standalone import refuse_transformer
from ..model.fitted import Fitted
from ..model.parts import Additive
from ..tasks import Embedding


def sum_of_trees(model: Model, fitted: Fitted, function: str) -> Additive:
    if not isinstance(fitted.members, Trees):
        raise ValueError(
            f"{function} explains trees, but the estimators of this {type(model).__name__} are not."
        )
    if not isinstance(fitted.combine, Additive):
        raise ValueError(f"{function} explains sums of trees, but {fitted.combine.obstacle}.")
    return fitted.combine


def check_ours(model: Any, function: str) -> Fitted:
    refuse_transformer(model, function)
    if not isinstance(model, Model):
        raise TypeError(
            f"{function} takes a bagwood model, not {type(model).__module__}."
            f"{type(model).__name__}. Convert scikit-learn's with bagwood.from_sklearn(model); "
            "of a pipeline, pass the last step and the transformed X."
        )
    if isinstance((fitted := fitted_of(model)).task, Embedding):
        raise ValueError(f"{function} explains predictions, and RandomTreesEmbedding makes none.")
    return fitted
