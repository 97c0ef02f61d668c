"""The columns that moved each prediction most, by their SHAP values."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from ..analysis import reasons as wording
from ..analysis.attribution import attribute, effects_toward
from ..data.arrays import Floats, Indices
from ..data.frames.polars import read_polars
from ..data.words import is_prose
from ..engine.threads import count_threads
from ..engine.trees import Trees
from ..model.combine import MeanOfCounted, WeightedMedian
from ..tables.dataset import Dataset
from .predictor import Predictor

MOST_QUOTED, REASONS = 10, 3
_LOOKED_AT = 20_000  # rows, to tell free text from categories
TOLERANCE = 0.02  # of SHAP values, as a share of the largest in their row


@dataclass(frozen=True)
class QuotedRow:
    place: str  # such as "line 12"
    identifier: dict[str, object]  # the cell of one such column, if there is one
    kept: dict[str, object]  # the cells that the user asked for; a report shows no others
    reasons: dict[str, float]  # such as {"age = 31": 0.2}


def obstacle(model: Predictor) -> str | None:
    """Why a model has no SHAP values, if it has none."""
    if not isinstance(model.fitted.members, Trees):
        return "its estimators are from another library"
    if isinstance(model.fitted.combine, WeightedMedian):
        return "AdaBoost predicts a quantity by the median of its trees, and not by their sum"
    if isinstance(model.fitted.combine, MeanOfCounted):
        return "with leaf_estimate=oob, the trees that answer vary from row to row"
    return None


def effects_of(model: Predictor, X: pl.DataFrame, toward: Indices | None = None) -> Floats:
    """(rows, columns): the SHAP values of each row's value, or of the class in `toward`."""
    threads = count_threads(model.n_jobs)
    values, _ = attribute(model.fitted, model.read(X), threads, tolerance=TOLERANCE)
    return effects_toward(values, toward)


def free_texts(model: Predictor, data: Dataset) -> list[str]:
    """The columns whose cells a report must not quote, since they may say anything of anyone."""
    X = data.sample(_LOOKED_AT).X
    strings = (name for name, dtype in X.schema.items() if dtype == pl.String)
    return [x for x in strings if x in model.texts or is_prose(read_polars(X[x]))]


def quote_rows(data: Dataset, effects: Floats, texts: Collection[str]) -> list[QuotedRow]:
    """The first few rows, each with its strongest effects. The `texts` are named, but not shown."""

    def shown(j: int) -> pl.Series:
        column: pl.Series = data.X.to_series(j)
        return column.str.replace("(?s).*", "(text)") if column.name in texts else column

    names = [name for name, why in data.left_out.items() if why in ("identifier", "group")]
    quoted = []
    for at, row in enumerate(wording.strongest(shown, effects, REASONS).rows()[:MOST_QUOTED]):
        identifier = {name: data.cell_column(name)[at] for name in names[:1]}
        kept = {name: data.cell_column(name)[at] for name in data.kept}
        reasons = {x: effect for x, effect in zip(row[::2], row[1::2], strict=True) if effect}
        quoted.append(QuotedRow(data.place(at), kept or identifier, kept, reasons))
    return quoted


def strongest(X: pl.DataFrame, effects: Floats, most: int) -> pl.DataFrame:
    """The columns reason_1, effect_1, reason_2 and so on."""
    return wording.strongest(X.to_series, effects, most)
