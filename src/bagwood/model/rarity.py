"""How much a rare or new level shortens a row's path in an isolation forest.

A tree cannot cut off a level that its bag lacked, though such a row is unlike all that it saw. So
that tree's path is shortened by the surprise of meeting such a level, in bits, since a cut is one.

That is -log2(p + 1 / max_samples), where p is the chance that a row's level is not in a bag. The
column's mean loss is given back to all levels. For a level that training lacked, p is the share of
rows that are alone in their level, and it loses one cut more, all times 1 - p.
"""

from dataclasses import replace

import numpy as np

from ..data.arrays import Floats, Indices, Matrix
from ..data.encoders import UNSEEN
from ..engine.trees import Trees
from ..tasks import Isolation
from .parts import Additive, Linear
from .training import Training


def count_levels(data: Training) -> dict[int, Indices]:
    """For each category, the rows of each of its levels. Rows of weight zero are absent."""
    counts = {}
    for j, levels in sorted(data.schema.levels.items()):
        if levels:
            codes = data.X[:, j] if data.weights is None else data.X[data.weights > 0, j]
            counts[j] = np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(levels))
    return counts


def measure_rarity(trees: Trees, counts: dict[int, Indices]) -> tuple[tuple[float, float], ...]:
    """For each category, the chance that a row's level is not in a bag, and that it is new."""
    if not counts:
        return ()
    chances = []
    for by_level, lacking in zip(counts.values(), _lacking(trees), strict=True):
        total = max(by_level.sum(), 1)
        # By Good and Turing, new levels are as common as the rows that are alone in theirs.
        chances.append(
            (float((by_level * lacking).sum() / total), float((by_level == 1).sum() / total))
        )
    return tuple(chances)


def measure_merged_rarity(trees: Trees, task: Isolation) -> Isolation:
    """For forests of different levels. A level that is usual in one of them is not rare, though
    the others' bags lack it. The rows are gone, so a level weighs as the bags that hold it."""
    chances = []
    for lacking, (_, new) in zip(_lacking(trees), task.rarity, strict=False):
        chances.append((float(np.average(lacking, weights=1 - lacking + 1e-9)), new))
    return replace(task, rarity=tuple(chances))


def as_new_rows(data: Training, rows: Indices, counts: dict[int, Indices]) -> Matrix:
    """Training rows as they would be had training lacked them: a level of one row is unseen."""
    X = data.X[rows]
    for j, by_level in counts.items():
        X[np.isin(X[:, j], np.flatnonzero(by_level == 1)), j] = UNSEEN
    return X


def with_rarity(trees: Trees, task: Isolation) -> Additive:
    """The mean path length and a linear term, in which a level's effect follows the share of bags
    that lack it, and a ramp marks the unseen ones."""
    category = np.flatnonzero(trees.n_levels).astype(np.uint32)
    effects: list[Floats] = []
    slopes = []
    for lacking, (absent, new) in zip(_lacking(trees), task.rarity, strict=True):
        effects += [np.zeros(1), task.surprise(absent) * (absent - lacking)]
        # One cut more puts a new level below the rarest. Where all are new, that means nothing.
        slopes.append([(task.surprise(new) + 1) * (1 - new)])
    ones = np.ones(len(category))
    linear = Linear(
        category, UNSEEN * ones, 0 * ones, ones, ones, np.array(slopes),
        category, trees.n_levels[category], np.concatenate(effects)[:, None],
    )  # fmt: skip
    weights = np.full(len(trees), 1 / len(trees))
    return Additive(trees, weights, is_mean=False, linear=linear, bounds=np.array([0, np.inf]))


def _lacking(trees: Trees) -> list[Floats]:
    """For each category, the share of the bags that lack each of its levels."""
    starts: Indices = trees.level_start[:-1][trees.n_levels > 0]
    return np.split((trees.level_order < 0).mean(axis=0), starts)[1:]
