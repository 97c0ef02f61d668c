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

from .cells import Cells, Table, match_names
from .conventions import Conventions
from .formats.delimited import open_delimited
from .formats.encoding import choose_encoding
from .formats.ml_formats import is_arff, is_libsvm, open_arff, open_libsvm
from .formats.parquet import open_parquet
from .messages import Note
from .options import ReadOptions
from .paths import STDIN, partition_values

_HEAD_BYTES = 1 << 22
_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}


@contextmanager
def open_table(
    path: Path, options: ReadOptions, expected: Conventions, note: Note
) -> Iterator[Table]:
    """Open a file, told by its first bytes and not by its name. `STDIN` is standard input."""
    name = "standard input" if path == STDIN else str(path)
    folders = {} if path == STDIN else partition_values(path)
    with ExitStack() as stack:
        if path == STDIN or not path.is_file():
            path = _copy_to_file(path, stack)
        try:
            yield _with_folder_columns(_open(path, name, options, expected, note, stack), folders)
        except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError) as error:
            raise ValueError(f"{name} is damaged or cut short: {error}.") from None


def _open(
    path: Path, name: str, options: ReadOptions, expected: Conventions, note: Note, stack: ExitStack
) -> Table:
    raw = stack.enter_context(path.open("rb"))
    magic, size = raw.read(8), max(path.stat().st_size, 1)
    raw.seek(0)
    if magic.startswith(b"PAR1\x15"):
        unused = ("separator", "encoding", "header_row", "no_header", "sheet")
        _refuse_flags(options, unused, f"{name} is a Parquet file")
        return open_parquet(path, name)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        _refuse_flags(options, ("separator", "encoding"), f"{name} is a spreadsheet")
        from .formats.workbook import open_workbook  # whose libraries are slow to import

        return open_workbook(path, name, options, expected, note)
    if magic.startswith(b"ARROW1\0"):
        raise ValueError(f"{name} is a Feather file. Save it as Parquet, CSV or xlsx.")

    _refuse_flags(options, ("sheet",), f"{name} is a text file")
    unpack = next((f for m, f in _UNPACKERS.items() if magic.startswith(m)), None)
    stream = stack.enter_context(unpack(raw)) if unpack else raw
    head = stream.read(_HEAD_BYTES)
    stream.seek(0)
    encoding = choose_encoding(head, name, options.encoding, expected.encoding, note)
    # These flags, and models that were trained on such a file as plain text, ask for plain text.
    plain = options.separator or options.header_row or options.no_header
    if not plain and not (expected.legacy and expected.separator and not expected.header):
        if is_arff(head):
            return open_arff(stream, name, encoding, note)
        if is_libsvm(head):
            return open_libsvm(stream, name, expected, note)
    text = io.TextIOWrapper(stream, encoding)
    return open_delimited(text, name, lambda: raw.tell() / size, options, expected, note)


def read_all(
    paths: Sequence[Path], options: ReadOptions, note: Note, update: Callable[[float], None]
) -> tuple[Table, Cells]:
    """The first file's description, and the rows of all. `update` takes the files read so far."""
    first: Table | None = None
    batches = []
    for index, path in enumerate(paths):
        expected = expected_like(first) if first else Conventions()
        with open_table(path, options, expected, note) as table:
            first = first or table
            for cells, done in table.batches_like(first):
                batches.append(cells)
                update(index + done)
    assert first is not None
    if not any(cells.frame.height for cells in batches):
        raise ValueError(f"{first.name} has column names but no rows.")
    return first, Cells.join(batches)


def expected_like(first: Table) -> Conventions:
    """What the first file of a table says of the others."""
    names = [name for name in first.columns if name not in first.declared.folders]
    return Conventions(names, header=first.header, encoding=first.encoding)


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


def _with_folder_columns(table: Table, values: dict[str, str]) -> Table:
    """Add the columns that a file's folders give it, unless it has them itself."""
    own = match_names(list(values), table.columns) if values else {}
    if not (values := {key: value for key, value in values.items() if key not in own}):
        return table
    more = [pl.lit(value).alias(key) for key, value in values.items()]
    return replace(
        table,
        columns=[*table.columns, *values],
        batches=((Cells(c.frame.with_columns(more), c.origin), done) for c, done in table.batches),
        declared=replace(table.declared, folders=list(values)),
    )
