"""Fast, exact random forests, Bagging and AdaBoost, with out-of-bag analysis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import exports as _exports
from .exports import _new as _new
from .format import old_names as _old_names

__version__ = "0.3.0"

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "AutoForestClassifier",
    "AutoForestRegressor",
    "BaggingClassifier",
    "BaggingRegressor",
    "CausalForest",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraSurvivalTrees",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "ForestImputer",
    "ForestSelector",
    "IsolationForest",
    "OutOfBag",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RandomSurvivalForest",
    "RandomTreesEmbedding",
    "assess",
    "compare",
    "evaluate",
    "export_text",
    "from_sklearn",
    "load",
    "merge",
    "partial_dependence",
    "read_table",
    "shap_interaction_values",
    "shap_values",
    "to_onnx",
    "to_sklearn",
]

_MODULES = ("dask", "plot", "theory")

_old_names.install()

if TYPE_CHECKING:
    from .analysis.compare import compare
    from .analysis.dependence import partial_dependence
    from .analysis.out_of_bag import OutOfBag
    from .analysis.rules import export_text
    from .analysis.shap import shap_interaction_values, shap_values
    from .estimators.adaboost import AdaBoostClassifier, AdaBoostRegressor
    from .estimators.auto import AutoForestClassifier, AutoForestRegressor
    from .estimators.bagging import BaggingClassifier, BaggingRegressor
    from .estimators.causal import CausalForest
    from .estimators.embedding import RandomTreesEmbedding
    from .estimators.forest import (
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
    )
    from .estimators.imputer import ForestImputer
    from .estimators.isolation import IsolationForest
    from .estimators.loading import load
    from .estimators.merge import merge
    from .estimators.selector import ForestSelector
    from .estimators.survival import ExtraSurvivalTrees, RandomSurvivalForest
    from .estimators.tree import DecisionTreeClassifier, DecisionTreeRegressor
    from .interop.from_sklearn import from_sklearn
    from .interop.onnx_export import to_onnx
    from .interop.to_sklearn import to_sklearn
    from .judging.functions import assess, evaluate
    from .tables.reading import read_table
else:

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f".{name}", __name__)
        if name not in _exports.MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return _exports.find(name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
