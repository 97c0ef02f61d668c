"""Breiman's permutation importance: how far a member's score on its out-of-bag rows falls when one
column is shuffled among those rows."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from ..data.arrays import Floats, Indices
from ..data.features import Features
from ..data.raw import take_rows
from ..engine.bags import stream
from ..engine.oob import find_permuted_leaves
from ..engine.trees import Trees
from ..model.learners import map_with_config
from ..tasks import MeanLoss
from .formatting import column_names
from .oob_data import Conversion, OobData, read_leaves, scoring_few_rows, unchanged
from .tabular import Columns, Tabular

FOLDS = 32  # importance is summed apart in so many parts of the rows, for its standard error
SHUFFLES, FOLDING = 2**62, 2**61  # flipped in the model's seed, for streams of their own

Changes = Iterator[tuple[int, Indices, Floats]]
"""For each column: its number, the rows that its shuffle may change, and their new scores."""

Cost = Callable[[Indices, Floats], tuple[Indices | slice, Floats]]
"""From some rows' new decisions to the fall in the default score, as parts of it by row."""


@dataclass(frozen=True, eq=False)
class Importance(Tabular):
    """The outcome of `OutOfBag.importance`, in the order of the columns.

    Attributes
    ----------
    names : list of str
        The columns' names, or ``x0``, ``x1`` and so on if they have none.
    mean : ndarray of shape (n_features,)
        The mean fall in a member's score when that column is shuffled.
    std_error : ndarray of shape (n_features,)
        Its standard error, from the draw of both the members and the training rows.
    metric : str
        The score that falls.
    """

    names: list[str]
    mean: Floats
    std_error: Floats
    metric: str

    def __repr__(self) -> str:
        top = np.argsort(-self.mean, kind="stable")[:20]
        width = max(len("column"), *(len(self.names[j]) for j in top))
        lines = [f"{'column':{width}}  fall in {self.metric}"]
        lines += [
            f"{self.names[j]:{width}}  {self.mean[j]:7.4f} ± {self.std_error[j]:.4f}" for j in top
        ]
        if rest := len(self.names) - len(top):
            lines.append(f"and {rest:,} more")
        return "\n".join(lines)

    def _title(self) -> str:
        return f"Fall in {self.metric} when a column is shuffled"

    def _columns(self) -> Columns:
        order = np.argsort(-self.mean, kind="stable")
        names = [self.names[j] for j in order]
        return [("column", names), ("mean", self.mean[order]), ("std_error", self.std_error[order])]


class Falls(NamedTuple):
    """One member's. The columns that are not listed changed none of its predictions."""

    columns: Indices
    score: Floats  # by listed column
    by_fold: Floats  # (listed columns, folds): the fall in the default score, in parts
    fold_shares: Floats  # of the weight of its rows


def permutation_importance(oob: OobData, scoring: Any) -> Importance:
    schema = oob.data.schema
    if not (n_columns := len(schema.kinds)):
        raise ValueError("importance needs X to be a table, with columns to shuffle.")
    # Sums and sums of squares, of the score that was asked for and of the default one.
    sums, squares = np.zeros((2, 2, n_columns))
    by_fold, fold_shares, n = np.zeros((n_columns, FOLDS)), np.zeros(FOLDS), 0
    with scoring_few_rows():
        for falls in Shuffler(oob, scoring):
            both = np.array([falls.score, falls.by_fold.sum(axis=1)])
            sums[:, falls.columns] += both
            squares[:, falls.columns] += both**2
            by_fold[falls.columns] += falls.by_fold
            fold_shares += falls.fold_shares
            n += 1

    with np.errstate(invalid="ignore", divide="ignore"):
        means = sums / n
        from_members = np.maximum(squares / n - means**2, 0) / (n - 1)
        from_rows = _variance_between_folds(by_fold / n, fold_shares / n)
        # More members shrink their own part without limit, but the rows stay the same ones. Each
        # row enters twice, as a test row and as a training row; the folds see only the first.
        inflation = np.fmax(2 * from_rows / from_members[1] - 1, 1)
        variance = np.where(
            from_members[1] > 0, from_members[0] * inflation, from_members[0] if n > 1 else np.nan
        )
    metric = getattr(scoring, "__name__", str(scoring or oob.task.metric.name))
    return Importance(column_names(schema), means[0], np.sqrt(variance), metric)


def _variance_between_folds(parts: Floats, shares: Floats) -> Floats:
    """Of each sum of parts, taking the folds for independent samples of these sizes."""
    parts -= parts.sum(axis=1, keepdims=True) * shares
    return np.einsum("jf,jf->j", parts, parts) / (1 - (shares**2).sum())


class Shuffler:
    """Iterates over the falls of the members that have rows to shuffle, and a score on them."""

    def __init__(self, oob: OobData, scoring: Any) -> None:
        self.oob, self.scoring, self.X = oob, scoring, oob.data.X
        self._abandoned = False  # after Ctrl-C, which reaches only the main thread
        if isinstance(self.X, np.ndarray):
            self.X = np.ascontiguousarray(self.X)  # rows are picked from it again and again
        groups = oob.bags.unit_of_row
        units = np.arange(oob.n_rows) if groups is None else groups
        self.folds = stream(oob.bags.seed ^ FOLDING, 0).permutation(units.max() + 1)[units] % FOLDS
        self.cost = self._cost_by_influence
        if isinstance(metric := oob.task.metric, MeanLoss):  # then only moved rows need a look
            self.cost = self._cost_in_losses
            self.loss_scale = metric.loss_scale(oob.targets, oob.weights)

    def __iter__(self) -> Iterator[Falls]:
        # Closing the map waits for its threads.
        with closing(map_with_config(self._falls, range(len(self.oob)), self.oob.threads)) as falls:
            try:
                yield from filter(None, falls)
            finally:
                self._abandoned = True

    def _falls(self, t: int) -> Falls | None:
        oob, scoring = self.oob, self.scoring
        rows = oob.left_out(t)
        rows = stream(oob.bags.seed ^ SHUFFLES, t).permutation(rows[oob.weights[rows] > 0])
        if len(rows) < 2:
            return None
        by_scorer = not oob.is_default(scoring)
        choose = oob.task.choose
        convert, decide = (unchanged, choose) if by_scorer else (choose, unchanged)
        predictions, changes = self._shuffle(t, rows, convert)
        if by_scorer and np.isnan(unshuffled := oob.score_if_defined(scoring, predictions, rows)):
            return None

        folds = self.folds[rows]
        weights = oob.member_weights[rows]
        weights /= weights.sum()
        cost_of = self.cost(decide(predictions), oob.targets.take(rows, 0), weights)
        if cost_of is None:
            return None
        columns, scores, by_fold = [], [], []
        for column, moved, new in changes:
            if self._abandoned:
                return None
            charged, cost = cost_of(moved, decide(new))
            columns.append(column)
            by_fold.append(np.bincount(folds[charged], cost, FOLDS))
            if by_scorer:
                shuffled = predictions.copy()
                shuffled[moved] = new
                scores.append(unshuffled - oob.score(scoring, shuffled, rows))
        parts = np.array(by_fold, float).reshape(-1, FOLDS)
        shares = np.bincount(folds, weights, FOLDS).astype(float)
        score = np.array(scores) if by_scorer else parts.sum(axis=1)
        return Falls(np.array(columns, np.intp), score, parts, shares)

    def _cost_in_losses(self, decisions: Floats, targets: Floats, weights: Floats) -> Cost:
        loss = self.oob.task.loss
        before = loss(decisions, targets)

        def cost(moved: Indices, new: Floats) -> tuple[Indices, Floats]:
            rise = loss(new, targets.take(moved, 0)) - before.take(moved, 0)
            return moved, np.einsum("ik,k->i", rise, self.loss_scale) * weights[moved]

        return cost

    def _cost_by_influence(
        self, decisions: Floats, targets: Floats, weights: Floats
    ) -> Cost | None:
        """Where rows have no losses, each is charged by its influence on the metric."""
        measure = self.oob.task.metric.measure(targets, weights)
        value, influences = measure(decisions)

        def cost(moved: Indices, new: Floats) -> tuple[slice, Floats]:
            shuffled = decisions.copy()
            shuffled[moved] = new
            new_value, new_influences = measure(shuffled)
            return slice(None), (value - new_value) * weights + influences - new_influences

        return None if np.isnan(value) else cost

    def _shuffle(self, t: int, rows: Indices, convert: Conversion) -> tuple[Floats, Changes]:
        """Member t's scores, and their changes when each row takes a value from the next one."""
        members = self.oob.members
        if isinstance(members, Trees):
            ring = np.append(rows, rows[0])
            matrix = self.X.take(ring, axis=0) if isinstance(self.X, np.ndarray) else self.X[ring]
            leaves, moved = find_permuted_leaves(members, t, matrix)
            if (features := self.oob.data.schema.features).parts:
                moved = _with_parts_together(moved, features, members[t : t + 1], matrix, leaves)
            read = read_leaves(members, t, convert)
            return read(leaves), (
                (j, found[:, 0].astype(np.intp), read(found[:, 1])) for j, found in moved.items()
            )
        X, places = take_rows(self.X, rows), np.arange(len(rows))
        drawn = members.columns[t] if members.columns else None
        seen = range(X.shape[1]) if drawn is None else np.unique(drawn)
        return convert(members.predict(t, X)), (
            (int(j), places, convert(members.predict(t, _permuted(X, int(j), np.roll(places, -1)))))
            for j in seen
        )


def _with_parts_together(
    moved: dict[int, Any], features: Features, tree: Trees, ring: Any, leaves: Any
) -> dict[int, Any]:
    """The kernel shuffles one feature at a time, but a date and its parts must move as one."""
    moved = {j: found for j, found in moved.items() if j < features.n_columns}
    for j in {column for column, _ in features.parts.values()}:
        together = features.of([j])
        shuffled: Any = ring[:-1].copy() if isinstance(ring, np.ndarray) else ring[:-1].tolil()
        shuffled[:, together] = ring[1:, together]
        shuffled = shuffled if isinstance(ring, np.ndarray) else shuffled.tocsr()
        new = tree.leaves(shuffled, 1)[0]
        rows = np.flatnonzero(new != leaves)
        moved[j] = np.column_stack([rows, new[rows]])
    return moved


def _permuted(X: Any, column: int, donors: Indices) -> Any:
    """A copy of X, of the same kind, with one column's values taken from other rows."""
    if sparse.issparse(X):
        parts = [X[:, :column], X[:, [column]][donors], X[:, column + 1 :]]
        return sparse.hstack(parts, format=X.format)
    if nw.dependencies.is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)
        return frame.with_columns(frame[:, column][donors]).to_native()
    X = X.copy()
    X[:, column] = X[donors, column]
    return X
