"""y as arrays: numbers as they are, and labels as codes."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import limits
from .arrays import Floats, Indices, is_sparse
from .columns import factorize
from .tables import as_values

MOST_CLASS_CODES = 20  # A target of at most this many whole numbers may hold classes.


def as_table(y: Any, n_rows: int, *, multiple: bool = True, warn: bool = True) -> NDArray[Any]:
    """y as (rows, outputs)."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if is_sparse(y):
        raise ValueError("A sparse y is not supported; pass y.toarray().")
    try:
        array = as_values(y)
    except ValueError as error:
        raise ValueError(
            "The rows of y differ in length. For sets of labels, use MultiLabelBinarizer."
        ) from error
    if (
        array.ndim not in (1, 2)
        or 0 in array.shape[1:]
        or (array.shape[1:] > (1,) and not multiple)
    ):
        wanted = "a 1d or 2d array" if multiple else "a 1d array"
        raise ValueError(f"y should be {wanted}, got an array of shape {array.shape} instead.")
    if len(array) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} rows and {len(array)} targets."
        )
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if warn and array.shape[1:] == (1,):
        from sklearn.exceptions import DataConversionWarning  # predicting needs no scikit-learn

        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Use y.ravel().",
            DataConversionWarning,
            stacklevel=2,
        )
    limits.check(array[0].size if array.ndim == 2 else 1, limits.OUTPUTS, "Outputs of y")
    return array.reshape(n_rows, -1)


def as_numbers(y: NDArray[Any]) -> Floats:
    if y.dtype.kind in "Mm":
        raise ValueError("y holds dates or durations. Convert it to numbers, such as days.")
    if y.dtype == object:
        _refuse_missing(factorize(y.ravel()).codes.reshape(y.shape) < 0)
    try:
        values = np.array(y, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"A regressor needs numbers in y ({error}). Use a classifier.") from error
    _refuse_missing(np.isnan(values))
    if np.abs(values).max() > limits.TARGET_SIZE:
        raise ValueError(f"Input y contains infinity or a value beyond ±{limits.TARGET_SIZE:g}.")
    return values


def as_codes(y: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    """Sorted labels, and each row's place among them."""
    if y.dtype == object:
        levels = factorize(y)
        _refuse_missing(levels.codes < 0)
        try:
            classes, place = np.unique(np.fromiter(levels.distinct, object), return_inverse=True)
        except TypeError as error:
            raise ValueError(f"Unknown label type: y mixes types of labels ({error}).") from error
        codes = place[levels.codes]
    else:
        _refuse_missing(y != y)
        classes, _ = np.unique_counts(y)  # several times quicker than asking for the inverse
        codes = classes.searchsorted(y)
    floats = (x for x in classes.tolist() if isinstance(x, float | np.floating))
    fractional = (x for x in floats if not x.is_integer())
    if (example := next(fractional, None)) is not None:
        raise ValueError(
            "Input y contains infinity."
            if np.isinf(example)
            else f"Unknown label type: y is continuous (it holds {example}). Use a regressor."
        )
    return classes, codes


def _refuse_missing(missing: NDArray[np.bool_]) -> None:
    if missing.any():
        raise ValueError(
            f"Input y contains NaN or another missing value in {np.count_nonzero(missing):,} "
            f"places, first in row {np.nonzero(missing)[0][0]}. Drop those rows."
        )
