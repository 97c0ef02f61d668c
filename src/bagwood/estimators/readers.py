"""What scikit-learn's arrays cannot say about a model, and so must refuse.

Our classes are registered as scikit-learn's, so shap, `plot_tree` and packages that we never heard
of accept them. They all assume that `x <= threshold` decides a split, and that a forest is the mean
of its trees' `value`. Where that is false, the array raises an error, whoever asks for it.
"""

import sys
from collections.abc import Iterable
from typing import Any

from ..model.combine import MeanOfCounted
from ..model.fitted import Fitted

_SETS_AND_TIMES = {"category": "sets of categories", "date": "dates", "duration": "durations"}


def split_obstacle(fitted: Fitted, features: Iterable[Any]) -> str | None:
    """Why `x <= threshold` on a table of numbers cannot stand for splits on these features."""
    schema = fitted.schema
    for j in map(int, features):
        if j in schema.features.parts:
            column, part = schema.features.parts[j]
            return f"it splits column {schema.label(column)} by its {part}"
        if what := _SETS_AND_TIMES.get(schema.kinds[j]):
            return f"it splits column {schema.label(j)} by {what}"
        if j in schema.origins:
            return f"column {schema.label(j)} holds integers too large for float64"
    return None


def value_obstacle(ensemble: Fitted) -> str | None:
    """The setting under which an ensemble does not predict from its members' `value`."""
    if isinstance(ensemble.combine, MeanOfCounted):
        return 'leaf_estimate="oob"'
    return 'voting="hard"' if ensemble.hard else None


def refusal(array: str, obstacle: str) -> ValueError:
    return ValueError(
        f"tree_.{array} would misdescribe this model, because {obstacle}. Read the tree with "
        "tree_.to_frame(), or use bagwood.export_text, bagwood.plot.tree, bagwood.shap_values or "
        "bagwood.to_onnx."
    )


def rows_for_dependence() -> Any:
    """The X given to scikit-learn's `partial_dependence`, which its recursion does not pass on.
    Without it, a frame whose columns are in another order would get another column's curve."""
    caller = sys._getframe(2)
    while caller.f_back and caller.f_code.co_name != "partial_dependence":
        caller = caller.f_back
    is_theirs = caller.f_globals.get("__name__", "").startswith("sklearn.inspection")
    return caller.f_locals["X"] if is_theirs else None
