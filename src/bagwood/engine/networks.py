"""Small neural networks: see src/core/boost/network.hpp and src/core/predict/layers.hpp."""

import math

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Indices
from .bags import stream
from .booster import stalled
from .folds import Folds
from .kernel import core
from .losses import Loss

BATCH_ROWS, LEAST_STEPS = 32, 600
_LANES = 8  # the kernel's sizes are multiples of this


def train_networks(
    folds: Folds,
    loss: Loss,
    values: NDArray[np.float32],
    terms: Indices,
    *,
    n_terms: int,
    units: int,
    epochs: float,
    seed: int,
    threads: int,
) -> list[Floats]:
    """Each layer's parameters, (bags, inputs, outputs), at the least out-of-bag loss.

    The first layer's inputs are the terms. A row's `values` belong to terms 0, 1, 2 and so on, and
    it has a 1 for each of its `terms`. Term 0 is the intercept, as is a later layer's last input.
    """
    n_bags, dense, random = folds.n_bags, values.shape[1], stream(seed, 0)
    shapes = (_padded(n_terms), units), (units + 1, units), (units + 1, _padded(loss.width))
    first, middle, last = (np.zeros((n_bags, *shape), np.float32) for shape in shapes)
    # Each unit's input starts with a spread near 1, and the scores start as the prior.
    spread = math.sqrt(np.square(values[:, 1:]).sum(dtype=float) / len(values) + terms.shape[1])
    first[:, :dense] = random.uniform(-1, 1, (n_bags, dense, units))
    first[:, 1:] *= math.sqrt(3) / max(spread, 1)
    middle[:] = random.uniform(-1, 1, middle.shape) * math.sqrt(3 / units)
    last[:, -1, : loss.width] = loss.prior(folds.y, folds.weights)
    best = np.hstack([x.reshape(n_bags, -1) for x in (first, middle, last)])
    states = np.stack([best, best, 0 * best, 0 * best], axis=1)
    rows = values, terms.astype(np.uint32), first.shape[1], folds.view(loss)

    def train(start: int, end: int, penalty: float) -> float:
        by_bag = np.empty(n_bags)
        core.fit_networks(*rows, units, start, end, penalty, seed, states, by_bag, threads)
        return float(by_bag.sum())

    epoch = int(np.count_nonzero(folds.fold)) // BATCH_ROWS
    done, most_steps = 0, max(round(epochs * epoch), LEAST_STEPS)
    losses = [train(0, 0, 0)]
    while done < most_steps and min(losses) > 0 and not stalled(losses):
        end = min(done + max(24, epoch // 2, done // 4), most_steps)
        # The less noise is left, the less the parameters are held back.
        found = train(done, end, math.sqrt(min(losses) / losses[0]))
        if found < min(losses):
            best = states[:, 0].copy()
        losses.append(found if found < math.inf else math.inf)
        done = end
    parts = np.split(best.astype(float), np.cumsum([first[0].size, middle[0].size]), axis=1)
    layers = [x.reshape(n_bags, *shape) for x, shape in zip(parts, shapes, strict=True)]
    return [layers[0][:, :n_terms], layers[1], layers[2][:, :, : loss.width]]


def run_layers(
    inputs: Floats, biases: Floats, middle: Floats, last: Floats, threads: int
) -> Floats:
    """From (..., bags x units), each bag's scores: (..., bags, width)."""
    scores = np.empty((math.prod(inputs.shape[:-1]), *last.shape[:2]))
    core.run_layers(np.ascontiguousarray(inputs), biases, middle, last, scores, threads)
    return scores.reshape(*inputs.shape[:-1], *last.shape[:2])


def _padded(count: int) -> int:
    return -(-count // _LANES) * _LANES
