"""Make a model of counts or amounts predict the right total."""

import numpy as np

from ...data.arrays import Floats
from ...engine.kernel import log
from .problem import Problem
from .stages import Stage


def shift_for_total(problem: Problem, oob: Floats, linear: Stage) -> float:
    """What to add to a blend with these out-of-bag scores.

    Only Poisson's loss keeps the total by itself. And in a large table the blend's intercept comes
    from the few rows that are out of bag, whose targets may by chance be high or low. The linear
    model barely overfits, so it can measure that luck against all rows. In a small table, a few
    rows sway the total too much for it to be a guide.
    """
    folds, loss, rows = problem.folds, problem.loss, problem.folds.oob_rows
    if len(rows) == len(folds.y):
        return 0
    assert linear.linear
    weights, truth = folds.weights[rows], problem.truth[rows]
    blend = loss.means(oob)
    guide = loss.means(linear.constant + linear.linear.scores(problem.X, threads=problem.threads))
    # The luck counts as far as the linear model's errors are the blend's too.
    ours, its = ((weights * loss.values(means, truth)).sum() for means in (blend, guide[rows]))
    share = ours / its if its > max(ours, 0) else 1
    totals = [(weights * x[:, 0]).sum() for x in (truth, blend, guide[rows])]
    totals += [(folds.weights * x[:, 0]).sum() for x in (problem.truth, guide)]
    if min(totals) == 0:
        return 0
    seen, predicted, guided, all_seen, all_guided = log(np.array(totals))
    return float(seen - predicted + share * ((all_seen - all_guided) - (seen - guided)))
