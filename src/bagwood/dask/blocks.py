"""Fitting a table that no machine can hold: each member draws its bag from one block of rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray
from sklearn import get_config

from .. import limits
from ..data.arrays import Matrix
from ..data.schema import Schema
from ..engine.bags import unpack
from ..estimators.averaging import AveragingEnsemble, continues, spec_of
from ..estimators.base import adopt, threads_of
from ..estimators.parameters import draw_seed
from ..fitting.plan import FitPlan, plan_columns, plan_fit
from ..fitting.spec import BaggingSpec
from ..model.fitted import Fitted
from ..model.learners import Members, Rows, join
from ..model.parts import Draws
from ..progress import progress_bar
from .local import AnyJob
from .members import make, split
from .oob import Sample, count_sampled, score_samples, take_sample
from .partitions import survey
from .payload import Payload
from .shuffle import Layout, shuffle


def check_fits_in_blocks(model: AveragingEnsemble) -> None:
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
    job: AnyJob, model: AveragingEnsemble, partitions: Sequence[Delayed], block_rows: int | None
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
        raise ValueError(
            f"The table makes {n_blocks:,} blocks and each estimator learns from one, so with "
            f"n_estimators={n_members} some rows would go unused. Ask for at least {n_blocks:,} "
            "estimators, or allow larger blocks, by block_rows or more memory for each thread."
        )
    blocks = shuffle(job, layout, partitions, counts, n_blocks)
    members, samples = _grow(job, spec, layout, blocks, n_rows, verbose)

    # No bags are kept, since the members were not drawn from the same rows.
    draws = Draws(layout.seed, plan_columns(spec, len(table.schema.kinds), layout.seed))
    fitted = Fitted(table.schema, table.task, members, hard=spec.hard).with_parts(draws)
    results = {}
    if spec.oob_score:
        rows = partial(_as_read, spec, table.schema)
        results["oob_score_"] = score_samples(spec, fitted, samples, rows, threads_of(model))
    adopt(model, fitted, results)


def _grow(
    job: AnyJob,
    spec: BaggingSpec,
    layout: Layout,
    blocks: Sequence[Delayed],
    n_rows: int,
    verbose: bool,
) -> tuple[Members, list[Sample]]:
    """Each block makes a run of the members."""
    n_members, n_blocks = int(spec.n_estimators), len(blocks)
    share = min(count_sampled(layout) / n_rows, 1) if spec.oob_score else 0
    shared, threads = job.send((spec, layout)), -(-len(job.threads()) // n_blocks)
    sampling, making, homes = [], [], []
    for at, records in enumerate(blocks):
        block = dask.delayed(_plan_block)(shared, records, at, share)
        sampling.append(dask.delayed(_sample)(block))
        members = range(at * n_members // n_blocks, (at + 1) * n_members // n_blocks)
        for run in split(members, n_rows // n_blocks, threads):
            making.append(dask.delayed(_make)(block, Payload((run, get_config()))))
            homes.append(at)

    with progress_bar("Fitting", n_members, verbose) as progress:
        done = 0

        def count(at: int, result: Payload[Any]) -> None:
            nonlocal done
            if at < len(making):
                progress(done := done + len(result.content[0]))

        results = [result.content for result in job.run([*making, *sampling], count)]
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
                f"Column {schema.label(j)} does not hold plain numbers. Giving it to an estimator "
                "that is not a tree"
            )


def _as_read(spec: BaggingSpec, schema: Schema, matrix: Matrix) -> Rows:
    """Rows as the members take them. Another library's learner gets a frame, if X had names."""
    if spec.reader.encoded or schema.names is None:
        return matrix
    import pandas as pd

    return pd.DataFrame(matrix, columns=list(schema.names), copy=False)


def _plan_block(
    shared: Payload[tuple[BaggingSpec, Layout]], records: Any, at: int, share: float
) -> Payload[tuple[FitPlan, Sample]]:
    spec, layout = shared.content
    data = layout.collect(records, at)
    read = replace(data, X=_as_read(spec, data.schema, data.X), encoded=spec.reader.encoded)
    plan = plan_fit(spec, read, None, {}, layout.seed)
    return Payload((plan, take_sample(data, plan.bags, share)), 2 * records.nbytes)  # with ranks


def _make(
    block: Payload[tuple[FitPlan, Sample]], order: Payload[tuple[range, dict[str, Any]]]
) -> Payload[tuple[Members, NDArray[np.bool_]]]:
    """Some members, and which of the block's sampled rows each left out."""
    (plan, sample), (members, config) = block.content, order.content
    left_out = unpack(plan.bags.masks(members, 1), plan.bags.n_rows)[:, sample.rows]
    return Payload((make(plan, members, config), left_out))


def _sample(block: Payload[tuple[FitPlan, Sample]]) -> Payload[Sample]:
    return Payload(replace(block.content[1], left_out=[]))
