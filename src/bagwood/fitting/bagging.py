"""Forests and Bagging: independent members on their own bags, scored on the rows they left out."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..checks import State
from ..data.arrays import Floats
from ..engine.bags import Bags
from ..engine.leaf_rows import LeafRows
from ..engine.node_estimates import leave_one_out
from ..engine.oob_leaves import OobLeaves
from ..engine.quantiles import LeafTargets
from ..engine.trees import Trees
from ..model.fitted import Fitted
from ..model.learners import Members, join, trees_of
from ..model.oob import OobSums
from ..model.parts import Draws, Tuning
from ..model.training import Training
from .plan import FitPlan, Make, TreePlan, make_members
from .scoring import score
from .settings import weigh_classes
from .spec import BaggingSpec
from .tuning import grow_enough, tune, with_settings
from .uncertainty import calibrate_intervals, calibrate_sets


def fit_bagging(
    spec: BaggingSpec,
    plan: FitPlan,
    kept: Fitted | None,
    threads: int,
    verbose: bool,
    make: Make | None = None,
) -> tuple[Fitted, State]:
    """The model, and its `oob_score_` and the like. A warm start extends the `kept` model."""
    grow = partial(make_members, threads=threads, verbose=verbose, make=make)
    data, draws = plan.data, _draws(spec, plan, kept, threads)
    predict_oob = partial(oob_sums, spec, data, plan.bags, threads)

    tunings = []
    if spec.tuned:
        assert isinstance(plan, TreePlan)
        size = None if isinstance(spec.n_estimators, str) else spec.n_estimators
        tuning = kept.find(Tuning) if kept else None  # a warm start keeps the earlier choice
        tuning = tuning or tune(plan, spec.tuned, size, partial(grow, label="Tuning"), predict_oob)
        plan = with_settings(plan, {name: tuning.chosen[name] for name in spec.tuned})
        tunings.append(tuning)

    # This fit's settings decide whether the kept trees are filled with these again.
    members = [kept.members.without(OobLeaves, LeafTargets)] if kept else []
    if isinstance(spec.n_estimators, str):
        members += grow_enough(plan, grow, predict_oob, *members)
    elif numbers := numbers_wanted(spec.n_estimators, sum(map(len, members))):
        members.append(grow(plan, numbers))
    fitted = Fitted(data.schema, data.task, join(members), hard=spec.hard)
    if kept and (origins := kept[Draws].origins):
        added = range(len(origins), len(fitted.members))
        draws = Draws.gather([*origins, *map(draws.origin, added)])
    fitted = fitted.with_parts(draws, *tunings)

    if spec.oob_leaves:
        fitted = replace(fitted, members=_with_oob_leaves(spec, plan, fitted.trees, threads))
    if not (spec.oob_score or spec.uncertainty):
        return fitted, {}
    scores = predict_oob(fitted.members, 0).mean()
    if spec.uncertainty == "sets":
        fitted = calibrate_sets(fitted, data, scores)
    if spec.uncertainty == "intervals":
        assert isinstance(plan, TreePlan)
        fitted = calibrate_intervals(fitted, plan, scores, threads)
    return fitted, _oob_results(spec, data, scores) if spec.oob_score else {}


def oob_rows(
    spec: BaggingSpec, data: Training, bags: Bags, threads: int, trees: Trees, first: int = 0
) -> LeafRows:
    """Those that each of these trees left out, from member `first`."""
    members = range(first, first + len(trees))

    def find_leaves(batch: slice) -> NDArray[np.int32]:
        return trees[batch].leaves(data.X, threads, bags.masks(members[batch], threads))

    weights = bags.oob_weights(weigh_classes(spec.learner, data, data.weights))
    return LeafRows(members, find_leaves, data.targets, weights, bags, threads)


def oob_sums(
    spec: BaggingSpec, data: Training, bags: Bags, threads: int, members: Members, first: int
) -> OobSums:
    """Of consecutive members, from number `first`."""
    if spec.oob_leaves:
        trees = trees_of(members)
        rows = oob_rows(spec, data, bags, threads, trees, first)
        return OobSums.of(leave_one_out(trees, rows, hard=spec.hard), bags.n_rows, data.task.width)
    masks = bags.masks(range(first, first + len(members)), threads)
    return OobSums.masked(members.hard if spec.hard else members, data.X, masks, threads)


def _draws(spec: BaggingSpec, plan: FitPlan, kept: Fitted | None, threads: int) -> Draws:
    """Without the bags, if a warm start keeps members that were drawn otherwise."""
    bags, fingerprint = plan.bags, plan.data.fingerprint(threads)
    if kept:
        old = kept[Draws]
        if plan.column_draw != old.column_draw:
            raise ValueError("max_features and bootstrap_features cannot change in a warm start.")
        if old.origins:  # each of these members keeps its own bag
            if needs := spec.needing_same_rows():
                raise ValueError(f"{needs[0]} cannot be used to add to a merged model.")
        elif not (
            old.bags
            and old.fingerprint
            and old.fingerprint.difference(fingerprint, kept.schema) is None
            and np.array_equal(old.bags.counts(0), bags.counts(0))
        ):
            if needs := spec.needing_same_rows():
                raise ValueError(
                    f"{needs[0]} needs a warm start to keep the same data and sampling."
                )
            return Draws(bags.seed, plan.column_draw)
    return Draws(bags.seed, plan.column_draw, bags, fingerprint)


def numbers_wanted(n_estimators: int, have: int) -> range:
    if n_estimators < have:
        raise ValueError(
            f"n_estimators={n_estimators} must be at least the {have} estimators already "
            "fitted when warm_start=True."
        )
    if n_estimators == have:
        warnings.warn(
            "Warm-start fitting without increasing n_estimators does not fit new trees.",
            stacklevel=5,
        )
    return range(have, n_estimators)


def _with_oob_leaves(spec: BaggingSpec, plan: FitPlan, trees: Trees, threads: int) -> Trees:
    data = plan.data
    trees = trees.filled(OobLeaves, oob_rows(spec, data, plan.bags, threads, trees))
    if not trees.get(OobLeaves).rows.any():
        raise ValueError(
            'leaf_estimate="oob" found no out-of-bag row: every tree drew every sample '
            f"(n_samples={len(data.targets)})."
        )
    return trees


def _oob_results(spec: BaggingSpec, data: Training, scores: Floats) -> State:
    if gaps := np.count_nonzero(np.isnan(scores[:, 0])):
        warnings.warn(
            # It begins as scikit-learn's does, for the filters that users have written.
            f"Some inputs do not have OOB scores: {gaps:,} of {len(scores):,} rows were in every "
            "bootstrap sample. They get NaN and stay out of the score; more estimators would "
            "predict them.",
            stacklevel=5,
        )
    return {
        "oob_score_": score(spec.oob_score, data.task, data.targets, scores, data.weights),
        data.task.oob_attribute: data.task.as_oob(scores),
    }
