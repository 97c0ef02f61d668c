"""Simulated studies whose true effects are known.

In each, y = baseline + (treatment - its mean) * effect + noise. The `HELD_OUT` designs played no
part in choosing the causal forest's settings.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import expit

Curve = Callable[[Any], Any]
"""From the columns, as rows of an array, to a number for each row or one for all."""

N_NEW = 1000


@dataclass(frozen=True)
class Study:
    X: Any
    y: Any
    treatment: Any
    effects: Any  # of the rows of X
    new: Any  # other rows
    new_effects: Any


@dataclass(frozen=True)
class Design:
    n_rows: int
    n_columns: int
    effect: Curve
    baseline: Curve = lambda x: 0.0
    propensity: Curve = lambda x: 0.5
    columns: str = "uniform"  # or "normal", "correlated" or "mixed"
    noise: Curve | None = lambda x: 1.0  # its standard deviation, or None for an outcome of 0 or 1
    dose: bool = False  # the treatment is an amount: its mean, plus standard normal noise

    def draw(self, seed: int, n_rows: int | None = None) -> Study:
        random, n = np.random.default_rng(seed), n_rows or self.n_rows
        X = self._columns(random, n + N_NEW)
        curves = self.effect, self.baseline, self.propensity
        effect, baseline, mean = (np.broadcast_to(curve(X.T), len(X)) for curve in curves)
        treatment = random.normal(mean) if self.dose else 1.0 * (random.random(len(X)) < mean)
        y = baseline + (treatment - (0 if self.dose else 0.5)) * effect
        if self.noise is None:
            y = 1.0 * (random.random(len(X)) < y)
        else:
            y = y + self.noise(X.T) * random.normal(size=len(X))
        return Study(X[:n], y[:n], treatment[:n], effect[:n], X[n:], effect[n:])

    def _columns(self, random: np.random.Generator, n_rows: int) -> Any:
        shape = n_rows, self.n_columns
        if self.columns == "uniform":
            return random.random(shape)
        X = random.normal(size=shape)
        if self.columns == "correlated":
            X = (X + random.normal(size=(n_rows, 1))) / np.sqrt(2)
        if self.columns == "mixed":  # flags, counts and skewed amounts
            X[:, 0::3] = X[:, 0::3] > 0.3
            X[:, 1::3] = np.round(np.abs(X[:, 1::3]) * 2)
            X[:, 2::3] = np.exp(X[:, 2::3] / 2)
        return X


def _zeta(x: Any) -> Any:
    return (1 + expit(20 * (x[0] - 1 / 3))) * (1 + expit(20 * (x[1] - 1 / 3)))


def _friedman(x: Any) -> Any:
    return np.sin(np.pi * x[0] * x[1]) + 2 * (x[2] - 0.5) ** 2 + x[3] + x[4] / 2


def _softplus(x: Any) -> Any:
    return np.logaddexp(0, x)


def _hinges(x: Any) -> Any:
    return np.maximum(x[0] + x[1] + x[2], 0), np.maximum(x[3] + x[4], 0)


def _hinges_sum(x: Any) -> Any:
    return np.add(*_hinges(x)) / 2


_CONFOUNDED: dict[str, Any] = {
    "baseline": lambda x: 2 * x[0] - 1,
    "propensity": lambda x: (1 + stats.beta.pdf(x[0], 2, 4)) / 4,
}

# Athey, Tibshirani and Wager (2019), Table 1, with the squared error that it gives.
PAPER = {
    "paper: heterogeneity": (Design(800, 10, _zeta), 0.087),
    "paper: confounding, no effect": (Design(800, 10, lambda x: 0.0, **_CONFOUNDED), 0.027),
    "paper: both": (Design(800, 10, _zeta, **_CONFOUNDED), 0.091),
    "paper: both, larger": (Design(1600, 20, _zeta, **_CONFOUNDED), 0.057),
}

TUNED = {
    **{name: design for name, (design, _) in PAPER.items()},
    # The four setups of Nie and Wager (2021).
    "Nie and Wager A": Design(
        1000,
        6,
        lambda x: (x[0] + x[1]) / 2,
        _friedman,
        lambda x: np.sin(np.pi * x[0] * x[1]).clip(0.1, 0.9),
    ),
    "Nie and Wager B": Design(
        1000,
        6,
        lambda x: x[0] + _softplus(x[1]),
        lambda x: np.maximum(np.maximum(x[0] + x[1], x[2]), 0) + np.maximum(x[3] + x[4], 0),
        columns="normal",
    ),
    "Nie and Wager C, constant": Design(
        1000,
        6,
        lambda x: 1.0,
        lambda x: 2 * _softplus(x[0] + x[1] + x[2]),
        lambda x: expit(-x[1] - x[2]),
        "normal",
    ),
    "Nie and Wager D": Design(
        1000,
        6,
        lambda x: np.subtract(*_hinges(x)),
        _hinges_sum,
        lambda x: 1 / (1 + np.exp(-x[0]) + np.exp(-x[1])),
        "normal",
    ),
    "a subgroup": Design(2000, 10, lambda x: 2.0 * ((x[0] > 0.6) & (x[1] > 0.5)), lambda x: x[2]),
    "a step": Design(1000, 8, lambda x: 1.0 * (x[0] > 0), lambda x: x[1], columns="normal"),
    "a constant in a trial": Design(1000, 8, lambda x: 0.5, _friedman),
    "a weak slope": Design(1000, 8, lambda x: 0.3 * x[0], lambda x: x[1] * x[2]),
    "two classes": Design(
        2000,
        6,
        lambda x: 0.4 * expit(8 * (x[0] - 0.5)),
        lambda x: 0.25 + 0.4 * x[1],
        lambda x: 0.3 + 0.4 * x[1],
        noise=None,
    ),
    "a dose": Design(
        1000,
        8,
        lambda x: np.maximum(x[0], 0),
        lambda x: x[1] + np.abs(x[2]),
        lambda x: x[1] / 2,
        "normal",
        dose=True,
    ),
    "few treated": Design(
        2000, 6, lambda x: 1 + x[0] * (x[1] > 0), lambda x: x[2], lambda x: 0.1, "normal"
    ),
    "grf's guide": Design(
        2000,
        10,
        lambda x: np.maximum(x[0], 0),
        lambda x: x[1] + np.minimum(x[2], 0) + np.maximum(x[0], 0) / 2,
        lambda x: 0.4 + 0.2 * (x[0] > 0),
        "normal",
    ),
    "a small subgroup": Design(
        1500, 8, lambda x: 3.0 * (x[0] > 1.2), lambda x: x[1] + x[2] ** 2 / 2, columns="normal"
    ),
    "flags and counts": Design(
        1500,
        9,
        lambda x: x[0] * (1 + (x[1] > 1)) - 0.5,
        lambda x: x[2] + x[1] / 2,
        lambda x: expit(x[3] - x[1] / 3),
        "mixed",
    ),
    "a wave": Design(1500, 6, lambda x: np.sin(2 * np.pi * x[0]), _friedman),
    "correlated, uneven noise": Design(
        1200,
        12,
        lambda x: x[:4].sum(axis=0) / 4,
        lambda x: x[4] - x[0],
        lambda x: expit(x[4] / 2),
        "correlated",
        lambda x: 0.5 + np.abs(x[1]),
    ),
    "a product": Design(1200, 6, lambda x: x[0] * x[1], lambda x: x[0], columns="normal"),
    "no effect on a rare event": Design(
        1500, 8, lambda x: 0.0, lambda x: 0.2 * x[0], lambda x: 0.2 + 0.5 * x[0], noise=None
    ),
    "a dose for some": Design(
        1200, 6, lambda x: 1.0 * (x[0] > 0.7), _friedman, lambda x: 2 * x[3], dose=True
    ),
    "a corner of three columns": Design(
        2000, 8, lambda x: 3.0 * (x[:3] > 0.45).all(axis=0), lambda x: x[3] + x[0]
    ),
    "a faint subgroup": Design(
        2000, 10, lambda x: 1.0 * ((x[0] > 0.5) & (x[1] > 0)), lambda x: x[2], columns="normal"
    ),
    "a disc": Design(1500, 6, lambda x: 2.0 * (x[0] ** 2 + x[1] ** 2 < 1), columns="normal"),
    "a diagonal": Design(1200, 6, lambda x: 2.0 * (x[0] + x[1] > 1), _friedman),
    "a band": Design(1200, 8, lambda x: 1.5 * (np.abs(x[0] - 0.5) < 0.12), lambda x: x[1]),
    "many small slopes": Design(
        1000, 15, lambda x: x.sum(axis=0) / 6, _hinges_sum, columns="normal"
    ),
    "a subgroup with little noise": Design(
        1000, 6, lambda x: 2.0 * ((x[0] > 0.5) & (x[1] < 0.5)), noise=lambda x: 0.2
    ),
    "a confounding product": Design(
        1500,
        6,
        lambda x: 0.5,
        lambda x: x[0] * x[1],
        lambda x: 0.15 + 0.7 * expit(2 * x[0] * x[1]),
        "normal",
    ),
    "a small trial": Design(300, 5, lambda x: 1 + x[0], lambda x: x[1]),
    "a few wild rows": Design(
        1200,
        6,
        lambda x: 1.0 * (x[0] > 0.5),
        lambda x: x[1],
        noise=lambda x: 0.7 + 6 * (x[5] * 997 % 1 < 0.02),
    ),
    "a weak signal": Design(1500, 8, lambda x: 0.2 + 0.4 * (x[0] > 0.5) * x[1], lambda x: 2 * x[2]),
}

HELD_OUT = {
    "a bump": Design(
        1500, 7, lambda x: 2 * np.exp(-8 * ((x[0] - 0.6) ** 2 + (x[1] - 0.4) ** 2)), lambda x: x[2]
    ),
    "a chessboard": Design(1500, 5, lambda x: 1.5 * ((x[0] > 0.5) ^ (x[1] > 0.5)), lambda x: x[0]),
    "either of two signs": Design(
        1500,
        9,
        lambda x: 1.5 * ((x[0] > 1) | (x[1] < -1)),
        lambda x: np.abs(x[2]),
        lambda x: expit(x[2] / 2),
        "normal",
    ),
    "a subgroup of flags": Design(
        2000,
        9,
        lambda x: 1.5 * x[0] * x[3],
        lambda x: x[1] / 2 + x[2],
        lambda x: 0.3 + 0.3 * x[6],
        "mixed",
    ),
    "the larger of two": Design(
        1000, 8, lambda x: np.maximum(x[0], x[1]), lambda x: np.sin(2 * x[2]), columns="correlated"
    ),
    "forty columns": Design(
        800, 40, lambda x: 2 * x[0] - x[1], lambda x: x[2] + x[3], lambda x: 0.3 + 0.4 * x[2]
    ),
    "a share of a skewed baseline": Design(
        1500,
        6,
        lambda x: 0.3 * np.exp(x[0] / 2 + x[1] / 2),
        lambda x: np.exp(x[0] / 2 + x[1] / 2),
        columns="normal",
        noise=lambda x: np.exp(x[0] / 3),
    ),
    "a constant, steeply confounded": Design(
        1200,
        6,
        lambda x: 1.0,
        lambda x: 3 * (x[0] > 0.5) + x[1] ** 2,
        lambda x: 0.2 + 0.6 * (x[0] > 0.5),
    ),
    "conversions in a subgroup": Design(
        2000, 6, lambda x: 0.25 * (x[0] > 0.7), lambda x: 0.15 + 0.2 * x[1], noise=None
    ),
    "a dose that bends": Design(
        1000,
        6,
        lambda x: x[0] ** 2 / 2,
        lambda x: x[1] * x[2],
        lambda x: np.sin(x[1]),
        "normal",
        dose=True,
    ),
}

DESIGNS = TUNED | HELD_OUT
