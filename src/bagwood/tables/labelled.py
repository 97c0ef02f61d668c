"""Files that hold the truth beside a model's columns, to score the model by."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from ..progress import progress_bar
from .cells import Cells, find_column
from .dataset import Dataset, OwnLabels, any_of
from .features import FeatureReader
from .files import joint_name, open_table
from .messages import Note, count, listing, option
from .paths import are_large
from .row_roles import checked_weights
from .values.categories import KnownCategories


def read_labelled(
    features: FeatureReader,
    paths: Sequence[Path],
    labels: Mapping[str, str],
    weight: str | None,
    note: Note,
    own: OwnLabels | None = None,
    keep: Sequence[str] = (),
) -> Dataset:
    """Files with the model's columns and these labels, whole. The weights need not be there."""
    frames, truths, weights, origins = [], [], [], []
    with progress_bar("Reading", 100 * len(paths), are_large(paths)) as update:
        for index, path in enumerate(paths):
            with open_table(path, features.options, features.expected, note) as table:
                reader = features.start(table, list(labels.values()))
                truth = {role: features.find_target(table, x) for role, x in labels.items()}
                weighs = features.find(table, weight) if weight else None
                if weight and not weighs:
                    note(f"{table.name} has no column {weight!r}, so each row has the weight 1.")
                # Identifiers are kept to point at rows, unless the files might differ in them.
                names = features.identifiers if len(paths) == 1 else ()
                shown = {name: found for name in names if (found := features.find(table, name))}
                asked = {name: find_column(name, table.columns, option("keep")) for name in keep}
                if index == 0:
                    kept = asked
                shown |= {kept[name]: found for name, found in asked.items()}
                for cells, done in table.batches:
                    if own:
                        y = own.read_labels(reader, cells, truth)
                    else:
                        y = _read_target(features, cells, truth["target"])
                    truths.append(y)
                    cells = cells.filter(y.is_not_null())
                    if weighs:
                        weights.append(checked_weights(reader.numbers(cells, weighs), cells))
                    else:
                        weights.append(pl.ones(y.count(), eager=True))
                    frames.append(features.read(cells))
                    texts = {name: cells.frame[x].cast(pl.String) for name, x in shown.items()}
                    origins.append(Cells(pl.DataFrame(texts), cells.origin))
                    update(int(100 * (index + done)))
                features.finish()

    name = joint_name(paths)
    if not any(y.count() for y in truths):
        lacking = f"row with a value in {any_of(labels)}" if labels else "rows"
        raise ValueError(f"{name} has no {lacking}.")
    y = pl.concat(truths).rename(labels.get("target", ""))
    all_weights = pl.concat(weights).rename(weight or "")
    if not (all_weights > 0).any():
        raise ValueError(f"The weights of {name}, in {weight!r}, are 0 in every row.")
    unlabelled = y.null_count()
    if unlabelled:
        note(f"Left out {count(unlabelled, 'row')} with no value in {any_of(labels)}.")
    y = y.drop_nulls()
    if features.classes:
        _check_classes(y, features.classes, name, note)
    X = pl.concat(frames, how="vertical_relaxed")
    cells = Cells.join(origins)
    left_out = dict.fromkeys((x for x in cells.frame.columns if x in names), "identifier")
    classify = bool(features.classes)
    data = Dataset(name, X, y, classify, cells, left_out, unlabelled, labels=dict(labels))
    data = replace(data, kept=list(kept.values()))
    return data if (all_weights == 1).all() else replace(data, weights=all_weights)


def _read_target(features: FeatureReader, cells: Cells, name: str) -> pl.Series:
    """Values, or labels as the text of the model's classes. Null where a row has none."""
    if not features.classes:
        return features.reader.numbers(cells, name).cast(pl.Float64)
    classes = pl.Series(features.classes)
    match_case = features.options.match_case and classes.dtype == pl.String
    levels = KnownCategories(classes.cast(pl.String).to_list(), match_case)
    return features.reader.known_categories(cells, name, levels)


def _check_classes(y: pl.Series, classes: Sequence[object], name: str, note: Note) -> None:
    new = y.filter(~y.is_in(pl.Series(classes).cast(pl.String).implode()))
    examples = listing(new.unique(maintain_order=True).to_list())
    if len(new) == len(y):
        raise ValueError(
            f"Column {y.name!r} of {name} holds {examples}, but the model's classes are "
            f"{listing(classes)}."
        )
    if len(new):
        note(f"The model cannot get {count(len(new), 'row')} right: it has not seen {examples}.")
