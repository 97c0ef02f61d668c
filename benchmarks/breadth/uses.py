"""Every method and function that takes a fitted model."""

import pickle
from collections.abc import Callable
from functools import partial
from typing import Any

import catboost
import joblib
import shap
from sklearn import inspection, tree

import bagwood
from benchmarks.breadth.fits import (
    FOREST,
    ON_WORDS,
    REGRESSOR,
    TF_IDF,
    fitting,
    fitting_effects,
    tf_idf,
)
from benchmarks.breadth.inputs import Inputs
from benchmarks.breadth.rows import SKLEARN, Call, Job, Row, beside_sklearn, fitted

Use = Callable[[Any, Any], object]  # of a model and its table

EXPLAINED = 20  # rows
TREE = "DecisionTreeClassifier"


def using(
    library: Any,
    inputs: Inputs,
    use: Use,
    kind: str = FOREST,
    y: str = "two_classes",
    X: str = "array",
    first_time: bool = False,
    **params: Any,
) -> Call:
    """With `first_time`, the model has nothing cached from an earlier use."""
    model = fitted(library, kind, inputs, X, y, **params)
    if first_time:
        model = pickle.loads(pickle.dumps(model))
    return partial(use, model, getattr(inputs, X))


def shared(name: str, use: Use, **which: Any) -> Row:
    return beside_sklearn(name, partial(using, use=use, **which))


def method(name: str, kind: str = FOREST, y: str = "two_classes", X: str = "array") -> Row:
    def use(model: Any, X: Any) -> object:
        result = getattr(model, name)(X)
        return list(result) if name.startswith("staged") else result

    return shared(f"{kind}.{name}, {y.replace('_', ' ')}, X={X}", use, kind=kind, y=y, X=X)


def pair(name: str, use: Use, against: str, their_use: Use, **which: Any) -> Row:
    """Each library's own way to the same result."""
    ours = partial(using, bagwood, use=use, **which)
    return Row(name, ours, against, partial(using, SKLEARN, use=their_use, **which))


def own(name: str, use: Use, **which: Any) -> Row:
    """Something that scikit-learn lacks, beside the time that it takes to fit a forest."""
    return beside_fit(name, partial(using, bagwood, use=use, **which))


def beside_fit(name: str, ours: Job) -> Row:
    theirs = partial(fitting, SKLEARN, kind=FOREST, y="two_classes")
    return Row(name, ours, "scikit-learn's plain forest", theirs)


def with_target(name: str, use: Callable[[Any, Any, Any], object]) -> Row:
    def ours(inputs: Inputs) -> Call:
        return using(bagwood, inputs, lambda model, X: use(model, X, inputs.two_classes))

    return beside_fit(name, ours)


def out_of_bag(name: str, use: Use) -> Row:
    return with_target(f"OutOfBag.{name}", lambda m, X, y: use(bagwood.OutOfBag(m, X, y), X))


def of_effects(name: str, use: Use) -> Row:
    def ours(inputs: Inputs) -> Call:
        if "effects" not in inputs.models:
            inputs.models["effects"] = fitting_effects(inputs)()
        return partial(use, inputs.models["effects"], inputs.array)

    return beside_fit(f"CausalForest.{name}", ours)


def saving(library: Any, inputs: Inputs) -> Call:
    model = fitted(library, REGRESSOR, inputs, "array", "values")
    if library is bagwood:
        return partial(model.save, inputs.folder / "forest.bagwood")
    return partial(joblib.dump, model, inputs.folder / "forest.joblib")


def loading(library: Any, inputs: Inputs) -> Call:
    saving(library, inputs)()
    if library is bagwood:
        return partial(bagwood.load, inputs.folder / "forest.bagwood")
    return partial(joblib.load, inputs.folder / "forest.joblib")


def unpickling(library: Any, inputs: Inputs) -> Call:
    model = fitted(library, REGRESSOR, inputs, "array", "values")
    return partial(pickle.loads, pickle.dumps(model))


def importance(library: Any, inputs: Inputs) -> Call:
    X, y = inputs.array, inputs.two_classes
    model = fitted(library, FOREST, inputs, "array", "two_classes")
    if library is bagwood:
        return lambda: bagwood.OutOfBag(model, X, y).importance()
    return partial(inspection.permutation_importance, model, X, y, n_repeats=1)


def auto_predicting(kind: str, y: str) -> Row:
    def theirs(inputs: Inputs) -> Call:
        if (kind, y) not in inputs.models:
            model = getattr(catboost, kind.replace("AutoForest", "CatBoost"))
            model = model(thread_count=inputs.threads, verbose=0, allow_writing_files=False)
            inputs.models[kind, y] = model.fit(inputs.array, getattr(inputs, y))
        return partial(inputs.models[kind, y].predict, inputs.array, thread_count=inputs.threads)

    ours = partial(using, bagwood, use=lambda model, X: model.predict(X), kind=kind, y=y)
    return Row(f"{kind}.predict, {y.replace('_', ' ')}", ours, "CatBoost", theirs)


def predicting_words() -> Row:
    def theirs(inputs: Inputs) -> Call:
        if TF_IDF not in inputs.models:
            inputs.models[TF_IDF] = tf_idf(inputs)()
        return partial(inputs.models[TF_IDF].predict, inputs.reviews["review"])

    ours = partial(using, bagwood, use=lambda model, X: model.predict(X), **ON_WORDS)
    return Row("AutoForest's predict, free text", ours, TF_IDF, theirs)


def _dependence(columns: list[int]) -> Row:
    return pair(
        f"partial_dependence of {len(columns)}",
        lambda model, X: bagwood.partial_dependence(model, X[:1000], columns, grid=10),
        "scikit-learn",
        lambda model, X: inspection.partial_dependence(
            model, X[:1000], columns, grid_resolution=10
        ),
    )


_VALUES: dict[str, Any] = {"kind": REGRESSOR, "y": "values"}
_SURVIVAL: dict[str, Any] = {"kind": "RandomSurvivalForest", "y": "survival"}
_AUTO: dict[str, Any] = {"kind": "AutoForestRegressor", "y": "values"}

ROWS = [
    *(method(name) for name in ("predict", "predict_proba", "apply", "decision_path")),
    *(method("predict", X=X) for X in ("doubles", "pandas", "polars", "gaps", "sparse")),
    *(method("predict", y=y) for y in ("many_classes", "labels")),
    *(method("predict", REGRESSOR, y) for y in ("values", "outputs")),
    method("predict", FOREST, "of_wide", "wide"),
    method("predict", TREE),
    method("decision_path", TREE),
    method("predict", "BaggingClassifier"),
    method("predict", "AdaBoostClassifier"),
    method("staged_predict", "AdaBoostClassifier"),
    method("predict", "AdaBoostRegressor", "values"),
    method("staged_predict", "AdaBoostRegressor", "values"),
    method("score_samples", "IsolationForest"),
    method("transform", "RandomTreesEmbedding"),
    shared("predict one row", lambda model, X: model.predict(X[:1])),
    shared("predict one row of a frame", lambda model, X: model.predict(X[:1]), X="pandas"),
    shared("each member's predict", lambda m, X: [x.predict(X) for x in m.estimators_], **_VALUES),
    shared("estimators_samples_", lambda model, _: model.estimators_samples_, first_time=True),
    shared("feature_importances_", lambda model, _: model.feature_importances_, first_time=True),
    shared(
        "feature_importances_, values",
        lambda model, _: model.feature_importances_,
        first_time=True,
        **_VALUES,
    ),
    shared("shap.TreeExplainer", lambda model, _: shap.TreeExplainer(model), first_time=True),
    shared("pickle.dumps", lambda model, _: pickle.dumps(model), **_VALUES),
    beside_sklearn("pickle.loads", unpickling),
    beside_sklearn("save, or joblib.dump", saving),
    beside_sklearn("load, or joblib.load", loading),
    beside_sklearn("permutation importance", importance),
    *map(_dependence, ([0], [0, 1])),
    pair(
        "export_text",
        lambda model, _: bagwood.export_text(model),
        "scikit-learn",
        lambda model, _: tree.export_text(model),
        kind=TREE,
    ),
    pair(
        "shap_values",
        lambda model, X: bagwood.shap_values(model, X[:EXPLAINED]),
        "shap",
        lambda model, X: shap.TreeExplainer(model).shap_values(X[:EXPLAINED]),
    ),
    pair(
        "shap_interaction_values",
        lambda model, X: bagwood.shap_interaction_values(model, X[:2]),
        "shap",
        lambda model, X: shap.TreeExplainer(model).shap_interaction_values(X[:2]),
    ),
    auto_predicting("AutoForestClassifier", "two_classes"),
    auto_predicting("AutoForestRegressor", "values"),
    predicting_words(),
    own("AutoForest's shap_values", lambda m, X: bagwood.shap_values(m, X[:EXPLAINED]), **_AUTO),
    own("AutoForest's predict_interval", lambda model, X: model.predict_interval(X), **_AUTO),
    own("predict, X=text", lambda model, X: model.predict(X), X="text"),
    own("predict_set", lambda model, X: model.predict_set(X), uncertainty=True),
    own("predict_interval", lambda m, X: m.predict_interval(X), uncertainty=True, **_VALUES),
    own("predict_quantiles", lambda m, X: m.predict_quantiles(X, 0.9), uncertainty=True, **_VALUES),
    own("survival curves", lambda m, X: m.predict_survival_function(X[:100]), **_SURVIVAL),
    own("ForestImputer.transform", lambda m, X: m.transform(X), kind="ForestImputer", X="gaps"),
    own("merge", lambda model, _: bagwood.merge([model, model])),
    own("to_onnx", lambda model, _: bagwood.to_onnx(model)),
    own("to_sklearn", lambda model, _: bagwood.to_sklearn(model), first_time=True),
    beside_fit("from_sklearn", partial(using, SKLEARN, use=lambda m, _: bagwood.from_sklearn(m))),
    of_effects("predict", lambda model, X: model.predict(X)),
    of_effects("predict_interval", lambda model, X: model.predict_interval(X)),
    of_effects("heterogeneity", lambda model, _: model.heterogeneity()),
    out_of_bag("curve", lambda oob, _: oob.curve()),
    out_of_bag("importance, conditional", lambda oob, _: oob.importance(conditional=True)),
    out_of_bag("importance, together", lambda oob, _: oob.importance(together={"a": [0, 1, 2]})),
    out_of_bag("diversity", lambda oob, _: oob.diversity()),
    out_of_bag("neighbors", lambda oob, _: oob.neighbors()),
    out_of_bag("outliers", lambda oob, _: oob.outliers()),
    out_of_bag("standard_error", lambda oob, X: oob.standard_error(X[:100])),
]
