"""Our fitted models, as scikit-learn's own."""

from collections.abc import Mapping
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import sklearn.ensemble
import sklearn.tree
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .. import exports
from ..engine.nodes import NodeTable, float32_below, parents
from ..engine.trees import FLAG_BITS, Trees
from ..estimators import sklearn_layout
from ..estimators.adaboost import AdaBoost
from ..estimators.bagging import Bagging
from ..estimators.base import Model, fitted_of
from ..estimators.embedding import RandomTreesEmbedding
from ..estimators.ensemble import Ensemble, has_own_columns
from ..estimators.forest_base import Forest
from ..estimators.isolation import IsolationForest
from ..estimators.members import seed_of
from ..estimators.random_trees import RandomTrees
from ..estimators.readers import split_obstacle
from ..estimators.standalone import refuse_transformer
from ..estimators.tree import DecisionTree
from ..fitting.settings import count_features
from ..format.model_file import RESULTS
from ..model.combine import MeanOfCounted
from ..model.fitted import Fitted
from ..model.learners import Learners
from ..model.merging import members_of
from ..model.parts import AdaBoostWeights
from ..tasks import Classification


def to_sklearn(model: Any) -> Any:
    """Turn a fitted model into scikit-learn's own, for packages that take no other.

    It predicts the same on float32 input, and its nodes keep their numbers. scikit-learn rounds
    other input to float32 first. The bootstrap samples are not converted.

    Parameters
    ----------
    model : estimator or Pipeline
        A tree, a forest, Bagging or AdaBoost. It is not changed. In a pipeline, each such step is
        converted, and the other steps are shared with the result.

    Returns
    -------
    estimator or Pipeline
        The scikit-learn estimator of the same name, with the parameters that both have.

    Raises
    ------
    ValueError
        If scikit-learn could not give the model's predictions, as for categories, dates, and
        numbers that float32 cannot tell apart, such as seconds since 1970. A `threshold_`,
        ``leaf_estimate="oob"`` and a subclass with its own `predict` are refused too. So is
        Bagging of other estimators that was fitted on a frame, votes hard, or needs its labels to
        be 0, 1, 2 and so on. The message says why.
    """
    refuse_transformer(model, "to_sklearn")
    if not isinstance(model, Model | Pipeline):
        raise TypeError(
            f"to_sklearn takes a bagwood model or a Pipeline, not {type(model).__module__}."
            f"{type(model).__name__}."
        )
    sklearn_layout.check_layout()
    return _convert(model)


def _convert(model: Any) -> Any:
    """Anything that is not ours stays as it is."""
    if isinstance(model, Pipeline):
        pipeline = copy(model)
        pipeline.steps = [(name, _convert(step)) for name, step in model.steps]
        return pipeline
    if not isinstance(model, Model):
        return model
    theirs = _unfitted(model)
    fitted = fitted_of(model)
    _check(model, fitted)
    if isinstance(model, DecisionTree):
        return _fill_tree(theirs, fitted, model.max_features)
    _describe(theirs, fitted)
    vars(theirs).update({k: deepcopy(x) for k, x in vars(model).items() if k in RESULTS})
    theirs.estimator_ = _unfitted(model.estimator_)
    theirs.estimators_ = _members(model, fitted, theirs)
    if boosting := fitted.find(AdaBoostWeights):
        weights = boosting.member_weights(len(fitted.members))
        theirs.estimator_weights_ = np.pad(weights, (0, len(boosting.weights) - len(weights)))
        theirs.estimator_errors_ = np.array(boosting.errors)
        return theirs
    theirs.n_estimators = len(fitted.members)
    if isinstance(model, Bagging):
        theirs.estimators_features_ = model.estimators_features_
    elif isinstance(model, IsolationForest):
        for name in ("estimators_features_", "max_samples_", "offset_"):
            setattr(theirs, name, getattr(model, name))
        sklearn_layout.write_isolation(theirs)
    elif isinstance(model, RandomTreesEmbedding):
        theirs.one_hot_encoder_ = model.one_hot_encoder_
        sklearn_layout.write_embedding(theirs)
    else:  # either may have been "oob"
        theirs.max_features = theirs.estimator_.max_features
        theirs.min_samples_leaf = theirs.estimator_.min_samples_leaf
    return theirs


def _refusal(model: Model, reason: str, advice: str = "") -> ValueError:
    return ValueError(f"scikit-learn cannot hold this {type(model).__name__}: {reason}.{advice}")


def _check(model: Model, fitted: Fitted) -> None:
    more = ("score_samples", "transform") if isinstance(model, RandomTrees) else ()
    for name in ("predict", "predict_proba", *more):
        if not getattr(model, name, model.save).__module__.startswith("bagwood."):
            raise _refusal(model, f"it has its own {name}")
    if fitted.threshold is not None:
        advice = (
            " Set it to None, and wrap the result in"
            " sklearn.model_selection.FixedThresholdClassifier."
        )
        raise _refusal(model, "it has a threshold_", advice)
    if not isinstance(fitted.members, Trees):
        return
    obstacle = split_obstacle(fitted, range(len(fitted.schema.kinds))) or _blurring(fitted)
    if isinstance(fitted.combine, MeanOfCounted):
        obstacle = 'it has leaf_estimate="oob"'
    if obstacle:
        advice = " Use bagwood.to_onnx, bagwood.shap_values or bagwood.plot.tree on it instead."
        raise _refusal(model, obstacle, advice)


def _blurring(fitted: Fitted) -> str | None:
    """Why rounding to float32 would change many predictions, as for seconds since 1970.

    A split that rounds onto its parent has a branch that no row can then take. Any deep model of
    continuous values has a few of those, so it takes one split in a hundred."""
    nodes, parent = fitted.trees.nodes, parents(fitted.trees)
    splits = np.flatnonzero((nodes["left"] > 0) & (parent >= 0))
    column, cut = nodes["test"] >> FLAG_BITS, float32_below(nodes["threshold"])
    lost = splits[(column[splits] == column[parent[splits]]) & (cut[splits] == cut[parent[splits]])]
    if len(lost) <= len(splits) / 100:
        return None
    label = fitted.schema.label(int(np.bincount(column[lost]).argmax()))
    return f"it rounds X to float32, which cannot tell the values of column {label} apart"


def _unfitted(model: Any) -> Any:
    """scikit-learn's estimator of the same name, with the parameters that it knows."""
    if not isinstance(model, Model):
        return clone(model, safe=False)
    name = next((kind.__name__ for kind in type(model).__mro__ if exports.is_estimator(kind)), "")
    kind = getattr(sklearn.tree, name, None) or getattr(sklearn.ensemble, name, None)
    if kind is None or not isinstance(
        model, DecisionTree | Forest | Bagging | AdaBoost | RandomTrees
    ):
        raise _refusal(model, "it has no such estimator")
    theirs = kind()
    ours = model.get_params(deep=False)
    shared = theirs.get_params(deep=False).keys() & ours.keys() - {"categorical_features"}
    parameters = {key: deepcopy(ours[key]) for key in shared - {"estimator"}}
    if ours.get("estimator") is not None:
        parameters["estimator"] = _unfitted(ours["estimator"])
    if parameters.get("max_samples", 1) is None:  # which older Bagging spells 1.0
        del parameters["max_samples"]
    if isinstance(parameters.get("oob_score"), str):  # scikit-learn takes no scorer's name
        parameters["oob_score"] = True
    return theirs.set_params(**parameters)


def _describe(theirs: Any, fitted: Fitted) -> None:
    """Set the attributes that say what the columns, outputs and classes are."""
    schema, task = fitted.schema, fitted.task
    theirs.n_features_in_, theirs.n_outputs_ = len(schema.kinds), task.count
    if schema.names:
        theirs.feature_names_in_ = np.array(schema.names, object)
    if isinstance(signs := getattr(theirs, "monotonic_cst", None), Mapping):
        theirs.monotonic_cst = [signs.get(name, 0) for name in schema.names or ()] or None
    if isinstance(task, Classification):
        theirs.classes_ = deepcopy(task.labels)
        theirs.n_classes_ = task.width if task.count == 1 else np.array(task.class_counts)
    sklearn_layout.write_no_categories(theirs)


def _fill_tree(theirs: Any, fitted: Fitted, max_features: Any, *, hard: bool = False) -> Any:
    tree = fitted.trees
    _describe(theirs, fitted)
    theirs.max_features_ = count_features(max_features, theirs.n_features_in_)
    table = NodeTable.of(tree)
    value = np.array(table.value[:])
    if hard:
        value[table.left < 0] = tree.votes(value[table.left < 0])
    table = replace(table, threshold=float32_below(table.threshold).astype(float))
    sklearn_layout.write_tree(theirs, table, fitted.task.by_output(value), int(tree.depth[0]))
    return theirs


def _members(model: Ensemble, fitted: Fitted, theirs: Any) -> list[Any]:
    """scikit-learn gives its members arrays. Except in AdaBoost, they number the classes."""
    if isinstance(fitted.members, Learners):
        _check_learners(model, fitted, fitted.members)
        return [_convert(deepcopy(learner)) for learner in fitted.members.fitted]
    learner, task, members = theirs.estimator_, fitted.task, []
    if task.classifies and not isinstance(model, AdaBoost):
        task = task.numbered()
        learner = clone(learner).set_params(class_weight=None)  # whose keys are labels
    trees = fitted.split(has_own_columns(model))
    for tree, source in zip(trees, members_of(fitted), strict=True):
        # From an ordinary seed, or from None, forestci and rfpimp would draw a false bag.
        member = clone(learner).set_params(random_state=seed_of(source))
        unnamed = replace(tree, schema=replace(tree.schema, names=None), task=task)
        members.append(_fill_tree(member, unnamed, learner.max_features, hard=fitted.hard))
    return members


def _check_learners(model: Model, fitted: Fitted, members: Learners) -> None:
    if fitted.schema.names and not isinstance(model, AdaBoost):
        raise _refusal(model, "its estimators were fitted on a frame, and would be given arrays")
    if isinstance(model, AdaBoost) or not fitted.task.classifies:
        return
    labels = fitted.task.classes[0]
    numbered = labels.dtype.kind in "iu" and labels.tolist() == list(range(len(labels)))
    for learner in members.fitted:
        soft = hasattr(learner, "predict_proba")
        if soft and fitted.hard:
            raise _refusal(model, 'it has voting="hard"')
        if not numbered and not (soft and len(learner.classes_) == len(labels)):
            raise _refusal(model, "its estimators need the classes to be 0, 1, 2 and so on")
