"""Class sets and intervals, which forests and AutoForest calibrate on out-of-bag rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Matrix
from ..model import uncertainty
from ..model.fitted import Fitted
from ..model.parts import Calibration
from .base import Model, fitted_of, read_rows, threads_of


class PredictsSets(Model):
    def predict_set(
        self, X: Any, coverage: float = 0.9, per_class: bool = False
    ) -> NDArray[np.bool_]:
        """Predict a set of classes that holds the true one with a given probability.

        A class is in the set if its probability reaches a threshold, which is calibrated on
        out-of-bag rows. The predicted class is always included. A forest needs
        ``uncertainty=True``.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
        coverage : float, default=0.9
            The minimum fraction of new rows whose set should hold their class.
        per_class : bool, default=False
            Give each class a threshold of its own, so that the rows of a rare class are covered
            as often as any. The predicted class is then added only to a set that would be empty.

        Returns
        -------
        ndarray of bool, of shape (n_rows, n_classes)
            Columns follow `classes_`.
        """
        if not isinstance(per_class, bool | np.bool_):
            raise ValueError(f"per_class must be True or False. Got {per_class!r}.")
        fitted, rows = calibrated_rows(self, "predict_set", X)
        return uncertainty.predict_set(fitted, rows, coverage, threads_of(self), per_class)


class PredictsIntervals(Model):
    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Predict an interval that holds each row's target with a given probability.

        In a forest, which needs ``uncertainty=True``, it reaches from the prediction towards the
        row's low and high quantiles. In AutoForest it is centred on the prediction, and a small
        forest predicts its size. Either is scaled by one factor, calibrated on out-of-bag rows.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
        coverage : float, default=0.9
            The fraction of new rows whose interval should hold their target.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The lower and upper ends.
        """
        fitted, rows = calibrated_rows(self, "predict_interval", X)
        return uncertainty.predict_interval(fitted, rows, coverage, threads_of(self))


def calibrated_rows(model: Model, method: str, X: Any) -> tuple[Fitted, Matrix]:
    if fitted_of(model).find(Calibration) is None:
        raise ValueError(
            f"{method} needs a forest that was fitted with uncertainty=True"
            + (", and not merged or trimmed since." if model.uncertainty else ".")
        )
    return read_rows(model, X)
