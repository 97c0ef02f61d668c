"""One sheet of a spreadsheet."""

import zipfile
from contextlib import ExitStack
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl
from xlsxwriter.utility import xl_rowcol_to_cell

from ..cells import Table
from ..conventions import Conventions
from ..layout.body import data_rows
from ..layout.header import SAMPLE_ROWS, find_layout
from ..layout.rows import PADDING
from ..messages import Note, count, listing, suggest
from ..options import ReadOptions
from .xlsx import Place, check_size, sheet_facts, with_plain_errors

Columns = dict[int, pl.Series]
"""A sheet's text from row 1 on, by the position of each column from 0."""


def open_workbook(
    path: Path, name: str, options: ReadOptions, expected: Conventions, note: Note
) -> Table:
    """Open the chosen sheet, or else the largest visible one."""
    try:
        with ExitStack() as stack:
            archive = None
            if zipfile.is_zipfile(path):
                archive = stack.enter_context(zipfile.ZipFile(path))
                check_size(archive, name)
            try:
                sheet, columns = _load(path.read_bytes(), name, options.sheet, note)
            except fastexcel.FastExcelError as error:
                if archive is None or "cell error value" not in str(error):
                    raise
                sheet, columns = _load(with_plain_errors(archive), name, options.sheet, note)
            facts = archive and sheet_facts(archive, sheet)
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        cause = str(error).splitlines()[0]
        remedy = "If it is an archive, unpack it; if it has a password, remove that."
        raise ValueError(
            f"{name} is not a spreadsheet that can be read ({cause}). "
            + ("Clear the cells that hold errors, or save it as CSV." if "#" in cause else remedy)
        ) from None
    if facts and not expected.legacy:
        _clear_uncalculated(columns, facts.uncalculated, name, note)
        _fill_merged(columns, facts.merged, name, note)

    grid = pl.DataFrame({str(at): column for at, column in columns.items()})
    top = grid.head(SAMPLE_ROWS + (options.header_row or 0)).iter_rows()
    rows = ((at, [cell.strip(PADDING) for cell in row]) for at, row in enumerate(top, 1))
    sample = [(at, cells) for at, cells in rows if any(cells)]
    if not sample:
        raise ValueError(f"Sheet {sheet!r} of {name} is empty.")
    source = f"{name}, row"
    layout = find_layout(sample, source, options, expected, note)
    # Of a run of empty rows, which may be a million long, only the first is passed on.
    empty = grid.select(pl.all_horizontal(pl.all() == "")).to_series()
    wanted = ~(empty & empty.shift(fill_value=False))
    lists = grid.filter(wanted).select(pl.concat_list(pl.all())).to_series()
    grids = [(wanted.arg_true() + 1, lists, 1.0)]
    batches = data_rows(grids, layout, source, expected.legacy, note)
    header, declared = bool(layout.header), layout.declared
    return Table(name, layout.names, batches, header, "spreadsheet", declared=declared)


def _load(content: bytes, name: str, wanted: str | None, note: Note) -> tuple[str, Columns]:
    """A sheet's name, and every cell as text, so that it is read just as its CSV would be."""
    book = fastexcel.read_excel(content)
    sheet = _choose_sheet(book, wanted)
    text, numbers = (
        book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)
        for dtype in ("string", "float")
    )
    columns = {}
    for about, cells, exact in zip(
        text.selected_columns, text.to_polars(), numbers.to_polars(), strict=True
    ):
        # The library's text has at most nine decimals.
        rounded = cells.cast(pl.Float64, strict=False) != exact
        if rounded.any():
            cells = exact.cast(pl.String).zip_with(rounded.fill_null(False), cells)
        columns[about.absolute_index] = cells.fill_null("")
    others = [other for other in book.sheet_names if other != sheet]
    choice = f" (--sheet picks {listing(others)})" if others and not wanted else ""
    note(f"Reading sheet {sheet!r} of {name}{choice}.")
    return sheet, columns


def _choose_sheet(book: fastexcel.ExcelReader, wanted: str | None) -> str:
    names = book.sheet_names
    if wanted is not None and wanted not in names:
        raise ValueError(f"--sheet: there is no {wanted!r}. {suggest(wanted, names, 'sheets')}")
    if wanted is not None or len(names) == 1:
        return wanted or names[0]

    def size(name: str) -> tuple[bool, int]:
        # Filled cells, since one stray value far away makes a small sheet look large.
        sheet = book.load_sheet(name, header_row=None, dtypes="string")
        return sheet.visible == "visible", sum(column.count() for column in sheet.to_polars())

    return max(names, key=size)


def _clear_uncalculated(columns: Columns, cells: list[Place], name: str, note: Note) -> None:
    if not cells:
        return
    note(
        f"{name} has {count(len(cells), 'formula')} with no saved value, from cell "
        f"{xl_rowcol_to_cell(*min(cells))} on. They are read as empty. To calculate them, open the "
        "file in a spreadsheet and save it."
    )
    rows: dict[int, list[int]] = {}
    for row, at in cells:
        if at in columns and row < len(columns[at]):
            rows.setdefault(at, []).append(row)
    for at, own in rows.items():
        columns[at] = columns[at].scatter(own, "")


def _fill_merged(
    columns: Columns, merged: list[tuple[Place, Place]], name: str, note: Note
) -> None:
    """A value that is merged down holds for each row. One merged across stays in its column."""
    sources: dict[int, np.ndarray] = {}
    for (first, at), (last, _) in merged:
        if last > first and at in columns:
            if at not in sources:
                sources[at] = np.arange(len(columns[at]))
            sources[at][first : last + 1] = first
    for at, rows in sources.items():
        columns[at] = columns[at].gather(rows)
    if merged:
        note(
            f"{name} has {count(len(merged), 'merged cell')}, such as "
            f"{xl_rowcol_to_cell(*merged[0][0])}. Each holds for all its rows, in its first column."
        )
