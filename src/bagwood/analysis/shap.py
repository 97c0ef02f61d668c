"""How much each column moved each prediction."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import limits
from ..data.arrays import Floats, Matrix
from ..data.schema import Schema
from ..engine.kernel import naming_infinity
from ..engine.links import VOTE
from ..engine.shap import Explainer
from ..estimators.base import Model, read_rows, threads_of
from ..model.parts import Linear
from .explainable import check_ours, sum_of_trees
from .formatting import column_names, write_value
from .tabular import Columns, Tabular, along

MOST_VALUES = 2**32  # 32 GiB


@dataclass(frozen=True, eq=False, repr=False)
class ShapValues(Tabular):
    """The outcome of `shap_values`: ``base_values + values.sum(axis=1)`` is the prediction.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_features) or (n_rows, n_features, n_outputs)
        The last axis, where there is one, runs over classes or a regressor's outputs.
    base_values : ndarray of shape (n_rows,) or (n_rows, n_outputs)
        The prediction when no column is known. It is the same for every row.
    names : list of str
        The columns, in the order of training.
    output_names : list of str or None
        What the last axis of `values` holds, or None if there is no such axis.
    """

    values: Floats
    base_values: Floats
    names: list[str]
    output_names: list[str] | None
    _rows: Matrix = field(kw_only=True)
    _schema: Schema = field(kw_only=True)

    def __repr__(self) -> str:
        axes = zip(self.values.shape, ("rows", "columns", "outputs"), strict=False)
        return f"ShapValues({', '.join(f'{name}={size}' for size, name in axes)})"

    def _title(self) -> str:
        return "SHAP values"

    def _columns(self) -> Columns:
        return _by_column(self.values, self.names, self.output_names)

    def to_shap(self) -> Any:
        """Return a `shap.Explanation`, which that package's plots take.

        Its `data` holds numbers, which colour the plots, and its `display_data` holds levels and
        dates as text, which label them.
        """
        import shap

        rows, schema = self._rows, self._schema
        data = np.array(rows if isinstance(rows, np.ndarray) else rows.toarray(), float)
        shown = _as_shown(data, schema)
        for j, origin in schema.origins.items():
            data[:, j] += float(origin)
        return shap.Explanation(
            self.values,
            self.base_values,
            data,
            shown,
            feature_names=self.names,
            output_names=self.output_names,
        )


@dataclass(frozen=True, eq=False, repr=False)
class ShapInteractionValues(Tabular):
    """The outcome of `shap_interaction_values`: ``values.sum(axis=2)`` are the SHAP values.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_features, n_features[, n_outputs])
        Symmetric: two columns' interaction is shared equally between its two places. The diagonal
        holds what is left of each column's SHAP value.
    base_values, names, output_names
        As in `ShapValues`.
    """

    values: Floats
    base_values: Floats
    names: list[str]
    output_names: list[str] | None

    def __repr__(self) -> str:
        outputs = f", outputs={len(self.output_names)}" if self.output_names else ""
        return f"ShapInteractionValues(rows={len(self.values)}, columns={len(self.names)}{outputs})"

    def _title(self) -> str:
        return "SHAP interaction values"

    def _columns(self) -> Columns:
        return _by_column(self.values, self.names, self.output_names, column=self.names)


def shap_values(model: Any, X: Any, background: Any = None) -> ShapValues:
    """Split each prediction among the columns, by exact TreeSHAP.

    What is split is a regressor's `predict`, a classifier's `predict_proba`, or the
    `decision_function` of `AdaBoostClassifier` or `AutoForestClassifier`, which for the latter is
    the log-odds. Of an `IsolationForest` it is the mean path length, so a value below 0 makes the
    row odder. The model's `n_jobs` sets the threads.

    Parameters
    ----------
    model : fitted estimator
        A tree, a forest, AutoForest, Bagging of trees, or `AdaBoostClassifier` of trees.
    X : frame, array-like or sparse matrix of shape (n_rows, n_features)
        The rows to explain, as for `predict`.
    background : frame, array-like or sparse matrix, optional
        For interventional values: the rows to compare with, all of which are used. Time grows
        with their number, and 100 are usual. Without it the values are path-dependent.

    Returns
    -------
    ShapValues
        With `values`, `base_values`, `names`, `output_names`, `to_frame()` and `to_shap()`.
    """
    fields, rows, schema = _explain("shap_values", model, X, background)
    return ShapValues(*fields, _rows=rows[:, : len(schema.kinds)].copy(), _schema=schema)


def shap_interaction_values(model: Any, X: Any) -> ShapInteractionValues:
    """Split each prediction among the pairs of columns, by exact path-dependent TreeSHAP.

    Parameters
    ----------
    model, X
        As in `shap_values`.

    Returns
    -------
    ShapInteractionValues
        With `values`, `base_values`, `names`, `output_names` and `to_frame()`.
    """
    return ShapInteractionValues(*_explain("shap_interaction_values", model, X, pairs=True)[0])


def _explain(
    function: str, model: Model, X: Any, background: Any = None, *, pairs: bool = False
) -> tuple[tuple[Floats, Floats, list[str], list[str] | None], Matrix, Schema]:
    """The fields of a result, and the rows that it explains."""
    fitted = check_ours(model, function)
    additive = sum_of_trees(model, fitted, function)
    schema, width = fitted.schema, additive.trees.width
    rows = read_rows(model, X)[1]
    count = rows.shape[0] * len(schema.kinds) ** (1 + pairs) * width
    factors = "rows × columns" + " × columns" * pairs + " × classes"
    limits.check(count, MOST_VALUES, f"SHAP values in one call ({factors})")
    threads = threads_of(model)
    explainer = Explainer(additive.trees, additive.tree_weights, schema.features.columns, threads)
    others = None if background is None else _read_background(model, background)
    with naming_infinity(schema, rows):
        if others is None:
            values, base = explainer.values(rows, pairs=pairs)
        else:
            values, base = explainer.values_against(rows, others)
    if additive.linear:
        base += _add_effects(values, additive.linear, schema, rows, others)
    scale, shift = additive.link.decision_line(width)
    values *= scale
    base = (base + additive.intercept) * scale - shift
    # A vote between two classes has one decision function, which is that of the second.
    one_number = additive.trees.scalar or (additive.link is VOTE and width == 2)
    if one_number:
        values, base = np.ascontiguousarray(values[..., -1]), base[-1]
    if additive.bounds is not None:
        sums = base + values.reshape(len(values), -1).sum(axis=1)
        clipped_base = base if others is None else fitted.scores(others, threads).mean()
        _share_out(values, (sums.clip(*additive.bounds) - sums) - (clipped_base - base))
        base = clipped_base
    outputs = None if one_number else fitted.task.score_names
    bases = np.repeat([base], len(values), axis=0)
    return (values, bases, column_names(schema), outputs), rows, schema


def _add_effects(
    values: Floats, linear: Linear, schema: Schema, rows: Matrix, background: Matrix | None
) -> Floats:
    """Credit each column with its linear effects, less their means. Returns the sum of the means,
    which without a background are 0. An effect is no interaction, so of pairs it is diagonal."""
    means = np.zeros((len(linear.features), values.shape[-1]))
    if background is not None:
        means += sum(x.sum(axis=0) for _, x in linear.effects(background)) / background.shape[0]
    places: Any = (slice(None), *[schema.features.columns[linear.features]] * (values.ndim - 2))
    for span, effects in linear.effects(rows):
        np.add.at(values[span], places, effects - means)
    return means.sum(axis=0)


def _share_out(values: Floats, gaps: Floats) -> None:
    """Add to each row's values what clipping has changed, in proportion to their sizes, so that a
    column with no effect keeps none. Of pairs, the diagonal takes it."""
    sizes = np.abs(values if values.ndim == 2 else values.sum(axis=2))
    totals = sizes.sum(axis=1)
    places: Any = (slice(None), *[np.arange(values.shape[1])] * (values.ndim - 1))
    values[places] += sizes * (gaps / np.where(totals > 0, totals, np.inf))[:, None]


def _read_background(model: Model, background: Any) -> Matrix:
    try:
        fitted, rows = read_rows(model, background)
        if np.isinf(rows if isinstance(rows, np.ndarray) else rows.data).any():
            raise fitted.schema.infinity_error(rows)
    except ValueError as error:
        raise ValueError(f"background cannot be read as the model's X: {error}") from None
    return rows


def _by_column(values: Floats, names: list[str], outputs: list[str] | None, **more: Any) -> Columns:
    """A table with the model's columns, after one of labels for each other axis of the values."""
    labels = {"row": np.arange(len(values)), **more} | ({"output": outputs} if outputs else {})
    axes = [(name, along(x, k, len(labels))) for k, (name, x) in enumerate(labels.items())]
    return [*axes, *zip(names, np.moveaxis(values, 1, 0), strict=True)]


def _as_shown(data: Floats, schema: Schema) -> NDArray[np.object_] | None:
    """The rows with levels and dates as text, or None if all columns are plain numbers."""
    columns = [j for j, kind in enumerate(schema.kinds) if kind != "number" or j in schema.origins]
    if not columns:
        return None
    shown = data.astype(object)
    for j in columns:
        distinct, places = np.unique(data[:, j], return_inverse=True)
        shown[:, j] = np.array([write_value(schema, j, x) for x in distinct], object)[places]
    return shown
