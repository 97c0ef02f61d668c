"""Which files a command may replace: its own earlier outputs, and no others unless forced."""

import csv
import os
import sys
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from .messages import option
from .paths import STDIN, TABLE_SUFFIXES

# What is at the start of every model, and near the end of every report.
_MODEL, _PAGE = b"\x89bagwood", b"<footer>Made by bagwood "
_STAMP_NS, _TICK_NS = 10_000_000, 100  # Windows keeps a file's time in ticks of 100 ns.


def check_outputs(inputs: Sequence[Path], outputs: Mapping[str, Path | None]) -> None:
    """Refuse, before any work, a place that cannot or must not be written. Keys are options."""
    taken: dict[Path, str] = {}
    for given_as, path in outputs.items():
        if path is None:
            continue
        if path.exists() and any(_is_same_file(path, source) for source in inputs):
            raise ValueError(f"{given_as} {path} would overwrite an input. Choose another name.")
        if path.exists() and not path.is_file():
            raise ValueError(f"{given_as} {path} is a folder or a device. Give the name of a file.")
        if not path.parent.is_dir():
            raise ValueError(f"{given_as} {path}: there is no folder {path.parent}.")
        if not os.access(path.parent, os.W_OK):
            raise ValueError(f"{given_as} {path}: you may not write in {path.parent}.")
        if taken.setdefault(path.resolve(), given_as) != given_as:
            raise ValueError(f"{taken[path.resolve()]} and {given_as} are the same file.")


def check_model_or_page(given_as: str, path: Path | None, suffix: str, force: bool) -> None:
    """Keep a slip of the hand from putting a model or a page in the place of someone's file."""
    if path is not None and path.suffix.lower() in TABLE_SUFFIXES:
        raise ValueError(f"{given_as} {path} is not for a table. Try {path.with_suffix(suffix)}.")
    if path is None or force or _is_free(path):
        return
    with path.open("rb") as file:
        is_model = file.read(len(_MODEL)) == _MODEL
        file.seek(max(path.stat().st_size - 200, 0))
        is_page = _PAGE in file.read()
    if not (is_page if suffix == ".html" else is_model):
        raise _refusal(given_as, path)


def check_table(path: Path, command: str, columns: Sequence[str] = ()) -> None:
    """Refuse to replace a table, unless `command` stamped it or it has just these `columns`."""
    if _is_free(path) or path.stat().st_mtime_ns % _STAMP_NS == _stamp_of(path, command):
        return
    if not columns or _columns_of(path) != list(columns):
        raise _refusal(option("output"), path)


def stamp(path: Path, command: str) -> None:
    """Mark a table as a command's own, in the last digits of the time at which it was changed.

    A CSV file has no room for a mark, and a filled table looks like any other. This mark is also
    gone once someone edits the file, which is then theirs.
    """
    times = path.stat()
    changed = times.st_mtime_ns // _STAMP_NS * _STAMP_NS + _stamp_of(path, command)
    with suppress(OSError):  # Some mounted stores cannot set times, and the table is still good.
        os.utime(path, ns=(times.st_atime_ns, changed))


def _stamp_of(path: Path, command: str) -> int:
    """Never 0, which every file has where times are coarse."""
    digest = zlib.crc32(f"{command} {path.stat().st_size}".encode())
    return _TICK_NS * (1 + digest % (_STAMP_NS // _TICK_NS - 1))


def _is_free(path: Path) -> bool:
    return not path.exists() or not path.stat().st_size


def _refusal(given_as: str, path: Path) -> ValueError:
    return ValueError(
        f"{given_as} {path} would replace a file that is not known as an earlier output of this "
        f"command. Choose another name, or give {option('force')}."
    )


def _columns_of(path: Path) -> list[str]:
    """Empty for a file that is not one table in the format of its suffix."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        with suppress(pl.exceptions.PolarsError):
            return pl.scan_parquet(path, glob=False).collect_schema().names()
    elif suffix == ".xlsx":
        import fastexcel

        with suppress(fastexcel.FastExcelError):
            book = fastexcel.read_excel(path.read_bytes())
            if len(book.sheet_names) == 1:
                return book.load_sheet(0, n_rows=0).to_polars().columns
    else:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            header = file.readline(1 << 16)
        return next(csv.reader([header], delimiter="\t" if suffix == ".tsv" else ","))
    return []


def _is_same_file(path: Path, source: Path) -> bool:
    if source != STDIN:
        return source.exists() and path.samefile(source)
    try:
        return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
    except OSError:
        return False
