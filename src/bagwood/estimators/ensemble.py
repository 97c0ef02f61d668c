"""What all ensembles share: a learner, and members that can be looked at one by one."""

from copy import copy
from dataclasses import replace
from typing import Any, ClassVar

from sklearn.base import MetaEstimatorMixin
from sklearn.utils import Tags, get_tags

from ..checks import require
from ..data.arrays import Floats
from ..engine.trees import Trees
from ..model.fitted import Fitted
from ..model.training import Reader
from .base import Model, adopt, fitted_of
from .parameters import check_parameters
from .tree import DecisionTree, as_our_tree


def _refuse_change(*_: Any, **__: Any) -> Any:
    raise AttributeError(
        "estimators_ is read-only. Add members with warm_start=True, or combine models with "
        "scikit-learn's VotingClassifier or VotingRegressor."
    )


class Views(list[Any]):
    """A list that refuses changes, since the ensemble's predictions would not follow them."""

    append = extend = insert = remove = pop = clear = sort = reverse = _refuse_change
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse_change

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class Ensemble(MetaEstimatorMixin, Model):
    _tree: ClassVar[type[DecisionTree]]

    n_estimators: Any
    random_state: Any
    verbose: int

    def __len__(self) -> int:
        return len(fitted_of(self).members)

    def __bool__(self) -> bool:
        return True  # or testing an unfitted model would ask for its length

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    @property
    def estimator_(self) -> Any:
        fitted_of(self)
        return self._learner()

    @property
    def estimators_(self) -> list[Any]:
        return self._cached("estimators", self._members)

    @estimators_.setter
    def estimators_(self, members: list[Any]) -> None:
        _refuse_change()

    @property
    def feature_importances_(self) -> Floats:
        return fitted_of(self).importances.copy()

    def _learner(self) -> Any:
        """The unfitted learner of which members are copies."""
        raise NotImplementedError

    def _members(self, fitted: Fitted) -> list[Any]:
        """Each member as an estimator."""
        if not isinstance(fitted.members, Trees):
            return Views(fitted.members.fitted)
        learner, views = self._learner(), []
        learner._warns_of_names = False
        for tree in fitted.split():
            views.append(copy(learner))
            adopt(views[-1], tree)
        return Views(views)


class WrapsLearner(Ensemble):
    """An ensemble with an `estimator` parameter."""

    estimator: Any
    estimator_params: ClassVar[tuple[str, ...]] = ()
    _default_depth: ClassVar[int | None] = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if not self._uses_our_trees() and hasattr(self.estimator, "__sklearn_tags__"):
            inner = get_tags(self.estimator).input_tags
            tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags

    def _uses_our_trees(self) -> bool:
        return self.estimator is None or as_our_tree(self.estimator) is not None

    def _reader(self) -> Reader:
        if not self._uses_our_trees():
            return replace(super()._reader(), encoded=False, categorical=None)
        return replace(super()._reader(), categorical=self._learner().categorical_features)

    def _check_saved(self) -> None:
        super()._check_saved()
        require(self._uses_our_trees(), "its estimator is not a tree")
        self._learner()  # which checks the tree's own parameters

    def _learner(self) -> Any:
        if self.estimator is None:
            tree: DecisionTree | None = self._tree(max_depth=self._default_depth)
        else:
            tree = as_our_tree(self.estimator)
        chosen = not isinstance(self.categorical_features, str | None)
        if tree is None:
            if chosen:
                raise ValueError("categorical_features applies only where the learner is a tree.")
            return self.estimator
        if not isinstance(tree, self._tree):
            raise ValueError(f"{type(self).__name__} cannot use estimator={self.estimator!r}.")
        if chosen:
            tree.set_params(categorical_features=self.categorical_features)
        check_parameters(tree, tree._rules)
        return tree
