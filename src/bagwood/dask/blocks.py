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

from .. import limits
from ..data.arrays import Floats
from ..data.schema import Schema
from ..engine.bags import unpack
from ..estimators.bagged import Bagged, continues, spec_of
from ..estimators.base import adopt, threads_of
from ..estimators.parameters import draw_seed
from ..fitting.plan import FitPlan, plan_columns, plan_fit
from ..fitting.scoring import score
from ..fitting.spec import BaggingSpec
from ..model.fitted import Fitted
from ..model.learners import Members, join
from ..model.oob import OobSums
from ..model.parts import Draws
from ..progress import progress_bar
from .cluster import Job
from .members import make, split
from .partitions import survey
from .payload import Payload
from .shuffle import Layout, shuffle

# The out-of-bag score comes from a sample of this many rows, or fewer if they are wide.
SAMPLE_ROWS = 100_000
SAMPLE_BYTES = 64 << 20


def check_fits_in_blocks(model: Bagged) -> None:
    """Refuse, before any reading, what cannot be done from one block at a time."""
    if needs := [name for name in spec_of(model).needing_same_rows() if name != "oob_score"]:
        raise needs_all_rows(needs[0])
    if continues(model):
        raise needs_all_rows("warm_start=True on a fitted model")


def needs_all_rows(what: str) -> ValueError:
    return ValueError(
        f"{what} needs all the rows in one place, so it cannot be used on a table that is fitted "
        "in blocks. Leave it out, or use data that fits in memory."
    )


def fit_blocks(
    job: Job, model: Bagged, partitions: Sequence[Delayed], block_rows: int | None
) -> None:
    """Fit the model on delayed partitions of (X, y, weights)."""
    spec, seed, verbose = spec_of(model), draw_seed(model.random_state), bool(model.verbose)
    table, counts = survey(job, spec.reader, partitions, verbose)
    if not spec.reader.encoded:
        _check_all_numbers(table.schema)
    layout = Layout(table.schema, table.task, seed)
    n_rows, n_members = sum(counts), model.n_estimators
    n_blocks = -(-n_rows // min(block_rows or _most_rows(job.room(), layout), limits.ROWS))
    if n_blocks > n_members:
        warnings.warn(
            f"The table makes {n_blocks:,} blocks and each member learns from one, so only "
            f"{n_members / n_blocks:.0%} of the rows are used. n_estimators={n_blocks} uses all.",
            stacklevel=3,
        )
    blocks = shuffle(job, layout, partitions, counts, n_blocks)
    members, samples = _grow(job, spec, layout, blocks, n_rows // n_blocks, verbose)

    # No bags are kept, since the members were not drawn from the same rows.
    draws = Draws(layout.seed, plan_columns(spec, len(table.schema.kinds), layout.seed))
    fitted = Fitted(table.schema, table.task, members, hard=spec.hard).with_parts(draws)
    threads = threads_of(model)
    results = {"oob_score_": _score(spec, fitted, samples, threads)} if spec.oob_score else {}
    adopt(model, fitted, results)


@dataclass(eq=False)
class Sample:
    """A block's first rows and, for each of the block's members, which of them it left out."""

    X: Any
    targets: Floats
    weights: Floats
    left_out: list[NDArray[np.bool_]] = field(default_factory=list)


def _grow(
    job: Job,
    spec: BaggingSpec,
    layout: Layout,
    blocks: Sequence[Delayed],
    block_rows: int,
    verbose: bool,
) -> tuple[Members, list[Sample]]:
    """Each block makes a run of the members."""
    n_members, n_blocks = int(spec.n_estimators), len(blocks)
    sample_rows = min(SAMPLE_ROWS, SAMPLE_BYTES // layout.record.itemsize)
    n_sampled = -(-sample_rows // n_blocks) if spec.oob_score else 0
    shared, threads = job.send((spec, layout)), -(-len(job.threads()) // n_blocks)
    sampling, making, homes = [], [], []
    for at, records in enumerate(blocks):
        plan = dask.delayed(_plan_block)(shared, records, at)
        sampling.append(dask.delayed(_sample)(plan, n_sampled))
        members = range(at * n_members // n_blocks, (at + 1) * n_members // n_blocks)
        for run in split(members, block_rows, threads):
            making.append(dask.delayed(_make)(plan, Payload((run, get_config())), n_sampled))
            homes.append(at)

    results: list[Any] = [None] * (len(making) + n_blocks)
    with progress_bar("Fitting", n_members, verbose) as progress:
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
    per_row = 4 * layout.record.itemsize + 12 * len(layout.schema.features) + 250
    return max(room // per_row, 1)


def _check_all_numbers(schema: Schema) -> None:
    for j, kind in enumerate(schema.kinds):
        if kind != "number" or j in schema.origins:
            raise needs_all_rows(
                f"Column {schema.label(j)} does not hold plain numbers. Giving it to a learner "
                "that is not a tree"
            )


def _as_given(schema: Schema, matrix: Any) -> Any:
    """Rows for another library's learner: a frame, if X had names."""
    if schema.names is None:
        return matrix
    import pandas as pd

    return pd.DataFrame(matrix, columns=list(schema.names), copy=False)


def _plan_block(
    shared: Payload[tuple[BaggingSpec, Layout]], records: Any, at: int
) -> Payload[FitPlan]:
    spec, layout = shared.content
    data = layout.collect(records, at)
    if not spec.reader.encoded:
        data = replace(data, X=_as_given(data.schema, data.X), encoded=False)
    return Payload(
        plan_fit(spec, data, None, {}, layout.seed), 2 * records.nbytes
    )  # with its ranks


def _make(
    plan: Payload[FitPlan], order: Payload[tuple[range, dict[str, Any]]], n_sampled: int
) -> Payload[tuple[Members, NDArray[np.bool_]]]:
    """Some members, and which of the block's sampled rows each left out."""
    members, config = order.content
    bags = plan.content.bags
    left_out = unpack(bags.masks(members, 1), min(n_sampled, bags.n_rows))
    return Payload((make(plan.content, members, config), left_out))


def _sample(plan: Payload[FitPlan], n_rows: int) -> Payload[Sample]:
    data = plan.content.data
    weights = np.ones(len(data.targets)) if data.weights is None else data.weights
    X, targets, weights = (np.array(x[:n_rows]) for x in (data.X, data.targets, weights))
    return Payload(Sample(X, targets, weights))


def _score(spec: BaggingSpec, fitted: Fitted, samples: list[Sample], threads: int) -> float:
    """A row is out of bag for all other blocks' members, and for some of its own block's."""
    X, targets, weights = (
        np.concatenate([getattr(sample, name) for sample in samples])
        for name in ("X", "targets", "weights")
    )
    first, packed = 0, []
    for sample in samples:
        mask = np.ones(len(X), bool)
        for left_out in sample.left_out:
            mask[first : first + len(left_out)] = left_out
            packed.append(np.packbits(mask, bitorder="little"))
        first += len(sample.targets)
    masks = np.array(packed)
    rows = X if spec.reader.encoded else _as_given(fitted.schema, X)
    oob = OobSums.masked(fitted.voters, rows, masks, threads)
    if gaps := np.count_nonzero(oob.counts == 0):
        warnings.warn(
            f"{gaps:,} of {len(X):,} sampled rows were in every bag. They stay out of the "
            "out-of-bag score; more members would judge them.",
            stacklevel=4,
        )
    uniform = (weights == weights[0]).all()
    return score(spec.oob_score, fitted.task, targets, oob.mean(), None if uniform else weights)
