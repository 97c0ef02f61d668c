"""Opening a model file."""

import os
from typing import IO, Any

from .. import exports
from ..checks import require
from ..format.container import name_of, read
from ..format.model_file import SavedModel, standalone_in
from ..format.versions import reporting_damage
from .base import adopt
from .describing import build


def load(path: str | os.PathLike[str] | IO[bytes]) -> Any:
    """Open a model that `model.save` wrote, in this release or any earlier one.

    Loading runs no code from the file, and checks all of it before any of it is used.

    Parameters
    ----------
    path : str, path or binary file object
        A file object is read from its current position to the end of the model, and left open.

    Returns
    -------
    estimator
        Fitted, of the class that was saved. Its predictions are identical.

    Raises
    ------
    ValueError
        If the file is not a model file, or is truncated, damaged, too large or of a newer format.
    """
    if name := standalone_in(content := read(path, defer_trees=True)):
        with reporting_damage(name_of(path)):
            model = build(name, dict(content["parameters"]))
            model._load(content["state"])
        return model
    saved = SavedModel.of(content, name_of(path))
    with reporting_damage(name_of(path)):
        require(saved.name in exports.ESTIMATORS, "its class is unknown")
        model = build(saved.name, saved.parameters)
        model._check_saved()
        model._check_loaded(saved.fitted)
        adopt(model, saved.fitted, saved.results)
    return model
