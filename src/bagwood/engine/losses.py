"""What a booster or a linear model minimises. The kernel's loops have their own copy of each."""

import math
from abc import ABC, abstractmethod

import numpy as np

from ..data.arrays import Floats
from .links import IDENTITY, LOGIT, SOFTMAX, Link


class Loss(ABC):
    """Scores are (rows, width). The *means* of scores estimate the encoded targets, and the
    gradient by the scores is the means less those targets."""

    classifies: bool
    width = 1
    link: Link = IDENTITY  # of a model that minimises it

    def encode(self, y: Floats) -> Floats:
        return y[:, None]

    @abstractmethod
    def prior(self, y: Floats, weights: Floats) -> Floats:
        """(width,): the scores of a model that knows no column."""

    @abstractmethod
    def means(self, scores: Floats) -> Floats: ...

    @abstractmethod
    def hessians(self, means: Floats) -> Floats:
        """The diagonal of each row's Hessian."""

    @abstractmethod
    def values(self, means: Floats, encoded: Floats) -> Floats:
        """Each row's loss."""


class SquaredError(Loss):
    """Of a target whose mean is 0."""

    classifies = False

    def prior(self, y: Floats, weights: Floats) -> Floats:
        return np.zeros(1)

    def means(self, scores: Floats) -> Floats:
        return scores

    def hessians(self, means: Floats) -> Floats:
        return np.ones_like(means)

    def values(self, means: Floats, encoded: Floats) -> Floats:
        return (means - encoded)[:, 0] ** 2 / 2


class LogLoss(Loss):
    """Of classes from 0. Two have one score and one mean, which are those of the second."""

    classifies = True

    def __init__(self, n_classes: int) -> None:
        self.width = n_classes if n_classes > 2 else 1
        self.link = LOGIT if n_classes == 2 else SOFTMAX

    def encode(self, y: Floats) -> Floats:
        return y[:, None] if self.width == 1 else (y[:, None] == range(self.width)).astype(float)

    def prior(self, y: Floats, weights: Floats) -> Floats:
        totals = np.bincount(y.astype(np.intp), weights, max(self.width, 2))
        logs = np.array([math.log(total + 0.5) for total in totals])
        return logs[1:] - logs[0] if self.width == 1 else logs - logs.mean()

    def means(self, scores: Floats) -> Floats:
        return LOGIT(LOGIT.scores(scores))[:, 1:] if self.width == 1 else SOFTMAX(scores)

    def hessians(self, means: Floats) -> Floats:
        return means * (1 - means)

    def values(self, means: Floats, encoded: Floats) -> Floats:
        right = abs(1 - encoded - means)[:, 0] if self.width == 1 else (means * encoded).sum(axis=1)
        return -np.log(np.maximum(right, 1e-300))
