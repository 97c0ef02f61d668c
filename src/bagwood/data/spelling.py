"""Categories as people type them: "Yes", "yes" and "YES." are one."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

_WHOLE = re.compile(r"(-?\d+)\.0+")


def spelling_key(text: str, match_case: bool = False) -> str:
    """What the spellings of one category have in common."""
    key = " ".join(unicodedata.normalize("NFKC", text).split())
    if key.endswith("0") and (whole := _WHOLE.fullmatch(key)):
        return whole[1]
    if match_case:
        return key
    if key.endswith(".") and key[-2:-1].isalpha():
        key = key[:-1]
    lower = key.lower()
    # In short codes, such as the genotypes AA, Aa and aa, case can carry meaning.
    is_code = len(key) <= 2 and key.isascii() and key.isalpha()
    return key if is_code and lower not in ("no", "ja", "si", "ok") else lower


def may_have_variants(texts: Iterable[str]) -> bool:
    """A quick first look at many texts, which ignores all that `spelling_key` does and more."""
    joined = unicodedata.normalize("NFKC", "\0".join(texts)).casefold()
    keys = re.sub(r"\.0*", "", "".join(joined.split())).split("\0")
    return len(set(keys)) < len(keys)


def variant_spellings(counts: Mapping[str, int], match_case: bool = False) -> dict[str, str]:
    """Each rarer spelling of a category, with the commonest one."""
    usual: dict[str, str] = {}
    commonest_first = sorted(sorted(counts), key=counts.__getitem__, reverse=True)
    pairs = ((x, usual.setdefault(spelling_key(x, match_case), x)) for x in commonest_first)
    return {text: spelling for text, spelling in pairs if text != spelling}


class Speller:
    """Finds the one known level that some other text can mean."""

    def __init__(self, levels: Iterable[str], match_case: bool = False) -> None:
        self._match_case = match_case
        self._by_key: dict[str, str | None] = {}  # None where several levels share the key
        self._by_lower: dict[str, str | None] = {}
        for level in levels:
            key = spelling_key(level, match_case)
            for known, own in ((self._by_key, key), (self._by_lower, key.lower())):
                known[own] = None if own in known else level

    def level_of(self, text: str) -> str | None:
        key = spelling_key(text, self._match_case)
        level = self._by_key.get(key)
        return self._by_lower.get(key.lower()) if level is None and not self._match_case else level
