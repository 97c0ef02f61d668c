"""Stops the shap package from rounding to float32 when it explains one of our models.

scikit-learn rounds X to float32, so shap does too, and given a background it also rounds the
thresholds. We round nothing, so either would send rows down the wrong branch. shap has no option
for this, and so we adjust its explainer while that reads `tree_`.
"""

from copy import copy
from functools import partial
from types import FrameType
from typing import Any

import numpy as np

from ..data.arrays import Floats
from ..model.fitted import Fitted


def keep_float64(caller: FrameType | None, fitted: Fitted) -> None:
    """Does nothing unless the `caller` is part of shap's `TreeExplainer`."""
    while caller and caller.f_globals.get("__name__") == "shap.explainers._tree":
        reader: Any = caller.f_locals.get("self")
        if hasattr(reader, "input_dtype"):
            reader.input_dtype = np.float64
        elif hasattr(reader, "feature_perturbation"):
            if len(fitted.task.class_counts) > 1:
                raise ValueError(
                    "shap would divide this model's probabilities by its number of outputs. "
                    "Use bagwood.shap_values."
                )
            if reader.feature_perturbation == "interventional":
                reader.shap_values = partial(_explain_ranks, reader)
        caller = caller.f_back


def _explain_ranks(explainer: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
    """shap's own `shap_values`, with each number replaced by its rank among its column's
    thresholds. Ranks take the same branches as the numbers, and float32 holds them exactly."""
    import pandas as pd  # which shap requires

    ranked = copy(explainer)
    ranked.model = model = copy(explainer.model)
    model.thresholds = model.thresholds.copy()
    ranked.data = np.array(explainer.data, float)
    rows = pd.DataFrame(X).to_numpy(float, copy=True, na_value=np.nan).reshape(np.shape(X))

    splits = np.flatnonzero(model.children_left >= 0)
    splits = splits[np.argsort(model.features.flat[splits])]
    columns, starts = np.unique(model.features.flat[splits], return_index=True)
    for j, nodes in zip(columns, np.split(splits, starts)[1:], strict=True):
        cuts, ranks = np.unique(model.thresholds.flat[nodes], return_inverse=True)
        model.thresholds.flat[nodes] = ranks
        for table in (ranked.data, rows):
            table[..., j] = _rank(table[..., j], cuts)
    return type(explainer).shap_values(ranked, rows, *args, **kwargs)


def _rank(values: Floats, cuts: Floats) -> Floats:
    return np.where(np.isnan(values), np.nan, np.searchsorted(cuts, values))
