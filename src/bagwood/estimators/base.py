"""An estimator is its parameters and one `Fitted`. This is the shell that all of them share.

The functions at the end are how other packages reach into one.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from inspect import signature
from operator import is_not
from types import UnionType
from typing import IO, Any, ClassVar, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from .. import exports
from ..checks import State, require
from ..data.arrays import Floats
from ..data.calendar import Calendar
from ..data.tables import count_rows
from ..data.to_html import to_html
from ..engine.threads import count_threads, passes_on
from ..engine.trees import Trees
from ..exports import PickledByName
from ..format.model_file import RESULTS, SavedModel
from ..format.pickles import from_pickle, to_pickle
from ..format.state import pack, unpack
from ..format.versions import reporting_damage
from ..model.fitted import Fitted
from ..model.learners import Rows
from ..model.parts import Part, Threshold
from ..model.training import Reader
from ..tasks import Classification, Regression, Task
from .describing import advising_pickle, describe
from .parameters import CLASSIFIER_RULES, REGRESSOR_RULES, RULES, Rule, check_parameters
from .summary import summarise

T = TypeVar("T")


class Model(PickledByName, BaseEstimator):
    _task: ClassVar[type[Task]]
    _rules: ClassVar[Mapping[str, Rule]]
    _parts: ClassVar[tuple[type[Part], ...]] = ()  # those that every fit leaves
    _optional_parts: ClassVar[tuple[type[Part], ...]] = ()
    _members: ClassVar[type | UnionType] = Trees
    _multiple_outputs: ClassVar[bool] = True
    _warns_of_column_y: ClassVar[bool] = True
    _warns_of_names = True  # an ensemble's members take arrays and frames alike
    _auto_request_sample_weight = True  # routed unasked, as to scikit-learn's own from 1.10 on

    categorical_features: Any
    _cache: dict[str, Any]  # whatever is made on demand; never saved

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = self._multiple_outputs
        return tags

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict a class, or a value, for each row.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
            Named columns are matched by name.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
            For a classifier, the first class with the highest probability, unless `threshold_`
            was assigned.
        """
        fitted, scores = self._scores(X)
        return fitted.decide(scores)

    @property
    def feature_importances_(self) -> Floats:
        with passes_on(getattr(self, "n_jobs", None)):
            return fitted_of(self).importances.copy()

    @property
    def threshold_(self) -> float | None:
        """The decision threshold of a classifier of two classes, if one was assigned, or None."""
        return fitted_of(self).threshold

    @threshold_.setter
    def threshold_(self, probability: float | None) -> None:
        self.__dict__["_fitted"] = fitted_of(self).with_threshold(probability)

    def save(self, path: str | os.PathLike[str] | IO[bytes]) -> None:
        """Write the fitted model to a file that `bagwood.load` opens, in any later release.

        If saving fails, a file that was already there is left whole.

        Parameters
        ----------
        path : str, path or binary file object
            File names usually end in ``.bagwood``. A file object is left open.

        Raises
        ------
        ValueError
            If the model needs code to be loaded: an ensemble of estimators other than trees, a
            subclass, or labels of your own class. Use pickle or joblib for those.
        """
        fitted = fitted_of(self)
        results = {name: vars(self)[name] for name in RESULTS if name in vars(self)}
        with advising_pickle(self):
            if not isinstance(fitted.members, Trees):
                raise TypeError("its estimators are not bagwood's trees")
            self._check_saved()
            SavedModel(*describe(self, fitted), fitted, results).write(path)

    # Parameters

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` unchanged, as scikit-learn's protocol asks."""
        for name, value in arguments.items():
            if name not in ("self", "__class__"):
                setattr(self, name, value)

    def _reader(self) -> Reader:
        return self._reader_for(self)

    def _reader_for(self, tree: "Model") -> Reader:
        """By the parameters of this estimator, or of its learner."""
        return Reader(
            self._task,
            True,
            tree.categorical_features,
            self._multiple_outputs,
            self._warns_of_column_y,
            expand=(Calendar,) if getattr(tree, "date_features", None) == "calendar" else (),
            monotonic=getattr(tree, "monotonic_cst", None),
        )

    def _handle_unknown(self, attributes: State) -> Any:
        return attributes.get("handle_unknown", "ignore")

    # The fitted model

    def _attributes(self, fitted: Fitted) -> State:
        """The public attributes that follow from a fit."""
        schema = fitted.schema
        return {
            "n_features_in_": len(schema.kinds) or None,
            "feature_names_in_": np.array(schema.names, dtype=object) if schema.names else None,
            "n_outputs_": fitted.task.count,
        }

    def _apply_assigned(self, fitted: Fitted, attributes: State) -> Fitted:
        """Apply attributes that were assigned after `fit`."""
        if (unknown := self._handle_unknown(attributes)) != fitted.unknown:
            rule = RULES["handle_unknown"]
            require(rule.allows(unknown), f"handle_unknown must be {rule.text}, not {unknown!r}.")
            fitted = replace(fitted, unknown=unknown)
        names = attributes.get("feature_names_in_")
        if names is not None:
            names = tuple(names.tolist() if isinstance(names, np.ndarray) else names)
        if names == fitted.schema.names:
            return fitted
        n_columns = len(fitted.schema.kinds)
        if names is not None:
            names = tuple(map(str, names))
            if len(names) != n_columns or len(set(names)) < n_columns:
                raise ValueError(f"feature_names_in_ must hold {n_columns} distinct names.")
            attributes["feature_names_in_"] = np.array(names, dtype=object)
        return replace(fitted, schema=replace(fitted.schema, names=names))

    def _cached(self, name: str, make: Callable[[Fitted], T]) -> T:
        fitted = fitted_of(self)
        cache = vars(self)["_cache"]
        if name not in cache or cache[name][0] is not fitted:
            cache[name] = fitted, make(fitted)
        return cache[name][1]

    def _read(self, fitted: Fitted, X: Any) -> Rows:
        owner = type(self).__name__
        n_jobs = getattr(self, "n_jobs", None)
        return fitted.read(X, owner, warn=self._warns_of_names, n_jobs=n_jobs)

    def _scores(self, X: Any) -> tuple[Fitted, Floats]:
        fitted = fitted_of(self)
        few_rows = fitted.members.few_rows
        is_small = type(X) is np.ndarray and X.size and X.ndim and len(X) <= few_rows
        if is_small and fitted.schema.takes_arrays:
            scores = fitted.combine.try_scores(X)
            if scores is not None:
                return fitted, scores
        rows = self._read(fitted, X)
        # Counting threads can take as long as predicting a few rows.
        few = count_rows(rows) <= few_rows
        return fitted, fitted.scores(rows, 1 if few else threads_of(self))

    # In a notebook

    def _repr_html_inner(self) -> str:
        if not self.__sklearn_is_fitted__():
            return cast(str, super()._repr_html_inner())
        return to_html(type(self).__name__, (), summarise(fitted_of(self), self.__dict__))

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        shown = {"text/plain": repr(self)}
        if get_config()["display"] == "diagram":
            shown["text/html"] = self._repr_html_inner()
        return shown

    # Files and pickles

    def _check_saved(self) -> None:
        """The parameters must be ones that a model file can have."""
        check_parameters(self, self._rules)

    def _check_loaded(self, fitted: Fitted) -> None:
        """A sound model must also be one that this class could have fitted."""
        require(isinstance(fitted.task, self._task), "it is another kind of model")
        require(isinstance(fitted.members, self._members), "the trees are missing")
        require(self._multiple_outputs or fitted.task.count == 1, "there are too many outputs")
        allowed = {Threshold.key, *(kind.key for kind in self._parts + self._optional_parts)}
        for key in fitted.parts.keys() - allowed:
            raise ValueError(f"this kind of model has no {key}")
        for kind in self._parts:
            require(fitted.find(kind), f"{kind.key!r} is missing")

    def __getstate__(self) -> State:
        if not self.__sklearn_is_fitted__():
            return to_pickle(dict(vars(self)), None, pack)
        fitted = fitted_of(self)
        derived = {"_fitted", "_cache", *self._attributes(fitted)}
        return to_pickle({k: v for k, v in vars(self).items() if k not in derived}, fitted, pack)

    def __setstate__(self, pickled: State) -> None:
        subject = f"The pickle of this {type(self).__name__}"
        attributes, fitted = from_pickle(pickled, subject, unpack)
        # Parameters that were added after the pickle was made get their defaults.
        for kind in [base for base in type(self).__mro__ if exports.is_estimator(base)][:1]:
            self.__dict__.update({k: x.default for k, x in signature(kind).parameters.items()})
        self.__dict__.update(attributes)
        if fitted is not None:
            with reporting_damage(subject):
                self._check_loaded(fitted)
                adopt(self, fitted, {k: v for k, v in attributes.items() if k in RESULTS})

    def __copy__(self) -> Self:
        """A `Fitted` is immutable, so a shallow copy shares it."""
        if self.__sklearn_is_fitted__():
            fitted_of(self)  # which takes in any change to estimators_
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self), **({"_cache": {}} if "_cache" in vars(self) else {}))
        return twin


class Classifier(ClassifierMixin, Model):
    _rules = CLASSIFIER_RULES
    _task = Classification

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self._multiple_outputs
        return tags

    def predict_proba(self, X: Any) -> Any:
        """Predict each class's probability.

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or a list with one for each output
            Columns follow `classes_`.
        """
        fitted, scores = self._scores(X)
        return cast(Classification, fitted.task).probabilities(fitted.combine.link(scores))

    def predict_log_proba(self, X: Any) -> Any:
        """Predict the natural logarithm of each class's probability.

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or a list with one for each output
        """
        fitted, scores = self._scores(X)
        with np.errstate(divide="ignore"):
            return cast(Classification, fitted.task).probabilities(
                np.log(fitted.combine.link(scores))
            )

    def _attributes(self, fitted: Fitted) -> State:
        task = cast(Classification, fitted.task)
        return super()._attributes(fitted) | {
            "classes_": task.labels,
            "n_classes_": task.width if task.count == 1 else list(task.class_counts),
        }

    def _apply_assigned(self, fitted: Fitted, attributes: State) -> Fitted:
        task, given = fitted.task, attributes.get("classes_")
        if given is not task.classes[0] and given is not None:
            given = [given] if task.count == 1 else given
            if len(given) != task.count or any(map(is_not, given, task.classes)):
                fitted = replace(fitted, task=cast(Classification, task).renamed(given))
                attributes["classes_"] = self._attributes(fitted)["classes_"]
        return super()._apply_assigned(fitted, attributes)


class Regressor(RegressorMixin, Model):
    _rules = REGRESSOR_RULES
    _task = Regression

    class_weight = None  # as on scikit-learn's regressors


def fitted_of(model: Model) -> Fitted:
    """What the estimator's fit left. Ask once a call: another thread may be fitting it again."""
    attributes = model.__dict__
    if (fitted := attributes.get("_fitted")) is None:
        if not isinstance(model, Model):
            raise ValueError(
                f"This needs a bagwood model that predicts, not a {type(model).__name__}."
            )
        raise NotFittedError(
            f"This {type(model).__name__} instance is not fitted yet. Call 'fit' with "
            "appropriate arguments before using this estimator."
        )
    if (changed := model._apply_assigned(fitted, attributes)) is not fitted:
        attributes["_fitted"] = changed
        _tell_watchers(attributes["_cache"])
    return changed


def adopt(model: Model, fitted: Fitted, results: Mapping[str, Any] | None = None) -> None:
    """Make the estimator this fitted model, in one step and with no trace of an earlier fit."""
    new = dict.fromkeys(RESULTS) | model._attributes(fitted) | dict(results or {})
    kept = {name: value for name, value in vars(model).items() if name not in new}
    present = {name: value for name, value in new.items() if value is not None}
    attributes: State = kept | present | {"_cache": {}}
    attributes["_fitted"] = model._apply_assigned(fitted, attributes)
    old_cache = vars(model).get("_cache", {})
    model.__dict__ = attributes
    _tell_watchers(old_cache)


def _tell_watchers(cache: State) -> None:
    """A tree that changes tells the lists that hold it, so that no ensemble has to look."""
    for watcher in cache.get("watchers", ()):
        watcher.has_changed_tree = True


def annotate(model: Model, **notes: Any) -> None:
    """Add plain values that are saved with the model."""
    fitted = fitted_of(model)
    model.__dict__["_fitted"] = replace(fitted, notes={**fitted.notes, **notes})


def read_rows(model: Model, X: Any) -> tuple[Fitted, Rows]:
    """The fitted model, and new rows in the form that its members take."""
    fitted = fitted_of(model)
    return fitted, model._read(fitted, X)


def threads_of(model: Model) -> int:
    return count_threads(getattr(model, "n_jobs", None))
