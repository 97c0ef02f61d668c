"""Other people's learners as members of an ensemble. They get X and y as the user gave them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import joblib
import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.utils import _safe_indexing  # documented as public, despite its name
from sklearn.utils.validation import has_fit_parameter

from ..data.schema import Schema
from ..data.tables import Source
from ..data.targets import Floats, Outputs
from ..engine.bags import unpack
from ..engine.kernel import digests
from ..engine.trees import Masks


@dataclass(frozen=True, eq=False, repr=False)
class Learners:
    """Fitted learners, with the interface of `Trees` that ensembles vote through."""

    outputs: Outputs
    fitted: tuple[Any, ...]
    columns: NDArray[np.uint32] | None = None  # by member, if they have their own
    votes: bool = False  # whole votes, even from learners that have probabilities

    def __len__(self) -> int:
        return len(self.fitted)

    def __getitem__(self, span: slice) -> "Learners":
        columns = None if self.columns is None else self.columns[span]
        return replace(self, fitted=self.fitted[span], columns=columns)

    @staticmethod
    def join(parts: Sequence["Learners"]) -> "Learners":
        own = [part.columns for part in parts if part.columns is not None]
        fitted = tuple(learner for part in parts for learner in part.fitted)
        return replace(parts[0], fitted=fitted, columns=np.concatenate(own) if own else None)

    @property
    def hard(self) -> "Learners":
        return replace(self, votes=True)

    def sums(
        self,
        X: Any,
        threads: int,
        masks: Masks | None = None,
        weights: Floats | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> Floats:
        """(rows, width): the members' predictions, each times its weight, added in order."""
        n_rows = count_rows(X)
        sums = np.zeros((n_rows, self.outputs.width))

        def judge(t: int) -> tuple[Any, Any]:
            if masks is None:
                return slice(None), self.predict(t, X, params)
            rows = np.flatnonzero(unpack(masks[t], n_rows))
            return rows, self.predict(t, _safe_indexing(X, rows)) if len(rows) else 0

        for t, (rows, values) in enumerate(self.each(judge, threads)):
            sums[rows] += values if weights is None else weights[t] * values
        return sums

    def predictions(self, X: Any, threads: int) -> Floats:
        """(members, rows): each member's own prediction, in one-output regression."""
        return np.array(list(self.each(lambda t: self.predict(t, X)[:, 0], threads)))

    def predict(self, t: int, X: Any, params: Mapping[str, Any] | None = None) -> Floats:
        """(rows, width) from member t. A class that its bag lacked gets 0."""
        learner, X, params = self.fitted[t], self.seen_by(t, X), params or {}
        if not self.outputs.classes:
            return np.asarray(learner.predict(X, **params), float).reshape(-1, self.outputs.count)
        classes = self.outputs.classes[0]
        values = np.zeros((count_rows(X), len(classes)))
        if hasattr(learner, "predict_proba") and not self.votes:
            values[:, np.searchsorted(classes, learner.classes_)] = learner.predict_proba(
                X, **params
            )
        else:
            labels = np.ravel(learner.predict(X, **params))
            values[np.arange(len(values)), np.searchsorted(classes, labels)] = 1
        return values

    def seen_by(self, t: int, X: Any) -> Any:
        return X if self.columns is None else take_columns(X, self.columns[t])

    def each(self, function: Any, threads: int) -> Iterator[Any]:
        """function(t) for each member in order, on threads, which need no copies of the members."""
        parallel = joblib.Parallel(
            min(threads, len(self)), require="sharedmem", return_as="generator"
        )
        return iter(parallel(joblib.delayed(function)(t) for t in range(len(self))))


def fit_learner(
    template: Any,
    X: Any,
    y: NDArray[Any],
    counts: NDArray[Any],
    weights: Floats | None,
    random: np.random.Generator,
    *,
    classifies: bool,
    params: Mapping[str, Any] | None = None,
) -> Any:
    """A fresh copy of the template, fitted on each row `counts` times and with these weights."""
    learner = clone(template, safe=False)
    names = learner.get_params() if hasattr(learner, "get_params") else ()
    for name in sorted(names):
        if name.rpartition("__")[2] == "random_state":
            learner.set_params(**{name: int(random.integers(2**31))})

    mass = counts * (1.0 if weights is None else weights)
    extra = {}
    if has_fit_parameter(learner, "sample_weight"):
        rows = np.flatnonzero(mass)
        extra["sample_weight"] = mass[rows]
    else:
        if weights is not None:
            counts = resample(mass, int(counts[mass > 0].sum()), random)
        rows = np.repeat(np.arange(len(y)), counts)
    if classifies and (y[rows] == y[rows[0]]).all():  # which many learners refuse
        return DummyClassifier().fit(rows[:, None], y[rows])
    for name, value in (params or {}).items():
        by_row = np.shape(value)[:1] == (len(y),)
        extra[name] = _safe_indexing(value, rows) if by_row else value
    learner.fit(_safe_indexing(X, rows), y[rows], **extra)
    return learner


def resample(weights: Floats, size: int, random: np.random.Generator) -> NDArray[np.intp]:
    """How often each row comes up in `size` draws by weight."""
    ends = np.cumsum(weights)
    draws = np.sort(random.random(size)) * ends[-1]
    return np.bincount(np.searchsorted(ends, draws, side="right"), minlength=len(weights))


def as_given(X: Any) -> Any:
    """X in a form whose rows can be picked, and otherwise untouched."""
    if sparse.issparse(X):
        return X.tocsr()
    if nw.dependencies.is_into_dataframe(X) or nw.dependencies.is_into_series(X):
        return X
    array = np.asarray(X)
    return np.array(X, dtype=object) if array.dtype.kind == "U" and array is not X else array


def count_rows(X: Any) -> int:
    return int(X.shape[0] if hasattr(X, "shape") else len(X))


def outline(X: Any) -> Schema:
    """The names and number of X's columns. What they hold is the learner's affair."""
    if not _is_table(X):  # documents for a text pipeline, say
        return Schema(None, ())
    source = Source(X)
    return Schema(source.names, ("number",) * source.n_columns)


def arrange(X: Any, schema: Schema, owner: str) -> Any:
    """New rows, with their columns in the order of training."""
    X = as_given(X)
    if not schema.kinds:
        return X
    source = Source(X)
    positions = schema.match(source, owner, warn=False)
    return X if positions == range(source.n_columns) else take_columns(X, positions)


def take_columns(X: Any, columns: Any) -> Any:
    return _safe_indexing(X, np.asarray(columns).tolist(), axis=1)


def digest_rows(X: Any) -> NDArray[np.uint64]:
    """A checksum for each column, or one for all where X is no table that we can read."""
    try:
        return digests(Schema.learn(X)[1])
    except (TypeError, ValueError):
        return np.array([int(joblib.hash(X)[:16], 16)], np.uint64)


def _is_table(X: Any) -> bool:
    return len(getattr(X, "shape", ())) == 2
