"""A sum of a few ramps, each on one column: the sum of single effects of Wang et al. (2020).

A ramp rises between two of a column's quantiles, so it may be a line, a hinge or a step. Each term
of the sum is the mean of all ramps on all columns, weighted by their posterior chance, and fitted to
what the other terms leave. So columns that do not matter get next to nothing.

A function of one column is held as its values in some *slots*: one for each knot or category, and
the last for missing values. A row lies between two neighbouring slots.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy  # which imports a subpackage when it is first used

from ...data.arrays import Floats, Matrix
from ...engine.bags import stream
from ...engine.kernel import exp, log
from ...model.parts import Linear
from ..auto.problem import Problem
from ..auto.stages import Stage
from .evidence import noise_of

N_KNOTS, MOST_TERMS = 25, 10
MOST_COLUMNS, MOST_CELLS = 300, 2**21
LINE, STEP, OTHER = 0.4, 0.3, 0.3  # the prior chances of a ramp's shape
SIZES = np.array([0.003, 0.03, 0.3])  # a term's variance, as a share of the noise's; equally likely
_LOW, _HIGH = np.triu_indices(N_KNOTS, 1)


@dataclass(frozen=True, eq=False, repr=False)
class _Column:
    feature: int
    knots: Floats  # empty for a category
    shapes: Floats  # (shapes, slots)
    prior: Floats  # by shape

    @classmethod
    def of(cls, feature: int, values: Floats, n_levels: int) -> "_Column":
        shapes, prior = np.zeros((len(_LOW) + 1, N_KNOTS + 1)), np.zeros(len(_LOW) + 1)
        known = np.sort(values[~np.isnan(values)]).clip(-1e300, 1e300)
        places = (np.linspace(0.005, 0.995, N_KNOTS) * len(known)).astype(np.intp)
        knots = np.unique(known[places]) if len(known) and not n_levels else np.empty(0)
        shapes[-1, -1], prior[-1] = 1, 0.1 * (0 < len(known) < len(values))
        if n_levels:  # a shape is one category
            shapes[:n_levels, :n_levels], prior[:n_levels] = np.eye(n_levels), 1 / n_levels
        elif len(knots) > 1:
            low, high = _LOW[len(knots) > _HIGH], _HIGH[len(knots) > _HIGH]
            ramps = ((knots - knots[low, None]) / (knots[high] - knots[low])[:, None]).clip(0, 1)
            shapes[: len(low), : len(knots)], shapes[: len(low), -1] = ramps, ramps.mean(axis=1)
            is_line, is_step = high - low == len(knots) - 1, high - low == 1
            prior[: len(low)] = LINE * is_line + STEP * is_step / is_step.sum() + OTHER / len(low)
        return cls(feature, knots, shapes, prior)

    def places(self, values: Floats) -> Floats:
        """Among the slots, with a fraction for a value between two knots."""
        knots = self.knots
        found = np.interp(values, knots, np.arange(len(knots))) if len(knots) else values
        return np.where(np.isnan(values), N_KNOTS, found)


def fit_ramps(problem: Problem) -> tuple[Stage, Floats] | None:
    """The model of all rows, and each bag's scores. None if there are too many columns."""
    folds, n_levels = problem.folds, problem.growers[0].n_levels
    features = np.flatnonzero(n_levels <= N_KNOTS)
    if not 0 < len(features) <= MOST_COLUMNS:
        return None
    order = stream(problem.seed, 39).permutation(len(folds.y))
    rows = np.sort(order[: MOST_CELLS // len(features)])
    cells = problem.X[rows][:, features]
    cells = (cells if isinstance(cells, np.ndarray) else cells.toarray()).astype(float).T
    columns = [_Column.of(j, x, int(n_levels[j])) for j, x in zip(features, cells, strict=True)]
    places = np.column_stack([c.places(x) for c, x in zip(columns, cells, strict=True)])

    # The last bag has every row.
    weights = folds.weights[rows, None] * (folds.fold[rows, None] != np.arange(folds.n_bags + 1))
    values = _Search(columns, places, weights).fit(folds.y[rows], noise_of(problem, folds.y))
    models = [_as_linear(columns, x, n_levels, problem.X[rows]) for x in values]
    scores = np.stack([linear.scores(problem.X, threads=problem.threads) for linear in models[:-1]])
    variances = np.zeros(len(n_levels))
    variances[features] = [
        np.interp(at, np.arange(len(own)), own).var()
        for at, own in zip(places.T, values[-1], strict=True)
    ]
    return Stage(folds.out_of_bag(scores), np.zeros(1), None, 0, models[-1], variances), scores


class _Search:
    """Fits all bags at once. Arrays by shape are (bags, columns, shapes)."""

    def __init__(self, columns: list[_Column], places: Floats, weights: Floats) -> None:
        (n_rows, n_columns), self.weights = places.shape, weights
        below = np.minimum(places, N_KNOTS - 1).astype(np.int32)
        share = places - below
        below += np.arange(n_columns, dtype=np.int32) * (N_KNOTS + 1)

        def by_slot(first: Floats, second: Floats) -> "scipy.sparse.csr_array":
            entries = np.dstack([first, second]).ravel(), np.dstack([below, below + 1]).ravel()
            starts = np.arange(n_rows + 1) * 2 * n_columns
            return scipy.sparse.csr_array((*entries, starts), (n_rows, n_columns * (N_KNOTS + 1)))

        self.slots = by_slot(1 - share, share)
        self.shapes = shapes = np.stack([column.shapes for column in columns])
        self.totals = weights.sum(axis=0)
        sums = self._by_shape(self.slots, weights, shapes)
        squares = self._by_shape(by_slot((1 - share) ** 2, share**2), weights, shapes**2)
        neighbours = by_slot(2 * share * (1 - share), 0 * share)
        squares += self._by_shape(neighbours, weights, shapes * np.roll(shapes, -1, axis=2))
        spreads = squares - sums**2 / self.totals[:, None, None]
        self.spreads = np.where(spreads > 1e-9 * squares, spreads, np.inf)
        self.prior = np.stack([column.prior for column in columns])
        self.prior /= max(self.prior.sum(), 1) * len(SIZES)

    @staticmethod
    def _by_shape(slots: "scipy.sparse.csr_array", by_row: Floats, shapes: Floats) -> Floats:
        sums = np.ascontiguousarray((slots.T @ by_row).T).reshape(-1, len(shapes), N_KNOTS + 1)
        return np.einsum("bcs,cas->bca", sums, shapes)

    def fit(self, y: Floats, noise: float) -> Floats:
        """(bags, columns, slots). Terms are added while the last is more likely than not."""
        terms = [np.zeros((len(self.totals), len(self.shapes), N_KNOTS + 1))]
        whole = (self.weights[:, -1] * y**2).sum()
        while True:
            for k in reversed(range(len(terms))):  # the new term, and then the others again
                others = np.sum(terms, axis=0) - terms[k]
                residuals = y[:, None] - self.slots @ others.reshape(len(others), -1).T
                residuals -= (self.weights * residuals).sum(axis=0) / self.totals
                left = (self.weights[:, -1] * residuals[:, -1] ** 2).sum() / (whole or 1)
                terms[k], chance = self._single_effect(residuals, max(noise * left, 1e-9))
                if k == len(terms) - 1 and (chance < 0.5 or len(terms) == MOST_TERMS):
                    return np.sum(terms, axis=0)
            terms.append(np.zeros_like(terms[0]))

    def _single_effect(self, residuals: Floats, noise: float) -> tuple[Floats, float]:
        """The posterior mean of one term, and the last bag's chance that there is one at all."""
        sums = self._by_shape(self.slots, self.weights * residuals, self.shapes)
        slopes, sizes = sums / self.spreads, SIZES * len(residuals)
        kept = (sizes / (1 + sizes))[:, None, None, None]
        logs = sums * slopes / (2 * noise) * kept + log(1 - kept) / 2
        top = np.maximum(logs.max(axis=(0, 2, 3)), 0)
        odds = self.prior * exp(np.maximum(logs - top[:, None, None], -700))
        some, none = odds.sum(axis=(0, 2, 3)), exp(np.maximum(-top, -700))
        slopes *= (odds * kept).sum(axis=0) / (some + none)[:, None, None]
        return np.einsum("bca,cas->bcs", slopes, self.shapes), some[-1] / (some + none)[-1]


def _as_linear(columns: list[_Column], values: Floats, n_levels: Floats, X: Matrix) -> Linear:
    """From the values in the columns' slots. Every effect has a mean of 0 over X."""
    ramps, categories, effects = [], [], [np.empty(0)]
    for column, own in zip(columns, values, strict=True):
        j, knots = column.feature, column.knots
        if n_levels[j]:
            categories.append(j)
            effects.append(np.roll(own, 1)[: n_levels[j] + 1])
            continue
        ramps.append((j, 0, 0, 1, own[-1] - own[0]))  # which marks missing values
        ramps += [(j, *knots[k : k + 2], 0, own[k + 1] - own[k]) for k in range(len(knots) - 1)]
    feature, low, high, fill, slopes = np.reshape(ramps, (-1, 5)).T.astype(float, order="C")
    category = np.array(categories, np.uint32)
    linear = Linear(
        feature.astype(np.uint32), low, high, fill, np.zeros(len(low)), slopes[:, None].copy(),
        category, n_levels[category], np.concatenate(effects)[:, None],
    )  # fmt: skip
    inputs, places = linear.inputs(X[:: X.shape[0] // 2000 + 1])
    centres = np.repeat(linear.level_effects[places].mean(axis=0), linear.n_levels + 1, axis=0)
    return replace(linear, mean=inputs.mean(axis=0), level_effects=linear.level_effects - centres)
