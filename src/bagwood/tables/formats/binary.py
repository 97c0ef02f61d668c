"""Refuse a file that is not text, by the name of its format."""

import re
from pathlib import Path

_CONTROL = re.compile(r"[\0-\x08\x0e-\x19]")
# The library has no signature for these, or none for their older versions.
_BY_SUFFIX = {
    ".dta": "Stata data",
    ".xpt": "SAS transport",
    ".por": "SPSS portable",
    ".pkl": "Python pickle",
    ".pickle": "Python pickle",
}
# These start as plain text, which is not looked up.
_BY_START = {
    "%PDF-": "PDF",
    r"{\rtf": "RTF",
    "HEADER RECORD*******": "SAS transport",
    "version https://git-lfs": "a Git LFS pointer, not the data",
}


def refuse_binary(head: bytes, encoding: str, name: str) -> None:
    """`head` is the start of the file, once it is decompressed."""
    text = head[: 1 << 16].decode(encoding, "ignore")
    controls = _CONTROL.findall(text)
    # Some formats have signatures that a column's name can match, so plain text is not looked up.
    called = next((kind for start, kind in _BY_START.items() if text.startswith(start)), None)
    if not (controls or called) and "SPSS PORT FILE" not in text[:300]:
        return
    from pure_magic_rs import MagicDb

    found = MagicDb().best_magic_buffer(head[: 1 << 16])
    called = next((_BY_SUFFIX[x] for x in Path(name.lower()).suffixes if x in _BY_SUFFIX), called)
    if found.message != "data" and not found.mime_type.startswith("text/"):
        called = called or found.message.split(",")[0].replace("Arrow", "Arrow (Feather)")
    # Text may have zeros for padding, a control character for its separator, or a few stray ones.
    are_stray = len(controls) < len(text) / 100 and not _CONTROL.search(text[:10])
    if called or ("\0" in controls and len(set(controls)) > 2 and not are_stray):
        is_packed = re.search("archive|compressed", called or "")
        raise ValueError(
            f"{name} is not a table of text. Its format is {called or 'binary, and unknown'}. "
            + ("Unpack it first." if is_packed else "Save it as CSV, Parquet or xlsx.")
        )
