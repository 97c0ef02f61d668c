"""Write results whole or not at all, and so that text stays text."""

import codecs
import datetime
import math
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING

import polars as pl

from ..atomic_write import replacing
from .cells import SHEET_CELL
from .files import DAMAGED, unpacked
from .messages import for_terminal, option
from .overwriting import stamp

if TYPE_CHECKING:
    from xlsxwriter.workbook import Workbook

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 1_048_576, 16_384, 32_767
# A spreadsheet runs what follows "=". After a sign or "@", as in a phone number or a handle, text
# does no harm unless it calls a function or a program, does sums, or refers to a cell.
_FORMULA = (
    r"(?s)^\s*([=＝].|[-+@－＋＠].*(\pL[\w.]*\s*\(|[|\[]|![\w$']|\d[+*^&])"
    r"|[-+](.*[-+*/&^(=<>])?\s*\$?[A-Za-z]{1,3}(\$?\d+\b|:))"
)
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_FIRST_DAY = datetime.date(1900, 1, 1)

Frames = Iterable[pl.DataFrame]


def table_writer(
    path: Path | None, sheet: str, source: Path, comma: str = ","
) -> Callable[[Frames], None]:
    """A function that writes batches to `path`, by its suffix, or as CSV to standard output.

    `sheet` names the sheet of an xlsx file, and is what the file is stamped with. A text file gets
    a byte-order mark if `source` has one. `comma` separates the cells of a .csv file.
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
                    file.write(_byte_order_mark(source))
                    _write_delimited(frames, file, comma if suffix == ".csv" else "\t")
        stamp(path, sheet)

    return write


def _byte_order_mark(source: Path) -> bytes:
    """Without one, Excel does not take a file for UTF-8."""
    if not source.is_file():
        return b""
    # A damaged file is refused by its reader, which can name the cause.
    with suppress(*DAMAGED), source.open("rb") as raw, unpacked(raw) as file:
        return codecs.BOM_UTF8 if file.read(3).startswith(_BYTE_ORDER_MARKS) else b""
    return b""


def like_formulas(column: pl.Series) -> pl.Series:
    """Which cells of a column of text, or of a sheet, a spreadsheet would run."""
    return _text_of(column).str.contains(_FORMULA).fill_null(False)


def _text_of(column: pl.Series) -> pl.Series:
    return column.struct["text"].rename(column.name) if column.dtype == SHEET_CELL else column


def _one_type(column: pl.Series) -> pl.Series:
    """A sheet's column in the type that all its cells have, or else as text."""
    if column.dtype != SHEET_CELL:
        return column
    text, *others = column.struct.unnest()
    found = next((x for x in others if 0 < x.count() == text.count()), text)
    if found.dtype == pl.Float64:
        whole = text.cast(pl.Int64, strict=False)
        found = whole if whole.count() == text.count() else found
    return found.rename(column.name)


def _escape_formulas(text: pl.Series) -> pl.Series:
    return ("'" + text).zip_with(like_formulas(text), text).rename(text.name)


def _plain_types(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with only the types that a cell can hold."""
    for name, dtype in frame.schema.items():
        if dtype == pl.Binary or (dtype.is_nested() and dtype != SHEET_CELL):
            raise ValueError(f"Column {name!r} can only be kept in a .parquet output.")
    return pl.DataFrame(x.cast(str) if x.dtype in (pl.Categorical, pl.Enum) else x for x in frame)


def _write_delimited(frames: Frames, file: IO[bytes], separator: str) -> None:
    for index, frame in enumerate(map(_plain_types, frames)):
        columns = (x.dt.to_string("iso") if x.dtype == pl.Duration else x for x in frame)
        safe = pl.DataFrame(
            # An empty cell is written bare, and not as a pair of quotes.
            _escape_formulas(column).replace("", None) if column.dtype == pl.String else column
            for column in map(_text_of, columns)
        )
        safe.columns = _escape_formulas(pl.Series(frame.columns)).to_list()
        text = safe.write_csv(include_header=index == 0, separator=separator)
        file.write((for_terminal(text) if file.isatty() else text).encode())
    file.flush()


def _write_parquet(frames: Frames, path: Path) -> None:
    # Polars cannot append to a file, but it can stream several into one.
    with TemporaryDirectory(prefix=".bagwood-", dir=path.parent) as folder:
        parts = []
        for index, frame in enumerate(frames):
            part = Path(folder) / f"{index}.parquet"
            pl.DataFrame(map(_one_type, frame)).write_parquet(part, compression="lz4")
            parts.append(pl.scan_parquet(part, glob=False))
        pl.concat(parts, how="vertical_relaxed").sink_parquet(path)


def _write_sheet(frames: Frames, path: Path, name: str) -> None:
    import xlsxwriter

    with TemporaryDirectory(prefix=".bagwood-", dir=path.parent) as folder:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": folder})
        try:
            _fill_sheet(book, frames, name)
            book.close()  # which packs every row, so it is not done after an error or Ctrl-C
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
        finally:  # or the file of rows stays open, and Windows cannot remove the folder
            for sheet in book.worksheets():
                sheet.row_data_fh.close()


def _fill_sheet(book: "Workbook", frames: Frames, title: str) -> None:
    sheet, row = book.add_worksheet(title), 1
    sheet.freeze_panes(1, 0)
    style = cache(lambda form: book.add_format({"num_format": form}) if form else None)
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
        # A float of 32 bits gets the digits that it shows, and not those of its 64-bit twin.
        frame = frame.with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64))
        for values in frame.iter_rows():
            for at, (value, form) in enumerate(map(_for_sheet, values)):
                if isinstance(value, str) and len(value) > CELL_CHARACTERS:
                    raise ValueError(
                        f"Row {row} has more text than a sheet's cell holds. Write a .csv file."
                    )
                if value is not None and value != "":
                    write = sheet.write_string if isinstance(value, str) else sheet.write
                    write(row, at, value, style(form))
            row += 1


class _Exact(float):
    """XlsxWriter would write 16 digits, of the 17 that a float can need."""

    def __format__(self, spec: str) -> str:
        return repr(float(self)).removesuffix(".0")


def _for_sheet(value: object) -> tuple[object, str]:
    """A value and its number format. What a sheet cannot hold in its own type becomes text."""
    match value:
        case dict():  # a SHEET_CELL
            text, *others = value.values()
            return _for_sheet(next((x for x in others if x is not None), text))
        case None | str() | bool():
            return value, ""
        case float() if math.isfinite(value):
            return _Exact(value), ""
        case int() if abs(value) < 10**15:
            return value, "0" if abs(value) >= 10**11 else ""  # or it would show as 1E+11
        case Decimal() if len(value.as_tuple().digits) <= 15:
            places = len(f"{value:f}".partition(".")[2])
            return float(value), f"{0:.{places}f}"
        case datetime.datetime() if value.tzinfo is None and value.time() == datetime.time():
            return _for_sheet(value.date())
        case datetime.datetime():
            # XlsxWriter takes a moment of a sheet's first day for a time.
            fits = value.tzinfo is None and value.date() > _FIRST_DAY
            fits &= value.microsecond % 1000 == 0  # A sheet keeps milliseconds at most.
            return (value, "yyyy-mm-dd hh:mm:ss") if fits else (str(value), "")
        case datetime.date() if value >= _FIRST_DAY:
            return value, "yyyy-mm-dd"
        case datetime.time():
            return value, "hh:mm:ss"
        case datetime.timedelta():
            return value, "[h]:mm:ss"
    return str(value), ""
