"""Signs that a score flatters: a worse future, rows that come in groups, or a leaked target.

The last two are tried with small forests on a sample, and only where a quick look gives cause.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ..analysis.compare import make_model
from ..analysis.folds import find_units
from ..tables.dataset import Dataset
from ..tables.identifiers import names_a_thing
from ..tables.messages import option
from ..tables.row_roles import number_groups
from .folds import learn_task
from .held_out import HeldOut, best_guess
from .predictor import Predictor
from .validation import Validation, fit_here

_LEAST_ROWS, _SAMPLE_ROWS, _TREES = 50, 5_000, 25
_MOST_COLUMNS, _MOST_TRIED = 30, 3
# A column gives the target away if, alone, it leaves this share of the baseline's error.
_LEAK = 0.05
# The fewest values for a column of groups: with a name like "patient", of codes, or of words.
_LEAST_NAMED, _LEAST_CODES, _LEAST_WORDS = 10, 20, 50


def find_pitfalls(validation: Validation, future: Validation | None) -> list[str]:
    """A warning for each."""
    data = validation.data
    found = []
    explained = []  # columns that may predict well with no leak, by placing a row beside its like
    if future and future.data.time is not None:
        explained.append(future.data.time.name)
        if future.held_out.is_far_below(validation.score):
            found.append(_worse_future(validation, future.score, future.data.time.name))
    if len(data.y) < _LEAST_ROWS:
        return found
    columns = validation.importance.names[:_MOST_COLUMNS]
    if data.groups is None and data.time is None and (groups := _find_groups(data, columns)):
        name, warning = groups
        explained.append(name)
        found.append(warning)
    halves_error = 1 - validation.score < 0.5 * (1 - validation.baseline_score)
    suspects = [name for name in columns if name not in explained]
    if halves_error and data.X.width > 1 and (leak := _find_leak(data, suspects)):
        found.append(leak)
    return found


def unused_date(validation: Validation) -> str | None:
    """A hint, where the model leans most on a date that the rows are not sorted by."""
    found = validation.importance
    for name in found.names[:1]:
        if validation.data.X[name].dtype == pl.Datetime and found.mean[0] > 2 * found.std_error[0]:
            return (
                f"The model leans most on the date {name!r}. If it is to predict later rows, "
                f"{option('time', name)} scores it on those."
            )
    return None


def _worse_future(validation: Validation, later_score: float, time: str) -> str:
    how = "out of bag" if validation.key == "oob_score" else "in cross-validation"
    advice = f" and train with {option('time', time)}" if validation.data.time is None else ""
    return (
        f"{validation.model.task.metric.heading} on the latest rows by {time!r} is "
        f"{later_score:.3f}, far below the {validation.score:.3f} {how}, so expect the lower score "
        f"on future rows{advice}."
    )


def _find_groups(data: Dataset, columns: Sequence[str]) -> tuple[str, str] | None:
    """A column whose values, if held out whole, lower the score by far; and the warning."""
    unused = [name for name, why in data.left_out.items() if why in ("identifier", "drop")]
    data = data.sample(40 * _SAMPLE_ROWS)
    candidates = [data.X[name] for name in columns] + [data.cell_column(name) for name in unused]
    strengths = [(_likeness_within(column, data), column) for column in candidates]
    for strength, column in sorted(strengths, key=lambda pair: -pair[0])[:_MOST_TRIED]:
        if strength < 0.1:
            break
        sample = _sample_of_groups(data, number_groups(column))
        by_row = _small_forest(replace(sample, groups=None), columns)
        by_group = _small_forest(sample, columns)
        if by_group.is_far_below(by_row.score):
            return column.name, (
                f"Rows with the same {column.name!r} seem to carry the score: a small trial gave "
                f"{by_row.score:.2f}, but {by_group.score:.2f} on values of it that the trees had "
                "not seen. If new rows will have new ones, train with "
                f"{option('group', column.name)}."
            )
    return None


def _likeness_within(column: pl.Series, data: Dataset) -> float:
    """How alike the targets of rows with the same value are, from 0 to 1, if the column could be a
    repeated identifier."""
    known = column.drop_nulls()
    is_named = names_a_thing(column.name)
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
    paired = np.diff(codes[order]) == 0
    values = y.rank("dense" if classify else "average").to_numpy()[order]
    first, second = values[:-1][paired], values[1:][paired]
    if min(np.ptp(first), np.ptp(second)) == 0:
        return 0
    if not classify:
        return float(np.corrcoef(first, second)[0, 1])
    chance = ((np.bincount(first) / len(first)) ** 2).sum()
    return float(((first == second).mean() - chance) / (1 - chance))


def _sample_of_groups(data: Dataset, groups: pl.Series) -> Dataset:
    """Few enough groups that each keeps several rows."""
    codes = groups.to_numpy()
    order = np.random.default_rng(0).permutation(codes.max() + 1)
    enough = max(np.bincount(codes)[order].cumsum().searchsorted(_SAMPLE_ROWS) + 1, 200)
    rows = np.flatnonzero(np.isin(codes, order[:enough]))
    return replace(data, groups=groups).take(rows).sample(_SAMPLE_ROWS)


def _find_leak(data: Dataset, columns: Sequence[str]) -> str | None:
    sample = data.sample(2 * _SAMPLE_ROWS)
    if sample.groups is None:
        # One column cannot tell which rows are copies. So the true ones go now, and each row that
        # is left becomes a group, which stops the forest from looking for more.
        units = find_units(sample.X, *learn_task(sample))
        sample = sample.take(np.unique(units, return_index=True)[1])
        sample = replace(sample, groups=pl.int_range(len(sample.y), eager=True))
    for name in columns[:_MOST_TRIED]:
        alone = _small_forest(sample, [name])
        enough = alone.baseline_errors.sum() >= 10 or not data.classify
        if enough and 1 - alone.score <= _LEAK * (1 - alone.baseline_score):
            return (
                f"Column {name!r} all but gives the target away: alone, it scores "
                f"{alone.score:.3f}. If it is not known at the time of predicting, train with "
                f"{option('drop', name)}."
            )
    return None


def _small_forest(data: Dataset, columns: Sequence[str]) -> HeldOut:
    """Its out-of-bag predictions. Groups shape only its bags, and weights are left out."""
    data = replace(data, X=data.X[list(columns)], weights=None)
    # With one column, a tree needs few leaves, and more would only fit noise.
    shape = {"max_leaf_nodes": 64} if len(columns) == 1 else {"max_features": 1 / 3}
    settings = {"n_estimators": _TREES, "oob_score": True, "random_state": 0}
    forest = make_model("random-forest", data.classify, **settings, **shape)
    with warnings.catch_warnings(action="ignore"):
        model = Predictor.of(fit_here(forest, data))
    scores = getattr(forest, model.task.oob_attribute)
    return HeldOut.of(model, replace(data, groups=None), scores, best_guess(model, data))
