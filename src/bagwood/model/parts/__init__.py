"""What a fit can leave beside its members. Each part is one file, and saves and checks itself."""

from .boosting import Boosting
from .calibration import Calibration
from .draws import Draws
from .part import Part
from .posteriors import Posteriors
from .quantiles import Quantiles
from .tuning import Tuning

PARTS: tuple[type[Part], ...] = (Draws, Boosting, Posteriors, Quantiles, Calibration, Tuning)

__all__ = ["PARTS", "Boosting", "Calibration", "Draws", "Part", "Posteriors", "Quantiles", "Tuning"]
