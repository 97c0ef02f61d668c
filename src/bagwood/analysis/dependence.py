"""How the mean prediction changes with one column, or with two."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import limits
from ..data.arrays import Floats, Matrix, as_dense
from ..data.learning import learn_schema
from ..data.raw import take_columns
from ..data.schema import Schema
from ..engine.batches import batches
from ..engine.dependence import Axis, sum_over_grid
from ..engine.kernel import naming_infinity
from ..engine.links import IDENTITY
from ..engine.trees import Trees
from ..estimators.base import read_rows, threads_of
from ..model.fitted import Fitted
from ..model.parts import Additive, Linear, Network
from .constant_columns import with_values
from .explainable import check_ours
from .grids import DEFAULT_POINTS, MOST_POINTS, Points, find_columns, make_points, split_grid
from .tabular import Columns, Tabular, along

Response = Callable[[Floats], Floats]
"""From scores to (rows, outputs)."""


@dataclass(frozen=True, eq=False, repr=False)
class PartialDependence(Tabular):
    """The outcome of `partial_dependence`, shaped as scikit-learn's.

    Attributes
    ----------
    grid_values : list of ndarray
        For each of the one or two columns, its points: numbers, categories, or NumPy's dates (in
        UTC if they had a zone) or durations.
    average : ndarray of shape (n_outputs, n_points) or (n_outputs, n_points, n_points)
        The mean prediction or probability at each point. For two classes, only that of the second.
    names : list of str
        The one or two columns.
    output_names : list of str or None
        The classes or outputs along the first axis of `average`; None for a single number.
    is_categorical : list of bool
        For each of the columns, whether its points are categories.
    response_method : {"predict", "predict_proba", "score_samples"}
        What was averaged.
    """

    grid_values: list[NDArray[Any]]
    average: Floats
    names: list[str]
    output_names: list[str] | None
    is_categorical: list[bool]
    response_method: str

    def __repr__(self) -> str:
        return f"PartialDependence(names={self.names}, points={self.average.shape[1:]})"

    def _title(self) -> str:
        return "Partial dependence"

    def _columns(self) -> Columns:
        grid = [along(values, k, len(self.names)) for k, values in enumerate(self.grid_values)]
        outputs = [f"average {name}" for name in self.output_names or ()] or ["average"]
        return [*zip(self.names, grid, strict=True), *zip(outputs, self.average, strict=True)]


def partial_dependence(
    model: Any, X: Any, features: Any, grid: Any = DEFAULT_POINTS
) -> PartialDependence:
    """Find the mean prediction when one column of X, or a pair, is set to each point of a grid.

    The answer is that of scikit-learn's ``method="brute"``: the mean of `predict`, or of a
    classifier's `predict_proba`, or of an isolation forest's `score_samples`. The model's
    `n_jobs` sets the threads.

    Parameters
    ----------
    model : fitted estimator
        A bagwood estimator that makes predictions.
    X : frame, array-like or sparse matrix of shape (n_rows, n_features)
        The rows to average over, as for `predict`.
    features : str, int, or a pair of them
        The column or columns, by name or by position in training. They may hold numbers,
        categories, dates or durations.
    grid : int, list of values, or dict, default=100
        A number of points, spread evenly from the column's 5th to its 95th percentile in X. A
        categorical column, or one with fewer values than that, gets all its values in X. You can
        also pass the points themselves: for a pair, two lists or a dict by column.

    Returns
    -------
    PartialDependence
        With `grid_values`, `average`, `names`, `output_names` and `to_frame()`.
    """
    check_ours(model, "partial_dependence")
    fitted, rows = read_rows(model, X)
    schema, task, threads = fitted.schema, fitted.task, threads_of(model)
    columns = find_columns(schema, features)
    grids = split_grid(schema, columns, grid)
    has_trees = isinstance(fitted.members, Trees)
    find_points = _points_of_matrix if has_trees else _points_as_given
    points = [find_points(schema, rows, j, x) for j, x in zip(columns, grids, strict=True)]
    size = math.prod(len(axis.values) for axis in points) * task.width
    limits.check(size, MOST_POINTS, "Points of a grid, times the classes or outputs")

    if has_trees:
        axes = [
            Axis(schema.features.of([j]), _as_stored(axis.encoded, rows), axis.is_category)
            for j, axis in zip(columns, points, strict=True)
        ]
        with naming_infinity(schema, rows):
            average = _of_trees(fitted, rows, axes, threads)
    else:
        values = [axis.values for axis in points]
        average = _by_brute_force(fitted, threads, values, partial(with_values, rows, columns))

    average = np.moveaxis(average, -1, 0)
    outputs = task.score_names if len(average) > 1 or task.classifies else None
    if outputs and task.count == 1 and len(outputs) == 2:
        average, outputs = average[1:], outputs[1:]
    return PartialDependence(
        [axis.values for axis in points],
        np.ascontiguousarray(average),
        [schema.column_names[j] for j in columns],
        outputs,
        [axis.is_category for axis in points],
        task.response_method,
    )


def _points_of_matrix(schema: Schema, matrix: Matrix, column: int, grid: Any) -> Points:
    cells = np.asarray(as_dense(matrix[:, schema.features.of([column])]), float)
    if np.isinf(cells).any():
        raise schema.infinity_error(matrix)
    return make_points(schema.select([column]), cells, grid, schema.label(column))


def _points_as_given(schema: Schema, X: Any, column: int, grid: Any) -> Points:
    """The model has left it to its learners to find what the column holds."""
    learnt, cells = learn_schema(take_columns(X, [column]), parse=False)
    return make_points(learnt, np.asarray(as_dense(cells), float), grid, schema.label(column))


def _as_stored(points: Floats, matrix: Matrix) -> Floats:
    """Points rounded as they would be if they were written into X."""
    most = np.finfo(matrix.dtype).max
    return points.clip(-most, most).astype(matrix.dtype).astype(float)


def _of_trees(fitted: Fitted, matrix: Matrix, axes: list[Axis], threads: int) -> Floats:
    """(points[, points], outputs)."""
    additive = fitted.combine if isinstance(fitted.combine, Additive) else None
    respond = fitted.task.response(fitted.combine.link)
    if additive and additive.network:
        return _row_by_row(additive, respond, matrix, axes, threads)
    if additive and respond is IDENTITY and additive.link is IDENTITY and additive.bounds is None:
        # The mean of a sum is the sum of the means.
        sums = sum_over_grid(additive.trees, additive.tree_weights, matrix, axes, threads)
        means = sums / matrix.shape[0] + additive.intercept
        if additive.linear:
            by_row, by_point = _linear_on_grid(additive.linear, matrix, axes)
            means += by_row.mean(axis=0) + by_point
        return means
    if additive and additive.linear:
        return _row_by_row(additive, respond, matrix, axes, threads)
    # Here each row and point costs time, so points that must have one answer are taken once.
    distinct, places = zip(*(axis.distinct(fitted.trees) for axis in axes), strict=True)
    if additive:
        return _row_by_row(additive, respond, matrix, distinct, threads)[np.ix_(*places)]
    features = np.concatenate([axis.features for axis in axes]).tolist()
    return _by_brute_force(
        fitted,
        threads,
        [axis.points for axis in distinct],
        lambda at: with_values(matrix, features, np.concatenate(at).tolist()),
    )[np.ix_(*places)]


def _row_by_row(
    additive: Additive, respond: Response, matrix: Matrix, axes: Sequence[Axis], threads: int
) -> Floats:
    """For a prediction that is a function of the sum of the trees."""
    trees, weights = additive.trees, additive.tree_weights
    total: Floats | float = 0
    slots = 8 * math.prod(len(axis) + 1 for axis in axes) * trees.width  # with their copies
    for span in batches(matrix.shape[0], slots):
        sums = sum_over_grid(trees, weights, matrix[span], axes, threads, by_row=True)
        if additive.linear:
            by_row, by_point = _linear_on_grid(additive.linear, matrix[span], axes)
            sums += by_row
            sums += by_point[..., None, :]
        if additive.network:
            _add_network(sums, additive.network, matrix[span], axes, threads)
        answers = respond(additive.finish(sums.reshape(-1, trees.width)))
        total += answers.reshape(*sums.shape[:-1], -1).sum(axis=-2)
    return np.asarray(total / matrix.shape[0])


def _linear_on_grid(linear: Linear, matrix: Matrix, axes: Sequence[Axis]) -> tuple[Floats, Floats]:
    """The other columns' effects, (rows, width), and the axes' own, (points[, points], width)."""
    chosen = [np.isin(linear.features, axis.features) for axis in axes]
    total = np.zeros(1)
    for axis, effects in zip(axes, chosen, strict=True):
        points = np.zeros((len(axis), matrix.shape[1]))
        points[:, axis.features] = axis.points
        total = total[..., None, :] + linear.scores(points, effects)
    return linear.scores(matrix, ~np.any(chosen, axis=0)), total


def _add_network(
    sums: Floats, network: Network, matrix: Matrix, axes: Sequence[Axis], threads: int
) -> None:
    """To sums of (points[, points], rows, width)."""
    for span in network.spans(matrix.shape[0], 1):
        by_row, by_point = _linear_on_grid(network.first, matrix[span], axes)
        for point in np.ndindex(by_point.shape[:-1]):
            sums[point][span] += network.finish(by_row + by_point[point], threads)


def _by_brute_force(
    fitted: Fitted, threads: int, points: Sequence[Any], rows_at: Callable[[Any], Any]
) -> Floats:
    scores = (fitted.scores(rows_at(at), threads) for at in product(*points))
    respond = fitted.task.response(fitted.combine.link)
    means = [respond(each).mean(axis=0) for each in scores]
    return np.reshape(means, (*map(len, points), -1))
