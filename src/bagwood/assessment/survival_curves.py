"""A survival forest's curves, for its assessment and for `bagwood predict`."""

from typing import cast

import numpy as np

from ..data.arrays import Floats, Matrix
from ..engine.curves import mean_curves
from ..tasks import Survival
from .predictor import Predictor

MOST_TIMES = 1000


def curve_times(model: Predictor) -> Floats:
    """The event times at which a curve is read, for a median or a chart."""
    times = cast(Survival, model.task).event_times
    return times[np.unique(np.linspace(0, len(times) - 1, MOST_TIMES).round().astype(int))]


def predict_curves(model: Predictor, rows: Matrix, times: Floats) -> Floats:
    """Each row's chance of no event by each of these ascending times."""
    return mean_curves(model.fitted.trees, rows, times, model.threads(rows.shape[0]), survival=True)


def median_times(times: Floats, curves: Floats) -> Floats:
    """When each curve first falls to a half, or NaN."""
    return np.append(times, np.nan)[(curves > 0.5 + 1e-12).sum(axis=-1)]
