"""What each parameter may be. A name means the same wherever it appears, with few exceptions."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from .. import limits
from ..checks import LARGEST_SEED, is_whole


class InvalidParameterError(ValueError, TypeError):
    """Both kinds of error, as in scikit-learn."""


@dataclass(frozen=True)
class Rule:
    text: str
    allows: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(f"{self.text} or {other.text}", lambda x: self.allows(x) or other.allows(x))


def whole(least: int, most: float = math.inf) -> Rule:
    span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
    return Rule(f"an integer {span}", lambda x: is_whole(x) and least <= x <= most)


def number(text: str, allows: Callable[[Any], bool]) -> Rule:
    return Rule(f"a number {text}", lambda x: isinstance(x, Real) and allows(x))


def share(text: str, allows: Callable[[Any], bool]) -> Rule:
    return Rule(
        f"a float in {text}",
        lambda x: isinstance(x, Real) and not isinstance(x, Integral) and allows(x),
    )


def one_of(*options: str) -> Rule:
    return Rule(", ".join(map(repr, options)), lambda x: isinstance(x, str) and x in options)


NONE = Rule("None", lambda x: x is None)
BOOLEAN = Rule("True or False", lambda x: isinstance(x, bool | np.bool_))
FRACTION = share("(0, 1]", lambda x: 0 < x <= 1)
NOT_NEGATIVE = number("of at least 0", lambda x: 0 <= x < math.inf)
LIST = Rule("a list", lambda x: hasattr(x, "__len__") and not isinstance(x, str | bytes | Mapping))
DICT = Rule("a dict", lambda x: isinstance(x, Mapping))

RULES = {
    "bootstrap": BOOLEAN,
    "bootstrap_features": BOOLEAN,
    "categorical_features": one_of("from_dtype") | LIST | NONE,
    "ccp_alpha": NOT_NEGATIVE,
    "class_weight": one_of("balanced") | DICT | LIST | NONE,
    "date_features": one_of("ordered", "calendar"),
    "estimator": NONE
    | Rule(
        "an estimator with fit and predict",
        lambda x: not isinstance(x, type) and hasattr(x, "fit") and hasattr(x, "predict"),
    ),
    "text_features": one_of("auto") | LIST | NONE,
    "handle_unknown": one_of("ignore", "warn", "error"),
    "leaf_estimate": one_of("in_bag", "oob"),
    "learning_rate": number("above 0", lambda x: 0 < x < math.inf),
    "loss": one_of("linear", "square", "exponential"),
    "max_depth": whole(1) | NONE,
    "max_features": whole(1) | FRACTION | one_of("sqrt", "log2") | NONE,
    "max_leaf_nodes": whole(2) | NONE,
    "max_samples": whole(1) | share("(0, inf)", lambda x: 0 < x < math.inf) | NONE,
    "min_impurity_decrease": NOT_NEGATIVE,
    "min_samples_leaf": whole(1) | share("(0, 1)", lambda x: 0 < x < 1),
    "min_samples_split": whole(2) | FRACTION,
    "min_weight_fraction_leaf": number("from 0 to 0.5", lambda x: 0 <= x <= 0.5),
    "monotonic_cst": LIST | DICT | NONE,
    "n_estimators": whole(1, limits.MEMBERS),
    "n_jobs": Rule("an integer other than 0", lambda x: is_whole(x) and x != 0) | NONE,
    "oob_score": BOOLEAN
    | Rule("a metric", callable)
    | Rule("a scorer's name", lambda x: isinstance(x, str)),
    "random_state": whole(0, LARGEST_SEED)
    | Rule(
        "a NumPy RandomState or Generator",
        lambda x: isinstance(x, np.random.RandomState | np.random.Generator),
    )
    | NONE,
    "sampling": one_of("uniform", "stratified", "balanced"),
    "splitter": one_of("best", "random"),
    "uncertainty": BOOLEAN,
    "verbose": BOOLEAN | whole(0),
    "voting": one_of("soft", "hard"),
    "warm_start": BOOLEAN,
}
CLASSIFIER_RULES = RULES | {"criterion": one_of("gini", "entropy", "log_loss")}
REGRESSOR_RULES = RULES | {
    "criterion": one_of("squared_error", "absolute_error", "poisson", "friedman_mse")
}
AVERAGING_RULES = {"n_estimators": RULES["n_estimators"] | one_of("auto")}


def check_parameters(estimator: Any, rules: Mapping[str, Rule]) -> None:
    """Parameters that a subclass adds have no rule, and are not checked."""
    for name, rule in rules.items():
        if name in vars(estimator) and not rule.allows(value := getattr(estimator, name)):
            raise InvalidParameterError(
                f"The {name!r} parameter of {type(estimator).__name__} must be {rule.text}. "
                f"Got {value!r} instead."
            )


def draw_seed(random_state: Any) -> int:
    """None draws from NumPy's global state, so that `np.random.seed` works as in scikit-learn."""
    if is_whole(random_state):
        return int(random_state)
    return int.from_bytes((random_state or np.random).bytes(8), "little")
