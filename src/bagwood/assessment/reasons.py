"""The columns that moved each prediction most, by their SHAP values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..data.arrays import Floats, Indices
from ..model.combine import MeanOfCounted, WeightedMedian
from ..tables.dataset import Dataset
from ..tables.ranges import write_float
from ..tables.row_roles import as_floats
from .predictor import Predictor

MOST_QUOTED, REASONS = 10, 3


@dataclass(frozen=True)
class QuotedRow:
    place: str  # such as "line 12"
    identifier: dict[str, object]  # the cell of one such column, if there is one
    kept: dict[str, object]  # the cells that the user asked for; a report shows no others
    reasons: dict[str, float]  # such as {"age = 31": 0.2}


def obstacle(model: Predictor) -> str | None:
    """Why a model has no SHAP values, if it has none."""
    if isinstance(model.fitted.combine, WeightedMedian):
        return "AdaBoost predicts a quantity by the median of its trees, and not by their sum"
    if isinstance(model.fitted.combine, MeanOfCounted):
        return "with leaf_estimate=oob, the trees that answer vary from row to row"
    return None


def effects_of(model: Predictor, X: pl.DataFrame, toward: Indices | None = None) -> Floats:
    """(rows, columns): the SHAP values of each row's value, or of the class in `toward`."""
    from ..analysis.shap import shap_values

    values = shap_values(model.estimator, model.table(X)).values
    if toward is None:
        return values
    if values.ndim == 2:  # one number for two classes, which rises with the second
        return values * np.where(toward == 1, 1, -1)[:, None]
    return values[np.arange(len(values)), :, toward]


def quote_rows(data: Dataset, effects: Floats) -> list[QuotedRow]:
    """The first few rows, each with its strongest effects."""
    names = [name for name, why in data.left_out.items() if why in ("identifier", "group")]
    quoted = []
    for at, row in enumerate(strongest(data.X, effects, REASONS).rows()[:MOST_QUOTED]):
        identifier = {name: data.cell_column(name)[at] for name in names[:1]}
        kept = {name: data.cell_column(name)[at] for name in data.kept}
        reasons = {x: effect for x, effect in zip(row[::2], row[1::2], strict=True) if effect}
        quoted.append(QuotedRow(data.place(at), kept or identifier, kept, reasons))
    return quoted


def strongest(X: pl.DataFrame, effects: Floats, most: int) -> pl.DataFrame:
    """The columns reason_1, effect_1, reason_2 and so on."""
    order = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :most]
    used, places = np.unique(order, return_inverse=True)
    words = _in_words([X.to_series(int(j)) for j in used])
    rows = np.arange(len(X))
    columns = {}
    for k, place in enumerate(places.reshape(order.shape).T):
        columns[f"reason_{k + 1}"] = words.gather(place * len(X) + rows)
        columns[f"effect_{k + 1}"] = pl.Series(effects[rows, order[:, k]] + 0.0)
    return pl.DataFrame(columns)


def _in_words(columns: Sequence[pl.Series]) -> pl.Series:
    """Each cell, such as "age = 31", column after column."""
    return pl.concat(
        [(f"{x.name} = " + _as_text(x).fill_null("missing")).rename("") for x in columns]
    )


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Datetime:
        return column.dt.to_string("%F %T%.f").str.strip_suffix(" 00:00:00")
    if column.dtype == pl.Duration:
        spans = [None if np.isnan(x) else write_float(x, "duration") for x in as_floats(column)]
        return pl.Series(spans, dtype=pl.String)
    text = column.cast(pl.String)
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text
