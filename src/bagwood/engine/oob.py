"""The kernel's loops over out-of-bag rows: running losses, shuffled columns and tested splits."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Indices, Matrix
from .bags import Masks
from .kernel import core, view_of
from .trees import Trees


class OobPass(NamedTuple):
    """The result of adding the members' out-of-bag predictions one member at a time."""

    scores: Floats  # (rows, width): their mean; NaN for a row that was in every bag
    counts: NDArray[np.int64]  # by row: the members that the mean is of
    first: NDArray[np.int64]  # by row: the first of them, or the number of members
    losses: Floats  # (members, losses of a row): the weighted sum over the rows predicted so far


def oob_pass(
    trees: Trees,
    matrix: Matrix,
    masks: Masks,
    targets: Floats,
    weights: Floats,
    threads: int,
    brier: bool = False,
) -> OobPass:
    """For one output, and weights of at most 1. A loss is a squared error or a wrong class, or
    with `brier` the squared errors of the classes' shares."""
    n_rows = len(targets)
    # Leaves hold values within the targets' range. A power of two costs no precision.
    scale = 2.0 ** (np.frexp(np.ptp(targets[weights > 0]))[1] + 1) if trees.scalar else 1.0 + brier
    sums = np.zeros((n_rows, trees.width))
    losses = np.empty((len(trees), 1))
    counts = np.zeros(n_rows, np.int64)
    first = np.full(n_rows, len(trees), np.int64)
    core.add_oob_losses(
        trees.view, view_of(matrix), masks, targets, weights, scale, brier,
        sums, counts, first, losses, threads,
    )  # fmt: skip
    with np.errstate(invalid="ignore"):
        sums /= counts[:, None]
    return OobPass(sums, counts, first, losses * scale**2)


def find_permuted_leaves(
    trees: Trees, t: int, matrix: Matrix, stride: int, sets: Indices
) -> tuple[NDArray[np.uint32], dict[int, NDArray[np.uint32]]]:
    """The node in tree t of every `stride`-th row, and by set of features the (row, node) of those
    that end elsewhere with the next row's values in that set. The last row only lends."""
    leaves = np.empty(len(range(0, matrix.shape[0] - 1, stride)), np.uint32)
    view, set_of_feature = view_of(matrix), sets.astype(np.uint32)
    return leaves, core.find_permuted_leaves(trees.view, t, view, stride, set_of_feature, leaves)


def find_sides(trees: Trees, t: int, matrix: Matrix, splits: Indices) -> NDArray[np.bool_]:
    """(splits, rows): whether each row would go right at these nodes of tree t."""
    sides = np.empty((len(splits), matrix.shape[0]), bool)
    core.find_sides(trees.view, t, view_of(matrix), splits.astype(np.uint32), sides)
    return sides


class JudgingRows(NamedTuple):
    """The training rows, as they test splits."""

    targets: Floats
    weights: Floats
    unseen_weights: Floats  # by which the rows that one tree left out stand for all
    noise: Floats
    folds: NDArray[np.uint32]


def add_split_evidence(
    trees: Trees,
    values: Floats,
    matrix: Matrix,
    masks: Masks,
    rows: JudgingRows,
    sets: Indices,
    sums: tuple[Floats, Floats, Floats, Floats],
    threads: int,
) -> None:
    """Add how far the splits on each set of features hold for the rows that their trees left out.

    `values` are the leaves'. `sums` are the kernel's `EvidenceSums`.
    """
    leaves = trees.leaves(matrix, threads)
    core.add_split_evidence(
        trees.view, values, trees.leaf_weight, trees.leaf_rows, leaves, masks, rows.targets,
        bool(trees.class_counts), rows.weights, rows.unseen_weights, rows.noise, rows.folds,
        sets.astype(np.uint32), *sums, threads,
    )  # fmt: skip
