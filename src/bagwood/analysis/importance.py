"""Breiman's permutation importance: how far a member's score on its out-of-bag rows falls when one
column is shuffled among those rows."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from ..checks import State, require
from ..data.arrays import Floats, Indices
from ..data.raw import take_rows
from ..engine.bags import stream
from ..engine.oob import find_permuted_leaves
from ..engine.trees import Trees
from ..fitting.evidence import TEST_FOLDS, SplitTest, Tally, Witness, deal, p_values
from ..model.learners import map_with_config
from ..tasks import Metric, Task
from .column_sets import Together, column_sets, in_layers
from .conditional import Conditioner
from .falls import Answers, Judge
from .oob_data import OobData, leaf_table, scoring_few_rows
from .tabular import Columns, Tabular

FOLDS = 32  # importance is summed apart in so many parts of the rows, for its standard error
SHUFFLES = 2**62  # flipped in the model's seed, for streams of their own

Changes = Iterator[tuple[int, Indices, Answers]]
"""By set of columns: its number, the rows that its shuffle may change, and their new scores."""


@dataclass(frozen=True, eq=False)
class Importance(Tabular):
    """The outcome of `OutOfBag.importance`, in the order of the columns.

    Attributes
    ----------
    names : list of str
        The columns' names, or ``x0``, ``x1`` and so on if they have none. Any sets that were
        shuffled `together` come first, and take the place of their columns.
    mean : ndarray of shape (n_features,)
        The mean fall in an estimator's score when that column is shuffled.
    std_error : ndarray of shape (n_features,)
        Its standard error, from the draw of both the estimators and the training rows.
    metric : str
        The score that falls.
    p_values : ndarray of shape (n_features,)
        The chance of so much evidence for a column if it were of no use at all. They are one-sided,
        make no allowance for the number of columns, and do not depend on `metric`. NaN in a pickle
        from a release that had none.
    """

    names: list[str]
    mean: Floats
    std_error: Floats
    metric: str
    p_values: Floats

    def __setstate__(self, state: State) -> None:
        vars(self).update({"p_values": np.full(len(state["names"]), np.nan)} | state)

    def take(self, columns: Indices) -> "Importance":
        """Return the result for some of the columns.

        Parameters
        ----------
        columns : array of int
            Their positions, in the order wanted.

        Returns
        -------
        Importance
        """
        names, errors = [self.names[j] for j in columns], self.std_error[columns]
        return Importance(names, self.mean[columns], errors, self.metric, self.p_values[columns])

    def __repr__(self) -> str:
        top = np.argsort(-self.mean, kind="stable")[:20]
        width = max(len("column"), *(len(self.names[j]) for j in top))
        lines = [f"{'column':{width}}  fall in {self.metric}"]
        lines += [
            f"{self.names[j]:{width}}  {self.mean[j]:7.4f} ± {self.std_error[j]:.4f}"
            f"  p = {self.p_values[j]:.2g}"
            for j in top
        ]
        if rest := len(self.names) - len(top):
            lines.append(f"and {rest:,} more")
        return "\n".join(lines)

    def _title(self) -> str:
        return f"Fall in {self.metric} when a column is shuffled"

    def _columns(self) -> Columns:
        ranked = self.take(np.argsort(-self.mean, kind="stable"))
        figures = [("mean", ranked.mean), ("std_error", ranked.std_error)]
        tested = [] if np.isnan(self.p_values).all() else [("p_value", ranked.p_values)]
        return [("column", ranked.names), *figures, *tested]


class Falls(NamedTuple):
    """One member's. Here a column is any set of them. Those not listed changed no prediction."""

    columns: Indices
    score: Floats  # by listed column
    by_fold: Floats  # (listed columns, FOLDS): the fall in the judge's metric, in parts
    evidence: Floats  # (listed columns, tallies, TEST_FOLDS); empty for a tree
    fold_shares: Floats  # (TEST_FOLDS,): of the weight of its rows


def permutation_importance(
    oob: OobData, scoring: Any, conditional: bool = False, together: Together | None = None
) -> Importance:
    schema = oob.data.schema
    require(len(schema.kinds), "importance needs X to be a table, with columns to shuffle.")
    if not isinstance(conditional, bool | np.bool_):
        raise TypeError(f"conditional must be True or False, not {conditional!r}.")
    if conditional and not isinstance(oob.members, Trees):
        raise ValueError("conditional=True needs the estimators to be trees: it uses their splits.")
    names, sets = column_sets(schema, together)
    figures = np.empty((3, len(names)))
    for places, set_of_column in in_layers(sets, len(schema.kinds)):
        found = _measure(Shuffler(oob, scoring, set_of_column, conditional))
        figures[:, places] = found[:, : len(places)]
    means, errors, tested = figures
    return Importance(names, means, errors, getattr(scoring, "__name__", str(scoring)), tested)


def _measure(shuffler: "Shuffler") -> Floats:
    """(3, sets): the mean falls, their standard errors, and the p-values."""
    oob, n_sets = shuffler.oob, shuffler.sets.max() + 1
    asked, judged = Tally(n_sets, 1), Tally(n_sets, FOLDS)
    n_tests = 0 if isinstance(oob.members, Trees) else Witness.SHUFFLE_TALLIES
    tests = [Tally(n_sets, TEST_FOLDS) for _ in range(n_tests)]
    with scoring_few_rows():
        for falls in shuffler:
            asked.add(falls.columns, falls.score[:, None], np.ones(1))
            judged.add(falls.columns, falls.by_fold, falls.fold_shares.reshape(-1, FOLDS).sum(0))
            for k, test in enumerate(tests):
                test.add(falls.columns, falls.evidence[:, k], falls.fold_shares)

    means, variance, _ = asked.moments()
    _, from_members, from_rows = judged.moments()
    with np.errstate(invalid="ignore", divide="ignore"):
        # More members shrink their own part without limit, but the rows stay the same ones. Each
        # row enters twice, as a test row and as a training row; the folds see only the first.
        variance *= np.where(from_members > 0, np.fmax(2 * from_rows / from_members - 1, 1), 1)
    if not isinstance(oob.members, Trees):
        return np.array([means, np.sqrt(variance), p_values(tests, trained=True)])
    splits = SplitTest(shuffler.witness, shuffler.X, oob.member_weights, shuffler.sets)
    splits.add(oob.members, oob.masks, oob.threads)
    return np.array([means, np.sqrt(variance), splits.outcome()[0]])


def held_out_importance(
    names: Sequence[str],
    task: Task,
    targets: Floats,
    weights: Floats | None,
    groups: Indices | None,
    scores: Floats,
    shuffled: Iterable[Sequence[tuple[Indices, Floats]]],
    cross_validated: bool = False,
    metric: Metric | None = None,
) -> Importance:
    """The fall in a whole model's `metric`, or its proper score, on rows that it has not seen.

    `shuffled` has, for each name, some shuffles of that column: the row from which each row took
    its value, and the scores then.
    """
    weights = np.ones(len(targets)) if weights is None else weights
    weights = weights / weights.sum()
    rows, metric = np.arange(len(targets)), metric or task.proper_metric
    units = rows if groups is None else groups.astype(np.intp)
    folds, witness = deal(units, 0), Witness(task, targets, weights, units)
    cost_of = Judge(task, metric, targets, weights).cost(Answers.of(scores), targets, weights)
    parts = np.zeros((1 + witness.SHUFFLE_TALLIES, len(names), TEST_FOLDS))
    for j, shuffles in enumerate(shuffled):
        for donors, new in shuffles:
            falls = cost_of(rows, Answers.of(new))[1] if cost_of else np.full(len(rows), np.nan)
            evidence = witness.of_shuffle(scores, new, donors, rows, weights)
            parts[:, j] += _by_fold(folds, [falls, *evidence]) / len(shuffles)
    tallies = [Tally(len(names), TEST_FOLDS) for _ in parts]
    for tally, own in zip(tallies, parts, strict=True):
        tally.add(np.arange(len(names)), own, _by_fold(folds, [weights])[0])
    means, _, variance = tallies[0].moments()
    errors = np.sqrt(variance * (1 + cross_validated))  # each row is then a training row too
    found = p_values(tallies[1:], cross_validated)
    return Importance(list(names), means, errors, metric.name, found)


def _by_fold(folds: Indices, by_row: Iterable[Floats]) -> Floats:
    return np.array([np.bincount(folds, values, TEST_FOLDS) for values in by_row])


class Shuffler:
    """Iterates over the falls of the members that have rows to shuffle, and a score on them."""

    def __init__(self, oob: OobData, scoring: Any, sets: Indices, conditional: bool) -> None:
        self.oob, self.scoring, self.X = oob, scoring, oob.data.X
        self.sets = sets[oob.data.schema.features.columns]  # a column's parts move with it
        self._abandoned = False  # after Ctrl-C, which reaches only the main thread
        if isinstance(self.X, np.ndarray):
            self.X = np.ascontiguousarray(self.X)  # rows are picked from it again and again
        groups, task = oob.bags.unit_of_row, oob.task
        units = np.arange(oob.n_rows) if groups is None else groups.astype(np.intp)
        self.folds = deal(units, oob.bags.seed)
        metric = task.metric if oob.is_default(scoring) else task.proper_metric
        self.by_scorer = scoring != metric.name
        self.witness = Witness(task, oob.targets, oob.weights, units)
        self.judge = Judge(task, metric, oob.targets, oob.weights)
        self.conditioner = Conditioner(self.X, oob.weights, self.sets) if conditional else None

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
        answers, changes = self._shuffle(t, rows)
        if self.by_scorer:
            unshuffled = oob.score_if_defined(scoring, answers.scores, rows)
            if np.isnan(unshuffled):
                return None

        folds = self.folds[rows]
        weights = oob.member_weights[rows]
        weights /= weights.sum()
        cost_of = self.judge.cost(answers, oob.targets.take(rows, 0), weights)
        if cost_of is None:
            return None
        members, few_folds = oob.members, folds % FOLDS
        columns, scores, by_fold, by_shuffle = [], [], [], []
        for column, moved, new in changes:
            if self._abandoned:
                return None
            charged, cost = cost_of(moved, new)
            columns.append(column)
            by_fold.append(np.bincount(few_folds[charged], cost, FOLDS))
            if self.by_scorer:
                shuffled = answers.scores
                shuffled[moved] = new.scores
                scores.append(unshuffled - oob.score(scoring, shuffled, rows))
            if not isinstance(members, Trees):
                donors = np.roll(moved, -1)
                by_row = self.witness.of_shuffle(answers.table, new.table, donors, rows, weights)
                by_shuffle.append(_by_fold(folds, by_row))
        changed, parts = np.array(columns, np.intp), np.array(by_fold, float).reshape(-1, FOLDS)
        score = np.array(scores) if self.by_scorer else parts.sum(axis=1)
        return Falls(changed, score, parts, np.array(by_shuffle), _by_fold(folds, [weights])[0])

    def _shuffle(self, t: int, rows: Indices) -> tuple[Answers, Changes]:
        """Member t's scores, and their changes when each row takes values from a donor: the next
        row, unless the importance is conditional."""
        members = self.oob.members
        if isinstance(members, Trees):
            matrix = self.conditioner.pairs(members, t, rows) if self.conditioner else None
            stride = 1 if matrix is None else 2
            if matrix is None:
                matrix = self.X[np.append(rows, rows[0])]
            leaves, moved = find_permuted_leaves(members, t, matrix, stride, self.sets)
            table, place = leaf_table(members, t)
            return Answers(table, place.take(leaves)), (
                (j, found[:, 0].astype(np.intp), Answers(table, place.take(found[:, 1])))
                for j, found in moved.items()
            )
        X, places = take_rows(self.X, rows), np.arange(len(rows))
        drawn, donors = members.columns[t] if members.columns else None, np.roll(places, -1)
        seen = np.unique(self.sets if drawn is None else self.sets[drawn]).tolist()
        shuffled = (_permuted(X, np.flatnonzero(self.sets == k).tolist(), donors) for k in seen)
        return Answers.of(members.predict(t, X)), (
            (k, places, Answers.of(members.predict(t, new)))
            for k, new in zip(seen, shuffled, strict=True)
        )


def _permuted(X: Any, columns: list[int], donors: Indices) -> Any:
    """A copy of X, of the same kind, with some columns' values taken from other rows."""
    if sparse.issparse(X):
        order = np.arange(X.shape[1])
        order[columns] = X.shape[1] + np.arange(len(columns))
        return sparse.hstack([X, X[:, columns][donors]], format=X.format)[:, order].sorted_indices()
    if nw.dependencies.is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)
        return frame.with_columns(frame[:, j][donors] for j in columns).to_native()
    X = X.copy()
    X[:, columns] = X[:, columns][donors]
    return X
