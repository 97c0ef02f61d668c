"""What `sklearn.inspection.partial_dependence` asks of a regression tree or forest."""

from typing import Any

import numpy as np

from ..data.arrays import Floats
from ..data.tables import Source
from ..engine.recursion import weighted_walk
from ..model.parts import Additive
from .base import Model, fitted_of
from .readers import rows_for_dependence, split_obstacle
from .sklearn_layout import brute_dependence


class Recursion(Model):
    def _compute_partial_dependence_recursion(self, grid: Any, target_features: Any) -> Floats:
        """scikit-learn chooses this by default, so where a walk cannot serve it averages over X."""
        fitted = fitted_of(self)
        X = rows_for_dependence()
        columns = np.asarray(target_features)
        if X is not None:  # whose columns may be in another order, or be more than the model's
            positions = fitted.schema.match(Source(X), type(self).__name__, warn=False)
            column_at = {position: j for j, position in enumerate(positions)}
            columns = np.array([column_at.get(k, -1) for k in columns])
        if (
            isinstance(fitted.combine, Additive)
            and columns.min() >= 0
            and len(set(columns)) == len(columns)
            and not split_obstacle(fitted, columns)
            and np.isfinite(numbers := np.asarray(grid, float)).all()
        ):
            means = weighted_walk(fitted.trees, columns, numbers).T
            return means[0] if len(means) == 1 else means
        if X is None:
            raise ValueError('The recursion cannot serve this model and grid. Use method="brute".')
        return brute_dependence(self, grid, target_features, X)
