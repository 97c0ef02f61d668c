"""Categories as people type them: "Yes", "yes" and "YES." are one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import polars as pl

_WHOLE = re.compile(r"(-?\d+)\.0+")


def spelling_key(text: str, match_case: bool) -> str:
    """What the spellings of one category have in common."""
    key = " ".join(unicodedata.normalize("NFKC", text).split())
    if whole := _WHOLE.fullmatch(key):
        return whole[1]
    if match_case:
        return key
    if key.endswith(".") and key[-2:-1].isalpha():
        key = key[:-1]
    lower = key.lower()
    # In short codes, such as the genotypes AA, Aa and aa, case can carry meaning.
    is_code = len(key) <= 2 and key.isascii() and key.isalpha()
    return key if is_code and lower not in ("no", "ja", "si", "ok") else lower


def variant_spellings(counts: Mapping[str, int], match_case: bool) -> dict[str, str]:
    """Each rarer spelling of a category, with the commonest one."""
    usual: dict[str, str] = {}
    commonest_first = sorted(sorted(counts), key=counts.__getitem__, reverse=True)
    pairs = ((x, usual.setdefault(spelling_key(x, match_case), x)) for x in commonest_first)
    return {text: spelling for text, spelling in pairs if text != spelling}


def case_clashes(levels: Collection[str]) -> list[str]:
    """The categories that differ from another in letter case alone."""
    counts = Counter(map(str.lower, levels))
    return sorted(level for level in levels if counts[level.lower()] > 1)


class Levels:
    """The categories that a model knows, to bring other spellings to."""

    def __init__(self, levels: Sequence[str], match_case: bool) -> None:
        self._match_case, self._levels = match_case, set(levels)
        self._by_key: dict[str, str | None] = {}
        for level in levels:
            key = self._key(level)
            self._by_key[key] = None if key in self._by_key else level

    def _key(self, text: str) -> str:
        key = spelling_key(text, self._match_case)
        return key if self._match_case else key.lower()

    def unknown(self, text: pl.Series) -> list[str]:
        """The distinct values that are not among the categories."""
        return [x for x in text.unique().to_list() if x is not None and x not in self._levels]

    def known(self, text: pl.Series) -> pl.Series:
        return ~text.is_in(pl.Series(self.unknown(text), dtype=pl.String).implode())

    def respell(self, text: pl.Series) -> pl.Series:
        """Replace each value that can only mean one known category."""
        pairs = ((value, self._by_key.get(self._key(value))) for value in self.unknown(text))
        spellings = {value: level for value, level in pairs if level is not None}
        return text.replace(spellings) if spellings else text
