"""SHAP values of a network, from some orders of the columns (Štrumbelj and Kononenko, 2014).

They add up exactly, and columns that interact share equally. The orders are fixed, so a row gets
the same values in any batch.
"""

import math
from itertools import permutations

import numpy as np

from ..data.arrays import Floats, Indices, Matrix
from ..data.features import Features
from ..engine.bags import stream
from ..model.parts import Network

ORDERS, FEW_ORDERS = 12, 2  # each is also taken in reverse, so twelve are all of four columns'


def add_network(
    values: Floats,
    network: Network,
    features: Features,
    rows: Matrix,
    background: Matrix | None,
    threads: int,
    *,
    exact: bool,
) -> Floats:
    """Add to the values, or to those of pairs. Returns what the network adds to their base."""
    usual = features.sum_by_column(network.usual)
    if background is None:
        # A column that is not known gives its mean input, which is 0.
        others = np.zeros((1, 1, network.first.slopes.shape[1]))
        base = network.finish(others, threads)[0, 0] + usual.sum(axis=0)
    else:
        usual, base = 0 * usual, network.scores(background, threads).mean(axis=0)
    n_columns, n_others = len(usual), 1 if background is None else background.shape[0]
    orders = _orders(n_columns, n_others, ORDERS if exact else FEW_ORDERS)
    for span in network.spans(rows.shape[0], n_columns + 1):
        effects = network.first.by_column(rows[span], features.columns)
        found = np.zeros((len(effects), *usual.shape))
        for k, some in enumerate(orders):
            if background is not None:
                others = network.first.by_column(background[k : k + 1], features.columns)
            start, moves = others[0].sum(axis=0), effects - others
            found += sum(network.credits(start, moves, x, threads) for x in some) / len(some)
        found = found / n_others - usual
        if values.ndim == 3:
            values[span] += found
            continue
        for of_pairs, moves, of_columns in zip(values[span], effects, found, strict=True):
            pairs = _interactions(network, moves, threads)
            pairs[np.diag_indices(n_columns)] = of_columns - pairs.sum(axis=1)
            of_pairs += pairs
    return np.asarray(base)


def _orders(n_columns: int, n_others: int, count: int) -> list[list[Indices]]:
    """For each row of the background: every order of a few columns, or else a share of `count`."""
    if n_columns < 8 and math.factorial(n_columns) <= 2 * count:
        return [[np.array(x) for x in permutations(range(n_columns)) if x[0] <= x[-1]]] * n_others
    random, each = stream(0, 0), math.ceil(count / n_others)
    return [[random.permutation(n_columns) for _ in range(each)] for _ in range(n_others)]


def _interactions(network: Network, moves: Floats, threads: int) -> Floats:
    """(columns, columns, width) for one row, with a diagonal of 0: half of what two columns add
    together and not apart, on average when no other is known and when all are."""
    pairs = np.zeros((len(moves), len(moves), network.last.shape[1]))
    for start, signed in ((0 * moves[0], moves), (moves.sum(axis=0), -moves)):
        neither, one = (network.finish(x, threads) for x in (start, start + signed))
        for j in range(1, len(moves)):
            both = network.finish(start + signed[j] + signed[:j], threads)
            pairs[j, :j] += (both - one[:j] - one[j] + neither) / 4
    return pairs + pairs.swapaxes(0, 1)
