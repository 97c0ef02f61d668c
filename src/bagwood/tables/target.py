"""The column to predict, and whether it holds classes or a quantity."""

import re

import polars as pl

from ..data.labels import MOST_CLASS_CODES
from .cells import Cells, Table, find_column
from .columns import ColumnReader
from .messages import Note, are_options_flags, option
from .options import Roles
from .values.units import is_symbol

_CLASS_NAME = re.compile(r"(?i)class|label|type|categor|group|code|类")


def choose_target(
    table: Table, roles: Roles, dropped: set[str], taken: set[str], note: Note
) -> str:
    """The one that the user or the file names, or else the last column with no other role."""
    columns, declared = table.columns, table.declared
    if roles.target is not None:
        target = find_column(roles.target, columns, option("target"))
    elif declared.target is not None and declared.target not in dropped | taken:
        target = declared.target
        note(f"The target is {target!r}, as the file says ({option('target')} picks another).")
    else:
        others = {*dropped, *taken, *declared.unused, *declared.folders}
        target = next((name for name in reversed(columns) if name not in others), columns[-1])
        note(f"The target is the last column, {target!r} ({option('target')} picks another).")
    if target in dropped:
        raise ValueError(f"{option('drop')} names the target, {target!r}.")
    return target


def read_target(
    reader: ColumnReader, cells: Cells, name: str, task: str | None
) -> tuple[pl.Series, bool]:
    """The target, null where a row has none, and whether it holds classes."""
    text = reader.text(cells, name)
    another, as_quantity = f"Give another {option('target')}", option("task", "regression")
    if not text.count():
        raise ValueError(f"The target {name!r} is empty. {another}.")
    if task == "regression":
        y, classify = reader.quantity(cells, name), False
    elif task == "classification" or text.str.contains("(?i)^(true|false)$").all():
        y, classify = reader.categories(cells, name), True
    else:
        y = reader.infer(cells, name)
        if y.dtype.is_temporal():
            raise ValueError(f"The target {name!r} holds dates or times. {another}.")
        # A few values with a unit, such as "2 stars" or "9:30", are the names of classes.
        unit = reader.units.get(name)
        are_names = unit and not is_symbol(unit) and y.drop_nulls().n_unique() <= MOST_CLASS_CODES
        classify = y.dtype == pl.String or bool(are_names) or _numbers_are_classes(y, reader.note)
        if classify and y.dtype != pl.String:
            reader.units.pop(name, None)
            y = reader.categories(cells, name).set(y.is_null(), None)

    n_values, n_rows = y.drop_nulls().n_unique(), y.count()
    if n_values < 2:
        raise ValueError(
            f"The target {name!r} is the same in every row: there is nothing to learn."
        )
    if classify and n_values > max(n_rows / 2, MOST_CLASS_CODES):
        raise ValueError(
            f"The target {name!r} has {n_values:,} different values in {n_rows:,} rows, so it is "
            f"an identifier or a quantity, not a class. {another}, or, for numbers, {as_quantity}."
        )
    many = classify and task is None and n_values > MOST_CLASS_CODES
    if many and y.str.contains(r"\d").sum() > n_rows / 2:
        reader.note(
            f"The target {name!r} is taken as {n_values:,} classes, such as "
            f"{y.drop_nulls()[0][:40]!r}. If they are amounts, give {as_quantity}."
        )
    if classify and cells.frame[name].dtype == pl.Boolean:
        y = y == "true"
    elif classify and y.str.contains(r"^(0|-?[1-9]\d{0,17})(\.0+)?$").all():
        y = y.str.replace(r"\.0+$", "").cast(pl.Int64)
    return y, classify


def _numbers_are_classes(y: pl.Series, note: Note) -> bool:
    values = y.drop_nulls().unique().sort()
    if not 2 <= len(values) <= 100 or (values != values.round()).any():
        return False
    if len(values) == 2:
        return True
    named, few = bool(_CLASS_NAME.search(y.name)), len(values) <= MOST_CLASS_CODES
    if not (named or few) or 2 * len(values) > y.count():
        return False
    # Class codes count from 0 or 1. A run that starts higher, such as 3 to 8, is a scale.
    is_scale = values[0] > 1 and values[-1] - values[0] < 2 * len(values)
    classes = named or not is_scale
    taken, other = ("classes", "regression") if classes else ("a quantity", "classification")
    advice = ""
    if classes and not named and values[0] == 0 and are_options_flags():
        poisson = f"{option('model', 'auto')} {option('set', 'loss=poisson')}"
        advice = f" If they are counts, give {poisson}."
    note(
        f"{y.name!r} holds {len(values)} whole numbers from {values[0]:.0f} to {values[-1]:.0f}, "
        f"taken as {taken} ({option('task', other)} overrules that).{advice}"
    )
    return classes
