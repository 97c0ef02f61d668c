"""The voting formulas, against exact arithmetic and simulation."""

import doctest
import math
from fractions import Fraction
from itertools import count

import numpy as np
import pytest

from bagwood import theory
from bagwood.theory import hoeffding_bound, majority_vote_error, oob_fraction, voters_needed


def exact_error(n_voters, error):
    wrong = Fraction(error)
    return sum(
        math.comb(n_voters, k) * (1 - wrong) ** k * wrong ** (n_voters - k)
        for k in range(n_voters // 2 + 1)
    )


@pytest.mark.parametrize("n_voters", [1, 2, 3, 4, 11, 24, 101, 200])
@pytest.mark.parametrize("error", [0, 1e-20, 0.01, 0.3, 0.499, 0.5, 0.7, 1])
def test_vote_error_is_the_binomial_sum(n_voters, error):
    expected = float(exact_error(n_voters, error))
    assert majority_vote_error(n_voters, error) == pytest.approx(expected, rel=1e-11, abs=0)


@pytest.mark.parametrize(("n_voters", "error"), [(5, 0.3), (10, 0.4), (25, 0.35), (8, 0.6)])
def test_vote_error_matches_simulated_votes(n_voters, error):
    right = np.random.default_rng(0).random((200_000, n_voters)) >= error
    lost = 2 * right.sum(axis=1) <= n_voters
    assert majority_vote_error(n_voters, error) == pytest.approx(lost.mean(), abs=0.004)


@pytest.mark.parametrize("error", [0.49, 0.499, 0.5, 0.5005])
def test_a_million_voters(error):
    n = 10**6
    log_terms = (
        math.lgamma(n + 1)
        - math.lgamma(k + 1)
        - math.lgamma(n - k + 1)
        + k * math.log1p(-error)
        + (n - k) * math.log(error)
        for k in range(n // 2 - 10_000, n // 2 + 1)  # twenty standard deviations
    )
    expected = math.fsum(map(math.exp, log_terms))
    assert majority_vote_error(n, error) == pytest.approx(expected, rel=1e-7, abs=0)


def test_hoeffding_bound_is_its_formula_and_bounds_the_error():
    assert hoeffding_bound(50, 0.3) == pytest.approx(math.exp(-4))
    assert hoeffding_bound(7, 0.5) == 1
    for n_voters in [1, 2, 9, 100, 10**6]:
        for error in np.linspace(0, 0.5, 26):
            assert majority_vote_error(n_voters, error) <= hoeffding_bound(n_voters, error)


@pytest.mark.parametrize("error", [0, 0.05, 0.25, 0.375])
@pytest.mark.parametrize("target", [1, 0.375, 0.3, 0.1, 0.01, 0.001])
def test_voters_needed_is_the_least_of_all_sizes_odd_or_even(error, target):
    expected = next(n for n in count(1) if exact_error(n, error) <= target)
    assert voters_needed(error, target) == expected


def test_voters_needed_at_the_edges():
    assert voters_needed(0, 0) == voters_needed(0.5, 0.5) == voters_needed(0.8, 0.9) == 1
    assert voters_needed(0.3, majority_vote_error(15, 0.3)) == 15
    n = voters_needed(0.499, 1e-6)
    assert n > 10**6
    assert majority_vote_error(n, 0.499) <= 1e-6 < majority_vote_error(n - 2, 0.499)


@pytest.mark.parametrize("n_rows", [1, 2, 3, 10, 1000])
def test_oob_fraction_is_exact(n_rows):
    expected = float((1 - Fraction(1, n_rows)) ** n_rows)
    assert oob_fraction(n_rows) == pytest.approx(expected, rel=1e-14)


def test_oob_fraction_matches_simulated_bags_and_its_limit():
    bags = np.random.default_rng(0).integers(20, size=(20_000, 20))
    left_out = np.mean([1 - len(set(bag)) / 20 for bag in bags.tolist()])
    assert oob_fraction(20) == pytest.approx(left_out, abs=0.002)
    assert oob_fraction(10**18) == pytest.approx(1 / math.e, rel=1e-14)


def test_numpy_scalars_are_numbers():
    assert majority_vote_error(np.uint8(255), np.float32(0.25)) == majority_vote_error(255, 0.25)


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        (majority_vote_error, (0, 0.3), "n_voters"),
        (majority_vote_error, (2.5, 0.3), "n_voters"),
        (majority_vote_error, (True, 0.3), "n_voters"),
        (majority_vote_error, (3, 30), "error"),
        (majority_vote_error, (3, math.nan), "error"),
        (majority_vote_error, (3, "0.3"), "error"),
        (hoeffding_bound, (3, -0.1), "error"),
        (hoeffding_bound, (3, 0.51), "at most 0.5"),
        (voters_needed, (0.3, -1), "target"),
        (voters_needed, (0.3, 0), "target=0"),
        (voters_needed, (0.5, 0.1), "below 0.5"),
        (voters_needed, (1, 0.99), "below 0.5"),
        (voters_needed, (0.5 - 1e-12, 0.01), "more than"),
        (oob_fraction, (0,), "n_rows"),
    ],
)
def test_bad_arguments_are_named(function, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        function(*arguments)


def test_docstring_examples():
    failed, attempted = doctest.testmod(theory)
    assert (failed, attempted) == (0, len(theory.__all__))
