"""Open a file as a table, whatever its format."""

import bz2
import glob
import gzip
import lzma
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from ..options import Expected, Note, ReadOptions
from .cells import Cells, Table
from .delimited import open_delimited
from .workbook import open_workbook

STDIN = Path("-")
PARQUET_BATCH_CELLS = 1 << 21
TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".data", ".parquet", ".pq", ".xlsx", ".xls", ".ods"}
_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}


def expand(patterns: Sequence[str]) -> list[Path]:
    """The files that some paths, folders and glob patterns stand for, in order of name."""
    paths = []
    for pattern in patterns:
        path = Path(pattern).expanduser()
        if path.is_dir():
            found = sorted(
                file
                for file in path.rglob("*")
                if file.is_file()
                and TABLE_SUFFIXES.intersection(suffix.lower() for suffix in file.suffixes)
                and not file.name.startswith((".", "_", "~$"))
            )
            if not found:
                raise ValueError(f"The folder {pattern} holds no CSV, Parquet or xlsx files.")
        elif path == STDIN or path.exists():
            found = [path]
        elif not (found := sorted(map(Path, glob.glob(str(path), recursive=True)))):
            raise ValueError(f"There is no file {pattern}.")
        paths += found
    return paths


def are_large(paths: Sequence[Path]) -> bool:
    """Whether reading these files takes long enough to deserve a progress bar."""
    return sum(path.stat().st_size for path in paths if path.is_file()) > 10 << 20


@contextmanager
def open_table(path: Path, options: ReadOptions, expected: Expected, note: Note) -> Iterator[Table]:
    """Open a file, told by its first bytes and not by its name. `STDIN` is standard input."""
    name = "standard input" if path == STDIN else str(path)
    with ExitStack() as stack:
        if path == STDIN or not path.is_file():
            path = _copy_to_file(path, stack)
        raw = stack.enter_context(path.open("rb"))
        magic, size = raw.read(8), max(path.stat().st_size, 1)
        raw.seek(0)
        try:
            if magic.startswith(b"PAR1\x15"):
                unused = ("separator", "encoding", "header_row", "no_header", "sheet")
                _refuse_flags(options, unused, f"{name} is a Parquet file")
                yield _open_parquet(path, name)
            elif magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                _refuse_flags(options, ("separator", "encoding"), f"{name} is a spreadsheet")
                yield open_workbook(path, name, options, expected, note)
            elif magic.startswith(b"ARROW1\0"):
                raise ValueError(f"{name} is a Feather file. Save it as Parquet, CSV or xlsx.")
            else:
                _refuse_flags(options, ("sheet",), f"{name} is a text file")
                unpack = next((f for m, f in _UNPACKERS.items() if magic.startswith(m)), None)
                stream = stack.enter_context(unpack(raw)) if unpack else raw
                yield open_delimited(
                    stream, name, lambda: raw.tell() / size, options, expected, note
                )
        except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError) as error:
            raise ValueError(f"{name} is damaged or cut short: {error}.") from None


def read_all(
    paths: Sequence[Path], options: ReadOptions, note: Note, update: Callable[[float], None]
) -> tuple[Table, Cells]:
    """The first file's description, and the rows of all. `update` takes the files read so far."""
    first: Table | None = None
    batches = []
    for index, path in enumerate(paths):
        expected = Expected(first.columns, first.header) if first else Expected()
        with open_table(path, options, expected, note) as table:
            first = first or table
            for cells, done in table.batches_like(first):
                batches.append(cells)
                update(index + done)
    assert first is not None
    if not any(cells.frame.height for cells in batches):
        raise ValueError(f"{first.name} has column names but no rows.")
    return first, Cells.join(batches)


def _refuse_flags(options: ReadOptions, fields: Sequence[str], reason: str) -> None:
    for field in fields:
        if getattr(options, field):
            raise ValueError(f"--{field.replace('_', '-')} does not apply: {reason}.")


def _copy_to_file(path: Path, stack: ExitStack) -> Path:
    """Copy a pipe to a temporary file: detection reads the start twice, and Parquet the end."""
    if path == STDIN and sys.stdin.isatty():
        raise ValueError("'-' stands for standard input, but nothing is piped in.")
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "input"
    source = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
    with copy.open("wb") as file:
        shutil.copyfileobj(source, file)
    return copy


def _open_parquet(path: Path, name: str) -> Table:
    @contextmanager
    def reading() -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise ValueError(f"{name} is a damaged Parquet file: {error}") from None

    scan = pl.scan_parquet(path, glob=False)
    with reading():
        columns = scan.collect_schema().names()
        n_rows = scan.select(pl.len()).collect().item()

    def batches() -> Iterator[tuple[Cells, float]]:
        done, size = 0, max(PARQUET_BATCH_CELLS // max(len(columns), 1), 1000)
        with reading():
            for frame in scan.collect_batches(chunk_size=size):
                numbers = pl.int_range(done + 1, done + frame.height + 1, eager=True)
                done += frame.height
                yield Cells.of(frame, f"{name}, row", numbers), done / max(n_rows, 1)

    return Table(name, columns, batches(), format="parquet")
