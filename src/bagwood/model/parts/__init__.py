"""What a fit can leave beside its members. Each part is one file, and saves and checks itself."""

from .blend import Blend
from .boosting import Boosting
from .calibration import Calibration
from .draws import Draws
from .linear import Linear
from .part import Part
from .posteriors import Posteriors
from .quantiles import Quantiles
from .tuning import Tuning

PARTS: tuple[type[Part], ...] = (
    Draws,
    Boosting,
    Posteriors,
    Quantiles,
    Calibration,
    Tuning,
    Blend,
    Linear,
)

__all__ = [
    "PARTS",
    "Blend",
    "Boosting",
    "Calibration",
    "Draws",
    "Linear",
    "Part",
    "Posteriors",
    "Quantiles",
    "Tuning",
]
