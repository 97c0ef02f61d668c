"""Studies from which no effect can be learnt."""

import numpy as np

from ...data.arrays import Floats, Indices, Matrix
from ...engine.bags import Counts
from ...model.training import Training
from ...tasks import Effect

LEAST_UNITS = 5  # rows or groups, with each of two treatments
_SCREENED_ROWS = 128


def check_study(data: Training, treatment: Floats, groups: Counts | None) -> None:
    assert isinstance(data.task, Effect)
    rows = np.arange(len(treatment)) if data.weights is None else np.flatnonzero(data.weights)
    units = rows if groups is None else groups[rows]
    usual = treatment[rows] == np.median(treatment[rows])
    arms = [treatment[rows] == k for k in (0, 1)] if data.task.treatments else [~usual]
    if (fewest := min(len(np.unique(units[arm])) for arm in arms)) < LEAST_UNITS:
        raise ValueError(
            f"An effect needs at least {LEAST_UNITS} {'samples' if groups is None else 'groups'} "
            f"of positive weight with the treatment and as many without, but one side has {fewest}."
        )
    if np.ptp(data.targets[rows]) == 0:  # rounding errors would pass for a certain effect
        raise ValueError("The outcome y is the same in every row, so it can show no effect.")
    for name, values in (("treatment", treatment), ("outcome y", data.targets[:, 0])):
        if (feature := _find_copy(data.X, values, rows)) is not None:
            column = int(data.schema.features.columns[feature])
            raise ValueError(
                f"The {name} is also among the columns of X, as {data.schema.label(column)}. "
                "Drop that column: X must hold only what was known before the treatment."
            )


def check_propensity(treatment: Floats, propensity: Floats, weights: Floats, units: Counts) -> None:
    """Refuse a given propensity that misses the treatment's mean, or its trend, by five standard
    errors. That of the wrong arm is the usual mistake."""
    given, found = (np.average(x, weights=weights) for x in (propensity, treatment))
    faults: dict[str, Floats | float] = {
        f"its mean is {given:.3g}, and the treatment's is {found:.3g}": 1,
        "the treatment does not rise with it one for one": propensity - given,
    }
    for fault, direction in faults.items():
        gaps = np.bincount(units, weights * (treatment - propensity) * direction)
        if abs(gaps.sum()) > 5 * np.sqrt((gaps**2).sum()):
            raise ValueError(
                f"The propensity does not fit the treatment: {fault}. Correct it, or leave it out "
                "to have it estimated."
            )


def _find_copy(X: Matrix, values: Floats, rows: Indices) -> int | None:
    """A feature that is these values on any scale, wherever it is not missing."""
    ordered = rows[np.argsort(values[rows], kind="stable")]
    few = ordered[np.linspace(0, len(rows) - 1, min(len(rows), _SCREENED_ROWS)).astype(np.intp)]
    with np.errstate(all="ignore"):
        for j in np.flatnonzero(~(_unexplained(X[few], values[few]) > 1e-10)).tolist():
            if _unexplained(X[:, [j]][rows], values[rows])[0] <= 1e-10:
                return int(j)
    return None


def _unexplained(X: Matrix, values: Floats) -> Floats:
    """By column: 1 less its squared correlation with the values. It is 1 for a constant column, and
    NaN for one that is mostly missing or has rows of just one value."""
    cells = np.asarray(X, float) if isinstance(X, np.ndarray) else X.toarray().astype(float)
    known = ~np.isnan(cells)
    x, y = (
        np.where(known, z - np.where(known, z, 0).sum(axis=0) / known.sum(axis=0), 0)
        for z in (cells, values[:, None])
    )
    squares = (x * x).sum(axis=0)
    explained = np.where(squares > 0, (x * y).sum(axis=0) ** 2 / squares, 0) / (y * y).sum(axis=0)
    return np.where(known.mean(axis=0) > 0.5, 1 - explained, np.nan)
