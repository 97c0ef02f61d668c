"""What a fit can leave beside its members. Each part is one file, and saves and checks itself."""

from .adaboost import AdaBoostWeights
from .additive import Additive
from .blend import Blend
from .calibration import Calibration, ErrorSizes
from .draws import Draws
from .linear import Linear as Linear
from .network import Network as Network
from .part import Part
from .study import Study
from .threshold import Threshold
from .tuning import Tuning

PARTS: tuple[type[Part], ...] = (
    Draws,
    AdaBoostWeights,
    Calibration,
    ErrorSizes,
    Tuning,
    Additive,
    Blend,
    Threshold,
    Study,
)
