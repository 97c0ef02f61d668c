"""A column's rows in a few segments: what the model predicts for each, and how far off it is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ...data.arrays import Floats, Indices
from ...tables.dataset import Dataset, kind_of
from ...tables.ranges import write_float
from ...tables.row_roles import as_floats
from ..held_out import HeldOut
from ..predictor import Predictor
from .charts import line_chart

EFFECT_ROWS, EFFECT_POINTS, MOST_LEVELS = (200, 1000), 15, 12
EFFECT_WORK = 300_000  # rows, times columns and trees
ERROR_BINS, TIME_BINS, LEAST_ROWS = 4, 12, 20


@dataclass(frozen=True)
class Segment:
    label: str
    rows: Indices
    middle: int | None = None  # the row with the median value, where values have an order


def segments(column: pl.Series, n_bins: int) -> list[Segment]:
    """The commonest categories, or ranges with about as many rows each; then the missing values."""
    found = _levels(column) if column.dtype == pl.String else _bins(column, n_bins)
    missing = Segment("(missing)", np.flatnonzero(column.is_null()))
    return [segment for segment in (*found, missing) if len(segment.rows)]


def _levels(column: pl.Series) -> Iterator[Segment]:
    counts = column.drop_nulls().rename("level").value_counts()
    for level in counts.sort("count", "level", descending=[True, False])["level"][:MOST_LEVELS]:
        yield Segment(level, np.flatnonzero(column.eq_missing(level)))


def _bins(column: pl.Series, n_bins: int) -> Iterator[Segment]:
    values, kind = as_floats(column), kind_of(column.dtype)
    order = np.argsort(values, kind="stable")[: column.count()]
    ordered = values[order]
    starts = np.unique(ordered, return_index=True)[1]
    if len(starts) > n_bins:  # equal values stay in one bin
        edges = ordered[np.arange(n_bins) * len(order) // n_bins]
        common = edges[1:][edges[1:] == edges[:-1]]
        starts = np.union1d(ordered.searchsorted(edges), ordered.searchsorted(common, "right"))
    for rows in filter(len, np.split(order, starts[1:])):
        low, high = (write_float(values[at], kind) for at in rows[[0, -1]])
        yield Segment(low if low == high else f"{low} to {high}", rows, int(rows[len(rows) // 2]))


def effects(
    model: Predictor, data: Dataset, names: Sequence[str], positive: int | None
) -> Iterator[dict[str, Any]]:
    """For each column, the mean prediction when all rows are given one segment's values."""
    size = data.X.width + len(model.fitted.members)
    X = data.sample(int(np.clip(EFFECT_WORK // size, *EFFECT_ROWS))).X
    schema = model.fitted.schema
    expanders = {model.columns[x.column]: x for x in schema.expanders}
    for name in names:
        column = data.X[name]
        views = {name: segments(column, EFFECT_POINTS)}
        for part, of in (
            ("weekday", lambda x: x.dt.weekday() - 1),
            ("month", lambda x: x.dt.month()),
        ):
            if name in expanders and part in expanders[name].parts:
                own = [x for x in segments(of(column), 12) if x.middle is not None]
                views[f"{part} of {name}"] = [
                    Segment(expanders[name].write(part, float(x.label)), x.rows) for x in own
                ]
        for title, found in views.items():
            if len(found) > 1:
                means = np.array([_mean_prediction(model, X, column, x) for x in found])
                yield {"title": title} | _effect(model, column, found, means, positive)


def _mean_prediction(model: Predictor, X: pl.DataFrame, column: pl.Series, own: Segment) -> Floats:
    # One date would bring its weekday with it, so dates are drawn from all over the segment.
    donors = np.resize(np.random.default_rng(0).permutation(own.rows), len(X))
    if own.middle is not None and column.dtype != pl.Datetime:
        donors[:] = own.middle
    mean: Floats = model.predict(model.read(X.with_columns(column[donors]))).mean(axis=0)
    return mean


def _effect(
    model: Predictor, column: pl.Series, found: list[Segment], means: Floats, positive: int | None
) -> dict[str, Any]:
    label = None
    if model.classes:  # of more than two, the one that this column moves most
        shown = int(np.ptp(means, axis=0).argmax()) if positive is None else positive
        label, means = model.classes[shown], means[:, shown]
    middles = [x.middle for x in found if x.middle is not None]
    if len(middles) < 3:
        middles = []
    bars = list(zip(found, means, strict=True))[len(middles) :]
    if column.dtype == pl.String:
        bars.sort(key=lambda pair: -pair[1])
    low, span = means.min(), np.ptp(means) or 1.0
    effect = {"label": label, "chart": None}
    effect["bars"] = [{"label": x.label, "value": v, "at": (v - low) / span} for x, v in bars]
    effect["partial"] = sum(len(x.rows) for x in found) < len(column)
    if middles:
        curve, y_label = means[: len(middles)], "Probability" if model.classes else "Prediction"
        effect["chart"] = line_chart(column[middles], [curve], y_label, bool(model.classes))
        effect["low"], effect["high"] = curve.min(), curve.max()
        effect["direction"], effect["ends"] = _direction(curve), curve[[0, -1]]
    return effect


def _direction(curve: Floats) -> str:
    change = curve[-1] - curve[0]
    if abs(change) <= 0.6 * np.ptp(curve) or abs(change) <= 0.4 * np.abs(np.diff(curve)).sum():
        return "mixed" if np.ptp(curve) else "flat"
    return "rises" if change > 0 else "falls"


def errors_by_segment(held_out: HeldOut, names: Sequence[str]) -> list[dict[str, Any]]:
    """For each column, the mean error of its segments, as shares of the largest of all."""
    tables: list[dict[str, Any]] = []
    for name in names:
        found = [
            x for x in segments(held_out.data.X[name], ERROR_BINS) if len(x.rows) >= LEAST_ROWS
        ]
        rows = [
            {"label": x.label, "rows": len(x.rows), "error": _mean(held_out, held_out.errors, x)}
            for x in found
        ]
        if len(rows) > 1:
            tables.append({"name": name, "rows": rows})
    largest = max((row["error"] for table in tables for row in table["rows"]), default=0)
    for row in (row for table in tables for row in table["rows"]):
        row["bar"] = row["error"] / (largest or 1)
    return tables


def errors_over_time(held_out: HeldOut, time: pl.Series) -> dict[str, Any] | None:
    n_bins = min(max(time.count() // LEAST_ROWS, 1), TIME_BINS)
    found = [x for x in segments(time, n_bins) if x.middle is not None]
    if len(found) < 2:
        return None
    both = held_out.errors, held_out.guess_errors
    curves = [np.array([_mean(held_out, errors, x) for x in found]) for errors in both]
    classify, middles = bool(held_out.classes), time[[x.middle or 0 for x in found]]
    chart = line_chart(middles, curves, "Wrong" if classify else "Mean error", classify, True)
    return {"name": time.name, "chart": chart}


def _mean(held_out: HeldOut, values: Floats, segment: Segment) -> float:
    return float(np.average(values[segment.rows], weights=held_out.data.row_weights[segment.rows]))
