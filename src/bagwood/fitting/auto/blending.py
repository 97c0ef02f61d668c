"""Weights for the components, fitted to their out-of-bag scores by Newton's method.

The weights are not negative, and minimise the squared error or the log loss of the weighted sum.
Nothing here calls BLAS or LAPACK, whose last bits depend on the processor and on threads.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Floats, Indices
from ...engine.bags import stream
from .problem import Problem

MOST_CELLS, LEAST_ROWS = 2**17, 5000  # a few weights need no more
LEAST_SHARE = 0.03  # a component with less is not worth its trees
WEIGHT_PENALTY, INTERCEPT_PENALTY = 0.05, 0.1  # L2; they matter only where classes separate


@dataclass(frozen=True, eq=False, repr=False)
class Weighed:
    weights: Floats  # by component
    intercept: Floats  # by score
    shares: Floats  # by component: of the spread of the blend's scores
    oob: Floats  # (out-of-bag rows, width): by weights that were fitted without the row's fold


def weigh(problem: Problem, scores: Floats) -> Weighed:
    """From the components' scores: (components, out-of-bag rows, width)."""
    folds, rows = problem.folds, problem.folds.oob_rows
    weights, truth = folds.weights[rows], problem.truth[rows]
    means = np.einsum("i,aik->ak", weights, scores) / weights.sum()
    inputs = scores - means[:, None]
    if folds.width > 1:
        inputs -= inputs.mean(axis=2, keepdims=True)  # which a softmax ignores
    spreads = np.sqrt(np.einsum("i,aik,aik->a", weights, inputs, inputs) / weights.sum())
    varies = spreads > 1e-9
    spreads = np.where(varies, spreads / np.sqrt(folds.width), 1)
    inputs /= spreads[:, None, None]
    if not folds.classifies:  # in units of the noise, as the log loss is
        noise = np.einsum("i,aik->a", weights, (scores - truth) ** 2).min() / weights.sum()
        weights = weights / max(noise, 1e-9)

    size = max(MOST_CELLS // folds.width, LEAST_ROWS)
    some = np.sort(stream(problem.seed, 2).permutation(len(rows))[:size])
    objective = _Objective(problem, inputs, truth, weights, varies).of_rows(some)
    found = objective.improve(np.append(varies / len(varies), problem.prior), 30)
    own = found[: len(scores)]
    if ((own > 0) & (own < LEAST_SHARE * own.sum())).any():
        kept = own >= LEAST_SHARE * own.sum()
        own *= kept
        found = replace(objective, allowed=kept).improve(found, 30)

    oob = np.empty_like(truth)
    for bag in range(folds.n_bags):
        out = folds.fold[rows] == bag
        others = objective.of_rows(np.flatnonzero(~out[some]))
        oob[out] = _blend(inputs[:, out], others.improve(found, 1 if len(some) > 1000 else 4))
    own, intercept = np.split(found, [len(scores)])
    shares, own = own / (own.sum() or 1), own / spreads
    return Weighed(own, intercept - np.einsum("a,ak->k", own, means), shares, oob)


@dataclass(frozen=True, eq=False, repr=False)
class _Objective:
    """Its parameters are the weights and then the intercepts."""

    problem: Problem
    inputs: Floats  # (components, rows, width)
    truth: Floats
    weights: Floats  # by row
    allowed: NDArray[np.bool_]  # by component

    def of_rows(self, rows: Indices) -> Self:
        inputs = self.inputs.take(rows, axis=1)
        return replace(self, inputs=inputs, truth=self.truth[rows], weights=self.weights[rows])

    def improve(self, found: Floats, steps: int) -> Floats:
        cost, linked = self._cost(found)
        for _ in range(steps):
            step = self._newton_step(found, linked)
            for length in (1, 1 / 2, 1 / 8, 1 / 64):
                trial = found + length * step
                if (outcome := self._cost(trial))[0] < cost:
                    break
            else:
                break
            found, gain, (cost, linked) = trial, cost - outcome[0], outcome
            if gain < 1e-5 * cost:
                break
        return found

    def _cost(self, found: Floats) -> tuple[float, Floats]:
        linked, truth = self.problem.link(_blend(self.inputs, found)), self.truth
        if not self.problem.folds.classifies:
            losses = (linked - truth)[:, 0] ** 2 / 2
        else:
            right = (linked * truth).sum(1) if truth.shape[1] > 1 else abs(1 - truth - linked)[:, 0]
            losses = -np.log(np.maximum(right, 1e-300))
        own, intercept = np.split(found, [len(self.inputs)])
        penalty = WEIGHT_PENALTY * (own**2).sum()
        penalty += INTERCEPT_PENALTY * ((intercept - self.problem.prior) ** 2).sum()
        return float((self.weights * losses).sum() + penalty / 2), linked

    def _newton_step(self, found: Floats, linked: Floats) -> Floats:
        inputs, weights = self.inputs, self.weights[:, None]
        own, intercept = np.split(found, [len(inputs)])
        errors, curvature = weights * (self.truth - linked), self.problem.curvature(linked)
        descent = np.einsum("aik,ik->a", inputs, errors) - WEIGHT_PENALTY * own
        own_descent = errors.sum(axis=0) - INTERCEPT_PENALTY * (intercept - self.problem.prior)
        if linked.shape[1] == 1:
            bent = inputs * (weights * curvature)
        else:
            bent = (inputs - np.einsum("aik,ik->ai", inputs, linked)[..., None]) * (
                weights * linked
            )
            curvature = 2 * curvature  # a diagonal that bounds the softmax's Hessian
        diagonal = (weights * curvature).sum(axis=0) + INTERCEPT_PENALTY
        cross = np.einsum("aik->ak", bent)

        # The intercepts are eliminated, which leaves one equation for each component.
        hessian = np.einsum("aik,bik->ab", bent, inputs) + WEIGHT_PENALTY * np.eye(len(own))
        hessian -= np.einsum("ak,bk->ab", cross, cross / diagonal)
        descent -= np.einsum("ak,k->a", cross, own_descent / diagonal)
        step = _solve_not_negative(hessian, descent + (hessian * own).sum(1), self.allowed) - own
        return np.append(step, (own_descent - np.einsum("a,ak->k", step, cross)) / diagonal)


def _blend(inputs: Floats, found: Floats) -> Floats:
    return np.einsum("a,aik->ik", found[: len(inputs)], inputs) + found[len(inputs) :]


def _solve_not_negative(matrix: Floats, right: Floats, allowed: NDArray[np.bool_]) -> Floats:
    """Solve by elimination, and fix the most negative unknown at 0 until none is negative."""
    free, solution = np.flatnonzero(allowed), np.zeros(len(right))
    while len(free):
        rows = np.column_stack([matrix[np.ix_(free, free)], right[free]])
        for k in range(len(free)):
            pivot = rows[k] / max(rows[k, k], WEIGHT_PENALTY)
            rows -= rows[:, k : k + 1] * pivot
            rows[k] = pivot
        if rows[:, -1].min() >= 0:
            solution[free] = rows[:, -1]
            break
        free = np.delete(free, rows[:, -1].argmin())
    return solution
