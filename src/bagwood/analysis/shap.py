"""How much each column moved each prediction."""

import reprlib
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .. import limits
from ..checks import is_whole
from ..data.arrays import Floats, Indices, Matrix, as_dense
from ..data.columns import Numbers, as_objects
from ..data.encoders import UNSEEN
from ..data.records import as_columns, is_records
from ..data.schema import Schema
from ..data.tables import Source
from ..data.words import as_text, as_texts, beginning
from ..estimators.base import Model, read_rows, threads_of
from ..model.fitted import Fitted
from ..tasks import Isolation
from .attribution import attribute, effects_toward
from .explainable import check_ours, sum_of_trees
from .formatting import write_value
from .tabular import Columns, Tabular, along

if TYPE_CHECKING:
    import polars as pl

MOST_VALUES = 2**32  # 32 GiB

Given = dict[int, Any]
"""By column: "boolean", the time zone of dates, or the cells of text or of unseen levels."""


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
    # Older pickles lack these, and so take the defaults.
    _given: Given | None = field(kw_only=True, default=None)
    _classes: tuple[str, ...] = field(kw_only=True, default=())  # of a classifier of one output
    _sign: int = field(kw_only=True, default=1)  # -1 where a shorter path is odder

    def __repr__(self) -> str:
        axes = zip(self.values.shape, ("rows", "columns", "outputs"), strict=False)
        return f"ShapValues({', '.join(f'{name}={size}' for size, name in axes)})"

    def _title(self) -> str:
        return "SHAP values"

    def _columns(self) -> Columns:
        return _by_column(self.values, self.names, self.output_names)

    def reasons(self, n: int = 3, output: Any = None) -> "pl.DataFrame":
        """List the columns that moved each prediction most, as ``bagwood predict --explain`` does.

        An effect above 0 raises the prediction, speaks for the class, or marks an outlier.

        Parameters
        ----------
        n : int, default=3
            How many reasons to give for each row. A model of fewer columns gives them all.
        output : class label or one of `output_names`, optional
            What to explain. For two classes the default is the second, whichever is predicted,
            since that is the one that a threshold acts on. For more, it is each row's likeliest
            class. A model of several outputs needs it.

        Returns
        -------
        polars.DataFrame
            For each row `reason_1`, such as "age = 31", and its SHAP value `effect_1`; then
            `reason_2`, `effect_2` and so on.
        """
        from .reasons import decode_column, strongest

        if not (is_whole(n) and n >= 1):
            raise ValueError(f"n must be a whole number of at least 1, got {n!r}.")
        effects = self._sign * effects_toward(self.values, self._choose(output))
        column_at = partial(decode_column, self._rows, self._schema, self._given or {}, self.names)
        return strongest(column_at, effects, n)

    def _choose(self, output: Any) -> Indices | None:
        """For each row, which class or output to explain."""
        names = list(self._classes or self.output_names or ())
        if output is None and not names:
            return None
        if output is None and len(self._classes) > 2:
            scores = self.base_values + self.values.sum(axis=1)
            # Rounding errors must not break a tie, which goes to the first class.
            return np.asarray(scores.round(12).argmax(axis=1))
        if output is None and self._classes:
            output = names[-1]
        if not names:
            raise ValueError(f"The model predicts one number, so it has no output {output!r}.")
        if str(output) not in names or output is None:
            raise ValueError(f"output must be one of {reprlib.repr(names)}, got {output!r}.")
        return np.full(len(self.values), names.index(str(output)))

    def to_shap(self) -> Any:
        """Return a `shap.Explanation`, which that package's plots take.

        Its `data` holds numbers, which colour the plots, and its `display_data` holds categories
        and dates as text, which label them.
        """
        import shap

        rows, schema = self._rows, self._schema
        data = np.array(as_dense(rows), float)
        shown = _as_shown(data, schema, self._given or {})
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


def shap_values(model: Any, X: Any, background: Any = None, *, tolerance: float = 0) -> ShapValues:
    """Split each prediction among the columns, by TreeSHAP.

    The values add up to a regressor's `predict`, a classifier's `predict_proba`, or the
    `decision_function` of `AdaBoostClassifier` or `AutoForestClassifier`, which for the latter is
    the log-odds. For an `IsolationForest` they add up to the mean path length, so a value below 0
    makes the row more anomalous. Under a Poisson, gamma or Tweedie loss they add up to the
    logarithm of `predict`, and for a classifier of several outputs to
    ``np.hstack(predict_proba(X))``. The share of AutoForest's network is always an estimate, which
    adds up exactly. The model's `n_jobs` sets the threads.

    Parameters
    ----------
    model : fitted estimator
        A tree, a forest, AutoForest, Bagging of trees, or `AdaBoostClassifier` of trees.
    X : frame, array-like or sparse matrix of shape (n_rows, n_features)
        The rows to explain, as for `predict`.
    background : frame, array-like or sparse matrix, optional
        For interventional values: the rows to compare with, all of which are used. Time grows
        with their number, and 100 are usual. Without it the values are path-dependent.
    tolerance : float from 0 to 1, default=0
        At 0 the trees' values are exact. Above it they may be off by about this share of the row's
        largest, which is many times faster on large trees. They still add up exactly, and a row
        gets the same values in any batch. It cannot be combined with `background`.

    Returns
    -------
    ShapValues
        With `values`, `base_values`, `names`, `output_names`, `reasons()`, `to_frame()` and
        `to_shap()`.
    """
    if isinstance(tolerance, bool) or not (isinstance(tolerance, Real) and 0 <= tolerance <= 1):
        raise ValueError(f"tolerance must be a share from 0 to 1, such as 0.02, got {tolerance!r}.")
    if tolerance and background is not None:
        raise ValueError(
            "tolerance is for path-dependent values, and those against a background are always "
            "exact. For speed, give fewer background rows."
        )
    fields, rows, fitted = _explain("shap_values", model, X, background, tolerance=float(tolerance))
    schema, task = fitted.schema, fitted.task
    rows = rows[:, : len(schema.kinds)].copy()
    return ShapValues(
        *fields,
        _rows=rows,
        _schema=schema,
        _given=_find_given(X, rows, schema),
        _classes=tuple(task.score_names or ()) if task.classifies and task.count == 1 else (),
        _sign=-1 if isinstance(task, Isolation) else 1,
    )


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


def _find_given(X: Any, rows: Matrix, schema: Schema) -> Given:
    """What reasons need of X that the encoded rows have lost."""
    dates = [j for j, kind in enumerate(schema.kinds) if kind == "date"]
    unseen = [j for j in schema.levels if (rows[:, j] == UNSEEN).sum()]
    unseen += schema.texts
    if not (dates or unseen or schema.names):
        return {}
    source = Source(as_columns(X, schema.keys, "The model") if is_records(X) else X)
    positions = schema.match(source, "The model", warn=False)
    types = source.frame.number_types(positions) if source.frame else []
    given: Given = {
        j: "boolean"
        for j, x in enumerate(types)
        if x is not None and x.kind == "b" and j not in schema.levels
    }
    for j in dates:
        column = source.column(positions[j])
        given[j] = column.zone if isinstance(column, Numbers) else None
    for j in unseen:
        levels = source.column(positions[j], category=True).as_levels()
        levels = as_texts(levels) if j in schema.texts else levels
        given[j] = as_objects([*levels.distinct, None])[levels.codes]
    return given


def _explain(
    function: str,
    model: Model,
    X: Any,
    background: Any = None,
    *,
    pairs: bool = False,
    tolerance: float = 0,
) -> tuple[tuple[Floats, Floats, list[str], list[str] | None], Matrix, Fitted]:
    """The fields of a result, and the rows that it explains."""
    fitted = check_ours(model, function)
    additive = sum_of_trees(model, fitted, function)
    schema, width = fitted.schema, additive.trees.width
    rows = read_rows(model, X)[1]
    count = rows.shape[0] * len(schema.kinds) ** (1 + pairs) * width
    factors = "rows × columns" + " × columns" * pairs + " × classes"
    limits.check(count, MOST_VALUES, f"SHAP values in one call ({factors})")
    threads = threads_of(model)
    others = None if background is None else _read_background(model, background)
    values, base = attribute(fitted, rows, threads, others, pairs=pairs, tolerance=tolerance)
    outputs = None if np.ndim(base) == 0 else fitted.task.score_names
    bases = np.repeat([base], len(values), axis=0)
    return (values, bases, schema.column_names, outputs), rows, fitted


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


def _as_shown(data: Floats, schema: Schema, given: Given) -> NDArray[np.object_] | None:
    """The rows with levels and dates as text, or None if all columns are plain numbers."""
    columns = [j for j, kind in enumerate(schema.kinds) if kind != "number" or j in schema.origins]
    if not columns:
        return None
    shown = data.astype(object)
    for j in schema.texts:
        shown[:, j] = [beginning(as_text(x)) or "missing" for x in given[j]]
    for j in set(columns) - set(schema.texts):
        distinct, places = np.unique(data[:, j], return_inverse=True)
        shown[:, j] = np.array([write_value(schema, j, x) for x in distinct], object)[places]
    return shown
