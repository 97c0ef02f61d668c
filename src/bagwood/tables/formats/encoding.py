"""The encoding of a text file."""

import codecs
import re
from contextlib import suppress

from ..cells import InputFile
from ..messages import option

# A few words fit several encodings, as £ and Ł are one byte. The commonest then wins a close call.
_ODDS: dict[str | None, float] = {"Windows-1252": 1.5}


def choose_encoding(head: bytes, source: InputFile) -> str:
    """The one that the user gave; or UTF-8 or the training file's, if it fits; or else a guess."""
    if source.options.encoding:
        return source.options.encoding
    # UTF-16 is full of zeros, and would pass for UTF-8.
    if b"\0" in head[:100] and (unicode := _detect(head)).startswith("utf"):
        return unicode
    if _decodes(head, "utf-8"):
        return "utf-8"
    encoding = source.expected.encoding
    if not encoding or not _decodes(head, encoding):
        # Digits, separators and repeats drown the few words that show a table's language.
        words = dict.fromkeys(re.split(rb"[,;\t\r\n\d.]+", head))
        encoding = _detect(b" ".join(word for word in words if not word.isascii()))
    word = re.search(r"\w{0,15}[^\x00-\x7f]\w{0,15}", head.decode(encoding, "ignore"))
    example = f", which gives text such as {word[0]!r}" if word else ""
    source.note(
        f"Guessed that {source.name} is in {encoding}{example}. If that is wrong, give "
        f"{option('encoding')}."
    )
    return encoding


def _decodes(head: bytes, encoding: str) -> bool:
    with suppress(UnicodeError):
        codecs.getincrementaldecoder(encoding)().decode(head)  # It may end inside a character.
        return True
    return False


def _detect(sample: bytes) -> str:
    """UTF-8 for what is not text, so that reading fails with a message that names the option."""
    from chardet import EncodingEra, detect_all

    guesses = detect_all(
        sample, ignore_threshold=True, encoding_era=EncodingEra.MODERN_WEB, prefer_superset=True
    )
    best = max(guesses, key=lambda x: x["confidence"] * _ODDS.get(x["encoding"], 1))
    return codecs.lookup(best["encoding"] or "utf-8").name
