"""Python's plain values as JSON. What JSON lacks is an object whose key "$" names its type."""

import datetime as dt
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import can_store

_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "float": float,
    "bytes": bytes.fromhex,
    "decimal": Decimal,
    "date": dt.date.fromisoformat,
    "time": dt.time.fromisoformat,
    "datetime": dt.datetime.fromisoformat,
}


def to_json(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """Arrays are appended to `arrays`. Raises TypeError for whatever is not plain."""

    def tagged(tag: str, content: Any) -> dict[str, Any]:
        return {"$": tag, "value": to_json(content, arrays)}

    kind = type(value)
    if value is None or kind in (bool, int, str):
        return value
    if kind is float:
        return value if math.isfinite(value) else tagged("float", str(value))
    if kind is list:
        return [to_json(item, arrays) for item in value]
    if kind is tuple:
        return tagged("tuple", list(value))
    if kind is dict:
        if all(type(key) is str and key != "$" for key in value):
            return {key: to_json(item, arrays) for key, item in value.items()}
        return tagged("dict", [list(pair) for pair in value.items()])
    if kind is bytes:
        return tagged("bytes", value.hex())
    if kind in (Decimal, dt.date, dt.time, dt.datetime):
        return tagged(kind.__name__.lower(), str(value))
    if isinstance(value, np.ndarray) and can_store(value.dtype):
        arrays.append(value)
        return tagged("array", len(arrays) - 1)
    if isinstance(value, np.ndarray) and value.dtype.kind in "OT" and value.ndim == 1:
        return tagged("objects" if value.dtype == object else "strings", value.tolist())
    if isinstance(value, np.generic) and value.dtype.kind in "biufSU" and value.dtype.char != "g":
        return to_json(value.item(), arrays)
    name = value.dtype if isinstance(value, np.ndarray) else kind.__name__
    raise TypeError(f"a model file cannot hold values of type {name}")


Find = Callable[[int], Any]


def from_json(value: Any, find: Find, find_under: Mapping[str, Find]) -> Any:
    """`find` gives the array at a place, except under the keys of `find_under`."""
    if type(value) is list:
        return [from_json(item, find, find_under) for item in value]
    if type(value) is not dict:
        return value
    if "$" not in value:
        return {k: from_json(x, find_under.get(k, find), find_under) for k, x in value.items()}
    tag, content = value["$"], value["value"]
    if tag == "array":
        return find(content)
    if tag in _FROM_TEXT:
        return _FROM_TEXT[tag](str(content))
    items = [from_json(item, find, find_under) for item in content]
    if tag == "strings":
        return np.array([str.__str__(item) for item in items], "T")
    collect: dict[str, Callable[[list[Any]], Any]] = {
        "tuple": tuple,
        "dict": dict,
        "objects": lambda items: np.fromiter(items, object),
    }
    return collect[tag](items)
