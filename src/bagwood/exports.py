"""The public names, and where each is defined. They load on first use, so that `bagwood --help`
does not wait for scikit-learn."""

from importlib import import_module
from typing import Any, SupportsIndex

# A model file names its class by these names, and loading can make no other.
ESTIMATORS = {
    "AdaBoostClassifier": "estimators.adaboost",
    "AdaBoostRegressor": "estimators.adaboost",
    "AutoForestClassifier": "estimators.auto",
    "AutoForestRegressor": "estimators.auto",
    "BaggingClassifier": "estimators.bagging",
    "BaggingRegressor": "estimators.bagging",
    "CausalForest": "estimators.causal",
    "DecisionTreeClassifier": "estimators.tree",
    "DecisionTreeRegressor": "estimators.tree",
    "ExtraSurvivalTrees": "estimators.survival",
    "ExtraTreesClassifier": "estimators.forest",
    "ExtraTreesRegressor": "estimators.forest",
    "ForestImputer": "estimators.imputer",
    "ForestSelector": "estimators.selector",
    "IsolationForest": "estimators.isolation",
    "RandomForestClassifier": "estimators.forest",
    "RandomForestRegressor": "estimators.forest",
    "RandomSurvivalForest": "estimators.survival",
    "RandomTreesEmbedding": "estimators.embedding",
}
MODULE_OF = ESTIMATORS | {
    "OutOfBag": "analysis.out_of_bag",
    "assess": "judging.functions",
    "compare": "analysis.compare",
    "evaluate": "judging.functions",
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
# Not public, but users pickle them.
_PICKLED = MODULE_OF | {
    "Assessment": "judging.result",
    "AverageEffect": "model.effects",
    "Calendar": "data.calendar",
    "Comparison": "analysis.compare",
    "Diversity": "analysis.diversity",
    "EffectAssessment": "judging.causal",
    "Estimate": "model.effects",
    "Heterogeneity": "model.effects",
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
    "Words": "data.words",
}


def find(name: str) -> Any:
    return getattr(import_module(f"bagwood.{_PICKLED[name]}"), name)


class PickledByName:
    """Its pickle holds the name of its class and no module, so that the class can move."""

    __slots__ = ()

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        reduced: Any = super().__reduce_ex__(max(int(protocol), 2))
        kind = type(self)
        if kind.__module__ != f"bagwood.{_PICKLED.get(kind.__name__)}":  # a user's subclass
            return reduced
        _, (_, *arguments), *state = reduced
        return _new, (kind.__name__, *arguments), *state


def _new(name: str, *arguments: Any) -> Any:
    kind = find(name)
    return kind.__new__(kind, *arguments)


_new.__module__ = "bagwood"  # which is all that a pickle names


def is_estimator(kind: type) -> bool:
    """Whether this is one of our estimators itself, and not a subclass."""
    return kind.__name__ in ESTIMATORS and find(kind.__name__) is kind
