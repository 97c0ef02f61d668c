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

from .. import limits
from ..dask.cluster import Job
from ..dask.partitions import Partition
from ..dask.payload import Payload
from ..data.spelling import variant_spellings
from ..progress import progress_bar
from ..tables.cells import Cells, Table
from ..tables.columns import ColumnReader
from ..tables.conventions import Conventions
from ..tables.dataset import Dataset, build_dataset, declare_categories, kind_of
from ..tables.files import expected_like, open_table
from ..tables.messages import Note, count
from ..tables.options import ReadOptions, Roles

SAMPLE_CELLS = 2_000_000
BYTES_PER_CELL = 64  # as it is read, typed, encoded and shuffled into blocks
MAX_FILE_PARTS = 32  # of one file, since each is found by reading from the file's start


@dataclass(frozen=True)
class FilePart:
    """The batches of one file that make one partition."""

    path: Path
    batches: slice = field(default_factory=lambda: slice(None))


@dataclass(frozen=True)
class LargeTable:
    sample: Dataset
    partitions: list[Delayed]  # of (X, y, no weights)
    facts: dict[str, Any]  # those of the whole table, where the sample's differ


def check_shared(job: Job, paths: Sequence[Path]) -> list[Path]:
    """The files by names that hold in any working folder, once every worker has found them."""
    paths = [path.absolute() for path in paths]
    if odd := [path.name for path in paths if not path.is_file()]:
        raise ValueError(f"Workers cannot read standard input or a pipe ({odd[0]}). Give files.")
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
) -> LargeTable:
    paths = check_shared(job, paths)
    with open_table(paths[0], options, Conventions(), note) as opened:
        first = replace(opened, batches=iter(()))
    reader, n_columns = Reader(first, options), len(first.columns)

    each, payload = math.ceil(SAMPLE_CELLS / n_columns / len(paths)), job.send(reader)
    scans = [job.submit(_scan, payload, path, at, each) for at, path in enumerate(paths)]
    batches, parts = [], []
    for path, (some, heights) in zip(paths, _gather(job, scans, "Sampling", note), strict=True):
        batches += [some] if some else []
        parts += _split_file(path, heights, job.room() // (BYTES_PER_CELL * n_columns))
    if not batches:
        raise ValueError(f"{first.name} has column names but no rows.")
    cells = Cells.join(batches)
    note(f"What follows is judged from a sample of {count(cells.frame.height, 'row')}.")
    sample = build_dataset(first, cells, roles, options, note)

    reader = Reader(first, options, sample.conventions, dict(sample.X.schema), sample.y[:0])
    payload = job.send(reader)
    counts = [job.submit(_count, payload, part, sample.classify) for part in parts]
    whole = sum(_gather(job, counts, "Reading", note), Totals())
    spellings = _spellings(whole, sample, options)
    payload = job.send(replace(reader, spellings=spellings))
    partitions = [dask.delayed(_read)(payload, Payload(part)) for part in parts]
    return LargeTable(sample, partitions, _facts(whole, sample, spellings))


def _gather(job: Job, futures: list[Any], description: str, note: Note) -> list[Any]:
    """The results of tasks that also return notes."""
    found = {}
    with progress_bar(description, len(futures), True) as progress:
        for at, result in job.results(futures):
            found[at] = result.content
            progress(len(found))
    for at in sorted(found):
        for message in found[at][1]:
            note(message)
    return [found[at][0] for at in sorted(found)]


def _split_file(path: Path, heights: list[int], most_rows: int) -> list[FilePart]:
    if not any(heights):
        return []
    step = max(most_rows // max(heights), 1)
    if len(heights) > MAX_FILE_PARTS * step:
        raise ValueError(
            f"{path} has {count(sum(heights), 'row')}, too many for these workers to share out. "
            f"Split it into files of at most {step * max(heights):,} rows."
        )
    return [FilePart(path, slice(first, first + step)) for first in range(0, len(heights), step)]


@dataclass(frozen=True)
class Reader:
    """Reads a part of any file with the first file's columns, and the types found in the sample."""

    first: Table
    options: ReadOptions
    conventions: Conventions | None = None
    features: dict[str, Any] = field(default_factory=dict)  # each one's type
    target: Any = None  # an empty series
    spellings: dict[str, dict[str, str]] = field(default_factory=dict)

    @contextmanager
    def open(self, part: FilePart, note: Note) -> Iterator[tuple[ColumnReader, Iterator[Cells]]]:
        first = self.first
        expected = expected_like(first)
        if self.conventions:
            expected = replace(self.conventions, names=expected.names)
        with open_table(part.path, self.options, expected, note) as table:
            batches = islice(table.batches_like(first), part.batches.start, part.batches.stop)
            yield ColumnReader(table, self.options, expected, note), (cells for cells, _ in batches)

    def read(self, part: FilePart) -> tuple[pl.DataFrame, pl.Series, int]:
        """The features and target of the rows that have one, and the number of the others."""
        with self.open(part, lambda already_said: None) as (columns, batches):
            cells = Cells.join(list(batches))
        y = self._target(columns, cells)
        cells = cells.filter(y.is_not_null())
        X = {name: self._column(columns, cells, name, t) for name, t in self.features.items()}
        return pl.DataFrame(X), y.drop_nulls(), y.null_count()

    def _column(self, columns: ColumnReader, cells: Cells, name: str, dtype: Any) -> pl.Series:
        if (kind := kind_of(dtype)) == "category":
            text = columns.text(cells, name)
            return text.replace(self.spellings[name]) if self.spellings.get(name) else text
        if kind == "duration":
            return cells.frame[name]
        return (columns.dates if kind == "date" else columns.numbers)(cells, name)

    def _target(self, columns: ColumnReader, cells: Cells) -> pl.Series:
        name, dtype = self.target.name, self.target.dtype
        if dtype == pl.Boolean:
            return columns.numbers(cells, name).cast(pl.Boolean)
        y = self._column(columns, cells, name, dtype)
        if dtype == pl.Int64 and y.dtype != dtype:
            if (fractional := y != y.round()).any():
                raise ValueError(f"{cells.describe(name, fractional)} is not a whole number.")
            return y.cast(dtype)
        return y


def _scan(reader: Payload[Reader], path: Path, seed: int, n_rows: int) -> Payload[Any]:
    """Some of a file's rows, drawn evenly, and the height of each of its batches."""
    random, notes = np.random.default_rng(seed), list[str]()
    sample, keys, heights = None, np.empty(0), []
    with reader.content.open(FilePart(path), notes.append) as (_, batches):
        for cells in batches:
            heights.append(cells.frame.height)
            keys = np.concatenate([keys, random.random(heights[-1])])
            if len(keys):
                keep = keys <= np.sort(keys)[:n_rows][-1]
                both = Cells.join([sample, cells] if sample else [cells])
                sample, keys = both.filter(pl.Series(keep)), keys[keep]
    return Payload(((sample, heights), notes))


def _read(reader: Payload[Reader], part: Payload[FilePart]) -> Partition:
    X, y, _ = reader.content.read(part.content)
    # Dask may pickle these, to spill them: see `payload`.
    return declare_categories(X).to_arrow(), np.asarray(y), None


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
        limits.check(sum(map(len, self.values.values())), limits.LEVELS, "Levels of all categories")
        rows, unlabelled = self.rows + other.rows, self.unlabelled + other.unlabelled
        return Totals(rows, unlabelled, self.total + other.total, self.values)


def _count(reader: Payload[Reader], part: FilePart, classify: bool) -> Payload[Any]:
    X, y, unlabelled = reader.content.read(part)
    counted = [column for column in X if column.dtype == pl.String] + [y] * classify
    values = {
        column.name: Counter(dict(column.drop_nulls().rename("").value_counts().iter_rows()))
        for column in counted
    }
    return Payload(
        (Totals(len(y), unlabelled, 0 if classify else float(y.cast(float).sum()), values), [])
    )


def _spellings(whole: Totals, sample: Dataset, options: ReadOptions) -> dict[str, dict[str, str]]:
    """For each column of text, its rarer spellings. The sample says which is the usual one."""
    return {
        column.name: variant_spellings(
            Counter([*column.drop_nulls(), *whole.values[column.name]]),
            options.match_case,
        )
        for column in (*sample.X, sample.y)
        if column.dtype == pl.String
    }


def _facts(whole: Totals, sample: Dataset, spellings: dict[str, dict[str, str]]) -> dict[str, Any]:
    facts = {"rows": whole.rows, "unlabelled_rows": whole.unlabelled}
    if not sample.classify:
        return facts | {"baseline_answer": whole.total / whole.rows}
    classes: Counter[Any] = Counter()
    for label, rows in whole.values[sample.y.name].items():
        classes[spellings.get(sample.y.name, {}).get(label, label)] += rows
    answer = max(sorted(classes), key=classes.__getitem__)
    return facts | {"baseline_answer": answer, "baseline_score": classes[answer] / whole.rows}
