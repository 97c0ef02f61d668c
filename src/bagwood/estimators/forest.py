"""Random forests and extra trees."""

from typing import Any

from sklearn import ensemble

from ..model.parts.tuning import TUNABLE
from .averaging import ATTRIBUTES, AUTO
from .dependence import Recursion
from .docstrings import documented, extended
from .forest_base import ForestClassifier, ForestRegressor

_TUNED = """\
    max_features_, min_samples_leaf_ : int
        The values in use. Defined only if either parameter is "oob".
    tuning_results_ : dict of ndarray
        Every `max_features` and `min_samples_leaf` that "oob" tried, with its expected `loss`.
"""
_documented = documented(
    ATTRIBUTES + _TUNED,
    n_estimators=AUTO,
    **{name: extended(name, "oob", "chooses it by out-of-bag loss.") for name in TUNABLE},
)


@_documented
class RandomForestClassifier(ForestClassifier):
    """Breiman's random forest for classification.

    Each tree grows on its own bootstrap sample, and each node takes the exact best split of a few
    columns drawn at random. The trees vote.
    """

    def __init__(
        self,
        n_estimators: int | str = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        date_features: str = "ordered",
        handle_unknown: str = "ignore",
        voting: str = "soft",
        sampling: str = "uniform",
        leaf_estimate: str = "in_bag",
        uncertainty: bool = False,
    ) -> None:
        self._keep(locals())


@_documented
class RandomForestRegressor(ForestRegressor, Recursion):
    """Breiman's random forest for regression.

    Each tree grows on its own bootstrap sample, and each node takes the exact best split of the
    columns that it draws. The trees' predictions are averaged.
    """

    def __init__(
        self,
        n_estimators: int | str = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        date_features: str = "ordered",
        handle_unknown: str = "ignore",
        leaf_estimate: str = "in_bag",
        uncertainty: bool = False,
    ) -> None:
        self._keep(locals())


@_documented
class ExtraTreesClassifier(ForestClassifier):
    """Extremely randomised trees for classification: each candidate column is cut at random."""

    _splitter = "random"

    def __init__(
        self,
        n_estimators: int | str = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        date_features: str = "ordered",
        handle_unknown: str = "ignore",
        voting: str = "soft",
        sampling: str = "uniform",
        leaf_estimate: str = "in_bag",
        uncertainty: bool = False,
    ) -> None:
        self._keep(locals())


@_documented
class ExtraTreesRegressor(ForestRegressor):
    """Extremely randomised trees for regression: each candidate column is cut at random."""

    _splitter = "random"

    def __init__(
        self,
        n_estimators: int | str = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        date_features: str = "ordered",
        handle_unknown: str = "ignore",
        leaf_estimate: str = "in_bag",
        uncertainty: bool = False,
    ) -> None:
        self._keep(locals())


# Other packages then take ours as they are: see `readers.py`.
ensemble.RandomForestClassifier.register(RandomForestClassifier)
ensemble.RandomForestRegressor.register(RandomForestRegressor)
ensemble.ExtraTreesClassifier.register(ExtraTreesClassifier)
ensemble.ExtraTreesRegressor.register(ExtraTreesRegressor)
