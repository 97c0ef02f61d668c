"""A ridge or logistic model of terms in each bag, by L-BFGS (Nocedal, 1980).

The kernel's linear model needs as many values in each row, and texts differ in length. SciPy's
solvers call BLAS, whose last bits depend on the processor and on threads.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Floats
from .problem import Problem

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Vector = NDArray[np.float32]

MEMORY, MOST_STEPS, TOLERANCE = 5, 40, 1e-4
PULL = 1.0  # L2, of the other columns' factor towards 1
DOUBT = 10  # so many rows that say nothing are added to a term's, when its own effect is guessed
LEAST_FREEDOM = 0.25  # where the mean is 1


@dataclass(frozen=True, eq=False, repr=False)
class WordModel:
    """One bag's. Its scores are the terms', an intercept, and a factor times the other columns'.

    The parameters are one vector: (terms + 1, width) with the intercepts last, then that factor
    less 1.
    """

    problem: Problem
    values: "csr_array"  # (rows, terms + 1): TF-IDFs, and then ones
    others: Floats  # (rows, width): the scores of a model of the other columns
    inside: NDArray[np.bool_]  # by row

    def weights_in(self, x: Vector) -> Vector:
        """(terms + 1, width)."""
        return x[:-1].reshape(-1, self.problem.loss.width)

    def start(self) -> Vector:
        return np.zeros(self.values.shape[1] * self.problem.loss.width + 1, np.float32)

    def fit(self, l2: float, x: Vector) -> Vector:
        """Improve the parameters."""
        penalties = np.append(l2 / self._freedom, np.float32(PULL))

        def evaluate(x: Vector) -> tuple[float, Vector]:
            losses, gradients = self._losses(x, self._weights)
            by_term = self.values.T @ gradients.astype(np.float32)
            gradient = np.append(by_term, np.float32((gradients * self._centred).sum()))
            pulls = penalties * x
            return float(losses.sum()) + _dot(pulls, x) / 2, gradient + pulls

        scales = np.reciprocal(self._curvature + penalties)
        x = _minimise(evaluate, x, scales)
        if x[-1] <= 0:
            return x
        # The other columns' model knows these rows, so a factor above 1 would undo its penalty.
        scales[-1] = 0
        return _minimise(evaluate, np.append(x[:-1], np.float32(0)), scales)

    def losses(self, x: Vector) -> Floats:
        """By row: the weighted loss out of the bag, and 0 inside it."""
        return self._losses(x, self.problem.folds.weights * ~self.inside)[0]

    @cached_property
    def mean_hessian(self) -> float:
        return float(self._hessians.mean(axis=1).sum() / self._weights.sum()) + 1e-9

    def _losses(self, x: Vector, weights: Floats) -> tuple[Floats, Floats]:
        """Each row's weighted loss and gradient."""
        loss, truth = self.problem.loss, self.problem.truth
        means = loss.means(self.values @ self.weights_in(x) + self.others + x[-1] * self._centred)
        return weights * loss.values(means, truth), weights[:, None] * loss.gradients(means, truth)

    @cached_property
    def _weights(self) -> Floats:
        return self.problem.folds.weights * self.inside

    @cached_property
    def _centred(self) -> Floats:
        return self.others - self.others.mean(axis=0)

    @cached_property
    def _hessians(self) -> Floats:
        loss = self.problem.loss
        return self._weights[:, None] * loss.hessians(loss.means(self.others))

    @cached_property
    def _curvature(self) -> Vector:
        """The diagonal of the loss's Hessian at the start."""
        by_term = self.values.power(2).T @ self._hessians.astype(np.float32)
        return np.append(by_term, np.float32((self._hessians * self._centred**2).sum()))

    @cached_property
    def _freedom(self) -> Vector:
        """What divides each weight's penalty. A term whose rows are all wrong in one direction is
        held back less, much as Wang and Manning (2012) scale terms by naive Bayes."""
        holds = self.values.sign().T
        gradients = self._losses(self.start(), self._weights)[1]
        doubt = DOUBT * self._hessians.sum(axis=0) / self._weights.sum() + 1e-9
        squares = (holds @ gradients / (holds @ self._hessians + doubt)) ** 2
        freedom = LEAST_FREEDOM + (1 - LEAST_FREEDOM) * squares / (squares.mean() + 1e-30)
        freedom[-1] = 1000  # of the intercepts
        return freedom.astype(np.float32).ravel()


def _minimise(
    evaluate: Callable[[Vector], tuple[float, Vector]], x: Vector, scales: Vector
) -> Vector:
    """`evaluate` gives a cost and its gradient. `scales` guess the inverse Hessian's diagonal."""
    cost, gradient = evaluate(x)
    moves: deque[tuple[Vector, Vector, float]] = deque(maxlen=MEMORY)
    for _ in range(MOST_STEPS):
        ascent = _times_inverse_hessian(gradient, moves, scales)
        slope = _dot(ascent, gradient)
        if not slope > TOLERANCE * abs(cost):
            break
        for length in (4.0**-k for k in range(8)):
            step = -length * ascent
            next_cost, next_gradient = evaluate(x + step)
            if next_cost <= cost - 1e-4 * length * slope:
                break
        else:
            break
        change = next_gradient - gradient
        if (product := _dot(step, change)) > 0:
            moves.append((step, change, product))
        x, cost, gradient = x + step, next_cost, next_gradient
    return x


def _times_inverse_hessian(
    vector: Vector, moves: deque[tuple[Vector, Vector, float]], scales: Vector
) -> Vector:
    alphas = []
    for step, change, product in reversed(moves):
        alphas.append(_dot(step, vector) / product)
        vector = vector - alphas[-1] * change
    vector = vector * scales
    if moves:
        _, change, product = moves[-1]
        vector *= product / _dot(change * scales, change)
    for step, change, product in moves:
        vector += (alphas.pop() - _dot(change, vector) / product) * step
    return vector


def _dot(a: Vector, b: Vector) -> float:
    return float((a * b).sum())
