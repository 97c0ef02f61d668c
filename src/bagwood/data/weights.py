"""Sample weights as arrays."""

from typing import Any

import numpy as np

from .arrays import Floats
from .tables import as_values


def as_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    """Checked weights, or None if there are none."""
    if sample_weight is None:
        return None
    weights = check_weights(sample_weight, "sample_weight")
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    return rescale(np.broadcast_to(weights, n_rows), "sample_weight")


def rescale(weights: Floats, name: str) -> Floats:
    """Weights whose products neither overflow nor vanish. Only their ratios matter."""
    top = weights.max()
    if top == 0:
        raise ValueError(f"Every row has weight zero under {name}; at least one must be non-zero.")
    if not 2.0**-60 < top < 2.0**60:
        weights = np.ldexp(weights, -np.frexp(top)[1])
    return np.where(weights > 0, np.maximum(weights, weights.max() * 1e-80), 0.0)


def check_weights(values: Any, name: str) -> Floats:
    try:
        array = as_values(values)
        if array.dtype.kind in "cMm":  # NumPy would convert these, dropping a part or the unit
            raise TypeError(f"it holds values of type {array.dtype}")
        weights = np.asarray(array, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from error
    if not np.isfinite(weights).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    if (weights < 0).any():
        raise ValueError(f"Negative values in data passed to {name}: weights must be 0 or more.")
    return weights
