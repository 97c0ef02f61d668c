"""Other libraries' learners as members of an ensemble. They get X and y as the user gave them."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Indices
from ..data.raw import take_columns, take_rows
from ..data.tables import count_rows
from ..data.threads import map_on_threads
from ..engine.bags import Masks, unpack
from ..engine.kernel import weighted_medians
from ..engine.trees import LeafData, Trees
from ..tasks import Task

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class Learners:
    """Fitted learners, with the interface of `Trees` that ensembles vote through."""

    task: Task
    fitted: tuple[Any, ...]
    columns: list[NDArray[Any] | None] | None = None  # by member; None for all of them
    votes: bool = False  # whole votes, even from learners that have probabilities
    params: Mapping[str, Any] | None = None  # for each learner's own method

    few_rows = 1  # as in `Trees`

    def __len__(self) -> int:
        return len(self.fitted)

    def __getitem__(self, span: slice) -> "Learners":
        columns = None if self.columns is None else self.columns[span]
        return replace(self, fitted=self.fitted[span], columns=columns)

    @staticmethod
    def join(parts: Sequence["Learners"]) -> "Learners":
        if any(part.task is not parts[0].task for part in parts) and (
            len({repr(part.task.pack()) for part in parts}) > 1
        ):
            raise ValueError("No estimator can be added to ones whose classes_ were renamed.")
        fitted = tuple(learner for part in parts for learner in part.fitted)
        if all(part.columns is None for part in parts):
            return replace(parts[0], fitted=fitted)
        columns = [x for part in parts for x in part.columns or [None] * len(part)]
        return replace(parts[0], fitted=fitted, columns=columns)

    def find(self, kind: type[LeafData]) -> None:
        """Learners have no leaves that we know of."""

    def without(self, *kinds: type[LeafData]) -> "Learners":
        return self

    @property
    def hard(self) -> "Learners":
        return replace(self, votes=True)

    def sums(
        self,
        X: Any,
        threads: int,
        masks: Masks | None = None,
        weights: Floats | None = None,
    ) -> Floats:
        """(rows, width): the members' predictions, each times its weight, added in order."""
        n_rows = count_rows(X)
        sums = np.zeros((n_rows, self.task.width))

        def predict(t: int) -> tuple[Indices | slice, Floats | int]:
            if masks is None:
                return slice(None), self.predict(t, X)
            rows = np.flatnonzero(unpack(masks[t], n_rows))
            return rows, self.predict(t, take_rows(X, rows)) if len(rows) else 0

        for t, (rows, values) in enumerate(self.each(predict, threads)):
            sums[rows] += values if weights is None else weights[t] * values
        return sums

    def try_means(self, X: Floats, weights: Floats | None) -> None:
        """Learners check their own input, so every array is read first."""

    def predictions(self, X: Any, threads: int) -> Floats:
        """(members, rows): each member's own prediction, in one-output regression."""
        return np.array(list(self.each(lambda t: self.predict(t, X)[:, 0], threads)))

    def medians(self, X: Any, threads: int, weights: Floats) -> Floats:
        return weighted_medians(self.predictions(X, threads), weights, threads)

    def predict(self, t: int, X: Any) -> Floats:
        """(rows, width) from member t. A class that its bag lacked gets 0."""
        from sklearn.dummy import DummyClassifier

        learner, X, params = self.fitted[t], self.seen_by(t, X), self.params
        if params is None or isinstance(learner, DummyClassifier):  # for a bag of one class
            params = {}
        if not self.task.classifies:
            return np.asarray(learner.predict(X, **params), float).reshape(-1, self.task.count)
        classes = self.task.classes[0]
        values = np.zeros((count_rows(X), len(classes)))
        if hasattr(learner, "predict_proba") and not self.votes:
            places = _places(classes, learner, learner.classes_)
            values[:, places] = learner.predict_proba(X, **params)
        else:
            places = _places(classes, learner, learner.predict(X, **params))
            values[np.arange(len(values)), places] = 1
        return values

    def seen_by(self, t: int, X: Any) -> Any:
        columns = self.columns[t] if self.columns else None
        return X if columns is None else take_columns(X, columns)

    def each(self, function: Callable[[int], T], threads: int) -> Iterator[T]:
        """function(t) for each member in order, on threads, which need no copies of the members."""
        return map_with_config(function, range(len(self)), min(threads, len(self)))


Members = Trees | Learners

Rows = Any
"""X as the members take it: a `Matrix` for trees, and what the user gave for other learners."""


def trees_of(members: Members) -> Trees:
    if not isinstance(members, Trees):
        raise AttributeError("The estimators of this model are not trees.")
    return members


def map_with_config(
    function: Callable[[int], T], items: Iterable[int], threads: int
) -> Generator[T, None, None]:
    """`map` on threads that share the caller's configuration of scikit-learn."""
    from sklearn import config_context, get_config

    config = get_config()

    def run(item: int) -> T:
        with config_context(**config):
            return function(item)

    return map_on_threads(function if threads == 1 else run, items, threads)


def join(parts: Sequence[Any]) -> Members:
    """Members of one kind, in order."""
    return type(parts[0]).join(parts)


def _places(classes: NDArray[Any], learner: Any, labels: Any) -> Indices:
    labels = np.ravel(labels)
    places = np.searchsorted(classes[:-1], labels)
    if len(strange := labels[classes[places] != labels]):
        raise ValueError(
            f"{type(learner).__name__} predicted {strange.tolist()[0]!r}, which is not a "
            "class of y. The estimator must be a classifier."
        )
    return places
