"""What would make a model better, found by trying it on a sample of the rows."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..analysis.compare import make_model
from ..assessment.folds import random_folds
from ..assessment.future import split_by_time
from ..assessment.held_out import HeldOut
from ..assessment.plain import PlainAssessment
from ..assessment.predictor import Predictor
from ..assessment.validation import fit_here, refit
from ..engine.trees import Trees
from ..model.parts import Blend
from ..tables.dataset import Dataset
from .verdicts import Gain

LEAST_ROWS = 200  # fewer could show nothing
FITTED_ROWS, TESTED_ROWS = (1_000, 10_000), 20_000
WORK = 300_000  # rows, times columns and classes
WORTHWHILE = 0.02  # of the distance from a perfect score
TUNED = "max_features", "min_samples_leaf"
SHARED = "categorical_features", "monotonic_cst", "n_jobs"  # with AutoForest

Change = Literal["trees", "leaves", "auto"]


@dataclass(frozen=True)
class Trial:
    change: Change
    parameters: dict[str, int]
    gain: Gain  # in the assessment's metric
    proper_gain: Gain  # in Brier skill or R², which is often the less noisy
    lead: Gain  # over a blind guess, without which a gain is of no use

    @property
    def verdict(self) -> Literal["helps", "hardly", "unclear"]:
        gain, proper, least = self.gain, self.proper_gain, WORTHWHILE * self.gain.room
        is_proper = proper.is_clear and proper.value > WORTHWHILE * proper.room
        is_useful = self.lead.value > 3 * self.lead.std_error
        if (gain.is_clear or is_proper) and is_useful and gain.value > least:
            return "helps"
        return "hardly" if gain.value + gain.std_error <= least and not is_proper else "unclear"


@dataclass(frozen=True)
class Advice:
    trials: dict[Change, Trial]  # the largest gain comes first
    fitted_rows: int
    tested_rows: int
    is_repeated: bool  # on the other half, or on an earlier period

    @property
    def best(self) -> Trial | None:
        return next((x for x in self.trials.values() if x.verdict == "helps"), None)


def advise(found: PlainAssessment) -> Advice | None:
    """None for too few rows, for other libraries' learners, and for AutoForest, which chooses."""
    model = found.model
    is_ours = isinstance(model.fitted.members, Trees) and not model.fitted.find(Blend)
    if not (found.trained and is_ours) or len(found.data.y) < LEAST_ROWS:
        return None
    if found.is_flattered and found.headline is found.validation:
        return None  # a leak or groups would flatter the trials too
    try:
        with warnings.catch_warnings(action="ignore"):  # they would be taken for the model's own
            return _try_changes(found, _split(found))
    except ValueError:  # such as a class weight for a class that the sample lacks
        return None


def _split(found: PlainAssessment) -> list[tuple[Dataset, Dataset]]:
    """Rows to fit and to test: the last two periods where the future leads the report, or else two
    halves. Small halves give noisy gains, and are cheap, so they are tried both ways."""
    data = found.headline.data if found.headline is found.subjects else found.data
    most = int(np.clip(WORK // _row_work(found.model), *FITTED_ROWS))
    if found.headline is found.future:
        last = split_by_time(found.model, data)
        assert last is not None
        periods = filter(None, [last, split_by_time(found.model, last[0])])
        return [(early.sample(most), late.sample(TESTED_ROWS)) for early, late in periods]
    data = data.take(np.flatnonzero(data.row_weights)).sample(2 * TESTED_ROWS)
    folds = random_folds(data, 2, 1, 2)[: 1 + (len(data.y) <= most)]
    return [(data.take(fitting).sample(most), data.take(tested)) for fitting, tested in folds]


def _row_work(model: Predictor) -> int:
    return len(model.columns) * max(len(model.classes), 2)


def _try_changes(found: PlainAssessment, folds: list[tuple[Dataset, Dataset]]) -> Advice:
    model, (fitting, tested) = found.model, folds[0]
    same = _settled(model, len(found.data.y))

    def predict(base: Predictor, parameters: dict[str, object]) -> list[HeldOut]:
        return [refit(base, old, new, fit_here, **parameters).held_out for old, new in folds]

    before = predict(model, same)

    def trial(change: Change, parameters: dict[str, int], base: Predictor = model) -> Trial:
        after = predict(base, same | parameters)
        gains = np.array(list(map(_gains, before, after)))
        values, errors, rooms = gains.mean(axis=0).T
        errors /= np.sqrt(len(folds))
        if found.headline is found.future:  # the rows of one period share its luck
            errors = np.maximum(errors, gains[:, :, 0].std(axis=0))
        return Trial(change, parameters, *map(Gain, values, errors, rooms))

    trials = [trial(*x) for x in _changes(model, len(fitting.y))]
    if len(fitting.y) * _row_work(model) <= 4 * WORK:
        kept = {name: x for name, x in model.estimator.get_params().items() if name in SHARED}
        auto = make_model("auto", bool(model.classes), **kept)
        trials.append(trial("auto", {}, replace(model, _estimator=auto)))
    best: dict[Change, Trial] = {}
    for one in sorted(trials, key=lambda x: -x.gain.value):
        if np.isfinite(one.gain.value):
            best.setdefault(one.change, one)
    return Advice(best, len(fitting.y), len(tested.y), len(folds) > 1)


def _gains(before: HeldOut, after: HeldOut) -> list[Gain]:
    """In the order of a `Trial`'s."""
    metrics = before.model.metric, before.model.task.proper_metric
    gains = [Gain.of(metric, before, before.scores, after.scores) for metric in metrics]
    return [*gains, Gain.over_guess(after)]


def _settled(model: Predictor, n_rows: int) -> dict[str, object]:
    """The model's own choices, for a fit on a part of its rows that chooses nothing again."""
    parameters = model.estimator.get_params()
    same: dict[str, object] = {"random_state": 0, "oob_score": False, "uncertainty": False}
    same |= {x: getattr(model.estimator, f"{x}_") for x in TUNED if parameters.get(x) == "oob"}
    if parameters.get("n_estimators") == "auto":
        same["n_estimators"] = len(model.fitted.members)
    if isinstance(draws := parameters.get("max_samples"), int):
        same["max_samples"] = min(draws / n_rows, 1.0)
    return same


def _changes(model: Predictor, n_rows: int) -> Iterator[tuple[Change, dict[str, int]]]:
    parameters = model.estimator.get_params()
    if "n_estimators" in parameters:
        yield "trees", {"n_estimators": max(4 * len(model.fitted.members), 100)}
    for name in ("min_samples_leaf", "estimator__min_samples_leaf"):
        if isinstance(size := parameters.get(name), int):  # and not already tuned
            yield from (("leaves", {name: k * size}) for k in (5, 25) if 20 * k * size <= n_rows)
