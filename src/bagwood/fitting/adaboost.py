"""AdaBoost's rounds: each member is fitted to rows weighted by the errors of those before it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Context, Decimal
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expm1
from sklearn.base import BaseEstimator

from ..data.arrays import Floats
from ..engine.bags import resample, stream
from ..engine.growing import Settings
from ..engine.kernel import core, raise_two
from ..model.fitted import Fitted
from ..model.learners import Learners, Members, join
from ..model.parts import AdaBoostWeights
from ..model.training import Training
from ..progress import Progress
from .learners import fit_learner
from .settings import resolve, weigh_classes

_LEAST_ROW_WEIGHT = np.finfo(float).eps  # as in scikit-learn
_GREATEST_ESTIMATOR_WEIGHT = 1e300  # even a million of them have a finite sum

FitMember = Callable[[int, Floats], tuple[Members, Floats]]
"""From a round's number and weights to its member, and that one's class or value for each row."""


class Round(NamedTuple):
    """One member's error and weight, and the factors that reweight the rows. None stops."""

    error: float
    estimator_weight: float
    factors: Floats | None = None
    least_factor: float = 0.0  # which takes the place of any smaller one


@dataclass(frozen=True, eq=False)
class Samme:
    """Zhu, Zou, Rosset and Hastie (2009), which for two classes is Freund and Schapire's rule."""

    data: Training
    learning_rate: float

    resamples = False

    def round(self, predicted: Floats, weights: Floats) -> Round | None:
        """None for a member that is no better than chance. Overwrites `predicted`."""
        n_classes = self.data.task.width
        error = core.mark_wrong(wrong := predicted, self.data.targets, weights)
        if error == 0:
            return Round(0.0, 1.0)
        if error >= 1 - 1 / n_classes - 1e-14:
            return None
        weight = _estimator_weight(self.learning_rate, (1 - error) / error * (n_classes - 1))
        # Shrinking the right rows is the same as growing the wrong ones, and cannot overflow.
        return Round(error, weight, wrong, math.exp(-weight))

    def useless_first_round(self) -> Round:
        raise ValueError("The estimator is no better than chance, so it cannot be boosted.")


@dataclass(frozen=True, eq=False)
class Drucker:
    """Drucker's AdaBoost.R2 (1997). Its exponentials give the same bits on every processor."""

    data: Training
    learning_rate: float
    loss: str

    resamples = True

    def round(self, predicted: Floats, weights: Floats) -> Round | None:
        losses = np.abs(predicted - self.data.targets[:, 0])
        if self.data.n_present < len(losses):
            losses *= weights > 0
        losses /= losses.max() or 1
        if self.loss != "linear":
            losses = losses * losses if self.loss == "square" else _exponential(losses)
        error = float((losses * weights).sum() / weights.sum())
        if error == 0:
            return Round(0.0, 1.0)
        if error >= 0.5:
            return None
        weight = _estimator_weight(self.learning_rate, (1 - error) / error)
        factors = (losses - losses.max()) * (weight / math.log(2))
        raise_two(factors)
        return Round(error, weight, factors)

    def useless_first_round(self) -> Round:
        return Round(1.0, 0.0)  # a lone regressor is still a model


def boost(
    learner: Any, rule: Samme | Drucker, n_rounds: int, seed: int, threads: int, progress: Progress
) -> Fitted:
    if not rule.data.encoded:
        return _run_rounds(_learner_fitter(learner, rule, seed, threads), rule, n_rounds, progress)
    with rule.data.grower.keeping_threads():
        return _run_rounds(_tree_fitter(learner, rule, seed, threads), rule, n_rounds, progress)


def _run_rounds(
    fit_member: FitMember, rule: Samme | Drucker, n_rounds: int, progress: Progress
) -> Fitted:
    data = rule.data
    weights = np.ones(len(data.targets)) if data.weights is None else data.weights.copy()
    least = _LEAST_ROW_WEIGHT if weights.all() else np.where(weights > 0, _LEAST_ROW_WEIGHT, 0)
    members: list[Members] = []
    boosting = AdaBoostWeights(np.zeros(n_rounds), np.ones(n_rounds))
    weights /= weights.sum()
    for t in range(n_rounds):
        if weights.min() < _LEAST_ROW_WEIGHT:
            np.maximum(weights, least, out=weights)
        member, predicted = fit_member(t, weights)
        result = rule.round(predicted, weights)
        if result is None and members:
            break
        result = result or rule.useless_first_round()
        boosting.errors[t], boosting.weights[t] = result.error, result.estimator_weight
        members.append(member)
        progress(t + 1)
        if result.factors is None:
            break
        core.reweigh(weights, result.factors, result.least_factor)
        del predicted, result  # before the next member takes its own memory
    return Fitted(data.schema, data.task, join(members)).with_parts(boosting)


def _estimator_weight(learning_rate: float, odds: float) -> float:
    return min(learning_rate * _log(odds), _GREATEST_ESTIMATOR_WEIGHT)


def _tree_fitter(tree: BaseEstimator, rule: Samme | Drucker, seed: int, threads: int) -> FitMember:
    """Every round grows from the same ranked table."""
    data, settings = rule.data, resolve(tree, rule.data)
    if rule.resamples:
        settings = _counting_repeats(settings, data)

    def fit(t: int, weights: Floats) -> tuple[Members, Floats]:
        if rule.resamples:
            counts = resample(weights, data.n_present, stream(seed, t), threads, data.grower.team)
            weights = counts.astype(float)
        weighted = weigh_classes(tree, data, weights, by_rows=True)
        member = data.grow(settings, seed, range(t, t + 1), threads, weights=weighted)
        rows = data.grower.rows_as_grown(member, settings, seed, t, weighted)
        return member, data.grower.predictions(member, rows, threads)

    return fit


def _counting_repeats(settings: Settings, data: Training) -> Settings:
    """In a resample a row counts as often as it is drawn, which is its weight."""
    leaf_share = settings.min_leaf_rows / data.n_present if settings.min_leaf_rows > 1 else 0
    return replace(
        settings,
        min_split_rows=2,
        min_leaf_rows=1,
        min_split_weight=settings.min_split_rows,
        min_leaf_share=max(settings.min_leaf_share, leaf_share),
    )


def _learner_fitter(learner: Any, rule: Samme | Drucker, seed: int, threads: int) -> FitMember:
    data, y = rule.data, rule.data.task.decode(rule.data.targets)

    def fit(t: int, weights: Floats) -> tuple[Members, Floats]:
        random = stream(seed, t)
        if rule.resamples:
            counts, given = resample(weights, data.n_present, random), None
        else:
            counts = np.ones(len(y), int)
            given = weights.copy()
        fitted = fit_learner(learner, data.X, y, counts, given, random, data.task)
        member = Learners(data.task, (fitted,))
        if rule.resamples:
            return member, member.sums(data.X, threads)[:, 0]
        return member, member.hard.sums(data.X, threads).argmax(axis=1).astype(float)

    return fit


def _exponential(losses: Floats) -> Floats:
    """1 - exp(-losses). Past 0.5, `expm1` calls the C library, whose last bit differs by system."""
    raise_two(powers := -losses / math.log(2))
    return np.where(losses <= 0.5, -expm1(-losses), 1 - powers)


def _log(value: float) -> float:
    """A logarithm that has the same last bit on every system, as that of `math` does not."""
    return float(Decimal(value).ln(Context(prec=30)))
