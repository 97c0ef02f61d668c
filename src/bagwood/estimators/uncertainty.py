"""Quantiles, and intervals and class sets that are calibrated on out-of-bag rows."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.targets import Floats
from ..engine.bags import Bags
from ..engine.quantiles import LeafTargets, QuantileForest
from ..engine.state import Arrays, require
from ..engine.trees import Trees
from .posteriors import EstimatesNodes
from .recipe import Recipe
from .training import Training

TAILS = np.array([0.1, 0.9])  # the quantiles that give an interval its shape
FLOOR = 0.25  # of the mean error, added to each reach: trees can agree and still be wrong


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Arrays):
    """How far each training row's truth lay from its out-of-bag prediction."""

    scores: Floats  # ascending
    weights: Floats
    floor: Floats  # one number: the least reach of an interval, before it is scaled

    @classmethod
    def of(cls, scores: Floats, weights: Floats | None, floor: float = 0) -> "Calibration":
        """Rows without a score or a weight are left out."""
        weights = np.ones(len(scores)) if weights is None else weights
        rows = np.flatnonzero(~np.isnan(scores) & (weights > 0))
        rows = rows[np.argsort(scores[rows], kind="stable")]
        return cls(scores[rows], weights[rows], np.array([floor], float))

    def check(self, trees: Trees) -> None:
        self.check_forms(scores=("f8", None), floor=("f8", 1))
        self.check_forms(weights=("f8", len(self.scores)))
        numbers = np.concatenate([self.scores, self.weights, self.floor])
        valid = np.isfinite(numbers).all() and (numbers >= 0).all() and self.weights.all()
        require(valid and (self.scores[1:] >= self.scores[:-1]).all(), "calibration scores ascend")

    def threshold(self, coverage: Any) -> float:
        """The conformal quantile: the score that a new row stays within, with this probability."""
        if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
            raise ValueError(f"coverage must lie between 0 and 1, such as 0.9. Got {coverage!r}.")
        if (n := len(self.scores)) == 0:
            raise ValueError(
                "Calibration needs out-of-bag rows, and this model has none. Fit it with "
                "bootstrap=True, or max_samples below the number of rows."
            )
        reached = np.cumsum(self.weights)
        place = reached.searchsorted(float(coverage) * (n + 1) / n * reached[-1] * (1 - 1e-12))
        if place == n:
            warnings.warn(
                f"{n:,} out-of-bag rows can vouch for a coverage of {n / (n + 1):.4g} at most, "
                f"which is used in place of {coverage}.",
                stacklevel=3,
            )
        return float(self.scores[min(place, n - 1)])


class Uncertain(EstimatesNodes):
    uncertainty: bool
    _calibration: Calibration | None = None

    def _calibrated(self, method: str) -> Calibration:
        self._fitted()
        if self._calibration is None:
            raise ValueError(f"{method} needs a forest that was fitted with uncertainty=True.")
        return self._calibration

    def _needs_same_rows(self) -> list[str]:
        return super()._needs_same_rows() + ["uncertainty=True"] * bool(self.uncertainty)

    def _check_plan(self, data: Training, bags: Bags) -> None:
        super()._check_plan(data, bags)
        if self.uncertainty and data.outputs.count > 1:
            raise ValueError("uncertainty=True needs y to have one output.")


class PredictsSets(Uncertain):
    def predict_set(self, X: Any, coverage: float = 0.9) -> NDArray[np.bool_]:
        """Predict a set of classes that holds the true one with a given probability.

        A class is in the set if its probability reaches a threshold, which is calibrated on
        out-of-bag rows. The predicted class always is. Needs ``uncertainty=True``.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
        coverage : float, default=0.9
            The least share of new rows whose set should hold their class.

        Returns
        -------
        ndarray of bool, of shape (n_rows, n_classes)
            Columns follow `classes_`.
        """
        threshold = self._calibrated("predict_set").threshold(coverage)
        shares = self._on_rows(X, self._predictions)
        sets = 1 - shares <= threshold
        sets[np.arange(len(sets)), shares.argmax(axis=1)] = True
        return sets

    def _needs_left_out_rows(self) -> list[str]:
        return super()._needs_left_out_rows() + ["uncertainty=True"] * bool(self.uncertainty)

    def _record(self, recipe: Recipe, out_of_bag: Callable[[], Floats]) -> None:
        super()._record(recipe, out_of_bag)
        self._calibration = None
        if self.uncertainty:
            data = recipe.data
            own = np.take_along_axis(out_of_bag(), data.targets.astype(np.intp), axis=1)[:, 0]
            self._calibration = Calibration.of(np.maximum(1 - own, 0), data.weights)


class PredictsIntervals(Uncertain):
    _quantiles: LeafTargets | None = None

    def predict_quantiles(self, X: Any, quantiles: Any) -> Floats:
        """Predict quantiles of each row's target, as a quantile regression forest.

        They are those of the training targets in the row's leaves, with each tree counting
        equally, and are not calibrated. Needs ``uncertainty=True``.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
        quantiles : float or list of float
            From 0 to 1, in any order.

        Returns
        -------
        ndarray of shape (n_rows, n_quantiles)
        """
        self._calibrated("predict_quantiles")
        levels = np.atleast_1d(quantiles)
        numeric = levels.ndim == 1 and len(levels) and levels.dtype.kind in "fiu"
        if not numeric or not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"quantiles must be numbers from 0 to 1. Got {quantiles!r}.")
        forest, levels = self._quantile_forest(), levels.astype(float)
        return self._on_rows(X, lambda rows: forest.quantiles(rows, levels, self._threads()))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Predict an interval that holds each row's target with a given probability.

        It reaches from the prediction towards the row's own low and high quantiles, scaled by
        one factor that is calibrated on out-of-bag rows. Needs ``uncertainty=True``.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
        coverage : float, default=0.9
            The share of new rows whose interval should hold their target.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The lower and upper ends.
        """
        calibration = self._calibrated("predict_interval")
        scale, forest = calibration.threshold(coverage), self._quantile_forest()

        def ends(rows: Any) -> Floats:
            centre, tails = self._predictions(rows), forest.quantiles(rows, TAILS, self._threads())
            return centre + scale * _reach(centre, tails, calibration.floor[0]) * [-1, 1]

        return self._on_rows(X, ends)

    def _quantile_forest(self) -> QuantileForest:
        targets = self._quantiles
        assert targets is not None
        return self._cached("quantiles", lambda: QuantileForest(self._trees(), targets))

    def _record(self, recipe: Recipe, out_of_bag: Callable[[], Floats]) -> None:
        super()._record(recipe, out_of_bag)
        self._calibration = self._quantiles = None
        if not self.uncertainty:
            return
        data, bags, trees, threads = recipe.data, recipe.bags, self._trees(), self._threads()
        y, weights = data.targets[:, 0], data.weights
        self._quantiles = LeafTargets.collect(trees, data.X, y, weights, bags, threads)
        centre = out_of_bag()
        masks = bags.masks(range(len(trees)), threads)
        tails = self._quantile_forest().quantiles(data.X, TAILS, threads, masks)
        errors = y - centre[:, 0]
        sizes = Calibration.of(np.abs(errors), weights)
        floor = FLOOR * np.average(sizes.scores, weights=sizes.weights) if len(sizes.scores) else 0
        below, above = _reach(centre, tails, floor).T
        reach = np.where(errors < 0, below, above)
        scores = np.abs(errors) / np.where(reach > 0, reach, np.inf)
        self._calibration = Calibration.of(scores, weights, floor)


def _reach(centre: Floats, tails: Floats, floor: float) -> Floats:
    """(rows, 2): how far below and above its prediction each row's distribution goes."""
    return np.maximum((tails - centre) * [-1, 1], 0) + floor
