"""What a fit can leave beside its members. Each part is one file, and saves and checks itself."""

from .additive import Additive
from .blend import Blend
from .boosting import Boosting
from .calibration import Calibration, ErrorSizes
from .draws import Draws
from .linear import Linear
from .part import Part
from .tuning import Tuning

PARTS: tuple[type[Part], ...] = (Draws, Boosting, Calibration, ErrorSizes, Tuning, Additive, Blend)

__all__ = [
    "PARTS", "Additive", "Blend", "Boosting", "Calibration", "Draws", "ErrorSizes", "Linear",
    "Part", "Tuning",
]  # fmt: skip
