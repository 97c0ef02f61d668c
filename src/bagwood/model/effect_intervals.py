"""Confidence intervals for the effects of single rows."""

import numpy as np

from ..data.arrays import Floats, Matrix
from ..engine.batches import batches
from .overlap import LEAST_FREE, NONE
from .parts import Study


def standard_errors(study: Study, rows: Matrix, effects: Floats, threads: int) -> Floats:
    """Of the model's `effects` for these rows.

    A team's half of the rows differs from all of them as they do from the population. So the
    honest forest's variance is that between teams, less what their few trees add.
    """
    trees, size = study.trees, study.team_size
    errors = np.empty(len(effects))
    for span in batches(len(effects), 8 * len(trees)):
        by_tree = np.ascontiguousarray(trees.predictions(rows[span], threads).T)
        by_team = by_tree.reshape(len(by_tree), -1, size)
        means = by_team.mean(axis=2)
        between = means.var(axis=1, ddof=1)
        noise = by_team.var(axis=2, ddof=1).mean(axis=1) / size
        variance = np.maximum(between - noise, noise / 4)
        errors[span] = np.sqrt(variance + (effects[span] - means.mean(axis=1)) ** 2)
    # Where all rows were treated alike, the trees only repeat what they saw elsewhere.
    overlap = study.variance_trees.sums(rows, threads)[:, 0] / len(study.variance_trees)
    errors /= np.sqrt(np.clip(2 * overlap, NONE, 1))
    return np.where((overlap < NONE) | (study.free_share < LEAST_FREE), np.inf, errors)
