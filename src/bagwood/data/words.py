"""Free text, which AutoForest reads as words.

The column's own feature is the text's length. Its parts are the scores that a linear model gives
the text's terms: one, or one for each class. `fitting/auto/words.py` fits that model.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from math import nan
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import limits
from ..checks import array, fields_of, integer, require, within
from .arrays import Floats, Indices
from .columns import Column, Kind, Levels, is_missing
from .encoders import Encoder
from .expander import Expander
from .terms import Counts, Hashes, count_terms, is_unspaced
from .text import decoded

# The words in a typical text: from so many it is read as words, and from so many it is prose.
PHRASE, PROSE = 2.5, 6
_LEAST_TEXTS, _MANY_TEXTS, _FEW_ROWS = 20, 100, 10
_SAMPLE, _SAMPLE_LENGTH = 64, 200
_SHOWN = 60  # characters
_LARGEST = 1e30


def is_free_text(column: Column, least_words: float = PHRASE) -> bool:
    """Whether its values have several words, and would make poor levels: many rows have a value
    that is rare, or there are many values that are long."""
    if not isinstance(column, Levels) or len(column.distinct) < _LEAST_TEXTS:
        return False
    sample = column.distinct[:: len(column.distinct) // _SAMPLE + 1]
    n_words = sum(map(_count_words, sample)) / len(sample)
    if n_words < least_words:
        return False
    counts = _count_rows(column)
    if 10 * counts[counts <= 2].sum() >= counts.sum():
        return True
    # Copied rows and stock answers, such as "no comment", do not make sentences a category.
    is_long = n_words >= (PROSE if np.median(counts) <= _FEW_ROWS else 2 * PROSE)
    return is_long and len(column.distinct) >= _MANY_TEXTS


def is_prose(column: Column) -> bool:
    """Whether it is free text that is of no use as levels: sentences, or phrases that seldom
    repeat. Other phrases, such as job titles, serve either way."""
    if not isinstance(column, Levels) or not is_free_text(column):
        return False
    counts = _count_rows(column)
    return bool(2 * (counts == 1).sum() > counts.sum()) or is_free_text(column, PROSE)


def _count_rows(column: Levels) -> Indices:
    """Of each value but the commonest, which often stands for a gap, as an empty text does."""
    return np.sort(np.bincount(column.codes + 1, minlength=len(column.distinct) + 1)[1:])[:-1]


def _count_words(value: Any) -> float:
    """Roughly. Numbers and codes are no words, and two Chinese characters make one."""
    text = value[:_SAMPLE_LENGTH] if isinstance(value := decoded(value), str) else ""
    unspaced = 0 if text.isascii() else sum(map(is_unspaced, text))
    words = (x for x in text.split() if not any(map(str.isdigit, x)) and any(map(str.isalpha, x)))
    return max(len(list(words)), unspaced / 2)


class TextEncoder(Encoder):
    """A text's length. An empty one is missing."""

    kind = "text"

    def __init__(self, label: str) -> None:
        self.label = label

    def cell(self, value: Any) -> float:
        if not isinstance(value, str | bytes) and hasattr(value, "__len__"):
            raise self._error(f"values such as {value!r}")
        return len(as_text(value).strip()) or nan

    def column(self, column: Column) -> NDArray[Any] | float:
        return super().column(column.as_levels())


def as_text(value: Any) -> str:
    """A reader of files gives a number where someone wrote only "5"."""
    if isinstance(value := decoded(value), str):
        return value
    if is_missing(value):
        return ""
    return str(value).removesuffix(".0")


def as_texts(column: Column) -> Levels:
    """A column that is to be read as words. Its blank cells are missing."""
    levels = column.as_levels()
    is_used = np.array([bool(as_text(x).strip()) for x in levels.distinct], bool)
    places = np.append(np.where(is_used, is_used.cumsum() - 1, -1), -1)
    return Levels(list(compress(levels.distinct, is_used)), places[levels.codes], "text")


def beginning(text: str) -> str:
    """Enough to know a text by, on one line."""
    text = " ".join(text.split())
    return text if len(text) <= _SHOWN else text[: _SHOWN - 1] + "…"


@dataclass(frozen=True, eq=False, repr=False)
class Words(Expander):
    """A text's score is the sum of its terms' weights, each times its TF-IDF (Salton and Buckley,
    1988), where the TF-IDFs of one text are scaled to a length of 1."""

    key = "texts"
    takes = "text"

    terms: Hashes  # ascending
    rarity: NDArray[np.float32]  # by term: the inverse document frequency
    weights: NDArray[np.float32]  # (parts, terms)
    # Until the weights are fitted, the training column. Its one part then tells equal texts from
    # others, for the search for copied rows.
    training: Levels | None = field(default=None, kw_only=True)

    @classmethod
    def of(
        cls, column: int, terms: Hashes, rarity: NDArray[np.float32], weights: NDArray[np.float32]
    ) -> Self:
        parts = tuple(f"score {k + 1}" for k in range(len(weights)))
        return cls(column, parts, terms, rarity, weights)

    @classmethod
    def learn(cls, column: int, values: Column, label: str) -> Self:
        none = np.empty(0, np.float32)
        unfitted = cls.of(column, np.empty(0, np.uint64), none, none[None])
        return replace(unfitted, training=values.as_levels())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Words) and all(map(np.array_equal, self.pack(), other.pack()))

    def covering(self, values: Floats) -> Self:
        return self

    def unite(self, other: Self, label: str) -> Self:
        require(self == other, f"Column {label} is free text, which the models score differently.")
        return self

    def encoder(self, label: str) -> Encoder:
        return TextEncoder(label)

    def encode(self, values: Column) -> list[Floats]:
        column = values.as_levels()
        if self.training is not None:
            return [np.sqrt(column.codes + 1.5)]  # whole numbers would pass for those of the rows
        return list(self._scores([*map(as_text, column.distinct), ""]).take(column.codes, axis=1))

    def encode_one(self, value: Any) -> list[float]:
        return list(self._scores([as_text(value)])[:, 0])

    def tf_idf(self, counts: Counts) -> tuple[Indices, Indices, Floats]:
        """Of each entry whose term is known: its text, its place among the terms and its value."""
        places = self._lookup.searchsorted(counts.term)
        known = (self._lookup[places] == counts.term).nonzero()[0]
        text, places = counts.text[known], places[known]
        values = counts.amount[known] * self.rarity[places]
        return text, places, values / np.sqrt(np.bincount(text, values * values))[text]

    @cached_property
    def _lookup(self) -> Hashes:
        """The terms, and then a number above every hash."""
        return np.append(self.terms, np.uint64(2**64 - 1))

    __getstate__ = fields_of

    def _scores(self, texts: list[str]) -> Floats:
        """(parts, texts). A text with no known term scores 0."""
        scores = np.zeros((len(self.parts), len(texts)))
        for counts in count_terms(texts):
            text, places, values = self.tf_idf(counts)
            for out, weights in zip(scores[:, counts.texts], self.weights, strict=True):
                out[:] = np.bincount(text, values * weights[places], len(out))
        return scores

    def kind_of(self, part: str) -> Kind:
        return "number"

    def write(self, part: str, threshold: float) -> str:
        return f"{threshold:.6g}"

    def pack(self) -> list[Any]:
        return [self.column, self.terms, self.rarity, self.weights]

    @classmethod
    def unpack(cls, *values: Any) -> Self:
        column, terms, rarity, weights = values
        terms = array(terms, "terms", np.uint64, None)
        require((terms[:-1] < terms[1:]).all(), "terms are out of order")
        rarity = within(array(rarity, "rarity", np.float32, len(terms)), "rarity", 1, _LARGEST)
        weights = array(weights, "a term's weight", np.float32, None, len(terms))
        integer(len(weights), "the number of a text's scores", 1, limits.CLASSES)
        return cls.of(
            column, terms, rarity, within(weights, "a term's weight", -_LARGEST, _LARGEST)
        )
