"""`estimators_`: a plain list of an ensemble's members, whose changes the ensemble follows."""

from copy import copy
from typing import Any, Self
from weakref import WeakSet

from sklearn.base import BaseEstimator

from ..model.fitted import Fitted
from ..model.learners import Learners
from ..model.merging import Member, gather, members_of
from ..model.parts import Draws
from .base import adopt, fitted_of
from .readers import value_obstacle
from .tree import DecisionTree


class MemberList:
    """The list, and what it held when `fitted` last agreed with it. These are other learners."""

    is_mixed = False  # whether some tree has other columns or classes than the ensemble
    has_changed_tree = False  # set by a tree that is fitted again, or renamed

    def __init__(self, fitted: Fitted, estimators: list[Any]) -> None:
        self.fitted = fitted
        self.estimators = estimators
        self._known = list(estimators)

    def shows(self, fitted: Fitted) -> bool:
        names = ("members", "schema", "task", "hard")
        return all(getattr(fitted, x) is getattr(self.fitted, x) for x in names)

    def changed(self) -> bool:
        """Whether the list was edited, or one of its trees was."""
        return self.has_changed_tree or self.estimators != self._known

    def follow(self, like: Fitted) -> Self:
        """The model that the list now describes."""
        known = dict(zip(map(id, self._known), members_of(self.fitted), strict=True))
        members = [self._member(x, known.get(id(x)), like) for x in self.estimators]
        followed = type(self)(gather(like, members), self.estimators)
        followed.is_mixed = not self.is_uniform(followed.fitted)
        return followed

    def is_uniform(self, like: Fitted) -> bool:
        """Whether each tree's arrays can be read by the columns and classes of this ensemble."""
        return True

    def _member(self, estimator: Any, was: Member | None, like: Fitted) -> Member:
        return was or _learner_member(estimator, like)


class TreeList(MemberList):
    def __init__(self, fitted: Fitted, estimators: list[DecisionTree]) -> None:
        super().__init__(fitted, estimators)
        for tree in estimators:
            tree._cache.setdefault("watchers", WeakSet()).add(self)

    def is_uniform(self, like: Fitted) -> bool:
        obstacle = value_obstacle(like)
        return all(_reads_like(tree, like, obstacle) for tree in self.estimators)

    def _member(self, estimator: Any, was: Member | None, like: Fitted) -> Member:
        return tree_member(estimator, was)


def list_members(fitted: Fitted, learner: BaseEstimator, *, own_columns: bool) -> MemberList:
    if isinstance(fitted.members, Learners):
        return MemberList(fitted, list(fitted.members.fitted))
    views = []
    obstacle = value_obstacle(fitted)
    for tree, member in zip(fitted.split(own_columns), members_of(fitted), strict=True):
        view = copy(learner)
        view.random_state = seed_of(member)
        view._warns_of_names = False
        view._value_obstacle = obstacle
        adopt(view, tree)
        view._cache["member"] = tree, member  # for any ensemble that it is given to
        views.append(view)
    return TreeList(fitted, views)


def made_uniform(mixed: MemberList, fresh: MemberList) -> TreeList:
    """The same list, with a fresh view in place of each tree that reads otherwise."""
    for t, view in enumerate(fresh.estimators):
        if not _reads_like(mixed.estimators[t], fitted_of(view), view._value_obstacle):
            mixed.estimators[t] = view
    return TreeList(mixed.fitted, mixed.estimators)


def _reads_like(tree: Any, like: Fitted, obstacle: str | None) -> bool:
    """Anything but a fitted tree has no arrays of ours to misread."""
    if not (isinstance(tree, DecisionTree) and tree.__sklearn_is_fitted__()):
        return True
    fitted = fitted_of(tree)
    names, wanted = fitted.schema.names, like.schema.names
    return (
        tree._value_obstacle == obstacle
        and len(fitted.schema.kinds) == len(like.schema.kinds)
        and (not names or not wanted or names == wanted)
        and [x.tolist() for x in fitted.task.classes] == [x.tolist() for x in like.task.classes]
    )


def tree_member(tree: Any, was: Member | None = None) -> Member:
    """A tree, with its bag if it has not been fitted again since it `was` a member."""
    if not isinstance(tree, DecisionTree):
        raise TypeError(
            f"The estimators must be bagwood's trees, not {type(tree).__module__}."
            f"{type(tree).__name__}. bagwood.from_sklearn(tree) converts scikit-learn's."
        )
    fitted = fitted_of(tree)
    shown, member = tree._cache.get("member", (None, None))
    if fitted is shown:
        return member
    if was is None:
        return Member(fitted, 0, (Draws(0), 0))
    draws, number = was.origin
    columns = draws.columns(number)
    origin = Draws(draws.seed, draws.column_draw), number
    return Member(fitted, 0, origin, None if columns is None else tuple(columns.tolist()))


def _learner_member(learner: Any, like: Fitted) -> Member:
    """Another library's learner does not know its bag, nor which of the columns it was given."""
    draws = like.find(Draws)
    n_columns = getattr(learner, "n_features_in_", None)
    if (draws and draws.column_draw) or n_columns not in (None, len(like.schema.kinds)):
        raise ValueError(
            "These estimators may each have columns of their own, which estimators_ does not say. "
            "Use bagwood.merge(models)."
        )
    task = like.task
    if task.classifies and hasattr(learner, "classes_"):
        theirs = task.unpack({"count": 1, "classes": [learner.classes_]})
        task = task.merge(theirs) if like.members.task is task else task  # type: ignore[union-attr]
    return Member(Fitted(like.schema, task, Learners(task, (learner,))), 0, (Draws(0), 0))


def seed_of(member: Member) -> int:
    """Above 2**32, which NumPy's RandomState refuses. Code that redraws scikit-learn's bags from
    a member's seed then fails, where it would otherwise get the wrong rows."""
    draws, number = member.origin
    return 2**32 + (draws.seed * 0x9E3779B97F4A7C15 + number) % 2**52
