"""Categories in a file, beside those that a model knows."""

from collections import Counter
from collections.abc import Collection, Sequence

import polars as pl

from ...data.spelling import Speller


def case_clashes(levels: Collection[str]) -> list[str]:
    """The categories that differ from another in letter case alone."""
    counts = Counter(map(str.lower, levels))
    return sorted(level for level in levels if counts[level.lower()] > 1)


class KnownCategories:
    """The categories that a model knows, to bring other spellings to."""

    def __init__(self, levels: Sequence[str], match_case: bool) -> None:
        self._levels, self._speller = set(levels), Speller(levels, match_case)

    def unknown(self, text: pl.Series) -> list[str]:
        """The distinct values that are not among the categories."""
        return [x for x in text.unique().to_list() if x is not None and x not in self._levels]

    def known(self, text: pl.Series) -> pl.Series:
        return ~text.is_in(pl.Series(self.unknown(text), dtype=pl.String).implode())

    def respell(self, text: pl.Series) -> pl.Series:
        """Replace each value that can only mean one known category."""
        pairs = ((value, self._speller.level_of(value)) for value in self.unknown(text))
        spellings = {value: level for value, level in pairs if level is not None}
        return text.replace(spellings) if spellings else text
