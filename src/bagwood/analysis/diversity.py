"""Why the ensemble beats its members. Strength, correlation and their bound are estimated as in
Breiman (2001), "Random Forests": sections 2.2 and 11, and the appendix on out-of-bag estimates."""

from dataclasses import dataclass, field

import numpy as np

from .. import theory
from ..data.arrays import Floats
from ..tasks import MeanLoss
from .oob_data import OobData
from .tabular import Columns, Tabular


@dataclass(frozen=True, eq=False)
class Diversity(Tabular):
    """The outcome of `OutOfBag.diversity`. An error is a share of wrong classes or, in regression,
    a mean squared error.

    Attributes
    ----------
    n_members : int
    member_error : float
        The mean error of one estimator on its own out-of-bag rows.
    ensemble_error : float
        The out-of-bag error of the whole ensemble.
    strength : float or None
        The mean lead, in share of the votes, of a row's class over the best of the others: from
        -1 to 1. None in regression.
    correlation : float
        The mean correlation between two estimators' margins, or in regression their residuals.
        NaN if these never vary.
    bound : float
        Breiman's upper bound on the error of an infinite ensemble: correlation × (1 − strength²) /
        strength², or infinity without positive strength. In regression, correlation ×
        member_error.
    independent_error : float or None
        For two classes, the error of a majority of `n_members` voters that each have
        `member_error` and err independently. Real estimators are correlated, so this is an ideal
        and not a guarantee.
    hoeffding_bound : float or None
        Hoeffding's bound on that ideal; None also where `member_error` is above 1/2.
    error_curve : ndarray of shape (n_members,)
        The out-of-bag error after each estimator is added.
    """

    n_members: int
    member_error: float
    ensemble_error: float
    strength: float | None
    correlation: float
    bound: float
    independent_error: float | None
    hoeffding_bound: float | None
    error_curve: Floats = field(repr=False)

    def _columns(self) -> Columns:
        figures = ((name, x) for name, x in vars(self).items() if name != "error_curve")
        return [(name, [np.nan if x is None else x]) for name, x in figures]


def measure_diversity(oob: OobData, error_curve: Floats) -> Diversity:
    n_members, ensemble_error = len(oob), float(error_curve[-1])
    if not isinstance(oob.task.metric, MeanLoss):
        raise ValueError(
            f"diversity needs each row to have an error, and a {oob.task.name} forest's have none."
        )
    if len(oob.task.classes) > 1:
        raise ValueError(
            "diversity needs a classifier to have one output: a margin is of one vote."
        )
    if np.isnan(ensemble_error):
        raise ValueError("No estimator left a row out, so there are no errors to compare.")
    strength = independent = hoeffding = None
    if oob.task.classifies:
        error, strength, variance, deviation = _margins(oob)
        correlation = _ratio(variance, deviation**2)
        bound = (
            (variance and correlation * (1 - strength**2) / strength**2) if strength > 0 else np.inf
        )
        if oob.task.width == 2 and not np.isnan(error):
            independent = theory.majority_vote_error(n_members, error)
            hoeffding = theory.hoeffding_bound(n_members, error) if error <= 0.5 else None
    else:
        errors = [
            np.average(
                oob.task.loss(scores, oob.targets[rows]).mean(1), weights=oob.member_weights[rows]
            )
            for rows, scores in oob.scored_predictions()
            if len(rows)
        ]
        error = float(np.mean(errors))
        correlation = _ratio(ensemble_error, np.mean(np.sqrt(errors)) ** 2)
        bound = error and correlation * error
    return Diversity(
        n_members, error, ensemble_error, strength, correlation, bound,
        independent, hoeffding, error_curve,
    )  # fmt: skip


def _margins(oob: OobData) -> tuple[float, float, float, float]:
    """A member's mean error, the mean and variance of the vote's margin over the rows, and the mean
    standard deviation of a member's own margin."""
    labels, every = oob.targets[:, 0].astype(np.intp), np.arange(oob.n_rows)
    votes = np.zeros((oob.n_rows, oob.task.width), np.int32)
    for rows, decisions in oob.scored_predictions(oob.task.choose):
        votes[rows, decisions[:, 0].astype(np.intp)] += 1
    counts, right = votes.sum(axis=1), votes[every, labels]
    if not (predicted := counts > 0).any():
        raise ValueError("No tree has an out-of-bag leaf estimate for any row that it left out.")
    votes[every, labels] = -1
    rivals = votes.argmax(axis=1)
    margins = (right - votes[every, rivals].clip(0))[predicted] / counts[predicted]
    strength = np.average(margins, weights=oob.weights[predicted])
    variance = np.average((margins - strength) ** 2, weights=oob.weights[predicted])

    errors, deviations = [], []
    for rows, decisions in oob.scored_predictions(oob.task.choose):
        if len(rows):
            weights, wrong = oob.member_weights[rows], decisions[:, 0] != labels[rows]
            leads = np.where(wrong, -1.0 * (decisions[:, 0] == rivals[rows]), 1)
            leads -= np.average(leads, weights=weights)
            errors.append(np.average(wrong, weights=weights))
            deviations.append(np.sqrt(np.average(leads**2, weights=weights)))
    return float(np.mean(errors)), float(strength), float(variance), float(np.mean(deviations))


def _ratio(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom > 0 else np.nan
