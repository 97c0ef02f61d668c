"""The file: a header, JSON, compressed blocks and a checksum. See docs/file-format.md."""

import hashlib
import json
import os
import struct
from functools import cache, partial
from io import RawIOBase, TextIOBase
from itertools import accumulate, pairwise
from pathlib import Path
from typing import IO, Any

from numpy.typing import NDArray

from .. import limits
from ..atomic_write import replacing
from ..checks import Deferred, integer, require
from ..engine.threads import passes_on
from . import arrays
from .values import from_json, to_json
from .versions import FORMAT, refuse_newer, reporting_damage

File = str | os.PathLike[str] | IO[bytes]

MAGIC = b"\x89bagwood"
HEADER = struct.Struct("<8sIQQ")  # magic, format, bytes of JSON, bytes of blocks
CHECKSUM_SIZE = 32
_READ_STEP, _WRITE_STEP = 2**25, 2**20  # bytes


def name_of(file: File) -> str:
    """What messages call it."""
    if isinstance(file, str | os.PathLike):
        return str(Path(file))
    return name if isinstance(name := getattr(file, "name", None), str) else "The file"


def write(file: Any, content: Any) -> None:
    """Raises TypeError, before anything is written, if the content is not plain."""
    found: list[NDArray[Any]] = []
    blocks: list[bytes] = []
    content = to_json(content, found)
    _check_size(sum(array.nbytes for array in found), name_of(file))
    entries = [arrays.encode(array, blocks) for array in found]
    document = {"content": content, "arrays": entries, "blocks": [len(block) for block in blocks]}
    parts = seal(json.dumps(document, separators=(",", ":")).encode(), blocks)
    if _is_path(file):
        with replacing(Path(file)) as draft, draft.open("wb") as opened:
            opened.writelines(parts)
    else:
        _put(file, b"".join(parts))


def _put(file: IO[bytes], data: bytes) -> None:
    """All of the bytes, though an unbuffered file, a pipe or a socket may take only some."""
    done = 0
    while done < len(data):
        step = data[done : done + _WRITE_STEP]
        taken = file.write(step)
        if taken is None and not isinstance(file, RawIOBase):  # it keeps no count
            taken = len(step)
        if not taken:
            raise OSError(f"{name_of(file)} took only {done:,} of the model's {len(data):,} bytes.")
        done += taken


def seal(text: bytes, blocks: list[bytes]) -> list[bytes]:
    """The parts of a file, in order."""
    header = HEADER.pack(MAGIC, FORMAT, len(text), sum(map(len, blocks)))
    parts = [header, text, *blocks]
    checksum = hashlib.sha256()
    for part in parts:
        checksum.update(part)
    return [*parts, checksum.digest()]


def read(file: Any, *, defer_trees: bool = False) -> Any:
    """With `defer_trees`, the arrays under any key "trees" are `Deferred`, which saves memory."""
    name = name_of(file)
    if _is_path(file):
        with Path(file).open("rb") as opened:
            text, data = _unseal(opened, name)
            if opened.read(1):
                raise ValueError(f"{name} is damaged: it goes on after its checksum.")
    else:
        text, data = _unseal(file, name)
    with reporting_damage(name):
        document = json.loads(text)
        size = sum(arrays.unpacked_size(entry) for entry in document["arrays"])
    _check_size(size, name)
    with reporting_damage(name):
        sizes = [integer(size, "a block's size", 0, len(data)) for size in document["blocks"]]
        blocks = [data[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]
        # Or a small file could unpack one block any number of times.
        used = [k for entry in document["arrays"] for k in arrays.blocks_of(entry)]
        require(used == list(range(len(blocks))), "its blocks are out of order")
        found = [partial(arrays.decode, entry, blocks) for entry in document["arrays"]]
        decoded = cache(lambda k: found[k]())
        deferred = {"trees": lambda k: Deferred(found[k])} if defer_trees else {}
        with passes_on(1):  # the model's n_jobs is not yet known
            return from_json(document["content"], decoded, deferred)


def _unseal(file: IO[bytes], name: str) -> tuple[bytes, memoryview]:
    header = _take(file, HEADER.size)
    if not MAGIC.startswith(header[: len(MAGIC)]):
        hint = " It looks like a pickle: use pickle or joblib." * header.startswith(b"\x80")
        raise ValueError(f"{name} is not a bagwood model file, or is damaged.{hint}")
    if len(header) < HEADER.size:
        raise ValueError(f"{name} is truncated: it has only {len(header)} bytes.")
    _, version, text_size, data_size = HEADER.unpack(header)
    refuse_newer(version, name)
    rest = memoryview(_take(file, size := text_size + data_size + CHECKSUM_SIZE))
    if lacking := size - len(rest):
        raise ValueError(f"{name} is truncated or damaged: it lacks its last {lacking:,} bytes.")
    checksum = hashlib.sha256(header)
    checksum.update(rest[:-CHECKSUM_SIZE])
    if version < 1 or checksum.digest() != rest[-CHECKSUM_SIZE:]:
        raise ValueError(f"{name} is damaged: its checksum does not match.")
    return bytes(rest[:text_size]), rest[text_size:-CHECKSUM_SIZE]


def _take(file: IO[bytes], size: int) -> bytes:
    """Up to so many bytes, in steps, so that a false size claims little memory."""
    steps = []
    while size and (step := file.read(min(size, _READ_STEP))):
        steps.append(step)
        size -= len(step)
    return b"".join(steps)


def _is_path(file: File) -> bool:
    if isinstance(file, TextIOBase):
        raise ValueError(f"{name_of(file)} is open as text. Open it with mode 'rb' or 'wb'.")
    return not hasattr(file, "read") and not hasattr(file, "write")


def _check_size(size: int, name: str) -> None:
    limits.check(size, limits.UNPACKED_BYTES, f"Unpacked bytes of {name}")
