"""The rows below the header, without those that hold no data."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..cells import Cells, InputFile, Table
from ..messages import Note, count, option
from ..values.missing import QUOTED_NA, is_blank
from .header import Layout
from .rows import PADDING, is_value

_TOTAL = r"(?i)^((grand |sub)?totals?|sum|summe|gesamt|average|mean|合计|总计|合計|總計):?$"

Mask = NDArray[np.bool_]
Grid = tuple[pl.Series, pl.Series, float]
"""A batch of rows: their numbers, their cells as lists, and the share of the file read so far."""


def table_of(grids: Iterable[Grid], layout: Layout, source: InputFile) -> Table:
    batches = _data_rows(grids, layout, source)
    return Table(source.name, layout.names, batches, bool(layout.header), declared=layout.declared)


def _data_rows(
    grids: Iterable[Grid], layout: Layout, source: InputFile
) -> Iterator[tuple[Cells, float]]:
    """Leave out empty rows, repeats of the header, titles, and a footer of totals or remarks."""
    note = source.note
    held: tuple[Cells, pl.Series, float] | None = None  # rows, their lengths, and the share read
    n_empty = n_repeats = n_titles = 0
    first_title = ""
    for numbers, lists, done in grids:
        wanted = numbers >= layout.start
        cells, sizes = _to_columns(numbers.filter(wanted), lists.filter(wanted), layout, source)
        filled = cells.frame.select(pl.sum_horizontal(pl.all() != "")).to_series().to_numpy()
        repeats = _header_repeats(cells.frame, layout)
        titles = _section_titles(cells.frame, filled, repeats, source.expected.keep_titles)
        if titles and not first_title:
            first_title = f"{cells.place(min(titles))} ({titles[min(titles)][:40]!r})"
        # A blank line is passed over in silence, but a row of empty cells is counted.
        n_empty += int(((filled == 0) & (sizes.to_numpy() >= min(cells.frame.width, 2))).sum())
        n_repeats += int(repeats.sum())
        n_titles += len(titles)
        keep = pl.Series((filled > 0) & ~repeats).scatter(list(titles), False)
        if keep.any():
            # The footer can only be told in the last batch, so each waits for the next.
            if held:
                yield _complete(held[0], held[1]), held[2]
            held = cells.filter(keep), sizes.filter(keep), done
    if held:
        yield _complete(*_without_footer(held[0], held[1], note)), 1.0
    if n_empty:
        note(f"Skipped {count(n_empty, 'empty row')}.")
    if n_repeats:
        note(f"Skipped {count(n_repeats, 'repeat')} of the header.")
    if n_titles:
        note(f"Skipped {count(n_titles, 'title')} among the rows, the first at {first_title}.")


def _header_repeats(frame: pl.DataFrame, layout: Layout) -> Mask:
    repeats = np.zeros(frame.height, bool)
    for written in (layout.names, *layout.header):
        row = [*written[: frame.width], *[""] * (frame.width - len(written))]
        same = pl.Series(np.ones(frame.height, bool))
        for column, cell in zip(frame, row, strict=True):
            same &= column == cell
            if not same.any():
                break
        repeats |= same.to_numpy()
    return repeats


def _section_titles(
    frame: pl.DataFrame, filled: NDArray[np.integer], repeats: Mask, keep_titles: bool
) -> dict[int, str]:
    """The rows of one cell that are titles, with their text. Others are data with gaps."""
    lone = np.flatnonzero((filled == 1) & ~repeats)
    if frame.width < 2 or not len(lone):
        return {}
    data = frame.filter(pl.Series((filled > 1) & ~repeats))
    # A title stands in the first column that is used, and is no value of that column.
    column = next((column for column in data if (column != "").any()), data.to_series())
    known = set(column.to_list())
    top = column.head(50)
    among_values = 2 * sum(map(is_value, top)) > len(top)
    among_levels = 2 * len(known) <= len(column)
    # Nothing is set apart by an empty row in a file that has one after every row.
    double_spaced = 2 * (filled == 0).sum() > len(column)
    texts = frame[column.name].gather(lone).to_list()

    titles: dict[int, str] = {}
    # Whether the next row that is not empty repeats the header. It spreads up a run of titles.
    above_header = np.append(repeats[1:], False)
    rows = np.flatnonzero(filled > 0)
    above_header[rows[:-1]] = repeats[rows[1:]]
    for at, text in zip(lone.tolist()[::-1], texts[::-1], strict=True):
        if is_blank(text) or text == QUOTED_NA or text in known:
            continue
        set_apart = at > 0 and filled[at - 1] == 0 and not double_spaced
        is_words = not is_value(text) and not re.search(r"[;|\t]|\d[, ].*\d[, ]", text)
        if above_header[at]:
            is_title = is_words or set_apart
            above_header[at - 1] |= at > 0 and is_title and filled[at - 1] == 1
        elif keep_titles or frame.width < 3 or not is_words:
            is_title = False
        else:
            is_phrase = " " in text or text.endswith(":")
            stands_out = (among_values and not text[0].isdigit()) or (among_levels and is_phrase)
            is_title = set_apart or stands_out
        if is_title:
            titles[at] = text
    return titles


def _to_columns(
    numbers: pl.Series, lists: pl.Series, layout: Layout, source: InputFile
) -> tuple[Cells, pl.Series]:
    """One column for each name, and how many cells each row had."""
    width, sizes = len(layout.names), lists.list.len()
    long = sizes > width
    if long.any():
        beyond = lists.filter(long).list.slice(width).list.join("").str.strip_chars(PADDING) != ""
        if beyond.any():
            at = long.arg_true().filter(beyond)[0]
            raise ValueError(_wrong_width(f"{source.numbered} {numbers[at]}", sizes[at], width))
    frame = lists.to_frame().select(
        pl.first().list.get(at, null_on_oob=True).str.strip_chars(PADDING).fill_null("").alias(name)
        for at, name in enumerate(layout.names)
    )
    return Cells.of(frame, source.numbered, numbers), sizes


def _without_footer(cells: Cells, sizes: pl.Series, note: Note) -> tuple[Cells, pl.Series]:
    frame, end = cells.frame, cells.frame.height
    total = frame.to_series().str.contains(_TOTAL)
    # "Total" is a category like any other if it also stands further up.
    is_level = total.head(max(end - 5, 0)).any()
    while end > 1 and (sizes[end - 1] == 1 < frame.width or (total[end - 1] and not is_level)):
        end -= 1
    if end < frame.height:
        note(f"Skipped the footer of the table, from {cells.place(end)} ({frame[end, 0][:40]!r}).")
    return Cells(frame.head(end), cells.origin.head(end)), sizes.head(end)


def _complete(cells: Cells, sizes: pl.Series) -> Cells:
    """Refuse short rows: nothing says which of their cells is the absent one."""
    short = (sizes < cells.frame.width).arg_true()
    if len(short):
        raise ValueError(_wrong_width(cells.place(short[0]), sizes[short[0]], cells.frame.width))
    return cells


def _wrong_width(place: str, size: int, width: int) -> str:
    return (
        f"{place} has {count(size, 'cell')}, but the table has {count(width, 'column')}. Mend "
        "that row (text that holds the separator needs quotes; a title can be deleted), or give "
        f"{option('separator')} or {option('header_row')}."
    )
