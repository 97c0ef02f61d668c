"""What treating only the top rows of a causal forest would gain."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ..estimators.causal import CausalForest
from ..model.effects import Heterogeneity
from ._canvas import GREEN, GREY, axes_or_new


def effects(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the average effect among the rows with the largest predicted effects.

    The effects are measured on the training rows, which are ranked out of bag. The curve is flat,
    within its band, if the ranking finds nothing.

    Parameters
    ----------
    model : CausalForest, or the result of its `heterogeneity`
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes
    """
    curve = model.heterogeneity() if isinstance(model, CausalForest) else model
    if not isinstance(curve, Heterogeneity):
        raise TypeError(
            f"plot.effects takes a CausalForest or its heterogeneity(), not {type(model).__name__}."
        )
    if np.isnan(curve.effects).all():
        raise ValueError(curve.caveat)
    ax = axes_or_new(ax, 6.4, 4)
    ax.plot(curve.shares, curve.effects, color=GREEN, label="Top rows")
    band = curve.shares, curve.lower, curve.upper
    ax.fill_between(*band, color=GREEN, alpha=0.15, linewidth=0, label="95% interval")
    ax.axhline(curve.effects[-1], color=GREY, linestyle="dashed", label="Rows picked at random")
    ax.axhline(0, color="black", linewidth=0.8)
    rows = "the rows with overlap" if curve.caveat else "the rows"
    ax.set(xlabel=f"Share of {rows}, from the top", ylabel="Average effect", xlim=(0, 1))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.legend(fontsize="small")
    return ax
