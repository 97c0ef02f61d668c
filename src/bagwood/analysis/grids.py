"""The grid of a partial dependence: which columns, and at which of their values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import is_whole
from ..data.arrays import Floats
from ..data.columns import as_objects
from ..data.encoders import UNSEEN
from ..data.schema import Schema
from ..data.tables import as_values

DEFAULT_POINTS = 100
MOST_POINTS = 2**24  # of a grid, times the classes or outputs


@dataclass(frozen=True, eq=False, repr=False)
class Points:
    """The values that one column is set to."""

    values: NDArray[Any]  # in the user's terms
    encoded: Floats  # (points, the column's features)
    is_category: bool


def find_columns(schema: Schema, features: Any) -> list[int]:
    """The positions of one column or a pair, given by name or position."""
    keys = [features] if np.ndim(np.array(features, object)) == 0 else list(features)
    if len(keys) not in (1, 2):
        raise ValueError(
            f"features must be one column or a pair, got {len(keys)}. For several columns on "
            "their own, call partial_dependence for each."
        )
    columns = [_position(schema, key, "features") for key in keys]
    if len(set(columns)) < len(columns):
        raise ValueError(f"features names column {schema.label(columns[0])} twice.")
    for j in set(columns) & set(schema.texts):
        raise ValueError(
            f"Column {schema.label(j)} is free text, which has no grid of values. shap_values "
            "gives its effect on each row."
        )
    return columns


def _position(schema: Schema, key: Any, parameter: str) -> int:
    if isinstance(key, str) and key in (names := schema.column_names):
        return names.index(key)
    if is_whole(key) and 0 <= key < len(schema.kinds):
        return int(key)
    raise ValueError(f"{parameter} names {key!r}, which is not a column of the model.")


def split_grid(schema: Schema, columns: list[int], grid: Any) -> list[Any]:
    """For each column, a number of points or their values."""
    if isinstance(grid, Mapping):
        given = {_position(schema, key, "grid"): values for key, values in grid.items()}
        if others := given.keys() - columns:
            raise ValueError(
                f"grid names column {schema.label(min(others))}, but features does not."
            )
        return [given.get(j, DEFAULT_POINTS) for j in columns]
    if not _is_sequence(grid):
        return [grid] * len(columns)
    if len(grid) == len(columns) and any(map(_is_sequence, grid)):
        return list(grid)
    if len(columns) == 1:
        return [grid]
    raise ValueError("For a pair, grid must be a number, two lists of values, or a dict by column.")


def _is_sequence(x: Any) -> bool:
    return hasattr(x, "__len__") and not isinstance(x, str | bytes) and getattr(x, "ndim", 1) > 0


def make_points(schema: Schema, cells: Floats, grid: Any, label: str) -> Points:
    """`schema` is of one column alone, and `cells` holds its features in X."""
    if _is_sequence(grid):
        return _given_points(schema, grid, label)
    if not (is_whole(grid) and 2 <= grid <= MOST_POINTS):
        raise ValueError(f"grid must be values, or from 2 to {MOST_POINTS:,} points, got {grid!r}.")
    is_category, values = schema.kinds[0] == "category", cells[:, 0]
    cells = cells[~np.isnan(values) & ~(is_category & (values == UNSEEN))]
    if len(cells) == 0:
        raise ValueError(f"Column {label} of X has no values to make a grid of. Pass them as grid.")
    distinct, first = np.unique(cells[:, 0], return_index=True)
    if not is_category and len(distinct) >= grid:
        even = _even_points(np.sort(cells[:, 0]), grid)
        if schema.kinds[0] == "number" and not schema.origins:
            return Points(even, even[:, None], False)
        # Dates between those of X might have a time of day that none of them has.
        first = first[np.unique(distinct.searchsorted(even).clip(max=len(first) - 1))]
    return Points(_decoded(schema, cells[first, 0]), cells[first], is_category)


def _even_points(ordered: Floats, count: int) -> Floats:
    """From the 5th to the 95th percentile, by scikit-learn's definition of them (Cunnane's)."""
    places = np.array([0.05, 0.95]) * (len(ordered) + 0.2) - 0.6
    low, high = np.interp(places, np.arange(len(ordered)), ordered)
    if low == high:  # nearly all rows have one value
        low, high = ordered[0], ordered[-1]
    return np.linspace(float(low), float(high), count)


def _given_points(schema: Schema, grid: Any, label: str) -> Points:
    kind = schema.kinds[0]
    values = as_objects(list(grid)) if isinstance(grid, list | tuple) else as_values(grid)
    if values.ndim != 1 or len(values) == 0:
        raise ValueError(f"The grid of column {label} must be a flat list of one or more values.")
    try:
        encoded = np.asarray(schema.encode(values[:, None], warn=False), float)
        if np.isinf(encoded).any():
            raise schema.infinity_error(encoded)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The grid does not suit column {label}: {error}") from None
    shown = values.copy() if kind == "category" else _decoded(schema, encoded[:, 0])
    return Points(shown, encoded, kind == "category")


def _decoded(schema: Schema, cells: Floats) -> NDArray[Any]:
    if (kind := schema.kinds[0]) == "category":
        return as_objects([schema.levels[0][int(k)] for k in cells])
    if kind in ("date", "duration"):
        return cells.astype("M8[us]" if kind == "date" else "m8[us]")
    if origin := schema.origins.get(0):
        return np.array([origin + int(x) if x == x else None for x in cells.tolist()])
    return cells
