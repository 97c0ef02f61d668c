"""The picture of a partial dependence."""

from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import NDArray

from .. import limits
from ..analysis import dependence
from ..analysis.dependence import PartialDependence
from ..data.to_html import one_line
from ._canvas import GREEN, axes_or_new, literal, name_lines, named_rows, shortened

MOST_LEVELS, MOST_OUTPUTS = 200, 20
_SECONDS_IN = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def partial_dependence(
    model: Any,
    X: Any = None,
    features: Any = None,
    grid: Any = None,
    *,
    output: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean prediction against one column, or as a map of a pair.

    Parameters
    ----------
    model : fitted estimator, or the result of `bagwood.partial_dependence`
    X, features, grid
        With an estimator: as in `bagwood.partial_dependence`.
    output : class label or output name, optional
        The one to draw, of `output_names`. By default all are drawn, which a map cannot do.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes
    """
    if not isinstance(model, PartialDependence):
        if X is None or features is None:
            raise TypeError(
                "plot.partial_dependence takes a model with X and features, or the result of "
                "bagwood.partial_dependence."
            )
        model = dependence.partial_dependence(model, X, features, *([] if grid is None else [grid]))
    elif not (X is None and features is None and grid is None):
        raise TypeError("A partial dependence already has its X, features and grid.")
    result, chosen = model, _chosen_outputs(model, output)
    scales = [
        _Scale(*each)
        for each in zip(result.names, result.grid_values, result.is_categorical, strict=True)
    ]
    names = [shortened(one_line((result.output_names or [""])[k])) for k in chosen]
    nouns = {"predict_proba": "probability", "score_samples": "score"}
    label = f"Mean {nouns.get(result.response_method, 'prediction')}"
    if len(names) == 1 and names[0]:
        label += f" of {names[0]}"
    average = result.average[np.ix_(np.array(chosen), *(scale.order for scale in scales))]
    if len(scales) == 2:
        return _draw_map(ax, scales, average[0], label)
    return _draw_lines(ax, scales[0], average, label, names)


def _chosen_outputs(result: PartialDependence, output: Any) -> list[int]:
    names = result.output_names or []
    if output is not None:
        if str(output) not in names:
            raise ValueError(f"output must be one of {names[:MOST_OUTPUTS]}, got {output!r}.")
        return [names.index(str(output))]
    if len(names) > (MOST_OUTPUTS if len(result.names) == 1 else 1):
        raise ValueError(
            f"This picture cannot show {len(names):,} classes or outputs. Choose one, as in "
            f"output={names[0]!r}."
        )
    return list(range(len(result.average)))


class _Scale:
    """Where one column's points go along an axis. A missing number or date has no place."""

    def __init__(self, name: str, values: NDArray[Any], is_category: bool) -> None:
        self.name, self.levels, self.origin = shortened(one_line(name)), [], 0
        if is_category:
            limits.check(
                len(values), MOST_LEVELS, "Categories in one picture (choose some with grid=)"
            )
            self.levels = ["missing" if x is None or x != x else str(x) for x in values]
            self.order = self.places = np.arange(len(values))
            return
        present = np.flatnonzero([x is not None and x == x for x in values])
        if len(present) == 0:
            raise ValueError(f"The grid of {name!r} has only missing values, which have no place.")
        self.order = present[np.argsort(values[present], kind="stable")]
        self.places = values = values[self.order]
        if values.dtype.kind == "m":
            seconds = values / np.timedelta64(1, "s")
            fitting = (unit for unit, size in _SECONDS_IN.items() if abs(seconds).max() >= 3 * size)
            unit = next(fitting, "seconds")
            self.name, self.places = f"{self.name} ({unit})", seconds / _SECONDS_IN[unit]
        elif values.dtype.kind in "iuO":  # too large for floats to tell apart
            self.origin = int(values[0])
            self.places = np.array([int(x) - self.origin for x in values], float)

    def mark(self, axis: Axis) -> None:
        axis.set_label_text(self.name, **literal([self.name]))
        if self.levels:
            labels = [shortened(one_line(level), 24) for level in self.levels]
            axis.set_ticks(self.places, labels, **literal(labels))
        elif self.places.dtype.kind == "M":
            axis.set_major_locator(locator := dates.AutoDateLocator())
            axis.set_major_formatter(dates.ConciseDateFormatter(locator))
        elif self.origin:
            axis.set_major_locator(MaxNLocator(3, integer=True))
            axis.set_major_formatter(FuncFormatter(lambda x, _: str(self.origin + round(x))))


def _draw_lines(
    ax: Axes | None, scale: _Scale, average: NDArray[Any], label: str, names: list[str]
) -> Axes:
    """A line for each output or, for a category, a dot in each level's row."""
    ax = named_rows(ax, scale.levels) if scale.levels else axes_or_new(ax, 6.4, 4)
    style: dict[str, Any] = {"color": None if ax.lines or len(average) > 1 else GREEN}
    if scale.levels:
        lines = [ax.plot(values, scale.places, "o", **style)[0] for values in average]
        ax.set_ylabel(scale.name, **literal([scale.name]))
    else:
        style["marker"] = "o" if len(scale.places) <= 20 else ""
        lines = [ax.plot(scale.places, values, **style)[0] for values in average]
        scale.mark(ax.xaxis)
    (ax.xaxis if scale.levels else ax.yaxis).set_label_text(label, **literal([label]))
    ax.grid(alpha=0.3)
    if len(lines) > 1:
        name_lines(ax, lines, names)
    return ax


def _draw_map(ax: Axes | None, scales: list[_Scale], average: NDArray[Any], label: str) -> Axes:
    across, down = scales
    ax = axes_or_new(ax, max(6.8, 2 + len(across.levels) / 5), max(4.8, 1 + len(down.levels) / 5))
    mesh = ax.pcolormesh(*map(_edges, scales), average.T, cmap="viridis")
    ax.figure.colorbar(mesh, ax=ax).set_label(label, **literal([label]))
    across.mark(ax.xaxis)
    down.mark(ax.yaxis)
    if sum(map(len, across.levels)) > 40:
        ax.tick_params(axis="x", labelrotation=90)
    return ax


def _edges(scale: _Scale) -> NDArray[Any]:
    """Of the cells around the points. matplotlib's own would give a lone point no width."""
    x = scale.places
    if len(x) == 1:
        half = np.timedelta64(12, "h") if x.dtype.kind == "M" else 0.5
        return np.concatenate([x - half, x + half])
    halves = np.diff(x) / 2
    return np.concatenate([x[:1] - halves[0], x[:-1] + halves, x[-1:] + halves[-1]])
