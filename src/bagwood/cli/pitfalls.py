"""Signs that a score flatters: a worse future, rows that come in groups, or a leaked target.

The last two are tried with small forests on a sample, and only where a quick look gives cause.
"""

import shlex
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ..analysis.compare import make_model
from ..tables.dataset import Dataset
from ..tables.identifiers import names_a_thing
from ..tables.row_roles import number_groups
from .assessment import Assessment
from .future import Future
from .held_out import HeldOut, baseline
from .terminal import METRIC_NAMES

_LEAST_ROWS, _SAMPLE_ROWS, _TREES = 50, 5_000, 25
_MOST_COLUMNS, _MOST_TRIED = 30, 3
# A column gives the target away if, alone, it leaves this share of the baseline's error.
_LEAK = 0.05
# The fewest values for a column of groups: with a name like "patient", of codes, or of words.
_LEAST_NAMED, _LEAST_CODES, _LEAST_WORDS = 10, 20, 50


def find_pitfalls(data: Dataset, assessment: Assessment, future: Future | None) -> list[str]:
    """A warning for each."""
    found = [_worse_future(data, assessment, future)] if future else []
    if len(data.y) >= _LEAST_ROWS:
        columns = [column.name for column in assessment.importance[:_MOST_COLUMNS]]
        carrier = None
        if data.groups is None and data.time is None and (group := _carrier(data, columns)):
            carrier = group[0]
            found.append(group[1])
        # Time alone places a row between its neighbours, which is no leak.
        explained = (carrier, future.time.name if future else None)
        if 1 - assessment.score < 0.5 * (1 - baseline(data)[0]) and data.X.width > 1:
            found.append(_leak(data, [name for name in columns if name not in explained]))
    return [message for message in found if message]


def _worse_future(data: Dataset, assessment: Assessment, future: Future) -> str | None:
    if not future.held_out.is_far_below(assessment.score):
        return None
    name, how = future.time.name, "out of bag" if assessment.out_of_bag else "in cross-validation"
    advice = "" if data.time is not None else f" and train with --time {shlex.quote(name)}"
    return (
        f"{METRIC_NAMES[data.metric]} on the latest rows by {name!r} is "
        f"{future.held_out.score:.3f}, far below the {assessment.score:.3f} {how}, so expect the "
        f"lower score on future rows{advice}."
    )


def _carrier(data: Dataset, columns: Sequence[str]) -> tuple[str, str] | None:
    """A column whose values, once they are held out whole, lower the score by far."""
    unused = [name for name, why in data.left_out.items() if why in ("identifier", "drop")]
    some = data.sample(40 * _SAMPLE_ROWS)
    candidates = [some.X[name] for name in columns] + [some.cell_column(name) for name in unused]
    strengths = [(_likeness_within(column, some), column) for column in candidates]
    for strength, column in sorted(strengths, key=lambda pair: -pair[0])[:_MOST_TRIED]:
        if strength < 0.1:
            break
        sample = _sample_of_groups(replace(some, groups=number_groups(column)))
        whole, plain = (_small_forest(x, columns) for x in (sample, replace(sample, groups=None)))
        if replace(whole, data=replace(whole.data, groups=None)).is_far_below(plain.score):
            return column.name, (
                f"Rows with the same {column.name!r} seem to carry the score: a small trial gave "
                f"{plain.score:.2f}, but {whole.score:.2f} on values of it that the trees had not "
                f"seen. If new rows will have new ones, train with --group "
                f"{shlex.quote(column.name)}."
            )
    return None


def _likeness_within(column: pl.Series, data: Dataset) -> float:
    """How alike the targets of rows with the same value are, from 0 to 1, if the column could be a
    repeated identifier."""
    known, is_named = column.drop_nulls(), names_a_thing(column.name)
    if column.dtype == pl.String:
        least = _LEAST_CODES if known.str.contains(r"\d").all() else _LEAST_WORDS
    elif column.dtype.is_numeric() and (known.cast(pl.Float64) % 1 == 0).all():
        least = _LEAST_CODES
    else:
        return 0
    if not (_LEAST_NAMED if is_named else least) <= known.n_unique() <= 0.75 * len(known):
        return 0
    if not is_named and np.asarray(known.unique_counts()).max() > 0.1 * len(known):
        return 0  # a category, whose common values will come again
    y = data.y.filter(column.is_not_null())
    likeness = _likeness(known, y, data.classify)
    if column.dtype != pl.String and not is_named:
        # The neighbouring values of a quantity are nearly as alike. Those of a code are not.
        neighbours = (known.rank("dense") + pl.Series(np.arange(len(known)) % 4)) // 4
        likeness = (likeness - 2 * max(_likeness(neighbours, y, data.classify), 0)) / 2
    return likeness


def _likeness(groups: pl.Series, y: pl.Series, classify: bool) -> float:
    """The correlation, or for classes Cohen's kappa, between pairs of rows of one group."""
    codes = number_groups(groups).to_numpy()
    order = np.lexsort((np.random.default_rng(0).random(len(codes)), codes))
    paired, values = np.diff(codes[order]) == 0, y.rank("dense" if classify else "average")
    first, second = (values.to_numpy()[rows][paired] for rows in (order[:-1], order[1:]))
    if min(np.ptp(first), np.ptp(second)) == 0:
        return 0
    if not classify:
        return float(np.corrcoef(first, second)[0, 1])
    chance = ((np.bincount(first) / len(first)) ** 2).sum()
    return float(((first == second).mean() - chance) / (1 - chance))


def _sample_of_groups(data: Dataset) -> Dataset:
    """Few enough groups that each keeps several rows."""
    assert data.groups is not None
    codes = data.groups.to_numpy()
    order = np.random.default_rng(0).permutation(codes.max() + 1)
    enough = max(np.bincount(codes)[order].cumsum().searchsorted(_SAMPLE_ROWS) + 1, 200)
    return data.take(np.flatnonzero(np.isin(codes, order[:enough]))).sample(_SAMPLE_ROWS)


def _leak(data: Dataset, columns: Sequence[str]) -> str | None:
    sample = data.sample(2 * _SAMPLE_ROWS)
    for name in columns[:_MOST_TRIED]:
        alone = _small_forest(sample, [name])
        enough = alone.guess_errors.sum() >= 10 or not data.classify
        if enough and 1 - alone.score <= _LEAK * (1 - alone.baseline_score):
            return (
                f"Column {name!r} all but gives the target away: alone, it scores "
                f"{alone.score:.3f}. If it is not known at the time of predicting, train with "
                f"--drop {shlex.quote(name)}."
            )
    return None


def _small_forest(data: Dataset, columns: Sequence[str]) -> HeldOut:
    """Its out-of-bag predictions. Weights are not what is in question, and are left out."""
    data = replace(data, weights=None)
    # With one column, a tree needs few leaves, and more would only fit noise.
    shape = {"max_leaf_nodes": 64} if len(columns) == 1 else {"max_features": 1 / 3}
    settings = {"n_estimators": _TREES, "oob_score": True, "random_state": 0}
    model = make_model("random-forest", data.classify, **settings, **shape)
    with warnings.catch_warnings(action="ignore"):
        model.fit(data.to_fit[list(columns)], data.y, **data.fit_arguments(model))
    if data.classify:
        prediction, classes = model.oob_decision_function_, model.classes_.tolist()
    else:
        prediction, classes = model.oob_prediction_, []
    return HeldOut.of(data, prediction, classes, baseline(data)[1])


def unused_dates(data: Dataset, assessment: Assessment) -> Iterator[str]:
    """A hint, where the model leans most on a date that the file is not sorted by."""
    for column in assessment.importance[:1]:
        if data.X[column.name].dtype == pl.Datetime and column.mean > 2 * column.std_error:
            yield (
                f"The model leans most on the date {column.name!r}. If it is to predict later "
                f"rows, --time {shlex.quote(column.name)} scores it on those."
            )
