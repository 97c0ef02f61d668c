"""AdaBoost. `fitting/adaboost.py` has the rounds, and `engine/links.py` the votes."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score, r2_score

from ..checks import State
from ..data.arrays import Floats
from ..engine.kernel import naming_infinity
from ..engine.links import VOTE
from ..engine.nodes import importances, shares
from ..engine.trees import Trees
from ..fitting.adaboost import Drucker, Samme, boost
from ..model.fitted import Fitted
from ..model.parts import AdaBoostWeights
from ..model.training import Training
from ..progress import progress_bar
from .base import Classifier, Regressor, adopt, annotate, fitted_of, read_rows, threads_of
from .docstrings import documented
from .ensemble import WrapsLearner
from .parameters import check_parameters, draw_seed
from .tree import DecisionTreeClassifier, DecisionTreeRegressor

_documented = documented(
    """
    estimator_ : estimator
        The base estimator, of which copies are fitted.
    estimators_ : list of estimators
        The fitted estimators. Trees are views of the model, which are created on first use.
    estimator_weights_, estimator_errors_ : ndarray of shape (n_estimators,)
        Each estimator's weight in the vote and its weighted error; 0 and 1 after an early stop.
    feature_importances_ : ndarray of shape (n_features,)
        The estimators' importances, weighted as their votes are.
    """,
    n_estimators=(
        "int",
        "The maximum number of estimators. Boosting stops early at a perfect or a useless one.",
    ),
)


class AdaBoost(WrapsLearner):
    _multiple_outputs = False
    _parts = (AdaBoostWeights,)

    learning_rate: float

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit estimators in turn, each to rows weighted by the errors so far.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
            With trees, text, categories, dates and missing values need no preprocessing.
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            The rows' weights in the first round.
        """
        check_parameters(self, self._rules)
        learner = self._learner()
        data = self._reader().read(X, y, sample_weight)
        rule = self._rule(data)
        seed, rounds = draw_seed(self.random_state), self.n_estimators
        with progress_bar("Boosting", rounds, bool(self.verbose)) as progress:
            adopt(self, boost(learner, rule, rounds, seed, threads_of(self), progress))
        annotate(self, **data.fingerprint().as_notes())
        return self

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Yield the predictions for X after each boosting iteration.

        Yields
        ------
        ndarray of shape (n_rows,)
        """
        for fitted, scores in self._stages(X):
            yield fitted.decide(scores)

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Yield the accuracy, or R², on X and y after each boosting iteration.

        Parameters
        ----------
        X, y, sample_weight
            As in `score`.

        Yields
        ------
        float
        """
        for predictions in self.staged_predict(X):
            yield float(self._metric(y, predictions, sample_weight=sample_weight))

    @property
    def feature_importances_(self) -> Floats:
        fitted = fitted_of(self)
        members = fitted.members
        weights = fitted[AdaBoostWeights].member_weights(len(members))
        if isinstance(members, Trees):
            return fitted.schema.features.sum_by_column(importances(members, shares(weights)))
        by_member = [learner.feature_importances_ for learner in members.fitted]
        return np.average(by_member, axis=0, weights=weights)

    def _rule(self, data: Training) -> Samme | Drucker:
        raise NotImplementedError

    def _stages(self, X: Any) -> Iterator[tuple[Fitted, Floats]]:
        """`_scores` after each member."""
        fitted, rows = read_rows(self, X)
        with naming_infinity(fitted.schema, rows):
            for scores in fitted.combine.stages(rows, threads_of(self)):
                yield fitted, scores

    def _attributes(self, fitted: Fitted) -> State:
        return super()._attributes(fitted) | {
            "estimator_weights_": fitted[AdaBoostWeights].weights,
            "estimator_errors_": fitted[AdaBoostWeights].errors,
        }

    def _apply_assigned(self, fitted: Fitted, attributes: State) -> Fitted:
        part = fitted[AdaBoostWeights]
        weights, errors = attributes["estimator_weights_"], attributes["estimator_errors_"]
        if weights is not part.weights or errors is not part.errors:
            fitted = fitted.with_parts(AdaBoostWeights(weights, errors))
        return super()._apply_assigned(fitted, attributes)


@_documented
class AdaBoostClassifier(Classifier, AdaBoost):
    """AdaBoost for classification, by SAMME. The default estimator is a tree with one split.

    An estimator that does not accept `sample_weight` gets rows resampled by their weights.
    """

    _tree, _default_depth = DecisionTreeClassifier, 1
    _metric = staticmethod(accuracy_score)

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        random_state: Any = None,
        categorical_features: Any = "from_dtype",
        date_features: str = "ordered",
        handle_unknown: str = "ignore",
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def decision_function(self, X: Any) -> Floats:
        """Weigh the votes for each class against those for the others.

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or (n_rows,) for two classes
            An estimator gives 1 to its class and -1 / (n_classes - 1) to the others; this is the
            weighted mean. For two classes, it is the second class's value minus the first's.
        """
        return VOTE.decision(self._scores(X)[1])

    def predict_proba(self, X: Any) -> Floats:
        """Predict each class's probability: a softmax of the decision function.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        return super().predict_proba(X)

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """Yield `decision_function` of X after each boosting iteration.

        Yields
        ------
        ndarray of shape (n_rows, n_classes), or (n_rows,) for two classes
        """
        yield from (VOTE.decision(scores) for _, scores in self._stages(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """Yield `predict_proba` of X after each boosting iteration.

        Yields
        ------
        ndarray of shape (n_rows, n_classes)
        """
        yield from (VOTE(scores) for _, scores in self._stages(X))

    def _rule(self, data: Training) -> Samme:
        return Samme(data, self.learning_rate)


@_documented
class AdaBoostRegressor(Regressor, AdaBoost):
    """AdaBoost.R2: the weighted median of estimators fitted to rows resampled by their errors.

    The default estimator is a tree of depth 3.
    """

    _tree, _default_depth = DecisionTreeRegressor, 3
    _metric = staticmethod(r2_score)

    loss: str

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: str = "linear",
        random_state: Any = None,
        categorical_features: Any = "from_dtype",
        date_features: str = "ordered",
        handle_unknown: str = "ignore",
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def _rule(self, data: Training) -> Drucker:
        return Drucker(data, self.learning_rate, self.loss)
