"""Pictures of models and their analysis. Each function takes `ax=` and returns the axes."""

from ._charts import comparison, curve, diversity, importance
from ._dependence import partial_dependence
from ._effects import effects
from ._survival import survival
from ._tree import tree

__all__ = [
    "comparison",
    "curve",
    "diversity",
    "effects",
    "importance",
    "partial_dependence",
    "survival",
    "tree",
]
