"""The array types that all packages share."""

import sys
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy import sparse

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

Matrix: TypeAlias = Union[NDArray[Any], "sparse.csr_array"]
"""Features as the engine takes them: float32 or float64, with levels as their numbers."""


def is_instance(value: Any, module: str, name: str) -> bool:
    """Imports nothing: no value has a class of a module that was never imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_sparse(X: Any) -> bool:
    return is_instance(X, "scipy.sparse", "sparray") or is_instance(X, "scipy.sparse", "spmatrix")


def as_dense(matrix: Matrix) -> NDArray[Any]:
    """An array is returned as it is, without a copy."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def float_type(dtypes: Any) -> type[np.floating[Any]]:
    """float32 where it holds all these types exactly."""
    return np.float32 if all(np.can_cast(x, np.float32) for x in set(dtypes)) else np.float64
