"""Fitting random trees on a table that no machine can hold: they need only a fair sample of it."""

from collections.abc import Sequence
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed

from ..estimators.averaging import continues
from ..estimators.parameters import draw_seed
from ..estimators.random_trees import RandomTrees, fit_on, reader_of
from .blocks import needs_all_rows
from .local import AnyJob
from .partitions import Partition, survey
from .payload import Payload
from .shuffle import Layout

SAMPLE_BYTES = 256 << 20


def fit_on_sample(
    job: AnyJob, model: RandomTrees, partitions: Sequence[Delayed], block_rows: int | None
) -> None:
    """The sample is the first of the blocks that a forest's rows would be dealt to. It comes to
    this machine, with the levels of the whole table."""
    if continues(model):
        raise needs_all_rows("warm_start=True on a fitted model")
    table, counts = survey(job, reader_of(model), partitions, bool(model.verbose))
    layout = Layout(table.schema, table.task, draw_seed(model.random_state))
    n_blocks = -(-sum(counts) // (block_rows or SAMPLE_BYTES // layout.record.itemsize))
    sent, starts = job.send(layout), np.cumsum([0, *counts])
    parts = [
        dask.delayed(_first_block)(sent, partition, at, int(starts[at]), counts[at], n_blocks)
        for at, partition in enumerate(partitions)
        if counts[at]
    ]
    records = np.concatenate(job.run(parts))
    fit_on(model, layout.collect(records, 0), layout.seed, None, None)


def _first_block(
    layout: Payload[Layout], partition: Partition, at: int, start: int, count: int, n_blocks: int
) -> Any:
    shape = n_blocks, -(-count // n_blocks)
    return layout.content.deal(partition, at, start % n_blocks, shape)[0].copy()
