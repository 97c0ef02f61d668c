"""Write results whole or not at all, and so that text stays text."""

import datetime
import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING

import polars as pl

from ..atomic_write import replacing
from .messages import option
from .paths import STDIN, TABLE_SUFFIXES

if TYPE_CHECKING:
    from xlsxwriter.workbook import Workbook, Worksheet

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 1_048_576, 16_384, 32_767
# A spreadsheet runs a cell that starts like this, unless it is a number or a lone sign.
_FORMULA = r"^[=+\-@\t\r][\s\S]"
_NUMBER = r"^[-+]\p{Sc}?[\d.,]+([eE][-+]?\d+)?(\p{Zs}?[%\p{Sc}])?$"  # such as -$1.50 or -2 %
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_PREDICTIONS = "predictions"

Frames = Iterable[pl.DataFrame]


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


def check_not_a_table(given_as: str, path: Path | None, suffix: str) -> None:
    """Keep a slip of the hand from putting a model or a page in the place of someone's data."""
    if path is not None and path.suffix.lower() in TABLE_SUFFIXES:
        raise ValueError(f"{given_as} {path} is not for a table. Try {path.with_suffix(suffix)}.")


def _is_same_file(path: Path, source: Path) -> bool:
    if source != STDIN:
        return source.exists() and path.samefile(source)
    try:
        return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
    except OSError:
        return False


def table_writer(
    path: Path | None, sheet: str = _PREDICTIONS, comma: str = ","
) -> Callable[[Frames], None]:
    """A function that writes batches to `path`, by its suffix, or as CSV to standard output.

    `sheet` names the sheet of an xlsx file, and `comma` separates the cells of a .csv file.
    """
    if path is None:
        return lambda frames: _write_delimited(frames, sys.stdout.buffer, ",")
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".tsv", ".parquet", ".xlsx"):
        raise ValueError(f"{option('output')} {path} must end in .csv, .tsv, .parquet or .xlsx.")

    def write(frames: Frames) -> None:
        with replacing(path) as draft:
            if suffix == ".parquet":
                try:
                    _write_parquet(frames, draft)
                except pl.exceptions.PolarsError as error:  # which a full disk is, too
                    raise OSError(f"{path} could not be written: {error}") from None
            elif suffix == ".xlsx":
                _write_sheet(frames, draft, sheet)
            else:
                with draft.open("wb") as file:
                    _write_delimited(frames, file, comma if suffix == ".csv" else "\t")

    return write


def like_formulas(text: pl.Series) -> pl.Series:
    """Which cells a spreadsheet would run."""
    return (text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)).fill_null(False)


def _escape_formulas(text: pl.Series) -> pl.Series:
    return ("'" + text).zip_with(like_formulas(text), text).rename(text.name)


def _plain_types(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with only the types that a cell can hold."""
    for name, dtype in frame.schema.items():
        if dtype.is_nested() or dtype in (pl.Binary, pl.Duration):
            raise ValueError(f"Column {name!r} can only be kept in a .parquet output.")
    return pl.DataFrame(x.cast(str) if x.dtype in (pl.Categorical, pl.Enum) else x for x in frame)


def _write_delimited(frames: Frames, file: IO[bytes], separator: str) -> None:
    for index, frame in enumerate(map(_plain_types, frames)):
        safe = pl.DataFrame(
            # An empty cell is written bare, and not as a pair of quotes.
            _escape_formulas(column).replace("", None) if column.dtype == pl.String else column
            for column in frame
        )
        safe.columns = _escape_formulas(pl.Series(frame.columns)).to_list()
        file.write(safe.write_csv(include_header=index == 0, separator=separator).encode())
    file.flush()


def _write_parquet(frames: Frames, path: Path) -> None:
    # Polars cannot append to a file, but it can stream several into one.
    with TemporaryDirectory(prefix=".bagwood-", dir=path.parent) as folder:
        parts = []
        for index, frame in enumerate(frames):
            part = Path(folder) / f"{index}.parquet"
            frame.write_parquet(part, compression="lz4")
            parts.append(pl.scan_parquet(part, glob=False))
        pl.concat(parts, how="vertical_relaxed").sink_parquet(path)


def _write_sheet(frames: Frames, path: Path, name: str) -> None:
    import xlsxwriter

    settings = {
        "constant_memory": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    with TemporaryDirectory(prefix=".bagwood-", dir=path.parent) as folder:
        book = xlsxwriter.Workbook(path, settings | {"tmpdir": folder})
        _fill_sheet(book, frames, name)
        try:
            book.close()  # which packs every row, so it is not done after an error or Ctrl-C
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None


def _fill_sheet(book: "Workbook", frames: Frames, title: str) -> None:
    sheet, row = book.add_worksheet(title), 1
    sheet.freeze_panes(1, 0)
    for frame in map(_plain_types, frames):
        if row + frame.height > SHEET_ROWS or frame.width > SHEET_COLUMNS:
            raise ValueError(
                f"A sheet holds {SHEET_ROWS - 1:,} rows of {SHEET_COLUMNS:,} columns. "
                "Write a .csv or .parquet file."
            )
        if row == 1:
            for at, name in enumerate(frame.columns):
                sheet.set_column(at, at, min(max(len(name) + 2, 12), 40))
                sheet.write_string(0, at, name, book.add_format({"bold": True}))
        n_kept = frame.get_column_index("prediction") if title == _PREDICTIONS else frame.width
        for values in frame.iter_rows():
            for at, value in enumerate(values):
                _write_cell(sheet, row, at, value, kept=at < n_kept)
            row += 1


def _write_cell(sheet: "Worksheet", row: int, column: int, value: object, kept: bool) -> None:
    if value is None or value == "":
        return
    if isinstance(value, bool | datetime.date | datetime.time):
        sheet.write(row, column, value)
        return
    text = str(value)
    # Kept cells arrive as text. Numbers among them become numbers again, unless that would
    # lose a leading zero or digits past the fifteen that a sheet stores.
    fits = len(text) <= 15 and _PLAIN_NUMBER.fullmatch(text)
    may_be_number = kept or not isinstance(value, str)
    if (fits and may_be_number) or (isinstance(value, float) and math.isfinite(value)):
        sheet.write_number(row, column, float(text))
    elif len(text) > CELL_CHARACTERS:
        raise ValueError(f"Row {row} has more text than a sheet's cell holds. Write a .csv file.")
    else:
        sheet.write_string(row, column, text)
