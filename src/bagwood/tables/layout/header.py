"""Tell titles, comments, the header and data apart in the first rows of a file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from ..cells import Declared, InputFile, match_names
from ..messages import Note, name_key, option
from .orange import declared_by_letters, declared_by_names, letters_by_rows
from .rows import VALUE, TypicalRow, extent, is_prose, is_value, n_filled

SAMPLE_ROWS = 300
_SAMPLE_CELLS = 60_000
_MAX_SUBHEADERS = 8
_QUALTRICS = re.compile(r"""\{["']ImportId["']:""")

Row = tuple[int, list[str]]
"""A line or row number, and the cells there."""


@dataclass(frozen=True)
class Layout:
    """The column names, and the number of the first line or row that may hold data.

    `header` has the rows of the header as they are written, if there is one.
    """

    names: list[str]
    header: list[list[str]]
    start: int
    declared: Declared = field(default_factory=Declared)


def find_layout(sample: Sequence[Row], source: InputFile) -> Layout:
    """The layout of a file, from its first rows that are not empty."""
    options, note = source.options, source.note
    remedy = option("header_row")
    if options.header_row is not None:
        sample = [row for row in sample if row[0] >= options.header_row]
        if not sample or sample[0][0] != options.header_row:
            raise ValueError(
                f"{remedy}: {source.numbered} {options.header_row} is empty or absent."
            )
    sample = sample[: max(60, _SAMPLE_CELLS // len(sample[-1][1]))]
    rows = [cells for _, cells in sample]
    typical = TypicalRow(rows)
    top = first = None if options.no_header else _find_header(sample, typical, source)
    if first is None:
        first = next((i for i, row in enumerate(rows) if not typical.is_title(row)), 0)
    if not (options.header_row or options.no_header or source.expected.needed):
        _refuse_later_header(sample[first:], typical, source)
    if first:
        title = " ".join(filter(None, rows[0]))[:40]
        note(
            f"Skipped what stands above {source.numbered} {sample[first][0]} ({title!r}; {remedy})."
        )
    if top is not None:
        return _below_header(sample[top:], typical, source)
    width = max(extent(row) for row in rows[first:] if len(row) <= typical.width)
    if not options.no_header:
        note(
            f"{source.numbered} {sample[first][0]} looks like data, not a header, so the columns "
            f"are called column_1, column_2 and so on ({remedy})."
        )
    return Layout(unique_names([""] * width, note), [], sample[first][0])


def _find_header(sample: Sequence[Row], typical: TypicalRow, source: InputFile) -> int | None:
    """The first row of the header, if there is one."""
    if source.options.header_row is not None:
        return 0
    rows = [cells for _, cells in sample]
    # The first row that holds most of the names that a model needs.
    names = source.expected.needed
    keys = {name_key(name) for name in names if not re.fullmatch(r"column_\d+", name)}
    keys = keys or set(map(name_key, names))
    for at, row in enumerate(rows[:50] if keys else ()):
        if 2 * len(keys.intersection(map(name_key, row))) > len(keys):
            return at
    if rows[0][0] in ("TOA5", "TOACI1") and len(rows) > 1:  # A Campbell logger describes itself.
        return 1
    # Qualtrics writes two rows above its codes, and SurveyMonkey one above its types.
    for at, row in enumerate(rows[1:5], 1):
        if _is_import_codes(row):
            return max(at - 2, 0)
        if _is_answer_types(row, rows[at + 1 :]):
            return at - 1
    return _likely_header(sample, typical, source.expected.header)


def _refuse_later_header(sample: Sequence[Row], typical: TypicalRow, source: InputFile) -> None:
    """Other names under the first values mean that those values may be a preamble."""
    rows = [cells for _, cells in sample]
    start = next((at for at, row in enumerate(rows) if not typical.has_no_values(row)), len(rows))
    taken = {cell for row in rows[:start] for cell in row}.union(source.options.missing or ())
    for number, row in reversed(sample[start + 1 : start + 20]):
        is_full = len(set(row) - taken - {""}) == typical.width
        if is_full and len(typical.numeric) > 1 and typical.is_units(row):
            raise ValueError(
                f"{source.numbered} {number} looks like a header ({', '.join(row)[:40]!r}), but "
                f"values stand above it. If it is, give {option('header_row')}. If it is "
                f"data, give its words as {option('missing')}."
            )


def _is_import_codes(row: list[str]) -> bool:
    return 2 * sum(bool(_QUALTRICS.match(cell)) for cell in row) > n_filled(row)


def _is_answer_types(row: list[str], below: list[list[str]]) -> bool:
    """SurveyMonkey's second row. Unlike a category called "Response", it has no value beside it."""
    marks = [at for at, cell in enumerate(row) if cell in ("Response", "Open-Ended Response")]
    again = any(other[at : at + 1] == [row[at]] for at in marks for other in below if other != row)
    return bool(marks) and not again and (not row[0] or "Open-Ended Response" in row)


def _likely_header(sample: Sequence[Row], typical: TypicalRow, expects_header: bool) -> int | None:
    """Of the rows of names above the first full row of data, the best."""
    numbers, rows = [number for number, _ in sample], [cells for _, cells in sample]
    spacing = min((b - a for a, b in pairwise(numbers)), default=1)
    # For each candidate: whether it fits the table, whether it is full, its distinct names, and
    # how many signs of a preamble stand above it.
    scores: dict[int, tuple[bool, bool, int, int]] = {}
    sparse, n_signs = None, 0
    for at, row in enumerate(rows):
        # An empty line or a setting such as "Serial, 4711" belongs above the names, not below.
        if at and typical.has_no_values(row) and not typical.is_known(row):
            above = [cell for cell in rows[at - 1] if cell]
            is_setting = 0 < sum(map(is_value, above)) <= len(above) / 2
            is_setting &= not any(re.fullmatch(r"(19|20)\d\d", cell) for cell in above)
            n_signs += (
                is_setting or above[0].endswith(":") or numbers[at] - numbers[at - 1] > spacing
            )
        if typical.is_remark(row):
            continue
        if typical.is_header(row, expects_header):
            fits = extent(row) <= typical.width
            is_full = n_filled(row) >= typical.most_filled
            if 2 * n_filled(row) > typical.most_filled and len(row) >= typical.most_filled - 1:
                scores[at] = fits, is_full and not is_prose(row), len(set(row) - {""}), n_signs
            sparse = at if typical.is_sparse_header(row) else None
            # Where all is text, the rows below look like names too.
            above_names = is_prose(row) and typical.has_no_levels(rows[min(at + 1, len(rows) - 1)])
            if not typical.numeric and is_full and fits and not above_names:
                break
        elif n_filled(row) >= typical.usual_filled:
            break
    if any(is_prose(rows[at]) for at in scores):
        return max(scores, key=scores.__getitem__)
    return max(scores, key=lambda at: (scores[at][0], *scores[at][2:]), default=sparse)


def _below_header(sample: Sequence[Row], typical: TypicalRow, source: InputFile) -> Layout:
    """The layout of a file whose column names are in the first row of `sample`."""
    note = source.note
    number, written = sample[0]
    below = [cells for _, cells in sample[1:]]
    names = written
    if below and _has_row_names(names, below):
        note("The header is one name short, so the first column is taken for row names, as in R.")
        names = ["", *names]
    width = max(extent(row) for row in [names, *below] if len(row) <= len(names))
    names = names[:width]

    lines = dict(sample[:3])
    if letters := letters_by_rows(lines.get(number + 1, []), lines.get(number + 2, []), width):
        note(f"Read {source.numbered}s {number + 1} and {number + 2} as Orange's types and roles.")
        names = unique_names(names, note)
        declared = declared_by_letters(dict(zip(names, letters, strict=False)))
        return Layout(names, [written], number + 3, declared)

    header = [written, *below[: _count_subheaders(names, below, typical, source)]]
    for at, row in sample[1 : len(header)]:
        text = ", ".join(filter(None, row))[:40]
        note(f"Skipped {source.numbered} {at}, which looks like more of the header ({text!r}).")
    # A model that knows a blank name as column_3 goes on finding it under that name.
    blanks = {f"column_{at}" for at, name in enumerate(names, 1) if not name and at > 1}
    may_rename = not source.expected.header or blanks.isdisjoint(source.expected.file_columns)
    if len(header) > 1 and may_rename and _names_the_blanks(names, header[1]):
        names = [name or header[1][at] for at, name in enumerate(names)]
    names = unique_names(names, note)
    return Layout(names, header, sample[len(header) - 1][0] + 1, declared_by_names(names))


def known_values(names: list[str], source: InputFile) -> dict[str, set[str]]:
    """The categories that a model knows in each of these columns, in lower case."""
    levels = source.expected.levels
    found = match_names(list(levels), names)
    return {column: set(map(str.lower, levels[name])) for name, column in found.items()}


def _count_subheaders(
    names: list[str], below: list[list[str]], typical: TypicalRow, source: InputFile
) -> int:
    """How many rows under the names hold units, questions, choices or more names, and not data."""
    for at, row in enumerate(below[:2]):
        if _is_import_codes(row):
            return at + 1
    if below and _is_answer_types(below[0], below[1:]):
        return 1
    known, missing = known_values(names, source), source.options.missing or ()
    for at, written in enumerate(below[:_MAX_SUBHEADERS]):
        row, rest = ["NA" if cell in missing else cell for cell in written], below[at + 1 :]
        cells = list(zip(names, row, strict=False))
        if len(rest) < 2:
            return at
        if at == 0 and _names_the_blanks(names, row) and typical.has_no_values(row):
            continue
        if typical.is_known(row) or any(cell.lower() in known.get(x, ()) for x, cell in cells):
            return at
        same = sum(name_key(name) == name_key(cell) != "" for name, cell in cells)
        is_names = 2 * same >= len(names) and not any(map(is_value, row))
        is_units = typical.is_units(row) and (at == 0 or not typical.recurs(row, rest))
        if not (is_names or is_units or typical.is_questions(row, rest)):
            return at
    return _MAX_SUBHEADERS


def _names_the_blanks(names: list[str], row: list[str]) -> bool:
    """Whether a row has a word under each blank name, as the choices of one question are."""
    under = [cell for name, cell in zip(names[1:], row[1:], strict=False) if not name]
    words = all(cell and not VALUE.fullmatch(cell) for cell in under)
    return bool(under) and words and len(row) >= len(names)


def _has_row_names(names: list[str], below: list[list[str]]) -> bool:
    one_more = all(len(row) == len(names) + 1 for row in below) and any(row[-1] for row in below)
    return one_more and len({row[0] for row in below}) == len(below) > 2


def unique_names(header: list[str], note: Note) -> list[str]:
    """A name for each column: never blank, and never that of another."""
    names: dict[str, None] = {}
    written, renamed = set(header), 0
    for position, cell in enumerate(header, 1):
        name = " ".join(cell.split()) or f"column_{position}"
        if name.startswith("^") and name.endswith("$"):
            name += "_"  # Polars would take it for a pattern.
        if name in names:
            while name in names or name in written:
                name += f"_{position}"
            renamed += 1
            if renamed <= 10:
                note(f"Two columns are called {cell!r}. Column {position} becomes {name!r}.")
        names[name] = None
    return list(names)
