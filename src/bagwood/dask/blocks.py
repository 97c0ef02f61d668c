"""Fitting a table that no machine can hold: each member draws its bag from one block of rows."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import clone
from sklearn.metrics import get_scorer

from .. import limits
from ..data.schema import Schema
from ..data.targets import Floats
from ..engine.bags import count_judges, unpack
from ..estimators.bagged import Bagged
from ..estimators.base import Members
from ..estimators.parameters import draw_seed
from ..estimators.recipe import Recipe
from ..estimators.scoring import score
from ..estimators.state import COVERED
from ..progress import progress_bar
from .cluster import Job
from .members import join, make, split
from .partitions import survey
from .payload import Payload
from .shuffle import Layout, shuffle

# The out-of-bag score comes from a sample of this many rows, or fewer if they are wide.
SAMPLE_ROWS = 100_000
SAMPLE_BYTES = 64 << 20


def check_fits_in_blocks(model: Bagged) -> None:
    """Refuse, before any reading, what cannot be done from one block at a time."""
    if isinstance(model.oob_score, str):
        get_scorer(model.oob_score)
    if needs := [name for name in model._needs_same_rows() if name != "oob_score"]:
        raise needs_all_rows(needs[0])
    if model._continues():
        raise needs_all_rows("warm_start=True on a fitted model")


def needs_all_rows(what: str) -> ValueError:
    return ValueError(
        f"{what} needs all the rows in one place, so it cannot be used on a table that is fitted "
        "in blocks. Leave it out, or use data that fits in memory."
    )


def fit_blocks(
    job: Job, model: Bagged, partitions: Sequence[Delayed], block_rows: int | None
) -> None:
    """Fit the model, within its `_fitting()`, on delayed partitions of (X, y, weights)."""
    template = clone(model).set_params(random_state=draw_seed(model.random_state))
    table, counts = survey(job, template, partitions)
    if not model._uses_our_trees():
        _check_all_numbers(table.schema)
    layout = Layout(table.schema, table.outputs, template.random_state)
    n_rows, n_members = sum(counts), model.n_estimators
    n_blocks = -(-n_rows // min(block_rows or _most_rows(job.room(), layout), limits.ROWS))
    if n_blocks > n_members:
        warnings.warn(
            f"The table makes {n_blocks:,} blocks and each member learns from one, so only "
            f"{n_members / n_blocks:.0%} of the rows are used. n_estimators={n_blocks} uses all.",
            stacklevel=3,
        )
    blocks = shuffle(job, layout, partitions, counts, n_blocks)
    members, samples = _grow(job, template, layout, blocks, n_rows // n_blocks)

    for name in COVERED:  # such as the tuning or the calibration of an earlier fit
        model.__dict__.pop(name, None)
    model._adopt(table.schema, table.outputs, members)
    model._seed = layout.seed
    model._column_draw = model._plan_columns(layout.seed, len(table.schema.kinds))
    model._bags = model._fingerprint = None  # the members were not drawn from the same rows
    if model.oob_score:
        model.oob_score_ = _score(model, samples)


@dataclass(eq=False)
class Sample:
    """A block's first rows and, for each of the block's members, which of them it left out."""

    X: Any
    targets: Floats
    weights: Floats
    left_out: list[NDArray[np.bool_]] = field(default_factory=list)


def _grow(
    job: Job, model: Bagged, layout: Layout, blocks: Sequence[Delayed], block_rows: int
) -> tuple[Members, list[Sample]]:
    """Each block makes a run of the members."""
    n_members, n_blocks = model.n_estimators, len(blocks)
    sample_rows = min(SAMPLE_ROWS, SAMPLE_BYTES // layout.record.itemsize)
    n_sampled = -(-sample_rows // n_blocks) if model.oob_score else 0
    plan, threads = job.send((model, layout)), -(-len(job.threads()) // n_blocks)
    sampling, making, homes = [], [], []
    for at, records in enumerate(blocks):
        recipe = dask.delayed(_plan_block)(plan, records, at)
        sampling.append(dask.delayed(_sample)(recipe, n_sampled))
        members = range(at * n_members // n_blocks, (at + 1) * n_members // n_blocks)
        for run in split(members, block_rows, threads):
            making.append(dask.delayed(_make)(recipe, Payload((run, get_config())), n_sampled))
            homes.append(at)

    results: list[Any] = [None] * (len(making) + n_blocks)
    with progress_bar("Fitting", n_members, bool(model.verbose)) as progress:
        done = 0
        for at, result in job.results(job.compute([*making, *sampling])):
            results[at] = result.content
            if at < len(making):
                progress(done := done + len(results[at][0]))
    made, samples = results[: len(making)], results[len(making) :]
    for home, (_, left_out) in zip(homes, made, strict=True):
        samples[home].left_out.extend(left_out)
    return join([part for part, _ in made]), samples


def _most_rows(room: int, layout: Layout) -> int:
    """The size of the largest block that a task can work on in so many bytes."""
    # The records as they arrive, joined, and taken apart, with the next block on its way; each
    # column's ranks and distinct values; a growing tree's work space, and the tree.
    per_row = 4 * layout.record.itemsize + 12 * len(layout.schema.kinds) + 250
    return max(room // per_row, 1)


def _check_all_numbers(schema: Schema) -> None:
    for j, kind in enumerate(schema.kinds):
        if kind != "number" or j in schema.origins:
            raise needs_all_rows(
                f"{schema.describe(j)} does not hold plain numbers. Giving it to a learner that "
                "is not a tree"
            )


def _as_given(schema: Schema, matrix: Any) -> Any:
    """Rows for another library's learner: a frame, if X had names."""
    if schema.names is None:
        return matrix
    import pandas as pd

    return pd.DataFrame(matrix, columns=list(schema.names), copy=False)


def _plan_block(plan: Payload[tuple[Bagged, Layout]], records: Any, at: int) -> Payload[Recipe]:
    model, layout = plan.content
    data = layout.collect(records, at)
    if not model._uses_our_trees():
        data = replace(data, X=_as_given(data.schema, data.X), encoded=False)
    return Payload(model._recipe(data, None, {}, layout.seed), 2 * records.nbytes)  # with its ranks


def _make(
    recipe: Payload[Recipe], order: Payload[tuple[range, dict[str, Any]]], n_sampled: int
) -> Payload[tuple[Members, NDArray[np.bool_]]]:
    """Some members, and which of the block's sampled rows each left out."""
    members, config = order.content
    bags = recipe.content.bags
    left_out = unpack(bags.masks(members, 1), min(n_sampled, bags.n_rows))
    return Payload((make(recipe.content, members, config), left_out))


def _sample(recipe: Payload[Recipe], n_rows: int) -> Payload[Sample]:
    data = recipe.content.data
    weights = np.ones(len(data.targets)) if data.weights is None else data.weights
    X, targets, weights = (np.array(x[:n_rows]) for x in (data.X, data.targets, weights))
    return Payload(Sample(X, targets, weights))


def _score(model: Bagged, samples: list[Sample]) -> float:
    """A row is judged by the members of all other blocks, and those of its own that left it out."""
    X, targets, weights = (
        np.concatenate([getattr(sample, name) for sample in samples])
        for name in ("X", "targets", "weights")
    )
    first, packed = 0, []
    for sample in samples:
        judges = np.ones(len(X), bool)
        for left_out in sample.left_out:
            judges[first : first + len(left_out)] = left_out
            packed.append(np.packbits(judges, bitorder="little"))
        first += len(sample.targets)
    masks = np.array(packed)
    rows = X if model._uses_our_trees() else _as_given(model._schema, X)
    sums = model._voters(model._members).sums(rows, model._threads(), masks)
    counts = count_judges(masks, len(X))
    if gaps := np.count_nonzero(counts == 0):
        warnings.warn(
            f"{gaps:,} of {len(X):,} sampled rows were in every bag. They stay out of the "
            "out-of-bag score; more members would judge them.",
            stacklevel=4,
        )
    with np.errstate(invalid="ignore"):
        predictions = sums / counts[:, None]
    uniform = (weights == weights[0]).all()
    return score(
        model.oob_score, model._outputs, targets, predictions, None if uniform else weights
    )
