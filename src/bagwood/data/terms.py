"""Cuts text into terms: its words, their beginnings, pairs of neighbours, and the whole.

A term is known only by a hash, so a model holds no text. Saved models depend on every rule and
number here, which must therefore never change. That is why characters are looked up in Unicode
3.2, of which Python keeps a frozen copy.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple
from unicodedata import ucd_3_2_0 as unicode

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Indices

Hashes = NDArray[np.uint64]

# Scripts that set no spaces between words, or few: from Thai to Myanmar, Khmer, and East Asia's.
_UNSPACED = (0x0E00, 0x109F), (0x1780, 0x17FF), (0x2E80, 0xD7FF), (0xF900, 0xFAFF), (2**17, 2**18)
# A character's code is that of its small form, times four, plus one of these.
_SPACE, _LETTER, _SIGN = 1, 2, 3
_codes = np.zeros(0x110000, np.uint32)  # by character; each is filled in when it is first met

_ODD = np.uint64(0x9E3779B97F4A7C15)
_FACTORS = np.full(32, _ODD).cumprod()  # by a letter's place in its word
_STEM = 4  # letters, which the forms of one word tend to share
_TEXT_BITS = 20  # A key is a term's hash, with the number of its text in these lowest bits.
_BATCH = 2**17  # characters, or more if one text has them


class Counts(NamedTuple):
    """An entry for each term of each text of a batch, in the order of the hashes."""

    texts: slice
    text: Indices  # within the batch
    term: Hashes
    amount: Floats  # the square root of the count, since a repeat says less than the first use


def is_unspaced(character: str) -> bool:
    return any(first <= ord(character) <= last for first, last in _UNSPACED)


def count_terms(texts: Sequence[str]) -> Iterator[Counts]:
    ends, size = [0], 0
    for k, text in enumerate(texts, 1):
        size += len(text) + 1
        if size >= _BATCH or k == len(texts):
            ends.append(k)
            size = 0
    for first, end in pairwise(ends):
        keys = _keys(texts[first:end])
        keys.sort()
        edges = _edges(keys)
        keys = keys[edges[:-1]]
        numbers = (keys & (2**_TEXT_BITS - 1)).astype(np.intp)
        amounts = np.sqrt(edges[1:] - edges[:-1])
        yield Counts(slice(first, end), numbers, keys >> np.uint64(_TEXT_BITS), amounts)


def count_holders(texts: Sequence[str], owners: NDArray[np.uint32]) -> tuple[Hashes, Indices]:
    """All the terms, and for each the number of owners whose texts have it.

    Of over a million owners some count as one, which can only lower a number.
    """
    marks = (owners % 2**_TEXT_BITS).astype(np.uint64)
    keys = np.concatenate(
        [x.term << _TEXT_BITS | marks[x.texts][x.text] for x in count_terms(texts)]
    )
    keys.sort()
    terms = keys[_edges(keys)[:-1]] >> _TEXT_BITS
    edges = _edges(terms)
    return terms[edges[:-1]], np.diff(edges)


def _keys(texts: Sequence[str]) -> Hashes:
    texts = [x if x.isascii() else unicode.normalize("NFKC", x) for x in texts]
    words, stems, places = _cut(f" {' '.join(texts)} ")
    if len(words) == 0:
        return words
    text = np.cumsum([len(x) + 1 for x in texts]).searchsorted(places)
    pairs = _mix(words[:-1] * _ODD + words[1:])
    paired, long = text[:-1] == text[1:], stems != words
    # The whole text is a term too, so that one which is common can act as a category's level does.
    firsts = _edges(text)[:-1]
    wholes = _mix(np.add.reduceat(words, firsts))
    terms = np.concatenate([words, stems[long], pairs[paired], wholes])
    numbers = np.concatenate([text, text[long], text[1:][paired], text[firsts]])
    return terms >> _TEXT_BITS << _TEXT_BITS | numbers.astype(np.uint64)


def _cut(text: str) -> tuple[Hashes, Hashes, Indices]:
    """Each word's hash, that of its stem, and its place. The text begins and ends with a space."""
    characters = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    codes = _codes.take(characters)
    if not codes.all():
        new = np.unique(characters[codes == 0])
        _codes[new] = [_code(chr(x)) for x in new.tolist()]
        codes = _codes.take(characters)
    kinds = codes & 3
    is_letter, is_used = kinds == _LETTER, kinds != _SPACE
    joins = is_letter[:-1] & is_letter[1:]
    places = (is_used[1:] & ~joins).nonzero()[0] + 1
    sizes = (is_used[:-1] & ~joins).nonzero()[0] + 1 - places
    ends = sizes.cumsum()
    starts = ends - sizes
    factors = _FACTORS.take(np.arange(sizes.sum()) - starts.repeat(sizes), mode="clip")
    sums = np.zeros(len(factors) + 1, np.uint64)
    (codes[is_used] * factors).cumsum(out=sums[1:])
    before = sums[starts]
    stems = sums[np.minimum(ends, starts + _STEM)] - before
    return _mix(sums[ends] - before), _mix(stems), places


def _code(character: str) -> int:
    """A sign is a word on its own: a Chinese character, a question mark or an emoji."""
    category = unicode.category(character)
    if category[0] == "Z" or category in ("Cc", "Cf"):
        return _SPACE
    if category[0] in "LMN" and not is_unspaced(character):
        return ord(character.casefold()[0]) * 4 + _LETTER
    return ord(character) * 4 + _SIGN


def _mix(hashes: Hashes) -> Hashes:
    return (hashes ^ hashes >> 31) * _ODD


def _edges(ordered: Hashes | Indices) -> Indices:
    """Where each run of equal values starts, and where the last one ends."""
    changes = np.ones(len(ordered) + 1, bool)
    changes[1:-1] = ordered[1:] != ordered[:-1]
    return changes.nonzero()[0]
