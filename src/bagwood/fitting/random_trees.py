"""Isolation forests and embeddings: completely random trees, which need no target."""

from ..model.fitted import Fitted
from ..model.learners import join
from ..model.parts import Draws
from .bagging import numbers_wanted
from .plan import Make, RandomPlan, make_members


def fit_random_trees(
    plan: RandomPlan,
    n_estimators: int,
    kept: Fitted | None,
    threads: int,
    verbose: bool,
    make: Make | None,
) -> Fitted:
    """A warm start extends the `kept` model."""
    members = [kept.members] if kept else []
    if numbers := numbers_wanted(n_estimators, sum(map(len, members))):
        members.append(make_members(plan, numbers, threads, verbose, make))

    draws = Draws(plan.bags.seed, plan.column_draw, subsamples=plan.bags)
    if kept:
        old = kept[Draws]
        same_rows = old.subsamples and old.subsamples.equals(plan.bags)
        if not (same_rows and old.column_draw == draws.column_draw):  # each keeps its own bag
            origins = [*map(old.origin, range(numbers.start)), *map(draws.origin, numbers)]
            draws = Draws.gather(origins)
    return Fitted(plan.data.schema, plan.data.task, join(members)).with_parts(draws)
