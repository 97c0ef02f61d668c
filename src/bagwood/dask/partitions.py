"""A table in partitions: pairing X with y, and agreeing on one schema without gathering a row."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.base import collections_to_expr
from dask.delayed import Delayed
from numpy.typing import NDArray
from scipy import sparse

from .. import limits
from ..data.arrays import Floats, as_dense
from ..data.columns import Kind, sort_levels
from ..data.learning import declared_categories
from ..data.raw import as_given, take_rows
from ..data.schema import Schema
from ..data.spelling import variant_levels
from ..data.tables import as_values
from ..data.text import is_gap
from ..data.weights import as_weights
from ..model.training import Reader
from ..progress import progress_bar
from ..tasks import Task
from .local import AnyJob
from .payload import Payload

Partition = tuple[Any, Any, Any]  # X, y and weights or None, with the same rows


def pair_up(job: AnyJob, X: Any, y: Any, sample_weight: Any) -> list[Delayed]:
    """A delayed `Partition` for each of X's. Rows are matched by position."""
    X, y, sample_weight = _simplify_together(X, y, sample_weight)
    tables = split_rows(X)
    lengths = cache(lambda: _count_rows(job, X, tables))

    def alike(values: Any, name: str) -> Sequence[Delayed | None]:
        if values is None:
            return [None] * len(tables)
        parts: Sequence[Any]
        if not dask.is_dask_collection(values):
            values = np.atleast_1d(as_values(values))
            parts, counts = [job.send(values)], [len(values)]
        elif _are_columns_of_one_frame(X, values):
            return split_rows(values)  # their lengths are checked when they are read
        else:
            parts = split_rows(values)
            counts = _count_rows(job, values, parts)
        if sum(counts) != sum(lengths()):
            raise ValueError(f"X has {sum(lengths()):,} rows, but {name} has {sum(counts):,}.")
        return _cut_again(parts, counts, lengths())

    rows = zip(tables, alike(y, "y"), alike(sample_weight, "sample_weight"), strict=True)
    return [dask.delayed(_together)(*parts) for parts in rows]


def _simplify_together(*inputs: Any) -> list[Any]:
    """Dask frames that read only the columns that some of them need. Other inputs stay as they are.

    Simplified one by one, X and y would each get a shuffle of its own, with its own order of rows.
    """
    if not (frames := list(filter(is_frame, inputs))):
        return list(inputs)
    from dask.dataframe.dask_expr import new_collection

    simple = map(new_collection, collections_to_expr(frames).simplify().operands)
    return [next(simple) if is_frame(each) else each for each in inputs]


def _are_columns_of_one_frame(X: Any, values: Any) -> bool:
    if not (is_frame(X) and is_frame(values) and X.npartitions == values.npartitions):
        return False
    from dask.dataframe.dask_expr._expr import are_co_aligned

    return bool(are_co_aligned(X.expr, values.expr))


def is_frame(X: Any) -> bool:
    """Whether this is a Dask frame or series."""
    return dask.is_dask_collection(X) and hasattr(X, "divisions")


def split_rows(collection: Any) -> list[Delayed]:
    """The partitions of a Dask array, frame or series, each with whole rows."""
    if isinstance(collection, da.Array):
        whole = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1), method="tasks")
        return list(whole.to_delayed(optimize_graph=False).ravel())
    if not is_frame(collection):
        raise TypeError(f"Expected a Dask array or frame, not {type(collection).__name__}.")
    # The optimiser would merge the partitions of a narrow y, and leave those of X as they are.
    return list(collection.to_delayed(optimize_graph=False))


def _count_rows(job: AnyJob, collection: Any, parts: Sequence[Delayed]) -> list[int]:
    if isinstance(collection, da.Array) and not np.isnan(collection.shape[0]):
        return list(collection.chunks[0])
    return job.run([dask.delayed(len)(part) for part in parts])


def _cut_again(parts: Sequence[Any], lengths: list[int], wanted: list[int]) -> list[Delayed]:
    """The same rows in parts of other lengths. `rechunk` would cast all to the first's type."""
    starts, cuts = [0, *accumulate(lengths)], []
    for first, end in pairwise(accumulate(wanted, initial=0)):
        needed = range(bisect_right(starts, first) - 1, bisect_left(starts, end))
        spans = [slice(max(first - starts[k], 0), end - starts[k]) for k in needed]
        cuts.append(dask.delayed(_join_spans)([parts[k] for k in needed], spans))
    return cuts


def _join_spans(parts: list[Any], spans: list[slice]) -> NDArray[Any]:
    arrays = [np.asarray(part.content if isinstance(part, Payload) else part) for part in parts]
    pieces = [array[span] for array, span in zip(arrays, spans, strict=True) if len(array)]
    return np.concatenate(pieces) if pieces else np.empty(0)


def _together(X: Any, y: Any, weights: Any) -> Partition:
    return X, y, weights


@dataclass(frozen=True)
class Survey:
    """What some partitions hold."""

    schema: Schema
    task: Task
    empty: frozenset[int]  # columns with no value at all, whose kind is still open
    declared: frozenset[int]  # categories that the user asked for
    n_rows: int
    least: Floats  # by column; it shows the parts that vary only between partitions

    def merge(self, other: "Survey") -> "Survey":
        ours, theirs = self.schema, other.schema
        if (ours.names, len(ours.kinds)) != (theirs.names, len(theirs.kinds)):
            raise ValueError("The partitions of X do not have the same columns in the same order.")
        kinds: list[Kind] = []
        for j, (kind, their_kind) in enumerate(zip(ours.kinds, theirs.kinds, strict=True)):
            if kind != their_kind and j not in self.empty | other.empty:
                raise ValueError(
                    f"Column {ours.label(j)} is a {kind} in one partition of X and a {their_kind} "
                    "in another. Give it one type, with astype, or name it in categorical_features."
                )
            is_open = j in self.empty and not (j in other.empty and ours.levels.get(j))
            kinds.append(their_kind if is_open else kind)
        levels = {
            j: _unite(ours.levels.get(j, ()), theirs.levels.get(j, ()))
            for j, kind in enumerate(kinds)
            if kind == "category"
        }
        declared, spellings = self.declared | other.declared, {}
        for j, united in levels.items():
            others = {*ours.spellings.get(j, ()), *theirs.spellings.get(j, ())}
            if j not in declared and united != ours.levels.get(j):
                counts = dict.fromkeys(others, 0) | dict.fromkeys(united, 1)
                others = set(variant_levels(counts))
                levels[j] = sort_levels(counts.keys() - others)
            spellings[j] = tuple(sorted(others))
        limits.check_levels(levels.values())
        dtype = np.promote_types(ours.dtype, theirs.dtype).name
        values = np.array([self.least, other.least])
        expanders = ours.unite_expanders(theirs.expanders)
        expanders = tuple(x.covering(values[:, x.column]) for x in expanders)
        origins = theirs.origins | ours.origins
        schema = Schema(ours.names, tuple(kinds), levels, origins, dtype, expanders, spellings)
        task, empty = self.task.merge(other.task), self.empty & other.empty
        n_rows = self.n_rows + other.n_rows
        return Survey(schema, task, empty, declared, n_rows, np.fmin(*values))


def _unite(levels: tuple[Any, ...], others: tuple[Any, ...]) -> tuple[Any, ...]:
    return levels if levels == others else sort_levels([*levels, *others])


def survey(
    job: AnyJob, reader: Reader, partitions: Sequence[Delayed], verbose: bool
) -> tuple[Survey, list[int]]:
    """The schema and classes of the whole table, and how many rows of each partition count."""
    payload = job.send(reader)
    tasks = [dask.delayed(_survey)(payload, part, at) for at, part in enumerate(partitions)]
    with progress_bar("Surveying", len(tasks), verbose) as progress:
        done = iter(range(1, len(tasks) + 1))
        surveys = job.run(tasks, lambda *_: progress(next(done)))
    whole, counts = None, [count for _, count in surveys]
    for found, _ in surveys:  # in order, since the first partition to have an origin sets it
        whole = whole.merge(found) if whole and found else whole or found
    if whole is None:
        raise ValueError("X has no rows.")
    if not any(counts):
        raise ValueError("Every row has weight zero under sample_weight.")
    whole.task.check_whole(whole.n_rows)
    return whole, counts


def _survey(sent: Payload[Reader], partition: Partition, at: int) -> tuple[Survey | None, int]:
    reader, (X, y, weights) = sent.content, partition
    if sparse.issparse(X):
        raise ValueError("A Dask array of sparse blocks is not supported. Pass the sparse matrix.")
    if len(X) == 0 and (y is None or len(y) == 0):
        return None, 0
    with naming_partition(at):
        schema, matrix = reader.learn(X)
        matrix = as_dense(matrix)  # of sparse columns; rows travel dense
        if np.isinf(matrix).any():
            raise schema.infinity_error(matrix)
        table = reader.task.as_table(y, len(X), multiple=reader.multiple_outputs, warn=False)
        task = reader.task.learn_part(table)
        count = np.count_nonzero(read_weights(weights, len(X)))
    least = np.fmin.reduce(matrix[:, : len(schema.kinds)], axis=0).astype(float)
    least[[j for j, x in schema.levels.items() if all(map(is_gap, map(str, x)))]] = np.nan
    empty = frozenset(np.flatnonzero(np.isnan(least)).tolist())
    declared = (
        declared_categories(take_rows(as_given(X), [0]), reader.categorical)
        if schema.levels
        else ()
    )
    return Survey(schema, task, empty, frozenset(declared), len(X), least), int(count)


def read_weights(weights: Any, n_rows: int) -> Floats:
    """Checked but not rescaled, since they must compare with those of other partitions."""
    if weights is None:
        return np.ones(n_rows)
    if np.shape(weights) != (n_rows,) or np.any(np.asarray(weights) != 0):
        as_weights(weights, n_rows)
    return np.asarray(weights, dtype=float)


@contextmanager
def naming_partition(at: int) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        error.add_note(f"This was in partition {at} of the Dask collection.")
        raise
