"""Every estimator, and each setting or kind of table that changes the work of a fit."""

from functools import partial
from typing import Any

import lightgbm
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import bagwood
from benchmarks.breadth.inputs import Inputs
from benchmarks.breadth.rows import SKLEARN, Call, Row, beside_sklearn, build

FOREST, REGRESSOR = "RandomForestClassifier", "RandomForestRegressor"
EXTRA, EXTRA_REGRESSOR = "ExtraTreesClassifier", "ExtraTreesRegressor"


def fitting(
    library: Any, inputs: Inputs, kind: str, y: str, X: str = "array", **params: Any
) -> Call:
    """`X`, `y`, `sample_weight` and `groups` name attributes of the inputs."""
    names = [name for name in ("sample_weight", "groups") if name in params]
    extras = {name: getattr(inputs, params.pop(name)) for name in names}
    if "monotonic_cst" in params:
        params["monotonic_cst"] = [1] + [0] * (inputs.size.columns - 1)
    model = build(library, kind, inputs, **params)
    return partial(model.fit, getattr(inputs, X), getattr(inputs, y), **extras)


def _name(kind: str, y: str, params: dict[str, Any]) -> str:
    settings = [f"{key}={value}" for key, value in params.items()]
    return ", ".join([f"fit {kind}", y.replace("_", " "), *settings])


def shared(kind: str, y: str, **params: Any) -> Row:
    return beside_sklearn(_name(kind, y, params), partial(fitting, kind=kind, y=y, **params))


def own(kind: str, y: str, **params: Any) -> Row:
    """A fit that scikit-learn lacks, beside its default forest on numbers."""
    plain = {"kind": FOREST, "y": "two_classes"}
    if y == "values":
        plain = {"kind": REGRESSOR, "y": y}
    ours = partial(fitting, bagwood, kind=kind, y=y, **params)
    theirs = partial(fitting, SKLEARN, **plain)
    return Row(_name(kind, y, params), ours, "scikit-learn's plain forest", theirs)


def auto(kind: str, y: str, **params: Any) -> Row:
    """AutoForest fits many boosters, so this is a baseline and not a race."""

    def theirs(inputs: Inputs) -> Call:
        model = getattr(lightgbm, kind.replace("AutoForest", "LGBM"))
        model = model(
            n_estimators=500, objective=params.get("loss"), n_jobs=inputs.threads, verbose=-1
        )
        return partial(model.fit, inputs.array, getattr(inputs, y))

    ours = partial(fitting, bagwood, kind=kind, y=y, **params)
    return Row(_name(kind, y, params), ours, "LightGBM, 500 rounds", theirs)


def fitting_effects(inputs: Inputs, treatment: str = "treated") -> Call:
    model = build(bagwood, "CausalForest", inputs)
    amounts = getattr(inputs, treatment)
    return partial(model.fit, inputs.array, inputs.values + amounts * inputs.z[:, 1], amounts)


def causal(treatment: str) -> Row:
    ours = partial(fitting_effects, treatment=treatment)
    theirs = partial(fitting, SKLEARN, kind=REGRESSOR, y="values")
    return Row(
        f"fit CausalForest, treatment={treatment}", ours, "scikit-learn's plain forest", theirs
    )


def tf_idf(inputs: Inputs) -> Call:
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), min_df=2), LogisticRegression(C=10))
    return partial(model.fit, inputs.reviews["review"], inputs.two_classes)


TF_IDF = "TF-IDF and logistic regression"
ON_WORDS: dict[str, Any] = {"kind": "AutoForestClassifier", "y": "two_classes", "X": "reviews"}

ROWS = [
    *(
        shared(kind, y)
        for kind in (FOREST, EXTRA)
        for y in ("two_classes", "rare", "classes", "many_classes", "labels")
    ),
    *(shared(kind, y) for kind in (REGRESSOR, EXTRA_REGRESSOR) for y in ("values", "outputs")),
    *(
        row
        for kind in (REGRESSOR, EXTRA_REGRESSOR)
        for row in (
            shared(kind, "counts", criterion="poisson"),
            shared(kind, "values", criterion="absolute_error", max_features=0.3),
            shared(kind, "values", monotonic_cst=1, max_features=0.3),
        )
    ),
    *(
        shared(kind, "classes", **params)
        for kind in (FOREST, EXTRA)
        for params in (
            {"criterion": "entropy"},
            {"X": "gaps"},
            {"X": "sparse"},
            {"sample_weight": "weights"},
            {"max_depth": 5},
        )
    ),
    *(shared(kind, "of_wide", X="wide") for kind in (FOREST, EXTRA)),
    *(
        shared(FOREST, "two_classes", **params)
        for params in (
            {"X": "doubles"},
            {"X": "pandas"},
            {"X": "polars"},
            {"criterion": "entropy"},
            {"monotonic_cst": 1},
            {"max_features": 1},
            {"max_features": None},
            {"max_leaf_nodes": 100},
            {"min_samples_leaf": 20},
            {"min_samples_split": 20},
            {"min_weight_fraction_leaf": 0.001},
            {"min_impurity_decrease": 0.0001},
            {"ccp_alpha": 0.0005},
            {"max_samples": 0.1},
            {"bootstrap": False},
            {"oob_score": True},
            {"class_weight": "balanced"},
            {"class_weight": "balanced_subsample"},
        )
    ),
    *(
        shared(REGRESSOR, "values", max_features=0.3, **params)
        for params in ({"X": "gaps"}, {"sample_weight": "weights"}, {"max_leaf_nodes": 100})
    ),
    shared("DecisionTreeClassifier", "classes"),
    shared("DecisionTreeClassifier", "classes", splitter="random"),
    shared("DecisionTreeRegressor", "values"),
    shared("BaggingClassifier", "two_classes", max_features=0.5),
    shared("BaggingRegressor", "values", max_samples=0.5),
    shared("AdaBoostClassifier", "two_classes"),
    shared("AdaBoostClassifier", "classes"),
    shared("AdaBoostRegressor", "values"),
    shared("IsolationForest", "values", n_estimators=100),
    shared("RandomTreesEmbedding", "values"),
    own(FOREST, "two_classes", X="text"),
    own(FOREST, "two_classes", groups="groups"),
    own(FOREST, "rare", sampling="balanced"),
    own(FOREST, "two_classes", uncertainty=True),
    own(FOREST, "two_classes", leaf_estimate="oob"),
    own(FOREST, "two_classes", max_features="oob"),
    own(REGRESSOR, "values", uncertainty=True),
    own("RandomSurvivalForest", "survival"),
    own("ExtraSurvivalTrees", "survival"),
    own("ForestImputer", "values", X="gaps"),
    own("ForestSelector", "two_classes"),
    own("ForestSelector", "values"),
    auto("AutoForestClassifier", "two_classes"),
    auto("AutoForestClassifier", "classes"),
    auto("AutoForestRegressor", "values"),
    auto("AutoForestRegressor", "counts", loss="poisson"),
    auto("AutoForestRegressor", "values", monotonic_cst=1),
    causal("treated"),
    causal("counts"),
    Row("fit AutoForest, free text", partial(fitting, bagwood, **ON_WORDS), TF_IDF, tf_idf),
]
