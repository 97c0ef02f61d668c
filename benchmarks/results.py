"""The records of a run, arranged by set and library, and the ratios between them."""

from collections.abc import Collection
from typing import Any

OURS = "bagwood"

Record = dict[str, Any]
Entry = dict[str, Record]  # one set: library -> record
Sets = dict[str, Entry]


def by_set(records: list[Record], suite: str) -> Sets:
    """Arrange the records of one suite."""
    sets: Sets = {}
    for record in records:
        if record["suite"] == suite:
            sets.setdefault(record["case"], {})[record["library"]] = record
    return sets


def quotient(top: Record, bottom: Record, figure: str) -> float | None:
    """Divide a figure of one record by that of another, where both have it."""
    return top[figure] / bottom[figure] if top.get(figure) and bottom.get(figure) else None


def lead(entry: Entry, figure: str, peers: Collection[str] | None = None) -> float | None:
    """Return the best figure among `peers` (by default all) over ours: above 1, we are ahead."""
    rivals = entry.keys() - {OURS} if peers is None else entry.keys() & peers
    ratios = [quotient(entry[rival], entry[OURS], figure) for rival in rivals]
    return min(filter(None, ratios), default=None)
