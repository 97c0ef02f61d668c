"""Parquet files."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from ..cells import Cells, Declared, Table

BATCH_CELLS = 1 << 21
_UNNAMED_INDEX = re.compile(r"__(index_level_\d+|null_dask_index)__")


def open_parquet(path: Path, name: str) -> Table:
    @contextmanager
    def reading() -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            if re.search("(?i)allocate|spawn|os error 1[12]", str(error)):
                raise MemoryError from None
            raise ValueError(f"{name} is a damaged Parquet file: {error}") from None

    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    with reading():
        columns = scan.collect_schema().names()
        n_rows = scan.select(pl.len()).collect().item()
        index = _stored_index(path, columns)

    def batches() -> Iterator[tuple[Cells, float]]:
        done, size = 0, max(BATCH_CELLS // max(len(columns), 1), 1000)
        with reading():
            for frame in scan.collect_batches(chunk_size=size):
                numbers = pl.int_range(done + 1, done + frame.height + 1, eager=True)
                done += frame.height
                yield Cells.of(frame, f"{name}, row", numbers), done / max(n_rows, 1)

    declared = Declared(unused=dict.fromkeys(index, "index"))
    return Table(name, columns, batches(), format="parquet", quoted="all", declared=declared)


def _stored_index(path: Path, columns: list[str]) -> list[str]:
    """The columns in which pandas or Dask stored a frame's index."""
    listed = []
    with suppress(KeyError, TypeError, ValueError):  # Other programs write no such entry.
        listed = list(json.loads(pl.read_parquet_metadata(path)["pandas"])["index_columns"])
    return [name for name in columns if name in listed or _UNNAMED_INDEX.fullmatch(name)]
