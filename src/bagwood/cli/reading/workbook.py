"""One sheet of a spreadsheet."""

import fnmatch
import re
import zipfile
from pathlib import Path

import fastexcel
import polars as pl

from ..options import Expected, Note, ReadOptions
from .cells import Table, listing, suggest
from .layout import PADDING, SAMPLE_ROWS, data_rows, find_layout

LARGEST_UNPACKED, MAX_CELLS = 4 << 30, 200_000_000
_CORNER = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


def open_workbook(
    path: Path, name: str, options: ReadOptions, expected: Expected, note: Note
) -> Table:
    """Open the chosen sheet, or else the largest visible one."""
    try:
        if zipfile.is_zipfile(path):
            _check_size(path, name)
        book = fastexcel.read_excel(path.read_bytes())
        sheet = _choose_sheet(book, options.sheet)
        grid = _as_text(book, sheet)
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(
            f"{name} is not a spreadsheet that can be read ({cause}). If it is an archive, "
            "unpack it; if it has a password, remove that."
        ) from None
    others = [other for other in book.sheet_names if other != sheet]
    choice = f" (--sheet picks {listing(others)})" if others and not options.sheet else ""
    note(f"Reading sheet {sheet!r} of {name}{choice}.")

    top = grid.head(SAMPLE_ROWS + (options.header_row or 0)).iter_rows()
    rows = ((at, [cell.strip(PADDING) for cell in row]) for at, row in enumerate(top, 1))
    sample = [(at, cells) for at, cells in rows if any(cells)]
    if not sample:
        raise ValueError(f"Sheet {sheet!r} of {name} is empty.")
    source = f"{name}, row"
    layout = find_layout(sample, source, options, expected, note)
    numbers = pl.int_range(1, grid.height + 1, eager=True)
    lists = grid.select(pl.concat_list(pl.all())).to_series()
    batches = data_rows([(numbers, lists, 1.0)], layout, source, note)
    return Table(name, layout.names, batches, layout.header, format="spreadsheet")


def _check_size(path: Path, name: str) -> None:
    """A sheet is loaded as a full grid, so one stray cell far away could take all memory."""
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > LARGEST_UNPACKED:
            raise ValueError(f"{name} unpacks to over 4 GB. Save it as CSV or Parquet.")
        for part in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
            with archive.open(part) as sheet:
                corner = _CORNER.search(sheet.read(4096))
            if corner is None:
                continue
            letters, rows = corner.groups()
            columns = sum((letter - 64) * 26**at for at, letter in enumerate(letters[::-1]))
            if columns * int(rows) > MAX_CELLS:
                raise ValueError(
                    f"A sheet of {name} reaches to cell {(letters + rows).decode()}, which makes "
                    f"over {MAX_CELLS:,} cells. Delete unused rows and columns, or save as CSV."
                )


def _choose_sheet(book: fastexcel.ExcelReader, wanted: str | None) -> str:
    names = book.sheet_names
    if wanted is not None and wanted not in names:
        raise ValueError(f"--sheet: there is no {wanted!r}. {suggest(wanted, names, 'sheets')}")
    if wanted is not None or len(names) == 1:
        return wanted or names[0]

    def size(name: str) -> tuple[bool, int]:
        sheet = book.load_sheet(name, header_row=None, dtypes="string")
        return sheet.visible == "visible", sheet.total_height * sheet.width

    return max(names, key=size)


def _as_text(book: fastexcel.ExcelReader, sheet: str) -> pl.DataFrame:
    """Every cell as text, from row 1 on, so that a sheet is read just as its CSV would be."""
    text, numbers = (
        book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        for dtype in ("string", "float")
    )
    columns = []
    for cells, exact in zip(text, numbers, strict=True):
        # The library's text has at most nine decimals.
        rounded = (cells.cast(pl.Float64, strict=False) != exact).fill_null(False)
        columns.append(exact.cast(pl.String).zip_with(rounded, cells).fill_null(""))
    return pl.DataFrame(columns)
