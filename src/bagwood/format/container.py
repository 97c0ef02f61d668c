"""The file: a header, JSON, compressed blocks and a checksum. See docs/file-format.md."""

import hashlib
import json
import struct
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from .. import limits
from ..checks import integer, require
from . import arrays
from .atomic_write import replacing
from .values import from_json, to_json
from .versions import refuse_newer, reporting_damage

MAGIC = b"\x89bagwood"
HEADER = struct.Struct("<8sIQQ")  # magic, format, bytes of JSON, bytes of blocks
CHECKSUM_SIZE = 32


def write(path: Path, content: Any, version: int = 1) -> None:
    """Raises TypeError, before anything is written, if the content is not plain."""
    found: list[NDArray[Any]] = []
    blocks: list[bytes] = []
    content = to_json(content, found)
    _check_size(sum(array.nbytes for array in found), path)
    entries = [arrays.encode(array, blocks) for array in found]
    document = {"content": content, "arrays": entries, "blocks": [len(block) for block in blocks]}
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines(seal(json.dumps(document, separators=(",", ":")).encode(), blocks, version))


def seal(text: bytes, blocks: list[bytes], version: int = 1) -> list[bytes]:
    """The parts of a file, in order."""
    parts = [HEADER.pack(MAGIC, version, len(text), sum(map(len, blocks))), text, *blocks]
    checksum = hashlib.sha256()
    for part in parts:
        checksum.update(part)
    return [*parts, checksum.digest()]


def read(path: Path) -> Any:
    text, data = _unseal(path)
    with reporting_damage(str(path)):
        document = json.loads(text)
        size = sum(arrays.unpacked_size(entry) for entry in document["arrays"])
    _check_size(size, path)
    with reporting_damage(str(path)):
        sizes = [integer(size, "a block's size", 0, len(data)) for size in document["blocks"]]
        blocks = [data[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]
        # Or a small file could unpack one block any number of times.
        parts = [x[key] for x in document["arrays"] for key in ("table", "words") if key in x]
        used = [k for part in parts for k in part["blocks"]]
        require(used == list(range(len(blocks))), "its blocks are out of order")
        found = [arrays.decode(entry, blocks) for entry in document["arrays"]]
        return from_json(document["content"], found)


def _unseal(path: Path) -> tuple[bytes, memoryview]:
    with path.open("rb") as file:
        header = file.read(HEADER.size)
        if not MAGIC.startswith(header[: len(MAGIC)]):
            hint = " It looks like a pickle: use pickle or joblib." * header.startswith(b"\x80")
            raise ValueError(f"{path} is not a bagwood model file, or is damaged.{hint}")
        if len(header) < HEADER.size:
            raise ValueError(f"{path} is truncated: it has only {len(header)} bytes.")
        _, version, text_size, data_size = HEADER.unpack(header)
        refuse_newer(version, str(path))
        rest = memoryview(file.read())
    if (lacking := text_size + data_size + CHECKSUM_SIZE - len(rest)) > 0:
        raise ValueError(f"{path} is truncated or damaged: it lacks its last {lacking:,} bytes.")
    checksum = hashlib.sha256(header)
    checksum.update(rest[:-CHECKSUM_SIZE])
    if lacking or version < 1 or checksum.digest() != rest[-CHECKSUM_SIZE:]:
        raise ValueError(f"{path} is damaged: its checksum does not match.")
    return bytes(rest[:text_size]), rest[text_size:-CHECKSUM_SIZE]


def _check_size(size: int, path: Path) -> None:
    limits.check(size, limits.UNPACKED_BYTES, f"Unpacked bytes of {path}")
