"""The sets of columns that importance shuffles as one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..checks import is_whole, require
from ..data.arrays import Indices
from ..data.schema import Schema

Together = Mapping[str, Iterable[Any]]


def column_sets(schema: Schema, together: Together | None) -> tuple[list[str], list[list[int]]]:
    """The names and columns of the sets that were asked for, and then of each other column."""
    if not isinstance(together, Mapping | None):
        raise TypeError("together must be a dict from a name to a list of columns.")
    names = schema.column_names
    position = {key: j for j, name in enumerate(names) for key in (name, j)}
    sets: dict[str, list[int]] = {}
    for name, given in (together or {}).items():
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise TypeError(f"together[{name!r}] must be a list of columns, not {given!r}.")
        require(keys := list(given), f"together[{name!r}] has no columns.")
        for key in keys:
            if not (isinstance(key, str) or is_whole(key)) or key not in position:
                raise ValueError(
                    f"together[{name!r}] names {key!r}, which is not a column of the model."
                )
        sets[name] = [position[key] for key in keys]
    others = sorted(set(range(len(names))).difference(*sets.values()))
    if clashes := [names[j] for j in others if names[j] in sets]:
        raise ValueError(f"together[{clashes[0]!r}] has the name of a column that is in no set.")
    return [*map(str, sets), *(names[j] for j in others)], [*sets.values(), *([j] for j in others)]


def in_layers(sets: Sequence[list[int]], n_columns: int) -> Iterator[tuple[list[int], Indices]]:
    """Sets that share no column can be shuffled in one pass.

    For each pass, gives the places of its sets, and each column's number among those. The columns
    that are in none of them have the next number.
    """
    waiting = list(range(len(sets)))
    while waiting:
        places: list[int] = []
        number: dict[int, int] = {}
        for place in waiting:
            if number.keys().isdisjoint(sets[place]):
                number.update(dict.fromkeys(sets[place], len(places)))
                places.append(place)
        yield places, np.array([number.get(j, len(places)) for j in range(n_columns)])
        waiting = sorted(set(waiting).difference(places))
