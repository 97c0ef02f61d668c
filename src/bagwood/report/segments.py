"""A column's rows in a few segments: what the model predicts for each, and how far off it is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from ..assessment.held_out import HeldOut
from ..assessment.plain import PlainAssessment
from ..assessment.predictor import Predictor
from ..assessment.reasons import free_texts
from ..assessment.segments import Segment, bins, segments
from ..data.arrays import Floats
from .charts import line_chart
from .decisions import rare_class, rarer_class
from .verdicts import clear_columns

MOST_EFFECTS, MOST_SEGMENTED, SAMPLE_ROWS = 6, 4, 50_000
EFFECT_ROWS, EFFECT_POINTS = (200, 1000), 15
EFFECT_WORK = 300_000  # rows, times columns and trees
ERROR_BINS, TIME_BINS, LEAST_ROWS = 4, 12, 20
FLAT = 0.03  # of the scale that the effects share
TURN = 0.4  # an effect that goes back by this share of its way has no one direction


class Point(NamedTuple):
    segment: Segment
    value: float
    place: float  # on its chart's scale, from 0 to 1


class Error(NamedTuple):
    """A segment's mean error. For a rare class or counts, its mean beside that `expected`."""

    segment: Segment
    value: float
    expected: float
    scale: float = 1


@dataclass(frozen=True)
class Effect:
    """The mean prediction when all rows are given the values of one segment after another.

    Three or more segments in order make a `curve`. The others are `points`.
    """

    title: str
    column: pl.Series
    parts: list[Segment]
    means: Floats
    label: object  # of the class whose probability this is, or None
    limits: tuple[float, float] = (0, 1)  # of the scale that all effects share

    @property
    def is_partial(self) -> bool:
        return sum(len(x.rows) for x in self.parts) < len(self.column)

    @property
    def middles(self) -> pl.Series:
        rows = [x.middle for x in self.parts if x.middle is not None]
        return self.column[rows if len(rows) >= 3 else []]

    @property
    def curve(self) -> Floats:
        return self.means[: len(self.middles)]

    @property
    def points(self) -> list[Point]:
        low, high = self.limits
        points = list(map(Point, self.parts, self.means, (self.means - low) / (high - low)))
        if self.column.dtype == pl.String:
            return sorted(points, key=lambda point: -point.value)
        return points[len(self.curve) :]

    @property
    def direction(self) -> Literal["rises", "falls", "mixed", "flat"]:
        values = self.curve if len(self.curve) else self.means
        if np.ptp(values) <= FLAT * np.ptp(self.limits):
            return "flat"
        # The longest way that it goes up, and the longest way down.
        up = (values - np.minimum.accumulate(values)).max()
        down = (np.maximum.accumulate(values) - values).max()
        if min(up, down) > TURN * max(up, down):
            return "mixed"
        return "rises" if up > down else "falls"


def effects(found: PlainAssessment) -> list[Effect]:
    """Of the most important columns that clearly matter."""
    model, held_out = found.model, found.headline.held_out
    data = (found.data if found.trained else held_out.data).sample(SAMPLE_ROWS)
    size = data.X.width + len(model.fitted.members)
    X = data.sample(int(np.clip(EFFECT_WORK // size, *EFFECT_ROWS))).X
    positive = rarer_class(held_out) if held_out.model.classes == model.classes else None
    drawn = []
    for name in _segmented(found)[:MOST_EFFECTS]:
        column = data.X[name]
        for title, parts in _views(model, column):
            if len(parts) > 1:
                means = np.array([_mean_scores(model, X, column, part) for part in parts])
                # Of more than two classes, the one that this column moves most.
                shown = int(np.ptp(means, axis=0).argmax()) if positive is None else positive
                label = model.classes[shown] if model.classes else None
                drawn.append(Effect(title, column, parts, means[:, shown], label))
    low = 0 if model.classes else min((x.means.min() for x in drawn), default=0)
    high = max((x.means.max() for x in drawn), default=0)
    margin = 0.05 * (high - low or abs(high) or 1)
    limits = (0 if model.classes else low - margin, high + margin)
    return [replace(effect, limits=limits) for effect in drawn]


def _segmented(found: PlainAssessment) -> list[str]:
    """The columns that clearly matter, but for free text, which has no segments."""
    texts = free_texts(found.model, found.headline.held_out.data)
    return [name for name in clear_columns(found) if name not in texts]


def _views(model: Predictor, column: pl.Series) -> Iterator[tuple[str, list[Segment]]]:
    """A column's own segments, and a date's weekdays and months if the model has those."""
    yield column.name, segments(column, EFFECT_POINTS)
    expanders = {model.columns[x.column]: x for x in model.fitted.schema.expanders}
    expander = expanders.get(column.name)
    for part in ("weekday", "month"):
        if expander and part in expander.parts:
            values = column.dt.weekday() - 1 if part == "weekday" else column.dt.month()
            named = [
                Segment(expander.write(part, float(x.label)), x.rows) for x in bins(values, 12)
            ]
            yield f"{part} of {column.name}", named


def _mean_scores(model: Predictor, X: pl.DataFrame, column: pl.Series, part: Segment) -> Floats:
    # One date would bring its weekday with it, so dates are drawn from all over the segment.
    donors = np.resize(np.random.default_rng(0).permutation(part.rows), len(X))
    if part.middle is not None and column.dtype != pl.Datetime:
        donors[:] = part.middle
    return np.asarray(model.scores(model.read(X.with_columns(column[donors]))).mean(axis=0))


def errors_by_segment(found: PlainAssessment) -> dict[str, list[Error]]:
    """For the most important columns but the time, all on one scale."""
    held_out, time = found.headline.held_out, time_of(found)
    names = [name for name in _segmented(found) if time is None or name != time.name]
    shown = 0 if held_out.deviances else rare_class(held_out)
    both = (held_out.errors,) * 2 if shown is None else _actual_and_predicted(held_out, shown)
    errors = {}
    for name in names[:MOST_SEGMENTED]:
        parts = [
            x for x in segments(held_out.data.X[name], ERROR_BINS) if len(x.rows) >= LEAST_ROWS
        ]
        if len(parts) > 1:
            errors[name] = [
                Error(part, *(_mean(held_out, x, part) for x in both)) for part in parts
            ]
    scale = max((max(x.value, x.expected) for own in errors.values() for x in own), default=0) or 1
    return {name: [x._replace(scale=scale) for x in own] for name, own in errors.items()}


def time_of(found: PlainAssessment) -> pl.Series | None:
    """That of the judged rows, or else their likeliest date."""
    data = found.headline.held_out.data
    if data.time is not None:
        return data.time
    training = found.facts() if found.trained else found.model.training
    names = [training.get("future_column", ""), *clear_columns(found), *data.X.columns]
    return next((data.X[x] for x in names if data.X.schema.get(x) == pl.Datetime), None)


def over_time(held_out: HeldOut, time: pl.Series) -> dict[str, str]:
    """Charts of the "level" of the predictions and of their "error", where each says something."""
    parts = list(bins(time, int(np.clip(time.count() // LEAST_ROWS, 1, TIME_BINS))))
    if len(parts) < 2:
        return {}
    middles = time[[part.middle for part in parts if part.middle is not None]]
    classify = bool(held_out.model.classes)

    def chart(both: Sequence[Floats], label: str, bottom: float | None) -> str:
        curves = [np.array([_mean(held_out, values, part) for part in parts]) for values in both]
        return line_chart(middles, curves, label, classify, (bottom, None))

    charts = {}
    if (shown := rarer_class(held_out) if classify else 0) is not None:
        both = _actual_and_predicted(held_out, shown)[::-1]
        charts["level"] = chart(both, "Share" if classify else "Mean", 0 if classify else None)
    if rare_class(held_out) is None:
        both = held_out.errors, held_out.baseline_errors
        charts["error"] = chart(both, "Wrong" if classify else "Mean error", 0)
    return charts


def _actual_and_predicted(held_out: HeldOut, output: int) -> tuple[Floats, Floats]:
    actual = held_out.truth == output if held_out.model.classes else held_out.truth
    return actual.astype(float), held_out.scores[:, output]


def _mean(held_out: HeldOut, values: Floats, segment: Segment) -> float:
    return float(np.average(values[segment.rows], weights=held_out.data.row_weights[segment.rows]))
