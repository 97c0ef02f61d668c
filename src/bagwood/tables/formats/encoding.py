"""The encoding of a text file."""

import codecs
import re
from contextlib import suppress

from ..messages import Note

# Among all the hundred that it knows, the detector picks a rare one for a mostly ASCII table.
_CANDIDATES = [
    *("utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "cp1251", "gb18030", "big5", "cp932", "cp949"),
]


def choose_encoding(
    head: bytes, name: str, given: str | None, usual: str | None, note: Note
) -> str:
    """That of --encoding; or UTF-8 or the training file's, if it fits; or else a guess."""
    if given:
        try:
            "".encode(given)
        except LookupError:
            raise ValueError(f"--encoding: {given!r} is not a known encoding.") from None
        return given
    if b"\0" not in head[:100]:  # as there is in UTF-16, which would pass for either
        for encoding in filter(None, ("utf-8", usual)):
            with suppress(UnicodeError):
                codecs.getincrementaldecoder(encoding)().decode(head)
                return encoding if encoding == "utf-8" else _guessed(head, name, encoding, note)
        head = head[: head.rfind(b"\n") + 1] or head  # so as not to end inside a character

    from charset_normalizer import from_bytes

    found = from_bytes(head, cp_isolation=_CANDIDATES, threshold=1).best()
    if found is None:
        return "utf-8"  # Reading then fails, with a message that names the flag.
    encoding = codecs.lookup(found.encoding).name
    return encoding if found.bom else _guessed(head, name, encoding, note)


def _guessed(head: bytes, name: str, encoding: str, note: Note) -> str:
    word = re.search(r"\w{0,15}[^\x00-\x7f]\w{0,15}", head.decode(encoding, "ignore"))
    example = f", which gives text such as {word[0]!r}" if word else ""
    note(f"Guessed that {name} is in {encoding}{example}. If that is wrong, give --encoding.")
    return encoding
