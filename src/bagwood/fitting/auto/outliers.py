"""Keep a wild target, such as a slip of the keyboard, from spoiling every prediction."""

from dataclasses import replace

import numpy as np

from ...model.training import Training

MOST_WILD, ROWS_EACH = 3, 50  # at each end. More may be a pattern that can be learnt.
WILD = 5  # times the range of the other targets, beyond that range


def tame_targets(data: Training) -> Training:
    """The data with any wild targets moved to the nearest that is not.

    Under squared error, one such row would outweigh all the others together.
    """
    y = data.targets[:, 0]
    known = np.sort(y if data.weights is None else y[data.weights > 0])
    count = min(MOST_WILD, len(known) // ROWS_EACH)
    low, high = known[count], known[-1 - count]
    beyond = WILD * (high - low)
    tame = known[(known >= low - beyond) & (known <= high + beyond)]
    if low == high or len(tame) == len(known):
        return data
    return replace(data, targets=data.targets.clip(tame[0], tame[-1]))
