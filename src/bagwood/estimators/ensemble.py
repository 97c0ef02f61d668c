"""What all ensembles share: a learner, and members that can be looked at one by one."""

from dataclasses import replace
from typing import Any, ClassVar

from sklearn.base import MetaEstimatorMixin
from sklearn.utils import Tags, get_tags

from ..checks import State, require
from ..format.model_file import RESULTS
from ..model.fitted import Fitted
from ..model.learners import Learners, Members
from ..model.merging import gather
from ..model.parts import Draws
from ..model.training import Reader
from .base import Model, adopt, fitted_of
from .members import MemberList, list_members, made_uniform, tree_member
from .parameters import check_parameters
from .tree import DecisionTree, as_our_tree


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
        shown = self.__dict__.get("_cache", {}).get("members")
        if shown and shown.changed():
            # Following each step of a long edit would be slow, so it waits if nobody can be misled.
            hard = getattr(self, "voting", None) == "hard"
            if shown.is_uniform(replace(shown.fitted, hard=hard)):
                return shown.estimators
        fitted = fitted_of(self)
        shown = self._cache.get("members")
        if shown is None or not shown.shows(fitted):
            shown = self._views(fitted)
        elif shown.is_mixed:
            shown = made_uniform(shown, self._views(fitted))
        self._cache["members"] = shown
        return shown.estimators

    @estimators_.setter
    def estimators_(self, members: Any) -> None:
        members = members if type(members) is list else list(members)
        if not self.__sklearn_is_fitted__():
            self._start_from(members)
        if "members" not in self._cache:
            self._cache["members"] = self._views(fitted_of(self))
        self._cache["members"].estimators = members
        if members:  # an empty list is about to be filled
            fitted_of(self)

    def _learner(self) -> Any:
        """The unfitted learner of which members are copies."""
        raise NotImplementedError

    def _views(self, fitted: Fitted) -> MemberList:
        return list_members(fitted, self._learner(), own_columns=has_own_columns(self))

    def _start_from(self, members: list[Any]) -> None:
        """Become a model of the first tree, so that all of them can then be assigned."""
        if not members or self._parts != (Draws,):
            fitted_of(self)
        member = tree_member(members[0])
        like = Fitted(member.model.schema, member.model.task, member.model.members)
        fitted = gather(like.with_parts(Draws(0)), [member])
        self._check_loaded(fitted)
        adopt(self, fitted)

    def _apply_assigned(self, fitted: Fitted, attributes: State) -> Fitted:
        fitted = super()._apply_assigned(fitted, attributes)
        if (hard := attributes.get("voting") == "hard") != fitted.hard:
            fitted = replace(fitted, hard=hard)
        cache = attributes["_cache"]
        if (shown := cache.get("members")) is None or not shown.changed():
            return fitted
        try:
            cache["members"] = shown = shown.follow(fitted)
        except (TypeError, ValueError) as error:
            del cache["members"]
            raise type(error)(f"{error} The change to estimators_ is undone.") from None
        for name in RESULTS:  # which were those of other members
            attributes.pop(name, None)
        attributes.update(
            {k: x for k, x in self._attributes(shown.fitted).items() if x is not None}
        )
        return shown.fitted


def has_own_columns(model: Ensemble) -> bool:
    """Whether the model says which columns each member has. If not, each must take them all."""
    return hasattr(type(model), "estimators_features_")


class WrapsLearner(Ensemble):
    """An ensemble with an `estimator` parameter."""

    _members = Members

    estimator: Any
    date_features: str
    handle_unknown: str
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
        return self._reader_for(self._learner())

    def _handle_unknown(self, attributes: State) -> Any:
        if (unknown := attributes.get("handle_unknown", "ignore")) != "ignore":
            return unknown
        tree = attributes.get("estimator")
        return tree.handle_unknown if type(tree) is self._tree else unknown

    def _apply_assigned(self, fitted: Fitted, attributes: State) -> Fitted:
        changed = super()._apply_assigned(fitted, attributes)
        if changed is not fitted and isinstance(fitted.members, Learners):
            if changed.unknown != fitted.unknown:
                raise ValueError("handle_unknown applies only if the estimator is a tree.")
            if fitted.schema.names and changed.schema.names not in (None, fitted.schema.names):
                raise ValueError(
                    "feature_names_in_ cannot be changed: the estimators keep their own."
                )
        return changed

    def _check_saved(self) -> None:
        super()._check_saved()
        require(self._uses_our_trees(), "its estimator is not a tree")
        self._learner()  # which checks the tree's own parameters

    def _learner(self) -> Any:
        if self.estimator is None:
            tree: DecisionTree | None = self._tree(max_depth=self._default_depth)
        else:
            tree = as_our_tree(self.estimator)
        # These are the tree's parameters too. The ensemble's hold, unless they are the defaults.
        is_set = {
            "categorical_features": not isinstance(self.categorical_features, str | None),
            "date_features": self.date_features != "ordered",
            "handle_unknown": self.handle_unknown != "ignore",
        }
        chosen = {name: getattr(self, name) for name, given in is_set.items() if given}
        if tree is None:
            for name in chosen:
                raise ValueError(f"{name} applies only if the estimator is a tree.")
            return self.estimator
        if not isinstance(tree, self._tree):
            raise ValueError(f"{type(self).__name__} cannot use estimator={self.estimator!r}.")
        tree.set_params(**chosen)
        check_parameters(tree, tree._rules)
        return tree
