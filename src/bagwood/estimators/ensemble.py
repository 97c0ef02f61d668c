"""What all ensembles share: a learner, and members that can be looked at one by one."""

from collections.abc import Sequence
from copy import copy
from typing import Any, ClassVar

from numpy.typing import NDArray
from sklearn.base import MetaEstimatorMixin, is_classifier
from sklearn.utils import Tags, get_tags

from ..data.targets import Floats
from ..engine.nodes import importances
from ..engine.trees import Trees
from .base import Model
from .parameters import check_parameters
from .tree import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor, as_our_tree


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
    n_estimators: Any
    random_state: Any
    verbose: int

    def __len__(self) -> int:
        return len(self._fitted())

    def __bool__(self) -> bool:
        return True  # or testing an unfitted model would ask for its length

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    @property
    def estimator_(self) -> Any:
        self._fitted()
        return self._learner()

    @property
    def estimators_(self) -> list[Any]:
        members = self._fitted()
        if not isinstance(members, Trees):
            return Views(members.fitted)
        return self._cached("estimators", lambda: Views(self._views(members)))

    @estimators_.setter
    def estimators_(self, members: list[Any]) -> None:
        _refuse_change()

    @property
    def feature_importances_(self) -> Floats:
        return self._cached("importances", lambda: importances(self._trees())).copy()

    def _learner(self) -> Any:
        """The unfitted learner of which members are copies."""
        raise NotImplementedError

    def _member_columns(self) -> Sequence[NDArray[Any]] | None:
        return None

    def _views(self, trees: Trees) -> list[DecisionTree]:
        """Each tree as an estimator. They share the ensemble's arrays where they can."""
        learner, columns, views = self._learner(), self._member_columns(), []
        for t in range(len(trees)):
            view, tree, schema = copy(learner), trees[t : t + 1], self._schema
            if columns is not None:
                tree, schema = tree.on_columns(columns[t]), schema.select(columns[t].tolist())
            view._adopt(schema, self._outputs, tree)
            view._warns_of_names = False
            views.append(view)
        return views


class WrapsLearner(Ensemble):
    """An ensemble with an `estimator` parameter."""

    estimator: Any
    categorical_features: Any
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

    def _categorical(self) -> Any:
        return self._learner().categorical_features

    def _learner(self) -> Any:
        if self.estimator is None:
            kind = DecisionTreeClassifier if self._classifies else DecisionTreeRegressor
            tree: DecisionTree | None = kind(max_depth=self._default_depth)
        else:
            tree = as_our_tree(self.estimator)
        chosen = not isinstance(self.categorical_features, str | None)
        if tree is None:
            if chosen:
                raise ValueError("categorical_features applies only where the learner is a tree.")
            return self.estimator
        if is_classifier(tree) != self._classifies:
            raise ValueError(f"{type(self).__name__} cannot use estimator={self.estimator!r}.")
        if chosen:
            tree.set_params(categorical_features=self.categorical_features)
        check_parameters(tree, tree._rules)
        return tree
