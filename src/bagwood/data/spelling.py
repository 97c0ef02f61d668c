"""Categories as people type them: "Yes", "yes" and "YES." are one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_WHOLE = re.compile(r"(-?\d+)\.0+")
_WORD = re.compile(r"[^\W_]+")
_LONG_WORD = re.compile(r"[A-Za-z]{3}")


def spelling_key(text: str, match_case: bool = False, match_zeros: bool = False) -> str:
    """What the spellings of one category have in common."""
    key = " ".join(unicodedata.normalize("NFKC", text).split())
    if not match_zeros and key.endswith("0") and (whole := _WHOLE.fullmatch(key)):
        return whole[1]
    if match_case:
        return key
    if key.endswith(".") and key[-2:-1].isalpha():
        key = key[:-1]
    lower = key.lower()
    # In short codes, such as the genotypes AA, Aa and aa, case can carry meaning.
    is_code = key.isascii() and not _LONG_WORD.search(key)
    return key if is_code and lower not in ("no", "ja", "si", "ok") else lower


def rough_keys(texts: Sequence[str]) -> list[str]:
    """For a quick first look at many texts. They ignore all that `spelling_key` does, and more."""
    joined = unicodedata.normalize("NFKC", "\0".join(texts)).casefold()
    joined = "".join(joined.replace(" ", "").split())  # which makes few pieces
    keys = re.sub(r"\.0*", "", joined).split("\0")
    if len(keys) > len(texts) > 0:
        return rough_keys([text.replace("\0", "") for text in texts])
    return keys


def may_have_variants(levels: Iterable[Any]) -> bool:
    keys = rough_keys(list(map(str, levels)))
    return len(set(keys)) < len(keys)


def variant_spellings(
    counts: Mapping[str, int], match_case: bool = False, match_zeros: bool = False
) -> dict[str, str]:
    """Each rarer spelling of a category, with the commonest one."""
    usual: dict[str, str] = {}
    match_case = match_case or _case_matters(counts)
    commonest_first = sorted(sorted(counts), key=counts.__getitem__, reverse=True)
    keys = (spelling_key(text, match_case, match_zeros) for text in commonest_first)
    pairs = ((x, usual.setdefault(key, x)) for x, key in zip(commonest_first, keys, strict=True))
    return {text: spelling for text, spelling in pairs if text != spelling}


def variant_levels(counts: Mapping[Any, int]) -> dict[str, str]:
    """The same for a frame, in which "250" and "250.0" are text because someone wrote them so."""
    texts = {text: count for text, count in counts.items() if isinstance(text, str)}
    return variant_spellings(texts, match_zeros=True) if may_have_variants(texts) else {}


def _case_matters(texts: Iterable[str]) -> bool:
    """Whether case alone tells two texts apart, of which one is not plain words: MBps and Mbps."""
    keys = {spelling_key(text, match_case=True) for text in texts}
    forms = Counter(map(str.lower, keys))
    words = (word for key in keys if forms[key.lower()] > 1 for word in _WORD.findall(key))
    return not all(map(_is_plain, words))


def _is_plain(word: str) -> bool:
    cases = word.lower(), word.upper(), word.capitalize()
    return word.isdecimal() or (word.isalpha() and word in cases)


class Speller:
    """Finds the one known level that some other text can mean."""

    def __init__(self, levels: Iterable[str], match_case: bool = False) -> None:
        self._match_case = match_case
        # From the strictest key to the loosest, with None where several levels share a key.
        self._known: list[dict[str, str | None]] = [{}, {}, {}]
        for level in levels:
            for known, key in zip(self._known, self._keys(level), strict=False):
                known[key] = None if key in known else level

    def level_of(self, text: str) -> str | None:
        levels = map(dict.get, self._known, self._keys(text))
        return next((level for level in levels if level is not None), None)

    def _keys(self, text: str) -> tuple[str, ...]:
        exact = spelling_key(text, match_case=True)
        return (exact,) if self._match_case else (exact, key := spelling_key(text), key.lower())
