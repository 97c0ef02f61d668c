"""The survival curves of some rows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .. import limits
from ..data.tables import count_rows
from ..data.to_html import one_line
from ..estimators.base import read_rows
from ..estimators.survival import SurvivalModel
from ._canvas import GREEN, axes_or_new, name_lines, shortened

MOST_CURVES, MOST_COLOURS = 1000, 10


def survival(
    model: Any, X: Any, *, labels: Any = None, hazard: bool = False, ax: Axes | None = None
) -> Axes:
    """Draw each row's predicted chance of no event so far, over time.

    Parameters
    ----------
    model : RandomSurvivalForest or ExtraSurvivalTrees
    X : frame, array-like or sparse matrix of shape (n_rows, n_features)
        Up to 1,000 rows.
    labels : list of str, optional
        The curves' names in the legend. By default up to ten curves are numbered, and more are
        drawn in one colour with no legend.
    hazard : bool, default=False
        Draw the cumulative hazard instead.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes
    """
    if not isinstance(model, SurvivalModel):
        raise TypeError(
            f"plot.survival takes a bagwood survival forest, not {type(model).__name__}."
        )
    n_rows = count_rows(read_rows(model, X)[1])
    limits.check(n_rows, MOST_CURVES, "Curves in a picture")
    if labels is None and n_rows <= MOST_COLOURS:
        labels = [f"row {k}" for k in range(n_rows)]
    if labels is not None and len(labels) != n_rows:
        raise ValueError(f"labels has {len(labels)} entries, but X has {n_rows} rows.")
    predict = (
        model.predict_cumulative_hazard_function if hazard else model.predict_survival_function
    )
    curves = predict(X)
    ax = axes_or_new(ax, 6.4, 4)
    style: dict[str, Any] = {"color": GREEN, "alpha": 0.25} if labels is None else {}
    lines = [
        ax.step(np.append(0, f.x), np.append(f.start, f.y), where="post", **style)[0]
        for f in curves
    ]
    ax.set(xlabel="Time", ylabel="Cumulative hazard" if hazard else "Chance of no event so far")
    ax.set_xlim(left=0)
    ax.set_ylim(0, None if hazard else 1.02)
    ax.grid(alpha=0.3)
    if labels is not None:
        name_lines(ax, lines, [shortened(one_line(str(label))) for label in labels])
    return ax
