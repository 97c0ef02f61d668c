"""Why ensembles work: the error of a vote, and the rows that a bootstrap sample leaves out.

The voting formulas hold for two classes and voters who err independently. Members trained on the
same data never quite do, so a real ensemble gains less than they promise.
"""

import math
from bisect import bisect_left
from numbers import Integral, Real

from scipy.special import betainc

__all__ = ["hoeffding_bound", "majority_vote_error", "oob_fraction", "voters_needed"]

_MOST_VOTERS = 10**12  # bounds the search, as the answer has no limit when the error nears 1/2


def majority_vote_error(n_voters: int, error: float) -> float:
    """Return the probability that a majority vote of independent voters is wrong.

    The vote is wrong when at most ⌊T/2⌋ of the T voters are right, so a tie counts as an error:
    the sum of C(T, k) (1 − ε)^k ε^(T − k) for k from 0 to ⌊T/2⌋.

    Parameters
    ----------
    n_voters : int
        The number of voters T, at least 1.
    error : float
        The probability ε that one voter is wrong, from 0 to 1.

    Returns
    -------
    float
        The error of the vote.

    Examples
    --------
    >>> round(majority_vote_error(21, 0.3), 4)
    0.0264
    """
    n_voters, error = _count("n_voters", n_voters), _probability("error", error)
    most_right = n_voters // 2
    # The binomial tail as a beta integral: it never forms 1 − ε, which would round a tiny ε away.
    return float(betainc(float(n_voters - most_right), float(most_right + 1), error))


def hoeffding_bound(n_voters: int, error: float) -> float:
    """Return Hoeffding's upper bound on `majority_vote_error`, exp(−T (2ε − 1)² / 2).

    Parameters
    ----------
    n_voters : int
        The number of voters T, at least 1.
    error : float
        The probability ε that one voter is wrong, from 0 to 1/2.

    Returns
    -------
    float
        The bound, which falls exponentially with the number of voters.

    Raises
    ------
    ValueError
        If `error` is above 1/2, where the formula bounds nothing.

    Examples
    --------
    >>> round(hoeffding_bound(21, 0.3), 4)
    0.1864
    """
    n_voters, error = _count("n_voters", n_voters), _probability("error", error)
    if error > 0.5:
        raise ValueError(f"Hoeffding's bound holds only for an error of at most 0.5, got {error}.")
    return math.exp(-n_voters * (2 * error - 1) ** 2 / 2)


def voters_needed(error: float, target: float) -> int:
    """Return the least number of voters whose `majority_vote_error` is at most `target`.

    The answer is always odd: a tie counts as an error, so an even vote is never better than the
    same vote with one voter fewer.

    Parameters
    ----------
    error : float
        The probability that one voter is wrong, from 0 to 1.
    target : float
        The highest acceptable error of the vote, from 0 to 1.

    Returns
    -------
    int
        The number of voters.

    Raises
    ------
    ValueError
        If no number of voters reaches the target, or it takes more than 10¹².

    Examples
    --------
    >>> voters_needed(0.3, 0.01)
    31
    """
    error, target = _probability("error", error), _probability("target", target)
    if error <= target:
        return 1
    if error >= 0.5:
        raise ValueError(
            f"No vote reaches target={target}: voting helps only when error is below 0.5, "
            f"got {error}."
        )
    if target == 0:
        raise ValueError(f"No vote reaches target=0 when each voter has error={error}.")
    odd = range(1, _MOST_VOTERS, 2)
    found = bisect_left(odd, True, key=lambda n: majority_vote_error(n, error) <= target)
    if found == len(odd):
        raise ValueError(
            f"error={error} is so close to 0.5 that target={target} takes more than "
            f"{_MOST_VOTERS:,} voters."
        )
    return odd[found]


def oob_fraction(n_rows: int) -> float:
    """Return the expected share of rows that a bootstrap sample leaves out, (1 − 1/m)^m.

    Parameters
    ----------
    n_rows : int
        The number of rows m, at least 1, which is also the number of draws.

    Returns
    -------
    float
        The share, which rises with m towards 1/e, about 36.8%.

    Examples
    --------
    >>> round(oob_fraction(1000), 4)
    0.3677
    """
    n_rows = _count("n_rows", n_rows)
    return math.exp(n_rows * math.log1p(-1 / n_rows)) if n_rows > 1 else 0.0


def _count(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be an integer of at least 1, got {value!r}.")
    return int(value)


def _probability(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be a probability from 0 to 1, got {value!r}.")
    return float(value)
