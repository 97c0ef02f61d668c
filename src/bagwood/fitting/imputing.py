"""missForest (Stekhoven and Bühlmann, 2012): predict each column's gaps from the other columns,
and repeat with the better table.

missForest starts from the means. Columns that are alike and missing together then only confirm each
other's means, so here the start comes from forests that have learnt to do without them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import limits
from ..checks import require
from ..data.arrays import Floats
from ..data.columns import Levels
from ..data.filling import Fillable
from ..data.forms import Form
from ..data.learning import read_again
from ..data.schema import Schema
from ..data.weights import as_weights
from ..engine.bags import stream
from ..engine.trees import Trees
from ..model.imputation import (
    Cells,
    Imputation,
    Predictor,
    as_finite,
    identifier_message,
    number_codes,
)
from ..progress import progress_bar
from .column_forests import Table
from .gaps import Likeness, missing_with
from .imputing_error import Judge
from .spec import BaggingSpec

_LEAST_GAIN = 0.1  # by which share the filled values must move less in a round, to earn another
_EARLY_TREES = 10
_FIRST_TREES, _FIRST_ROWS, _FIRST_LEAF = 16, 10_000, 3
_MANY_LEVELS = 1000


@dataclass(frozen=True)
class ImputingSpec:
    regressor: BaggingSpec
    classifier: BaggingSpec
    weigher: BaggingSpec  # see `Judge`
    n_estimators: int
    max_iter: int
    skip_complete: bool


def fit_imputation(
    spec: ImputingSpec, X: Any, sample_weight: Any, seed: int, threads: int, verbose: bool
) -> Imputation:
    table = _read(spec, X, sample_weight, seed, threads)
    schema, gaps, columns = table.schema, table.gaps, range(len(table.forms))
    n_gaps, random = gaps.sum(axis=0), stream(seed, 0)
    identifiers = tuple(j for j in columns if _identifies(schema, j, len(gaps)))
    incomplete = sorted((j for j in columns if n_gaps[j]), key=n_gaps.__getitem__)
    complete = [j for j in columns if not (n_gaps[j] or spec.skip_complete or j in identifiers)]
    starts = np.array([_start(table, j) for j in columns])
    matrix = np.where(gaps, starts, table.given)
    first_forests: dict[int, Trees] = {}
    forests: dict[int, Trees] = {}
    left_out: dict[Trees, Cells] = {}
    predictor = Predictor(schema, threads)

    def each(label: str, chosen: list[int]) -> Iterator[tuple[int, BaggingSpec]]:
        with progress_bar(label, len(chosen), verbose and bool(chosen)) as progress:
            for done, j in enumerate(chosen, 1):
                yield j, spec.classifier if table.is_category(j) else spec.regressor
                progress(done)

    def refill(j: int, own: BaggingSpec, n_trees: int) -> tuple[Trees, Cells]:
        rows = table.known(j)
        trees, outside = table.grow(own, j, rows, matrix[rows], n_trees)
        predictor.fill(matrix, gaps[:, j], j, trees)
        return trees, outside

    likeness = Likeness(table.given, schema.n_levels, random)
    for j, own in each("First guesses", incomplete + complete):
        rows = np.sort(random.permutation(table.known(j))[:_FIRST_ROWS])
        hidden = missing_with(gaps, j, len(rows), random)
        hidden |= likeness.missing_like(j, len(rows), random)
        cells = np.where(hidden, np.nan, table.given[rows])
        halves, n_trees = replace(own, max_samples=0.5), min(spec.n_estimators, _FIRST_TREES)
        trees, left_out[trees] = table.grow(halves, j, rows, cells, n_trees, _FIRST_LEAF)
        predictor.fill(matrix, gaps[:, j], j, trees, table.given)
        first_forests[j] = trees
    # Early rounds only prepare the table for the last, whose forests are kept, so they get fewer
    # trees. With gaps in one column alone, there is nothing to prepare.
    n_rounds, before = 1, math.inf
    while n_rounds < spec.max_iter and len(incomplete) > 1:
        moved = 0.0
        for j, own in each(f"Round {n_rounds}", incomplete):
            rows = np.flatnonzero(gaps[:, j])
            earlier = matrix[rows, j]
            refill(j, own, min(spec.n_estimators, _EARLY_TREES))
            moved += table.distance(j, rows, earlier, matrix[rows, j])
        n_rounds += 1
        if moved >= (1 - _LEAST_GAIN) * before:
            break
        before = moved
    for j, own in each("Last round", incomplete + complete):
        forests[j], left_out[forests[j]] = refill(j, own, spec.n_estimators)
    unjudged = Imputation(
        schema, table.forms, starts, forests, np.empty(0), n_rounds, first_forests, identifiers
    )
    return replace(unjudged, errors=Judge(table, left_out, spec.weigher, random).errors(unjudged))


def _read(spec: ImputingSpec, X: Any, sample_weight: Any, seed: int, threads: int) -> Table:
    table = Fillable(X)
    schema, matrix = spec.regressor.reader.learn(table.given)
    matrix, weights = as_finite(schema, matrix), as_weights(sample_weight, matrix.shape[0])
    examples = np.isnan(matrix).argmin(axis=0).tolist()
    if weights is not None:
        matrix, weights = matrix[weights > 0], weights[weights > 0]
    gaps = np.isnan(matrix)
    _check(schema, matrix, gaps)
    forms = tuple(_form(table, schema, j, row, matrix[:, j]) for j, row in enumerate(examples))
    codes = {j: np.unique(matrix[~gaps[:, j], j]) for j, form in enumerate(forms) if form.codes}
    schema = schema.with_levels({j: tuple(own.tolist()) for j, own in codes.items()})
    number_codes(schema, forms, matrix)
    return Table(schema, forms, matrix, gaps, weights, seed, threads)


def _form(table: Fillable, schema: Schema, j: int, example: int, numbers: Floats) -> Form:
    """`example` is a row that has the column."""
    form = Form.learn(read_again(table.source, schema, j), table.cell(j, example))
    if j in schema.levels:
        return form
    numbers = numbers[~np.isnan(numbers)]
    form, is_number = form.narrowed(numbers), schema.kinds[j] == "number"
    if isinstance(column := table.source.column(j), Levels):
        return form.of_text(column.distinct, numbers, is_number, schema.origins.get(j, 0))
    return form


def _check(schema: Schema, matrix: Floats, gaps: Cells) -> None:
    require(
        len(schema.kinds) > 1,
        f"Column {schema.label(0)} has no other column to be imputed from (n_features=1).",
    )
    for j, n_known in enumerate((~gaps).sum(axis=0).tolist()):
        label = schema.label(j)
        require(n_known, f"Column {label} has no observed value to impute from. Leave it out.")
        require(
            n_known == len(matrix) or not _identifies(schema, j, n_known),
            identifier_message(schema, j),
        )
        limits.check(np.nanmax(abs(matrix[:, j])), limits.TARGET_SIZE, f"Size of column {label}")


def _identifies(schema: Schema, j: int, n_known: int) -> bool:
    return len(schema.levels.get(j, ())) > min(max(n_known // 2, _MANY_LEVELS), limits.CLASSES)


def _start(table: Table, j: int) -> float:
    """The mean, or the commonest level."""
    rows = table.known(j)
    values, weights = table.given[rows, j], None if table.weights is None else table.weights[rows]
    if table.is_category(j):
        return float(np.bincount(values.astype(np.intp), weights).argmax())
    return float(np.average(values, weights=weights))
