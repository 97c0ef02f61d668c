"""Opening a model file."""

import os
from pathlib import Path
from typing import Any

from ..estimators.saving import rebuild
from ..storage import container
from ..storage.checks import reporting_damage


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `model.save` wrote, in this release or any earlier one.

    Loading runs no code from the file, and checks all of it before any of it is used.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator
        Fitted, of the class that was saved. It predicts the same bits.

    Raises
    ------
    ValueError
        If the file is not a model file, or is truncated, damaged, too large or of a newer format.
    """
    path = Path(path)
    content = container.read(path)
    with reporting_damage(str(path)):
        return rebuild(content)
