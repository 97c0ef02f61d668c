"""The data of one fit, read and checked, and the fingerprint that a model keeps of it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Indices, Matrix
from ..data.expander import Expander
from ..data.learning import learn_schema
from ..data.raw import as_given, each_row, raw_schema
from ..data.schema import Schema
from ..data.tables import count_rows
from ..data.weights import as_weights
from ..engine.copies import find_originals, hash_items
from ..engine.growing import Grower, Settings
from ..engine.kernel import digests, naming_infinity
from ..engine.trees import Trees
from ..tasks import Task


@dataclass(frozen=True, eq=False, repr=False)
class Fingerprint:
    """Checksums, from which no row can be recovered."""

    n_rows: int
    columns: NDArray[np.uint64]
    targets: int
    weights: int  # 0 if there were none

    def brief(self) -> Self:
        """With one checksum for all the columns."""
        return replace(self, columns=digests(self.columns.view(np.uint16).astype(float)[:, None]))

    def as_notes(self) -> dict[str, list[int]]:
        """For a model that has no bags to keep it with."""
        return {"rows": [self.n_rows, int(self.brief().columns[0]), self.targets, self.weights]}

    @classmethod
    def from_notes(cls, notes: Mapping[str, Any]) -> Self | None:
        if "rows" not in notes:
            return None
        n_rows, columns, targets, weights = notes["rows"]
        return cls(n_rows, np.array([columns], np.uint64), targets, weights)

    def difference(self, other: "Fingerprint", schema: Schema) -> str | None:
        """In words, the first way in which other data differs from this."""
        if other.n_rows != self.n_rows:
            return f"X has {other.n_rows:,} rows, not {self.n_rows:,}"
        if len(other.columns) != len(self.columns) or (other.columns != self.columns).all():
            return "X has other rows, or the same in another order"
        if len(changed := np.flatnonzero(other.columns != self.columns)):
            return f"column {schema.label(int(changed[0]))} of X has other values"
        if other.targets != self.targets:
            return "y has other values"
        return "sample_weight has other values" if other.weights != self.weights else None


@dataclass(frozen=True, eq=False, repr=False)
class Training:
    schema: Schema
    task: Task
    X: Any  # a matrix for our trees; as the user gave it for other learners
    targets: Floats  # (rows, outputs), as the task encodes them
    weights: Floats | None
    encoded: bool = True  # whether X is a matrix

    @cached_property
    def grower(self) -> Grower:
        targets = self.task.for_kernel(self.targets, self.weights)
        return Grower(self.X, self.schema.n_levels, self.task, targets)

    @cached_property
    def n_present(self) -> int:
        """Rows of weight zero are absent."""
        return len(self.targets) if self.weights is None else int(np.count_nonzero(self.weights))

    def grow(
        self, settings: Settings, seed: int, members: range, threads: int, **options: Any
    ) -> Trees:
        """`Grower.grow`, with a clear error if X holds infinity."""
        with naming_infinity(self.schema, self.X):
            return self.grower.grow(settings, seed, members, threads, **options)

    @cached_property
    def matrix(self) -> Matrix | None:
        """X as numbers. None if other learners were given something that is no table."""
        if self.encoded:
            return self.X
        try:
            return learn_schema(self.X, parse=False)[1]
        except (TypeError, ValueError):
            return None

    def find_originals(self, rows: Indices, *, careful: bool = False) -> Indices | None:
        """For each of these rows, the one of which it is a copy, or itself. None if none is."""
        X = hash_items(each_row(self.X)) if self.matrix is None else self.matrix
        X, targets = (x if len(rows) == x.shape[0] else x[rows] for x in (X, self.targets))
        table = self.grower.table if self.encoded else None
        originals = find_originals(X, targets, self.task.classifies, careful=careful, table=table)
        return None if originals is None else rows[originals]

    def fingerprint(self, threads: int = 1) -> Fingerprint:
        if self.matrix is None:
            import joblib

            columns = np.array([int(joblib.hash(self.X)[:16], 16)], np.uint64)
        else:  # parts follow from their columns
            columns = digests(self.matrix, threads)[: len(self.schema.kinds) or None]
        weights = self.weights
        uniform = weights is None or (weights == weights[0]).all()
        return Fingerprint(
            len(self.targets),
            columns,
            int(digests(self.targets.reshape(-1, 1))[0]),
            0 if weights is None or uniform else int(digests(weights[:, None])[0]),
        )


@dataclass(frozen=True)
class Reader:
    """How an estimator reads the arguments of `fit`."""

    task: type[Task]
    encoded: bool  # False for other libraries' learners
    categorical: Any = None
    multiple_outputs: bool = True
    warns_of_column_y: bool = True
    expand: tuple[type[Expander], ...] = ()
    monotonic: Any = None
    text: Any = False  # `text_features`, or False for a model that has no such parameter

    def learn(self, X: Any) -> tuple[Schema, Matrix]:
        return learn_schema(
            X, self.categorical, expand=self.expand, monotonic=self.monotonic, text=self.text
        )

    def read(self, X: Any, y: Any, sample_weight: Any) -> Training:
        if self.encoded:
            schema, X = self.learn(X)
        else:
            schema = raw_schema(X := as_given(X))
        task, targets = self.task.learn(self._table(y, X))
        weights = as_weights(sample_weight, len(targets))
        return Training(schema, task.among(targets, weights), X, targets, weights, self.encoded)

    def read_again(
        self, schema: Schema, task: Task, rows: Any, y: Any, sample_weight: Any
    ) -> Training:
        """By the schema and classes of a fitted model, which has already read the rows."""
        targets = task.encode(self._table(y, rows))
        weights = as_weights(sample_weight, len(targets))
        return Training(schema, task, rows, targets, weights, self.encoded)

    def _table(self, y: Any, X: Any) -> NDArray[Any]:
        return self.task.as_table(
            y, count_rows(X), multiple=self.multiple_outputs, warn=self.warns_of_column_y
        )
