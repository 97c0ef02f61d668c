"""From partitions, in any order, to blocks that are each a fair sample of the whole table.

Each partition deals its rows to the blocks in turn, class by class. That makes an array with
a line for each block and a chunk for each partition, which Dask rechunks to have one for each line.
With no cluster, the chunks go to files, and each line is read from all of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from ..data.arrays import as_dense
from ..data.schema import Schema
from ..data.weights import rescale
from ..model.training import Training
from ..tasks import Task
from .local import AnyJob, LocalJob
from .partitions import Partition, naming_partition, read_weights
from .payload import Payload

_DEALING, _MIXING = 1, 2  # streams of random numbers


@dataclass(frozen=True, eq=False)
class Layout:
    """How rows travel: as records of encoded features, targets and a weight."""

    schema: Schema
    task: Task
    seed: int

    @property
    def record(self) -> np.dtype[np.void]:
        fields = [
            ("X", self.schema.dtype, (len(self.schema.features),)),
            ("targets", "f8", (self.task.count,)),
            ("weight", "f8"),  # 0 marks an empty place
        ]
        return np.dtype(fields, align=True)

    def deal(self, partition: Partition, at: int, first: int, shape: tuple[int, int]) -> Any:
        """A partition's records as (blocks, places). The first one goes to block `first`."""
        X, y, weights = partition
        with naming_partition(at):
            matrix = as_dense(self.schema.encode(X))
            targets = self.task.encode(self.task.as_table(y, len(X), warn=False))
            weights = read_weights(weights, len(X))
        rows = self._random(_DEALING, at).permutation(np.flatnonzero(weights))
        n_blocks, n_places = shape
        if -(-len(rows) // n_blocks) != n_places:
            raise ValueError(f"Partition {at} of X changed while it was being read.")
        if self.task.classifies:
            rows = rows[np.argsort(targets[rows, 0], kind="stable")]
        turns = np.arange(len(rows))
        places = np.full(len(weights), -1)
        places[rows] = (first + turns) % n_blocks * n_places + turns // n_blocks
        # Rows of weight zero land in a spare place at the end.
        records = np.zeros(n_blocks * n_places + 1, self.record)
        for name, values in (("X", matrix), ("targets", targets), ("weight", weights)):
            records[name][places] = values
        return records[:-1].reshape(shape)

    def collect(self, records: NDArray[np.void], at: int) -> Training:
        """A block's rows in random order, so that its first few are a fair sample."""
        records = records.ravel()
        rows = self._random(_MIXING, at).permutation(np.flatnonzero(records["weight"]))
        X, targets, weights = (records[name][rows] for name in ("X", "targets", "weight"))
        return Training(self.schema, self.task, X, targets, rescale(weights, "sample_weight"))

    def _random(self, purpose: int, at: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(purpose, at)))


def shuffle(
    job: AnyJob, layout: Layout, partitions: Sequence[Delayed], counts: Sequence[int], n_blocks: int
) -> list[Delayed]:
    """The records of each block, for `Layout.collect`. Their numbers differ by one at most."""
    payload, chunks = job.send(layout), []
    starts = accumulate(counts, initial=0)
    for at, (partition, count, start) in enumerate(zip(partitions, counts, starts, strict=False)):
        if count:
            shape = (n_blocks, -(-count // n_blocks))
            dealt = dask.delayed(_deal)(payload, partition, at, start % n_blocks, shape)
            chunks.append((dealt, shape))
    if isinstance(job, LocalJob):
        paths = [job.folder / f"{at}.npy" for at in range(len(chunks))]
        job.run([dask.delayed(np.save)(paths[at], dealt) for at, (dealt, _) in enumerate(chunks)])
        return [dask.delayed(_read_line)(job.send(paths), at) for at in range(n_blocks)]

    # Each of a worker's ten senders holds on to the last chunk that it sent, so chunks are small.
    most_places = max(job.room() // 16 // (n_blocks * layout.record.itemsize), 1)
    arrays = []
    for dealt, shape in chunks:
        # An axis of unknown length keeps Dask from merging chunks to the size of a block.
        array = da.from_delayed(dealt, (*shape, np.nan), meta=np.empty((0, 0, 0), layout.record))
        arrays.append(array.rechunk({1: most_places}, method="tasks"))
    table = da.concatenate(arrays, axis=1, allow_unknown_chunksizes=True)
    lines = table.rechunk({0: 1, 1: -1}, method="p2p")  # by way of the workers' disks
    return list(lines.to_delayed(optimize_graph=False).ravel())


def _read_line(paths: Payload[list[Path]], at: int) -> Any:
    return np.concatenate([np.load(path, mmap_mode="r")[at].copy() for path in paths.content])


def _deal(layout: Payload[Layout], *arguments: Any) -> Any:
    return layout.content.deal(*arguments)[:, :, None]
