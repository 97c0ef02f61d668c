"""What the rows of data in a file look like, and how other rows differ from them."""

import re
from collections import Counter
from collections.abc import Iterable
from statistics import median_low, multimode

from ..values.missing import is_blank, is_missing
from ..values.numbers import read_number
from ..values.units import is_common

PADDING = " \t\r\n\0\xa0\u3000\u200b\ufeff"
# Loosely, a number or a date: enough to tell data from names.
VALUE = re.compile(
    r"[<>≤≥~]?=?\s?[-+−(]?[$€£¥]?\s?[-−]?[.,]?\d[\d.,:/\s'’TZ+-]*([eE][-+]?\d+|[AP]M)?\s?[%$€£¥)]?"
    r"|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4}|(?i:true|false)"
)
_COMMENT = re.compile(r"[#%;!*]+|//|/\*")


def n_filled(row: list[str]) -> int:
    """The number of cells that are not empty."""
    return len(row) - row.count("")


def extent(row: list[str]) -> int:
    """The position, from 1, of the last cell that is not empty."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1]), 0)


def is_amount(cell: str) -> bool:
    """Whether a cell is a number with a currency or a common unit."""
    number = read_number(cell, ".") or read_number(cell, ",")
    return number is not None and is_common(number[1])


def is_value(cell: str) -> bool:
    return bool(VALUE.fullmatch(cell)) or is_amount(cell)


def is_comment(row: list[str]) -> bool:
    return bool(_COMMENT.match(row[0])) and not is_missing(row[0])


def is_sentence(row: list[str]) -> bool:
    """Whether the cells read like one sentence that was split at its commas."""
    cells = [cell for cell in (row[0].lstrip("#%;!*/ "), *row[1:]) if cell]
    words = sum(len(cell.split()) for cell in cells)
    return _in_sentence_case(cells) and (words >= 2 * len(cells) or cells[-1].endswith("."))


def is_prose(row: list[str]) -> bool:
    """Whether a row is more likely a remark than names, as "Source: Ann, Bo" is."""
    labelled = re.match(r"[\w ]+: ", row[0]) and not any(":" in cell for cell in row[1:])
    return is_comment(row) or is_sentence(row) or bool(labelled)


def _in_sentence_case(cells: list[str]) -> bool:
    return len(cells) > 1 and cells[0][:1].isupper() and not any(c[:1].isupper() for c in cells[1:])


class TypicalRow:
    """The typical row of data, taken from the lower half of a file's first rows.

    `numeric` lists the columns of numbers or dates, and `levels` the categories that recur.
    """

    def __init__(self, rows: list[list[str]]) -> None:
        rows = rows[next((at for at, row in enumerate(rows) if not is_comment(row)), 0) :]
        lower = rows[len(rows) // 2 :]
        self.width = max(multimode(map(len, lower)))
        lower = [row for row in lower if len(row) == self.width]
        self.usual_filled = median_low(map(n_filled, lower))
        self.most_filled = max(map(n_filled, lower))
        self.numeric = [at for at in range(self.width) if holds_values(row[at] for row in lower)]
        others = set(range(self.width)).difference(self.numeric)
        self._amounts = {at for at in others if _holds_amounts([row[at] for row in lower[:20]])}
        self.numeric = sorted([*self.numeric, *self._amounts])
        self._starts_like_comments = any(map(is_comment, lower))  # as with colours such as #fff
        # Rows count once each, so that a repeated header does not pass for data.
        distinct = {tuple(row) for row in rows if len(row) == self.width}
        self._has_many_rows = len(distinct) > 20
        # Nor do the words that two rows of names share.
        distinct -= {tuple(row) for row in rows[:10] if self._has_only_words(row)}
        self.levels: dict[int, set[str]] = {}
        for at in set(range(self.width)).difference(self.numeric):
            counts = Counter(row[at] for row in distinct)
            counts = Counter({cell: n for cell, n in counts.items() if not is_blank(cell)})
            if 0 < 2 * len(counts) <= counts.total() + 1:
                self.levels[at] = {cell for cell, times in counts.items() if times > 1}

    def _under_values(self, row: list[str]) -> list[str]:
        cells = ((at, row[at]) for at in self.numeric if at < len(row) and not is_missing(row[at]))
        # "3m" is a value above other amounts, but a name above bare numbers.
        return ["0" if at in self._amounts and is_amount(cell) else cell for at, cell in cells]

    def _has_only_words(self, row: list[str]) -> bool:
        return self.has_no_values(row) and not all(map(is_blank, self._under_values(row)))

    def _known_levels(self, row: list[str]) -> int:
        return sum(at < len(row) and row[at] in seen for at, seen in self.levels.items())

    def is_known(self, row: list[str]) -> bool:
        """Whether a row has one of the table's categories."""
        return self._known_levels(row) > 0

    def has_no_values(self, row: list[str]) -> bool:
        """Whether the table has columns of numbers or dates, and this row has none there."""
        return bool(self.numeric) and not any(map(VALUE.fullmatch, self._under_values(row)))

    def has_no_levels(self, row: list[str]) -> bool:
        """Whether the table has categories, and this row has none of them."""
        return bool(self.levels) and not self.is_known(row)

    def recurs(self, row: list[str], below: list[list[str]]) -> bool:
        """Whether a word of this row stands among the numbers again, as one for "missing" does."""
        words = [(at, row[at]) for at in self.numeric if at < len(row) and not is_blank(row[at])]
        return any(other[at : at + 1] == [word] for at, word in words for other in below)

    def is_header(self, row: list[str], expects_header: bool) -> bool:
        """Whether a row holds names. `expects_header` decides where the cells do not."""
        cells = [cell for cell in self._under_values(row) if not is_blank(cell)]
        words = sum(not VALUE.fullmatch(cell) for cell in cells)
        if words:
            # One word among many numbers is a dirty cell if the categories are those of the data.
            return 2 * words >= len(cells) or not self.is_known(row)
        if 2 * self._known_levels(row) >= max(len(self.levels), 1):
            return False
        if not expects_header or all(map(is_blank, row)):
            return False
        if not cells or _count_up(cells):
            return True
        # Numbers can be names too, as in "400, 402, class", if the words are found nowhere else.
        named = [at for at in self.levels if at < len(row) and not is_blank(row[at])]
        return self._has_many_rows and bool(named) and not self.is_known(row)

    def is_sparse_header(self, row: list[str]) -> bool:
        """Whether a few words, in a row as wide as the table, are names and not a title."""
        cells = list(filter(None, row))
        named = all(not VALUE.fullmatch(c) and not c.endswith(":") for c in cells)
        return len(row) == self.width and named and (len(cells) > 1 or bool(row[-1]))

    def is_remark(self, row: list[str]) -> bool:
        """Whether a row is surely a comment or a sentence. "# of rooms" can be a name."""
        extra = extent(row) - self.width
        if is_comment(row) and not self._starts_like_comments:
            lone_mark = row[0] in ("//", "/*") or (row[0] == "%" and _in_sentence_case(row[1:]))
            return extra > 0 or lone_mark or is_sentence(row)
        return extra > 0 and (is_sentence(row) or (extra > 1 and _in_sentence_case(row)))

    def is_title(self, row: list[str]) -> bool:
        values = any(VALUE.fullmatch(cell) for cell in self._under_values(row))
        if self.is_remark(row) and (is_comment(row) or not values):
            return True
        if len(row) != self.width:
            return n_filled(row) < self.usual_filled
        return n_filled(row) == 1 < self.usual_filled and not values and not self.is_known(row)

    def is_units(self, row: list[str]) -> bool:
        cells = self._under_values(row)
        bracketed = any(re.fullmatch(r"\(.+\)|\[.+\]", cell) for cell in cells)
        # One word among numbers may be a dirty cell, unless the row has nothing else.
        is_unit = bracketed or any(map(is_common, cells))
        enough = len(cells) > 1 or is_unit or n_filled(row) == 1 < self.usual_filled
        return enough and self._has_only_words(row) and not self.is_known(row)

    def is_questions(self, row: list[str], below: list[list[str]]) -> bool:
        """Whether a row spells out what its columns ask: long text above short answers."""
        if self.is_known(row) or any(map(VALUE.fullmatch, self._under_values(row))):
            return False
        closed = [
            at for at in (*self.numeric, *self.levels) if at < len(row) and not is_blank(row[at])
        ]
        asked = 0
        for at in closed:
            answers = {other[at] for other in below if at < len(other) and other != row}
            is_long = len(row[at].split()) > max(len(x.split()) for x in ("a", *answers)) + 1
            is_question = len(row[at]) > 3 and row[at].endswith(("?", "？"))
            asked += is_long or (is_question and not any(x.endswith("?") for x in answers - {"?"}))
        return asked > 1 or (asked == 1 and self.has_no_values(row) and not self.recurs(row, below))


def holds_values(column: Iterable[str]) -> bool:
    cells = list(column)
    values = sum(map(bool, map(VALUE.fullmatch, cells)))
    return 2 * values > len(cells) or 2 * values > len(cells) - sum(map(is_blank, cells))


def _holds_amounts(column: list[str]) -> bool:
    cells = [cell for cell in column if not is_blank(cell)]
    return 2 * sum(map(is_amount, cells)) > len(cells)


def _count_up(cells: list[str]) -> bool:
    """0, 1, 2, as pandas names columns, or 2019, 2020, 2021."""
    if len(cells) < 3 or cells[0] not in ("0", *map(str, range(1900, 2100))):
        return False
    return cells == [str(int(cells[0]) + step) for step in range(len(cells))]
