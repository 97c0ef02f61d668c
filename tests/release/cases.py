"""The fits that the release pickled. A case is never changed."""

from dataclasses import dataclass

from sklearn.base import clone

import bagwood as bw

from . import learners, tables


@dataclass
class Case:
    model: object
    target: str
    features: str = "numbers"
    given: tuple[str, ...] = ()  # what else `fit` gets: see tables.fit_arguments
    then: dict | None = None  # parameters to set before a second fit
    n_rows: int = 60

    def training(self):
        return tables.features(self.features, self.n_rows), tables.target(self.target, self.n_rows)

    def new_rows(self, n_rows=30):
        return tables.features(self.features, n_rows, 1), tables.target(self.target, n_rows, 1)

    def unfitted(self):
        return clone(self.model).set_params(random_state=1)

    def fit(self, model=None):
        model = self.unfitted() if model is None else model
        given = tables.fit_arguments(self.given, self.n_rows)
        model.fit(*self.training(), **given)
        if self.then:
            model.set_params(**self.then).fit(*self.training(), **given)
        return model


CASES = {}


def family(prefix, kind, usual_target, **usual):
    """A function that adds a case of this estimator, from its settings and its parameters."""

    def add(name, target=usual_target, features="numbers", *given, then=None, **own):
        model = kind(**usual | own)
        assert f"{prefix}.{name}" not in CASES
        CASES[f"{prefix}.{name}"] = Case(model, target, features, given, then)

    return add


add = family("tree_classifier", bw.DecisionTreeClassifier, "class")
add("best_first", "classes", "frame", max_leaf_nodes=9)
add("pruned", "class", "frame", ccp_alpha=0.01, class_weight="balanced")

add = family("tree_regressor", bw.DecisionTreeRegressor, "value")
add("medians", "value", "gaps", "weights", criterion="absolute_error")
add("monotonic", "value", "frame", monotonic_cst={"size": 1, "day": -1})

add = family("forest_classifier", bw.RandomForestClassifier, "class", n_estimators=6)
add("frame", "class", "frame", oob_score=True)
add("binary", "binary", oob_score="roc_auc", n_jobs=2)
add("outputs", "classes", "gaps", oob_score=True, min_samples_leaf=3)
add("groups", "class", "frame", "groups", "whole_weights", max_samples=0.7)
add("balanced", "binary", "numbers", "weights", sampling="balanced")
add("hard", "class", "frame", voting="hard", max_depth=3, oob_score=True)
add("sparse", "class", "csr", oob_score=True)
add("oob_leaves", "class", "frame", leaf_estimate="oob", oob_score=True)
add("sets", n_estimators=20, uncertainty=True)
add("warm_start", warm_start=True, oob_score=True, then={"n_estimators": 11})

add = family("forest_regressor", bw.RandomForestRegressor, "value", n_estimators=6)
add("default", n_estimators=40, oob_score=True)
add("frame", "value", "frame", oob_score="neg_mean_absolute_error")
add("weights", "value", "numbers", "weights", "groups", oob_score=True)
add("sizes", min_samples_leaf=5, max_depth=4, max_samples=1.5)
add("sparse", "value", "csc", min_samples_leaf=2)
add("oob_leaves", "value", "numbers", "weights", leaf_estimate="oob", oob_score=True)
add("intervals_oob_leaves", n_estimators=20, uncertainty=True, leaf_estimate="oob")
add("tuned", "value", "frame", max_features="oob", min_samples_leaf="oob")

add = family("extra_classifier", bw.ExtraTreesClassifier, "class", n_estimators=6)
add("outputs", "classes", "csr", max_leaf_nodes=10)

add = family("extra_regressor", bw.ExtraTreesRegressor, "value", n_estimators=6)
add("subsample", "value", "float32", max_samples=0.6, oob_score=True)

add = family("bagging_classifier", bw.BaggingClassifier, "class", n_estimators=6)
add("frame", "binary", "frame", "weights", max_features=0.7)
add("learner", estimator=learners.SoftCellClassifier(), max_features=4, oob_score=True)
add("learner_hard", "binary", estimator=learners.SoftCellClassifier(), voting="hard")
add("of_forests", "class", "frame", estimator=bw.ExtraTreesClassifier(2), n_estimators=3)

add = family("bagging_regressor", bw.BaggingRegressor, "value", n_estimators=6)
add("groups", "value", "frame", "groups", estimator=bw.DecisionTreeRegressor(max_depth=4))
add("outputs", "values", "gaps", max_features=0.5, bootstrap_features=True, max_samples=80)
add("warm_start", warm_start=True, max_features=4, then={"n_estimators": 9})
add("learner", "value", "numbers", "weights", estimator=learners.CellRegressor())

add = family("adaboost_classifier", bw.AdaBoostClassifier, "class", n_estimators=6)
add("binary", "binary", "frame", "weights", learning_rate=0.5)
add("deeper", "many", "gaps", estimator=bw.DecisionTreeClassifier(max_depth=2, max_features=3))
add("learner", estimator=learners.CellClassifier())

add = family("adaboost_regressor", bw.AdaBoostRegressor, "value", n_estimators=6)
add("square", "value", "frame", "weights", loss="square", learning_rate=0.5)
