"""How much each prediction would vary over fresh samples. See docs/out-of-bag.md."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..checks import require
from ..data.arrays import Floats
from ..data.raw import take_rows
from ..data.tables import count_rows
from ..engine.bags import Bags, PickedBags
from ..engine.batches import batches
from ..engine.kernel import naming_infinity
from ..estimators.base import read_rows
from .disjoint import FOLDS
from .jackknife import GRID, Jackknife
from .oob_data import OobData

_METHODS = ("disjoint", "infinitesimal", "averaged")
_FEWEST_MEMBERS, _ROUGH = 20, 0.35


def standard_errors(oob: OobData, X: Any, method: str, ratio: Callable[[], Floats]) -> Floats:
    """(rows, width). `ratio` gives `between_over_within`, which is slow and so is kept."""
    require(method in _METHODS, f"method must be one of {_METHODS}, not {method!r}.")
    _check(oob)
    if method == "disjoint":
        require(
            (n_units := sum(oob.bags.stratum_sizes)) >= FOLDS,
            f"standard_error needs at least {FOLDS} rows, or groups of them, not {n_units}.",
        )
        spread = np.concatenate([scores.std(axis=1, ddof=1) for scores in _deviations(oob, X)])
        # A fresh fit also draws fresh bags, and their variance falls with the number of members.
        return spread.reshape(-1, oob.task.width) * np.sqrt(ratio() + 1 / len(oob))
    jackknife = Jackknife(oob.bags, len(oob), method == "averaged")
    errors, doubts = np.hstack([jackknife.estimate(scores) for scores in _deviations(oob, X)])
    if doubts.sum() > _ROUGH * errors.sum():
        warnings.warn(
            f"With only {len(oob):,} estimators, these standard errors are themselves uncertain by "
            f"about {doubts.sum() / errors.sum():.0%}. Raise n_estimators, or leave out method.",
            stacklevel=3,
        )
    return errors.reshape(-1, oob.task.width)


def _deviations(oob: OobData, X: Any) -> Iterator[Floats]:
    """(predictions, members): the members' scores less their mean, for one batch of rows after
    another, so that memory does not grow with the number of rows."""
    fitted, rows = read_rows(oob.model, X)
    members = [oob.members[t : t + 1] for t in range(len(oob))]
    for batch in batches(count_rows(rows), 4 * oob.task.width * max(len(members), GRID)):
        taken = take_rows(rows, np.arange(batch.start, batch.stop))
        with naming_infinity(fitted.schema, taken):
            scores = np.column_stack([member.sums(taken, 1).ravel() for member in members])
        scores = scores - scores[:, :1]  # so that members that agree give exactly 0
        yield scores - scores.mean(axis=1, keepdims=True)


def _check(oob: OobData) -> None:
    require(
        not oob.has_oob_leaves,
        'standard_error does not apply to leaf_estimate="oob", where a tree also learns from '
        "its out-of-bag rows.",
    )
    require(
        len(oob) >= _FEWEST_MEMBERS,
        f"standard_error needs n_estimators of at least {_FEWEST_MEMBERS}, not {len(oob)}.",
    )
    bags = oob.bags
    if isinstance(bags, PickedBags):
        picks = bags.picks
        require(
            len({(fit.seed, number) for fit, number in picks}) == len(picks),
            "standard_error needs independent bootstrap samples, but some of these estimators "
            "have the same one. Merge models that differ in random_state.",
        )
        require(
            len(set(map(_rule, {fit for fit, _ in picks}))) == 1,
            "standard_error needs all bootstrap samples to be drawn alike, but these estimators "
            "were merged from models that differ in bootstrap, max_samples, sampling or "
            "class_weight.",
        )


def _rule(bags: Bags) -> tuple[Any, ...]:
    weights = None if bags.unit_weights is None else bags.unit_weights.tobytes()
    return bags.replace, bags.stratum_sizes, bags.stratum_draws, weights
