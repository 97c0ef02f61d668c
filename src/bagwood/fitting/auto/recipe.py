"""The components that AutoForest fits, and the one additive model that it makes of them.

A stage is a bagged linear model, network or booster. A component is a sum of stages,
each of which learnt what the one before had missed. docs/auto-forest.md gives the evidence.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...checks import State
from ...data.arrays import Floats
from ...engine.links import LOG
from ...engine.nodes import shares
from ...engine.trees import Trees
from ...model.bounds import natural_bounds
from ...model.fitted import Fitted
from ...model.parts import Additive, Blend, Calibration, ErrorSizes, Linear
from ...model.training import Training
from ...progress import progress_bar
from ..scoring import score
from ..settings import constraints
from .blending import Weighed, weigh
from .linear import fit_linear
from .network import fit_network
from .outliers import tame_targets
from .problem import Problem
from .stages import Shape, Stage, boost, grow_forest
from .total import shift_for_total
from .words import fit_words

RANDOM_BOOSTER = Shape(random_cuts=True, column_share=0.6, min_leaf_rows=2, l2=1, max_leaves=32)
BEST_BOOSTER = Shape(random_cuts=False, column_share=0.5, min_leaf_rows=3, l2=4, max_leaves=16)
SLOW_BOOSTER = replace(BEST_BOOSTER, slowness=2)
MANY_ROWS = 6000  # with fewer, the slow booster gains nothing
N_ERROR_TREES, N_COMPONENTS = 40, 5
FLOOR = 0.25  # of the mean error, added to the size that is predicted for each

Component = tuple[str, tuple[Stage, ...]]


def fit_auto(
    data: Training,
    groups: Any,
    seed: int,
    threads: int,
    verbose: bool,
    power: float,
    monotonic: Any,
) -> tuple[Fitted, State]:
    """The model, and its out-of-bag results."""
    if np.isinf(data.X if isinstance(data.X, np.ndarray) else data.X.data).any():
        raise data.schema.infinity_error(data.X)
    tame = data if power or data.task.classifies else tame_targets(data)
    problem = Problem.of(tame, groups, seed, threads, power)
    problem = replace(problem, monotonic=constraints(monotonic, data))
    components: list[Component] = []
    with progress_bar("Fitting components", N_COMPONENTS + 1, verbose) as update:
        if data.schema.texts:
            data, problem, words = fit_words(data, problem)
            components.append(("words", (words,)))
        for done, component in enumerate(_fit_components(problem), 1):
            components.append(component)
            update(done)
        y = data.targets[problem.rows, 0]
        fitted, oob = assemble(data, problem, components, _bounds_of_scores(problem, y))
        if problem.loss.classifies:
            fitted, scores = _calibrate_sets(fitted, problem, oob)
        else:
            fitted, scores = _calibrate_intervals(fitted, problem, oob, y)
        update(N_COMPONENTS + 1)
    everyone = np.full((len(data.targets), data.task.width), np.nan)
    everyone[problem.rows[problem.folds.oob_rows]] = scores
    return fitted, {
        "oob_score_": score(None, data.task, data.targets, everyone, data.weights),
        data.task.oob_attribute: data.task.as_oob(everyone),
    }


def _fit_components(problem: Problem) -> Iterator[Component]:
    prior = Stage(np.tile(problem.prior, (len(problem.folds.oob_rows), 1)), problem.prior)
    booster = boost(problem, BEST_BOOSTER, problem.seed_for(11), problem.prior)
    yield "best-cut booster", (prior, booster)

    smooth = {"linear": fit_linear(problem)}
    yield "linear", (smooth["linear"][0],)
    if network := fit_network(problem):
        smooth["network"] = network
        yield "network", (network[0],)
    if network and len(problem.rows) > MANY_ROWS:
        booster = boost(problem, SLOW_BOOSTER, problem.seed_for(12), network[1])
        yield "network + best-cut booster", (network[0], booster)

    name = min(smooth, key=lambda name: _loss(problem, smooth[name][0].oob))
    start, by_bag = smooth[name]
    booster = boost(problem, RANDOM_BOOSTER, problem.seed_for(10), by_bag)
    yield f"{name} + random-cut booster", (start, booster)


def _bounds_of_scores(problem: Problem, y: Floats) -> Floats | None:
    """Halfway from the targets to their natural bounds, so that no price is predicted to be 0."""
    if problem.loss.classifies:
        return None
    ends = np.array([y.min(), y.max()])
    bounds = ends + (natural_bounds(y) - ends) / 2
    if problem.loss.link is LOG:  # or a few large terms together would give a wild product
        bounds = bounds.clip(problem.scale * 1e-13, 2 * ends[1])
    return problem.loss.link.sums(bounds)


def assemble(
    data: Training,
    problem: Problem,
    components: list[Component],
    bounds: Floats | None,
    weigh: Callable[[Problem, Floats], Weighed] = weigh,
) -> tuple[Fitted, Floats]:
    """The blend as a model, and its out-of-bag scores on the problem's scale."""
    scores = np.stack([sum(stage.oob for stage in stages) for _, stages in components])
    weighed = weigh(problem, scores)
    centre, scale = problem.sums_of_scores
    weight_of: dict[Stage, float] = {}
    for weight, (_, stages) in zip(weighed.weights, components, strict=True):
        for stage in stages:
            weight_of[stage] = weight_of.get(stage, 0) + weight

    intercept = weighed.intercept + sum(w * stage.constant for stage, w in weight_of.items())
    if problem.loss.link is LOG:
        oob = weighed.intercept + np.einsum("a,aik->ik", weighed.weights, scores)
        intercept += shift_for_total(problem, oob, *dict(components)["linear"])
    amounts = np.zeros(problem.X.shape[1])
    for stage, weight in weight_of.items():
        if weight > 0 and (used := stage.amounts()) is not None:
            amounts += weight * stage.oob.std(axis=0).mean() * shares(used)
    forests = [(x.trees, w * x.tree_weight * scale) for x, w in weight_of.items() if x.trees]
    forests = [(trees, w) for trees, w in forests if w > 0] or [(forests[0][0][:1], 0)]
    linears = [_scaled(x.linear, w * scale) for x, w in weight_of.items() if x.linear]
    networks = [x.network.times(w * scale) for x, w in weight_of.items() if x.network and w]
    additive = Additive(
        Trees.join([trees for trees, _ in forests]),
        np.repeat([float(w) for _, w in forests], [len(trees) for trees, _ in forests]),
        problem.loss.link,
        is_mean=False,
        linear=Linear.join(linears),
        intercept=centre + scale * intercept,
        bounds=bounds,
        network=networks[0] if networks else None,
    )
    names = [name for name, _ in components]
    losses = [_loss(problem, oob) for oob in scores]
    blend = Blend(names, weighed.shares, np.array(losses), shares(amounts))
    return Fitted(data.schema, data.task, additive.members).with_parts(additive, blend), weighed.oob


def _scaled(linear: Linear, factor: float) -> Linear:
    if factor == 0:
        return replace(linear, **{name: values[:0] for name, values in linear.pack().items()})
    # Stored by row, as a loaded model's are: the layout sets the order in which NumPy adds.
    slopes, effects = (
        np.ascontiguousarray(x * factor) for x in (linear.slopes, linear.level_effects)
    )
    return replace(linear, slopes=slopes, level_effects=effects)


def _loss(problem: Problem, scores: Floats) -> float:
    """A component's own Brier score, squared error or deviance."""
    folds, rows = problem.folds, problem.folds.oob_rows
    if power := problem.loss.power:
        losses = problem.loss.values(problem.loss.means(scores), problem.truth[rows])
        return 2 * problem.scale ** (2 - power) * np.average(losses, weights=folds.weights[rows])
    errors = problem.loss.means(scores) - problem.truth[rows]
    loss = float(np.average((errors**2).sum(axis=1), weights=folds.weights[rows]))
    two_classes = problem.loss.classifies and problem.loss.width == 1  # each has the same error
    return loss * problem.scale**2 * (2 if two_classes else 1)


def _calibrate_sets(fitted: Fitted, problem: Problem, oob: Floats) -> tuple[Fitted, Floats]:
    """The model with what its sets need, and its out-of-bag probabilities."""
    folds = problem.folds[problem.folds.oob_rows]
    probabilities = problem.loss.means(oob)
    if problem.loss.width == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])[:, : fitted.task.width]
    calibration = Calibration.of_sets(probabilities, folds.y, folds.weights)
    return fitted.with_parts(calibration), probabilities


def _calibrate_intervals(
    fitted: Fitted, problem: Problem, oob: Floats, y: Floats
) -> tuple[Fitted, Floats]:
    """The model with what its intervals need, and its out-of-bag predictions."""
    folds = problem.folds[rows := problem.folds.oob_rows]
    centre, scale = problem.sums_of_scores
    predictions = replace(fitted[Additive], intercept=centre).finish(scale * oob)
    # A small forest learns how large errors are, so that intervals widen where they need to.
    standard = (predictions - problem.centre) / problem.scale
    errors = np.abs(folds.y[:, None] - standard)
    shape = Shape(False, column_share=0.5, min_leaf_rows=max(10, round(np.sqrt(len(rows)) / 2)))
    step = -errors, np.ones_like(errors)
    stage, sizes = grow_forest(
        problem.of_rows(rows), shape, N_ERROR_TREES, problem.seed_for(3), step
    )
    floor = FLOOR * float(np.average(errors[:, 0], weights=folds.weights))
    errors = np.abs(y[rows, None] - predictions) / problem.scale  # wild targets count in full
    ratios = errors / np.where(sizes + floor > 0, sizes + floor, np.inf)
    assert stage.trees is not None
    stage.trees.nodes["threshold"][stage.trees.nodes["left"] == 0] *= problem.scale  # as y is
    bounds = natural_bounds(y)
    calibration = Calibration.of(ratios[:, 0], folds.weights, floor * problem.scale, bounds)
    return fitted.with_parts(calibration, ErrorSizes(stage.trees)), predictions
