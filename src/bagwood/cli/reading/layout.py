"""Find the table in a grid of text: its header, its first row and its last."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median_low

import polars as pl

from ..options import Expected, Note, ReadOptions
from .cells import MISSING, NO_VALUE, Cells, count, name_key

SAMPLE_ROWS = 300
PADDING = " \t\r\n\0\xa0\u3000\u200b\ufeff"
# Loosely, a number or a date: enough to tell data from names.
VALUE = re.compile(
    r"[-+−(]?[$€£¥]?\s?[-−]?[.,]?\d[\d.,:/\s'’TZ+-]*([eE][-+]?\d+|[AP]M)?\s?[%$€£¥)]?"
    r"|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4}|(?i:true|false)"
)
_TOTAL = r"(?i)^((grand |sub)?totals?|sum|summe|gesamt|average|mean|合计|总计|合計|總計):?$"

Row = tuple[int, list[str]]
"""A line or row number, and the cells there."""


@dataclass(frozen=True)
class Layout:
    """The column names, and the number of the first line or row that may hold data."""

    names: list[str]
    header: bool
    start: int


def find_layout(
    sample: Sequence[Row], source: str, options: ReadOptions, expected: Expected, note: Note
) -> Layout:
    """Tell titles, header and data apart in the first rows of a file, none of them empty."""
    if options.header_row is not None:
        sample = [row for row in sample if row[0] >= options.header_row]
        if not sample or sample[0][0] != options.header_row:
            raise ValueError(f"--header-row: {source} {options.header_row} is empty or absent.")
    rows = [cells for _, cells in sample]
    body = _Body(rows)
    if options.header_row is not None:
        top: int | None = 0
    elif options.no_header:
        top = None
    else:
        top = _named_header(rows, expected.names)
        if top is None:
            top = _likely_header(rows, body, expected.header)

    first = top
    if first is None:
        first = next((i for i, row in enumerate(rows) if not body.is_title(row)), 0)
    if first:
        title = " ".join(filter(None, rows[0]))[:40]
        note(f"Skipped what stands above {source} {sample[first][0]} ({title!r}; --header-row).")
    if top is None:
        width = max(_extent(row) for row in rows[first:] if len(row) <= body.width)
        if not options.no_header:
            note(
                f"{source} {sample[first][0]} looks like data, not a header, so the columns are "
                "called column_1, column_2 and so on (--header-row)."
            )
        return Layout(_unique([""] * width, note), False, sample[first][0])

    names, start, below = rows[top], sample[top][0] + 1, rows[top + 1 :]
    if below and _has_row_names(names, below):
        note("The header is one name short, so the first column is taken for row names, as in R.")
        names = ["", *names]
    if len(below) > 2 and body.is_units(below[0]):
        note(f"Skipped {source} {sample[top + 1][0]}, which looks like a row of units.")
        start = sample[top + 1][0] + 1
    width = max(_extent(row) for row in [names, *below] if len(row) <= len(names))
    return Layout(_unique(names[:width], note), True, start)


class _Body:
    """What typical rows of data look like."""

    def __init__(self, rows: list[list[str]]) -> None:
        lower = rows[len(rows) // 2 :]
        self.width = Counter(map(len, lower)).most_common(1)[0][0]
        lower = [row for row in lower if len(row) == self.width]
        self.fill = median_low(map(_fill, lower))
        self.used = max(map(_fill, lower))
        self.valued = [at for at in range(self.width) if _holds_values(row[at] for row in lower)]
        # Rows count once each, so that a repeated header does not pass for data.
        distinct = {tuple(row) for row in rows if len(row) == self.width}
        self.many = len(distinct) > 20
        self.levels: dict[int, set[str]] = {}
        for at in set(range(self.width)).difference(self.valued):
            counts = Counter(row[at] for row in distinct if not _is_blank(row[at]))
            if 0 < 2 * len(counts) <= counts.total() + 1:
                self.levels[at] = {cell for cell, times in counts.items() if times > 1}

    def _under_values(self, row: list[str]) -> list[str]:
        return [row[at] for at in self.valued if at < len(row) and row[at] not in MISSING]

    def _known_levels(self, row: list[str]) -> int:
        return sum(at < len(row) and row[at] in seen for at, seen in self.levels.items())

    def is_header(self, row: list[str], otherwise: bool) -> bool:
        cells = [cell for cell in self._under_values(row) if not _is_blank(cell)]
        words = sum(not VALUE.fullmatch(cell) for cell in cells)
        if words:
            # One word among many numbers is a dirty cell if the categories are those of the data.
            return 2 * words >= len(cells) or not self._known_levels(row)
        if 2 * self._known_levels(row) >= max(len(self.levels), 1):
            return False
        if not otherwise or all(map(_is_blank, row)):
            return False
        if not cells or _count_up(cells):
            return True
        # Numbers can be names too, as in "400, 402, class", if the words are found nowhere else.
        named = [at for at in self.levels if at < len(row) and not _is_blank(row[at])]
        return self.many and bool(named) and not self._known_levels(row)

    def is_title(self, row: list[str]) -> bool:
        if len(row) != self.width:
            return _fill(row) < self.fill
        values = any(VALUE.fullmatch(cell) for cell in self._under_values(row))
        return _fill(row) == 1 < self.fill and not values and not self._known_levels(row)

    def is_units(self, row: list[str]) -> bool:
        cells = self._under_values(row)
        values = any(VALUE.fullmatch(cell) for cell in cells)
        return len(cells) > 1 and not values and not self._known_levels(row)


def _named_header(rows: list[list[str]], names: Sequence[str]) -> int | None:
    """The first row that holds most of the names that a model knows."""
    keys = {name_key(name) for name in names}
    for at, row in enumerate(rows[:50]):
        if 2 * len(keys.intersection(map(name_key, row))) > len(keys) > 0:
            return at
    return None


def _likely_header(rows: list[list[str]], body: _Body, otherwise: bool) -> int | None:
    """Of the rows of names above the first full row of data, the one with most names."""
    best, most = None, 0
    for at, row in enumerate(rows):
        if body.is_header(row, otherwise):
            names = len(set(row) - {""})
            if names > most and 2 * _fill(row) > body.used and len(row) >= body.used - 1:
                best, most = at, names
            if not body.valued and _fill(row) >= body.used:
                break  # Where all is text, the rows below look like names too.
        elif _fill(row) >= body.fill:
            break
    return best


def _has_row_names(names: list[str], below: list[list[str]]) -> bool:
    one_more = all(len(row) == len(names) + 1 for row in below) and any(row[-1] for row in below)
    return one_more and len({row[0] for row in below}) == len(below) > 2


def _unique(header: list[str], note: Note) -> list[str]:
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = " ".join(cell.split()) or f"column_{position}"
        if name.startswith("^") and name.endswith("$"):
            name += "_"  # Polars would take it for a pattern.
        if name in names:
            while name in names or name in header:
                name += f"_{position}"
            note(f"Two columns are called {cell!r}. Column {position} becomes {name!r}.")
        names[name] = None
    return list(names)


def _holds_values(column: Iterable[str]) -> bool:
    values = [bool(VALUE.fullmatch(cell)) for cell in column if not _is_blank(cell)]
    return 2 * sum(values) > len(values)


def _count_up(cells: list[str]) -> bool:
    """0, 1, 2, as pandas names columns, or 2019, 2020, 2021."""
    if len(cells) < 3 or cells[0] not in ("0", *map(str, range(1900, 2100))):
        return False
    return cells == [str(int(cells[0]) + step) for step in range(len(cells))]


def _is_blank(cell: str) -> bool:
    return cell in MISSING or cell.lower() in NO_VALUE


def _fill(row: list[str]) -> int:
    return len(row) - row.count("")


def _extent(row: list[str]) -> int:
    return max((at for at, cell in enumerate(row, 1) if cell), default=0)


def data_rows(
    grids: Iterable[tuple[pl.Series, pl.Series, float]], layout: Layout, source: str, note: Note
) -> Iterator[tuple[Cells, float]]:
    """Turn batches of (row numbers, lists of cells, share read) into the table's rows.

    Empty rows, repeats of the header, and totals or remarks at the foot are left out.
    """
    held: tuple[Cells, pl.Series, float] | None = None
    empty = repeats = 0
    for numbers, lists, done in grids:
        wanted = numbers >= layout.start
        cells, sizes = _to_columns(numbers.filter(wanted), lists.filter(wanted), layout, source)
        filled = cells.frame.select(pl.any_horizontal(pl.all() != "")).to_series()
        named = (pl.nth(at) == name for at, name in enumerate(layout.names))
        repeat = cells.frame.select(pl.all_horizontal(named)).to_series()
        empty += int((~filled & (sizes >= min(cells.frame.width, 2))).sum())
        repeats += int(repeat.sum())
        keep = filled & ~repeat
        if keep.any():
            # The footer can only be told in the last batch, so each waits for the next.
            if held:
                yield _complete(held[0], held[1]), held[2]
            held = cells.filter(keep), sizes.filter(keep), done
    if held:
        yield _complete(*_without_footer(held[0], held[1], note)), 1.0
    if empty:
        note(f"Skipped {count(empty, 'empty row')}.")
    if repeats:
        note(f"Skipped {count(repeats, 'repeat')} of the header.")


def _to_columns(
    numbers: pl.Series, lists: pl.Series, layout: Layout, source: str
) -> tuple[Cells, pl.Series]:
    """One column for each name, and how many cells each row had."""
    width, sizes = len(layout.names), lists.list.len()
    long = sizes > width
    if long.any():
        beyond = lists.filter(long).list.slice(width).list.join("").str.strip_chars(PADDING) != ""
        if beyond.any():
            at = long.arg_true().filter(beyond)[0]
            raise ValueError(_wrong_width(f"{source} {numbers[at]}", sizes[at], width))
    frame = pl.DataFrame({"cells": lists}).select(
        pl.col("cells")
        .list.get(at, null_on_oob=True)
        .str.strip_chars(PADDING)
        .fill_null("")
        .alias(name)
        for at, name in enumerate(layout.names)
    )
    return Cells.of(frame, source, numbers), sizes


def _without_footer(cells: Cells, sizes: pl.Series, note: Note) -> tuple[Cells, pl.Series]:
    frame, end = cells.frame, cells.frame.height
    total = frame.to_series().str.contains(_TOTAL)
    # "Total" is a category like any other if it also stands further up.
    is_level = total.head(max(end - 5, 0)).any()
    while end > 1 and (sizes[end - 1] == 1 < frame.width or (total[end - 1] and not is_level)):
        end -= 1
    if end < frame.height:
        note(f"Skipped the foot of the table, from {cells.place(end)} ({frame[end, 0][:40]!r}).")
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
        "that row (text that holds the separator needs quotes), or give --separator or "
        "--header-row."
    )
