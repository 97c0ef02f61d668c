"""From outcomes and treatments to one additive model of the effect.

1. Predict each row's treatment and outcome out of bag, and subtract those predictions. What is left
   of the outcome is then the effect times what is left of the treatment, plus noise.
2. Learn that effect with an honest forest, and with some other components. Those fit the ratio of
   the two, weighted by the treatment's square (Nie and Wager, 2021).
3. Blend them by their out-of-bag loss.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...data.arrays import Floats
from ...engine.bags import stream
from ...engine.trees import Trees
from ...model.effect_intervals import variances
from ...model.fitted import Fitted
from ...model.overlap import Overlap, balances
from ...model.parts import Study
from ...model.training import Training
from ...progress import progress_bar
from ...tasks import Effect, Regression
from ..auto.problem import Problem
from ..auto.recipe import Component, assemble
from ..auto.stages import Shape, grow_forest
from ..plan import Make, make_members
from ..sampling import number_groups
from .centring import as_ratios, centre_outcome, expect_treatment
from .checks import check_propensity, check_study
from .components import CHANCES, fit_components, forest_stage
from .evidence import weigh_by_evidence
from .honest import HonestPlan

N_TEAMS, N_BALANCE_TREES = 50, 24


def fit_causal(
    data: Training,
    treatment: Floats,
    propensity: Floats | None,
    groups: Any,
    n_trees: int,
    seed: int,
    threads: int,
    verbose: bool,
    make: Make | None = None,
) -> Fitted:
    assert isinstance(data.task, Effect)
    is_binary = bool(data.task.treatments)
    if np.isinf(data.X if isinstance(data.X, np.ndarray) else data.X.data).any():
        raise data.schema.infinity_error(data.X)
    check_study(data, treatment, None if groups is None else number_groups(groups, len(treatment)))
    both = np.column_stack([data.targets, treatment])  # a copy of a row has its treatment too
    problem = Problem.of(replace(data, task=Regression(1), targets=both), groups, seed, threads)
    y, treatment = both[problem.rows].T
    problem = _with_every_row_left_out(problem, treatment)
    weights = problem.folds.weights

    with progress_bar("Predicting treatments and outcomes", 2, verbose) as update:
        if propensity is None:
            propensity = expect_treatment(problem, treatment, is_binary)
        else:
            propensity = propensity[problem.rows]
            check_propensity(treatment, propensity, weights, problem.units)
        update(1)
        dose = treatment - propensity
        outcome = centre_outcome(problem, y, treatment, dose)
        update(2)

    ratios = as_ratios(problem, outcome, treatment, dose)
    usual = np.average(dose**2, weights=weights) or 1.0
    team_size = max(n_trees // N_TEAMS, 2)
    plan = _plan_honest(data, ratios, dose / np.sqrt(usual), weights, team_size)
    trees: Any = make_members(plan, range(n_trees - n_trees % team_size), threads, verbose, make)
    honest = forest_stage(ratios, trees, plan.out_of_bag(trees, threads))
    components: list[Component] = [("honest forest", (honest,))]
    with progress_bar("Fitting components", len(CHANCES), verbose) as update:
        for component in fit_components(data, ratios):
            components.append(component)
            update(len(components))
        update(len(CHANCES))  # some may not apply
    rule = partial(weigh_by_evidence, chances=[CHANCES[name] for name, _ in components])
    fitted, oob = assemble(data, ratios, components, None, rule)

    if is_binary:
        balance = balances(propensity, np.average(treatment, weights=weights)).min(axis=0)
        balance_trees = _smooth(problem, balance, 0.5)[0]
    else:
        balance_trees, balance = _smooth(problem, dose**2 / usual, 2)
    nodes = trees.nodes.copy()
    nodes["threshold"][nodes["left"] == 0] *= ratios.scale
    nodes["threshold"][nodes["left"] == 0] += ratios.centre
    trees, few = replace(trees, nodes=nodes), problem.X[:: len(y) // 500 + 1]
    usual_variance = variances(trees, team_size, few, fitted.scores(few, 1)[:, 0], 1).mean()
    study = Study(
        np.bincount(problem.rows, minlength=len(both)) > 0,
        problem.units,
        weights,
        treatment.copy(),
        propensity,
        balance,
        outcome,
        ratios.centre + ratios.scale * oob[:, 0],
        trees,
        team_size,
        float(usual_variance),
        balance_trees,
        0.0,
    )
    least_balance = Overlap(study, data.schema, is_binary).least_balance
    return fitted.with_parts(replace(study, least_balance=least_balance))


def _with_every_row_left_out(problem: Problem, treatment: Floats) -> Problem:
    """Each fold gets a bag. Units take turns in the order of their treatments."""
    n_folds = 5 if len(treatment) <= 20_000 else 3
    by_unit = np.bincount(problem.units, treatment) / np.bincount(problem.units)
    order = np.lexsort([stream(problem.seed, 30).random(len(by_unit)), by_unit])
    fold = (order.argsort() % n_folds).astype(np.uint8)[problem.units]
    return replace(problem, folds=replace(problem.folds, fold=fold, n_bags=n_folds))


def _plan_honest(
    data: Training, ratios: Problem, dose: Floats, weights: Floats, team_size: int
) -> HonestPlan:
    outcome = ratios.folds.y * dose
    targets = np.column_stack([outcome * dose, outcome, dose])
    rows = Training(data.schema, data.task, ratios.X, targets, weights)
    rows.grower.table = ratios.growers[0].table  # so that the columns are ranked once
    return HonestPlan.of(rows, ratios.units, team_size, ratios.seed_for(33))


def _smooth(problem: Problem, y: Floats, leaf_size: float) -> tuple[Trees, Floats]:
    """A small forest of y, and its out-of-bag values. Leaves grow as the root of the rows."""
    shape = Shape(False, column_share=1, min_leaf_rows=max(10, round(leaf_size * np.sqrt(len(y)))))
    step = -y[:, None], np.ones((len(y), 1))
    stage, oob = grow_forest(problem, shape, N_BALANCE_TREES, problem.seed_for(37), step)
    assert stage.trees is not None
    return stage.trees, np.where(oob[:, 0] > 0, oob[:, 0], 1)
