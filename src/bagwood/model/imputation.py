"""All that an imputer's fit leaves: for each column, a forest that predicts it from the others."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import require
from ..data.arrays import Floats, Indices, Matrix, as_dense
from ..data.columns import Levels, plain
from ..data.filling import Fill, Fillable
from ..data.forms import Form, nearest_places
from ..data.schema import Schema
from ..engine.batches import batches
from ..engine.trees import Trees
from ..tasks import Classification, Regression, Task

Cells = NDArray[np.bool_]

_DRAFT_TREES = 25


@dataclass(frozen=True, eq=False, repr=False)
class Imputation:
    schema: Schema
    forms: tuple[Form, ...]
    starts: Floats  # by column: the mean, or the commonest level
    forests: Mapping[int, Trees]  # by column, in the order in which they are applied
    errors: Floats  # by column, on hidden cells; NaN where there is no forest
    n_rounds: int
    first_forests: Mapping[int, Trees]  # by column: small ones, which take rows with their gaps
    identifiers: tuple[int, ...]  # the columns whose gaps are refused
    n_repeats: int = 0  # how many more times the forests fill rows that have several gaps

    def fill(self, X: Any, owner: str, threads: int) -> Any:
        """X with its gaps filled. Each row's result depends on that row alone."""
        table = Fillable(X)
        matrix = as_finite(self.schema, self._reader.encode(table.given, owner))
        number_codes(self.schema, self.forms, matrix)
        gaps = np.isnan(matrix)
        for j in self.identifiers:
            require(not gaps[:, j].any(), identifier_message(self.schema, j))
        predictor = Predictor(self.schema, threads)
        for cells in self.draft(matrix, predictor):
            for j, trees in self.forests.items():
                predictor.fill(matrix, cells[:, j], j, trees)
        positions, fills = self.schema.match(table.source, owner, warn=False), {}
        for j in np.flatnonzero(gaps.any(axis=0)).tolist():
            rows = np.flatnonzero(gaps[:, j])
            fills[positions[j]] = Fill(rows, self._values(j, matrix[rows, j], table, positions[j]))
        return table.filled(positions, fills)

    def draft(self, matrix: Floats, predictor: "Predictor") -> list[Cells]:
        """Fill a matrix roughly, in place. Returns the cells that the whole forests then fill."""
        given = matrix.copy()
        gaps = np.isnan(matrix)
        np.copyto(matrix, self.starts, where=gaps)
        several = gaps & (gaps.sum(axis=1, keepdims=True) > 1)  # whose values depend on each other
        for source, forests in ((given, self.first_forests), (matrix, self.draft_forests)):
            for j, trees in forests.items():
                predictor.fill(matrix, several[:, j], j, trees, source)
        return [gaps] + [several] * self.n_repeats

    @cached_property
    def draft_forests(self) -> dict[int, Trees]:
        """Those that improve on the first forests' guesses."""
        return {j: x[:_DRAFT_TREES] for j, x in self.forests.items() if j in self.first_forests}

    @cached_property
    def _reader(self) -> Schema:
        """Codes are read as numbers first, so that text such as "NA" is a gap among them."""
        return self.schema.with_levels({j: () for j, form in enumerate(self.forms) if form.codes})

    def _values(self, j: int, numbers: Floats, table: Fillable, position: int) -> list[Any]:
        schema, form = self.schema, self.forms[j]
        if form.codes:
            numbers = np.take(schema.levels[j], numbers.astype(int))
        if j not in self._reader.levels:
            values = form.of_numbers(numbers, schema.origins.get(j, 0))
            if not (form.text and isinstance(column := table.source.column(position), Levels)):
                return values
            as_bytes = any(isinstance(cell, bytes) for cell in column.distinct[:1])
            return [text.encode() if as_bytes else text for text in form.write(values)]
        levels = form.of_levels([schema.levels[j][k] for k in numbers.astype(int).tolist()])
        # The schema has a level such as a tuple or a UUID only as text.
        column = table.source.column(position, category=True)
        originals = {plain(x): x for x in column.distinct} if isinstance(column, Levels) else {}
        return [originals.get(level, level) for level in levels]


def as_finite(schema: Schema, matrix: Matrix) -> Floats:
    """A dense copy, to fill in."""
    dense = np.array(as_dense(matrix), float, order="C")
    if np.isinf(dense).any():
        raise schema.infinity_error(dense)
    return dense


def number_codes(schema: Schema, forms: tuple[Form, ...], matrix: Floats) -> None:
    """Turn codes into the numbers of their levels, in place. A new code gets the nearest's."""
    for j, form in enumerate(forms):
        if form.codes:
            known = ~np.isnan(matrix[:, j])
            matrix[known, j] = nearest_places(schema.levels[j], matrix[known, j])


def task_of(schema: Schema, forms: tuple[Form, ...], j: int) -> Task:
    """Categories and booleans are classes, numbered as in the matrix."""
    if j in schema.levels or forms[j].name == "boolean":
        return Classification.of((np.arange(len(schema.levels.get(j, (False, True)))),))
    return Regression(1)


def identifier_message(schema: Schema, j: int) -> str:
    return (
        f"Column {schema.label(j)} has {len(schema.levels.get(j, ())):,} categories, "
        "so it looks like an identifier, whose gaps cannot be imputed. Leave it out."
    )


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    """Applies forests. `voters` gives (trees, rows): which trees may predict some of the rows."""

    schema: Schema
    threads: int
    voters: Callable[[Trees, Indices], Cells] | None = None

    def fill(
        self, matrix: Floats, chosen: Cells, j: int, trees: Trees, source: Floats | None = None
    ) -> None:
        """Predict column j of the chosen rows in place, from their other cells or the source's.

        A cell that no tree may predict stays as it is.
        """
        every, source = np.flatnonzero(chosen), matrix if source is None else source
        for batch in batches(len(every), trees.width + len(trees) + matrix.shape[1]):
            rows, masks, counts = every[batch], None, len(trees)
            if self.voters:
                allowed = np.ascontiguousarray(self.voters(trees, rows))
                masks = np.packbits(allowed, axis=1, bitorder="little")
                counts = allowed.sum(axis=0)
            X = np.delete(source[rows], j, axis=1)
            if not trees.scalar:
                found = trees.sums(X, self.threads, masks).argmax(axis=1)
            elif j in self.schema.levels:  # each leaf holds a level
                found = _commonest(trees, trees.leaves(X, self.threads, masks))
            else:
                found = trees.sums(X, self.threads, masks)[:, 0] / np.maximum(counts, 1)
            matrix[rows, j] = np.where(counts, found, matrix[rows, j])


def _commonest(trees: Trees, leaves: NDArray[np.int32]) -> Floats:
    """For each row, the level that most of its leaves hold."""
    levels = trees.nodes["threshold"][leaves + trees.node_start[:-1, None]]
    levels = np.sort(np.where(leaves < 0, np.nan, levels), axis=0)  # NaN equals no other
    best = levels[0].copy()
    most = np.zeros(levels.shape[1])
    run = np.zeros(levels.shape[1])
    for before, level in pairwise(levels):
        run = (run + 1) * (level == before)
        np.copyto(best, level, where=run > most)
        most = np.maximum(most, run)
    return best
