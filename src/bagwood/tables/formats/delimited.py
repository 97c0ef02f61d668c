"""CSV, TSV and other delimited text."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from statistics import mode
from typing import TYPE_CHECKING

import polars as pl

from ..cells import InputFile, Quoting, Table
from ..layout.body import table_of
from ..layout.header import SAMPLE_ROWS, find_layout
from ..layout.rows import PADDING, is_amount, is_value
from ..messages import name_key, option
from ..values.missing import QUOTED_NA

if TYPE_CHECKING:
    from _csv import Reader

BLOCK = 1 << 22
LONGEST_LINE = 1 << 26
# In the order that settles a tie. A space stands for any run of spaces and tabs.
SEPARATORS = {",": "comma", "\t": "tab", ";": "semicolon", "|": "pipe", " ": "space"}
_SPACED_CELL = re.compile(
    r'(?<!\S)("[^"]*"|[-+($€£]*(\d{1,3}(,\d{3})+(\.\d+)?|[\d.]+,\d+)[%)]?)(?!\S)'
)
_SPACED_DATE = re.compile(r"(\d+[-/.]\d+[-/.]\d+ \d+:\S+|\d+ [A-Za-z]{3,9} \d{4})( [AP]M| UTC)?")
_JSON_OR_MARKUP = re.compile(r'(?i)\s*(\[?\{"|[\[{]\n|\[\[["\d-]|<(\?xml|!doctype|html|table[ >]))')
_UNIT_SEPARATOR = "\x1f"  # ASCII's unit separator, between cells whose quotes have been removed


def open_delimited(
    text: io.TextIOWrapper, source: InputFile, share_read: Callable[[], float]
) -> Table:
    """Open a stream of text. `share_read()` says how far reading has come."""
    name, options = source.name, source.options
    blocks = _blocks(text, name)
    head = next(blocks, "").removeprefix("\ufeff")
    lines = head.split("\n", SAMPLE_ROWS + (options.header_row or 0))[:-1]
    separator = _given_separator(options.separator) or _detect(lines, source.expected.needed)
    sample = _sample(lines, separator)
    if not sample:
        raise ValueError(f"{name} is empty.")
    if _JSON_OR_MARKUP.match(head):
        raise ValueError(f"{name} looks like JSON, XML or HTML. Save it as CSV, Parquet or xlsx.")
    called = SEPARATORS.get(separator, repr(separator))
    source.note(f"Reading {name} as {called}-separated {text.encoding}.")
    layout = find_layout(sample, source)
    # A title may hold a quote that never closes, so the lines above the data are not parsed.
    above = layout.start - 1
    head = "".join(head.split("\n", above)[above:])
    # Each batch has a cost for each column, so a wide table gets larger batches.
    blocks = _joined(filter(None, chain([head], blocks)), min(len(layout.names) // 250 + 1, 32))
    grids = ((*grid, share_read()) for grid in _split(blocks, separator, layout.start, source))
    table = table_of(grids, layout, source)
    quoted = _quoting(lines[above : above + 50], separator)
    return replace(table, separator=separator, encoding=text.encoding, quoted=quoted)


def _quoting(lines: list[str], separator: str) -> Quoting:
    text, between = "\n".join(lines), re.escape(separator)
    if not re.search(rf'(?m)(^|{between}) ?"[^"\n{between}]+"({between}|$)', text):
        return "none"
    bare = re.sub(r'"[^"]*"', "", text).replace(separator, " ").strip()
    if re.search(r"(?<!\S)(?!(NA|NULL|TRUE|FALSE|[AP]M|UTC)\b)[A-Z]{2,5}(?!\S)", bare):
        return "none"  # Codes have no quotes here, so it says nothing that NA has none.
    return "text" if bare else "all"


def _joined(blocks: Iterator[str], n_blocks: int) -> Iterator[str]:
    while text := "".join(islice(blocks, n_blocks)):
        yield text


def _blocks(text: io.TextIOWrapper, name: str) -> Iterator[str]:
    """The text in blocks that each end with a line's end."""
    try:
        while block := text.read(BLOCK):
            rest = text.readline(LONGEST_LINE)
            if len(rest) == LONGEST_LINE:
                raise ValueError(f"{name} has a line of over {LONGEST_LINE:,} characters.")
            yield (block + rest).removesuffix("\n") + "\n"
        text.detach()  # Or it would close the file, which is not its own.
    except UnicodeError:
        raise ValueError(
            f"{name} is not {text.encoding} text throughout. If it is a table, name its encoding, "
            f"such as {option('encoding', 'windows-1252')} or {option('encoding', 'gbk')}."
        ) from None


def _given_separator(given: str | None) -> str | None:
    names = {name: separator for separator, name in SEPARATORS.items()} | {r"\t": "\t"}
    if given in names:
        return names[given]
    if given is not None and (len(given) != 1 or given in '"\r\n'):
        raise ValueError(
            f"{option('separator')} takes one character, 'tab' or 'space', not {given!r}."
        )
    return given


def _detect(lines: list[str], names: Sequence[str]) -> str:
    """The separator that gives rows of one length, whose cells need no further splitting.

    The sniffers of Python and DuckDB weigh only the first, and so split "3;0,66" at the comma.
    """
    keys = {name_key(name) for name in names}
    # Spaces also stand inside text, so they must do better, unless each comma is inside a cell.
    below_title = lines[len(lines) > 2 and not lines[1].strip() :]
    spaced = (_SPACED_CELL.sub("", x) if " " in x.strip() else x for x in below_title)
    odds = {
        " ": 0.1 if _is_one_column(lines) else 0.7,
        ",": 1 if any("," in x for x in spaced) else 0.5,
    }

    def score(separator: str) -> tuple[int, float]:
        rows = [cells for _, cells in _sample(lines, separator)]
        if not rows:
            return 0, 0.0
        named = max(len(keys.intersection(map(name_key, row))) for row in rows[:50]) if keys else 0
        width = mode(map(len, rows[len(rows) // 2 :]))
        others = re.compile(f"[{''.join(set(SEPARATORS) - {separator, ' '})}]|  ")
        cells = list(islice(chain.from_iterable(reversed(rows)), 5000))
        whole = sum(not others.search(cell) or _is_one_value(cell) for cell in cells) / len(cells)
        agree = sum(len(row) == width for row in rows)
        if width == 1:
            # Under the name "a,b", the cell "1,2" is two cells.
            whole *= not others.search(rows[0][0]) or _is_one_value(rows[0][0])
            return named, 0.3 * whole * agree / len(rows) + (len(keys) == named == 1)
        return named, odds.get(separator, 1) * (0.1 + whole) * agree / len(rows)

    return max(SEPARATORS, key=score)


def _is_one_column(lines: list[str]) -> bool:
    """Whether the spaces stand inside dates, inside amounts, or between words under one name."""
    name, *cells = [line.strip() for line in lines[:50] if line.strip()] or [""]
    if all(_SPACED_DATE.fullmatch(cell) for cell in cells):
        return bool(cells)
    is_text = not any(is_value(word) for cell in cells for word in cell.split())
    # An empty line follows a title, and quotes before a space close a cell.
    is_name = len(name.split()) == 1 and "" not in lines[:4] and '" ' not in "".join(cells)
    return is_name and (is_text or all(map(is_amount, cells)))


def _is_one_value(cell: str) -> bool:
    if len(cell) > 100:  # a whole row, split by the wrong separator
        return False
    return is_value(cell) and not re.search(r"\t|  |, |,.*,\d{0,2}$|\..*,.*\.", cell)


def _reader(lines: Iterator[str], separator: str, strict: bool = False) -> "Reader":
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _sample(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """The rows in the first lines that are not empty, each with the number of its last line."""
    rows = []
    reader = _reader((line + "\n" for line in lines), separator)
    try:
        for row in reader:
            cells = [cell.strip(PADDING) for cell in row]
            if any(cells):
                rows.append((reader.line_num, cells))
    except csv.Error:
        # A cell too long for the sample: the full reading names its line.
        return rows or [(1, [""])]
    return rows


def _split(
    blocks: Iterator[str], separator: str, number: int, source: InputFile
) -> Iterator[tuple[pl.Series, pl.Series]]:
    """For each block, the number of each row's first line, and its cells as a list."""
    for block in blocks:
        if '"' in block or separator == " ":
            numbers, rows, n_lines = _unquote(block, blocks, separator, number, source)
            yield pl.Series(numbers, dtype=pl.Int64), pl.Series(rows).str.split(_UNIT_SEPARATOR)
        else:
            n_lines = block.count("\n")
            lines = pl.Series([block[:-1]]).str.split("\n")[0]
            yield pl.int_range(number, number + n_lines, eager=True), lines.str.split(separator)
        number += n_lines


def _unquote(
    block: str, more: Iterator[str], separator: str, number: int, source: InputFile
) -> tuple[list[int], list[str], int]:
    """Parse a block, and the next ones for as long as a quoted cell runs over the end.

    Polars' parser refuses a stray quote, as in 5" pipe, and cannot tell a short row from gaps. Rows
    are joined for Polars to split, since it is five times slower to build from lists of cells.
    """
    between = " \t" if separator == " " else re.escape(separator)
    quoted_na = re.compile(rf'(?m)((?:^|[{between}]) *)"NA"(?= *(?:[{between}]|$))')

    def lines_of(text: str) -> list[str]:
        # `csv` does not say which cells had quotes.
        marked = quoted_na.sub(rf'\1"{QUOTED_NA}"', text) if '"NA"' in text else text
        return marked.split("\n")[:-1]

    lines = lines_of(block)

    def feed() -> Iterator[str]:
        for at, line in enumerate(lines, 1):
            yield line + "\n"
            if at == len(lines):
                lines.extend(lines_of(next(more, "")))

    numbers, rows, done = [], [], 0
    reader = _reader(feed(), separator)
    try:
        while done < len(lines):
            row: list[str] = next(reader, [])
            if reader.line_num > done + 1:
                # A cell of several lines must close properly, or a stray quote swallows rows.
                spanned = iter(lines[done : reader.line_num])
                next(_reader(spanned, separator, strict=True))
            numbers.append(number + done)
            rows.append(_UNIT_SEPARATOR.join(row))
            done = reader.line_num
    except csv.Error:
        raise ValueError(
            f"{source.numbered} {number + done} has a quote that is never closed, or a cell of "
            f"over {csv.field_size_limit():,} characters."
        ) from None
    return numbers, rows, done
