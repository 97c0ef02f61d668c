"""Small models of every kind, for the tests of files, pickles and exports."""

import warnings
from dataclasses import fields, is_dataclass
from functools import cache

import numpy as np
import pandas as pd
import sklearn.tree

import bagwood as bw


def table(n_rows=120, seed=0):
    """Every kind of column. Saved models were fitted on these bits, so they must never change."""
    random = np.random.RandomState(seed)

    def draw(count):
        return random.randint(count, size=n_rows, dtype=np.int64)

    size, town, day = draw(1000), draw(6), draw(400)
    frame = pd.DataFrame(
        {
            "size": np.where(draw(8), size / 10, np.nan),
            "town": np.where(draw(9), np.array(["a", "b", "c", "d", "é", "北"])[town], None),
            "day": pd.to_datetime(day, unit="D").where(draw(9) > 0),
            "wait": pd.to_timedelta(draw(50), unit="s"),
            "grade": pd.Categorical(np.where(draw(9), draw(4), np.nan)),
            "label": draw(2) > 0,
        }
    )
    return frame, size / 8 + town % 3 * 40 + day / 4 + draw(60)


def targets(values):
    classes = np.array(["low", "mid", "top"])[np.digitize(values, [150, 210])]
    return {
        "value": values,
        "values": np.column_stack([values, values % 7]),
        "class": classes,
        "times": np.column_stack([values % 3 < 2, values // 5]),
        "binary": values > 180,
        "classes": np.column_stack([np.digitize(values, [150, 210]), values % 2 < 1]),
    }


_FEW = {"n_estimators": 5}
RECIPES = {
    "tree": (bw.DecisionTreeClassifier(), "class"),
    "stump": (bw.DecisionTreeRegressor(min_samples_split=1000), "value"),
    "pruned": (bw.DecisionTreeRegressor(ccp_alpha=5.0), "value"),
    "best_first": (bw.DecisionTreeClassifier(max_leaf_nodes=9, criterion="entropy"), "classes"),
    "forest": (bw.RandomForestClassifier(20, oob_score=True, min_samples_leaf=3), "class"),
    "regression": (bw.RandomForestRegressor(20, oob_score=True), "value"),
    "outputs": (bw.RandomForestRegressor(**_FEW, criterion="poisson"), "values"),
    "medians": (bw.RandomForestRegressor(**_FEW, criterion="absolute_error"), "value"),
    "monotonic": (bw.RandomForestClassifier(**_FEW, monotonic_cst={"size": 1}), "binary"),
    "balanced": (
        bw.RandomForestClassifier(**_FEW, sampling="balanced", voting="hard", max_depth=3),
        "class",
    ),
    "weighted": (bw.ExtraTreesClassifier(**_FEW, class_weight={False: 0.3, True: 1.7}), "binary"),
    "by_weight": (bw.RandomForestClassifier(**_FEW, class_weight={"low": 9}), "class"),
    "extra": (bw.ExtraTreesRegressor(**_FEW, max_samples=0.6), "value"),
    "posteriors": (bw.RandomForestClassifier(**_FEW, leaf_estimate="oob"), "class"),
    "sets": (bw.RandomForestClassifier(20, uncertainty=True), "class"),
    "intervals": (bw.RandomForestRegressor(20, uncertainty=True, leaf_estimate="oob"), "value"),
    "tuned": (bw.RandomForestRegressor(8, max_features="oob", min_samples_leaf="oob"), "value"),
    "bagging": (
        bw.BaggingClassifier(
            sklearn.tree.DecisionTreeClassifier(max_depth=4),
            **_FEW,
            max_features=0.7,
            bootstrap_features=True,
        ),
        "class",
    ),
    "grouped": (bw.BaggingRegressor(bw.DecisionTreeRegressor(max_depth=4), **_FEW), "value"),
    "adaboost": (bw.AdaBoostClassifier(n_estimators=8), "class"),
    "adaboost_binary": (bw.AdaBoostClassifier(n_estimators=8), "binary"),
    "calendar": (
        bw.BaggingRegressor(**_FEW, max_features=0.7, date_features="calendar"),
        "value",
    ),
    "merged": (bw.RandomForestRegressor(**_FEW, max_depth=4), "value"),
    "auto": (bw.AutoForestClassifier(), "class"),
    "auto_binary": (bw.AutoForestClassifier(), "binary"),
    "auto_regression": (bw.AutoForestRegressor(), "value"),
    "auto_tweedie": (bw.AutoForestRegressor(loss="tweedie", monotonic_cst={"size": 1}), "value"),
    "auto_text": (bw.AutoForestClassifier(text_features=["town"]), "class"),
    "adaboost_r2": (bw.AdaBoostRegressor(**_FEW), "value"),
    "survival": (bw.RandomSurvivalForest(**_FEW), "times"),
    "causal": (bw.CausalForest(8), "value"),
}
WITHOUT_TARGET = {
    "isolation": (
        bw.IsolationForest(**_FEW, max_samples=40, max_features=4, contamination=0.1),
        "",
    ),
    "embedding": (bw.RandomTreesEmbedding(**_FEW), ""),
}
EVERY = RECIPES | WITHOUT_TARGET


def training(name):
    X, values = table()
    return X, targets(values).get(EVERY[name][1])


@cache
def fitted(name):
    """Shared between tests, which must not change it."""
    X, y = training(name)
    model = sklearn.clone(EVERY[name][0]).set_params(random_state=1)
    if name == "merged":
        return bw.merge([sklearn.clone(model).set_params(random_state=k).fit(X, y) for k in (1, 2)])
    if name == "causal":
        treated = np.arange(len(y)) % 2
        return model.fit(X, y + 2 * treated * X["size"].fillna(0), np.where(treated, "yes", "no"))
    return model.fit(X, y, **({"groups": np.arange(len(y)) // 3} if name == "grouped" else {}))


@cache
def selector_of_table():
    """It predicts nothing, so it is not among the recipes."""
    return bw.ForestSelector(random_state=1).fit(*table())


def new_rows(n_rows=60):
    """With levels that no model has seen."""
    X = table(n_rows, seed=1)[0]
    X.loc[::7, "town"] = "elsewhere"
    X["grade"] = X["grade"].astype(float).mask(X.index % 5 == 0, 17.0)
    return X


def answers(model, X):
    """All that a model says of some rows, by method."""
    found = {x: getattr(model, x)(X) for x in ("predict", "score_samples") if hasattr(model, x)}
    if hasattr(model, "predict_proba"):
        shares = model.predict_proba(X)
        found["predict_proba"] = np.hstack(shares) if isinstance(shares, list) else shares
    if hasattr(model, "predict_survival_function"):
        found["survival"] = model.predict_survival_function(X, times=[20, 30, 40])
    if hasattr(model, "average_effect"):
        found["average_effect"] = np.array([model.average_effect().lower])
    if hasattr(model, "apply"):
        found["apply"] = model.apply(X)
    if getattr(model, "uncertainty", hasattr(model, "components_")):
        with warnings.catch_warnings(action="ignore"):
            if hasattr(model, "predict_set"):
                found["predict_set"] = model.predict_set(X)
            else:
                found["predict_interval"] = model.predict_interval(X)
            if hasattr(model, "predict_quantiles"):
                found["predict_quantiles"] = model.predict_quantiles(X, [0.2, 0.5])
    return found


def assert_same(one, other, where="model"):
    """Equal in type and in every bit, all the way down."""
    assert type(one) is type(other), where
    if isinstance(one, sklearn.base.BaseEstimator):
        one, other = (
            {k: v for k, v in vars(x).items() if k != "_cache" and v is not None}
            for x in (one, other)
        )
    elif is_dataclass(one):
        one, other = ({f.name: getattr(x, f.name) for f in fields(x)} for x in (one, other))
    if isinstance(one, dict):
        assert one.keys() == other.keys(), where
        for key in one:
            assert_same(one[key], other[key], f"{where}.{key}")
    elif isinstance(one, np.ndarray):
        assert (one.dtype, one.shape) == (other.dtype, other.shape), where
        if one.dtype.kind in "OT":
            assert_same(one.tolist(), other.tolist(), where)
        else:
            assert one.tobytes() == other.tobytes(), where
    elif isinstance(one, list | tuple):
        for k, pair in enumerate(zip(one, other, strict=True)):
            assert_same(*pair, f"{where}[{k}]")
    else:
        assert one == other or (one != one and other != other), where
