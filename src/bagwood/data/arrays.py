"""The array types that all packages share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

Matrix: TypeAlias = NDArray[Any] | sparse.csr_array
"""Features as the engine takes them: float32 or float64, with levels as their numbers."""
