"""X as dicts: one record, a list of records, or a dict of columns."""

from collections.abc import Mapping, Sequence
from typing import Any

from .arrays import is_sparse

Key = str | int  # a column's name, or its position in a model that has no names

_CELLS = (str, bytes, set, frozenset, Mapping)  # which have a length all the same


def is_records(X: Any) -> bool:
    if type(X) is dict:
        return True
    first = X[0] if isinstance(X, list | tuple) and X else X
    return isinstance(first, Mapping) and not is_sparse(first)  # SciPy's DOK format is a dict


def is_column(value: Any) -> bool:
    """A list, an array or a series, as opposed to one cell."""
    if not hasattr(value, "__len__") or isinstance(value, _CELLS):
        return False
    return getattr(value, "ndim", 1) > 0


def as_rows(X: Any, keys: Sequence[Key]) -> Sequence[Any] | None:
    """The records, or None for a dict of columns."""
    if type(X) is not dict and not isinstance(X, Mapping):
        return X
    first = X[keys[0]] if keys[0] in X else next(iter(X.values()), None)
    return None if is_column(first) else (X,)


def pick(record: Any, keys: Sequence[Key], owner: str, row: int | None = None) -> list[Any]:
    """The values under these keys. Other keys are ignored."""
    subject = "X" if row is None else f"Record {row} of X"
    if not isinstance(record, Mapping):
        raise ValueError(f"{subject} is a {type(record).__name__}, but the first one is a dict.")
    if any(key not in record for key in keys):
        if isinstance(keys[0], int):
            raise ValueError(
                f"{owner} was fitted without column names, so it cannot read a dict by name. Fit "
                "it on a frame, or pass a list of rows."
            )
        record = {str(key): value for key, value in record.items()}  # names are kept as text
        refuse_absent([key for key in keys if key not in record], subject, owner)
    return [record[key] for key in keys]


def as_columns(X: Any, keys: Sequence[Key] | None, owner: str) -> dict[Any, Any]:
    """These columns. In training there are no `keys` yet, and all are taken."""
    if keys is None:
        records = [X] if isinstance(X, Mapping) else [x for x in X if isinstance(x, Mapping)]
        keys = list(dict.fromkeys(key for record in records for key in record))
    if not keys:
        return {}
    if (rows := as_rows(X, keys)) is not None:
        cells = [pick(row, keys, owner, i if rows is X else None) for i, row in enumerate(rows)]
        return dict(zip(keys, map(list, zip(*cells, strict=True)), strict=True))
    columns = dict(zip(keys, pick(X, keys, owner), strict=True))
    for key, values in columns.items():
        if not is_column(values) or len(values) != len(columns[keys[0]]):
            found = f"has {len(values):,}" if is_column(values) else "is a single value"
            raise ValueError(
                f"The columns of X differ in length: {keys[0]!r} has {len(columns[keys[0]]):,} "
                f"values, and {key!r} {found}."
            )
    return columns


def refuse_absent(absent: Sequence[Key], subject: str, owner: str) -> None:
    if absent:
        more = f" and {len(absent) - 10} more" if len(absent) > 10 else ""
        which = f"that {owner} was fitted on" if owner else "that other records have"
        raise ValueError(
            f"{subject} lacks columns {which}: {', '.join(map(repr, absent[:10]))}{more}."
        )
