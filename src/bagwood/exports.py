"""The public names, and where each is defined. They load on first use, so that `bagwood --help`
does not wait for scikit-learn."""

from importlib import import_module
from typing import Any

# A model file names its class by these names, and loading can make no other.
ESTIMATORS = {
    "AdaBoostClassifier": "estimators.adaboost",
    "AdaBoostRegressor": "estimators.adaboost",
    "AutoForestClassifier": "estimators.auto",
    "AutoForestRegressor": "estimators.auto",
    "BaggingClassifier": "estimators.bagging",
    "BaggingRegressor": "estimators.bagging",
    "DecisionTreeClassifier": "estimators.tree",
    "DecisionTreeRegressor": "estimators.tree",
    "ExtraSurvivalTrees": "estimators.survival",
    "ExtraTreesClassifier": "estimators.forest",
    "ExtraTreesRegressor": "estimators.forest",
    "ForestImputer": "estimators.imputer",
    "IsolationForest": "estimators.isolation",
    "RandomForestClassifier": "estimators.forest",
    "RandomForestRegressor": "estimators.forest",
    "RandomSurvivalForest": "estimators.survival",
    "RandomTreesEmbedding": "estimators.embedding",
}
MODULE_OF = ESTIMATORS | {
    "OutOfBag": "analysis.out_of_bag",
    "compare": "analysis.compare",
    "export_text": "analysis.rules",
    "from_sklearn": "interop.from_sklearn",
    "load": "estimators.loading",
    "merge": "estimators.merge",
    "partial_dependence": "analysis.dependence",
    "read_table": "tables.reading",
    "shap_interaction_values": "analysis.shap",
    "shap_values": "analysis.shap",
    "to_onnx": "interop.onnx_export",
    "to_sklearn": "interop.to_sklearn",
}
# Not public, but users pickle them. A pickle names each as `bagwood.Name`, so that it can move.
MODULE_OF |= {
    "Calendar": "data.calendar",
    "Comparison": "analysis.compare",
    "Diversity": "analysis.diversity",
    "Importance": "analysis.importance",
    "ModelScores": "analysis.compare",
    "Neighbors": "analysis.neighbors",
    "PartialDependence": "analysis.dependence",
    "Schema": "data.schema",
    "ShapInteractionValues": "analysis.shap",
    "ShapValues": "analysis.shap",
    "StepFunction": "model.step_function",
    "SurvivalTree": "estimators.survival",
    "TreeStructure": "estimators.structure",
}


def find(name: str) -> Any:
    found = getattr(import_module(f"bagwood.{MODULE_OF[name]}"), name)
    claim(found)
    return found


def claim(thing: Any) -> None:
    """Have pickles name a class or function as `bagwood.Name`, if it is one of the above."""
    if thing.__module__ == f"bagwood.{MODULE_OF.get(thing.__name__)}":
        thing.__module__ = "bagwood"


def is_estimator(kind: type) -> bool:
    """Whether this is one of our estimators itself, and not a subclass."""
    return kind.__name__ in ESTIMATORS and find(kind.__name__) is kind
