"""Files that hold the truth beside a model's columns, for `evaluate` and `train --test`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from ..progress import progress_bar
from .cells import Cells
from .dataset import Dataset, OwnLabels, any_of
from .features import FeatureReader
from .files import open_table
from .messages import Note, count, listing
from .paths import are_large


def read_labelled(
    reader: FeatureReader,
    paths: Sequence[Path],
    labels: Mapping[str, str],
    weight: str | None,
    note: Note,
    own: OwnLabels | None = None,
) -> Dataset:
    """Files with the model's columns and these labels, whole. The weights need not be there."""
    identifiers, parts, origins, name = reader.identifiers, [], [], ""
    with progress_bar("Reading", 100 * len(paths), are_large(paths)) as update:
        for index, path in enumerate(paths):
            with open_table(path, reader.options, reader.expected, note) as table:
                reader.start(table, list(labels.values()), weight)
                name = name or table.name
                sources = {role: reader.find_target(table, x) for role, x in labels.items()}
                weighs = reader.find(table, weight) if weight else None
                if weight and not weighs:
                    note(f"{table.name} has no column {weight!r}, so each row has the weight 1.")
                shown = {x: found for x in identifiers if (found := reader.find(table, x))}
                for cells, done in table.batches:
                    if own:
                        y = own.read_labels(reader.reader, cells, sources)
                    else:
                        y = reader.read_target(cells, sources["target"])
                    cells = cells.filter(y.is_not_null())
                    weights = reader.read_weights(cells, weighs)
                    parts.append((reader.read(cells), y.drop_nulls(), weights, y.null_count()))
                    frame = pl.DataFrame(
                        {k: cells.frame[v].cast(pl.String) for k, v in shown.items()}
                    )
                    origins.append(Cells(frame, cells.origin))
                    update(int(100 * (index + done)))
                reader.finish()
    if not sum(len(part[1]) for part in parts):
        raise ValueError(
            f"{name} has no row" + (f" with a value in {any_of(labels)}." if labels else "s.")
        )
    frames, truths, each_weights, unlabelled = zip(*parts, strict=True)
    X = pl.concat(frames, how="vertical_relaxed")
    y, weights = pl.concat(truths).rename(labels.get("target", "")), pl.concat(each_weights)
    if not (weights > 0).any():
        raise ValueError(f"The weights of {name}, in {weight!r}, are 0 in every row.")
    if sum(unlabelled):
        note(f"Left out {count(sum(unlabelled), 'row')} with no value in {any_of(labels)}.")
    if reader.classes:
        _check_classes(y, reader.classes, name, note)
    if len(paths) > 1:
        name = f"{name} and {count(len(paths) - 1, 'other')}"
        origins = [replace(cells, frame=pl.DataFrame()) for cells in origins]
    cells = Cells.join(origins)
    left_out = dict.fromkeys(cells.frame.columns, "identifier")
    data = Dataset(
        name, X, y, bool(reader.classes), cells, left_out, sum(unlabelled), reader.expected
    )
    data = replace(data, labels=dict(labels))
    return data if (weights == 1).all() else replace(data, weights=weights.rename(weight or ""))


def _check_classes(y: pl.Series, classes: list[Any], name: str, note: Note) -> None:
    new = y.filter(~y.cast(pl.String).is_in(pl.Series(classes).cast(pl.String).implode()))
    examples = listing(new.unique(maintain_order=True).to_list())
    if len(new) == len(y):
        raise ValueError(
            f"Column {y.name!r} of {name} holds {examples}, but the model's classes are "
            f"{listing(classes)}."
        )
    if len(new):
        note(f"The model cannot get {count(len(new), 'row')} right: it has not seen {examples}.")
