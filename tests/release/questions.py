"""What is asked of each public object: {quantity: a function that gives its value}.

A question that the release refused, such as `predict_proba` of a regressor, has no record, and so
is never asked again. Later releases are free to answer it.

Two arrays of `tree_` now refuse where they would mislead: `threshold` in a tree that splits on
levels or dates, and `value` in a member of an ensemble with hard votes or out-of-bag leaves. Their
recorded numbers are then compared with what the tree stores. `export_text` is asked to round as
the release did."""

from contextlib import suppress
from functools import cache, partial
from operator import attrgetter

import numpy as np

import bagwood as bw
from bagwood.estimators.structure import TreeStructure

FITTED = """classes_ n_classes_ n_outputs_ n_features_in_ feature_names_in_ feature_importances_
    max_features_ min_samples_leaf_ n_estimators_ tuning_results_ estimators_samples_
    estimators_features_ oob_score_ oob_decision_function_ oob_prediction_ estimator_weights_
    estimator_errors_"""
PREDICTIONS = """predict predict_proba predict_log_proba decision_function apply decision_path
    predict_set predict_interval staged_predict staged_predict_proba staged_decision_function"""
NODES = """children_left children_right feature threshold missing_go_to_left impurity value
    n_node_samples weighted_n_node_samples oob_count oob_value"""
SIZES = "node_count capacity n_leaves max_depth n_features n_outputs n_classes max_n_classes"
RESULTS = {
    "importance": "names mean std_error metric",
    "diversity": """n_members member_error ensemble_error strength correlation bound
        independent_error hoeffding_bound error_curve""",
    "neighbors": "indices proximity",
    "shap_values": "values base_values names output_names",
    "scores": "name n_estimators scores mean std seconds",
}


def attributes(get, names, prefix=""):
    """Questions about what `get()` returns. It is called once, and only if one is asked."""
    get = cache(get)
    return {prefix + name: lambda name=name: getattr(get(), name) for name in names.split()}


def calls(subject, names, *arguments):
    return {name: lambda name=name: getattr(subject, name)(*arguments) for name in names.split()}


def of_result(kind, get):
    return attributes(get, RESULTS[kind], f"{kind}.")


def array_of(tree, name):
    try:
        return getattr(tree, name)
    except ValueError as error:
        assert "to_frame" in str(error)
    if name == "value":
        return TreeStructure(tree._fitted).value
    assert name == "threshold"
    stored = tree._table.threshold.copy()
    for column, origin in tree._schema.origins.items():
        stored[tree.feature == column] += float(origin)
    below = np.where(np.isinf(stored), stored, np.nextafter(stored, -np.inf))
    return np.where(tree.children_left < 0, -2, below)


def rounded_text(tree, digits=6, max_levels=20, **options):
    """The release did not say which thresholds it had rounded."""
    text = bw.export_text(tree, digits=digits, max_levels=max_levels, **options)
    return text.replace(" about ", " ")


def of_model(model, X, y):
    asked = attributes(lambda: model, FITTED) | calls(model, PREDICTIONS, X)
    asked |= calls(model, "score staged_score", X, y)
    asked |= of_result("shap_values", lambda: bw.shap_values(model, X))
    asked["predict_quantiles"] = lambda: model.predict_quantiles(X, [0.5, 0.05, 0.8])
    if hasattr(model, "tree_"):
        asked |= calls(model, "get_depth get_n_leaves") | of_tree(model.tree_, X)
        asked["export_text"] = lambda: rounded_text(model)
        asked["export_text.short"] = lambda: rounded_text(
            model, max_depth=2, digits=3, max_levels=2, show_missing=True
        )
    else:
        asked |= of_members(model.estimators_, X)
    return asked


def of_members(members, X):
    def ends(name):
        return [array_of(members[t].tree_, name) for t in (0, -1)]

    names = ("threshold", "value", "oob_count", "oob_value")
    return {f"estimators_.tree_.{name}": partial(ends, name) for name in names} | {
        "estimators_.length": lambda: len(members),
        "estimators_.predict": lambda: members[-1].predict(X),
        "estimators_.export_text": lambda: rounded_text(members[0], max_depth=3),
    }


def of_tree(tree, X):
    def left_levels():
        found = {}
        for node in np.flatnonzero(tree.children_left >= 0).tolist():
            with suppress(ValueError):  # not a split on a category
                found[node] = tree.left_levels(node)
        return found

    asked = {name: partial(array_of, tree, name) for name in NODES.split()}
    asked |= calls(tree, "apply predict decision_path", X)
    asked |= calls(tree, "compute_node_depths compute_feature_importances")
    asked |= {"left_levels": left_levels, "sizes": lambda: attrgetter(*SIZES.split())(tree)}
    return {f"tree_.{name}": ask for name, ask in asked.items()}


def of_out_of_bag(oob):
    asked = attributes(lambda: oob, "metric prediction counts")
    asked |= calls(oob, "score curve member_scores outliers")
    asked |= of_result("importance", oob.importance) | of_result("diversity", oob.diversity)
    asked |= of_result("neighbors", lambda: oob.neighbors(3))
    asked["score.custom"] = lambda: oob.score(_own_metric)
    asked["curve.custom"] = lambda: oob.curve(_own_metric)
    asked["member_scores.custom"] = lambda: oob.member_scores(_own_metric)
    asked["importance.custom"] = lambda: oob.importance(_own_metric).mean
    return {f"OutOfBag.{name}": ask for name, ask in asked.items()}


def _own_metric(truth, predicted, sample_weight=None):
    wrong = abs(truth - predicted) if truth.dtype.kind == "f" else truth != predicted
    return -np.average(wrong.reshape(len(wrong), -1).mean(axis=1), weights=sample_weight)
