"""The rows below the header, without those that hold no data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..cells import Cells, InputFile, Table
from ..conventions import Conventions
from ..messages import count, option
from ..values.missing import QUOTED_NA, is_blank
from .header import Layout, known_values
from .rows import PADDING, holds_values, is_value
from .totals import Mask, Totals

_REMARK = re.compile(r"(?i)[*#©†※]+\s*\w+ |[\w ]{2,30}(: |：|:$)|(notes?|sources?|end of)\b.* ")

Grid = tuple[pl.Series, pl.Series, float]
"""A batch of rows: their numbers, their cells as lists, and the share of the file read so far."""


def table_of(grids: Iterable[Grid], layout: Layout, source: InputFile) -> Table:
    batches = _data_rows(grids, layout, source)
    return Table(source.name, layout.names, batches, bool(layout.header), declared=layout.declared)


def _data_rows(
    grids: Iterable[Grid], layout: Layout, source: InputFile
) -> Iterator[tuple[Cells, float]]:
    """Leave out empty rows, repeats of the header, titles, remarks and totals."""
    known = known_values(layout.names, source)
    totals = Totals(known)
    skipped: Counter[str] = Counter()
    firsts: dict[str, str] = {}
    for numbers, lists, done in grids:
        wanted = numbers >= layout.start
        cells, sizes = _to_columns(numbers.filter(wanted), lists.filter(wanted), layout, source)
        frame = cells.frame
        filled = frame.select(pl.sum_horizontal(pl.all() != "")).to_series().to_numpy()
        short = (sizes < frame.width).to_numpy()
        repeats = _header_repeats(frame, layout)
        remarks = _remarks(frame, filled, short, repeats, known, source.expected)
        keep = (filled > 0) & ~repeats & ~remarks
        sums = np.zeros(frame.height, bool)
        sums[keep] = totals.find(frame.filter(keep), short[keep])
        keep &= ~sums
        # A blank line is passed over in silence, but a row of empty cells is counted.
        empty = (filled == 0) & (sizes.to_numpy() >= min(frame.width, 2))
        kinds = {"empty row": empty, "repeated header": repeats, "remark": remarks, "total": sums}
        for kind, rows in kinds.items():
            if rows.any():
                at = int(rows.argmax())
                text = ", ".join(filter(None, frame.row(at)))[:40]
                firsts.setdefault(kind, cells.place(at) + (f" ({text!r})" if text else ""))
                skipped[kind] += int(rows.sum())
        if keep.any():
            yield _complete(cells.filter(pl.Series(keep)), sizes.filter(pl.Series(keep))), done
    for kind, number in skipped.items():
        source.note(f"Skipped {count(number, kind)}, from {firsts[kind]}.")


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


def _remarks(
    frame: pl.DataFrame,
    filled: NDArray[np.integer],
    short: Mask,
    repeats: Mask,
    known: dict[str, set[str]],
    expected: Conventions,
) -> Mask:
    """Titles and footnotes: words that open a row, and cannot be a value of their column."""
    remarks = np.zeros(frame.height, bool)
    full = (filled > 1) & ~repeats & ~short
    # Below the last row that is as full as most, a remark may have several cells.
    usual = np.median(filled[full]) if full.any() else 0
    foot = np.flatnonzero(full & (filled >= usual)).max(initial=-1)
    at_foot = np.arange(frame.height) > foot
    rows = np.flatnonzero(((filled == 1) | (at_foot & (filled > 0))) & ~repeats)
    if frame.width < 2 or not len(rows):
        return remarks
    data = frame.filter(pl.Series(full))
    # A title stands in the first column, or in the first that is used.
    column = next((column for column in data if (column != "").any()), data.to_series())
    column = column.filter(pl.Series(~at_foot[full]))
    seen = set(column.to_list())
    among_values = holds_values(column.head(50))
    most_words = (column.str.count_matches(" ").to_numpy() + 1).max(initial=2)
    among_levels = 0 < 2 * len(seen) <= len(column)
    # Nothing is set apart by an empty row in a file that has one after every row.
    double_spaced = 2 * (filled == 0).sum() > len(column) + 4
    openers = frame[rows].select(pl.coalesce(pl.nth(0).replace("", None), column.name)).to_series()

    # Whether the next row that is not empty repeats the header. It spreads up a run of titles.
    above_header = np.append(repeats[1:], False)
    used = np.flatnonzero(filled > 0)
    above_header[used[:-1]] = repeats[used[1:]]
    for at in rows[::-1]:
        above_header[at - 1] |= at > 0 and above_header[at] and filled[at - 1] == 1
    for at, text in zip(rows.tolist(), openers, strict=True):
        if is_blank(text) or text == QUOTED_NA or text in seen:
            continue
        if text.lower() in known.get(column.name, ()) and not above_header[at]:
            continue
        set_apart = at > 0 and filled[at - 1] == 0 and not double_spaced
        set_apart |= at_foot[at] and remarks[at - 1]
        is_words = bool(_REMARK.match(text)) or not (is_value(text) or _is_row(text, frame.width))
        is_phrase = " " in text or text.endswith(":")
        is_marked = bool(_REMARK.match(text)) and not any(map(_REMARK.match, column.head(50)))
        is_marked |= len(column) > 4 and len(text.split()) > 2 * most_words
        if filled[at] > 1:
            remarks[at] = is_words and is_marked and (set_apart or short[at] or among_values)
        elif above_header[at]:
            remarks[at] = is_words or set_apart
        elif short[at] and at_foot[at]:
            remarks[at] = is_words and (
                is_phrase or set_apart or among_values or not text[0].isalnum()
            )
        elif is_words and not expected.keep_titles:
            stands_out = among_values and (is_phrase or not text[0].isdigit())
            is_title = set_apart or stands_out or (among_levels and is_phrase)
            # A model answers for a new name, wherever it stands.
            is_name = not among_values and len(text.split()) <= most_words and text[-1].isalnum()
            is_title &= not (expected.needed and is_name)
            remarks[at] = is_marked or (
                is_title and (frame.width > 2 or (is_phrase and (among_values or set_apart)))
            )
    return remarks


def _is_row(text: str, width: int) -> bool:
    """Whether a lone cell is a whole row that was written with another separator."""
    if any(text.count(separator) == width - 1 for separator in ";|\t"):
        return True
    splits = (text.split(), text.split(","))
    return any(len(cells) == width <= 2 * sum(map(is_value, cells)) for cells in splits)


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
    written = lists.to_frame().select(
        pl.first().list.get(at, null_on_oob=True).fill_null("").alias(name)
        for at, name in enumerate(layout.names)
    )
    frame = written.select(pl.all().str.strip_chars(PADDING))
    return Cells.of(frame, source.numbered, numbers).with_padding(written), sizes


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
