"""For two classes: the probability from which it pays to act, given what a miss costs."""

import math
from numbers import Real
from typing import NamedTuple, Self

import numpy as np
from sklearn.isotonic import isotonic_regression

from ..data.arrays import Floats
from ..tables.messages import option
from .held_out import HeldOut
from .predictor import Facts


def check_miss_cost(miss_cost: object, n_classes: int) -> None:
    if n_classes != 2:
        raise ValueError(
            f"{option('miss_cost')} needs a target of two classes, and this one has "
            f"{n_classes or 'no'} classes."
        )
    if not (isinstance(miss_cost, Real) and 0 < float(miss_cost) < math.inf):
        raise ValueError(
            f"{option('miss_cost')} must be a number above 0: the false alarms that one miss is "
            f"worth. Got {miss_cost!r}."
        )


class Reliability(NamedTuple):
    """How often the second class really occurs, at some of the probabilities that it is given.

    Both rise. It is centred isotonic regression (Oron and Flournoy, 2017).
    """

    said: Floats
    seen: Floats
    positive: int  # the class that a miss is of

    @classmethod
    def of(cls, held_out: HeldOut) -> Self:
        said, places = np.unique(held_out.scores[:, 1], return_inverse=True)
        weights = np.bincount(places, held_out.data.row_weights)
        rates = np.bincount(places, held_out.data.row_weights * (held_out.truth == 1)) / weights
        rising = isotonic_regression(rates, sample_weight=weights)
        seen, steps = np.unique(rising, return_inverse=True)
        centres = np.bincount(steps, weights * said) / np.bincount(steps, weights)
        return cls(centres, seen, held_out.model.positive)

    def threshold(self, miss_cost: float) -> float:
        """Acting pays where the true chance is over 1 / (1 + the cost of a miss)."""
        chance = (1 if self.positive else miss_cost) / (1 + miss_cost)  # of the second class
        return float(np.interp(chance, self.seen, self.said, left=0, right=1))


def costs(held_out: HeldOut, threshold: float, miss_cost: float) -> Facts:
    """What a threshold does to these rows. A cost is in false alarms, for each row."""
    model = held_out.model
    positive = min(model.positive, len(model.classes) - 1)
    sought, second = held_out.truth == positive, held_out.scores[:, -1]

    def flagged(threshold: float) -> Floats:
        return 1.0 * ((second >= threshold) == positive)

    def cost(flags: Floats | float) -> float:
        return held_out.mean(np.where(sought, miss_cost * (1 - flags), flags))

    found, prevalence = held_out.mean(flagged(threshold) * sought), held_out.mean(sought)
    return {
        "miss_cost": miss_cost,
        "positive": model.classes[positive],
        "threshold": threshold,
        "threshold_class": model.classes[-1],
        "flagged": held_out.mean(flagged(threshold)),
        "recall": found / prevalence if prevalence else np.nan,
        "cost": cost(flagged(threshold)),
        "cost_at_half": cost(flagged(np.nextafter(0.5, 1))),
        "baseline_cost": min(cost(0), cost(1)),
    }
