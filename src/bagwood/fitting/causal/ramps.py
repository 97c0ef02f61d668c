"""A sum of a few ramps, each on one column: the sum of single effects of Wang et al. (2020).

A ramp rises between two of a column's quantiles, so it may be a line, a hinge or a step. Each term
of the sum is the mean of all ramps on all columns, weighted by their posterior chance, and fitted
to what the other terms leave. So columns that do not matter get next to nothing.

A function of one column is held as its values in some *slots*: one for each knot or category, and
the last for missing values. A row lies between two neighbouring slots.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy  # which imports a subpackage when it is first used

from ...data.arrays import Floats, Indices
from ...engine.bags import stream
from ...engine.kernel import exp, log
from ...model.parts import Linear
from ..auto.problem import Problem
from .evidence import noise_of

N_KNOTS, MOST_TERMS = 25, 10
MOST_CELLS = 2**21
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


class Ramps:
    """Fits all bags at once, and a last one of every row. *Values* are (bags, columns, slots)."""

    def __init__(self, problem: Problem, features: Indices) -> None:
        folds, self.n_levels = problem.folds, problem.growers[0].n_levels
        order = stream(problem.seed, 39).permutation(len(folds.y))
        self.problem, self.rows = problem, np.sort(order[: MOST_CELLS // len(features)])
        cells = problem.X[self.rows][:, features]
        cells = (cells if isinstance(cells, np.ndarray) else cells.toarray()).astype(float).T
        pairs = list(zip(features, cells, strict=True))
        self.columns = [_Column.of(j, x, int(self.n_levels[j])) for j, x in pairs]
        self.places = np.column_stack([c.places(cells[k]) for k, c in enumerate(self.columns)])
        self.shapes = np.stack([column.shapes for column in self.columns])
        self.prior = np.stack([column.prior for column in self.columns])
        self.prior /= max(self.prior.sum(), 1) * len(SIZES)

        in_bag = folds.fold != np.arange(folds.n_bags + 1)[:, None]
        self.weights = (folds.weights * in_bag)[:, self.rows]
        self._below = np.minimum(self.places, N_KNOTS - 1).astype(np.int32)
        self._fraction = self.places - self._below
        self._slots = self._by_slot(1 - self._fraction, self._fraction)
        self._shares = self._slots.mean(axis=0).reshape(len(features), -1)  # of the rows, by slot

    def fit(self, y: Floats, factor: Floats | None = None) -> Floats:
        """The values of a sum that, times the factor, explains y. Both are (bags, all rows).

        Terms are added while the last is more likely than not.
        """
        noise, y = noise_of(self.problem, y[-1]), y[:, self.rows]
        factor = np.ones_like(y) if factor is None else factor[:, self.rows]
        pulls, whole = self.weights * factor, (self.weights[-1] * y[-1] ** 2).sum() or 1
        totals = np.maximum((pulls * factor).sum(axis=1, keepdims=True), 1e-300)
        spreads = self._spreads(pulls * factor, totals)
        terms = [np.zeros((len(y), len(self.columns), N_KNOTS + 1))]
        while True:
            for k in reversed(range(len(terms))):  # the new term, and then the others again
                others = (np.sum(terms, axis=0) - terms[k]).reshape(len(y), -1)
                left = y - factor * (self._slots @ others.T).T
                left -= factor * (pulls * left).sum(axis=1, keepdims=True) / totals
                unexplained = (self.weights[-1] * left[-1] ** 2).sum() / whole
                sums = self._by_shape(self._slots, pulls * left, self.shapes)
                terms[k], chance = self._single_effect(
                    sums, spreads, max(noise * unexplained, 1e-9)
                )
                if k == len(terms) - 1 and (chance < 0.5 or len(terms) == MOST_TERMS):
                    return np.sum(terms, axis=0)
            terms.append(np.zeros_like(terms[0]))

    def by_column(self, values: Floats) -> Floats:
        """(columns, sampled rows), in the last bag."""
        slots = np.arange(N_KNOTS + 1)
        return np.array([np.interp(at, slots, values[-1, k]) for k, at in enumerate(self.places.T)])

    def scores(self, values: Floats) -> Floats:
        """(bags, all rows)."""
        X, threads = self.problem.X, self.problem.threads
        return np.array([self.linear(x).scores(X, threads=threads)[:, 0] for x in values])

    def centred(self, values: Floats) -> Floats:
        """So that every column's effect has a mean of 0."""
        return np.asarray(values - (values * self._shares).sum(axis=-1, keepdims=True))

    def linear(self, values: Floats) -> Linear:
        """From one bag's values. Every effect has a mean of 0."""
        ramps, categories, effects = [], [], [np.empty(0)]
        for column, own, shares in zip(self.columns, values, self._shares, strict=True):
            j, knots = column.feature, column.knots
            if self.n_levels[j]:
                categories.append(j)
                effects.append(np.roll(own - (own * shares).sum(), 1)[: self.n_levels[j] + 1])
                continue
            ramps.append((j, 0, 0, 1, shares[-1], own[-1] - own[0]))  # which marks missing values
            above, rises = 1 - shares[-1] - shares.cumsum(), np.diff(own)
            ramps += [(j, *ends, 0, above[k], rises[k]) for k, ends in enumerate(pairwise(knots))]
        feature, low, high, fill, mean, slopes = np.reshape(ramps, (-1, 6)).T.copy().astype(float)
        category = np.array(categories, np.uint32)
        levels = category, self.n_levels[category], np.concatenate(effects)[:, None]
        arrays = feature.astype(np.uint32), low, high, fill, mean
        return Linear(*arrays, slopes[:, None].copy(), *levels)

    def _by_slot(self, first: Floats, second: Floats) -> "scipy.sparse.csr_array":
        """(rows, slots of all columns), with these numbers in each row's two slots."""
        n_rows, n_columns = first.shape
        below = self._below + np.arange(n_columns, dtype=np.int32) * (N_KNOTS + 1)
        entries = np.dstack([first, second]).ravel(), np.dstack([below, below + 1]).ravel()
        starts = np.arange(n_rows + 1, dtype=np.int32) * 2 * n_columns
        return scipy.sparse.csr_array((*entries, starts), (n_rows, n_columns * (N_KNOTS + 1)))

    @staticmethod
    def _by_shape(slots: "scipy.sparse.csr_array", by_row: Floats, shapes: Floats) -> Floats:
        """(bags, columns, shapes): the sum over the rows of each shape times these numbers."""
        sums = np.ascontiguousarray((slots.T @ by_row.T).T).reshape(-1, len(shapes), N_KNOTS + 1)
        return np.einsum("bcs,cas->bca", sums, shapes)

    def _spreads(self, weights: Floats, totals: Floats) -> Floats:
        """Each shape's squared error about its mean, or infinity if it does not vary."""
        share, shapes = self._fraction, self.shapes
        squares = self._by_shape(self._by_slot((1 - share) ** 2, share**2), weights, shapes**2)
        neighbours = self._by_slot(2 * share * (1 - share), 0 * share)
        squares += self._by_shape(neighbours, weights, shapes * np.roll(shapes, -1, axis=2))
        spreads = squares - self._by_shape(self._slots, weights, shapes) ** 2 / totals[:, None]
        return np.where(spreads > 1e-9 * squares, spreads, np.inf)

    def _single_effect(self, sums: Floats, spreads: Floats, noise: float) -> tuple[Floats, float]:
        """The posterior mean of one term, and the last bag's chance that there is one at all."""
        slopes, sizes = sums / spreads, SIZES * len(self.rows)
        kept = (sizes / (1 + sizes))[:, None, None, None]
        logs = sums * slopes / (2 * noise) * kept + log(1 - kept) / 2
        top = np.maximum(logs.max(axis=(0, 2, 3)), 0)
        odds = self.prior * exp(np.maximum(logs - top[:, None, None], -700))
        some, none = odds.sum(axis=(0, 2, 3)), exp(np.maximum(-top, -700))
        slopes *= (odds * kept).sum(axis=0) / (some + none)[:, None, None]
        return np.einsum("bca,cas->bcs", slopes, self.shapes), some[-1] / (some + none)[-1]
