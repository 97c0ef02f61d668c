"""What every estimator shares: reading its input, an all-or-nothing fit, and predicting."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from ..data.schema import Schema
from ..data.targets import Floats, Outputs, as_table, as_weights
from ..engine.kernel import InfiniteValue, count_threads
from ..engine.posteriors import Posteriors
from ..engine.trees import Trees
from . import learners
from .learners import Learners
from .parameters import CLASSIFIER_RULES, REGRESSOR_RULES, Rule, check_parameters
from .persistence import Persistent
from .training import Training

Members = Trees | Learners
T = TypeVar("T")

OOB_RESULTS = ("oob_score_", "oob_prediction_", "oob_decision_function_")


class Model(Persistent):
    """A fitted model is its schema, its outputs and its members."""

    _rules: ClassVar[Mapping[str, Rule]]
    _classifies: ClassVar[bool]
    _multiple_outputs: ClassVar[bool] = True
    _warns_of_names = True  # an ensemble's members take arrays and frames alike

    _schema: Schema
    _outputs: Outputs
    _members: Members
    _posteriors: Posteriors | None = None  # out-of-bag node estimates
    _notes: dict[str, Any]  # JSON that is saved with the model, for the command line
    _cache: dict[str, Any]  # whatever is made on demand; never saved

    def __sklearn_is_fitted__(self) -> bool:
        return "_members" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = self._multiple_outputs
        return tags

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` unchanged, as scikit-learn's protocol asks."""
        for name, value in arguments.items():
            if name not in ("self", "__class__"):
                setattr(self, name, value)

    def _uses_our_trees(self) -> bool:
        return True

    def _categorical(self) -> Any:
        return vars(self)["categorical_features"]

    def _threads(self) -> int:
        return count_threads(getattr(self, "n_jobs", None))

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """Check the parameters, and put the model back as it was if the fit fails."""
        check_parameters(self, self._rules)
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _read(self, X: Any, y: Any, sample_weight: Any, *, again: bool = False) -> Training:
        """Training data. `again` reads it by the schema and classes that the model already has."""
        ours = self._uses_our_trees()
        if again:
            schema, X = self._schema, self._prepare(X)
        elif ours:
            schema, X = Schema.learn(X, self._categorical())
        else:
            X = learners.as_given(X)
            schema = learners.outline(X)
        n_rows = learners.count_rows(X)
        table = as_table(y, n_rows, multiple=self._multiple_outputs, warn=self._warns_of_column_y())
        if again:
            outputs, targets = self._outputs, self._outputs.encode(table)
        else:
            outputs, targets = Outputs.learn(table, self._classifies)
        return Training(schema, outputs, X, targets, as_weights(sample_weight, n_rows), ours)

    def _warns_of_column_y(self) -> bool:
        return True

    def _adopt(self, schema: Schema, outputs: Outputs, members: Members) -> None:
        """Become a fitted model, with no trace of an earlier fit."""
        # What one fit may set and the next not. Any other attribute may be a subclass's own.
        for name in ("n_features_in_", "feature_names_in_", *OOB_RESULTS):
            self.__dict__.pop(name, None)
        self._schema, self._outputs, self._members = schema, outputs, members
        self._notes, self._cache = {}, {}
        self._posteriors = None
        if schema.kinds:
            self.n_features_in_ = len(schema.kinds)
        if schema.names:
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        self.n_outputs_ = outputs.count
        if outputs.classes:
            one = outputs.count == 1
            self.classes_: Any = outputs.classes[0] if one else list(outputs.classes)
            self.n_classes_: Any = outputs.width if one else list(outputs.class_counts)

    def _fitted(self) -> Members:
        try:
            return self._members
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            ) from None

    def _trees(self) -> Trees:
        if not isinstance(members := self._fitted(), Trees):
            raise AttributeError(f"The members of this {type(self).__name__} are not trees.")
        return members

    def _cached(self, name: str, make: Callable[[], T]) -> T:
        self._fitted()
        if name not in self._cache:
            self._cache[name] = make()
        return self._cache[name]

    def _prepare(self, X: Any) -> Any:
        """New rows in the form that the members take."""
        if isinstance(self._fitted(), Trees):
            return self._schema.encode(X, type(self).__name__, warn=self._warns_of_names)
        return learners.arrange(X, self._schema, type(self).__name__)

    def _on_rows(self, X: Any, use: Callable[[Any], T]) -> T:
        """use(the prepared rows), with a clear error if they hold infinity."""
        rows = self._prepare(X)
        try:
            return use(rows)
        except InfiniteValue:
            raise self._schema.infinity_error(rows) from None

    def _predictions(self, rows: Any) -> Floats:
        """(rows, width): class shares or values, for prepared rows."""
        raise NotImplementedError

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict a class, or a value, for each row.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
            Named columns are matched by name.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
            For a classifier, the first class with the highest probability.
        """
        predictions = self._on_rows(X, self._predictions)
        return self._outputs.decide(predictions)


@contextmanager
def naming_infinity(data: Training) -> Iterator[None]:
    """The engine finds infinity as it ranks the data; this says where."""
    try:
        yield
    except InfiniteValue:
        raise data.schema.infinity_error(data.X) from None


class Classifier(ClassifierMixin, Model):
    _rules = CLASSIFIER_RULES
    _classifies = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self._multiple_outputs
        return tags

    def predict_proba(self, X: Any) -> Any:
        """Predict each class's probability.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or a list with one for each output
            Columns follow `classes_`.
        """
        predictions = self._on_rows(X, self._predictions)
        return self._outputs.probabilities(predictions)

    def predict_log_proba(self, X: Any) -> Any:
        """Predict the natural logarithm of each class's probability.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or a list with one for each output
        """
        predictions = self._on_rows(X, self._predictions)
        with np.errstate(divide="ignore"):
            return self._outputs.probabilities(np.log(predictions))


class Regressor(RegressorMixin, Model):
    _rules = REGRESSOR_RULES
    _classifies = False

    class_weight = None  # as on scikit-learn's regressors


def fitted_of(model: Model) -> Any:
    """What the estimator's fit left."""
    return SimpleNamespace(members=model._fitted(), schema=model._schema, notes=model._notes)


def annotate(model: Model, **notes: Any) -> None:
    """Add plain values that are saved with the model."""
    model._notes.update(notes)
