"""One sheet of a spreadsheet."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from zipfile import BadZipFile, ZipFile, is_zipfile

import fastexcel
import numpy as np
import polars as pl
from xlsxwriter.utility import xl_rowcol_to_cell

from ..cells import SHEET_CELL, InputFile, Table
from ..layout.body import table_of
from ..layout.header import SAMPLE_ROWS, find_layout
from ..layout.rows import PADDING
from ..messages import count, listing, option, suggest
from .xlsx import (
    Place,
    check_size,
    counts_back_from_30_december,
    error_cells,
    scan_sheet,
    with_plain_errors,
)

Columns = dict[int, pl.Series]
"""A sheet's text from row 1 on, by the position of each column from 0."""


def open_workbook(path: Path, source: InputFile) -> Table:
    """Open the chosen sheet, or else the largest visible one."""
    content = original = path.read_bytes()
    merged: list[tuple[Place, Place]] = []
    try:
        with ZipFile(path) if is_zipfile(path) else nullcontext() as archive:
            if archive:
                check_size(archive, source.name)
            try:
                sheet, columns = _load(content, source)
            except fastexcel.FastExcelError as error:
                if archive is None or "cell error value" not in str(error):
                    raise
                content = with_plain_errors(archive)
                sheet, columns = _load(content, source)
            if archive and not source.expected.raw_sheets:
                merged, uncalculated = scan_sheet(archive, sheet)
                _clear_uncalculated(columns, uncalculated, source)
                if counts_back_from_30_december(archive):
                    _mend_early_dates(columns, content, sheet)
                _fill_merged(columns, merged)
    except (fastexcel.FastExcelError, BadZipFile) as error:
        cause = str(error).splitlines()[0]
        remedy = "If it is an archive, unpack it; if it has a password, remove that."
        raise ValueError(
            f"{source.name} is not a spreadsheet that can be read ({cause}). "
            + ("Clear the cells that hold errors, or save it as CSV." if "#" in cause else remedy)
        ) from None

    if filled := [first for first, last in merged if last[0] > first[0]]:
        source.note(
            f"{source.name} has {count(len(filled), 'cell')} merged over several rows, such as "
            f"{xl_rowcol_to_cell(*filled[0])}. Each of those rows gets the cell's value."
        )
    grid = pl.DataFrame({str(at): column for at, column in columns.items()})
    top = grid.head(SAMPLE_ROWS + (source.options.header_row or 0)).iter_rows()
    rows = ((at, [cell.strip(PADDING) for cell in row]) for at, row in enumerate(top, 1))
    sample = [(at, cells) for at, cells in rows if any(cells)]
    if not sample:
        raise ValueError(f"Sheet {sheet!r} of {source.name} is empty.")
    # Of a run of empty rows, which may be a million long, only the first is passed on.
    empty = grid.select(pl.all_horizontal(pl.all() == "")).to_series()
    wanted = ~(empty & empty.shift(fill_value=False))
    lists = grid.filter(wanted).select(pl.concat_list(pl.all())).to_series()
    table = table_of([(wanted.arg_true() + 1, lists, 1.0)], find_layout(sample, source), source)

    @cache
    def stored() -> dict[str, pl.Series]:
        text = _with_text(columns, error_cells(original, sheet))
        return dict(zip(table.columns, _with_types(text, content, sheet, merged), strict=False))

    batches = ((replace(x, sheets={source.numbered: stored}), done) for x, done in table.batches)
    return replace(table, batches=batches, format="spreadsheet")


def _load_as(content: bytes, sheet: str, dtype: "fastexcel.DType") -> Columns:
    """The cells that can be taken as one type. The others are null."""
    found = fastexcel.read_excel(content).load_sheet(
        sheet, header_row=None, skip_rows=0, dtypes=dtype
    )
    places = (about.absolute_index for about in found.selected_columns)
    return dict(zip(places, found.to_polars(), strict=True))


def _with_types(
    columns: Columns, content: bytes, sheet: str, merged: Sequence[tuple[Place, Place]]
) -> list[pl.Series]:
    """Each column as `SHEET_CELL`. Text can be taken neither as a boolean nor as a moment."""
    booleans, moments = _load_as(content, sheet, "boolean"), _load_as(content, sheet, "datetime")
    _fill_merged(booleans, merged)
    _fill_merged(moments, merged)
    text, boolean = pl.col("text"), pl.col("boolean")
    is_boolean = boolean.is_not_null() & text.is_in(["true", "false"])
    # The text comes first, since it has the early dates mended.
    moment = pl.coalesce(text.str.to_datetime("%F %T%.f", strict=False), "moment")
    moment = pl.when(boolean.is_null() & pl.col("moment").is_not_null()).then(moment)
    moment = moment.cast(pl.Datetime("us"))
    # Times and durations arrive as moments, counted from the last day of 1899.
    since = moment - pl.datetime(1899, 12, 31)
    is_time = since.is_between(pl.duration(days=0), pl.duration(days=1), closed="left")
    has_times = (moment.dt.truncate("1d") != moment).any()
    are_durations = (since < pl.duration(days=60)).all() & ~is_time.all() & has_times
    are_durations &= (since >= pl.duration(days=0)).all()
    seconds = since.dt.total_seconds()
    hours = pl.format("{}:{}", seconds // 3600, moment.dt.to_string("%M:%S%.f"))
    cell = pl.struct(
        text=pl.coalesce(
            pl.when(are_durations).then(hours),
            pl.when(is_time).then(moment.dt.to_string("%T%.f")),
            pl.when(has_times).then(moment.dt.to_string("%F %T%.f")),
            moment.dt.to_string("%F"),
            text.replace("", None),
        ),
        number=pl.when(boolean.is_not_null()).then(text.cast(pl.Float64, strict=False)),
        boolean=pl.when(is_boolean).then(boolean),
        moment=pl.when(~is_time & ~are_durations).then(moment),
        time=pl.when(is_time & ~are_durations).then(moment.dt.time()),
        duration=pl.when(are_durations).then(since),
    )
    frames = (
        pl.DataFrame({"text": cells, "boolean": booleans[at], "moment": moments[at]})
        for at, cells in columns.items()
    )
    return [frame.lazy().select(cell.cast(SHEET_CELL)).collect().to_series() for frame in frames]


def _mend_early_dates(columns: Columns, content: bytes, sheet: str) -> None:
    """fastexcel reads a date before 1900 a day late."""
    moments: Columns = {}
    for at, text in columns.items():
        early = text.str.contains(r"^(0\d|1[0-8])\d\d-\d\d-\d\d ") & (text < "1899-12-31")
        if early.any():
            moments = moments or _load_as(content, sheet, "datetime")
            mended = moments[at].dt.offset_by("-1d").dt.to_string("%F %T%.f")
            columns[at] = mended.zip_with(early & mended.is_not_null(), text)


def _load(content: bytes, source: InputFile) -> tuple[str, Columns]:
    """A sheet's name, and every cell as text, so that it is read just as its CSV would be."""
    book = fastexcel.read_excel(content)
    sheet = _choose_sheet(book, source.options.sheet)
    text = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string")
    numbers = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = {}
    for about, cells, exact in zip(text.selected_columns, text.to_polars(), numbers, strict=True):
        # The library's text has at most nine decimals.
        rounded = cells.cast(pl.Float64, strict=False) != exact
        if rounded.any():
            cells = exact.cast(pl.String).zip_with(rounded.fill_null(False), cells)
        columns[about.absolute_index] = cells.fill_null("")
    others = [] if source.options.sheet else [name for name in book.sheet_names if name != sheet]
    choice = f" ({option('sheet')} picks {listing(others)})" if others else ""
    source.note(f"Reading sheet {sheet!r} of {source.name}{choice}.")
    return sheet, columns


def _choose_sheet(book: fastexcel.ExcelReader, wanted: str | None) -> str:
    names = book.sheet_names
    if wanted is not None and wanted not in names:
        hint = suggest(wanted, names, "sheets")
        raise ValueError(f"{option('sheet')}: there is no {wanted!r}. {hint}")
    if wanted is not None or len(names) == 1:
        return wanted or names[0]

    def size(name: str) -> tuple[bool, int]:
        # Count filled cells, since one stray value far away makes a small sheet look large.
        sheet = book.load_sheet(name, header_row=None, dtypes="string")
        return sheet.visible == "visible", sum(column.count() for column in sheet.to_polars())

    return max(names, key=size)


def _with_text(columns: Columns, cells: Mapping[Place, str]) -> Columns:
    """The columns, with other text in some cells."""
    changes: dict[int, dict[int, str]] = {}
    for (row, at), text in cells.items():
        if at in columns and row < len(columns[at]):
            changes.setdefault(at, {})[row] = text
    return columns | {
        at: columns[at].clone().scatter(list(new), list(new.values()))
        for at, new in changes.items()
    }


def _clear_uncalculated(columns: Columns, cells: list[Place], source: InputFile) -> None:
    columns |= _with_text(columns, dict.fromkeys(cells, ""))
    if cells:
        source.note(
            f"{source.name} has {count(len(cells), 'formula')} with no saved value, from cell "
            f"{xl_rowcol_to_cell(*min(cells))} on. They are read as empty. To calculate them, open "
            "the file in a spreadsheet and save it."
        )


def _fill_merged(columns: Columns, merged: Sequence[tuple[Place, Place]]) -> None:
    """A value that is merged down holds for each row. One merged across stays in its column."""
    origins: dict[int, np.ndarray] = {}
    for (first, at), (last, _) in merged:
        if last > first and at in columns:
            if at not in origins:
                origins[at] = np.arange(len(columns[at]))
            origins[at][first : last + 1] = first
    for at in origins:
        columns[at] = columns[at].gather(origins[at])
