"""What a booster or a linear model minimises. The kernel's loops have their own copy of each."""

import math
from abc import ABC, abstractmethod

import numpy as np

from ..data.arrays import Floats
from .kernel import exp, log
from .links import IDENTITY, LOG, LOGIT, SOFTMAX, Link


class Loss(ABC):
    """Scores are (rows, width). The *means* of scores estimate the encoded targets."""

    classifies: bool
    width = 1
    link: Link = IDENTITY  # of a model that minimises it
    power = 0.0  # of a Tweedie deviance
    longest_step = math.inf  # that a leaf may take

    def encode(self, y: Floats) -> Floats:
        return y[:, None]

    def prior(self, y: Floats, weights: Floats) -> Floats:
        """(width,): the scores of a model that knows no column."""
        return np.zeros(1)

    def gradients(self, means: Floats, encoded: Floats) -> Floats:
        """Of each row's loss, by its scores."""
        return means - encoded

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

    def means(self, scores: Floats) -> Floats:
        return scores

    def hessians(self, means: Floats) -> Floats:
        return np.ones_like(means)

    def values(self, means: Floats, encoded: Floats) -> Floats:
        return (means - encoded)[:, 0] ** 2 / 2


class Tweedie(Loss):
    """Half the deviance of a target whose mean is 1, and whose variance is in proportion to a power
    of its mean: 1 for Poisson's, and 2 for the gamma distribution."""

    classifies = False
    link = LOG
    longest_step = 2.0  # a Newton step overshoots where y is many times its mean

    def __init__(self, power: float) -> None:
        self.power = power

    def means(self, scores: Floats) -> Floats:
        return exp(scores.clip(-30, 30))

    def gradients(self, means: Floats, encoded: Floats) -> Floats:
        return (1 - encoded / means) * self.hessians(means)

    def hessians(self, means: Floats) -> Floats:
        """Their expected values, as in Fisher scoring."""
        return exp((2 - self.power) * log(means))

    def values(self, means: Floats, encoded: Floats) -> Floats:
        ratios = encoded / means
        logs = log(ratios)
        low, high = (
            (exp(k * logs) - 1) / k if abs(k) > 1e-8 else logs
            for k in (1 - self.power, 2 - self.power)
        )
        return (self.hessians(means) * (ratios * low - high))[:, 0]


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
