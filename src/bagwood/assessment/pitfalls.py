"""Signs that a score flatters: a worse future, a bias, rows in groups, or a leaked target.

The last two are tried with small forests on a sample, and only where a quick look gives cause.
"""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ..analysis.compare import make_model
from ..analysis.folds import find_units
from ..engine.trees import Trees
from ..model.parts import AdaBoostWeights
from ..tables.dataset import Dataset
from ..tables.given import native
from ..tables.identifiers import names_a_thing, subjects_in
from ..tables.messages import are_options_flags, option
from ..tables.ranges import write_float
from ..tables.row_roles import number_groups
from .assessment import SupervisedAssessment
from .dates import is_birth_date
from .folds import LATE_SHARE, learn_task
from .future import try_on_new_groups
from .held_out import HeldOut, best_guess
from .predictor import Predictor
from .training_rows import count_training_rows
from .validation import Validation, fit_here

_LEAST_ROWS, _SAMPLE_ROWS, _TREES = 50, 5_000, 25
_MOST_COLUMNS, _MOST_TRIED, _LOOKED_AT = 30, 3, 200_000
# A bias in values matters from this share of their mean or of the typical error, whichever is less,
# but never below this share of their spread. One in a class's odds matters from about this share.
_LEVEL_BIAS, _ERROR_BIAS, _SPREAD_BIAS, _CLASS_BIAS = 0.05, 0.3, 0.05, 0.3
_LIKE = 0.1  # the least likeness within groups that gives cause for a trial
_SURE = 3  # standard errors
# A column gives the target away if, alone, it leaves this share of the baseline's error.
_LEAK = 0.05
# The fewest values for a column of groups: with a name like "patient", of codes, or of words.
_LEAST_NAMED, _LEAST_CODES, _LEAST_WORDS = 10, 20, 50


def find_later_bias(found: SupervisedAssessment) -> str | None:
    """A warning, if predictions for later rows will run high or low."""
    if not (future := found.future) or future.data.time is None:
        return None
    # Later rows all share the last leaves of a date. What chance put there biases that one model,
    # so there must be some other sign of change.
    if _has_moved(future) or found.is_worse(future):
        return find_bias(future.held_out, f"On the latest rows by {future.data.time.name!r}")
    return _find_bias_of_last_leaves(found.model, future)


def find_flattery(found: SupervisedAssessment) -> list[str]:
    """A warning for a column of groups, and one for a leak. Either raises the score."""
    validation, future, data = found.validation, found.future, found.data
    said: list[str] = []
    explained = []  # columns that may predict well with no leak, by placing a row beside its like
    if future and future.data.time is not None:
        explained.append(future.data.time.name)
    if len(data.y) < _LEAST_ROWS:
        return said
    columns = validation.importance.names[:_MOST_COLUMNS]
    if _may_hide_groups(found):
        sample = data.sample(_LOOKED_AT)
        if trial := _find_groups(found, sample, _own_columns(sample, columns)):
            explained.append(trial.groups.name)
            said.append(trial.warning)
    halves_error = validation.score_by(found.model.task.proper_metric.name) > 0.5
    suspects = [name for name in columns if name not in explained]
    if halves_error and data.X.width > 1 and (leak := _find_leak(data, suspects)):
        said.append(leak)
    return said


def _find_bias_of_last_leaves(model: Predictor, future: Validation) -> str | None:
    """The model's own share of that chance shows if the latest rows are moved into the future."""
    rows = future.data.sample(_SAMPLE_ROWS)
    if rows.time is None or (name := rows.time.name) not in model.columns:
        return None
    matrix = model.read(rows.X)
    if not (isinstance(matrix, np.ndarray) and isinstance(model.fitted.members, Trees)):
        return None
    moved, j = matrix.copy(), model.columns.index(name)  # its calendar parts stay as they are
    moved[:, j] = 2 * np.nanmax(moved[:, j]) - np.nanmin(moved[:, j])
    held_out = HeldOut.of(model, rows, model.scores(moved), future.guess)
    if bias := find_bias(held_out, f"With a later {name!r} than any in training"):
        return f"{bias} Its last few rows sway the trees, so {advise_dropping(name)}."
    return None


def _has_moved(future: Validation) -> bool:
    """Whether the later rows' mean, or a class's share, is two standard errors from before."""
    held_out, before = future.held_out, future.guess[0]
    now = best_guess(held_out.model, held_out.data)[0]
    variance = before * (1 - before) if held_out.model.classes else held_out.truth.var()
    return bool(((now - before) ** 2 > 4 * variance / len(held_out.truth) / (1 - LATE_SHARE)).any())


def worse_scores(found: SupervisedAssessment) -> list[str]:
    """A warning for each second model that did far worse than the first seems to."""
    said = []
    how = "out of bag" if found.validation.key == "oob_score" else "in cross-validation"
    heading, below = found.metric.heading, f"far below the {found.validation.score:.3f} {how}"
    if (future := found.future) and future.data.time is not None and found.is_worse(future):
        time = future.data.time.name
        # The flag also gives dates their calendar parts, which come again in later rows.
        is_advised = found.data.time is None and are_options_flags()
        is_advised &= found.model.task.name != "survival"  # whose time is its target
        advice = f" and train with {option('time', time)}" if is_advised else ""
        said.append(
            f"{heading} on the latest rows by {time!r} is {future.score:.3f}, {below}, so expect "
            f"the lower score on future rows{advice}."
        )
    elif future and found.data.time is not None and np.isnan(future.score):
        said.append(
            f"The latest rows by {found.data.time.name!r} have too few events for a score, so the "
            f"score is that {how}."
        )
    if (second := found.subjects) and second.data.groups is not None and found.is_worse(second):
        groups = second.data.groups
        if found.request.groups is None:
            size = groups.n_unique()
            cause = f"Column {groups.name!r} seems to name {size:,} subjects in several rows each"
        else:
            cause = "The model was fitted without these groups"
        said.append(
            f"{cause}. {heading} on new ones is {second.score:.3f}, {below}, so expect the lower "
            "score unless new rows are of the same ones."
        )
    is_flattered = said and found.headline is not found.validation
    if is_flattered and found.model.is_calibrated and not are_options_flags():  # `train` mends it
        what = "sets of classes" if found.model.classes else "intervals"
        said[-1] += f" The model's {what} will hold the truth less often than they claim."
    return said


def find_bias(held_out: HeldOut, where: str) -> str | None:
    """A warning, if predictions run high or low as a whole, by more than chance."""
    model, truth = held_out.model, held_out.truth
    if len(truth) < _LEAST_ROWS // 2 or (model.classes and not _gives_chances(model)):
        return None
    predicted, observed = held_out.scores[:, 0], truth
    if model.classes:
        said = np.average(held_out.scores, axis=0, weights=held_out.data.row_weights)
        seen = model.task.metric.guess(held_out.targets, held_out.data.row_weights)[0]
        k = model.positive if len(said) == 2 else int(np.abs(said - seen).argmax())
        predicted, observed = held_out.scores[:, k], 1.0 * (truth == k)
    claimed, actual = held_out.mean(predicted), held_out.mean(observed)
    gap, errors = claimed - actual, predicted - observed
    if model.classes:
        matters = abs(gap) > _CLASS_BIAS * min(claimed * (1 - claimed), actual * (1 - actual))
    else:
        level = _LEVEL_BIAS * actual if truth.min() >= 0 else np.inf
        least = min(level, _ERROR_BIAS * np.sqrt(held_out.mean(errors**2)))
        matters = abs(gap) > max(least, _SPREAD_BIAS * truth.std(), 1e-9 * abs(actual))
    if not matters:
        return None
    shares = held_out.data.row_weights / held_out.data.row_weights.sum()
    variance = (np.bincount(held_out.units, shares * (errors - gap)) ** 2).sum()
    if model.classes:  # where events are few, it is the predicted ones that show the spread
        variance = max(variance, shares**2 @ (predicted * (1 - predicted)))
    # The mean of the training rows was a draw too.
    variance *= 1 + len(truth) / (count_training_rows(model) or np.inf)
    if gap**2 <= _SURE**2 * variance:
        return None
    way = "high" if gap > 0 else "low"
    if model.classes:
        return (
            f"{where}, the probabilities of {model.classes[k]!r} run {way}: they average "
            f"{claimed:.1%}, and it is {actual:.1%} of the rows."
        )
    by = f" by {abs(gap) / actual:.0%}" if truth.min() >= 0 and abs(gap) > actual / 100 > 0 else ""
    ours, theirs = (write_float(mean, "number", 4) for mean in (claimed, actual))
    return f"{where}, the predictions run {way}{by}: they average {ours}, and the truth {theirs}."


def _gives_chances(model: Predictor) -> bool:
    """Shares of votes are not meant to match the rates, nor are those of reweighted classes."""
    parameters = model.estimator.get_params()
    is_reweighted = any(name.endswith("class_weight") and x for name, x in parameters.items())
    is_resampled = parameters.get("sampling") == "balanced"
    is_vote = model.fitted.hard or model.fitted.find(AdaBoostWeights)
    return not (is_reweighted or is_resampled or is_vote)


def unused_date(validation: Validation) -> str | None:
    """A hint, where the model leans most on a date that was not taken for the rows' time."""
    found = validation.importance
    for name in found.names[:1]:
        is_date = validation.data.X[name].dtype == pl.Datetime and not is_birth_date(name)
        if is_date and found.mean[0] > 2 * found.std_error[0]:
            return (
                f"The model leans most on the date {name!r}. If it is to predict later rows, "
                f"{option('time', name)} scores it on those."
            )
    return None


def try_on_new_subjects(found: SupervisedAssessment) -> Validation | None:
    """On the groups that were asked for, or else on any that hide in an identifier and matter."""
    model, data, request = found.model, found.data, found.request
    if request.groups is not None:
        return try_on_new_groups(model, data, request.groups, request.fit)
    if len(data.y) < _LEAST_ROWS or not _may_hide_groups(found):
        return None
    if not (trial := _find_groups(found, data, _inside_identifiers(data))):
        return None
    try:
        second = try_on_new_groups(model, data, trial.groups, request.fit)
    except ValueError as error:  # such as bags by class, where a subject has several
        found.is_flattered = True
        found.warnings.append(
            f"Column {trial.groups.name!r} seems to name subjects with several rows each, which "
            f"flatter the score. No model could be fitted with them held out. {error}"
        )
        return None
    return second if found.is_worse(second) else None


def _may_hide_groups(found: SupervisedAssessment) -> bool:
    return found.data.groups is None and found.data.time is None and not found.subjects


class _Trial(NamedTuple):
    groups: pl.Series
    by_row: float
    by_group: float

    @property
    def warning(self) -> str:
        name = self.groups.name
        how = f"train with {option('group', name)}" if are_options_flags() else "give it as groups"
        return (
            f"Rows with the same {name!r} seem to carry the score: a small trial gave "
            f"{self.by_row:.2f}, but {self.by_group:.2f} on values of it that the trees had not "
            f"seen. If new rows will have new ones, {how}."
        )


def _find_groups(
    found: SupervisedAssessment, data: Dataset, candidates: Iterable[tuple[float, pl.Series]]
) -> _Trial | None:
    """Of the likeliest few columns, the one whose values, if held out whole, lower the score most.
    None unless that is by far."""
    likely = sorted((pair for pair in candidates if pair[0] >= _LIKE), key=lambda pair: -pair[0])
    columns = found.validation.importance.names[:_MOST_COLUMNS] if likely else []
    # Only these two have one scale for every table, and see a rare class.
    scoring = "roc_auc" if found.metric.name == "roc_auc" else found.model.task.metric.name
    trials = []
    for _, column in likely[: _MOST_TRIED if columns else 0]:
        groups = number_groups(column)
        sample = _sample_of_groups(data, groups)
        by_row = _small_forest(replace(sample, groups=None), columns, scoring)
        by_group = _small_forest(sample, columns, scoring)
        if by_group.is_far_below(min(by_row.score, found.validation.score_by(scoring))):
            trials.append(_Trial(groups, by_row.score, by_group.score))
    return min(trials, key=lambda trial: trial.by_group, default=None)


def _own_columns(data: Dataset, columns: Sequence[str]) -> Iterator[tuple[float, pl.Series]]:
    """Each column that might hold groups, with how likely it is to."""
    for column in [*(data.X[name] for name in columns), *_unused(data)]:
        yield _likeness_within(column, data), column


def _inside_identifiers(data: Dataset) -> Iterator[tuple[float, pl.Series]]:
    """The same for the parts of identifiers. A part with a column of its own is left to that."""
    texts = [data.X[name] for name, dtype in data.X.schema.items() if dtype == pl.String]
    spelt = pl.String, pl.Categorical, pl.Enum, pl.Float32, pl.Float64  # 309.1 has parts too
    for column in [*texts, *(x.cast(pl.String) for x in _unused(data) if x.dtype in spelt)]:
        for subjects in subjects_in(column):
            known = np.flatnonzero(subjects.is_not_null())
            rows = np.sort(np.random.default_rng(0).permutation(known)[:_LOOKED_AT])
            likeness = _likeness(subjects[rows], data.y[rows], data.classify)
            if likeness >= _LIKE and not any(_match(subjects, other) for other in texts):
                yield likeness, subjects


def _match(first: pl.Series, second: pl.Series) -> bool:
    pairs = pl.DataFrame({"first": first, "second": second})
    return first.n_unique() == second.n_unique() == pairs.n_unique()


def _unused(data: Dataset) -> list[pl.Series]:
    names = [name for name, why in data.left_out.items() if why in ("identifier", "drop", "index")]
    return list(map(data.cell_column, names))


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
        units = find_units(native(sample.X), *learn_task(sample))
        sample = sample.take(np.unique(units, return_index=True)[1])
        sample = replace(sample, groups=pl.int_range(len(sample.y), eager=True))
    for name in columns[:_MOST_TRIED]:
        alone = _small_forest(sample, [name])
        enough = alone.baseline_errors.sum() >= 10 or not data.classify
        if enough and 1 - alone.score <= _LEAK * (1 - alone.baseline_score):
            return (
                f"Column {name!r} all but gives the target away: alone, it scores "
                f"{alone.score:.3f}. If it is not known at the time of predicting, "
                f"{advise_dropping(name)}."
            )
    return None


def advise_dropping(name: str) -> str:
    return f"train with {option('drop', name)}" if are_options_flags() else "fit without it"


def _small_forest(data: Dataset, columns: Sequence[str], scoring: str | None = None) -> HeldOut:
    """Its out-of-bag predictions. Groups shape only its bags, and weights are left out."""
    data = replace(data, X=data.X[list(columns)], weights=None)
    # With one column, a tree needs few leaves, and more would only fit noise.
    shape = {"max_leaf_nodes": 64} if len(columns) == 1 else {"max_features": 1 / 3}
    settings = {"n_estimators": _TREES, "oob_score": True, "random_state": 0}
    forest = make_model("random-forest", data.classify, **settings, **shape)
    with warnings.catch_warnings(action="ignore"):
        model = replace(Predictor.of(fit_here(forest, data)), scoring=scoring)
    scores = getattr(forest, model.task.oob_attribute)
    return HeldOut.of(model, replace(data, groups=None), scores, best_guess(model, data))
