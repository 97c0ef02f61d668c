"""A column's rows in a few segments: what the model predicts for each, and how far off it is."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from ..assessment.held_out import HeldOut
from ..assessment.plain import PlainAssessment
from ..assessment.predictor import Predictor
from ..data.arrays import Floats, Indices
from ..tables.dataset import kind_of
from ..tables.ranges import write_float
from ..tables.row_roles import as_floats
from .charts import line_chart
from .decisions import rarer_class

MOST_EFFECTS, MOST_SEGMENTED, SAMPLE_ROWS = 6, 4, 50_000
EFFECT_ROWS, EFFECT_POINTS, MOST_LEVELS = (200, 1000), 15, 12
EFFECT_WORK = 300_000  # rows, times columns and trees
ERROR_BINS, TIME_BINS, LEAST_ROWS = 4, 12, 20


@dataclass(frozen=True)
class Segment:
    label: str
    rows: Indices
    middle: int | None = None  # the row with the median value, where values have an order


class Point(NamedTuple):
    segment: Segment
    value: float
    place: float  # on its chart's scale, from 0 to 1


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
    values = as_floats(column)
    order = np.argsort(values, kind="stable")[: column.count()]
    ordered = values[order]
    starts = np.unique(ordered, return_index=True)[1]
    if len(starts) > n_bins:  # equal values stay in one bin
        edges = ordered[np.arange(n_bins) * len(order) // n_bins]
        common = edges[1:][edges[1:] == edges[:-1]]
        starts = np.union1d(ordered.searchsorted(edges), ordered.searchsorted(common, "right"))
    for rows in filter(len, np.split(order, starts[1:])):
        low, high = (write_float(values[at], kind_of(column.dtype)) for at in rows[[0, -1]])
        yield Segment(low if low == high else f"{low} to {high}", rows, int(rows[len(rows) // 2]))


class Effect:
    """The mean prediction when all rows are given the values of one segment after another.

    Three or more segments in order make a `curve` and its `chart`. The others are `points`.
    """

    def __init__(
        self, title: str, column: pl.Series, parts: list[Segment], means: Floats, label: object
    ) -> None:
        self.title = title
        self.label = label  # of the class whose probability this is, or None
        self.is_partial = sum(len(x.rows) for x in parts) < len(column)
        middles = [x.middle for x in parts if x.middle is not None]
        self.curve = means[: len(middles) if len(middles) >= 3 else 0]
        self.chart = None
        if len(self.curve):
            axis = "Prediction" if label is None else "Probability"
            self.chart = line_chart(column[middles], [self.curve], axis, label is not None)
        places = (means - means.min()) / (np.ptp(means) or 1.0)
        points = list(map(Point, parts, means, places))
        self.points = points[len(self.curve) :]
        if column.dtype == pl.String:
            self.points.sort(key=lambda point: -point.value)

    @property
    def direction(self) -> str:
        change = self.curve[-1] - self.curve[0]
        span = np.ptp(self.curve)
        if abs(change) <= 0.6 * span or abs(change) <= 0.4 * np.abs(np.diff(self.curve)).sum():
            return "mixed" if span else "flat"
        return "rises" if change > 0 else "falls"


def effects(found: PlainAssessment) -> Iterator[Effect]:
    """Of the most important columns."""
    model, held_out = found.model, found.headline.held_out
    data = (found.data if found.trained else held_out.data).sample(SAMPLE_ROWS)
    size = data.X.width + len(model.fitted.members)
    X = data.sample(int(np.clip(EFFECT_WORK // size, *EFFECT_ROWS))).X
    positive = rarer_class(held_out) if held_out.model.classes == model.classes else None
    for name in _useful_columns(found)[:MOST_EFFECTS]:
        column = data.X[name]
        for title, parts in _views(model, column):
            if len(parts) > 1:
                means = np.array([_mean_scores(model, X, column, part) for part in parts])
                # Of more than two classes, the one that this column moves most.
                shown = int(np.ptp(means, axis=0).argmax()) if positive is None else positive
                label = model.classes[shown] if model.classes else None
                yield Effect(title, column, parts, means[:, shown], label)


def _useful_columns(found: PlainAssessment) -> list[str]:
    importance = found.validation.importance
    return importance.names[: np.count_nonzero(importance.mean > 1e-12)]  # not by rounding


def _views(model: Predictor, column: pl.Series) -> Iterator[tuple[str, list[Segment]]]:
    """A column's own segments, and a date's weekdays and months if the model has those."""
    yield column.name, segments(column, EFFECT_POINTS)
    expanders = {model.columns[x.column]: x for x in model.fitted.schema.expanders}
    expander = expanders.get(column.name)
    for part in ("weekday", "month"):
        if expander and part in expander.parts:
            values = column.dt.weekday() - 1 if part == "weekday" else column.dt.month()
            named = [
                Segment(expander.write(part, float(x.label)), x.rows) for x in _bins(values, 12)
            ]
            yield f"{part} of {column.name}", named


def _mean_scores(model: Predictor, X: pl.DataFrame, column: pl.Series, part: Segment) -> Floats:
    # One date would bring its weekday with it, so dates are drawn from all over the segment.
    donors = np.resize(np.random.default_rng(0).permutation(part.rows), len(X))
    if part.middle is not None and column.dtype != pl.Datetime:
        donors[:] = part.middle
    return np.asarray(model.scores(model.read(X.with_columns(column[donors]))).mean(axis=0))


def errors_by_segment(found: PlainAssessment) -> dict[str, list[Point]]:
    """For the most important columns but the time, all on one scale."""
    held_out, time = found.headline.held_out, time_of(found)
    names = [name for name in _useful_columns(found) if time is None or name != time.name]
    errors = {}
    for name in names[:MOST_SEGMENTED]:
        parts = [
            x for x in segments(held_out.data.X[name], ERROR_BINS) if len(x.rows) >= LEAST_ROWS
        ]
        if len(parts) > 1:
            errors[name] = [(part, _mean(held_out, held_out.errors, part)) for part in parts]
    scale = max((error for pairs in errors.values() for _, error in pairs), default=0) or 1
    return {name: [Point(*pair, pair[1] / scale) for pair in errors[name]] for name in errors}


def time_of(found: PlainAssessment) -> pl.Series | None:
    """That of the judged rows, or else their likeliest date."""
    data = found.headline.held_out.data
    if data.time is not None:
        return data.time
    training = found.facts() if found.trained else found.model.training
    names = [training.get("future_column", ""), *_useful_columns(found), *data.X.columns]
    return next((data.X[x] for x in names if data.X.schema.get(x) == pl.Datetime), None)


def errors_over_time(held_out: HeldOut, time: pl.Series) -> str | None:
    """A chart, if there are rows enough."""
    parts = list(_bins(time, int(np.clip(time.count() // LEAST_ROWS, 1, TIME_BINS))))
    if len(parts) < 2:
        return None
    both = (held_out.errors, held_out.baseline_errors)
    curves = [np.array([_mean(held_out, errors, part) for part in parts]) for errors in both]
    middles = time[[part.middle for part in parts if part.middle is not None]]
    classify = bool(held_out.model.classes)
    return line_chart(middles, curves, "Wrong" if classify else "Mean error", classify, True)


def _mean(held_out: HeldOut, values: Floats, segment: Segment) -> float:
    return float(np.average(values[segment.rows], weights=held_out.data.row_weights[segment.rows]))
