"""The out-of-bag score of a fit on blocks, from a sample of each block's rows.

Copies of a row are dealt to different blocks, and a member that saw one must not judge another. So
beside its first rows, which are a fair sample, a block gives those whose hash is low. Every copy
of such a row is then at hand, and if there are copies, these rows are scored instead.
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Indices
from ..engine.bags import Bags
from ..engine.copies import hash_rows
from ..fitting.scoring import score
from ..fitting.spec import BaggingSpec
from ..model.fitted import Fitted
from ..model.oob import OobSums
from ..model.training import Training
from .shuffle import Layout

SAMPLE_ROWS = 100_000
SAMPLE_BYTES = 64 << 20


@dataclass(eq=False)
class Sample:
    """Some of a block's rows and, for each of the block's members, which of them it left out."""

    rows: Indices
    X: Any
    targets: Floats
    weights: Floats
    is_first: NDArray[np.bool_]
    is_hashed: NDArray[np.bool_]
    suspect: bool  # whether to look for copies
    left_out: list[NDArray[np.bool_]] = field(default_factory=list)


def count_sampled(layout: Layout) -> int:
    """The score comes from about this many rows of the table."""
    return min(SAMPLE_ROWS, SAMPLE_BYTES // layout.record.itemsize)


def take_sample(block: Training, bags: Bags, share: float) -> Sample:
    n_rows = len(block.targets)
    n_first, hashed = math.ceil(share * n_rows), np.empty(0, np.intp)
    if share:
        keys = hash_rows(block.X) + hash_rows(block.targets, seed=1)
        hashed = np.flatnonzero(keys / 2.0**64 <= share)[: 2 * n_first]
    rows = np.union1d(np.arange(n_first), hashed)
    weights = np.ones(len(rows)) if block.weights is None else block.weights[rows]
    # Among a small share of the distinct rows, those that repeat by nature would look like copies.
    suspect = share == 1 or bags.unit_of_row is not None
    X, targets = block.X[rows], block.targets[rows]
    return Sample(rows, X, targets, weights, rows < n_first, np.isin(rows, hashed), suspect)


def score_samples(
    spec: BaggingSpec,
    fitted: Fitted,
    samples: list[Sample],
    as_read: Callable[[Any], Any],
    threads: int,
) -> float:
    """A member judges a row unless its bag held that row, or a copy of it."""
    X, targets, weights, is_first, is_hashed = (
        np.concatenate([getattr(sample, name) for sample in samples])
        for name in ("X", "targets", "weights", "is_first", "is_hashed")
    )
    hashed, originals = np.flatnonzero(is_hashed), None
    if len(hashed) and any(sample.suspect for sample in samples):
        data = Training(fitted.schema, fitted.task, X, targets, None)
        originals = data.find_originals(hashed, careful=True)
    rows = np.flatnonzero(is_first) if originals is None else hashed
    units = np.arange(len(X))
    if originals is not None:
        units[hashed] = originals
    first, masks = 0, []
    for sample in samples:
        sampled = units[first : (first := first + len(sample.rows))]
        for left_out in sample.left_out:
            unseen = np.ones(len(X), bool)
            unseen[sampled[~left_out]] = False
            masks.append(np.packbits(unseen[units[rows]], bitorder="little"))
    oob = OobSums.masked(fitted.voters, as_read(X[rows]), np.array(masks), threads)
    if gaps := np.count_nonzero(oob.counts == 0):
        warnings.warn(
            f"{gaps:,} of {len(rows):,} sampled rows were in every bootstrap sample. They stay "
            "out of the out-of-bag score; more estimators would predict them.",
            stacklevel=4,
        )
    weights = weights[rows]
    uniform = (weights == weights[0]).all()
    return score(
        spec.oob_score, fitted.task, targets[rows], oob.mean(), None if uniform else weights
    )
