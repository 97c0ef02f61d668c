"""The fits whose results are recorded. A case is never changed: add another."""

from dataclasses import dataclass

import sklearn.tree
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
    oob: bool = False  # whether to record what OutOfBag says
    n_rows: int = 120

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

    def out_of_bag(self, model):
        weights = tables.fit_arguments(self.given, self.n_rows).get("sample_weight")
        return bw.OutOfBag(model, *self.training(), weights)


CASES = {}


def family(prefix, kind, usual_target, **usual):
    """A function that adds a case of this estimator, from its settings and its parameters."""

    def add(name, target=usual_target, features="numbers", *given, then=None, oob=False, **own):
        model = kind(**usual | own)
        assert f"{prefix}.{name}" not in CASES
        CASES[f"{prefix}.{name}"] = Case(model, target, features, given, then, oob)

    return add


add = family("tree_classifier", bw.DecisionTreeClassifier, "class")
add("default")
add("entropy", "many", criterion="entropy")
add("log_loss", "binary", "gaps", "weights", criterion="log_loss")
add("random", "class", "frame", splitter="random")
add("depth", "many", "float32", max_depth=3, max_features="log2")
add("sizes", "class", "integers", min_samples_split=12, min_samples_leaf=0.03)
add("weight_fraction", "class", "numbers", "weights", min_weight_fraction_leaf=0.05)
add("best_first", "classes", "frame", max_leaf_nodes=9)
add("pruned", "class", "frame", ccp_alpha=0.01, class_weight="balanced")
add("class_weights", "classes", class_weight=[{0: 1, 1: 2, 2: 0.5}, {0: 3, 1: 1}])
add("monotonic", "binary", "gaps", monotonic_cst=[1, 0, 1, 0, -1, 0])
add("categories", "many", categorical_features=[1, 5], min_impurity_decrease=0.005)
add("sparse", "class", "csc")

add = family("tree_regressor", bw.DecisionTreeRegressor, "value")
add("default")
add("root_only", min_samples_split=1000)
add("frame", "value", "frame", "weights")
add("friedman", criterion="friedman_mse", min_impurity_decrease=2.0)
add("medians", "value", "gaps", "weights", criterion="absolute_error")
add("medians_outputs", "values", "frame", criterion="absolute_error", max_depth=4)
add("poisson", "counts", "frame", criterion="poisson")
add("random", "values", "gaps", splitter="random", max_features=0.5)
add("best_first", max_leaf_nodes=12, min_samples_split=0.1)
add("pruned", "value", "csr", ccp_alpha=5.0)
add("monotonic", "value", "frame", monotonic_cst={"size": 1, "day": -1})
add("offset", "offset", min_samples_leaf=3)

add = family("forest_classifier", bw.RandomForestClassifier, "class", n_estimators=6)
add("default", n_estimators=100, oob_score=True)
add("frame", "class", "frame", oob=True, oob_score=True)
add("binary", "binary", oob=True, oob_score="roc_auc", n_jobs=2)
add("entropy", "many", "wide", criterion="entropy", max_features=0.5)
add("outputs", "classes", "gaps", oob=True, oob_score=True, min_samples_leaf=3)
add("weights", "class", "numbers", "weights", oob=True, oob_score=True, max_depth=4)
add("groups", "class", "frame", "groups", "whole_weights", oob=True, max_samples=0.7)
add("no_bootstrap", "class", "float32", bootstrap=False, max_features=3)
add("sizes", min_samples_split=0.1, min_weight_fraction_leaf=0.02, max_samples=50)
add("best_first", max_leaf_nodes=8, min_impurity_decrease=0.002)
add("pruned", ccp_alpha=0.02, max_features=None)
add("class_weights", "binary", class_weight={False: 0.3, True: 1.7}, oob_score=True)
add("balanced_weights", class_weight="balanced")
add("balanced_subsample", class_weight="balanced_subsample")
add("stratified", sampling="stratified", oob_score=True)
add("balanced", "binary", "numbers", "weights", sampling="balanced", oob=True)
add("hard", "class", "frame", voting="hard", max_depth=3, oob=True, oob_score=True)
add("monotonic", "binary", "frame", monotonic_cst={"size": 1})
add("categories", "binary", "integers", categorical_features=[1, 5])
add("sparse", "class", "csr", oob=True, oob_score=True)
add("oob_leaves", "class", "frame", leaf_estimate="oob", oob=True, oob_score=True)
add("oob_leaves_hard", "binary", "numbers", "groups", leaf_estimate="oob", voting="hard")
add("sets", n_estimators=20, uncertainty=True)
add("sets_weights", "binary", "frame", "weights", n_estimators=20, uncertainty=True)
add("warm_start", warm_start=True, oob_score=True, then={"n_estimators": 11}, oob=True)
add("warm_start_deeper", warm_start=True, max_depth=2, then={"n_estimators": 9, "max_depth": 5})
add("auto", n_estimators="auto", max_depth=3)
add("tuned", max_features="oob", min_samples_leaf="oob")

add = family("forest_regressor", bw.RandomForestRegressor, "value", n_estimators=6)
add("default", n_estimators=40, oob_score=True)
add("frame", "value", "frame", oob=True, oob_score="neg_mean_absolute_error")
add("outputs", "values", "gaps", oob=True, oob_score=True)
add("weights", "value", "numbers", "weights", "groups", oob=True, oob_score=True)
add("medians", "value", "frame", criterion="absolute_error", max_features="sqrt")
add("poisson", "values", "numbers", "whole_weights", criterion="poisson")
add("friedman", "value", "wide", criterion="friedman_mse", max_features="log2")
add("sizes", min_samples_leaf=5, max_depth=4, max_samples=1.5)
add("pruned", max_leaf_nodes=20, ccp_alpha=10.0, bootstrap=False, max_features=2)
add("monotonic", monotonic_cst=[1, 0, 1, 0, 0, -1])
add("sparse", "value", "csc", min_samples_leaf=2)
add("offset", "offset", "float32", oob_score=True)
add("oob_leaves", "value", "numbers", "weights", leaf_estimate="oob", oob=True, oob_score=True)
add("intervals", "value", "frame", n_estimators=20, uncertainty=True, min_samples_leaf=3)
add("intervals_groups", "value", "numbers", "groups", "weights", n_estimators=20, uncertainty=True)
add("intervals_oob_leaves", n_estimators=20, uncertainty=True, leaf_estimate="oob")
add("warm_start", warm_start=True, uncertainty=True, leaf_estimate="oob", then={"n_estimators": 15})
add("auto", n_estimators="auto", max_depth=2)
add("tuned", "value", "frame", max_features="oob", min_samples_leaf="oob")
add("tuned_leaf", "value", "numbers", "weights", min_samples_leaf="oob")

add = family("extra_classifier", bw.ExtraTreesClassifier, "class", n_estimators=6)
add("default")
add("frame", "binary", "frame", "weights", criterion="entropy", class_weight="balanced")
add("bootstrap", "many", "gaps", bootstrap=True, oob_score=True, oob=True)
add("outputs", "classes", "csr", max_leaf_nodes=10)
add("monotonic", "binary", monotonic_cst=[1, 0, 0, 0, 0, 0], voting="hard")
add("sets", n_estimators=20, bootstrap=True, uncertainty=True, leaf_estimate="oob")
add("tuned", bootstrap=True, sampling="stratified", max_features="oob")

add = family("extra_regressor", bw.ExtraTreesRegressor, "value", n_estimators=6)
add("default")
add("frame", "values", "frame", min_samples_leaf=3, max_features=0.5)
add("subsample", "value", "float32", max_samples=0.6, oob_score=True, oob=True)
add("medians", "value", "gaps", criterion="absolute_error", max_depth=5)
add("poisson", "counts", "csc", "weights", criterion="poisson")
add("intervals", n_estimators=20, bootstrap=True, uncertainty=True)
add("warm_start", warm_start=True, then={"n_estimators": 9})

add = family("bagging_classifier", bw.BaggingClassifier, "class", n_estimators=6)
add("default", n_estimators=10, oob_score=True)
add("frame", "binary", "frame", "weights", max_features=0.7, oob=True)
add("patches", max_samples=0.6, max_features=4, bootstrap=False, oob_score=True)
add("repeated_columns", "class", "csr", bootstrap_features=True, oob=True)
add("sklearn_tree", estimator=sklearn.tree.DecisionTreeClassifier(max_depth=3), voting="hard")
add("oob_leaves", leaf_estimate="oob", sampling="balanced", oob_score=True)
add("auto", estimator=bw.DecisionTreeClassifier(max_depth=2), n_estimators="auto")
add("learner", estimator=learners.SoftCellClassifier(), max_features=4, oob=True, oob_score=True)
add("learner_hard", "binary", estimator=learners.SoftCellClassifier(), voting="hard")
add("learner_votes", "class", "numbers", "weights", estimator=learners.CellClassifier(), oob=True)
add("of_forests", "class", "frame", estimator=bw.ExtraTreesClassifier(2), n_estimators=3)

add = family("bagging_regressor", bw.BaggingRegressor, "value", n_estimators=6)
add("default", n_estimators=10, oob_score=True)
add("groups", "value", "frame", "groups", estimator=bw.DecisionTreeRegressor(max_depth=4), oob=True)
add("outputs", "values", "gaps", max_features=0.5, bootstrap_features=True, max_samples=80)
add("oob_leaves", leaf_estimate="oob", max_features=5, oob=True)
add("warm_start", warm_start=True, max_features=4, then={"n_estimators": 9})
add("learner", "value", "numbers", "weights", estimator=learners.CellRegressor(), oob=True)
add("learner_unweighted", estimator=learners.UnweightedCellRegressor(), oob_score=True)

add = family("adaboost_classifier", bw.AdaBoostClassifier, "class", n_estimators=6)
add("default", n_estimators=20)
add("binary", "binary", "frame", "weights", learning_rate=0.5)
add("deeper", "many", "gaps", estimator=bw.DecisionTreeClassifier(max_depth=2, max_features=3))
add("perfect", estimator=bw.DecisionTreeClassifier())
add("sparse", "binary", "csr")
add("learner", estimator=learners.CellClassifier())

add = family("adaboost_regressor", bw.AdaBoostRegressor, "value", n_estimators=6)
add("default")
add("square", "value", "frame", "weights", loss="square", learning_rate=0.5)
add("exponential", loss="exponential", estimator=sklearn.tree.DecisionTreeRegressor(max_depth=2))
add("categories", categorical_features=[1])
add("learner", estimator=learners.UnweightedCellRegressor())
