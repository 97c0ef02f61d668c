"""One of each kind of object that users pickle, and an answer from each."""

import numpy as np
import pandas as pd

import bagwood as bw

ROWS = np.arange(40)
X = pd.DataFrame(
    {
        "size": ROWS * 7 % 23 / 2,
        "shop": np.array(["north", "south", "mill"])[ROWS % 3],
        "day": pd.date_range("2021-03-01", periods=40, freq="31h", tz="Europe/Paris"),
    }
)
AMOUNTS = X["size"].to_numpy() + ROWS % 3
CLASSES = AMOUNTS > 6
TIMES = pd.DataFrame({"event": ROWS % 4 > 0, "time": AMOUNTS + 1})
GAPPY = X.assign(size=X["size"].where(ROWS % 5 > 0))


def make():
    settings = {"n_estimators": 4, "random_state": 0}
    made = {"ForestImputer": bw.ForestImputer(**settings).fit(GAPPY)}
    for name in bw.__all__:
        y = {"Classifier": CLASSES, "Regressor": AMOUNTS, "Survival": TIMES}
        y = next((values for word, values in y.items() if word in name), None)
        if y is not None or name in ("IsolationForest", "RandomTreesEmbedding"):
            model = getattr(bw, name)()
            known = {k: x for k, x in settings.items() if k in model.get_params()}
            made[name] = model.set_params(**known).fit(X, y)
    forest = bw.RandomForestRegressor(12, date_features="calendar", random_state=0).fit(X, AMOUNTS)
    oob, survival = bw.OutOfBag(forest, X, AMOUNTS), made["RandomSurvivalForest"]
    causal = bw.CausalForest(**settings).fit(X, AMOUNTS + ROWS % 2, ROWS % 2, propensity=0.5)
    return made | {
        "CausalForest": causal,
        "AverageEffect": causal.average_effect(),
        "Heterogeneity": causal.heterogeneity(),
        "EffectAssessment": bw.assess(causal, X, AMOUNTS + ROWS % 2),
        "ForestSelector": bw.ForestSelector(random_state=0).fit(X, AMOUNTS),
        "OutOfBag": oob,
        "Importance": oob.importance(),
        "Diversity": oob.diversity(),
        "Neighbors": oob.neighbors(2),
        "TreeStructure": forest[0].tree_,
        "SurvivalTree": survival[0],
        "StepFunction": survival.predict_survival_function(X[:1])[0],
        "ShapValues": bw.shap_values(forest, X[:3]),
        "ShapInteractionValues": bw.shap_interaction_values(forest, X[:2]),
        "PartialDependence": bw.partial_dependence(forest, X, "size"),
        "Assessment": bw.assess(forest, X, AMOUNTS),
        "Comparison": bw.compare(X, AMOUNTS, [forest], cv=2),
    }


def answer(name, thing):
    """As an array of floats."""
    match name:
        case "ForestImputer":
            return thing.transform(GAPPY)["size"].to_numpy()
        case "ForestSelector":
            return thing.p_values_
        case "AverageEffect":
            return np.array([thing.estimate, thing.lower, thing.upper])
        case "Heterogeneity":
            return thing.effects
        case "RandomTreesEmbedding":
            return thing.transform(X).toarray()
        case "IsolationForest":
            return thing.decision_function(X)
        case "StepFunction":
            return thing(thing.x)
        case "TreeStructure":
            return thing.predict(X)
        case "ShapValues":
            return np.stack([thing.values, thing.to_shap().data])
        case "ShapInteractionValues":
            return thing.values
    if hasattr(thing, "predict"):
        return getattr(thing, "predict_proba", thing.predict)(X)
    return thing.to_frame("pandas").select_dtypes("number").to_numpy(float)
