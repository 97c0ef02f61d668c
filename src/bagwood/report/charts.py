"""Charts as SVG data URLs, small enough to be read on a phone."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from .. import plot
from ..assessment.survival import Steps
from ..data.arrays import Floats, Indices
from ..model.effects import Heterogeneity
from .reliability import Band

GREEN = "#1f6f54"
GUIDE: dict[str, Any] = {"color": "#8a938f", "linestyle": "dashed", "linewidth": 1}
RISKS = {"Lowest": GREEN, "Low": "#6fae96", "High": "#e0a060", "Highest": "#b3471d"}
MAX_POINTS = 1500
USUAL_YEARS = 1800, 2200


def curve_chart(scores: Floats, metric: str) -> str:
    axes = _axes("Trees", metric)
    start = len(scores) // 20  # the first few are so poor that they would flatten the rest
    axes.plot(np.arange(start, len(scores)) + 1, scores[start:], color=GREEN)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return _data_url(axes)


def line_chart(
    x: pl.Series,
    curves: Sequence[Floats],
    y_label: str,
    as_percent: bool,
    limits: tuple[float | None, float | None] = (None, None),
) -> str:
    """The model's curve over a column's values, and perhaps a dashed one to judge it by."""
    axes = _axes("Days" if x.dtype == pl.Duration else "", y_label, height=2.5)
    places = x.to_numpy() / np.timedelta64(1, "D") if x.dtype == pl.Duration else x.to_numpy()
    is_date = x.dtype == pl.Datetime
    if is_date and not x.dt.year().is_between(*USUAL_YEARS).all():
        # A placeholder such as 9999-12-31 would squeeze the real dates into one spot.
        is_date, places = False, np.arange(len(x))
        ticks = sorted({0, len(x) // 2, len(x) - 1})
        axes.set_xticks(ticks, x[ticks].dt.to_string("%F").to_list())
    axes.plot(places, curves[0], "o-", color=GREEN, ms=3.5)
    for curve in curves[1:]:
        axes.plot(places, curve, **GUIDE)
    if is_date:
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    axes.set_ylim(*limits)
    return _data_url(axes, as_percent)


def rate_curve(x: Floats, y: Floats, guess: list[float], x_label: str, y_label: str) -> str:
    """One share against another. `guess` has the two ends of a blind guess's line."""
    axes = _axes(x_label, y_label)
    some = _thinned(len(x))
    axes.plot([0, 1], guess, **GUIDE)
    axes.plot(x[some], y[some], color=GREEN)
    top = max(y.max(), *guess)
    axes.set_ylim(-0.03 * top, 1.03 * top)
    axes.xaxis.set_major_formatter(_percent)
    return _data_url(axes, as_percent=True)


def calibration(bands: Sequence[Band], x_label: str, y_label: str) -> str:
    axes = _axes(x_label, y_label)
    given, had, low, high, _ = np.array(bands).T
    top = min(1.1 * max(given.max(), high.max()), 1)
    bottom = 0 if given.min() < 0.5 else min(given.min(), low.min())
    axes.plot([bottom, top], [bottom, top], **GUIDE)
    axes.vlines(given, low, high, color=GREEN, alpha=0.3, linewidth=3)
    axes.plot(given, had, "o-", color=GREEN, clip_on=False)
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(bottom, top)
    if given.min() < top / 10:
        # A scale of square roots spreads small chances out, and still has a place for zero.
        axes.set_xscale("function", functions=(_root, np.square))
        axes.set_yscale("function", functions=(_root, np.square))
        ticks = sorted({float(f"{top * (k / 4.6) ** 2:.1g}") for k in range(5)})
    labels = list(map(_percent, ticks))
    axes.set_xticks(ticks, labels)
    axes.set_yticks(ticks, labels)
    axes.set(xlim=(bottom, top), ylim=(bottom, top))
    return _data_url(axes)


def _root(x: Any) -> Any:
    return np.sqrt(np.maximum(x, 0))


def predicted_against_actual(prediction: Floats, truth: Floats) -> str:
    axes = _axes("Predicted", "Actual")
    some = np.random.default_rng(0).permutation(len(truth))[:MAX_POINTS]
    axes.plot(prediction[some], truth[some], "o", color=GREEN, alpha=0.35, ms=3.5, mew=0)
    ends = [prediction[some].min(), prediction[some].max()]
    axes.plot(ends, ends, **GUIDE)
    return _data_url(axes)


def residuals(errors: Floats) -> str:
    axes = _axes("Predicted minus actual", "Rows")
    reach = np.quantile(np.abs(errors), 0.99) or 1.0
    axes.hist(np.clip(errors, -reach, reach), bins=31, range=(-reach, reach), color=GREEN)
    return _data_url(axes)


def histogram(values: Floats, label: str, mark: float) -> str:
    """On a logarithmic scale, on which single rows show."""
    axes = _axes(label, "Rows")
    axes.hist(values, bins=40, color=GREEN, log=True)
    axes.axvline(mark, linestyle="dashed", color="black", linewidth=1)
    axes.yaxis.set(major_formatter="{x:,.0f}", minor_locator=NullLocator())
    return _data_url(axes)


def step_curves(observed: Mapping[str, Steps], predicted: Mapping[str, Steps]) -> str:
    """Shares that fall over time, by group of `RISKS`."""
    axes = _axes("Time", "Share with no event yet")
    for curves, line, width in ((observed, "solid", 1.5), (predicted, "dashed", 1)):
        for name, (times, shares) in curves.items():
            some = _thinned(len(times))
            label = f"{name} risk" if curves is observed else None
            x, y = [0, *times[some]], [1, *shares[some]]
            axes.step(x, y, where="post", color=RISKS[name], ls=line, lw=width, label=label)
    # The last few rows of a group may last so long that they would squeeze the rest.
    end = max(x[: (shares >= 0.1).sum() + 1].max(initial=0) for x, shares in observed.values())
    axes.set(xlim=(0, 1.05 * end or None), ylim=(-0.03, 1.03))
    axes.legend(fontsize="small")
    return _data_url(axes, as_percent=True)


def top_rows(curve: Heterogeneity, y_label: str, as_percent: bool) -> str:
    axes = plot.effects(curve, ax=_axes("", ""))
    axes.set_ylabel(y_label)
    return _data_url(axes, as_percent)


def _percent(share: float, _place: object = None) -> str:
    return f"{round(100 * share, 8):zg}%"


def _thinned(n_points: int) -> Indices:
    return np.unique(np.linspace(0, n_points - 1, MAX_POINTS).round().astype(np.intp))


def _axes(x_label: str, y_label: str, height: float = 3.1) -> Axes:
    axes = Figure(figsize=(4.4, height), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.locator_params(nbins=5)
    axes.grid(color="#e6eae8")
    return axes


def _data_url(axes: Axes, as_percent: bool = False) -> str:
    if as_percent:
        axes.yaxis.set_major_formatter(_percent)
    picture = io.BytesIO()
    # A fixed salt and no date, so that one model always gives one page.
    with matplotlib.rc_context({"svg.hashsalt": "bagwood"}):
        figure = axes.figure
        assert isinstance(figure, Figure)
        figure.savefig(picture, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
