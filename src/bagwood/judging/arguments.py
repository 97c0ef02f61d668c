"""X, y and the rest as a `Dataset`, as if they had been read from a file."""

from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from ..assessment.predictor import Predictor
from ..data.columns import Levels, factorize
from ..data.labels import as_codes
from ..data.raw import arrange, as_given
from ..data.tables import Source, count_rows
from ..data.text import read_spelled
from ..data.weights import as_weights
from ..engine.trees import Trees
from ..fitting.sampling import number_groups
from ..tables.cells import Cells
from ..tables.dataset import Dataset
from ..tables.given import Columns, GivenTable, as_series
from ..tables.messages import listing, suggest


def dataset_of(model: Predictor, X: Any, y: Any, sample_weight: Any) -> Dataset:
    schema = model.fitted.schema
    X = Source(X).array if np.ma.isMaskedArray(X) else X
    own = arrange(X, schema, model.name)
    n_rows = count_rows(own)
    names = schema.column_names
    knows_kinds = isinstance(model.fitted.members, Trees)
    table: Any = GivenTable(Columns(own, names, schema if knows_kinds else None))
    unused = [*_index_levels(X), *(_other_columns(X, names) if schema.names else [])]
    others = pl.DataFrame({x.name: x for x in unused if x.name not in names})
    cells = Cells.of(others, "row", pl.int_range(n_rows, eager=True))
    target = name if isinstance(name := getattr(y, "name", None), str) and name else "y"
    truth = _read_truth(model, y, n_rows).rename(target)
    left_out = dict.fromkeys(others.columns, "drop")
    data = Dataset("X", table, truth, bool(model.classes), cells, left_out, 0)
    if (weights := as_weights(sample_weight, n_rows)) is not None:
        data = replace(data, weights=pl.Series("sample_weight", weights))
    return replace(data, labels={"target": target})


def _other_columns(X: Any, names: Any) -> list[pl.Series]:
    """Those that the model does not use. They may hold the rows' time, or identifiers."""
    X = as_given(X)
    if len(X.shape) != 2 or not (all_names := Source(X).names):
        return []
    columns, used = Columns(X, all_names, None), set(names)
    return [columns[name] for name in all_names if name not in used]


def _index_levels(X: Any) -> list[pl.Series]:
    """pandas keeps a time or an identifier there. Numbers with no name only count the rows."""
    if not nw.dependencies.is_pandas_dataframe(X):
        return []
    levels = []
    for level in map(X.index.get_level_values, range(X.index.nlevels)):
        if level.name is not None or level.dtype.kind not in "iuf":
            name = "index" if level.name is None else str(level.name)
            levels.append(Columns(level.to_frame(index=False), [name], None)[name])
    return levels


def _read_truth(model: Predictor, y: Any, n_rows: int) -> pl.Series:
    task = model.task
    table = task.as_table(y, n_rows, multiple=False, warn=False)
    if not model.classes:
        truth = task.decode(task.encode(table))
        fields = truth.dtype.names
        return (
            pl.DataFrame({x: truth[x] for x in fields}).to_struct() if fields else pl.Series(truth)
        )
    distinct, codes = as_codes(table[:, 0])
    spelt = {label: label for label in model.classes}  # so that 1.0 is the class 1
    labels = [spelt.get(label, label) for label in distinct.tolist()]
    if not spelt.keys() & set(labels):
        raise ValueError(
            f"y holds {listing(labels)}, but the model's classes are {listing(model.classes)}."
        )
    if spelt.keys() >= set(labels):
        return pl.Series(labels).gather(codes)
    names = dict(zip(model.classes, pl.Series(model.classes).cast(pl.String), strict=True))
    return pl.Series([names.get(label, str(label)) for label in labels]).gather(codes)


def _find_column(data: Dataset, name: str, keyword: str) -> pl.Series:
    if name in data.X.columns:
        return data.X[name]
    if name not in data.left_out:
        hint = suggest(name, [*data.X.columns, *data.left_out], "columns")
        raise ValueError(f"{keyword}: X has no column {name!r}. {hint}")
    return data.cell_column(name)


def read_time(data: Dataset, name: object) -> pl.Series:
    if not isinstance(name, str):
        raise ValueError(f"time must be the name of a column of X, not a {type(name).__name__}.")
    time = _find_column(data, name, "time")
    if time.dtype == pl.String:  # which may spell dates
        texts: Levels = factorize(time.to_numpy())
        time = as_series(name, read_spelled(texts, repr(name)))
    if time.dtype == pl.String:
        raise ValueError(f"time: column {name!r} holds text, and not dates or numbers.")
    if time.drop_nulls().n_unique() < 2:
        raise ValueError(f"time: column {name!r} needs at least two different values.")
    return time


def read_groups(data: Dataset, groups: Any) -> pl.Series:
    if isinstance(groups, str):
        groups = _find_column(data, groups, "groups")
    codes = number_groups(groups, len(data.y))
    if not codes.any():
        raise ValueError("groups needs at least two different values.")
    name = getattr(groups, "name", None)
    return pl.Series(name if isinstance(name, str) and name else "group", codes, pl.Int64)
