"""What isolation forests and embeddings share. `fitting/random_trees.py` has the algorithm."""

from typing import Any, Self

from sklearn.utils import Tags

from ..fitting.plan import Make, RandomPlan
from ..fitting.random_trees import fit_random_trees
from ..model.fitted import Fitted
from ..model.parts import Draws
from ..model.training import Reader, Training
from .averaging import AveragingEnsemble, start_fit
from .base import adopt, threads_of
from .ensemble import Ensemble
from .parameters import check_parameters
from .tree import DecisionTree, DecisionTreeRegressor

ATTRIBUTES = """
    estimator_ : DecisionTreeRegressor
        The kind of tree that is grown.
    estimators_ : list of DecisionTreeRegressor
        Views of the trees, each of which predicts a row's path length. Changing the list changes
        the model.
    estimators_samples_ : list of ndarray
        The row indices of each tree's sample, including repeats.
"""


class RandomTrees(Ensemble):
    _tree = DecisionTreeRegressor
    _parts = (Draws,)
    _multiple_outputs = False

    estimators_samples_ = AveragingEnsemble.estimators_samples_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
            Text, categories, dates and missing values need no preprocessing.
        y : None
            Ignored. It is here for pipelines.
        sample_weight : array-like of shape (n_rows,), optional
            Relative weights. An isolation forest draws its rows by them, and an embedding counts
            them for `min_weight_fraction_leaf`. Rows of weight zero are ignored.
        """
        fit_at_random(self, X, sample_weight)
        return self

    @property
    def estimator(self) -> DecisionTree:
        """The kind of tree that the forest grows."""
        return self._tree(splitter="random", max_features=1)

    def _learner(self) -> DecisionTree:
        tree = self.estimator
        for name in vars(tree).keys() & vars(self).keys() - {"max_features"}:
            setattr(tree, name, getattr(self, name))
        return tree

    def _plan(self, data: Training, seed: int, kept: Fitted | None) -> RandomPlan:
        return RandomPlan.of(self._learner(), data, seed)

    def _finish(self, fitted: Fitted, data: Training) -> Fitted:
        """The model, with whatever is learnt from its finished trees."""
        return fitted


def reader_of(model: RandomTrees) -> Reader:
    """How the model reads X, once its parameters are checked."""
    check_parameters(model, model._rules)
    return model._reader()


def fit_at_random(model: RandomTrees, X: Any, sample_weight: Any, make: Make | None = None) -> None:
    data, seed, kept = start_fit(model, reader_of(model), X, None, sample_weight)
    fit_on(model, data, seed, kept, make)


def fit_on(
    model: RandomTrees, data: Training, seed: int, kept: Fitted | None, make: Make | None
) -> None:
    """Plan the trees for data that has been read, make them, and adopt the result."""
    plan = model._plan(data, seed, kept)
    threads = threads_of(model)
    fitted = fit_random_trees(plan, model.n_estimators, kept, threads, bool(model.verbose), make)
    adopt(model, model._finish(fitted, data))
