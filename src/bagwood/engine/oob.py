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
    trees: Trees, t: int, matrix: Matrix
) -> tuple[NDArray[np.uint32], dict[int, NDArray[np.uint32]]]:
    """Each row's node in tree t, and by column the (row, node) of those that end elsewhere with
    the next row's value in that column. The last row only lends its values."""
    leaves = np.empty(matrix.shape[0] - 1, np.uint32)
    return leaves, core.find_permuted_leaves(trees.view, t, view_of(matrix), leaves)


def split_evidence(
    tree: Trees,
    values: Floats,
    leaves: Indices,
    targets: Floats,
    weights: Floats,
    noise: Floats,
    folds: Indices,
    slots: NDArray[np.uint32],
    sums: Floats,
) -> None:
    """Add to `sums[0]`, by each feature's slot and each row's fold, how far the splits of one tree
    hold for these rows, and to `sums[1]` the same for their `noise`. `values` are its leaves'."""
    core.add_split_evidence(
        tree.view, values, tree.leaf_weight, tree.leaf_rows, leaves.astype(np.uint32), targets,
        bool(tree.class_counts), weights, noise, folds.astype(np.uint32), slots, sums,
    )  # fmt: skip
