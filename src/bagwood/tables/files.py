"""Open a file as a table, whatever its format."""

import bz2
import gzip
import io
import lzma
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from ..progress import progress_bar
from .cells import Cells, InputFile, Table, match_names
from .conventions import Conventions
from .formats.binary import refuse_binary
from .formats.delimited import open_delimited
from .formats.encoding import choose_encoding
from .formats.ml_formats import is_arff, is_libsvm, open_arff, open_libsvm
from .formats.parquet import open_parquet
from .messages import Note, count, option
from .options import ReadOptions
from .paths import STDIN, partition_values

_HEAD_BYTES = 1 << 22
DAMAGED = EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError
_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}


@contextmanager
def open_table(
    path: Path, options: ReadOptions, expected: Conventions, note: Note
) -> Iterator[Table]:
    """Open a file by what its first bytes show, and not by its name. `STDIN` is standard input."""
    source = InputFile(joint_name([path]), options, expected, note)
    folders = {} if path == STDIN else partition_values(path)
    with ExitStack() as stack:
        if path == STDIN or not path.is_file():
            path = _copy_to_file(path, stack)
        try:
            yield _with_folder_columns(_open(path, source, stack), folders)
        except DAMAGED as error:
            raise ValueError(f"{source.name} is damaged or cut short: {error}.") from None


def _open(path: Path, source: InputFile, stack: ExitStack) -> Table:
    raw = stack.enter_context(path.open("rb"))
    magic = raw.peek(8)
    if magic.startswith(b"PAR1\x15"):
        unused = ("separator", "encoding", "header_row", "no_header", "sheet")
        _refuse_options(source, "a Parquet file", *unused)
        return open_parquet(path, source.name)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        _refuse_options(source, "a spreadsheet", "separator", "encoding")
        from .formats.workbook import open_workbook  # whose libraries are slow to import

        return open_workbook(path, source)

    stream = stack.enter_context(unpacked(raw))
    head = stream.read(_HEAD_BYTES)
    stream.seek(0)
    encoding = choose_encoding(head, source)
    refuse_binary(head, encoding, source.name)
    _refuse_options(source, "a text file", "sheet")
    given = source.options
    if not (given.separator or given.header_row or given.no_header or source.expected.plain_text):
        if is_arff(head):
            return open_arff(stream.read().decode(encoding), source)
        if is_libsvm(head):
            return open_libsvm(stream, source)
    size = max(path.stat().st_size, 1)
    text = io.TextIOWrapper(stream, encoding)
    return open_delimited(text, replace(source, unit="line"), lambda: raw.tell() / size)


def unpacked(raw: io.BufferedReader) -> Any:
    """The content of a file that may be compressed."""
    magic = raw.peek(8)
    return next((f(raw) for start, f in _UNPACKERS.items() if magic.startswith(start)), raw)


def read_all(
    paths: Sequence[Path], options: ReadOptions, note: Note, show_progress: bool
) -> tuple[Table, Cells]:
    """The description of a table that may be in several files, and all its rows."""
    first: Table | None = None
    batches = []
    with progress_bar("Reading", 100 * len(paths), show_progress) as update:
        for index, path in enumerate(paths):
            expected = first.conventions() if first else Conventions()
            with open_table(path, options, expected, note) as table:
                first = first or table
                for cells, done in table.batches_like(first):
                    batches.append(cells)
                    update(int(100 * (index + done)))
    assert first is not None
    if not any(cells.frame.height for cells in batches):
        raise ValueError(f"{first.name} has column names but no rows.")
    return replace(first, name=joint_name(paths)), Cells.join(batches)


def joint_name(paths: Sequence[Path]) -> str:
    """Such as "a.csv and 2 others"."""
    name = "standard input" if paths[0] == STDIN else str(paths[0])
    return f"{name} and {count(len(paths) - 1, 'other')}" if len(paths) > 1 else name


def _refuse_options(source: InputFile, format: str, *names: str) -> None:
    for name in names:
        if getattr(source.options, name):
            raise ValueError(f"{option(name)} does not apply: {source.name} is {format}.")


def _copy_to_file(path: Path, stack: ExitStack) -> Path:
    """Copy a pipe to a temporary file: detection reads the start twice, and Parquet the end."""
    if path == STDIN and sys.stdin.isatty():
        raise ValueError("'-' stands for standard input, but nothing is piped in.")
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "input"
    pipe = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
    with copy.open("wb") as file:
        shutil.copyfileobj(pipe, file)
    return copy


def _with_folder_columns(table: Table, values: dict[str, str]) -> Table:
    """Add the columns that a file's folders give it, unless it has them itself."""
    in_file = match_names(list(values), table.columns)
    added = [key for key in values if key not in in_file]
    if not added:
        return table
    more = [pl.lit(values[key]).alias(key) for key in added]
    return replace(
        table,
        columns=[*table.columns, *added],
        batches=((replace(c, frame=c.frame.with_columns(more)), done) for c, done in table.batches),
        declared=replace(table.declared, folders=added),
    )
