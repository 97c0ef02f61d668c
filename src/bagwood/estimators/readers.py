"""Other packages that read our trees as scikit-learn's, and what they must not be given.

Our classes are registered as scikit-learn's, so shap, `plot_tree` and others accept them. They
then read `tree_` and assume that `x <= threshold` says all. Where it does not, they need an error,
while a user's own program may still read every array. Both ask in the same way, so we tell them
apart by the module that asks. This file alone looks at its callers.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from types import FrameType
from typing import Any

import numpy as np

from ..data.arrays import Floats
from ..engine.nodes import float32_below
from ..engine.trees import Trees
from ..model.combine import MeanOfCounted
from ..model.fitted import Fitted
from .base import Model, fitted_of

_PICTURES = "bagwood.plot.tree or bagwood.export_text"
# By module or package: its name in a message, and our own function for the same job.
_READERS = {
    "sklearn.tree._export": ("scikit-learn", _PICTURES),
    "dtreeviz": ("dtreeviz", _PICTURES),
    "shap": ("shap", "bagwood.shap_values"),
    "treelite": ("Treelite", "bagwood.to_onnx"),
    "skl2onnx": ("skl2onnx", "bagwood.to_onnx"),
}
_SETS_AND_TIMES = {"category": "sets of levels", "date": "dates", "duration": "durations"}


def split_obstacle(fitted: Fitted, columns: Any) -> str | None:
    """Why `x <= threshold` on a table of numbers cannot stand for splits on these columns."""
    schema = fitted.schema
    for j in map(int, columns):
        if j >= len(schema.kinds):
            return "it splits on calendar parts of dates"
        if what := _SETS_AND_TIMES.get(schema.kinds[j]):
            return f"it splits column {schema.label(j)} by {what}"
        if j in schema.origins:
            return f"column {schema.label(j)} holds integers too large for float64"
    return None


def check_members(model: Model) -> bool:
    """For a forest's `estimators_`, whose mean a reader takes to be the forest's prediction.
    Returns whether the caller is a reader."""
    if _reader(caller := sys._getframe(2)) is None:
        return False
    fitted = fitted_of(model)
    if isinstance(fitted.combine, MeanOfCounted):
        _refuse(caller, 'it has leaf_estimate="oob"')
    if fitted.hard:
        _refuse(caller, 'it has voting="hard"')
    if isinstance(trees := fitted.members, Trees) and (
        obstacle := split_obstacle(fitted, trees.used_columns())
    ):
        _refuse(caller, obstacle)
    return True


def check_tree(fitted: Fitted) -> Floats | None:
    """For `tree_`. Returns the thresholds that the caller must get, if not the usual ones."""
    caller = sys._getframe(2)
    if (reader := _reader(caller)) is None:
        return None
    if obstacle := split_obstacle(fitted, fitted.trees.used_columns()):
        _refuse(caller, obstacle)
        return fitted.trees.nodes["threshold"]  # for the trial of shap.Explainer
    if reader[0] == "shap":
        return _prepare_shap(fitted, caller)
    nodes = fitted.trees.nodes
    at_zero = (nodes["threshold"][nodes["left"] > 0] == 0).any()  # or it is drawn as "<= -0.0"
    return nodes["threshold"] if at_zero and reader[1] == _PICTURES else None


def rows_for_dependence() -> Any:
    """The X given to scikit-learn's `partial_dependence`, which its recursion does not pass on."""
    for frame in _within(sys._getframe(2), "sklearn.inspection"):
        if frame.f_code.co_name == "partial_dependence":
            return frame.f_locals["X"]
    return None


def _prepare_shap(fitted: Fitted, caller: FrameType) -> Floats | None:
    """shap rounds X to float32 because scikit-learn does. We do not, so neither must shap."""
    if len(fitted.task.class_counts) > 1:
        _refuse(caller, "shap would divide its probabilities by the number of outputs")
    selves = (frame.f_locals.get("self") for frame in _within(caller, "shap"))
    if (
        ensemble := next((x for x in selves if hasattr(x, "fully_defined_weighting")), None)
    ) is None:
        _refuse(caller, "this version of shap would round its input to float32")
        return None
    ensemble.input_dtype = np.float64
    if ensemble.data is None:
        return None
    # With a background, shap rounds the thresholds too. So each becomes the float32 below it, or
    # the one above if a short decimal, which may well be in the data, lies between the two.
    tree = fitted.trees
    exact = tree.nodes["threshold"]
    below = float32_below(exact)
    if fitted.schema.dtype != "float32":
        with np.errstate(over="ignore"):
            decimal = exact.astype(np.float32).astype(str).astype(float)
        below = np.where((below < decimal) & (decimal < exact), np.nextafter(below, np.inf), below)
    rounded = tree.nodes.copy()
    is_split = rounded["left"] > 0
    rounded["threshold"][is_split] = np.nextafter(below.astype(float), np.inf)[is_split]
    background = fitted.schema.encode(np.asarray(ensemble.data), warn=False)
    if (replace(tree, nodes=rounded).leaves(background, 1) != tree.leaves(background, 1)).any():
        _refuse(caller, "its splits part background rows that float32 cannot tell apart")
    return below.astype(float)


def _refuse(caller: FrameType, obstacle: str) -> None:
    # shap.Explainer first tries the model and hides any error. The second time, ours is shown.
    trying = "supports_model_with_masker" in (x.f_code.co_name for x in _within(caller, "shap"))
    if (reader := _reader(caller)) and not trying:
        raise ValueError(
            f"{reader[0]} would misread this model, because {obstacle}. Use {reader[1]}."
        )


def _reader(frame: FrameType) -> tuple[str, str] | None:
    return next((reader for name, reader in _READERS.items() if _is_in(frame, name)), None)


def _within(frame: FrameType | None, package: str) -> Iterator[FrameType]:
    """The frame and its callers, for as long as they belong to the package."""
    while frame and _is_in(frame, package):
        yield frame
        frame = frame.f_back


def _is_in(frame: FrameType, package: str) -> bool:
    return f"{frame.f_globals.get('__name__')}.".startswith(f"{package}.")
