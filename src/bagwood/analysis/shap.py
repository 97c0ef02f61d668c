"""How much each column moved each prediction."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import limits
from ..data.arrays import Floats, Matrix
from ..data.schema import Schema
from ..engine.kernel import naming_infinity
from ..engine.shap import explain
from ..engine.trees import Trees
from ..estimators.base import Model, fitted_of, read_rows, threads_of
from ..model.combine import Additive, MeanOfCounted, WeightedVote
from .formatting import column_names, write_value

MOST_VALUES = 2**32  # 32 GiB


@dataclass(frozen=True, eq=False, repr=False)
class ShapValues:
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


def shap_values(model: Any, X: Any) -> ShapValues:
    """Split each prediction among the columns, by exact path-dependent TreeSHAP.

    What is split is a regressor's `predict`, a classifier's `predict_proba`, or the
    `decision_function` of `AdaBoostClassifier`. The model's `n_jobs` sets the threads.

    Parameters
    ----------
    model : fitted estimator
        A tree, a forest, Bagging of trees, or `AdaBoostClassifier` of trees.
    X : frame, array-like or sparse matrix of shape (n_rows, n_features)
        The rows to explain, as for `predict`.

    Returns
    -------
    ShapValues
        With `values`, `base_values`, `names`, `output_names` and `to_shap()`.
    """
    trees, weights = _as_sum_of_trees(model)
    fitted, rows = read_rows(model, X)
    count = rows.shape[0] * rows.shape[1] * trees.width
    limits.check(count, MOST_VALUES, "SHAP values in one call (rows × columns × classes)")
    with naming_infinity(fitted.schema, rows):
        values, base = explain(trees, weights, rows, threads_of(model))
    values = fitted.schema.features.sum_by_column(values, axis=1)
    one_number = trees.scalar
    if isinstance(fitted.combine, WeightedVote):  # its decision function is linear in the scores
        n_classes = trees.width
        one_number = n_classes == 2
        scale, shift = (4, 2) if one_number else np.array([n_classes, 1]) / max(n_classes - 1, 1)
        values *= scale
        base = base * scale - shift
    if one_number:
        values, base = np.ascontiguousarray(values[:, :, -1]), base[-1]
    return ShapValues(
        values,
        np.repeat([base], len(values), axis=0),
        column_names(fitted.schema),
        None if one_number else fitted.task.score_names,
        _rows=rows[:, : len(fitted.schema.kinds)].copy(),
        _schema=fitted.schema,
    )


def _as_sum_of_trees(model: Any) -> tuple[Trees, Floats]:
    """The trees and weights whose sum is the model's scores."""
    if not isinstance(model, Model):
        raise TypeError(
            f"shap_values takes a bagwood model, not {type(model).__module__}."
            f"{type(model).__name__}. Convert scikit-learn's with bagwood.from_sklearn(model); "
            "of a pipeline, pass the last step and the transformed X."
        )
    fitted = fitted_of(model)
    if not isinstance(fitted.members, Trees):
        raise ValueError(
            f"shap_values explains trees, but the members of this {type(model).__name__} are not."
        )
    if isinstance(combine := fitted.combine, MeanOfCounted):
        raise ValueError(
            "shap_values explains sums of trees, but with leaf_estimate='oob' the trees that "
            "answer vary from row to row. Fit the model with leaf_estimate='in_bag'."
        )
    if not isinstance(combine, Additive):
        raise ValueError(
            "shap_values explains sums of trees, but AdaBoostRegressor predicts their weighted "
            "median. shap.PermutationExplainer(model.predict, X) can estimate its values."
        )
    assert isinstance(combine.members, Trees)
    weights = np.ones(len(combine.members)) if combine.weights is None else combine.weights
    return combine.members, weights / weights.sum()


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
