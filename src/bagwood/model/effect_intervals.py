"""Confidence intervals for the effects of single rows."""

from numbers import Real
from statistics import NormalDist
from typing import Any

import numpy as np

from ..data.arrays import Floats, Matrix
from ..engine.batches import batches
from ..engine.trees import Trees
from .fitted import Fitted
from .overlap import NONE
from .parts import Study


def predict_interval(fitted: Fitted, rows: Matrix, coverage: Any, threads: int) -> Floats:
    """(rows, 2). One row's variance is noisy, so it is averaged with that of a usual row."""
    if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
        raise ValueError(f"coverage must lie between 0 and 1, such as 0.95. Got {coverage!r}.")
    study, effects = fitted[Study], fitted.scores(rows, threads)[:, 0]
    own = variances(study.trees, study.team_size, rows, effects, threads)
    # Where all rows were treated alike, the trees only repeat what they saw elsewhere.
    balance = study.balance_trees.sums(rows, threads)[:, 0] / len(study.balance_trees)
    errors = np.sqrt((own + study.usual_variance) / 2 / np.clip(4 * balance, NONE, 1))
    errors[balance < study.least_balance] = np.inf
    reach = -NormalDist().inv_cdf((1 - float(coverage)) / 2) * errors
    return np.column_stack([effects - reach, effects + reach])


def variances(trees: Trees, team_size: int, rows: Matrix, effects: Floats, threads: int) -> Floats:
    """Of the model's `effects` for these rows, by the honest trees.

    A team's half of the rows differs from all of them as they do from the population. So the
    forest's variance is that between teams, less what their few trees add. Where the forest and
    the whole model disagree, either may be biased, and half the squared gap is added.
    """
    found = np.empty(len(effects))
    for span in batches(len(effects), 8 * len(trees)):
        by_tree = np.ascontiguousarray(trees.predictions(rows[span], threads).T)
        by_team = by_tree.reshape(len(by_tree), -1, team_size)
        means = by_team.mean(axis=2)
        noise = by_team.var(axis=2, ddof=1).mean(axis=1) / team_size
        gaps = effects[span] - means.mean(axis=1)
        found[span] = np.maximum(means.var(axis=1, ddof=1) - noise, 0) + gaps**2 / 2
    return found
