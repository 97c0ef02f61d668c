"""Fast, exact random forests, Bagging and AdaBoost, with out-of-bag analysis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "BaggingClassifier",
    "BaggingRegressor",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "OutOfBag",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "compare",
    "export_text",
    "from_sklearn",
    "load",
    "shap_values",
    "to_onnx",
]

# Names load on first use, so that `bagwood --help` does not wait for scikit-learn.
_HOMES = {
    "AdaBoostClassifier": "estimators.adaboost",
    "AdaBoostRegressor": "estimators.adaboost",
    "BaggingClassifier": "estimators.bagging",
    "BaggingRegressor": "estimators.bagging",
    "DecisionTreeClassifier": "estimators.tree",
    "DecisionTreeRegressor": "estimators.tree",
    "ExtraTreesClassifier": "estimators.forest",
    "ExtraTreesRegressor": "estimators.forest",
    "OutOfBag": "analysis.out_of_bag",
    "RandomForestClassifier": "estimators.forest",
    "RandomForestRegressor": "estimators.forest",
    "compare": "analysis.compare",
    "export_text": "analysis.rules",
    "from_sklearn": "io.sklearn_import",
    "load": "io.model_file",
    "shap_values": "analysis.shap",
    "to_onnx": "io.onnx_export",
}
_MODULES = ("dask", "plot", "theory")

if TYPE_CHECKING:
    from .analysis.compare import compare
    from .analysis.out_of_bag import OutOfBag
    from .analysis.rules import export_text
    from .analysis.shap import shap_values
    from .estimators.adaboost import AdaBoostClassifier, AdaBoostRegressor
    from .estimators.bagging import BaggingClassifier, BaggingRegressor
    from .estimators.forest import (
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
    )
    from .estimators.tree import DecisionTreeClassifier, DecisionTreeRegressor
    from .io.model_file import load
    from .io.onnx_export import to_onnx
    from .io.sklearn_import import from_sklearn
else:

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
