"""The engine's numbers in the user's terms: levels, dates and rounded figures."""

import datetime as dt
import math
from decimal import Decimal
from typing import Any

import numpy as np

from ..data.encoders import UNSEEN
from ..data.schema import Schema


def write_number(x: float, digits: int) -> str:
    """At least this many significant digits, and the whole part with one decimal."""
    if 1 <= abs(x) < 1e16:
        digits = max(digits, len(str(int(abs(x)))) + 1)
    return f"{x + 0.0:.{min(digits, 17)}g}"


def write_threshold(schema: Schema, feature: int, x: float, digits: int | None) -> str:
    """The value that `< x` compares with: exact, or else marked as rounded to these digits."""
    if feature in schema.features.parts or feature in schema.origins:
        return write_value(schema, feature, x)
    if schema.kinds[feature] != "number":
        expander = schema.features.expander_of.get(feature)
        return write_value(schema, feature, x) + (expander.unit if expander else "")
    exact = repr(float(x) + 0.0).removesuffix(".0")
    if digits is None or float(rounded := write_number(x, digits)) == x:
        return exact
    return f"about {rounded}"


def write_value(schema: Schema, column: int, x: float, digits: int = 6) -> str:
    """A cell of an encoded matrix, or a threshold on a column that is no category."""
    if math.isnan(x):
        return "missing"
    if column in schema.features.parts:
        source, part = schema.features.parts[column]
        return schema.features.expander_of[source].write(part, x)
    kind = schema.kinds[column]
    if kind == "category":
        return "unseen level" if x == UNSEEN else str(schema.levels[column][int(x)])
    if kind != "number" and abs(x) >= 2**63:  # past the range of NumPy's dates
        return f"{write_number(x, digits)} µs"
    if kind == "date":
        moment: Any = np.datetime64(math.floor(x), "us")
        if x % 1:
            moment += np.timedelta64(_nanoseconds(x), "ns")
        return str(np.datetime_as_string(moment, unit="auto")).replace("T", " ")
    if kind == "duration":
        return _write_duration(math.floor(x) * 1000 + _nanoseconds(x))
    if column in schema.origins:
        return str(Decimal(schema.origins[column]) + Decimal(x))
    return write_number(x, digits)


def _nanoseconds(microseconds: float) -> int:
    """Those past the last whole microsecond, rounded up."""
    return math.ceil(microseconds % 1 * 1000)


def _write_duration(nanoseconds: int) -> str:
    microseconds, rest = divmod(abs(nanoseconds), 1000)
    length = dt.timedelta(microseconds=microseconds)
    text = str(length)
    if rest:
        text += f"{rest:03}" if length.microseconds else f".{rest:09}"
    if nanoseconds >= 0:
        return text
    return f"-({text})" if length.days else f"-{text}"  # Python's "-1 day, 2:00:00" is -22 hours
