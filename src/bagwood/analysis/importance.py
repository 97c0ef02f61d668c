"""Breiman's permutation importance: how far a member's score on its out-of-bag rows falls when one
column is shuffled among those rows."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from ..checks import State
from ..data.arrays import Floats, Indices
from ..data.features import Features
from ..data.raw import take_rows
from ..engine.bags import stream
from ..engine.oob import find_permuted_leaves
from ..engine.trees import Trees
from ..model.learners import map_with_config
from ..tasks import Metric, Task
from .evidence import TEST_FOLDS, Tally, Witness, p_values
from .falls import Answers, Judge
from .formatting import column_names
from .oob_data import OobData, leaf_table, scoring_few_rows
from .tabular import Columns, Tabular

FOLDS = 32  # importance is summed apart in so many parts of the rows, for its standard error
SHUFFLES, FOLDING = 2**62, 2**61  # flipped in the model's seed, for streams of their own

Changes = Iterator[tuple[int, Indices, Answers]]
"""For each column: its number, the rows that its shuffle may change, and their new scores."""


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
    """One member's. The columns that are not listed changed none of its predictions."""

    columns: Indices
    score: Floats  # by listed column
    by_fold: Floats  # (listed columns, FOLDS): the fall in the judge's metric, in parts
    tested: Indices  # the columns that have evidence
    evidence: Floats  # (tallies, tested columns, TEST_FOLDS)
    fold_shares: Floats  # (TEST_FOLDS,): of the weight of its rows


def permutation_importance(oob: OobData, scoring: Any) -> Importance:
    schema = oob.data.schema
    if not (n_columns := len(schema.kinds)):
        raise ValueError("importance needs X to be a table, with columns to shuffle.")
    asked, judged = Tally(n_columns, 1), Tally(n_columns, FOLDS)
    n_tests = Witness.SPLIT_TALLIES if isinstance(oob.members, Trees) else Witness.SHUFFLE_TALLIES
    tests = [Tally(n_columns, TEST_FOLDS) for _ in range(n_tests)]
    with scoring_few_rows():
        for falls in Shuffler(oob, scoring):
            asked.add(falls.columns, falls.score[:, None], np.ones(1))
            judged.add(falls.columns, falls.by_fold, falls.fold_shares.reshape(-1, FOLDS).sum(0))
            for test, evidence in zip(tests, falls.evidence, strict=True):
                test.add(falls.tested, evidence, falls.fold_shares)

    means, variance, _ = asked.moments()
    _, from_members, from_rows = judged.moments()
    with np.errstate(invalid="ignore", divide="ignore"):
        # More members shrink their own part without limit, but the rows stay the same ones. Each
        # row enters twice, as a test row and as a training row; the folds see only the first.
        variance *= np.where(from_members > 0, np.fmax(2 * from_rows / from_members - 1, 1), 1)
    metric = getattr(scoring, "__name__", str(scoring))
    found = p_values(tests, trained=True)
    return Importance(column_names(schema), means, np.sqrt(variance), metric, found)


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
    """The fall in a whole model's score, by default its proper one, on rows that it has not seen.

    `shuffled` has, for each name, some shuffles of that column: the row from which each row took
    its value, and the scores then.
    """
    weights = np.ones(len(targets)) if weights is None else weights
    weights = weights / weights.sum()
    rows, metric = np.arange(len(targets)), metric or task.proper_metric
    units = rows if groups is None else groups.astype(np.intp)
    folds, witness = _deal(units, 0), Witness(task, targets, weights, units)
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


def _deal(units: Indices, seed: int) -> Indices:
    """A fold for each row, which it shares with its unit."""
    return stream(seed ^ FOLDING, 0).permutation(units.max() + 1)[units] % TEST_FOLDS


def _by_fold(folds: Indices, by_row: Iterable[Floats]) -> Floats:
    return np.array([np.bincount(folds, values, TEST_FOLDS) for values in by_row])


class Shuffler:
    """Iterates over the falls of the members that have rows to shuffle, and a score on them."""

    def __init__(self, oob: OobData, scoring: Any) -> None:
        self.oob, self.scoring, self.X = oob, scoring, oob.data.X
        self._abandoned = False  # after Ctrl-C, which reaches only the main thread
        if isinstance(self.X, np.ndarray):
            self.X = np.ascontiguousarray(self.X)  # rows are picked from it again and again
        groups, task = oob.bags.unit_of_row, oob.task
        units = np.arange(oob.n_rows) if groups is None else groups.astype(np.intp)
        self.folds = _deal(units, oob.bags.seed)
        metric = task.metric if oob.is_default(scoring) else task.proper_metric
        self.by_scorer = scoring != metric.name
        self.witness = Witness(task, oob.targets, oob.weights, units)
        self.judge = Judge(task, metric, oob.targets, oob.weights)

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
        if isinstance(members, Trees):
            tree, features = members[t : t + 1], oob.data.schema.features
            tested, evidence = self.witness.of_splits(tree, features, answers, rows, weights, folds)
        else:
            tested, evidence = changed, np.stack(by_shuffle, axis=1)
        return Falls(changed, score, parts, tested, evidence, _by_fold(folds, [weights])[0])

    def _shuffle(self, t: int, rows: Indices) -> tuple[Answers, Changes]:
        """Member t's scores, and their changes when each row takes a value from the next one."""
        members = self.oob.members
        if isinstance(members, Trees):
            ring = np.append(rows, rows[0])
            matrix = self.X.take(ring, axis=0) if isinstance(self.X, np.ndarray) else self.X[ring]
            leaves, moved = find_permuted_leaves(members, t, matrix)
            if (features := self.oob.data.schema.features).parts:
                moved = _with_parts_together(moved, features, members[t : t + 1], matrix, leaves)
            table, place = leaf_table(members, t)
            return Answers(table, place.take(leaves)), (
                (j, found[:, 0].astype(np.intp), Answers(table, place.take(found[:, 1])))
                for j, found in moved.items()
            )
        X, places = take_rows(self.X, rows), np.arange(len(rows))
        drawn, donors = members.columns[t] if members.columns else None, np.roll(places, -1)
        seen = range(X.shape[1]) if drawn is None else np.unique(drawn).tolist()
        return Answers.of(members.predict(t, X)), (
            (j, places, Answers.of(members.predict(t, _permuted(X, j, donors)))) for j in seen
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
