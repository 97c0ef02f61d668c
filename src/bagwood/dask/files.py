"""Files too large for one machine, as typed partitions that the workers of a cluster read.

A sample of all the files decides the target and each column's kind, just as a small table would.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import dask
import numpy as np
import polars as pl
from dask.delayed import Delayed
from distributed import Future

from .. import limits
from ..data.spelling import variant_spellings
from ..progress import progress_bar
from ..tables.cells import Cells, Table
from ..tables.columns import ColumnReader
from ..tables.conventions import Conventions
from ..tables.dataset import Dataset, build_dataset, declare_categories, kind_of
from ..tables.files import open_table
from ..tables.messages import OPTION_STYLE, Note, OptionStyle, count, option_style
from ..tables.options import ReadOptions, Roles
from .cluster import Job
from .partitions import Partition
from .payload import Payload

SAMPLE_CELLS = 2_000_000
BYTES_PER_CELL = 64  # as it is read, typed, encoded and shuffled into blocks
MAX_FILE_PARTS = 32  # of one file, since each is found by reading from the file's start

FilePart = tuple[Path, int, int | None]
"""A file, and where the batches that make one partition start and stop."""


def check_shared(job: Job, paths: Sequence[Path]) -> list[Path]:
    """The files by names that hold in any working folder, once every worker has found them."""
    paths = [path.absolute() for path in paths]
    if pipe := _first_absent(paths):
        raise ValueError(f"Workers cannot read standard input or a pipe ({pipe.name}). Give files.")
    for worker, absent in job.client.run(_first_absent, paths).items():
        if absent:
            raise ValueError(
                f"The worker {worker} has no file {absent}. Every machine needs the files at the "
                "same path, as on a shared disk."
            )
    return paths


def _first_absent(paths: Sequence[Path]) -> Path | None:
    return next((path for path in paths if not path.is_file()), None)


def read_partitions(
    job: Job, paths: Sequence[Path], roles: Roles, options: ReadOptions, note: Note
) -> tuple[Dataset, list[Delayed], dict[str, Any]]:
    """A sample, the partitions, and the facts of the whole table where the sample's differ."""
    paths = check_shared(job, paths)
    with open_table(paths[0], options, Conventions(), note) as opened:
        first = replace(opened, batches=iter(()))
    reader = PartReader(first, options, first.conventions())

    n_rows = math.ceil(SAMPLE_CELLS / len(first.columns) / len(paths))
    most_rows = job.room() // (BYTES_PER_CELL * len(first.columns))
    sent = job.send(reader)
    scans = [job.submit(_scan, sent, path, seed, n_rows) for seed, path in enumerate(paths)]
    drawn, parts = [], []
    for path, (cells, heights, notes) in zip(paths, _gather(job, scans, "Sampling"), strict=True):
        for message in notes:
            note(message)
        if any(heights):
            drawn.append(cells)
            parts += _split_file(path, heights, most_rows)
    if not drawn:
        raise ValueError(f"{first.name} has column names but no rows.")
    cells = Cells.join(drawn)
    note(f"What follows is judged from a sample of {count(cells.frame.height, 'row')}.")
    sample = build_dataset(ColumnReader(first, options, Conventions(), note), cells, roles)

    columns = sample.X.with_columns(sample.y)
    reader = replace(reader, conventions=sample.conventions, dtypes=dict(columns.schema))
    sent = job.send(reader)
    counts = [job.submit(_count, sent, Payload(part), sample.classify) for part in parts]
    whole = sum(_gather(job, counts, "Reading"), Totals())
    spellings = {}
    for column in columns:
        if column.dtype == pl.String:  # The sample says which spelling is the usual one.
            found = Counter([*column.drop_nulls(), *whole.values[column.name]])
            spellings[column.name] = variant_spellings(found, options.match_case)
    sent = job.send(replace(reader, spellings=spellings))
    partitions = [dask.delayed(_read)(sent, Payload(part)) for part in parts]
    return sample, partitions, whole.facts(sample, spellings.get(sample.y.name, {}))


def _gather(job: Job, futures: list[Future], description: str) -> list[Any]:
    found = {}
    with progress_bar(description, len(futures), True) as progress:
        for at, result in job.results(futures):
            found[at] = result.content
            progress(len(found))
    return [found[at] for at in sorted(found)]


def _split_file(path: Path, heights: list[int], most_rows: int) -> list[FilePart]:
    step = max(most_rows // max(heights), 1)
    if len(heights) > MAX_FILE_PARTS * step:
        raise ValueError(
            f"{path} has {count(sum(heights), 'row')}, too many for these workers to share out. "
            f"Split it into files of at most {step * max(heights):,} rows."
        )
    return [(path, first, first + step) for first in range(0, len(heights), step)]


@dataclass(frozen=True)
class PartReader:
    """Reads a part of any file with the first file's columns, and the types found in the sample."""

    first: Table
    options: ReadOptions
    conventions: Conventions
    dtypes: dict[str, pl.DataType] = field(default_factory=dict)  # with the target's last
    spellings: dict[str, dict[str, str]] = field(default_factory=dict)
    style: OptionStyle = field(default_factory=OPTION_STYLE.get)  # the client's, for messages

    @contextmanager
    def open(self, part: FilePart, note: Note) -> Iterator[tuple[ColumnReader, Iterator[Cells]]]:
        path, start, stop = part
        how = self.options, self.conventions, note
        with option_style(self.style), open_table(path, *how) as table:
            batches = islice(table.batches_like(self.first), start, stop)
            yield ColumnReader(table, *how), (cells for cells, _ in batches)

    def read(self, part: FilePart) -> tuple[pl.DataFrame, pl.Series]:
        """The features of the rows that have a target, and the target of every row."""
        *features, target = self.dtypes
        with self.open(part, lambda already_said: None) as (reader, batches):
            cells = Cells.join(list(batches))
            y = self._column(reader, cells, target)
            if self.dtypes[target] == pl.Int64 and y.dtype != pl.Int64:
                if (fractional := y != y.round()).any():
                    raise ValueError(f"{cells.describe(target, fractional)} is not a whole number.")
                y = y.cast(pl.Int64)
            elif self.dtypes[target] == pl.Boolean:
                y = y.cast(pl.Boolean)
            cells = cells.filter(y.is_not_null())
            return pl.DataFrame([self._column(reader, cells, name) for name in features]), y

    def _column(self, reader: ColumnReader, cells: Cells, name: str) -> pl.Series:
        column = reader.read_as(kind_of(self.dtypes[name]), cells, name)
        if zone := getattr(self.dtypes[name], "time_zone", None):
            return column.dt.convert_time_zone(zone)  # One part alone may fit another zone.
        return column.replace(self.spellings[name]) if self.spellings.get(name) else column


def _scan(reader: Payload[PartReader], path: Path, seed: int, n_rows: int) -> Payload[Any]:
    """Some of a file's rows, drawn evenly, the height of each of its batches, and the notes."""
    random, notes = np.random.default_rng(seed), list[str]()
    sample, keys, heights = None, np.empty(0), []
    with reader.content.open((path, 0, None), notes.append) as (_, batches):
        for cells in batches:
            heights.append(cells.frame.height)
            keys = np.concatenate([keys, random.random(heights[-1])])
            if len(keys):
                keep = keys <= np.sort(keys)[:n_rows][-1]
                sample = Cells.join([sample, cells] if sample else [cells]).filter(pl.Series(keep))
                keys = keys[keep]
    return Payload((sample, heights, notes))


def _read(reader: Payload[PartReader], part: Payload[FilePart]) -> Partition:
    X, y = reader.content.read(part.content)
    # Dask may pickle a partition to spill it, so it holds no Polars frame: see `payload`.
    return declare_categories(X).to_arrow(), np.asarray(y.drop_nulls()), None


@dataclass(frozen=True)
class Totals:
    """Counts over all the rows, which a sample cannot give."""

    rows: int = 0
    unlabelled: int = 0
    total: float = 0  # of a target that is a quantity
    values: dict[str, Counter[Any]] = field(default_factory=dict)  # of categories and classes

    def __add__(self, other: "Totals") -> "Totals":
        for name, counts in other.values.items():
            self.values.setdefault(name, Counter()).update(counts)
        limits.check_levels(self.values.values())
        rows, unlabelled = self.rows + other.rows, self.unlabelled + other.unlabelled
        return Totals(rows, unlabelled, self.total + other.total, self.values)

    def facts(self, sample: Dataset, spellings: dict[str, str]) -> dict[str, Any]:
        facts = {"rows": self.rows, "unlabelled_rows": self.unlabelled}
        if not sample.classify:
            return facts | {"baseline_answer": self.total / self.rows}
        classes: Counter[Any] = Counter()
        for label, rows in self.values[sample.y.name].items():
            classes[spellings.get(label, label)] += rows
        answer = max(sorted(classes), key=classes.__getitem__)
        return facts | {"baseline_answer": answer, "baseline_score": classes[answer] / self.rows}


def _count(reader: Payload[PartReader], part: Payload[FilePart], classify: bool) -> Payload[Totals]:
    X, y = reader.content.read(part.content)
    values = {
        column.name: Counter(dict(column.drop_nulls().rename("").value_counts().iter_rows()))
        for column in (*X, y)
        if column.dtype == pl.String or (column is y and classify)
    }
    total = 0 if classify else float(y.cast(float).sum())
    return Payload(Totals(y.count(), y.null_count(), total, values))
