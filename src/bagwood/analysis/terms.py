"""A model as a sum of trees. Explanations read `fitted.combine` here, and nowhere else."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.arrays import Floats
from ..engine.trees import Trees
from ..estimators.base import Model, fitted_of
from ..model.combine import Additive, Blended, Combine, MeanOfCounted, WeightedMedian, WeightedVote
from ..model.fitted import Fitted
from ..model.parts import Linear
from ..tasks import Classification, Embedding


@dataclass(frozen=True, eq=False, repr=False)
class Terms:
    """The model's scores are the sum of weights × trees."""

    trees: Trees
    weights: Floats
    has_link: bool  # whether probabilities are a function of the scores, and not the scores
    # SHAP values add up to scale × scores - shift, and to the last of them alone if `one_number`.
    one_number: bool
    scale: float = 1
    shift: float = 0
    # A blend's scores have these two terms as well, and are then clipped to any bounds.
    linear: Linear | None = None
    intercept: Floats | float = 0
    bounds: Floats | None = None


def terms_of(fitted: Fitted) -> Terms | None:
    """None if the model is no sum of our trees."""
    combine = fitted.combine
    if isinstance(combine, Blended):
        has_link, own = isinstance(fitted.task, Classification), combine.trees
        linear, intercept = combine.linear, combine.intercept
        bounds = combine.bounds if np.isfinite(combine.bounds).any() else None
        return Terms(own, combine.weights, has_link, own.scalar, 1, 0, linear, intercept, bounds)
    if not (isinstance(combine, Additive) and isinstance(trees := combine.members, Trees)):
        return None
    weights = np.ones(len(trees)) if combine.weights is None else combine.weights
    if isinstance(combine, WeightedVote):  # its decision function is linear in the scores
        n, others = trees.width, max(trees.width - 1, 1)
        scale, shift = (4, 2) if n == 2 else (n / others, 1 / others)
        return Terms(trees, weights / weights.sum(), True, n == 2, scale, shift)
    has_link = type(combine).link is not Combine.link
    return Terms(trees, weights / combine.divisor, has_link, trees.scalar)


def required_terms(model: Any, fitted: Fitted, function: str) -> Terms:
    if terms := terms_of(fitted):
        return terms
    if not isinstance(fitted.members, Trees):
        raise ValueError(
            f"{function} explains trees, but the members of this {type(model).__name__} are not."
        )
    reasons = {
        MeanOfCounted: "with leaf_estimate='oob' the trees that answer vary from row to row. Fit "
        "the model with leaf_estimate='in_bag'",
        WeightedMedian: "AdaBoostRegressor predicts their weighted median. "
        "shap.PermutationExplainer(model.predict, X) can estimate its values",
    }
    reason = reasons.get(type(fitted.combine), f"this {type(model).__name__} is not one")
    raise ValueError(f"{function} explains sums of trees, but {reason}.")


def check_ours(model: Any, function: str) -> Fitted:
    if not isinstance(model, Model):
        raise TypeError(
            f"{function} takes a bagwood model, not {type(model).__module__}."
            f"{type(model).__name__}. Convert scikit-learn's with bagwood.from_sklearn(model); "
            "of a pipeline, pass the last step and the transformed X."
        )
    if isinstance((fitted := fitted_of(model)).task, Embedding):
        raise ValueError(f"{function} explains predictions, and RandomTreesEmbedding makes none.")
    return fitted
