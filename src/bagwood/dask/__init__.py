"""Fit and predict on a Dask cluster. Needs the `dask` extra."""

try:
    import distributed  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "Working on a cluster needs Dask: pip install 'bagwood[dask]'.", name=error.name
    ) from error

from .fitting import fit
from .predicting import predict, predict_proba

__all__ = ["fit", "predict", "predict_proba"]
