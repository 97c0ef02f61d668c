"""Weights for the components, fitted to their out-of-bag scores by Newton's method.

The weights are not negative, and minimise the problem's loss of the weighted sum.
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
CACHED_CELLS = 2**14  # of each component, that are worked on at a time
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
    if problem.loss.width > 1:
        inputs -= inputs.mean(axis=2, keepdims=True)  # which a softmax ignores
    spreads = np.sqrt(np.einsum("i,aik,aik->a", weights, inputs, inputs) / weights.sum())
    varies = spreads > 1e-9
    spreads = np.where(varies, spreads / np.sqrt(problem.loss.width), 1)
    inputs /= spreads[:, None, None]
    if not problem.loss.classifies:  # in units of the noise, as the log loss is
        losses = (problem.loss.values(problem.loss.means(x), truth) for x in scores)
        noise = 2 * min(np.average(x, weights=weights) for x in losses)
        weights = weights / max(noise, 1e-9)

    size = max(MOST_CELLS // problem.loss.width, LEAST_ROWS)
    sample = np.sort(stream(problem.seed, 2).permutation(len(rows))[:size])
    objective = _Objective(problem, inputs, truth, weights, varies).of_rows(sample)
    found = objective.improve(np.append(varies / len(varies), problem.prior), 30)
    mix = found[: len(scores)]
    if ((mix > 0) & (mix < LEAST_SHARE * mix.sum())).any():
        kept = mix >= LEAST_SHARE * mix.sum()
        mix *= kept
        found = replace(objective, allowed=kept).improve(found, 30)

    oob = np.empty_like(truth)
    for bag in range(folds.n_bags):
        out = folds.fold[rows] == bag
        others = objective.of_rows(np.flatnonzero(~out[sample]))
        oob[out] = _blend(inputs[:, out], others.improve(found, 1 if len(sample) > 1000 else 4))
    mix, intercept = np.split(found, [len(scores)])
    shares = mix / (mix.sum() or 1)
    mix = mix / spreads
    return Weighed(mix, intercept - np.einsum("a,ak->k", mix, means), shares, oob)


@dataclass(frozen=True, eq=False, repr=False)
class _Objective:
    """Its parameters are the *mix*, which is the components' weights, and then the intercepts."""

    problem: Problem
    inputs: Floats  # (components, rows, width)
    truth: Floats
    weights: Floats  # by row
    allowed: NDArray[np.bool_]  # by component

    def of_rows(self, rows: Indices) -> Self:
        inputs = self.inputs.take(rows, axis=1)
        return replace(self, inputs=inputs, truth=self.truth[rows], weights=self.weights[rows])

    def improve(self, found: Floats, steps: int) -> Floats:
        cost, means = self._cost(found)
        for _ in range(steps):
            step = self._newton_step(found, means)
            for length in (1, 1 / 2, 1 / 8, 1 / 64):
                trial = found + length * step
                trial_cost, means = self._cost(trial)
                if trial_cost < cost:
                    break
            else:
                break
            gain = cost - trial_cost
            found, cost = trial, trial_cost
            if gain < 1e-5 * cost:
                break
        return found

    def _cost(self, found: Floats) -> tuple[float, Floats]:
        means = self.problem.loss.means(_blend(self.inputs, found))
        losses = self.problem.loss.values(means, self.truth)
        mix, intercept = np.split(found, [len(self.inputs)])
        penalty = WEIGHT_PENALTY * (mix**2).sum()
        penalty += INTERCEPT_PENALTY * ((intercept - self.problem.prior) ** 2).sum()
        return float((self.weights * losses).sum() + penalty / 2), means

    def _derivatives(self, rows: slice, means: Floats) -> tuple[Floats, ...]:
        """Of some rows' loss: the gradients of the mix and the intercepts, and then the Hessian's
        parts for the mix, for the mix with the intercepts, and for the intercepts alone."""
        inputs, weights, means = self.inputs[:, rows], self.weights[rows, None], means[rows]
        gradients = weights * self.problem.loss.gradients(means, self.truth[rows])
        hessians = weights * self.problem.loss.hessians(means)
        if means.shape[1] == 1:
            products = inputs * hessians  # each row's Hessian times its inputs
        else:
            products = inputs - np.einsum("aik,ik->ai", inputs, means)[..., None]
            products *= weights * means
            hessians *= 2  # a diagonal that bounds the softmax's Hessian
        return (
            np.einsum("aik,ik->a", inputs, gradients),
            gradients.sum(axis=0),
            np.einsum("aik,bik->ab", products, inputs),
            np.einsum("aik->ak", products),
            hessians.sum(axis=0),
        )

    def _newton_step(self, found: Floats, means: Floats) -> Floats:
        mix, intercept = np.split(found, [len(self.inputs)])
        size = max(CACHED_CELLS // means.shape[1], 1)
        parts = [
            self._derivatives(slice(i, i + size), means) for i in range(0, len(means) or 1, size)
        ]
        gradient, intercept_gradient, hessian, cross, diagonal = (
            np.sum(terms, axis=0) for terms in zip(*parts, strict=True)
        )
        gradient += WEIGHT_PENALTY * mix
        intercept_gradient += INTERCEPT_PENALTY * (intercept - self.problem.prior)
        hessian += WEIGHT_PENALTY * np.eye(len(mix))
        diagonal += INTERCEPT_PENALTY

        # The intercepts are eliminated, which leaves one equation for each component.
        hessian -= np.einsum("ak,bk->ab", cross, cross / diagonal)
        gradient -= np.einsum("ak,k->a", cross, intercept_gradient / diagonal)
        step = _solve_not_negative(hessian, (hessian * mix).sum(1) - gradient, self.allowed) - mix
        return np.append(step, -(intercept_gradient + np.einsum("a,ak->k", step, cross)) / diagonal)


def _blend(inputs: Floats, found: Floats) -> Floats:
    return np.einsum("a,aik->ik", found[: len(inputs)], inputs) + found[len(inputs) :]


def _solve_not_negative(matrix: Floats, right: Floats, allowed: NDArray[np.bool_]) -> Floats:
    """Solve by elimination, and fix the most negative unknown at 0 until none is negative."""
    free = np.flatnonzero(allowed)
    solution = np.zeros(len(right))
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
