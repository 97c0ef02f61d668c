"""Figures as people read them, and settings as they would type them."""

import numpy as np

from ..tables.messages import are_options_flags, option


def percent(share: float, decimals: int = 1) -> str:
    """A share too small for these decimals gets more, so that it does not pass for none."""
    if 1e-7 < abs(share) < 10 ** -(decimals + 2):
        return f"{np.format_float_positional(100 * share, 1, fractional=False, trim='-')}%"
    return f"{share:z.{decimals}%}"


def chance(share: float) -> str:
    """Two significant digits, as in 17% and 1.7%."""
    return percent(share, 1 if 0 < share < 0.095 or 0.99 < share < 1 else 0)


def figure(value: float, digits: int = 4) -> str:
    """So many significant digits, with no exponent at everyday sizes."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:z.{digits}g}"


def score(value: float, metric: str = "") -> str:
    """Accuracy is read as a percentage, and a loss may be of any size."""
    if metric == "accuracy":
        return percent(value)
    return figure(value) if metric.startswith("neg_") else f"{value:z,.3f}"


def quoted(label: object, target: str) -> str:
    """A class. A bare 1 or True would tell a reader nothing."""
    return f"“{label}”" if isinstance(label, str) else f"“{target or 'y'} = {label}”"


def setting(name: str, value: object) -> str:
    """A parameter of an estimator."""
    if not are_options_flags():
        return f"{name}={value!r}"
    if name == "n_estimators":
        return option("trees", str(value))
    return option("set", f"{name}={value}")
